"""The result of a search: an immutable window of the ranked list."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from indexer.arrays import BoolArray, FloatArray, IntArray, search_sorted
from indexer.index.corpus import CachedTextReader, Corpus
from indexer.index.weights import compute_idf
from indexer.models import Page
from indexer.search.backend import FacetCounts, ScoredTerm
from indexer.search.matcher import TermMatches
from indexer.search.query import Query
from indexer.search.ranking.candidate_set import CandidateSet
from indexer.search.ranking.scores import ScoreComponent, compute_cosine_components, sum_components
from indexer.search.ranking.sections import SectionScores


class Hit(NamedTuple):
    """One ranked page, with its duplicates collapsed under it."""

    doc_id: int  # in `Hits.corpus`
    rank: int  # in the whole ranked list, from 1
    score: float
    is_pinned: bool


class Explanation(NamedTuple):
    """One component's contribution to one hit's score. Only the component of a query term has `tf` and `idf`."""

    name: str
    contribution: float
    tf: int | None = None
    idf: float | None = None


@dataclass(frozen=True)
class QueryMatches:
    """Where a query matches in a corpus. The query is empty if the search had none."""

    query: Query
    term_matches: Sequence[TermMatches]
    section_scores: SectionScores
    semantic_doc_ids: IntArray | None = None  # the pages that semantic search alone would find, if it ran; sorted
    reference_vector: FloatArray | None = None  # in a search for similar pages, the TF-IDF vector of the given page


@dataclass(frozen=True)
class ScoreBreakdown:
    """The addends of the hits' scores. A score is `text_scale` times its text components, plus its other components."""

    text_components: Sequence[ScoreComponent]
    text_scale: float
    other_components: Sequence[ScoreComponent]  # the link score, and the boosts from the rules file
    uses_links: bool


@dataclass(frozen=True)
class Hits:
    """An iterable of `Hit`. Its arrays, and those that its methods return, have shape (len(self),)."""

    corpus: Corpus
    texts: CachedTextReader  # of `corpus`
    doc_ids: IntArray
    ranks: IntArray
    scores: FloatArray
    is_pinned: BoolArray
    candidates: CandidateSet  # the same pages, for lookups in the backend

    # These describe the whole search, and `take` leaves them unchanged.
    total_count: int  # of the hits in the whole ranked list
    text_candidates: CandidateSet  # every page that matches, before link analysis adds or removes any
    matches: QueryMatches
    breakdown: ScoreBreakdown
    notes: tuple[str, ...]  # for the visitor

    def __len__(self) -> int:
        return len(self.doc_ids)

    def __iter__(self) -> Iterator[Hit]:
        return map(Hit, self.doc_ids.tolist(), self.ranks.tolist(), self.scores.tolist(), self.is_pinned.tolist())

    def take(self, indices: Sequence[int] | IntArray) -> "Hits":
        """Return the hits at `indices`, in that order. Each keeps its rank."""
        selection = np.asarray(indices, int)
        return replace(
            self,
            doc_ids=self.doc_ids[selection],
            ranks=self.ranks[selection],
            scores=self.scores[selection],
            is_pinned=self.is_pinned[selection],
            candidates=self.candidates.take(selection),
        )

    def get_pages(self) -> list[Page]:
        """Return each hit's page."""
        return [self.texts.get_page(doc_id) for doc_id in self.doc_ids.tolist()]

    def get_pageranks(self, damping: float) -> FloatArray:
        """Return each hit's PageRank at `damping`."""
        return self.candidates.get_pageranks(damping)

    def get_duplicate_urls(self) -> list[list[str]]:
        """Return, for each hit, the URLs of the duplicates that are collapsed under it."""
        source = self.candidates.source
        return [
            source.get_duplicate_urls(candidate_id) if source.columns.has_duplicates[candidate_id] else []
            for candidate_id in self.candidates.candidate_ids.tolist()
        ]

    def is_partial(self) -> bool:
        """Return whether part of the backend has failed to respond during this search."""
        return self.candidates.source.is_partial()

    def count_facets(self) -> FacetCounts:
        """Return the facet counts of all of `text_candidates`."""
        return self.text_candidates.count_facets()

    def find_best_sections(self) -> list[list[int]]:
        """Return, for each hit, the id of its best section and then of a few more that match well."""
        return self.matches.section_scores.find_best_sections(self.doc_ids)

    def compute_semantic_only_mask(self) -> BoolArray:
        """Return whether each hit was found by semantic search alone, and has no query term."""
        if self.matches.semantic_doc_ids is None:
            return np.zeros(len(self), bool)
        is_semantic_only = search_sorted(self.matches.semantic_doc_ids, self.doc_ids)[1]
        for matches in self.matches.term_matches:
            is_semantic_only &= ~search_sorted(matches.doc_ids, self.doc_ids)[1]
        return is_semantic_only

    def compute_cosines(self) -> FloatArray:
        """Return the cosine between each hit's TF-IDF vector and that of the query, or of the reference page."""
        if self.matches.reference_vector is not None:
            return np.asarray(self.corpus.tfidf_matrix[self.doc_ids] @ self.matches.reference_vector).clip(max=1)
        components = compute_cosine_components(self.corpus, self._find_exact_matches())
        return np.minimum(sum_components(components, self.corpus.page_count)[self.doc_ids], 1)

    def _find_exact_matches(self) -> Sequence[TermMatches]:
        """Return the matches of the query's terms without their variants and aliases, which no TF-IDF vector has."""
        term_matches = self.matches.term_matches
        if all(matches.term.is_exact for matches in term_matches):
            return term_matches
        exact_matches = []
        for matches in term_matches:
            if matches.has_exact_match:
                scored_term = ScoredTerm(
                    matches.term.to_exact(), matches.query_position, matches.query_frequency, matches.document_frequency
                )
                exact_matches.append(TermMatches.from_scored_term(scored_term, self.corpus))
        return exact_matches

    def explain_score(self, doc_id: int) -> list[Explanation]:
        """Return the contributions that sum to the score of the hit `doc_id`."""
        explanations: list[Explanation] = []
        for component in self.breakdown.text_components:
            explanations += self._explain_component(component, doc_id, self.breakdown.text_scale)
        for component in self.breakdown.other_components:
            explanations += self._explain_component(component, doc_id, 1)
        return [explanation for explanation in explanations if explanation.contribution or explanation.tf]

    def _explain_component(self, component: ScoreComponent, doc_id: int, scale: float) -> Iterator[Explanation]:
        """Yield the contribution of `component` to the page `doc_id`, times `scale`, if it has one."""
        matches = component.term_matches
        for index in np.flatnonzero(component.doc_ids == doc_id):
            contribution = float(component.values[index]) * scale
            if matches is None:
                yield Explanation(component.name, contribution)
            else:
                idf = float(compute_idf(self.corpus.collection_page_count, matches.document_frequency))
                yield Explanation(component.name, contribution, int(matches.term_frequencies[index]), idf)
