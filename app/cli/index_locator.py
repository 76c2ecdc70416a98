"""Selects the indexes that a command acts on. docs/sources.md has the table of rules that this module implements.

`--index` always takes precedence; each function receives its value as `explicit_location`. Otherwise a command uses
the default index directory, or a cached index: one that `serve SOURCE` built in the user's cache directory.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
import msgspec
from xxhash import xxh3_64_hexdigest

from app.paths import ensure_cache_directory, get_cache_directory
from app.settings import DEFAULT_INDEX_DIRECTORY
from indexer.collection import open_index
from indexer.errors import MicroGoogleError
from indexer.ingest.index_status import get_normalized_host
from indexer.ingest.sources.source import Options, Source, escape_invalid_utf8, normalize_location
from indexer.urls import is_web_url

# Files in a cached index
_SERVED_FROM_FILENAME = "served-from"  # holds the working directory of the most recent `serve`
_SERVER_LOCK_PREFIX = "serving-"  # followed by a process id; the file is locked while that server runs


def get_cached_index_location(sources: Sequence[str], options: Options) -> str:
    """Return the directory of the cached index for `sources` and `options`. Its name is a hash of both."""
    source_locations = sorted({escape_invalid_utf8(normalize_location(source)) for source in sources})
    digest = xxh3_64_hexdigest(msgspec.json.encode((source_locations, options)))
    return str(ensure_cache_directory() / digest)


@contextmanager
def mark_as_served(location: str) -> Iterator[None]:
    """Record the working directory in the cached index at `location`, and hold its server lock within the block."""
    from filelock import FileLock

    Path(location, _SERVED_FROM_FILENAME).write_bytes(os.fsencode(Path.cwd()))
    with FileLock(Path(location, f"{_SERVER_LOCK_PREFIX}{os.getpid()}")):
        yield


def locate_search_index(explicit_location: str | None) -> str:
    """Return the index for a command that reads one index.

    In order of preference, that is the default index, a cached index that was served from the working directory
    (a running one first), or that of any running server.
    """
    if explicit_location:
        return explicit_location
    if Path(DEFAULT_INDEX_DIRECTORY).exists():
        return DEFAULT_INDEX_DIRECTORY
    running_locations = _list_running_indexes()
    cwd_locations = [location for location in _list_served_indexes() if _was_served_from_cwd(location)]
    running_cwd_locations = [location for location in cwd_locations if location in running_locations]
    candidates = [*running_cwd_locations, *cwd_locations, *running_locations, DEFAULT_INDEX_DIRECTORY]
    return candidates[0]


def locate_maintenance_indexes(explicit_location: str | None) -> list[str]:
    """Return the indexes for `index` and `status` with no argument.

    These are the search index, and that of each running server that was started from the working directory.
    """
    if explicit_location:
        return [explicit_location]
    running_cwd_locations = [location for location in _list_running_indexes() if _was_served_from_cwd(location)]
    return list(dict.fromkeys([locate_search_index(None), *running_cwd_locations]))


def locate_page_indexes(explicit_location: str | None, page: str) -> list[str]:
    """Return the indexes with a source that covers `page`, a file path or a URL, or else the search index."""
    if explicit_location:
        return [explicit_location]
    candidates = dict.fromkeys([*locate_maintenance_indexes(None), *_list_running_indexes()])
    locations = [location for location in candidates if _is_page_covered(location, page)]
    return locations or [locate_search_index(None)]


def assign_sources_to_indexes(explicit_location: str | None, sources: Sequence[str]) -> dict[str, list[str]]:
    """Return the sources that `index SOURCES` updates in each index, by location.

    A running server's cached index gets only the sources that it already has. The default index gets all of
    `sources` if it has one of them, or if one of them is in no running server's index.
    """
    if explicit_location:
        return {explicit_location: list(sources)}
    sources_by_index = {}
    unassigned_sources = set(sources)
    for location in _list_running_indexes():
        served_sources = [source for source in sources if _has_source(location, source)]
        if served_sources:
            sources_by_index[location] = served_sources
            unassigned_sources.difference_update(served_sources)
    if unassigned_sources or any(_has_source(DEFAULT_INDEX_DIRECTORY, source) for source in sources):
        sources_by_index[DEFAULT_INDEX_DIRECTORY] = list(sources)
    return sources_by_index


def locate_removal_indexes(explicit_location: str | None, source: str) -> list[str]:
    """Return every index that has `source`, so that no copy of its text stays in the cache, or the search index."""
    if explicit_location:
        return [explicit_location]
    cached_locations = [str(directory) for directory in sorted(get_cache_directory().glob("*/"))]
    candidates = [DEFAULT_INDEX_DIRECTORY, *cached_locations]
    locations = [location for location in candidates if _has_source(location, source)]
    return locations or [locate_search_index(None)]


def print_index_heading(location: str, index_count: int = 1) -> None:
    """Print `location` to standard error if it is a cached index, or if the command acts on several indexes."""
    if Path(location).parent == get_cache_directory():
        click.echo(f"In the index that `microgoogle serve` made ({location}):", err=True)
    elif index_count > 1:
        click.echo(f"In the index {location}:", err=True)


def _list_served_indexes() -> list[str]:
    """Return the cached indexes that have been served, the most recent first."""
    marker_paths = get_cache_directory().glob(f"*/{_SERVED_FROM_FILENAME}")
    return [str(path.parent) for path in sorted(marker_paths, key=lambda path: -path.stat().st_mtime)]


def _list_running_indexes() -> list[str]:
    """Return the cached indexes that have a running server, the most recently served first."""
    return [location for location in _list_served_indexes() if _has_running_server(location)]


def _has_running_server(location: str) -> bool:
    """Return whether a server holds a lock in the cached index at `location`. Stale lock files are deleted."""
    from filelock import FileLock, Timeout

    for lock_path in Path(location).glob(f"{_SERVER_LOCK_PREFIX}*"):
        try:
            FileLock(lock_path).acquire(timeout=0).lock.release()
        except Timeout:
            return True
        lock_path.unlink(missing_ok=True)
    return False


def _was_served_from_cwd(location: str) -> bool:
    return Path(location, _SERVED_FROM_FILENAME).read_bytes() == os.fsencode(Path.cwd())


def _list_sources(location: str) -> list[Source]:
    """Return the sources of the index at `location`, or an empty list if it cannot be opened."""
    try:
        with open_index(location).open_for_reading() as store:
            return store.list_sources()
    except MicroGoogleError:
        return []


def _has_source(location: str, name: str) -> bool:
    """Return whether the index at `location` has a source whose path, URL or label is `name`."""
    sources = _list_sources(location)
    return any(source.location == normalize_location(name) or source.label == name for source in sources)


def _is_page_covered(location: str, page: str) -> bool:
    """Return whether the index at `location` has a source that contains the path `page`, or is on its host."""
    sources = _list_sources(location)
    if not is_web_url(page):
        return any(Path(page).expanduser().resolve().is_relative_to(source.location) for source in sources)
    scope_urls = [source.scope_url or source.location for source in sources if is_web_url(source.location)]
    return any(get_normalized_host(scope_url) == get_normalized_host(page) for scope_url in scope_urls)
