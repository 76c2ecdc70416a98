"""A segment: the index data of some pages that does not depend on any other page, so that later builds can reuse it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from indexer.analysis.analyzer import Analyzer
from indexer.analysis.batch import AnalyzedBatch
from indexer.analysis.duplicates import compute_minhash_sketches
from indexer.analysis.headings import extract_heading_names
from indexer.analysis.phrases import hash_heading_phrases
from indexer.analysis.word_features import compute_topic_weight
from indexer.arrays import (
    BoolArray,
    FloatArray,
    HashArray,
    IntArray,
    compute_offsets,
    compute_row_indices,
    downcast_unsigned,
    hash_texts,
    is_in,
    search_sorted,
)
from indexer.dates import get_first_day_number, get_last_day_number
from indexer.index.array_record import ArrayRecord
from indexer.index.config import WEIGHTING_CONFIG
from indexer.index.postings import FieldPostings, InvertedField
from indexer.models import Content

_NAMES_PER_SECTION = 3  # as `extract_heading_names` returns


@dataclass(frozen=True)
class TokenPositions(ArrayRecord):
    """The term at each word position, for phrase and proximity matching.

    Attributes:
        term_hashes: Shape (term_count,). The distinct terms, sorted.
        term_ids: Shape (position_count,). The term at each position, as an index into `term_hashes`.
    """

    term_hashes: HashArray
    term_ids: IntArray

    def find_positions(self, term_hashes: HashArray) -> IntArray:
        """Return the sorted positions of any of `term_hashes`."""
        term_ids, found_mask = search_sorted(self.term_hashes, term_hashes)
        term_ids = term_ids[found_mask].astype(self.term_ids.dtype)
        return np.flatnonzero(is_in(self.term_ids, term_ids))


def hash_section_names(names: list[str]) -> IntArray:
    """Return a nonzero 16-bit hash of each of `names`, or 0 for an empty one.

    Collisions are rare enough, since only the sections that contain a name's words are compared with it.
    """
    nonzero_hashes = hash_texts(names).astype(np.uint16) | 1
    return np.where(list(map(bool, names)), nonzero_hashes, 0).astype(np.uint16)


def _get_log_inlink_counts(content: Content) -> list[int]:
    """Return each section's inlink count. A link with no fragment counts for the first section."""
    counts = [content.fragment_inlink_counts.get(section.anchor, 0) for section in content.sections]
    counts[0] = max(counts[0], content.fragment_inlink_counts.get("", 0))
    return counts


@dataclass(frozen=True)
class Layout(ArrayRecord):
    """How words divide into sections and sections into pages, with the attributes of each that ranking reads.

    Attributes:
        section_word_counts: Shape (section_count,). The number of words, including a first section's page title.
        section_is_prose: Shape (section_count,). Whether enough of the words are prose, and not code or lists.
        section_heading_word_counts: Shape (section_count,). The number of words in the heading.
        section_name_hashes: Shape (section_count, 3). `hash_section_names` of the queries that name the section.
        section_inlink_counts: Shape (section_count,). The number of linking pages, on the logarithmic scale of
            `Content.fragment_inlink_counts`.
        page_section_counts: Shape (page_count,). The number of sections.
        page_title_word_counts: Shape (page_count,). The number of words in the title.
        page_first_dates: Shape (page_count,). The first day of the page's date, as in 20190630, or 0 if it has none.
        page_last_dates: Shape (page_count,). The last day, which differs if the date is only a month or a year.
    """

    section_word_counts: IntArray
    section_is_prose: BoolArray
    section_heading_word_counts: IntArray
    section_name_hashes: IntArray
    section_inlink_counts: IntArray
    page_section_counts: IntArray
    page_title_word_counts: IntArray
    page_first_dates: IntArray
    page_last_dates: IntArray

    @classmethod
    def from_batch(cls, batch: AnalyzedBatch) -> "Layout":
        """Compute the layout of the pages in `batch`."""
        section_count = len(batch.section_page_indices)
        page_count = len(batch.contents)
        word_counts = np.bincount(batch.section_indices, minlength=section_count)
        prose_mask = batch.prose.is_prose & ~batch.is_repeated
        prose_word_counts = np.bincount(batch.section_indices[prose_mask], minlength=section_count)
        heading_word_counts = np.bincount(batch.section_indices[batch.in_heading], minlength=section_count)
        names: list[str] = []
        for heading in batch.headings:
            names.extend(extract_heading_names(heading))
        inlink_counts: list[int] = []
        for content in batch.contents:
            inlink_counts.extend(_get_log_inlink_counts(content))
        dates = [content.page.date for content in batch.contents]
        return cls(
            section_word_counts=word_counts.astype(np.int32),
            section_is_prose=prose_word_counts > WEIGHTING_CONFIG.min_prose_fraction * word_counts,
            section_heading_word_counts=heading_word_counts.astype(np.uint8),
            section_name_hashes=hash_section_names(names).reshape(-1, _NAMES_PER_SECTION),
            section_inlink_counts=np.array(inlink_counts, np.uint8),
            page_section_counts=np.bincount(batch.section_page_indices, minlength=page_count),
            page_title_word_counts=np.bincount(batch.tokens.text_indices[batch.in_title], minlength=page_count),
            page_first_dates=np.array([get_first_day_number(date) for date in dates], np.int32),
            page_last_dates=np.array([get_last_day_number(date) for date in dates], np.int32),
        )

    def compute_section_doc_ids(self) -> IntArray:
        """Return the page of each section, of shape (section_count,)."""
        return compute_row_indices(compute_offsets(self.page_section_counts))

    def slice_pages(self, page_slice: slice, section_slice: slice) -> "Layout":
        """Return the layout of the pages in `page_slice`, whose sections must be `section_slice`."""
        return Layout(
            self.section_word_counts[section_slice],
            self.section_is_prose[section_slice],
            self.section_heading_word_counts[section_slice],
            self.section_name_hashes[section_slice],
            self.section_inlink_counts[section_slice],
            self.page_section_counts[page_slice],
            self.page_title_word_counts[page_slice],
            self.page_first_dates[page_slice],
            self.page_last_dates[page_slice],
        )


@dataclass(frozen=True)
class DocumentFeatures(ArrayRecord):
    """The features of each page that a build needs to weight it, embed it and find its duplicates.

    Attributes:
        link_text_fractions: Shape (page_count,). See `Content.link_text_fraction`.
        is_in_series: Shape (page_count,). See `Content.is_in_series`.
        embedding_keys: Shape (section_count,). The hash of the text that the embedding model reads.
        content_hashes: Shape (page_count,). The hash that finds exact duplicates.
        minhash_sketches: Shape (page_count, bin_count). The sketch that finds near duplicates.
        heading_phrase_hashes: Shape (phrase_count,). The phrases in the titles and headings of all the pages.
    """

    link_text_fractions: FloatArray
    is_in_series: BoolArray
    embedding_keys: HashArray
    content_hashes: HashArray
    minhash_sketches: IntArray
    heading_phrase_hashes: IntArray

    def slice_pages(self, page_slice: slice, section_slice: slice) -> "DocumentFeatures":
        """Return the features of the pages in `page_slice`, whose sections must be `section_slice`.

        The result has no heading phrases, since those are not recorded by page.
        """
        return DocumentFeatures(
            self.link_text_fractions[page_slice],
            self.is_in_series[page_slice],
            self.embedding_keys[section_slice],
            self.content_hashes[page_slice],
            self.minhash_sketches[page_slice],
            self.heading_phrase_hashes[:0],
        )


@dataclass(frozen=True)
class TermCounts(ArrayRecord):
    """A segment's term frequencies, which a local index reads back from Whoosh.

    Attributes:
        fields: The postings of each field.
        topic_weights: Shape (len(fields.content.term_hashes),). How well each content term distinguishes subjects.
    """

    fields: FieldPostings
    topic_weights: FloatArray

    @classmethod
    def from_inverted_fields(cls, inverted_fields: dict[str, InvertedField], analyzer: Analyzer) -> "TermCounts":
        """Build the postings of `inverted_fields`, and the topic weights of its content terms."""
        fields = FieldPostings.from_inverted_fields(inverted_fields)
        terms = inverted_fields["content"].terms
        topic_weights = np.array([compute_topic_weight(term, analyzer) for term in terms], np.float16)
        # Reorder the weights to match the postings, which are sorted by hash.
        term_hashes = hash_texts(terms)
        order = term_hashes.argsort()
        term_indices = order[term_hashes[order].searchsorted(fields.content.term_hashes)]
        return cls(fields, topic_weights[term_indices])


@dataclass(frozen=True)
class Segment(ArrayRecord):
    """The arrays of one segment. Its pages, sections and positions are numbered from 0."""

    token_positions: TokenPositions
    layout: Layout
    document_features: DocumentFeatures
    term_counts: TermCounts

    @classmethod
    def from_batch(
        cls,
        batch: AnalyzedBatch,
        term_counts: TermCounts,
        content_hashes: Sequence[int],
        embedding_keys: HashArray,
        analyzer: Analyzer,
    ) -> "Segment":
        """Build the segment of `batch`.

        `content_hashes` (one for each page) and `embedding_keys` (one for each section) must be computed from
        whole pages, since `batch` may hold only a chunk of a very long page.
        """
        tokens = batch.tokens
        document_features = DocumentFeatures(
            link_text_fractions=np.array([content.link_text_fraction for content in batch.contents], np.float32),
            is_in_series=np.array([content.is_in_series for content in batch.contents], bool),
            embedding_keys=embedding_keys,
            content_hashes=np.array(content_hashes, np.uint64),
            minhash_sketches=compute_minhash_sketches(tokens, batch.in_title),
            heading_phrase_hashes=hash_heading_phrases(batch.contents, analyzer),
        )
        token_positions = TokenPositions(tokens.lexicon.term_hashes, downcast_unsigned(tokens.get_position_term_ids()))
        return cls(token_positions, Layout.from_batch(batch), document_features, term_counts)


# Segments that together hold whole pages: either one segment, or several that each hold a chunk of one very long page.
SegmentGroup = Sequence[Segment]


def merge_layouts(group: SegmentGroup) -> Layout:
    """Return the layout of the whole pages in `group`."""
    layouts = [segment.layout for segment in group]
    return replace(
        Layout.concatenate(layouts),
        page_section_counts=np.sum([layout.page_section_counts for layout in layouts], axis=0),
        page_title_word_counts=layouts[0].page_title_word_counts,
        page_first_dates=layouts[0].page_first_dates,
        page_last_dates=layouts[0].page_last_dates,
    )


class DuplicateSignatures(NamedTuple):
    """The inputs of duplicate detection."""

    content_hashes: HashArray  # shape (page_count,)
    minhash_sketches: IntArray  # shape (page_count, bin_count)
    word_counts: IntArray  # shape (page_count,): the words outside the title, or 0 if the sketch must be ignored


def get_duplicate_signatures(group: SegmentGroup) -> DuplicateSignatures:
    """Return the signatures of the pages in `group`, copied so that they hold no reference to a memory-mapped file."""
    features = group[0].document_features
    layout = group[0].layout
    page_word_offsets = compute_offsets(layout.section_word_counts)[compute_offsets(layout.page_section_counts)]
    word_counts = np.diff(page_word_offsets) - layout.page_title_word_counts
    if len(group) > 1:  # the sketch covers only the first chunk of the page
        word_counts = np.zeros_like(word_counts)
    return DuplicateSignatures(np.array(features.content_hashes), np.array(features.minhash_sketches), word_counts)
