"""Term weighting: each page's TF-IDF vector, its top terms, and its length normalization and boost for ranking."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from indexer.arrays import (
    Array,
    BoolArray,
    FloatArray,
    HashArray,
    IntArray,
    build_dense_matrix,
    compute_row_indices,
    select_top_k_per_row,
)
from indexer.index.array_record import ArrayRecord
from indexer.index.config import WEIGHTING_CONFIG
from indexer.index.segment import SegmentGroup, merge_layouts
from indexer.index.statistics import Statistics, build_page_term_matrix

BM25_B = 0.6  # the strength of length normalization, in the local and the OpenSearch index


def compute_idf(page_count: int, document_frequencies: Array | int) -> Array:
    """Return `ln(1 + N / df)`, the idf of the TF-IDF vectors."""
    return np.log1p(page_count / np.maximum(document_frequencies, 1))


def compute_bm25_idf(page_count: int, document_frequencies: Array | int) -> Array:
    """Return `ln((N + 1) / (df + 0.5))`.

    Unlike `compute_idf`, this is nearly 0 for a term that is on every page, as a site's name can be.
    """
    return np.log((page_count + 1) / (np.minimum(document_frequencies, page_count) + 0.5))


def compute_topic_idf(page_count: int, document_frequencies: Array, *, dampen_idf: bool) -> Array:
    """Return the idf that weights terms for topics. Pass `dampen_idf` for a standalone corpus."""
    if dampen_idf:
        return compute_idf(page_count, document_frequencies) ** WEIGHTING_CONFIG.dampened_idf_exponent
    return compute_bm25_idf(page_count, document_frequencies)


def compute_sublinear_tf(term_frequencies: Array) -> Array:
    """Return `1 + ln(tf)` for `term_frequencies`, which must be positive."""
    return 1 + np.log(term_frequencies, dtype=np.float64)


@dataclass(frozen=True)
class TfidfVectors(ArrayRecord):
    """The TF-IDF matrix in CSR form, with a row of unit length for each page.

    Attributes:
        row_lengths: Shape (page_count,). The number of nonzero entries in each row.
        term_ids: Shape (entry_count,). The column of each entry, as an index into the vocabulary.
        weights: Shape (entry_count,). The value of each entry.
        norms: Shape (page_count,). The Euclidean norm of each row before normalization.
    """

    row_lengths: IntArray
    term_ids: IntArray
    weights: FloatArray
    norms: FloatArray


@dataclass(frozen=True)
class TopTerms(ArrayRecord):
    """The terms that best describe each page's subject, best first. Short rows are padded with zero weights.

    Attributes:
        term_ids: Shape (page_count, top_term_count). Indices into the vocabulary.
        weights: Shape (page_count, top_term_count). The weight of each term.
    """

    term_ids: IntArray
    weights: FloatArray


@dataclass(frozen=True)
class Weights(ArrayRecord):
    """The values of each page that depend on the collection's statistics.

    Attributes:
        vectors: The TF-IDF vectors, for the `cosine` ranking and for clustering.
        top_terms: The top terms, for topics.
        text_tf_scales: Shape (page_count,). The `vector` ranking's factor for term frequencies in the text.
        title_tf_scales: Shape (page_count,). Its factor for term frequencies in the title.
        page_boosts: Shape (page_count,). Its factor for the page's whole score.
        is_list_page: Shape (page_count,). Whether the page is a list of links or of changes. Such a page mentions
            many subjects, so it does not define a topic.
    """

    vectors: TfidfVectors
    top_terms: TopTerms
    text_tf_scales: FloatArray
    title_tf_scales: FloatArray
    page_boosts: FloatArray
    is_list_page: BoolArray

    @classmethod
    def from_segment_group(
        cls, group: SegmentGroup, vocabulary: HashArray, statistics: Statistics, *, dampen_idf: bool = False
    ) -> "Weights":
        """Weight the pages of `group`, whose terms must be in `vocabulary`. See `compute_topic_idf`."""
        segment_fields = [segment.term_counts.fields for segment in group]
        content_tf = build_page_term_matrix(group, [fields.content for fields in segment_fields], vocabulary)
        title_tf = build_page_term_matrix(group, [fields.title for fields in segment_fields], vocabulary)
        repeated_tf = build_page_term_matrix(group, [fields.repeated for fields in segment_fields], vocabulary)
        term_statistics = _TermStatistics.from_segment_group(group, vocabulary, statistics)

        page_count = content_tf.shape[0]
        layout = merge_layouts(group)
        section_doc_ids = layout.compute_section_doc_ids()
        section_prose_word_counts = layout.section_word_counts * layout.section_is_prose
        word_counts = np.bincount(section_doc_ids, layout.section_word_counts, page_count)
        prose_word_counts = np.bincount(section_doc_ids, section_prose_word_counts, page_count)

        _, mean_length, mean_title_length = np.maximum(statistics.totals / statistics.page_count, 1)
        text_length_norms = _compute_length_norms(content_tf, mean_length, BM25_B)
        title_length_norms = _compute_length_norms(title_tf, mean_title_length, WEIGHTING_CONFIG.title_bm25_b)

        features = group[0].document_features
        link_ratios = features.link_text_fractions / WEIGHTING_CONFIG.link_list_fraction
        link_list_scales = 1 / (1 + link_ratios**WEIGHTING_CONFIG.link_list_exponent)
        return cls(
            vectors=_compute_tfidf_vectors(content_tf, term_statistics),
            top_terms=_select_top_terms(
                content_tf - repeated_tf, title_tf, word_counts, term_statistics, dampen_idf=dampen_idf
            ),
            text_tf_scales=(link_list_scales / text_length_norms).astype(np.float32),
            title_tf_scales=(1 / title_length_norms).astype(np.float32),
            page_boosts=_compute_page_boosts(word_counts, prose_word_counts, link_list_scales, features.is_in_series),
            is_list_page=(features.link_text_fractions > WEIGHTING_CONFIG.link_list_fraction) | features.is_in_series,
        )


@dataclass(frozen=True)
class _TermStatistics:
    """Values by term id, of shape (len(vocabulary),). They are 0 for the terms that a segment group lacks."""

    collection_page_count: int
    document_frequencies: IntArray
    topic_weights: FloatArray

    @classmethod
    def from_segment_group(
        cls, group: SegmentGroup, vocabulary: HashArray, statistics: Statistics
    ) -> "_TermStatistics":
        """Collect the values of the content terms of `group`, which must be in `vocabulary`."""
        document_frequencies = np.zeros(len(vocabulary), np.int32)
        topic_weights = np.zeros(len(vocabulary), np.float32)
        for segment in group:
            term_hashes = segment.term_counts.fields.content.term_hashes
            term_ids = vocabulary.searchsorted(term_hashes)
            document_frequencies[term_ids] = statistics.get_document_frequencies(term_hashes)
            topic_weights[term_ids] = segment.term_counts.topic_weights
        return cls(statistics.page_count, document_frequencies, topic_weights)


def _compute_length_norms(field_tf: csr_array, mean_length: float, bm25_b: float) -> FloatArray:
    """Return BM25's `1 - b + b * length / mean_length` for each row of `field_tf`, of shape (page_count,)."""
    relative_lengths: FloatArray = field_tf.sum(axis=1) / mean_length
    return 1 - bm25_b + bm25_b * relative_lengths


def _compute_page_boosts(
    word_counts: Array, prose_word_counts: Array, link_list_scales: FloatArray, is_in_series: BoolArray
) -> FloatArray:
    """Return `Weights.page_boosts`. Every argument has shape (page_count,).

    The penalties apply to link lists such as indexes, to series such as release notes, and to listings with no prose.
    """
    prose_fractions = prose_word_counts / (word_counts + 1)
    prose_deficits = np.maximum(1 - prose_fractions / WEIGHTING_CONFIG.unpenalized_prose_fraction, 0)
    boosts: FloatArray = 1 - WEIGHTING_CONFIG.link_list_penalty * (1 - link_list_scales)
    boosts = boosts * (1 - WEIGHTING_CONFIG.series_penalty * is_in_series)
    boosts *= 1 - WEIGHTING_CONFIG.non_prose_penalty * prose_deficits
    boosts *= 1 + WEIGHTING_CONFIG.long_page_boost * word_counts / (word_counts + WEIGHTING_CONFIG.long_page_word_count)
    return boosts.astype(np.float32)


def _compute_tfidf_vectors(content_tf: csr_array, term_statistics: _TermStatistics) -> TfidfVectors:
    """Weight and normalize the rows of `content_tf`, of shape (page_count, len(vocabulary))."""
    doc_ids = compute_row_indices(content_tf.indptr)
    idf = compute_idf(term_statistics.collection_page_count, term_statistics.document_frequencies[content_tf.indices])
    weights = compute_sublinear_tf(content_tf.data) * idf
    norms = np.sqrt(np.bincount(doc_ids, weights * weights, content_tf.shape[0]))
    return TfidfVectors(
        row_lengths=np.diff(content_tf.indptr).astype(np.int32),
        term_ids=content_tf.indices.astype(np.int32),
        weights=(weights / norms[doc_ids]).astype(np.float32),
        norms=norms,
    )


def _select_top_terms(
    non_boilerplate_tf: csr_array,
    title_tf: csr_array,
    word_counts: Array,
    term_statistics: _TermStatistics,
    *,
    dampen_idf: bool,
) -> TopTerms:
    """Select each page's top terms from `non_boilerplate_tf`, its term frequencies outside repeated text.

    Both matrices have shape (page_count, len(vocabulary)), and `word_counts` has shape (page_count,).
    """
    is_topical = term_statistics.topic_weights[non_boilerplate_tf.indices] > 0
    doc_ids = compute_row_indices(non_boilerplate_tf.indptr)[is_topical]
    term_ids = non_boilerplate_tf.indices[is_topical]
    document_frequencies = term_statistics.document_frequencies[term_ids]

    clipped_word_counts = np.clip(
        word_counts, WEIGHTING_CONFIG.title_boost_min_words, WEIGHTING_CONFIG.title_boost_max_words
    )
    title_boosts = WEIGHTING_CONFIG.title_boost * np.log(clipped_word_counts / WEIGHTING_CONFIG.title_boost_min_words)
    in_title = title_tf[doc_ids, term_ids] > 0 if len(doc_ids) else False
    weights = compute_sublinear_tf(non_boilerplate_tf.data[is_topical]) * term_statistics.topic_weights[term_ids]
    weights *= compute_topic_idf(term_statistics.collection_page_count, document_frequencies, dampen_idf=dampen_idf)
    weights *= 1 + title_boosts[doc_ids] * in_title

    priorities = weights * np.where(document_frequencies > 1, 1, WEIGHTING_CONFIG.singleton_term_priority)
    top_indices, ranks = select_top_k_per_row(doc_ids, priorities, WEIGHTING_CONFIG.top_term_count)
    shape = (non_boilerplate_tf.shape[0], WEIGHTING_CONFIG.top_term_count)
    return TopTerms(
        term_ids=build_dense_matrix(term_ids[top_indices].astype(np.int32), doc_ids[top_indices], ranks, shape),
        weights=build_dense_matrix(weights[top_indices].astype(np.float32), doc_ids[top_indices], ranks, shape),
    )
