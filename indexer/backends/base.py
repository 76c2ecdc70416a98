"""The abstract `Index`: the operations on an index that do not depend on where it is stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from indexer.errors import NewerFormatError, OutdatedIndexError, OversizedPage
from indexer.index import INDEX_FORMAT
from indexer.ingest.store.entries import Store
from indexer.ingest.summary import ModelInfo, Summary
from indexer.progress import Progress
from indexer.workers import WorkerPool

if TYPE_CHECKING:
    from indexer.search.backend import Backend

# Takes (key, text) pairs, and yields batches that map each key to its text's quantized embedding.
TextEncoder = Callable[[Iterable[tuple[int, str]]], Iterator[dict[int, bytes]]]

# The progress steps that both kinds of index report.
PLANNING_STEP = "Finding boilerplate and links"
STATISTICS_STEP = "Computing statistics"
EMBEDDING_STEP = "Computing embeddings"


def check_index_format(index_format: int) -> None:
    """Raise NewerFormatError or OutdatedIndexError unless `index_format` is INDEX_FORMAT."""
    if index_format > INDEX_FORMAT:
        raise NewerFormatError("the index", index_format)
    if index_format < INDEX_FORMAT:
        raise OutdatedIndexError


class Index(ABC):
    """A page store and the searchable index that is derived from it."""

    hostname = ""  # this host's name, if other hosts can write to the same index

    def __init__(self, progress: Progress | None) -> None:
        """Report to `progress`. None means that the caller is not the command line, so `upgrade` spawns no process."""
        self.progress = progress or Progress()
        self._is_command_line = progress is not None

    def upgrade(self, store: Store) -> None:
        """Rebuild an index of an older format from `store`."""
        self.progress.show_message("Upgrading the index from its stored pages. This happens once.")
        # Inside another program, a spawned worker process would run that program's main script again.
        with WorkerPool(use_processes=self._is_command_line) as workers:
            self.publish(store, workers)

    @abstractmethod
    def get_backend(self) -> "Backend":
        """Return a backend that searches the newest complete build."""

    @abstractmethod
    def get_summary(self) -> Summary:
        """Return the summary of the newest complete build."""

    @abstractmethod
    def open_for_reading(self) -> AbstractContextManager[Store]:
        """Open the page store without taking a lock."""

    @abstractmethod
    def open_for_writing(
        self, locations: Sequence[str] = (), *, all_sources: bool = False
    ) -> AbstractContextManager[Store]:
        """Open the page store and lock the sources at `locations`, creating the index if necessary.

        With no `locations`, the index must exist, and this host's sources are locked. With `all_sources`, those of
        every host are locked.
        """

    @abstractmethod
    def publish(self, store: Store, workers: WorkerPool) -> list[OversizedPage]:
        """Update the searchable index to match `store`, and return the pages that were dropped as too large."""

    @abstractmethod
    def add_embeddings(self, model: ModelInfo, encode: TextEncoder) -> None:
        """Give every section an embedding from `model`. A run that is killed resumes without repeating its work."""

    @abstractmethod
    def check(self) -> list[str]:
        """Verify the index and the page store, and return one line for each problem."""

    @abstractmethod
    def repair(self) -> list[str]:
        """Rebuild all derived data, and return notes for the operator."""
