"""Computes a collection's term statistics, vector norms and PageRank in bounded memory, from data on disk."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csc_array

from indexer.arrays import FloatArray
from indexer.backends.opensearch.documents import PageStatistics
from indexer.index.link_graph import DEFAULT_DAMPING, build_transition_matrix, compute_pagerank_blockwise
from indexer.index.statistics import Statistics, StatisticsAccumulator
from indexer.index.weights import compute_idf, compute_sublinear_tf
from indexer.ingest.link_graph import Outlinks
from indexer.sequences import MappedSequence
from indexer.workers import batch_by_cost

# A block of the link matrix holds about this many links, or this many per page of the collection if that is more.
MIN_LINKS_PER_BLOCK = 100_000
_BLOCK_LINKS_PER_PAGE = 2

_HASH_RANGE_COUNT = 16
_HASH_RANGE_SIZE = 2**64 // _HASH_RANGE_COUNT
_TERMS_PER_BATCH = 20_000
_TERM_HASH_BYTES = np.dtype(np.uint64).itemsize


def compute_statistics(pages: Sequence[PageStatistics]) -> Statistics:
    """Return the statistics of the collection that consists of `pages`.

    Most terms occur in one page, and are dropped only after counting. So that they are not all in memory at once, each
    pass over `pages` counts one range of term hashes.
    """
    accumulator = StatisticsAccumulator()
    for batch in _iter_batches(pages):
        term_frequencies = np.frombuffer(b"".join([page.term_frequencies for page in batch]), np.int32)
        phrase_hashes = np.frombuffer(b"".join([page.heading_phrase_hashes for page in batch]), np.uint32)
        content_length = int(term_frequencies.sum())
        title_length = sum(page.title_length for page in batch)
        accumulator.add_pages((len(batch), content_length, title_length), phrase_hashes)
    terms = Statistics.concatenate([_count_hash_range(pages, range_index) for range_index in range(_HASH_RANGE_COUNT)])
    return replace(
        accumulator.to_statistics(), term_hashes=terms.term_hashes, document_frequencies=terms.document_frequencies
    )


def compute_norm(page: PageStatistics, statistics: Statistics) -> float:
    """Return the Euclidean length of the TF-IDF vector of `page`."""
    document_frequencies = statistics.get_document_frequencies(np.frombuffer(page.term_hashes, np.uint64))
    idfs = compute_idf(statistics.page_count, document_frequencies)
    return float(np.linalg.norm(compute_sublinear_tf(np.frombuffer(page.term_frequencies, np.int32)) * idfs))


def compute_pageranks_from_disk(outlinks: Outlinks, page_count: int) -> FloatArray:
    """Return the PageRanks, of shape (page_count,). Each iteration reads `outlinks` one block of pages at a time."""
    if not page_count:
        return np.empty(0)
    links_per_block = max(MIN_LINKS_PER_BLOCK, _BLOCK_LINKS_PER_PAGE * page_count)
    block_count = outlinks.link_count // links_per_block + 1
    pages_per_block = math.ceil(page_count / block_count)
    blocks = [slice(start, start + pages_per_block) for start in range(0, page_count, pages_per_block)]

    def load_block(doc_ids: slice) -> csc_array:
        return build_transition_matrix(outlinks.to_matrix(doc_ids), DEFAULT_DAMPING)

    return compute_pagerank_blockwise(MappedSequence(load_block, blocks), page_count)


def _count_hash_range(pages: Sequence[PageStatistics], range_index: int) -> Statistics:
    """Return the document frequencies of the terms whose hashes are in the range `range_index`."""
    accumulator = StatisticsAccumulator()
    for batch in _iter_batches(pages):
        term_hashes = np.frombuffer(b"".join([page.term_hashes for page in batch]), np.uint64)
        term_hashes = term_hashes[term_hashes // _HASH_RANGE_SIZE == range_index]
        accumulator.add_terms(term_hashes, np.ones(len(term_hashes), np.uint8))
    return accumulator.to_statistics()


def _iter_batches(pages: Sequence[PageStatistics]) -> Iterator[list[PageStatistics]]:
    return batch_by_cost(pages, lambda page: 1 + len(page.term_hashes) // _TERM_HASH_BYTES, _TERMS_PER_BATCH)
