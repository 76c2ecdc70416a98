"""The entry point of ingestion, which runs one update of one source."""

import re

from indexer.errors import SourceUnreachableError
from indexer.ingest.file_updater import ingest_files
from indexer.ingest.source_updater import IngestStats, SourceUpdater
from indexer.ingest.sources.source import Options, Source
from indexer.ingest.store.entries import Store
from indexer.progress import Progress
from indexer.urls import is_web_url
from indexer.workers import WorkerPool

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/]*@")


def ingest_source(
    store: Store,
    source: Source,
    option_overrides: Options,
    workers: WorkerPool,
    progress: Progress,
    *,
    force: bool = False,
    sends_auth_header: bool = False,
) -> IngestStats:
    """Read `source` into `store`, with `option_overrides` applied to its stored options.

    If that fails, the result has an `error_message`: an existing source retains its pages, and a new one is dropped.
    `force` accepts an update that looks like an outage. `sends_auth_header` makes a crawl send the
    authentication header.
    """
    previous_options = source.options
    source.options = previous_options.merge_overrides(option_overrides)
    if source.options.base_url:  # version 1.0 could store a password in it
        source.options.base_url = _URL_CREDENTIALS.sub("", source.options.base_url, count=1)
    limits_changed = (
        previous_options.max_pages != source.options.max_pages or previous_options.depth != source.options.depth
    )
    updater = SourceUpdater(store, source, workers, progress, sends_auth_header=sends_auth_header)
    store.put_source(source)
    try:
        if is_web_url(source.location):
            from indexer.ingest.site_updater import crawl_site  # the HTTP client is slow to import

            crawl_site(updater)
        else:
            ingest_files(updater)
        updater.commit(force=force, limits_changed=limits_changed)
        source.clear_failure()
    except SourceUnreachableError as error:
        updater.withdraw_distinct_noindex_pages()
        source.record_failure(str(error), error.public_message)
        updater.stats.error_message = str(error)
        updater.stats.retained_count = len(updater.previous_pages)
        # The retained pages were read with the previous options, but the new patterns have already taken effect.
        new_patterns = Options(include=option_overrides.include, exclude=option_overrides.exclude)
        source.options = previous_options.merge_overrides(new_patterns)
    updater.clear_staged_entries()
    source.crawl_started_at = 0
    if source.error_message and not updater.previous_states:
        store.drop_source(source.label)
    else:
        store.put_source(source)
    return updater.stats
