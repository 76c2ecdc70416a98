"""Splitting a segment into self-contained pages, and merging any such pages into a new segment.

Merging is far faster than analyzing the pages' text again, so the OpenSearch backend stores pages in this form.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from indexer.analysis import languages
from indexer.analysis.analyzer import get_analyzer
from indexer.arrays import (
    FloatArray,
    HashArray,
    IntArray,
    compute_offsets,
    compute_row_indices,
    downcast_unsigned,
    look_up_values,
    sort_unique_values,
)
from indexer.index.array_record import ArrayRecord
from indexer.index.corpus import build_segment
from indexer.index.postings import FieldPostings, Postings
from indexer.index.segment import DocumentFeatures, Layout, Segment, TermCounts, TokenPositions


@dataclass(frozen=True)
class AnalyzedPage(ArrayRecord):
    """One page's part of a segment. Its term ids are indices into `term_hashes`.

    Attributes:
        term_hashes: Shape (term_count,). The terms of all the page's fields, sorted.
        topic_weights: Shape (term_count,). See `TermCounts.topic_weights`.
        position_term_ids: Shape (position_count,). The term at each position.
        field_posting_counts: Shape (field_count,). The number of postings in each field of `FieldPostings`.
            The three posting arrays are grouped by field, in the same order.
        posting_term_ids: Shape (posting_count,). The term of each posting.
        posting_section_ids: Shape (posting_count,). The section of each posting, counted from the page's first.
        posting_frequencies: Shape (posting_count,). The term frequency of each posting.
    """

    term_hashes: HashArray
    topic_weights: FloatArray
    position_term_ids: IntArray
    field_posting_counts: IntArray
    posting_term_ids: IntArray
    posting_section_ids: IntArray
    posting_frequencies: IntArray
    layout: Layout
    document_features: DocumentFeatures


def split_segment(segment: Segment) -> Iterator[AnalyzedPage]:
    """Yield each page of `segment`, in doc_id order."""
    fields = segment.term_counts.fields.to_list()
    content_terms = segment.term_counts.fields.content.term_hashes
    positions = segment.token_positions
    section_offsets = compute_offsets(segment.layout.page_section_counts)
    word_offsets = compute_offsets(segment.layout.section_word_counts)
    page_count = len(section_offsets) - 1

    # Each of these has an item for every posting of every field.
    field_ids = compute_row_indices(compute_offsets([len(field.documents) for field in fields]))
    term_hashes = np.concatenate([field.term_hashes.repeat(field.posting_counts) for field in fields])
    section_ids = np.concatenate([field.documents for field in fields], dtype=np.int32)
    frequencies = np.concatenate([field.term_frequencies for field in fields])
    doc_ids = compute_row_indices(section_offsets)[section_ids]

    page_order = doc_ids.argsort(kind="stable")
    posting_offsets = compute_offsets(np.bincount(doc_ids, minlength=page_count))
    for doc_id in range(page_count):
        page_slice = slice(doc_id, doc_id + 1)
        section_slice = slice(section_offsets[doc_id], section_offsets[doc_id + 1])
        word_slice = slice(word_offsets[section_slice.start], word_offsets[section_slice.stop])
        postings = page_order[posting_offsets[doc_id] : posting_offsets[doc_id + 1]]
        page_terms = sort_unique_values(term_hashes[postings])
        position_terms = positions.term_hashes[positions.term_ids[word_slice]]
        topic_weights = look_up_values(content_terms, segment.term_counts.topic_weights, page_terms)
        yield AnalyzedPage(
            term_hashes=page_terms,
            topic_weights=topic_weights.astype(np.float16),
            position_term_ids=downcast_unsigned(page_terms.searchsorted(position_terms)),
            field_posting_counts=np.bincount(field_ids[postings], minlength=len(fields)),
            posting_term_ids=downcast_unsigned(page_terms.searchsorted(term_hashes[postings])),
            posting_section_ids=downcast_unsigned(section_ids[postings] - section_slice.start),
            posting_frequencies=downcast_unsigned(frequencies[postings]),
            layout=segment.layout.slice_pages(page_slice, section_slice),
            document_features=segment.document_features.slice_pages(page_slice, section_slice),
        )


def merge_pages(pages: Sequence[AnalyzedPage]) -> Segment:
    """Return a segment that holds `pages`, in their given order."""
    if not pages:
        return build_segment([], get_analyzer(languages.DEFAULT_LANGUAGE))
    merged = AnalyzedPage.concatenate(pages)

    # A page's term id, plus that page's term offset, indexes `merged_term_ids`.
    term_hashes, merged_term_ids = np.unique(merged.term_hashes, return_inverse=True)
    merged_term_ids = merged_term_ids.astype(np.int32)
    term_offsets = compute_offsets([len(page.term_hashes) for page in pages])[:-1].astype(np.int32)
    section_offsets = compute_offsets(merged.layout.page_section_counts)[:-1].astype(np.int32)

    word_counts = [len(page.position_term_ids) for page in pages]
    position_term_ids = merged_term_ids[merged.position_term_ids + term_offsets.repeat(word_counts)]

    posting_counts = [len(page.posting_term_ids) for page in pages]
    term_ids = merged_term_ids[merged.posting_term_ids + term_offsets.repeat(posting_counts)]
    section_ids = merged.posting_section_ids + section_offsets.repeat(posting_counts)
    field_count = len(pages[0].field_posting_counts)
    field_ids = np.tile(np.arange(field_count, dtype=np.uint8), len(pages)).repeat(merged.field_posting_counts)
    postings_by_field = []
    for field_id in range(field_count):
        indices = np.flatnonzero(field_ids == field_id)
        frequencies = merged.posting_frequencies[indices]
        postings_by_field.append(
            Postings.from_coordinates(term_hashes, term_ids[indices], section_ids[indices], frequencies)
        )
    fields = FieldPostings(*postings_by_field)

    # A page stores a nonzero topic weight only for the terms of its content field.
    has_weight = merged.topic_weights > 0
    topic_weights = np.zeros(len(term_hashes), np.float16)
    topic_weights[merged_term_ids[has_weight]] = merged.topic_weights[has_weight]
    term_counts = TermCounts(fields, topic_weights[term_hashes.searchsorted(fields.content.term_hashes)])
    return Segment(TokenPositions(term_hashes, position_term_ids), merged.layout, merged.document_features, term_counts)
