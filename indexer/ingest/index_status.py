"""Explains whether a URL or a file is in the index, and if it is not, why."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from indexer.ingest.reasons import PARTIAL_REASONS, SkipReason, get_reason
from indexer.ingest.sources.filesystem import get_file_urls
from indexer.ingest.sources.source import Source, escape_invalid_utf8
from indexer.ingest.store.entries import Entry, Store
from indexer.ingest.store.parsed_document import Outline, decode_parsed
from indexer.urls import is_web_url, make_fuzzy_url_key, normalize_url, strip_scheme

# Takes a source's label and an entry's address, and returns the page's URL in the built index, or None.
UrlLookup = Callable[[str, str], str | None]

_NUMERIC_PATH_SEGMENT = re.compile(r"/\d+(?:/|$)")


def explain_index_status(store: Store, name: str, get_indexed_url: UrlLookup) -> str:
    """Return a message that gives the index status of `name`, which is a URL or a file path."""
    sources = store.list_sources()
    for source in sources:
        keys = _get_candidate_keys(source, name)
        for key in keys:
            if entry := store.get_entry(source.label, escape_invalid_utf8(key)):
                return _describe_entry(source, entry, get_indexed_url)
        if not is_web_url(source.location):
            for key in _iter_ancestor_keys(keys[-1]):
                entry = store.get_entry(source.label, escape_invalid_utf8(key))
                if entry and entry.problem:
                    return f"not indexed, because of its directory {entry.key}: {entry.problem}"
    for source in sources:
        if entry := _find_entry_by_numbered_url(store, source, name):
            return _describe_entry(source, entry, get_indexed_url)
    if is_web_url(name):
        return _explain_unknown_url(store, sources, _normalize_url_argument(name), get_indexed_url)
    return _explain_unknown_path(sources, Path(name).resolve())


def get_normalized_host(url: str) -> str:
    """Return the host of `url` in lower case, without `www.`."""
    return _make_comparison_key(url).replace("?", "/").partition("/")[0]


def _normalize_url_argument(url: str) -> str:
    """Return the normalized form of a user's `url`, or `url` itself if it is invalid."""
    return normalize_url(escape_invalid_utf8(url)) or url


def _make_comparison_key(url: str) -> str:
    """Return a key that ignores the scheme, case, `www.`, parameter order and tracking parameters of `url`."""
    path, _, query = strip_scheme(url).lower().removeprefix("www.").partition("?")
    parameters = sorted(parameter for parameter in query.split("&") if not parameter.startswith("utm_"))
    return f"{make_fuzzy_url_key(path)}?{'&'.join(parameters)}"


def _get_candidate_keys(source: Source, name: str) -> list[str]:
    """Return the entry keys that `name` may have in `source`."""
    if is_web_url(name):
        return [name, _normalize_url_argument(name)]
    keys = [name]
    path = Path(name).expanduser().absolute()
    # A symlink inside the source is keyed by its own name, so only the part of the path up to the source is resolved.
    for ancestor in (path, *path.parents):
        if os.path.realpath(ancestor) == source.location:
            relative_path = path.resolve().name if ancestor == path else path.relative_to(ancestor).as_posix()
            keys.append(get_file_urls(source, relative_path)[0])
    return keys


def _iter_ancestor_keys(key: str) -> Iterator[str]:
    """Yield the possible keys of the directories and containers above `key`, innermost first."""
    while "/" in key:
        key = key.rpartition("/")[0]
        yield key
        yield f"{key}/"


def _find_entry_by_numbered_url(store: Store, source: Source, name: str) -> Entry | None:
    """Return the entry that `name` identifies by a message's number instead of its id, or None."""
    numbered_keys = {key for key in _get_candidate_keys(source, name) if _NUMERIC_PATH_SEGMENT.search(key)}
    if not numbered_keys or is_web_url(source.location):
        return None
    for entry in store.iter_entries(source.label):
        if entry.provenance and entry.provenance.numbered_url in numbered_keys:
            return entry
    return None


def _describe_entry(source: Source, entry: Entry, get_indexed_url: UrlLookup) -> str:
    """Return the index status of a stored `entry`."""
    charset = entry.media_type.lower().partition("charset=")[2]
    charset_note = f"; read as {charset}" if charset else ""
    reason = get_reason(entry.problem)
    if not entry.indexed:
        if reason is None:
            return f"read; it holds other pages{charset_note}"
        if reason is SkipReason.AMBIGUOUS:
            return f"{entry.problem}{charset_note}"
        return f"not indexed: {entry.problem}{charset_note}"
    url = get_indexed_url(source.label, entry.address)
    if url is None:
        return "stored, but the build did not finish; run `microgoogle index`"
    if not url.endswith(entry.key) and decode_parsed(entry.outline, Outline).canonical:
        return f"merged into its canonical page, {url}"
    if reason is None:
        return f"indexed as {url}{charset_note}"
    if reason is SkipReason.AMBIGUOUS:
        return f"indexed as {url}, and {entry.problem}"
    if reason in PARTIAL_REASONS:
        return f"indexed as {url}, but {entry.problem}"
    return f"indexed as {url}, from an earlier copy; now: {entry.problem}"


def _describe_failed_update(source: Source) -> str:
    return f"not indexed: the last run over {source.location} failed: {source.error_message}"


def _explain_unknown_path(sources: list[Source], path: Path) -> str:
    """Return the index status of a resolved `path` that has no entry."""
    if not path.exists():
        return "not indexed: no source has this URL, and there is no such file"
    source = next((source for source in sources if path.is_relative_to(source.location)), None)
    if source is None:
        return "not indexed: it is outside every source"
    if path.is_dir():
        return "a directory; specify a file in it"
    if source.error_message:
        return _describe_failed_update(source)
    return "not indexed: it is new since the last `microgoogle index`"


def _explain_unknown_url(store: Store, sources: list[Source], url: str, get_indexed_url: UrlLookup) -> str:
    """Return the index status of a `url` that is not the key of any entry."""
    if match := _find_equivalent_entry(store, sources, url):
        source, entry = match
        full_entry = store.get_entry(source.label, entry.key) or entry
        return f"known as {entry.key}; {_describe_entry(source, full_entry, get_indexed_url)}"
    crawls = [source for source in sources if _is_crawl_of_host(source, get_normalized_host(url))]
    if not crawls:
        return "not indexed: no source has it, and none is a crawl of its host"
    for source in crawls:
        if _strip_scheme_and_www(url).startswith(_strip_scheme_and_www(source.scope_url or source.location)):
            return _explain_uncrawled_url(store, source, url)
    return f"not indexed: it is outside the crawl's scope, {crawls[0].scope_url or crawls[0].location}"


def _find_equivalent_entry(store: Store, sources: list[Source], url: str) -> tuple[Source, Entry] | None:
    """Return an entry whose key is another spelling of `url`, with its source. An indexed entry is preferred."""
    comparison_key = _make_comparison_key(url)
    matches = []
    for source in sources:
        for entry in store.iter_entries(source.label):
            if _make_comparison_key(entry.key) == comparison_key:
                matches.append((source, entry))
    if not matches:
        return None
    return max(matches, key=lambda match: match[1].indexed)


def _is_crawl_of_host(source: Source, host: str) -> bool:
    return is_web_url(source.location) and host in map(get_normalized_host, (source.location, source.scope_url))


def _strip_scheme_and_www(url: str) -> str:
    return strip_scheme(url).removeprefix("www.")


def _explain_uncrawled_url(store: Store, source: Source, url: str) -> str:
    """Return the reason why the crawl of `source` did not visit `url`, which is in its scope."""
    path = "/" + strip_scheme(url).partition("/")[2].partition("?")[0]
    if problem := source.options.check_patterns(path):
        return f"not indexed: {problem}"
    for entry in store.iter_entries(source.label, "outline"):
        if entry.outline and url in decode_parsed(entry.outline, Outline).nofollow_links:
            return f"not indexed: the link to it on {entry.key} is marked nofollow"
    if option := source.stopped_by_option:
        return f"not indexed: the crawl of {source.location} stopped at {option} before it found a link to it"
    if source.error_message:
        return _describe_failed_update(source)
    return f"not indexed: the crawl of {source.location} found no link to it"
