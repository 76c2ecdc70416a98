"""The corpus: analyzed pages that can be scored, clustered and excerpted.

A local index loads its corpus from disk. Any other set of pages can be made into one in memory.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from indexer.analysis.analyzer import Analyzer
from indexer.analysis.batch import AnalyzedBatch
from indexer.analysis.duplicates import compute_content_hash
from indexer.analysis.embedding_inputs import compute_embedding_keys
from indexer.arrays import HashArray, IntArray, compute_offsets, compute_row_indices, concatenate_ranges
from indexer.index.array_record import ArrayRecord
from indexer.index.embeddings import Embeddings
from indexer.index.postings import FieldPostings, Postings, invert_batch
from indexer.index.segment import Layout, Segment, SegmentGroup, TermCounts, TokenPositions, merge_layouts
from indexer.index.statistics import Statistics, StatisticsAccumulator, build_vocabulary
from indexer.index.texts import InMemoryTexts, StoredTexts
from indexer.index.weights import Weights
from indexer.models import Content, Page, Section

_TEXT_CACHE_SIZE = 2000  # pages, and as many sections


@dataclass(frozen=True)
class Lookups(ArrayRecord):
    """The vocabulary, and the postings of the small fields, merged across segments.

    Attributes:
        vocabulary: Shape (term_count,). Every term of the content field, sorted.
        titles: The postings of the title field, by doc_id.
        link_texts: The postings of the link_text field, by doc_id.
        tags: The postings of the tag field, by doc_id.
    """

    vocabulary: HashArray
    titles: Postings
    link_texts: Postings
    tags: Postings

    @classmethod
    def from_segment_groups(cls, groups: Iterable[SegmentGroup]) -> "Lookups":
        """Merge the postings of `groups`, which is iterated twice."""
        titles = []
        link_texts = []
        tags = []
        first_doc_id = 0
        for group in groups:
            for segment in group:
                fields = segment.term_counts.fields
                section_doc_ids = segment.layout.compute_section_doc_ids() + first_doc_id
                titles.append((fields.title, section_doc_ids))
                link_texts.append((fields.link_text, section_doc_ids))
                tags.append((fields.tag, section_doc_ids))
            first_doc_id += len(group[0].layout.page_section_counts)
        return cls(
            vocabulary=build_vocabulary(groups),
            titles=Postings.merge_by_page(titles),
            link_texts=Postings.merge_by_page(link_texts),
            tags=Postings.merge_by_page(tags),
        )


@dataclass(frozen=True)
class SearchableSegment:
    """The parts of a segment that a search reads. Its pages, sections and positions are numbered from 0."""

    texts: StoredTexts | InMemoryTexts
    token_positions: TokenPositions
    content: Postings
    heading: Postings
    alias: Postings
    section_count: int

    @classmethod
    def from_segment(cls, segment: Segment, texts: InMemoryTexts) -> "SearchableSegment":
        """Select the searched parts of a segment that is in memory."""
        fields = segment.term_counts.fields
        section_count = len(segment.layout.section_word_counts)
        return cls(texts, segment.token_positions, fields.content, fields.heading, fields.alias, section_count)

    @classmethod
    def load(cls, directory: Path) -> "SearchableSegment":
        """Load only the searched parts of the segment in `directory`."""
        section_count = len(Layout.load(directory / "layout").section_word_counts)
        fields = FieldPostings.load(directory / "term_counts" / "fields")
        texts = StoredTexts.load(directory / "texts")
        token_positions = TokenPositions.load(directory / "token_positions")
        return cls(texts, token_positions, fields.content, fields.heading, fields.alias, section_count)


class Corpus:
    """Segments with their collection-wide weights. Doc ids, section ids and positions run across all the segments.

    Attributes:
        page_count: The number of pages in this corpus.
        collection_page_count: The number of pages in the collection that `statistics` describes.
        is_standalone: Whether the statistics come from these pages alone, and not from a larger collection.
        page_section_offsets: Shape (page_count + 1,). The first section id of each page.
        section_doc_ids: Shape (section_count,). The page of each section.
        section_word_offsets: Shape (section_count + 1,). The first word position of each section.
        embeddings: The sections' embeddings, if the index has them.
    """

    def __init__(
        self,
        segments: Sequence[SearchableSegment],
        layout: Layout,
        lookups: Lookups,
        weights: Weights,
        statistics: Statistics,
    ) -> None:
        self.layout = layout
        self.lookups = lookups
        self.weights = weights
        self.statistics = statistics
        self.page_count = len(layout.page_section_counts)
        self.collection_page_count = statistics.page_count
        self.is_standalone = False
        self.page_section_offsets = compute_offsets(layout.page_section_counts)
        self.section_doc_ids = compute_row_indices(self.page_section_offsets)
        self.section_word_offsets = compute_offsets(layout.section_word_counts)
        self.embeddings: Embeddings | None = None
        self._segments = segments
        section_counts = [segment.section_count for segment in segments]
        self._segment_section_offsets: list[int] = compute_offsets(section_counts).tolist()
        self._segment_word_offsets: list[int] = self.section_word_offsets[self._segment_section_offsets].tolist()

    @classmethod
    def from_segment(
        cls, segment: Segment, texts: InMemoryTexts, collection_statistics: Statistics | None = None
    ) -> "Corpus":
        """Build a corpus in memory. Without `collection_statistics`, terms are weighted by `segment` alone."""
        is_standalone = collection_statistics is None
        statistics = collection_statistics or _compute_statistics([[segment]])
        lookups = Lookups.from_segment_groups([[segment]])
        weights = Weights.from_segment_group([segment], lookups.vocabulary, statistics, dampen_idf=is_standalone)
        corpus = cls([SearchableSegment.from_segment(segment, texts)], segment.layout, lookups, weights, statistics)
        corpus.is_standalone = is_standalone
        return corpus

    @classmethod
    def load(cls, directory: Path, segment_directories: Sequence[Path]) -> "Corpus":
        """Load what `write` saved in `directory`, with its segments in the order in which they were written."""
        corpus = cls(
            segments=[SearchableSegment.load(path) for path in segment_directories],
            layout=Layout.load(directory / "layout"),
            lookups=Lookups.load(directory / "lookups"),
            weights=Weights.load(directory / "weights"),
            statistics=Statistics.load(directory / "statistics"),
        )
        if (directory / "embeddings").is_dir():
            corpus.embeddings = Embeddings.load(directory / "embeddings")
        return corpus

    @staticmethod
    def write(directory: Path, groups: Iterable[SegmentGroup]) -> None:
        """Compute the collection-wide parts of `groups` and save them in `directory`.

        `groups` is iterated several times, so that only one group need be in memory at once.
        """
        lookups = Lookups.from_segment_groups(groups)
        lookups.save(directory / "lookups")
        statistics = _compute_statistics(groups)
        statistics.save(directory / "statistics")
        Layout.save_concatenated(directory / "layout", map(merge_layouts, groups))
        weights = (Weights.from_segment_group(group, lookups.vocabulary, statistics) for group in groups)
        Weights.save_concatenated(directory / "weights", weights)

    def iter_segment_doc_id_ranges(self) -> Iterator[slice]:
        """Yield the doc_id range of each segment. The segments of one very long page all have the same range."""
        for first_section_id, end_section_id in pairwise(self._segment_section_offsets):
            doc_ids = self.section_doc_ids[first_section_id:end_section_id]
            yield slice(doc_ids[0], doc_ids[-1] + 1) if len(doc_ids) else slice(0)

    @cached_property
    def tfidf_matrix(self) -> csr_array:
        """The TF-IDF matrix, of shape (page_count, len(vocabulary)). Each nonempty row has unit length."""
        vectors = self.weights.vectors
        row_offsets = compute_offsets(vectors.row_lengths).astype(np.int32)
        shape = (self.page_count, len(self.lookups.vocabulary))
        return csr_array((vectors.weights, vectors.term_ids, row_offsets), shape)

    def get_page(self, doc_id: int) -> Page:
        """Return the metadata of the page `doc_id`."""
        segment_index = bisect_right(self._segment_section_offsets, self.page_section_offsets[doc_id]) - 1
        first_doc_id = int(self.section_doc_ids[self._segment_section_offsets[segment_index]])
        return self._segments[segment_index].texts.get_page(doc_id - first_doc_id)

    def get_section(self, section_id: int) -> Section:
        """Return the section `section_id`, with its text."""
        segment_index = bisect_right(self._segment_section_offsets, section_id) - 1
        first_section_id = self._segment_section_offsets[segment_index]
        return self._segments[segment_index].texts.get_section(section_id - first_section_id)

    def get_page_sections(self, doc_id: int) -> list[Section]:
        """Return all the sections of the page `doc_id`."""
        section_ids = range(self.page_section_offsets[doc_id], self.page_section_offsets[doc_id + 1])
        return [self.get_section(section_id) for section_id in section_ids]

    def get_postings(
        self, term_hashes: HashArray, field: Literal["content", "heading", "alias"] = "content"
    ) -> tuple[IntArray, IntArray]:
        """Return `(section_ids, term_frequencies)` for `term_hashes` in `field`, each of shape (posting_count,).

        The section ids are sorted if there is only one term.
        """
        if not len(term_hashes):
            return np.empty(0, np.intp), np.empty(0, np.int32)
        segment_postings = [getattr(segment, field).get_postings(term_hashes) for segment in self._segments]
        section_ids, frequencies = zip(*segment_postings, strict=True)
        section_offsets = np.array(self._segment_section_offsets[:-1]).repeat(list(map(len, section_ids)))
        return np.concatenate(section_ids) + section_offsets, np.concatenate(frequencies, dtype=np.int32)

    def find_positions(self, term_hashes: HashArray) -> IntArray:
        """Return the sorted positions at which any of `term_hashes` occurs as a whole word."""
        segment_positions = [
            segment.token_positions.find_positions(term_hashes) + word_offset
            for segment, word_offset in zip(self._segments, self._segment_word_offsets, strict=False)
        ]
        return np.concatenate(segment_positions)

    def get_section_terms(self, section_ids: IntArray) -> HashArray:
        """Return the term at every position of `section_ids`, which must be sorted, as one flat array."""
        word_counts = self.layout.section_word_counts[section_ids]
        positions = concatenate_ranges(self.section_word_offsets[section_ids], word_counts)
        ranges = pairwise(positions.searchsorted(self._segment_word_offsets).tolist())
        segment_terms = [np.empty(0, np.uint64)]
        for segment, word_offset, (start, end) in zip(self._segments, self._segment_word_offsets, ranges, strict=False):
            if start < end:
                term_ids = segment.token_positions.term_ids.take(positions[start:end] - word_offset)
                segment_terms.append(segment.token_positions.term_hashes.take(term_ids))
        return np.concatenate(segment_terms)


def _compute_statistics(groups: Iterable[SegmentGroup]) -> Statistics:
    """Return the collection statistics of the pages in `groups`."""
    accumulator = StatisticsAccumulator()
    for group in groups:
        accumulator.add_segment_group(group)
    return accumulator.to_statistics()


class CachedTextReader:
    """`Corpus.get_page` and `Corpus.get_section` with LRU caches, for the repeated reads of one request."""

    def __init__(self, corpus: Corpus) -> None:
        self.get_page = lru_cache(_TEXT_CACHE_SIZE)(corpus.get_page)
        self.get_section = lru_cache(_TEXT_CACHE_SIZE)(corpus.get_section)
        self.page_section_offsets = corpus.page_section_offsets


def build_segment(contents: Sequence[Content], analyzer: Analyzer) -> Segment:
    """Analyze `contents` into a segment in memory, without a Whoosh index."""
    return build_segment_from_batch(AnalyzedBatch.from_contents(contents, analyzer), analyzer)


def build_segment_from_batch(batch: AnalyzedBatch, analyzer: Analyzer) -> Segment:
    """Build a segment in memory from `batch`, which must hold whole pages, without a Whoosh index."""
    term_counts = TermCounts.from_inverted_fields(invert_batch(batch), analyzer)
    content_hashes = [compute_content_hash(content) for content in batch.contents]
    return Segment.from_batch(batch, term_counts, content_hashes, compute_embedding_keys(batch.contents), analyzer)
