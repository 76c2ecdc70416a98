"""The collection-wide tables of a build: its term statistics and its link graph.

The publisher writes them to the page store, and servers read them on demand.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from indexer.arrays import FloatArray, HashArray, hash_texts, look_up_values
from indexer.backends.base_backend import PAGERANK_CACHE_SIZE
from indexer.backends.opensearch.documents import PageIds
from indexer.backends.opensearch.store import IndexState, OpenSearchStore
from indexer.errors import InvalidRequestError
from indexer.index.link_graph import DEFAULT_DAMPING, AdjacencyList, compute_pagerank
from indexer.index.statistics import Statistics
from indexer.ingest.planner import IndexPlan

# A larger graph is not stored, because a server loads all of it to compute PageRank for another damping factor.
MAX_STORED_LINKS = 20_000_000


@dataclass(frozen=True)
class LinkTable(AdjacencyList):
    """The outgoing links of every page."""

    id_hashes: HashArray  # shape (page_count,): the hash of each page's document id


def write_tables(
    store: OpenSearchStore, version: str, statistics: Statistics, plan: IndexPlan, page_ids: PageIds
) -> None:
    """Store `statistics` and the links of `plan` as the tables of the build `version`."""
    store.put_table(f"{version} statistics", statistics)
    if plan.summary.link_count <= MAX_STORED_LINKS:
        matrix = plan.outlinks.to_matrix()
        store.put_table(f"{version} links", LinkTable(matrix.indptr, matrix.indices, hash_texts(page_ids)))


def delete_old_tables(store: OpenSearchStore, retained_versions: Container[str]) -> None:
    """Delete the tables of every build that is not in `retained_versions`."""
    keys = [document["key"] for document in store.iter_documents("table")]
    store.delete_documents("table", [key for key in keys if key.split()[0] not in retained_versions])


class TableReader:
    """Reads the tables of the build that `state` describes, and caches what searches need of them."""

    def __init__(self, store: OpenSearchStore, state: IndexState) -> None:
        self._store = store
        self._version = state.version
        self._link_count = state.summary.link_count
        self._get_pagerank_table = lru_cache(PAGERANK_CACHE_SIZE)(self._compute_pagerank_table)

    @cached_property
    def statistics(self) -> Statistics:
        """The term statistics of the whole collection."""
        return self._store.get_table(f"{self._version} statistics", Statistics)

    def get_pageranks(self, page_ids: Sequence[str], damping: float) -> FloatArray:
        """Return the PageRanks of `page_ids` for `damping`, of shape (len(page_ids),)."""
        id_hashes, pageranks = self._get_pagerank_table(damping)
        return look_up_values(id_hashes, pageranks, hash_texts(page_ids))

    def count_visible_links(self, hidden_ids: Sequence[str]) -> int:
        """Return the number of links between pages outside `hidden_ids`, or of all links if the graph is not stored."""
        if not 0 < self._link_count <= MAX_STORED_LINKS:
            return self._link_count
        links = self._read_links()
        return links.count_links(~np.isin(links.id_hashes, hash_texts(hidden_ids)))

    def _read_links(self) -> LinkTable:
        return self._store.get_table(f"{self._version} links", LinkTable)

    def _compute_pagerank_table(self, damping: float) -> tuple[HashArray, FloatArray]:
        """Return the sorted hashes of the document ids and the corresponding PageRanks, each of shape (page_count,)."""
        if self._link_count > MAX_STORED_LINKS:
            raise InvalidRequestError.for_parameter(
                "damping", f"must be {DEFAULT_DAMPING} on this index, which has too many links to recompute PageRank"
            )
        links = self._read_links()
        order = links.id_hashes.argsort()
        return links.id_hashes[order], compute_pagerank(links.matrix, damping)[order]
