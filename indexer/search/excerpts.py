"""Excerpts, the input of clustering: a hit's title, its best section's headings, and the text around the match."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from scipy.sparse import csr_array

from indexer.analysis.analyzer import Analyzer
from indexer.analysis.batch import AnalyzedBatch
from indexer.analysis.headings import strip_heading_number
from indexer.arrays import BoolArray, FloatArray, HashArray, IntArray, search_sorted
from indexer.index.corpus import Corpus
from indexer.index.weights import compute_sublinear_tf, compute_topic_idf
from indexer.models import Content, Page, Section
from indexer.search.highlighter import Highlighter

_EPSILON = 1e-9  # prevents division by zero


@dataclass(frozen=True, slots=True)
class ExcerptConfig:
    """The sizes and weights of excerpts. Lengths are in characters."""

    max_text_length: int = 450
    leading_context_length: int = 150  # before the first match
    max_headings: int = 2  # the innermost headings are kept
    max_heading_length: int = 80
    heading_term_frequency: int = 2  # the term frequency of one occurrence in a heading
    # A term on more than this fraction of a large collection's pages is ubiquitous, such as a product name.
    ubiquitous_page_fraction: float = 0.35
    max_small_collection_pages: int = 100
    coherence_top_term_count: int = 16
    full_coherence_fraction: float = 0.3  # an excerpt with this fraction of its page's top term weight has coherence 1


EXCERPT_CONFIG = ExcerptConfig()


def build_excerpt(page: Page, section: Section, highlighter: Highlighter) -> Content:
    """Return the excerpt of `section` of `page`, as a small page with one section for each heading and one of text."""
    sections = []
    for heading in section.headings[-EXCERPT_CONFIG.max_headings :]:
        if not page.short_title.startswith(heading):
            text = strip_heading_number(heading)[: EXCERPT_CONFIG.max_heading_length]
            sections.append(Section(f"{text}\n", [text]))
    start, end = _find_excerpt_span(page, section, highlighter)
    repeated_spans = [
        (max(span_start - start, 0), min(span_end, end) - start)
        for span_start, span_end in section.repeated_spans
        if span_start < end and span_end > start
    ]
    sections.append(Section(section.text[start:end], repeated_spans=repeated_spans))
    return Content(replace(page, short_title=strip_heading_number(page.short_title)), sections)


def _find_excerpt_span(page: Page, section: Section, highlighter: Highlighter) -> tuple[int, int]:
    """Return the span of `section.text` to extract: after its headings, around the first match, and cut at spaces."""
    text = section.text
    max_length = EXCERPT_CONFIG.max_text_length
    start = 0
    for heading in (page.short_title, *section.headings):
        if text.startswith(f"{heading}\n", start):
            start += len(heading) + 1

    if len(text) - start > max_length:
        match_start = highlighter.find_first_match(text, page.language, start)
        context_start = match_start - EXCERPT_CONFIG.leading_context_length
        if context_start > start:
            space_index = text.find(" ", min(context_start, len(text) - max_length), match_start)
            start = space_index + 1 if space_index >= 0 else match_start

    if len(text) - start <= max_length:
        return start, len(text)
    space_index = text.rfind(" ", start, start + max_length)
    end = space_index + 1 if space_index >= 0 else start + max_length
    return start, end


@dataclass(frozen=True)
class Excerpts:
    """The excerpts of some hits, analyzed together. `term_count` is the size of the batch's lexicon."""

    batch: AnalyzedBatch
    term_weights: FloatArray  # (term_count,): how well each term distinguishes topics
    is_ubiquitous: BoolArray  # (term_count,)
    # (hit_count,), from 0 to 1: how representative the excerpt is of its whole page. If this is low, as is common for a
    # long page, the page's title and its other terms are unrelated to the query.
    coherence: FloatArray

    @classmethod
    def from_contents(
        cls,
        contents: Sequence[Content],
        corpus: Corpus,
        doc_ids: IntArray,
        is_page_on_topic: BoolArray,
        analyzer: Analyzer,
    ) -> "Excerpts":
        """Analyze `contents`, the excerpts of the pages `doc_ids`.

        `is_page_on_topic`, of shape (hit_count,), marks the pages that are wholly about the query.
        Their coherence is 1.
        """
        batch = AnalyzedBatch.from_contents(contents, analyzer)
        lexicon = batch.tokens.lexicon
        page_count = corpus.collection_page_count
        document_frequencies = corpus.statistics.get_document_frequencies(lexicon.term_hashes)
        term_weights = compute_topic_idf(page_count, document_frequencies, dampen_idf=corpus.is_standalone)
        term_weights *= lexicon.topic_weights
        is_large_collection = page_count > EXCERPT_CONFIG.max_small_collection_pages and not corpus.is_standalone
        is_frequent = document_frequencies > EXCERPT_CONFIG.ubiquitous_page_fraction * page_count
        coherence = np.maximum(_compute_coherence(batch, corpus, doc_ids), is_page_on_topic)
        return cls(batch, term_weights, is_large_collection & is_frequent, coherence)

    def compute_vectors(self, excluded_hashes: HashArray) -> csr_array:
        """Return TF-IDF vectors of shape (hit_count, term_count), without the terms in `excluded_hashes`."""
        batch = self.batch
        lexicon = batch.tokens.lexicon
        token_ids, positions = batch.tokens.expand_subwords()
        term_ids = lexicon.token_term_ids[token_ids]
        hit_indices = batch.tokens.text_indices[positions]
        term_weights = np.where(np.isin(lexicon.term_hashes, excluded_hashes), 0, self.term_weights)

        # An occurrence in the title is weighted by the page's coherence.
        body_frequencies = np.where(batch.in_heading[positions], EXCERPT_CONFIG.heading_term_frequency, 1)
        frequencies = np.where(batch.in_title[positions], self.coherence[hit_indices], body_frequencies)
        keep_mask = (term_weights[term_ids] > 0) & ~batch.is_repeated[positions] & (frequencies > 0)
        shape = (len(self.coherence), len(term_weights))
        vectors = csr_array((frequencies[keep_mask], (hit_indices[keep_mask], term_ids[keep_mask])), shape)

        # Sublinear scaling applies only to a frequency of at least 1.
        sublinear_tfs = np.minimum(vectors.data, compute_sublinear_tf(np.maximum(vectors.data, 1)))
        vectors.data = (sublinear_tfs * term_weights[vectors.indices]).astype(np.float32)
        return vectors


def _compute_coherence(batch: AnalyzedBatch, corpus: Corpus, doc_ids: IntArray) -> FloatArray:
    """Return each page's coherence, from the fraction of its top term weight that its excerpt has outside the title."""
    tokens = batch.tokens
    lexicon = tokens.lexicon
    top_terms = corpus.weights.top_terms
    weights = top_terms.weights[doc_ids, : EXCERPT_CONFIG.coherence_top_term_count]
    hit_indices, term_ranks = np.nonzero(weights)
    top_term_hashes = corpus.lookups.vocabulary[top_terms.term_ids[doc_ids[hit_indices], term_ranks]]
    term_ids, in_lexicon = search_sorted(lexicon.term_hashes, top_term_hashes)

    # Each (hit, term) pair is encoded as one integer key.
    term_count = len(lexicon.terms)
    excerpt_keys = tokens.text_indices.astype(np.int64) * term_count + lexicon.word_term_ids[tokens.word_ids]
    top_term_keys = hit_indices * term_count + term_ids
    in_excerpt = in_lexicon & search_sorted(np.sort(excerpt_keys[~batch.in_title]), top_term_keys)[1]

    covered_weights = np.bincount(hit_indices, weights[hit_indices, term_ranks] * in_excerpt, len(doc_ids))
    fractions: FloatArray = covered_weights / (weights.sum(axis=1) + _EPSILON)
    return np.asarray((fractions / EXCERPT_CONFIG.full_coherence_fraction).clip(max=1) ** 2)
