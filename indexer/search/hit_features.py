"""The features of search hits that clustering uses: excerpts, top-term vectors, and which hits are weak."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs
from scipy.sparse import csr_array

from indexer.analysis.analyzer import Analyzer
from indexer.analysis.titles import SiteNames
from indexer.arrays import BoolArray, FloatArray, HashArray, IntArray, compute_offsets, hash_texts, is_in, search_sorted
from indexer.index.corpus import CachedTextReader, Corpus
from indexer.models import Page
from indexer.search.excerpts import Excerpts, build_excerpt
from indexer.search.highlighter import Highlighter
from indexer.search.query import MAX_SHORT_QUERY_TERMS, QueryTerm

_EPSILON = 1e-9  # prevents division by zero


@dataclass(frozen=True, slots=True)
class HitFeatureConfig:
    """The thresholds that decide which hits and query terms clustering discounts."""

    # A hit is weak if its score is below this fraction of the score at `reference_rank`.
    weak_score_fraction: float = 0.5
    reference_rank: int = 10
    # List pages are weak too, unless they are at least this fraction of the hits.
    max_list_page_fraction: float = 0.85
    # A query term that is a top term of more than this fraction of the hits does not distinguish them.
    common_term_fraction: float = 0.25


HIT_FEATURE_CONFIG = HitFeatureConfig()


@dataclass(frozen=True)
class HitSet:
    """The hits to cluster.

    Attributes:
        corpus: The corpus that holds them.
        doc_ids: Shape (hit_count,). The page of each hit.
        section_ids: Shape (hit_count,). The best section of each hit.
        scores: Shape (hit_count,). The score of each hit.
        get_embeddings: Returns the embeddings of some section ids, or is None if embeddings are not used.
        texts: Reads the pages and sections of `corpus`.
        highlighter: Finds the query's matches, around which excerpts are extracted.
    """

    corpus: Corpus
    doc_ids: IntArray
    section_ids: IntArray
    scores: FloatArray
    get_embeddings: Callable[[IntArray], FloatArray] | None
    texts: CachedTextReader
    highlighter: Highlighter

    def take(self, indices: IntArray) -> "HitSet":
        """Return the hits at `indices`, in that order."""
        return dataclasses.replace(
            self, doc_ids=self.doc_ids[indices], section_ids=self.section_ids[indices], scores=self.scores[indices]
        )

    def get_pages(self) -> list[Page]:
        """Return the page of each hit."""
        return [self.texts.get_page(doc_id) for doc_id in self.doc_ids.tolist()]

    def select_even_sample(self, max_size: int) -> IntArray:
        """Return the sorted indices of up to `max_size` hits, evenly spaced in URL order to cover all of a site."""
        hit_count = len(self.doc_ids)
        url_ranks = np.linspace(0, hit_count - 1, min(hit_count, max_size)).astype(int)
        return np.sort(self.doc_ids.argsort()[url_ranks])

    def find_best_hit_index(self) -> int | None:
        """Return the index of the hit with the highest score, or None if all scores are equal."""
        return int(self.scores.argmax()) if np.ptp(self.scores) else None

    def compute_weak_mask(self) -> BoolArray:
        """Return which hits are too weak to define a topic, of shape (hit_count,). See `HitFeatureConfig`."""
        reference_score = np.sort(self.scores)[-HIT_FEATURE_CONFIG.reference_rank :].min()
        is_weak: BoolArray = self.scores < HIT_FEATURE_CONFIG.weak_score_fraction * reference_score
        is_list_page = self.corpus.weights.is_list_page[self.doc_ids]
        if np.mean(is_list_page) < HIT_FEATURE_CONFIG.max_list_page_fraction and not self.corpus.is_standalone:
            is_weak |= is_list_page
        return is_weak

    def build_excerpts(self, query_terms: Sequence[QueryTerm], analyzer: Analyzer) -> Excerpts:
        """Extract an excerpt from each hit's best section, and analyze them all."""
        pages = self.get_pages()
        # A build strips site names from the titles of web pages, but not from those of records.
        site_names = SiteNames.from_titles([page.short_title for page in pages if page.kind == "record"])
        contents = []
        for page, section_id in zip(pages, self.section_ids.tolist(), strict=True):
            stripped_page = structs.replace(page, short_title=site_names.strip_site_name(page.short_title))
            contents.append(build_excerpt(stripped_page, self.texts.get_section(section_id), self.highlighter))

        # A whole page is about the query if its title has a query term, or its best section is its first.
        title_doc_ids, _ = self.corpus.lookups.titles.get_postings(_hash_query_terms(query_terms))
        is_first_section = self.section_ids == self.corpus.page_section_offsets[self.doc_ids]
        is_page_on_topic = np.isin(self.doc_ids, title_doc_ids) | is_first_section
        return Excerpts.from_contents(contents, self.corpus, self.doc_ids, is_page_on_topic, analyzer)

    def compute_fraction_outside_excerpt(self, excerpts: Excerpts) -> FloatArray:
        """Return the fraction of each page's words that are not in its excerpt, of shape (hit_count,)."""
        word_offsets = self.corpus.section_word_offsets
        section_offsets = self.corpus.page_section_offsets
        page_lengths = word_offsets[section_offsets[self.doc_ids + 1]] - word_offsets[section_offsets[self.doc_ids]]
        excerpt_lengths = np.diff(excerpts.batch.tokens.text_offsets)
        fractions: FloatArray = np.maximum(1 - excerpt_lengths / np.maximum(page_lengths, 1), 0)
        return fractions

    def _match_top_terms(self, term_hashes: HashArray) -> BoolArray:
        """Return which of the pages' top terms are among `term_hashes`, of shape (hit_count, top_term_count)."""
        top_terms = self.corpus.weights.top_terms
        term_ids, found_mask = search_sorted(self.corpus.lookups.vocabulary, term_hashes)
        return is_in(top_terms.term_ids[self.doc_ids], term_ids[found_mask]) & (top_terms.weights[self.doc_ids] > 0)

    def has_query_in_top_terms(self, query_terms: Sequence[QueryTerm]) -> BoolArray:
        """Return whether each page has any of `query_terms` among its top terms, of shape (hit_count,)."""
        return np.asarray(self._match_top_terms(_hash_query_terms(query_terms)).any(axis=1))

    def find_common_query_terms(self, query_terms: Sequence[QueryTerm]) -> HashArray:
        """Return the term hashes of those `query_terms` that cannot distinguish the hits.

        These are a query's only term, and those of a short query that are top terms of many hits. Every term of a
        long query can distinguish them.
        """
        if len(query_terms) == 1:
            return _hash_query_terms(query_terms)
        common_terms = []
        if len(query_terms) <= MAX_SHORT_QUERY_TERMS:
            for term in query_terms:
                match_count = np.count_nonzero(self._match_top_terms(hash_texts(term.index_terms)))
                if match_count > HIT_FEATURE_CONFIG.common_term_fraction * len(self.doc_ids):
                    common_terms.append(term)
        return _hash_query_terms(common_terms)

    def build_top_term_vectors(self, excluded_hashes: HashArray) -> csr_array:
        """Return each page's top term weights, without `excluded_hashes`, of shape (hit_count, vocabulary_size)."""
        top_terms = self.corpus.weights.top_terms
        term_ids = top_terms.term_ids[self.doc_ids]
        weights = top_terms.weights[self.doc_ids]
        keep_mask = (weights > 0) & ~self._match_top_terms(excluded_hashes)
        row_offsets = compute_offsets(keep_mask.sum(axis=1))
        shape = (len(self.doc_ids), max(len(self.corpus.lookups.vocabulary), 1))
        return csr_array((weights[keep_mask], term_ids[keep_mask], row_offsets), shape)


def build_unit_top_term_vectors(corpus: Corpus, doc_ids: IntArray) -> csr_array:
    """Return the top terms of `doc_ids` as rows of unit length, of shape (len(doc_ids), len(vocabulary))."""
    top_terms = corpus.weights.top_terms
    weights = top_terms.weights[doc_ids]
    weights /= np.linalg.norm(weights, axis=1, keepdims=True) + _EPSILON
    row_offsets = np.arange(len(doc_ids) + 1) * weights.shape[1]
    shape = (len(doc_ids), max(len(corpus.lookups.vocabulary), 1))
    return csr_array((weights.ravel(), top_terms.term_ids[doc_ids].ravel(), row_offsets), shape)


def _hash_query_terms(query_terms: Sequence[QueryTerm]) -> HashArray:
    """Return the hashes of all the index terms of `query_terms`."""
    index_terms: list[str] = []
    for term in query_terms:
        index_terms.extend(term.index_terms)
    return hash_texts(index_terms)
