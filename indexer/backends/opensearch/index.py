"""`OpenSearchIndex`, the `Index` that is stored on a cluster. Several hosts can write to it at once."""

import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from indexer.backends.base import Index, TextEncoder
from indexer.backends.opensearch import embeddings
from indexer.backends.opensearch.backend import OpenSearchBackend
from indexer.backends.opensearch.client import OpenSearchClient
from indexer.backends.opensearch.documents import PAGE_MAPPING, PAGE_SETTINGS, PageIds
from indexer.backends.opensearch.external import ExternalBackend
from indexer.backends.opensearch.leases import hold_lease, list_active_leases
from indexer.backends.opensearch.provisioning import Ownership, create_index, get_ownership, write_store_format
from indexer.backends.opensearch.publisher import Publisher
from indexer.backends.opensearch.query_builder import MATCH_ALL
from indexer.backends.opensearch.store import STORE_MAPPING, IndexState, OpenSearchStore
from indexer.errors import (
    IndexUnavailableError,
    MicroGoogleError,
    OpenSearchUnavailableError,
    OutdatedIndexError,
    OversizedPage,
)
from indexer.index import INDEX_FORMAT
from indexer.ingest.planner import build_index_plan
from indexer.ingest.recovery import find_damaged_bodies, reparse_entries
from indexer.ingest.sources.source import Source
from indexer.ingest.store.entries import Store
from indexer.ingest.summary import ModelInfo, Summary, compute_store_hash
from indexer.progress import Progress
from indexer.search.backend import Backend
from indexer.urls import is_web_url
from indexer.workers import WorkerPool

REFRESH_INTERVAL_SECONDS = 1.0  # between a server's checks for a newer build
_MAX_REPORTED_PAGES = 20
_CHECK_BATCH_SIZE = 10_000

# Each source has a lease too. These names are shared with other releases that write to the same cluster.
_COLLECTION_LEASE = "the whole collection"
_CLEANUP_LEASE = "the sweep"
_UPGRADE_LEASE = "the upgrade"
_EMBEDDING_LEASE = "the vectors"


class OpenSearchIndex(Index):
    """The index at the URL `location`. With `fields`, the value of --fields, it is an external index and read-only."""

    def __init__(self, location: str, fields: str, progress: Progress | None) -> None:
        super().__init__(progress)
        self.client = OpenSearchClient(location)
        self.store = OpenSearchStore(self.client)
        self.fields_option = fields
        self.hostname = socket.gethostname()
        self._backend: Backend | None = None
        self._refreshed_at = 0.0  # by time.monotonic; 0 forces a refresh
        self._held_leases: set[str] = set()

    def get_summary(self) -> Summary:
        """Return the summary of the last finished build, or of the external index."""
        if self.fields_option:
            return self.get_backend().summary
        return self._require_state().summary

    def get_backend(self) -> Backend:
        """Return the backend of the last finished build, checking for a newer one every REFRESH_INTERVAL_SECONDS."""
        if self._backend is None or time.monotonic() - self._refreshed_at > REFRESH_INTERVAL_SECONDS:
            self._backend = self._load_backend()
            self._refreshed_at = time.monotonic()
        return self._backend

    @contextmanager
    def open_for_reading(self) -> Iterator[Store]:
        """Yield the page store, which must exist."""
        self._prepare_indexes(create=False)
        yield self.store

    @contextmanager
    def open_for_writing(self, locations: Sequence[str] = (), *, all_sources: bool = False) -> Iterator[Store]:
        """Yield the page store while holding the leases of the sources that `Index.open_for_writing` describes."""
        self._prepare_indexes(create=bool(locations))
        write_store_format(self.client, self.store.index_name)
        self._held_leases = {_format_lease_name(location, self.hostname) for location in locations}
        for source in self.store.list_sources():
            if all_sources or (not locations and source.hostname in ("", self.hostname)):
                self._held_leases.add(_format_lease_name(source.location, source.hostname))
        with ExitStack() as stack:
            for name in sorted(self._held_leases):
                stack.enter_context(hold_lease(self.store, name))
            # Wait for any cleanup that began before these leases, since it would delete the new bodies as orphans.
            with hold_lease(self.store, _CLEANUP_LEASE, wait=True):
                pass
            yield self.store

    def publish(self, store: Store, workers: WorkerPool, *, rebuild: bool = False) -> list[OversizedPage]:
        """Update the index of pages if `store` has changed, and return the pages that were dropped as too large.

        With `rebuild`, every document is parsed and sent again.
        """
        if self._is_up_to_date(store) and not rebuild:
            self._delete_orphans()
            return []

        publisher = Publisher(self.store, workers, self.progress)
        # If other hosts are writing too, each sends its own pages in parallel before it waits for the collection.
        if rebuild or self._list_other_leases():
            sources = store.list_sources() if rebuild else self._list_leased_sources(self._held_leases)
            reparse_entries(store, sources, workers, self.progress, include_current=rebuild)
            publisher.send_pages(build_index_plan(store, sources), leased_source_labels=set(), rebuild=rebuild)

        self.progress.start_step("Waiting for other machines")
        with hold_lease(self.store, _COLLECTION_LEASE, wait=True):
            leased_source_labels = {source.label for source in self._list_leased_sources(self._list_other_leases())}
            unleased_sources = [source for source in store.list_sources() if source.label not in leased_source_labels]
            reparse_entries(store, unleased_sources, workers, self.progress)
            publisher.publish_collection(leased_source_labels)
        self._delete_orphans()
        self._refreshed_at = 0
        return publisher.oversized_pages

    def add_embeddings(self, model: ModelInfo, encode: TextEncoder) -> None:
        """Give every section an embedding from `model`, and then record that model in the index's state."""
        with hold_lease(self.store, _EMBEDDING_LEASE, wait=True):
            embeddings.add_embeddings(self.client, model, encode, self.progress)
        with hold_lease(self.store, _COLLECTION_LEASE, wait=True):
            state = self._require_state()
            if state.summary.model != model and state.summary.get_effective_model_name() == model.name:
                state.summary.model = model
                self.store.put_state(state)
        self._refreshed_at = 0

    def check(self) -> list[str]:
        """Verify the cluster's health and that the index matches the store. OpenSearch verifies its own checksums."""
        state = self._load_state()
        with self.open_for_reading() as store:
            health = self.client.request("GET", f"/_cluster/health/{self.client.index_name},{self.store.index_name}")
            if health["status"] == "red":
                return ["the cluster has lost a shard of the index"]
            problems = self._compare_with_store(store)
            if state is None:
                problems.append("the last build did not finish")
            return problems + find_damaged_bodies(store)

    def repair(self) -> list[str]:
        """Parse and send every page again. There are no notes to return."""
        with self.open_for_writing(all_sources=True) as store, WorkerPool() as workers:
            self.publish(store, workers, rebuild=True)
        return []

    def _load_backend(self) -> Backend:
        if self.fields_option:
            return ExternalBackend(self.client, self.fields_option)
        backend = self._backend
        if backend is None:
            self.client.require_version()
        state = self._require_state()
        if isinstance(backend, OpenSearchBackend) and backend.matches_state(state):
            return backend
        return OpenSearchBackend(self.store, state)

    def _load_state(self) -> IndexState | None:
        """Return the state of the last finished build, if any, upgrading the index first if its format is older."""
        with suppress(OutdatedIndexError):
            return self.store.get_state()
        try:
            # Wait for the lease, because other servers may be upgrading the index too.
            with hold_lease(self.store, _UPGRADE_LEASE, wait=True), self.open_for_writing(all_sources=True) as store:
                self._held_leases.add(_UPGRADE_LEASE)
                self.upgrade(store)
        except OpenSearchUnavailableError:
            raise
        except IndexUnavailableError:
            raise OutdatedIndexError(f"{self.client.address}/{self.client.index_name}") from None
        return self.store.get_state()

    def _require_state(self) -> IndexState:
        """Return the result of `_load_state`, or raise IndexUnavailableError with the reason why there is none."""
        if state := self._load_state():
            return state
        ownership = get_ownership(self.client, self.client.index_name)
        if ownership is Ownership.MISSING:
            raise IndexUnavailableError(
                f"there is no index {self.client.index_name} at {self.client.address}", "there is no index yet"
            )
        if ownership is Ownership.EXTERNAL:
            raise IndexUnavailableError(
                "MicroGoogle did not make this index; to search it, name its fields with --fields url=F,title=F,text=F"
            )
        raise IndexUnavailableError("the index's first build has not finished; run `microgoogle index`")

    def _prepare_indexes(self, *, create: bool) -> None:
        """Check that neither index is external, and create any that is missing.

        The page store is created only if `create` is true and the index of pages is missing too.
        """
        self.client.require_version()
        store_name = self.store.index_name
        pages_name = self.client.index_name
        ownerships = {name: get_ownership(self.client, name) for name in (store_name, pages_name)}
        for name, ownership in ownerships.items():
            if ownership is Ownership.EXTERNAL or self.fields_option:
                raise MicroGoogleError(
                    f"MicroGoogle did not make the index {name}, and so never writes to it; choose another name"
                )
        if ownerships[store_name] is Ownership.MISSING:
            if ownerships[pages_name] is Ownership.MANAGED or not create:
                raise IndexUnavailableError(f"there is no index {store_name} at {self.client.address}")
            create_index(self.client, store_name, STORE_MAPPING, settings={})
        if ownerships[pages_name] is Ownership.MISSING:
            create_index(self.client, pages_name, PAGE_MAPPING, PAGE_SETTINGS)

    def _is_up_to_date(self, store: Store) -> bool:
        try:
            state = self.store.get_state()
        except OutdatedIndexError:
            return False
        return state is not None and state.store_hash == compute_store_hash(store, INDEX_FORMAT)

    def _list_other_leases(self) -> set[str]:
        """Return the names of the active leases, except those in `_held_leases`."""
        return list_active_leases(self.store) - self._held_leases

    def _list_leased_sources(self, lease_names: set[str]) -> list[Source]:
        sources = self.store.list_sources()
        return [source for source in sources if _format_lease_name(source.location, source.hostname) in lease_names]

    def _delete_orphans(self) -> None:
        """Delete the unreferenced bodies, unless another build is running and may be about to reference them."""
        with hold_lease(self.store, _CLEANUP_LEASE, wait=True):
            if self._list_other_leases() <= {_CLEANUP_LEASE, _EMBEDDING_LEASE}:
                self.store.delete_orphans()

    def _compare_with_store(self, store: Store) -> list[str]:
        """Return lines that report the pages that are only in `store`, and those that are only in the index."""
        pages = build_index_plan(store, store.list_sources()).pages
        page_ids = PageIds(pages)
        is_missing = np.ones(len(pages), bool)
        extra_count = 0
        for hit in self.client.scan_index(self.client.index_name, MATCH_ALL, "id", ["id"], _CHECK_BATCH_SIZE):
            doc_id = page_ids.find_doc_id(hit["_id"])
            if doc_id is None:
                extra_count += 1
            else:
                is_missing[doc_id] = False
        missing_doc_ids = np.flatnonzero(is_missing)[:_MAX_REPORTED_PAGES]
        problems = [f"{pages[doc_id].key} is in the store and not in the index" for doc_id in missing_doc_ids]
        if extra_count:
            problems.append(f"{extra_count:,} pages are in the index and not in the store")
        return problems


def _format_lease_name(location: str, hostname: str) -> str:
    """Return the name of a source's lease. A URL is the same source on every host, and a path is not."""
    return location if is_web_url(location) else f"{hostname}:{location}"
