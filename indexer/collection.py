"""The entry points of `indexer`: opening an index, and adding, refreshing and removing its sources."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from indexer.backends.base import Index
from indexer.errors import MicroGoogleError, SourceUnreachableError
from indexer.ingest.index_status import explain_index_status
from indexer.ingest.reasons import Problem, SkipReason
from indexer.ingest.sources.source import (
    CRAWL_HEADER_ENV_VAR,
    Options,
    Source,
    iter_label_candidates,
    normalize_location,
)
from indexer.ingest.store.entries import Store
from indexer.progress import Progress
from indexer.urls import is_web_url
from indexer.workers import WorkerPool

if TYPE_CHECKING:
    from indexer.ingest.source_updater import IngestStats

# The options whose value is shared by all the sources of an index.
_INDEX_WIDE_OPTIONS = ("language", "model")


def open_index(location: str, fields: str = "", progress: Progress | None = None) -> Index:
    """Return the index at `location`, which is a directory or the URL of an OpenSearch index.

    `fields` names the url, title and text fields of an external OpenSearch index.
    """
    if is_web_url(location):
        try:
            from indexer.backends.opensearch.index import OpenSearchIndex
        except ModuleNotFoundError as error:
            message = "an OpenSearch index needs the `opensearch` extra: pip install '.[opensearch]'"
            raise MicroGoogleError(message) from error
        return OpenSearchIndex(location, fields, progress)
    if fields:
        raise MicroGoogleError("--fields is for an OpenSearch index")
    from indexer.backends.local.index import LocalIndex

    return LocalIndex(Path(location).expanduser(), progress)


def update_index(
    index: Index, source_names: Sequence[str], options: Options, *, force: bool = False
) -> list["IngestStats"]:
    """Add or refresh the sources at the paths or URLs `source_names`, and publish the index.

    With no names, refresh every source that this host can read. Return the statistics of each source. A source that
    fails keeps its pages, and does not stop the others. `force` overrides outage detection.
    """
    from indexer.ingest.pipeline import ingest_source

    _validate_source_paths(index, source_names)
    requested_locations = list(dict.fromkeys(map(normalize_location, source_names)))
    with index.open_for_writing(requested_locations) as store, WorkerPool() as workers:
        existing_sources = {source.location: source for source in store.list_sources() if _is_readable(source, index)}
        if not requested_locations and not existing_sources:
            index.publish(store, workers)  # This completes an interrupted removal of the last source.
            raise MicroGoogleError("the index has no sources yet; specify a directory, a file or a URL")

        start_time = time.time()
        used_labels = {source.label for source in existing_sources.values()}
        all_stats = []
        for location in requested_locations or list(existing_sources):
            source = existing_sources.get(location)
            if source is None:
                source = _add_source(index, store, location, used_labels)
                used_labels.add(source.label)
            if requested_locations:
                sends_auth_header = True
                if is_web_url(location) and os.environ.get(CRAWL_HEADER_ENV_VAR):
                    source.header_used_at = start_time
            else:
                sends_auth_header = _is_header_recipient(source, existing_sources.values())
            stats = ingest_source(
                store, source, options, workers, index.progress, force=force, sends_auth_header=sends_auth_header
            )
            all_stats.append(stats)

        if any(not stats.error_message for stats in all_stats):
            _propagate_index_wide_options(store, options)
        # Publish even if every source failed, since a failed run may still have removed pages.
        if store.list_sources():
            _publish_update(index, store, workers, all_stats)
    return all_stats


def remove_source(index: Index, source_name: str) -> Source:
    """Remove the source whose location or label is `source_name`, publish the index, and return that source."""
    # After an interrupted removal, the source is still in the published index, though no longer in the store.
    published_sources = []
    with suppress(MicroGoogleError):
        published_sources = [source_summary.source for source_summary in index.get_summary().sources]

    with index.open_for_writing(all_sources=True) as store, WorkerPool() as workers:
        stored_sources = store.list_sources()
        source = _find_source(index, stored_sources + published_sources, source_name)
        if source is not None and source in stored_sources:
            store.drop_source(source.label)
        index.publish(store, workers)
    if source is None:
        raise MicroGoogleError(f"{source_name} is not a source of this index; `microgoogle status` lists them")
    return source


def explain_document_status(index: Index, url_or_path: str) -> str:
    """Return a message that says whether the document at `url_or_path` is indexed, and if not, why."""

    def find_page_url(source_label: str, link_url: str) -> str | None:
        from indexer.search.backend import resolve_known_links  # imports SciPy, which most commands do not need

        try:
            return resolve_known_links(index.get_backend(), source_label, [link_url]).get(link_url)
        except MicroGoogleError:
            return None

    with index.open_for_reading() as store:
        return explain_index_status(store, url_or_path, find_page_url)


def _is_readable(source: Source, index: Index) -> bool:
    """Return whether this host can read `source`. A local path is readable only on the host that added it."""
    return source.hostname in ("", index.hostname)


def _find_source(index: Index, sources: list[Source], source_name: str) -> Source | None:
    """Return the first of `sources` whose location is `source_name`, or else the first with that label."""
    for source in sources:
        if source.location == normalize_location(source_name) and _is_readable(source, index):
            return source
    return next((source for source in sources if source.label == source_name), None)


def _validate_source_paths(index: Index, source_names: Sequence[str]) -> None:
    """Raise SourceUnreachableError for a path that neither exists nor is a source already.

    Such a path is a typo, and must not create an index. A source whose path has disappeared gets a failed run instead.
    """
    paths = [name for name in source_names if not is_web_url(name)]
    missing_paths = [path for path in paths if not Path(normalize_location(path)).exists()]
    if not missing_paths:
        return
    source_locations = set()
    with suppress(MicroGoogleError), index.open_for_reading() as store:
        source_locations = {source.location for source in store.list_sources()}
    for path in missing_paths:
        if normalize_location(path) not in source_locations:
            raise SourceUnreachableError(f"{path}: no such file or directory (a site's URL starts with https://)")


def _add_source(index: Index, store: Store, location: str, used_labels: set[str]) -> Source:
    """Add a source for `location` under the first unused label. Skipping `used_labels` saves a write for each."""
    hostname = "" if is_web_url(location) else index.hostname
    labels = (label for label in iter_label_candidates(location) if label not in used_labels)
    while True:
        source = Source(location, next(labels), time.time(), Options(), hostname)
        if store.add_source(source):
            return source


def _is_header_recipient(source: Source, all_sources: Iterable[Source]) -> bool:
    """Return whether a refresh of all sources may send the crawl header to `source`.

    If sources were added with a header in different runs, its intended recipient is unknown, so none receives it.
    """
    web_sources = [other for other in all_sources if is_web_url(other.location)]
    if len(web_sources) == 1:
        return True
    header_times = {other.header_used_at for other in web_sources if other.header_used_at}
    return header_times == {source.header_used_at}


def _propagate_index_wide_options(store: Store, options: Options) -> None:
    """Copy each of `_INDEX_WIDE_OPTIONS` that is set in `options` to every source that has a different value."""
    for option_name in _INDEX_WIDE_OPTIONS:
        new_value = getattr(options, option_name)
        if not new_value:
            continue
        for source in store.list_sources():
            if getattr(source.options, option_name) not in (None, new_value):
                setattr(source.options, option_name, new_value)
                store.put_source(source)


def _publish_update(index: Index, store: Store, workers: WorkerPool, all_stats: list["IngestStats"]) -> None:
    """Publish `index`, and record the pages that were too large to analyze in `all_stats`."""
    updated_sources = [stats.source for stats in all_stats if not stats.error_message]
    with _record_build_failure(store, updated_sources):
        oversized_pages = index.publish(store, workers)
    stats_by_label = {stats.source.label: stats for stats in all_stats}
    for page in oversized_pages:
        # The page may belong to a source that this run did not update.
        stats = stats_by_label.get(page.source, all_stats[0])
        stats.record_dropped_page(page.key, Problem(SkipReason.OVER_LIMIT, page.detail))


@contextmanager
def _record_build_failure(store: Store, sources: list[Source]) -> Iterator[None]:
    """If the `with` block fails, record that as the last failure of each of `sources`, and re-raise the exception."""
    try:
        yield
    except (MicroGoogleError, OSError, MemoryError) as error:
        cause = str(error) or "out of memory"
        with suppress(Exception):  # This write also fails if the disk is full.
            for source in sources:
                source.record_failure(f"the build failed ({cause})", "the build failed")
                store.put_source(source)
        raise
