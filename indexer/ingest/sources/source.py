"""The data model of ingestion: a source, its options, and the items that it yields for indexing."""

import re
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from indexer import limits
from indexer.errors import MicroGoogleError
from indexer.ingest import reasons
from indexer.ingest.readers import PARSER_VERSION, media_types
from indexer.ingest.reasons import Problem
from indexer.urls import generalize_maildir_pattern, is_web_url, normalize_url, strip_scheme

CRAWL_HEADER_ENV_VAR = "MICROGOOGLE_CRAWL_HEADER"


class Options(Struct, omit_defaults=True):
    """The options of the `index` command for one source. Each field name is a CLI option and a stored key.

    None means that the option was not set, so that indexing again keeps its earlier value.
    """

    base_url: str | None = None
    language: str | None = None
    include: list[str] | None = None
    exclude: list[str] | None = None
    max_pages: int | None = None
    depth: int | None = None
    delay: float | None = None  # Seconds between requests.
    encoding: str | None = None
    model: str | None = None
    ocr: bool | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    text_suffix: list[str] | None = None  # Each is lowercase, and has its dot.
    header: bool | None = None  # Whether the first row of a CSV or TSV file is a header.

    def merge_overrides(self, overrides: "Options") -> "Options":
        """Return a copy of these options, with each value that is set in `overrides` replaced."""
        set_values = {name: value for name, value in asdict(overrides).items() if value is not None}
        return replace(self, **set_values)

    def get_parser_token(self) -> str:
        """Return the part of a file's change token that changes whenever parsing could give another result."""
        parser_options = (self.encoding, bool(self.ocr), self.date_order, self.text_suffix, self.header)
        return f"{parser_options} {PARSER_VERSION}"

    def get_pattern_token(self) -> str:
        """Return the part of a container's change token that changes with --include and --exclude."""
        return f" {self.include} {self.exclude}" if self.include or self.exclude else ""

    def get_parse_timeout(self) -> float:
        """Return the timeout for parsing one document, in seconds."""
        return limits.OCR_TIMEOUT_SECONDS if self.ocr else limits.DOCUMENT_TIMEOUT_SECONDS

    def check_patterns(self, path: str) -> Problem | None:
        """Return why --include or --exclude drops `path`, or None if it is to be indexed."""
        if self.is_excluded(path):
            return reasons.EXCLUDED
        return None if self.is_included(path) else reasons.NOT_INCLUDED

    def is_excluded(self, path: str) -> bool:
        """Return whether an --exclude pattern matches `path`."""
        return _has_matching_pattern(path, self.exclude or [])

    def is_included(self, path: str) -> bool:
        """Return whether an --include pattern matches `path`, or there are no such patterns."""
        return not self.include or _has_matching_pattern(path, self.include)


def _has_matching_pattern(path: str, patterns: list[str]) -> bool:
    """Return whether a glob in `patterns` matches any consecutive segments of `path`, ignoring case."""
    padded_path = f"/{path.lower()}/"
    globs = (generalize_maildir_pattern(pattern).lower().strip("/") for pattern in patterns)
    return any(fnmatchcase(padded_path, f"*/{glob}/*") for glob in globs)


class Source(
    Struct,
    rename={
        "added_at": "added",
        "hostname": "machine",
        "crawl_started_at": "unfinished_crawl",
        "scope_url": "scope",
        "stopped_by_option": "stopped_at",
        "error_message": "failure",
        "header_used_at": "named_with_header",
        "public_error_message": "public_failure",
    },
):
    """A file, a directory or a website in an index. It is stored as JSON, under the names that `rename` gives.

    Times are Unix timestamps, and 0 means none.

    Attributes:
        location: An absolute path, or the URL at which the crawl starts.
        label: A name that is unique in the index. It contains no server path, so visitors may see it.
        added_at: When the source was first indexed.
        options: How the source is read.
        hostname: The machine that has the path `location`, for an index that several machines write to.
        crawl_started_at: When the current crawl started, if it has not finished.
        scope_url: The URL prefix to which the last crawl was restricted.
        stopped_by_option: The option that ended the last crawl early, such as "--depth".
        error_message: Why the last update failed.
        failed_at: When the last update failed.
        header_used_at: When this source was last an argument of `index` while CRAWL_HEADER_ENV_VAR was set.
        public_error_message: `error_message` without any path or URL.
    """

    location: str
    label: str
    added_at: float
    options: Options
    hostname: str = ""
    crawl_started_at: float = 0
    scope_url: str = ""
    stopped_by_option: str = ""
    error_message: str = ""
    failed_at: float = 0
    header_used_at: float = 0
    public_error_message: str = ""

    def record_failure(self, message: str, public_message: str) -> None:
        """Record why the last update failed. An empty `message` records that it succeeded."""
        self.error_message = message
        self.public_error_message = public_message
        self.failed_at = time.time() if message else 0

    def clear_failure(self) -> None:
        """Record that the last update succeeded."""
        self.record_failure("", "")


class Provenance(Struct, omit_defaults=True, gc=False):
    """Where a document inside a container came from. The field names are stored in the page store.

    Attributes:
        paths: The chain of directories and containers down to the document's file, joined by slashes, as in
            "site/old.zip/drafts/staff.csv". There are several if a message in the chain has both an id and a number.
        numbered_url: The document's URL with a message's number in place of the message's id.
        date: The date of the message that the document is attached to.
        fields: The sender fields of that message.
    """

    paths: list[str]
    numbered_url: str = ""
    date: str = ""
    fields: dict[str, list[str]] = {}


def get_source_paths(key: str, origin: str, provenance: Provenance | None) -> list[str]:
    """Return `Provenance.paths` for a document of a file source.

    A plain file has no provenance, nor has an entry of store format 1 or 2. Its `key` and `origin` then give the path.
    """
    if provenance:
        return provenance.paths
    if origin and key.startswith((f"{origin}/", f"{origin}:")):
        key_without_row_number = re.sub(r":\d+$", "", key)
        return [key_without_row_number]
    return [origin or key]


class Item(Struct):
    """One unparsed document from a source, or the reason why it was skipped.

    Attributes:
        key: The document's URL, unless an earlier source already uses that.
        change_token: A value that differs whenever the content may have changed.
        origin: The key of the top-level container that the document is in.
        address: The URL by which other documents link to it.
        media_type: The media type, with any charset. It is empty if it is not yet known.
        path: The file that has the content, if `data` does not.
        data: The content, if it is in memory.
        robots: The X-Robots-Tag directives that apply to this crawler.
        refresh: The value of the Refresh header.
        redirect: The target URL of an HTTP redirect.
        problem: Why the document is skipped.
        failed: Whether `problem` may be transient, so that an earlier copy stays in the index.
        modified: The ISO date of the file, capture or message. It is used if the document has no date of its own.
        ocr: The value of --ocr.
        date_order: The value of --date-order.
        provenance: The containers that the document came from.
    """

    key: str
    change_token: str = ""
    origin: str = ""
    address: str = ""
    media_type: str = ""
    path: str = ""
    data: bytes = b""
    robots: str = ""
    refresh: str = ""
    redirect: str = ""
    problem: Problem | None = None
    failed: bool = False
    modified: str = ""
    ocr: bool = False
    date_order: Literal["dmy", "mdy"] | None = None
    provenance: Provenance | None = None

    @property
    def source_paths(self) -> list[str]:
        """The paths that --include, --exclude and the rules file are matched against."""
        return get_source_paths(self.key, self.origin, self.provenance)

    def apply_options(self, options: Options) -> "Item":
        """Set the encoding, OCR and date order from `options`, in place, and return this item."""
        if options.encoding and media_types.get_kind(self.media_type) in media_types.PLAIN_TEXT_KINDS:
            self.media_type = f"{self.media_type.partition(';')[0]}; charset={options.encoding}"
        self.ocr = bool(options.ocr)
        self.date_order = options.date_order
        return self


def normalize_location(location: str) -> str:
    """Return the normalized URL or the absolute path of a source. Raise MicroGoogleError if `location` is invalid."""
    if is_web_url(location):
        url = normalize_url(location)
        if url is None:
            raise MicroGoogleError(f"{location} is not a valid URL")
        authority = url.split("/")[2]
        if "@" in authority:
            raise MicroGoogleError("a URL to crawl must not contain a user name or a password")
        return url
    if re.match(r"[a-z][a-z0-9+]+://", location):
        raise MicroGoogleError(f"{location} is neither a path nor an http(s) URL")
    path = str(Path(location).expanduser().resolve())
    escaped_path = escape_invalid_utf8(path)
    if escaped_path != path:
        raise MicroGoogleError(f"the path {escaped_path} is not valid UTF-8; rename it")
    return path


def escape_invalid_utf8(name: str) -> str:
    """Return a filename with a backslash escape for each byte that is not valid UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def iter_label_candidates(location: str) -> Iterator[str]:
    """Yield an infinite sequence of labels for the source at `location`: `name`, `name-2`, `name-3` and so on."""
    if is_web_url(location):
        name = strip_scheme(location).rstrip("/")
    else:
        name = escape_invalid_utf8(Path(location).name) or "root"
    yield name
    for number in count(2):
        yield f"{name}-{number}"
