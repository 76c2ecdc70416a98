"""The resources that all requests to one application share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flask import current_app

from app.rules_file import RulesFile
from app.search_log import SearchLog
from app.settings import Settings
from app.topics.collection_topics import CollectionTopicsCache
from app.web.templating import find_asset_paths
from app.web.uploads import UploadLimiter
from indexer.collection import open_index
from indexer.errors import IndexUnavailableError
from indexer.search.backend import Backend

EXTENSION_NAME = "microgoogle"  # the key of the AppState in `Flask.extensions`
MAX_QUEUED_EXPENSIVE_REQUESTS = 40


class AppState:
    """The index, rules, search log, caches and concurrency limits of one application."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.url_prefix = settings.url_prefix
        self.index = open_index(settings.index, settings.fields)
        self.rules_file = RulesFile(settings.rules, settings.rules_snapshot)
        self.search_log = SearchLog(settings.log) if settings.log else None
        self.asset_paths = find_asset_paths(settings)
        self.topics_cache = CollectionTopicsCache()
        self.upload_limiter = UploadLimiter()
        self._expensive_request_lock = threading.Lock()
        self._expensive_request_semaphore = threading.Semaphore(MAX_QUEUED_EXPENSIVE_REQUESTS)

    def get_backend(self) -> Backend:
        """Return the backend of the index's current generation, with the current rules applied."""
        return self.index.get_backend().with_rules(self.rules_file.get_rules())

    @contextmanager
    def limit_expensive_requests(self) -> Iterator[None]:
        """Serialize the block with other expensive requests, so that they cannot starve ordinary searches.

        Raises IndexUnavailableError if MAX_QUEUED_EXPENSIVE_REQUESTS are already running or waiting.
        """
        if not self._expensive_request_semaphore.acquire(blocking=False):
            raise IndexUnavailableError("the server is busy with other large requests; try again in a moment")
        try:
            with self._expensive_request_lock:
                yield
        finally:
            self._expensive_request_semaphore.release()


def get_app_state() -> AppState:
    """Return the state of the application that is handling the current request."""
    state: AppState = current_app.extensions[EXTENSION_NAME]
    return state
