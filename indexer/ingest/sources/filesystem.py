"""Lists the files of a directory source, and derives the URL of each."""

import os
import re
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from urllib.parse import quote, unquote

from indexer import limits
from indexer.dates import format_timestamp_as_date
from indexer.errors import SourceUnreachableError
from indexer.ingest import reasons
from indexer.ingest.readers import media_types
from indexer.ingest.reasons import Problem, SkipReason
from indexer.ingest.sources.containers import has_member_urls, is_mail_type
from indexer.ingest.sources.mailboxes import (
    MAILDIR_MESSAGE_DIRECTORIES,
    is_maildir_subdirectory,
    is_trashed_in_maildir,
)
from indexer.ingest.sources.source import Item, Source, escape_invalid_utf8
from indexer.urls import PLACEHOLDER_BASE_URL, normalize_url

_HOST_NAME = re.compile(r"(?:[a-z0-9-]+\.)+[a-z]{2,}(?:[:+]\d+)?$|localhost(?::\d+)?$|\d+(?:\.\d+){3}(?::\d+)?$")
_OPTIONAL_SCHEME = re.compile(r"^(?:(https?):?//)?")
_URL_SAFE_CHARACTERS = "/~!$&'()*+,;=:@"
# Stands for a slash in a file that is named after its URL, such as www.example.edu%%dps%%faq.html.
_ESCAPED_SLASH = "%%"


def get_file_urls(source: Source, relative_path: str) -> tuple[str, str]:
    """Return `(key, address)` for a file: the URL that results show, and the URL by which other files link to it."""
    filename = escape_invalid_utf8(relative_path.rpartition("/")[2])
    if _ESCAPED_SLASH not in filename:
        return _derive_urls_from_path(source, relative_path)
    # The URL in the name may lack its scheme, or the colon after the scheme.
    url = filename.replace(_ESCAPED_SLASH, "/")
    url = _OPTIONAL_SCHEME.sub(lambda match: f"{match[1] or 'http'}://", url, count=1)
    return url, normalize_url(url) or url


def _derive_urls_from_path(source: Source, relative_path: str) -> tuple[str, str]:
    """Return `(key, address)` for a file, from its position in the source's directory."""
    quoted_path = quote(os.fsencode(relative_path), _URL_SAFE_CHARACTERS)
    if base_url := source.options.base_url:
        url = f"{base_url.rstrip('/')}/{quoted_path}"
        return url, normalize_url(url) or url

    root = Path(source.location)
    is_single_file_source = relative_path == root.name and not root.is_dir()
    key = escape_invalid_utf8(relative_path if is_single_file_source else f"{root.name}/{relative_path}")
    # A wget mirror keeps each host in a directory of its name.
    if "/" in relative_path and _HOST_NAME.match(relative_path.partition("/")[0]):
        return key, f"http://{quoted_path}"
    if _HOST_NAME.match(root.name):
        return key, f"http://{root.name}/{quoted_path}"
    return key, PLACEHOLDER_BASE_URL + quoted_path


def get_relative_path(source: Source, key: str) -> str:
    """Return the path within `source` of the file with `key`, as --include and --exclude see it."""
    if base_url := source.options.base_url:
        url_prefix = f"{base_url.rstrip('/')}/"
        if key.startswith(url_prefix):
            return unquote(key.removeprefix(url_prefix))
    root_name = escape_invalid_utf8(Path(source.location).name)
    return key.removeprefix(f"{root_name}/").replace(_ESCAPED_SLASH, "/")


def iter_source_files(source: Source) -> Iterator[Item]:
    """Yield an item for each file of `source`, and for each directory that is skipped."""
    root = Path(source.location)
    if root.is_file():
        yield _create_file_item(source, root.name, str(root))
    elif root.is_dir():
        yield from _walk_directory(source)
    else:
        raise SourceUnreachableError("no such file or directory")


def _walk_directory(source: Source) -> Iterator[Item]:
    """Yield items depth first in path order. That order decides which of several records with one id keeps it."""
    stack: list[tuple[os.DirEntry[str], str]] = []  # Each entry, with its path relative to the source.

    def push_entries(directory: str, path_prefix: str) -> Iterator[Item]:
        """Push the entries of `directory`, or yield an item for the error if it cannot be listed."""
        try:
            with os.scandir(directory) as listing:
                entries = sorted(listing, key=attrgetter("name"), reverse=True)
            stack.extend((entry, path_prefix + entry.name) for entry in entries)
        except OSError as error:
            key, _ = get_file_urls(source, path_prefix)
            yield Item(key, problem=Problem.from_os_error(error), failed=True)

    yield from push_entries(source.location, "")
    while stack:
        entry, relative_path = stack.pop()
        if problem := _check_directory_entry(source, entry, relative_path):
            key, _ = get_file_urls(source, relative_path)
            yield Item(key, change_token=problem.summary, problem=problem)
        elif entry.is_dir():
            yield from push_entries(entry.path, relative_path + "/")
        else:
            yield _create_file_item(source, relative_path, entry.path)


def _check_directory_entry(source: Source, entry: os.DirEntry[str], relative_path: str) -> Problem | None:
    """Return why `entry` is skipped, or None if it is to be read."""
    if entry.name.startswith((".", "~$")) and not _is_maildir_path(Path(entry.path)):
        return reasons.HIDDEN_FILE
    if entry.is_symlink():
        target = Path(os.path.realpath(entry.path))
        if not target.is_relative_to(source.location):
            return Problem(SkipReason.UNSUPPORTED, "a symbolic link that leads out of the source directory")
        is_hidden = any(part.startswith(".") for part in target.relative_to(source.location).parts)
        if not target.is_file() or is_hidden:
            return Problem(SkipReason.UNSUPPORTED, "a symbolic link to a directory, a hidden file or a missing file")
    if source.options.is_excluded(relative_path.replace(_ESCAPED_SLASH, "/")):
        return reasons.EXCLUDED
    if entry.is_dir():
        is_index = Path(entry.path, reasons.INDEX_MARKER_FILENAME).exists()
        return Problem(SkipReason.UNSUPPORTED, "a MicroGoogle index") if is_index else None
    if is_trashed_in_maildir(entry.name):
        return reasons.DELETED
    return None if entry.is_file() else Problem(SkipReason.UNSUPPORTED, "not a regular file")


def _is_maildir_path(path: Path) -> bool:
    return is_maildir_subdirectory(
        path.name,
        path.parent.name,
        has_messages=_has_message_directories(path),
        parent_has_messages=_has_message_directories(path.parent),
    )


def _has_message_directories(directory: Path) -> bool:
    # Unlike Path.is_dir, os.path.isdir never raises.
    return any(os.path.isdir(directory / name) for name in MAILDIR_MESSAGE_DIRECTORIES)  # noqa: PTH112


def _create_file_item(source: Source, relative_path: str, path: str) -> Item:
    """Return the item for the file at `path`, without reading its content."""
    options = source.options
    key, address = get_file_urls(source, relative_path)
    try:
        stat = os.stat(path)  # noqa: PTH116
    except OSError as error:
        return Item(key, problem=Problem.from_os_error(error), failed=True)
    # The ctime detects an edit by a tool that restores the mtime.
    change_token = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {options.get_parser_token()}"
    media_type = media_types.detect_media_type_by_name(Path(path).as_posix(), options.text_suffix or ())
    if not media_type:
        media_type = media_types.detect_media_type_by_name(relative_path.partition("?")[0])

    # --include applies to the files inside a container, and a file of unknown type may be detected as mail later.
    may_contain_files = is_mail_type(media_type) if media_type else not has_member_urls(relative_path)
    if not may_contain_files and not options.is_included(relative_path.replace(_ESCAPED_SLASH, "/")):
        return Item(key, problem=reasons.NOT_INCLUDED)
    if media_types.get_kind(media_type) and stat.st_size > limits.MAX_FILE_BYTES:
        return Item(key, change_token, problem=Problem.from_size_limit(limits.MAX_FILE_BYTES))
    if not media_type or is_mail_type(media_type):
        change_token += options.get_pattern_token()

    origin = ""
    if _ESCAPED_SLASH in relative_path:
        # The key of a file that is named after a URL does not show which directory it is in.
        origin, _ = _derive_urls_from_path(source, relative_path)
    modified = format_timestamp_as_date(stat.st_mtime)
    return Item(key, change_token, origin, address=address, media_type=media_type, path=path, modified=modified)
