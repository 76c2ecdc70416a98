"""`LocalIndex`, the `Index` that is stored in a directory.

Methods import the modules that need NumPy, SciPy or Whoosh on first use, so that commands that do not need them start
quickly.
"""

import errno
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from indexer.backends.base import Index, TextEncoder
from indexer.backends.local.directory import IndexDirectory
from indexer.backends.local.manifest import Generation, read_manifest, verify_modified_files
from indexer.errors import (
    DamagedIndexError,
    IndexUnavailableError,
    MicroGoogleError,
    NewerFormatError,
    OutdatedIndexError,
    OversizedPage,
    OversizedPagesError,
)
from indexer.index import INDEX_FORMAT
from indexer.ingest.sources.source import Source
from indexer.ingest.store.entries import Store, drop_page
from indexer.ingest.store.sqlite import SqliteStore, open_store
from indexer.ingest.summary import ModelInfo, Summary, compute_store_hash
from indexer.progress import Progress
from indexer.workers import WorkerPool

if TYPE_CHECKING:
    from indexer.backends.local.backend import LocalBackend

_READ_ONLY_ERRNOS = (errno.EACCES, errno.EPERM, errno.EROFS)


class LocalIndex(Index):
    """The index in the directory `path`. One lock covers all of its sources."""

    def __init__(self, path: Path, progress: Progress | None) -> None:
        super().__init__(progress)
        self.directory = IndexDirectory(path)
        self._backend: LocalBackend | None = None
        self._backend_lock = threading.Lock()

    def load_current_generation(self) -> Generation:
        """Return the current generation after a fast integrity check, upgrading it first if its format is older."""
        with suppress(OutdatedIndexError):
            return self._read_current_generation()
        try:
            # Wait for the lock, because other server processes may be upgrading the index too.
            with self.directory.lock_for_writing(wait=True), open_store(self.directory.store_path, "write") as store:
                self.upgrade(store)
        except OSError as error:
            if error.errno not in _READ_ONLY_ERRNOS:
                raise
            raise OutdatedIndexError(str(self.directory.path)) from None
        return self._read_current_generation()

    def get_summary(self) -> Summary:
        """Return the summary of the current generation."""
        return self.load_current_generation().manifest.summary

    def get_backend(self) -> "LocalBackend":
        """Return the backend of the current generation, opening it if CURRENT has changed."""
        name = self.directory.read_current_name()
        backend = self._backend
        if backend and backend.generation_path.name == name:
            return backend
        with self._backend_lock:
            # Another thread may have opened it while this one waited for the lock.
            while not (self._backend and self._backend.generation_path.name == name):
                try:
                    self._backend = self._open_backend()
                    break
                except (IndexUnavailableError, FileNotFoundError, ValueError) as error:
                    # A build may have replaced the generation while it was being opened. If so, retry.
                    failed_name = name
                    name = self.directory.read_current_name()
                    if name != failed_name:
                        continue
                    if isinstance(error, IndexUnavailableError):
                        raise error from None
                    raise DamagedIndexError("the index is damaged") from None
            return self._backend

    def open_for_reading(self) -> AbstractContextManager[SqliteStore]:
        """Open the page store read-only."""
        self.directory.require_exists()
        return open_store(self.directory.store_path)

    @contextmanager
    def open_for_writing(self, locations: Sequence[str] = (), *, all_sources: bool = False) -> Iterator[Store]:
        """Lock the whole index and open the page store. The index is created only if there are `locations`."""
        if not locations:
            self.directory.require_exists()
        with self.directory.lock_for_writing():
            # Creating an empty store beside a built index would lose every source except the one being read.
            is_built = self.directory.get_current_generation_path() is not None
            with open_store(self.directory.store_path, "write" if is_built else "create") as store:
                yield store

    def publish(self, store: Store, workers: WorkerPool, *, rebuild: bool = False) -> list[OversizedPage]:
        """Build a new generation if `store` has changed, and return the pages that were dropped as too large.

        With `rebuild`, every document is parsed again, and nothing of the current generation is reused.
        """
        previous = None if rebuild else self._find_reusable_generation()
        oversized_pages = []
        if previous is None or previous.manifest.store_hash != compute_store_hash(store, INDEX_FORMAT):
            from indexer.ingest.recovery import reparse_entries

            reparse_entries(store, store.list_sources(), workers, self.progress, include_current=rebuild)
            oversized_pages = self._build_generation(store, previous, workers)
        self.directory.delete_old_generations()
        store.delete_orphans()
        return oversized_pages

    def add_embeddings(self, model: ModelInfo, encode: TextEncoder) -> None:
        """Publish a generation in which every section has an embedding from `model`."""
        from indexer.backends.local.embeddings import add_embeddings

        add_embeddings(self.directory, self.get_backend, model, encode, self.progress)

    def check(self) -> list[str]:
        """Verify the current generation and the page store, and return one line for each problem."""
        from indexer.backends.local.integrity import check_generation, check_store

        # This upgrades an older format. The checks below report any error.
        with suppress(IndexUnavailableError):
            self.load_current_generation()
        self.directory.require_exists()
        with ExitStack() as stack:
            try:
                stack.enter_context(self.directory.lock_for_writing())
            except OSError as error:
                # A user with read-only access checks without the lock.
                if error.errno not in _READ_ONLY_ERRNOS:
                    raise
            return check_generation(self.directory, self.progress) + check_store(self.directory, self.progress)

    def repair(self) -> list[str]:
        """Rebuild the index, and first the page store if that is damaged. Return notes for the operator."""
        from indexer.backends.local.integrity import check_store

        self.directory.require_exists()
        notes = []
        with self.directory.lock_for_writing(), WorkerPool() as workers:
            self.directory.delete_journals()
            if check_store(self.directory, self.progress):
                notes = self._replace_damaged_store(workers)
            with open_store(self.directory.store_path, "write") as store:
                self.publish(store, workers, rebuild=True)
        return notes

    def _read_current_generation(self) -> Generation:
        self.directory.require_exists()
        path = self.directory.get_current_generation_path()
        if path is None:
            raise IndexUnavailableError("the index has never been built; run `microgoogle index SOURCE`")
        manifest = read_manifest(path)
        verify_modified_files(path, manifest)
        return Generation(path, manifest)

    def _find_reusable_generation(self) -> Generation | None:
        """Return the current generation, or None if it is missing, damaged or of an older format."""
        try:
            return self._read_current_generation()
        except NewerFormatError:
            raise
        except IndexUnavailableError:
            return None

    def _open_backend(self) -> "LocalBackend":
        from indexer.backends.local.backend import LocalBackend
        from indexer.index.array_record import raise_open_file_limit

        raise_open_file_limit()
        path, manifest = self.load_current_generation()
        return LocalBackend(path, manifest, self.directory.store_path)

    def _build_generation(self, store: Store, previous: Generation | None, workers: WorkerPool) -> list[OversizedPage]:
        """Build and publish a generation, retrying without any oversized pages, and return those pages."""
        from indexer.backends.local.generation import build_generation

        oversized_pages: list[OversizedPage] = []
        while True:
            try:
                with self.directory.create_generation() as path:
                    build_generation(path, store, previous, workers, self.progress)
                return oversized_pages
            except OversizedPagesError as error:
                oversized_pages += error.pages
                for page in error.pages:
                    drop_page(store, page)

    def _replace_damaged_store(self, workers: WorkerPool) -> list[str]:
        """Salvage the page store into a new file, and keep the old one as store.damaged. Return notes on the result."""
        from indexer.ingest.recovery import salvage_store

        path = self.directory.store_path
        new_path = path.with_suffix(".new")
        new_path.unlink(missing_ok=True)
        with open_store(new_path, "create") as new_store:
            sources = self._recover_sources()
            notes = salvage_store(lambda: open_store(path, "salvage"), new_store, sources, workers, self.progress)
        if path.exists():
            path.replace(path.with_suffix(".damaged"))
        path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
        new_path.replace(path)
        return [*notes, "The page store was damaged, and has been rebuilt. The old one is store.damaged."]

    def _recover_sources(self) -> list[Source]:
        """Return the sources in the page store or, if that is unreadable, those in the manifest."""
        with suppress(IndexUnavailableError), self.open_for_reading() as store:
            return store.list_sources()
        path = self.directory.get_current_generation_path()
        if path is None:
            raise MicroGoogleError("no page store or manifest is left to repair from; delete the index and rebuild it")
        return [source_summary.source for source_summary in read_manifest(path).summary.sources]
