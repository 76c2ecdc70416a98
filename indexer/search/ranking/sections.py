"""Scores of the sections that match a query. A page's best section adds to its score, and is its link target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from indexer.analysis.analyzer import normalize_token, split_subwords
from indexer.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    compute_run_offsets,
    concatenate_ranges,
    search_sorted,
    select_top_k_per_row,
)
from indexer.index.corpus import Corpus
from indexer.index.segment import hash_section_names
from indexer.search.matcher import TermMatches, find_phrase_sections
from indexer.search.query import Query
from indexer.search.ranking.config import SCORING
from indexer.search.ranking.proximity import ProximityMatcher
from indexer.search.ranking.scores import ScoreComponent, compute_term_weights, saturate_term_frequency, select_top_k
from indexer.search.semantic import SemanticQuery


@dataclass(frozen=True)
class SectionScores:
    """The scores of the sections that match a query. Every array has shape (len(section_ids),)."""

    corpus: Corpus
    section_ids: IntArray  # sorted
    doc_ids: IntArray  # of each section's page
    page_offsets: IntArray  # where each run of equal `doc_ids` starts, and where the last ends: (run_count + 1,)
    components: Mapping[str, FloatArray]  # by name
    totals: FloatArray  # the sum of `components`

    def with_component(self, name: str, values: FloatArray) -> "SectionScores":
        """Return a copy that has `values` added, as the component `name`."""
        return replace(self, components={**self.components, name: values}, totals=self.totals + values)

    def find_best_section_indices(self) -> IntArray:
        """Return the index of each page's best section. Ties go to the earliest."""
        page_maxima = np.maximum.reduceat(self.totals, self.page_offsets[:-1])
        indices = np.flatnonzero(self.totals == page_maxima.repeat(np.diff(self.page_offsets)))
        return indices[compute_run_offsets(self.doc_ids[indices])[:-1]]

    def to_page_components(self) -> list[ScoreComponent]:
        """Return the components of each page's best section, as components of the page's score."""
        indices = self.find_best_section_indices()
        doc_ids = self.doc_ids[indices]
        return [ScoreComponent(name, doc_ids, values[indices]) for name, values in self.components.items()]

    def find_best_sections(self, doc_ids: IntArray) -> list[list[int]]:
        """Return, for each of `doc_ids`, the id of its best section and then of a few that score nearly as high.

        A page with no matching section gets its first section.
        """
        starts = self.doc_ids.searchsorted(doc_ids)
        section_counts = self.doc_ids.searchsorted(doc_ids, "right") - starts
        indices = concatenate_ranges(starts, section_counts)
        page_indices = np.arange(len(doc_ids)).repeat(section_counts)
        selected, ranks = select_top_k_per_row(page_indices, self.totals[indices], 1 + SCORING.max_extra_sections)
        scores = self.totals[indices[selected]]
        best_scores = scores[np.arange(len(selected)) - ranks]
        selected = selected[scores >= SCORING.min_extra_section_score_ratio * best_scores]

        sections_by_page: list[list[int]] = [[] for _ in doc_ids]
        selected_ids = self.section_ids[indices[selected]].tolist()
        for page_index, section_id in zip(page_indices[selected].tolist(), selected_ids, strict=True):
            sections_by_page[page_index].append(section_id)
        first_ids = self.corpus.page_section_offsets[doc_ids].tolist()
        return [section_ids or [first_id] for section_ids, first_id in zip(sections_by_page, first_ids, strict=True)]


class SectionScorer:
    """Scores the sections that have a query term or are semantically near the query, in two phases.

    `score_first_phase` computes the cheap components of all of them, and `rescore` adds the expensive ones to the best.
    """

    def __init__(
        self,
        corpus: Corpus,
        query: Query,
        term_matches: Sequence[TermMatches],
        semantic_query: SemanticQuery | None = None,
    ) -> None:
        self._corpus = corpus
        self._query = query
        self._term_matches = term_matches
        self._semantic_query = semantic_query
        self._term_weights = compute_term_weights(corpus, term_matches)

        is_scored = np.zeros(len(corpus.section_doc_ids), bool)
        for matches in term_matches:
            is_scored[matches.section_ids] = True
        if semantic_query:
            is_scored[semantic_query.nearest_section_ids] = True
        self._section_ids: IntArray = np.flatnonzero(is_scored)
        self._doc_ids = corpus.section_doc_ids[self._section_ids]
        self._lengths = corpus.layout.section_word_counts[self._section_ids]

    def score_first_phase(self) -> SectionScores:
        """Return the first-phase scores: BM25F, the all-terms boost and the section name boost."""
        log_inlink_counts = self._corpus.layout.section_inlink_counts[self._section_ids]
        length_boosts = (
            SCORING.section_length_boost * self._lengths / (self._lengths + SCORING.half_boost_section_length)
        )
        priors = 1 + SCORING.inlink_boost * log_inlink_counts + length_boosts
        components = {"Its best section": self._score_bm25f() * priors}
        if len(self._term_matches) > 1 and self._query.is_keyword_query():
            components["That section has every word"] = SCORING.section_all_terms_boost * self._compute_all_terms_mask()
        components["A heading names it"] = self._score_names() * (1 + SCORING.name_inlink_boost * log_inlink_counts)

        totals = np.zeros(len(self._section_ids))
        for values in components.values():
            totals += values
        page_offsets = compute_run_offsets(self._doc_ids)
        return SectionScores(self._corpus, self._section_ids, self._doc_ids, page_offsets, components, totals)

    def rescore(self, scores: SectionScores, doc_ids: IntArray, page_scores: FloatArray) -> SectionScores:
        """Return `scores` plus proximity and semantic similarity, for the best sections of the pages `doc_ids`.

        `page_scores`, of shape (page_count,), are added to the section scores to select the best sections.
        """
        combined_scores = scores.totals + page_scores[self._doc_ids]
        is_candidate = np.bincount(doc_ids, minlength=self._corpus.page_count)[self._doc_ids] > 0
        best_indices = scores.find_best_section_indices()
        is_rescored = np.zeros(len(self._section_ids), bool)
        for indices in (np.flatnonzero(is_candidate), best_indices[is_candidate[best_indices]]):
            top_indices = select_top_k(indices, combined_scores[indices], SCORING.rescored_section_count)
            is_rescored[indices[top_indices]] = True

        if len(self._query.terms) > 1:
            scores = scores.with_component("Words stand together", self._score_proximity(is_rescored))
        if self._semantic_query:
            is_rescored[self._section_ids.searchsorted(self._semantic_query.nearest_section_ids)] = True
            scores = scores.with_component("Meaning", self._score_similarity(self._semantic_query, is_rescored))
        return scores

    def _score_bm25f(self) -> FloatArray:
        """Return BM25F over each section's text, its heading and its page's title."""
        corpus = self._corpus
        scores = np.zeros(len(self._section_ids))
        title_scores = np.zeros(corpus.page_count)
        for matches, weight in zip(self._term_matches, self._term_weights, strict=True):
            # A title applies to every section of its page, even one that lacks the term.
            title_doc_ids = corpus.lookups.titles.get_postings(matches.term_hashes)[0]
            page_title_frequencies = np.zeros(corpus.page_count)
            page_title_frequencies[title_doc_ids] = corpus.weights.title_tf_scales[title_doc_ids]
            title_scores[title_doc_ids] += weight * saturate_term_frequency(page_title_frequencies[title_doc_ids])

            indices = self._section_ids.searchsorted(matches.section_ids)
            title_frequencies = page_title_frequencies[self._doc_ids[indices]]
            frequencies = self._compute_section_frequencies(matches, self._lengths[indices]) + title_frequencies
            gains = saturate_term_frequency(frequencies) - saturate_term_frequency(title_frequencies)
            scores[indices] += weight * gains
        return scores + title_scores[self._doc_ids]

    def _compute_section_frequencies(self, matches: TermMatches, lengths: IntArray) -> FloatArray:
        """Return a term's BM25F frequency in each of `matches.section_ids`, whose lengths are `lengths`."""
        bm25_b = SCORING.section_bm25_b
        length_norms = 1 - bm25_b + bm25_b / SCORING.typical_section_length * lengths
        frequencies: FloatArray = matches.section_frequencies / length_norms
        heading_section_ids = self._corpus.get_postings(matches.term_hashes, "heading")[0]
        indices, found_mask = search_sorted(matches.section_ids, heading_section_ids)
        indices = indices[found_mask]
        heading_lengths = self._corpus.layout.section_heading_word_counts[matches.section_ids[indices]]
        frequencies[indices] += SCORING.heading_term_frequency / (1 + heading_lengths / SCORING.typical_heading_length)
        return frequencies

    def _compute_all_terms_mask(self) -> BoolArray:
        """Return whether each section has every query term."""
        section_ids = np.concatenate([matches.section_ids for matches in self._term_matches])
        term_counts = np.bincount(self._section_ids.searchsorted(section_ids), minlength=len(self._section_ids))
        has_all_terms: BoolArray = term_counts == len(self._term_matches)
        return has_all_terms

    def _score_names(self) -> FloatArray:
        """Score the sections named by the whole query, or by an identifier in a longer query such as a pasted error."""
        scores = np.zeros(len(self._section_ids))
        name_boosts = np.array(SCORING.section_name_boosts)

        def boost_named_sections(name: str, section_ids: IntArray, weight: float) -> None:
            is_named = self._corpus.layout.section_name_hashes[section_ids] == hash_section_names([name])
            indices, name_kinds = np.nonzero(is_named)
            np.maximum.at(
                scores, self._section_ids.searchsorted(section_ids[indices]), name_boosts[name_kinds] * weight
            )

        if self._term_matches:
            rarest_term_sections = min((matches.section_ids for matches in self._term_matches), key=len)
            boost_named_sections(self._query.get_normalized_text(), rarest_term_sections, 1)
        if len(self._query.terms) > 1:
            for matches, weight in zip(self._term_matches, self._term_weights, strict=True):
                text = matches.term.text
                if split_subwords(text) or text.isupper():
                    identifier_weight = SCORING.identifier_name_weight * weight
                    boost_named_sections(normalize_token(text), matches.section_ids, identifier_weight)
        return scores

    def _score_proximity(self, is_rescored: BoolArray) -> FloatArray:
        """Score the sections in `is_rescored` by term order, and every section by the quoted phrases that it has."""
        matcher = ProximityMatcher(self._corpus, self._section_ids[is_rescored])
        scores = np.zeros(len(self._section_ids))
        scores[is_rescored] = SCORING.proximity_weight * matcher.score_term_pairs(
            self._term_matches, self._term_weights
        )
        if query_phrase := self._query.to_phrase():
            boost = min(SCORING.phrase_boost * (len(query_phrase.terms) - 1) ** 2, SCORING.max_phrase_boost)
            scores[is_rescored] += boost * matcher.match_phrase(query_phrase)
        for phrase in self._query.get_quoted_phrases():
            indices, found_mask = search_sorted(self._section_ids, find_phrase_sections(self._corpus, phrase.terms))
            scores[indices[found_mask]] += SCORING.quoted_phrase_boost
        return scores

    def _score_similarity(self, semantic_query: SemanticQuery, is_rescored: BoolArray) -> FloatArray:
        """Score the sections in `is_rescored` by semantic similarity, with a discount for short ones."""
        half_length = SCORING.half_discount_section_length
        length_factors = 1 - SCORING.short_text_discount * half_length / (half_length + self._lengths[is_rescored])
        similarities = semantic_query.compute_similarities(self._section_ids[is_rescored])
        scores = np.zeros(len(self._section_ids))
        scores[is_rescored] = SCORING.semantic_weight * length_factors * similarities
        return scores
