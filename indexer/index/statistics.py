"""The collection statistics that term weighting needs: document frequencies and total lengths."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from indexer.arrays import Array, HashArray, IntArray, compute_run_offsets, look_up_values, sort_unique_values
from indexer.index.array_record import ArrayRecord
from indexer.index.postings import Postings
from indexer.index.segment import SegmentGroup

_MIN_ITEMS_PER_MERGE = 2_000_000


def build_vocabulary(groups: Iterable[SegmentGroup]) -> HashArray:
    """Return the sorted distinct terms of the content field of `groups`."""
    segment_terms = []
    for group in groups:
        for segment in group:
            # Copy the array, so that its memory map can be closed.
            segment_terms.append(np.array(segment.term_counts.fields.content.term_hashes))
    all_terms = np.concatenate(segment_terms)
    del segment_terms  # to lower the peak memory of the sort
    return sort_unique_values(all_terms)


def build_page_term_matrix(group: SegmentGroup, field_postings: Iterable[Postings], vocabulary: HashArray) -> csr_array:
    """Return one field's term frequencies in the pages of `group`, of shape (page_count, len(vocabulary)).

    `field_postings` has that field's postings for each segment of `group`.
    """
    frequencies = []
    doc_ids = []
    term_ids = []
    for segment, postings in zip(group, field_postings, strict=True):
        frequencies.append(postings.term_frequencies)
        doc_ids.append(segment.layout.compute_section_doc_ids()[postings.documents])
        term_ids.append(vocabulary.searchsorted(postings.term_hashes).astype(np.int32).repeat(postings.posting_counts))
    coordinates = (np.concatenate(doc_ids, dtype=np.int32), np.concatenate(term_ids, dtype=np.int32))
    shape = (len(group[0].layout.page_section_counts), len(vocabulary))
    return csr_array((np.concatenate(frequencies, dtype=np.int32), coordinates), shape)


@dataclass(frozen=True)
class Statistics(ArrayRecord):
    """Statistics of the whole collection.

    Attributes:
        totals: Shape (3,). The numbers of pages, of term occurrences in their content, and of those in their titles.
        term_hashes: Shape (term_count,). The terms of two or more pages, sorted. Most terms occur on only one
            page, and omitting them saves space.
        document_frequencies: Shape (term_count,). The number of pages that contain each term.
        heading_phrase_hashes: Shape (phrase_count,). The phrases in all titles and headings, sorted.
    """

    totals: IntArray
    term_hashes: HashArray
    document_frequencies: IntArray
    heading_phrase_hashes: IntArray

    @property
    def page_count(self) -> int:
        """The number of pages, or 1 for an empty collection, so that it can be a divisor."""
        return max(int(self.totals[0]), 1)

    def get_document_frequencies(self, term_hashes: HashArray) -> IntArray:
        """Return the document frequency of each of `term_hashes`, which is 1 for a term that is not stored."""
        return look_up_values(self.term_hashes, self.document_frequencies, term_hashes, 1)


class StatisticsAccumulator:
    """An incremental builder of Statistics, which uses memory proportional to the number of distinct terms."""

    def __init__(self) -> None:
        self._totals = np.zeros(3, np.int64)
        # The first array of each list is the result of the last merge. The rest were added since.
        self._term_hashes: list[HashArray] = [np.empty(0, np.uint64)]
        self._frequencies: list[Array] = [np.empty(0, np.int32)]
        self._phrase_hashes: list[IntArray] = [np.empty(0, np.uint32)]
        self._pending_item_count = 0

    def add_pages(self, totals: tuple[int, int, int], heading_phrase_hashes: IntArray) -> None:
        """Add some pages' contribution to `Statistics.totals`, and the phrases of their headings."""
        self._totals += totals
        self._phrase_hashes.append(heading_phrase_hashes)
        self._record_pending_items(len(heading_phrase_hashes))

    def add_terms(self, term_hashes: HashArray, document_frequencies: Array) -> None:
        """Add `document_frequencies` to those of `term_hashes`, which has the same shape and can have duplicates."""
        self._term_hashes.append(term_hashes)
        self._frequencies.append(document_frequencies)
        self._record_pending_items(len(term_hashes))

    def add_segment_group(self, group: SegmentGroup) -> None:
        """Add the pages and terms of `group`."""
        vocabulary = build_vocabulary([group])
        content_postings = [segment.term_counts.fields.content for segment in group]
        frequencies = build_page_term_matrix(group, content_postings, vocabulary)
        title_length = int(group[0].term_counts.fields.title.term_frequencies.sum())
        phrase_hashes = np.concatenate([segment.document_features.heading_phrase_hashes for segment in group])
        self.add_pages((frequencies.shape[0], int(frequencies.sum()), title_length), phrase_hashes)
        self.add_terms(vocabulary, np.bincount(frequencies.indices, minlength=len(vocabulary)))

    def _record_pending_items(self, item_count: int) -> None:
        """Record `item_count` more items, and merge once they outnumber the merged ones, which amortizes the sort."""
        self._pending_item_count += item_count
        merged_item_count = len(self._term_hashes[0]) + len(self._phrase_hashes[0])
        if self._pending_item_count > max(_MIN_ITEMS_PER_MERGE, merged_item_count):
            self._merge_pending_items()

    def _merge_pending_items(self) -> None:
        """Reduce each list to one sorted array, summing the frequencies of equal terms."""
        self._phrase_hashes = [sort_unique_values(np.concatenate(self._phrase_hashes))]
        term_hashes = np.concatenate(self._term_hashes)
        frequencies = np.concatenate(self._frequencies, dtype=np.int32)
        order = term_hashes.argsort()
        run_starts = compute_run_offsets(term_hashes[order])[:-1]
        self._term_hashes = [term_hashes[order[run_starts]]]
        self._frequencies = [np.add.reduceat(frequencies[order], run_starts, dtype=np.int32)]
        self._pending_item_count = 0

    def to_statistics(self) -> Statistics:
        """Return the statistics of everything added so far."""
        self._merge_pending_items()
        keep_mask = self._frequencies[0] > 1
        return Statistics(
            totals=self._totals,
            term_hashes=self._term_hashes[0][keep_mask],
            document_frequencies=self._frequencies[0][keep_mask],
            heading_phrase_hashes=self._phrase_hashes[0],
        )
