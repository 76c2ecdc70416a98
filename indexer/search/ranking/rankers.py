"""The rankers: one class for each value of the `rank` parameter.

To add one, subclass `Ranker` under `@register_ranker`, and add its name to the choices of `HitsRequest.rank`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar

import numpy as np
from scipy.sparse import csr_array

from indexer.arrays import FloatArray, IntArray, sort_unique_values
from indexer.errors import MissingRuntimeError, ModelUnavailableError
from indexer.index.corpus import Corpus
from indexer.ingest.summary import Summary
from indexer.search.backend import LinkedCandidates, RankingParams, RewrittenQuery
from indexer.search.matcher import TermMatches, find_term_matches
from indexer.search.ranking.candidate_set import CandidateSet
from indexer.search.ranking.config import SCORING
from indexer.search.ranking.kleinberg import compute_authorities_and_hubs
from indexer.search.ranking.scores import ScoreComponent, compute_cosine_components, sum_components
from indexer.search.ranking.sections import SectionScores
from indexer.search.ranking.vector import compute_vector_components
from indexer.search.semantic import (
    MODEL_MISSING_NOTE,
    RUNTIME_MISSING_NOTE,
    SemanticQuery,
    can_add_semantic_candidates,
    load_index_encoder,
)

NO_LINKS_NOTE = "No links join these pages, so they are ranked by their text."
LINK_SCORE_DECIMALS = 7  # pages whose HITS scores differ only by the convergence error should tie


@dataclass(frozen=True)
class TextScores:
    """Candidates that are scored by their text: the result of a ranker's first step."""

    candidates: CandidateSet
    corpus: Corpus
    doc_ids: IntArray  # of `candidates` in `corpus`, of shape (len(candidates),)
    components: Sequence[ScoreComponent] = ()
    term_matches: Sequence[TermMatches] = ()
    section_scores: SectionScores | None = None  # None if the score does not use them
    semantic_doc_ids: IntArray | None = None  # the pages that semantic search alone would find, if it ran; sorted
    notes: tuple[str, ...] = ()  # for the visitor

    def compute_total_scores(self) -> FloatArray:
        """Return each candidate's text score, of shape (len(candidates),)."""
        return sum_components(self.components, self.corpus.page_count)[self.doc_ids]


@dataclass(frozen=True)
class BlendedScores:
    """Candidates that are scored by text and links: the result of a ranker's second step.

    Each array has shape (len(candidates),). `scores` is `text_scale` times the text score, plus `link_scores`.
    """

    candidates: CandidateSet
    scores: FloatArray
    text_scale: float = 1
    link_scores: FloatArray | None = None  # None if the ranker does not use links
    notes: tuple[str, ...] = ()  # for the visitor


class Ranker:
    """Scores candidates in two steps: `score_text`, and then `blend_links`.

    By default the text gets the `vector` score and links are not used. A subclass overrides either step.
    """

    name: ClassVar[str]  # the value of `rank`
    title: ClassVar[str]  # the display name
    parameters: ClassVar[tuple[str, ...]] = ()  # the request parameters that only some rankers use
    link_score_name: ClassVar[str] = ""  # in the explanation of a score
    counterpart: ClassVar[str | None] = None  # the name of a ranker that the results page offers beside this one

    # The properties that determine which candidates a backend must retrieve.
    uses_exact_terms: ClassVar[bool] = False  # a term matches only as the TF-IDF vectors have it, with no variant
    requires_links: ClassVar[bool] = False
    blends_pagerank: ClassVar[bool] = False  # a candidate with a low text score may rank high
    uses_base_set: ClassVar[bool] = False  # the hits are the best candidates and their neighbors in the link graph

    def __init__(self, params: RankingParams) -> None:
        self.params = params

    def score_text(self, candidates: CandidateSet, rewritten: RewrittenQuery, summary: Summary) -> TextScores:
        """Return the `vector` scores of `candidates`, or the backend's scores if its matching cannot be reproduced."""
        text_scores = _match_terms(candidates, rewritten)
        backend_scores = candidates.source.backend_scores
        if backend_scores is not None:
            values = backend_scores[candidates.candidate_ids]
            return replace(
                text_scores, components=[ScoreComponent("The index's own score", text_scores.doc_ids, values)]
            )

        query = rewritten.query
        corpus = text_scores.corpus
        semantic_query = None
        if self.params.use_semantic and summary.model and corpus.embeddings and query.terms:
            try:
                encoder = load_index_encoder(summary.model)
                semantic_query = SemanticQuery.from_text(query.text, encoder, corpus.embeddings)
            except ModelUnavailableError as error:
                note = RUNTIME_MISSING_NOTE if isinstance(error, MissingRuntimeError) else MODEL_MISSING_NOTE
                text_scores = replace(text_scores, notes=(note,))
        if semantic_query and can_add_semantic_candidates(rewritten, summary.language):
            text_scores = _add_semantic_candidates(text_scores, semantic_query)

        doc_ids = text_scores.doc_ids
        term_matches = text_scores.term_matches
        if query.filters and query.condition is None:
            # A filter often leaves a small fraction of the pages that have the terms, and only those need a score.
            term_matches = [matches.restrict_to_pages(corpus, doc_ids) for matches in term_matches]
        includes_top_hits = candidates.source.skipped_count == 0
        components, section_scores = compute_vector_components(
            corpus, doc_ids, query, term_matches, semantic_query, includes_top_hits=includes_top_hits
        )
        return replace(text_scores, components=components, section_scores=section_scores)

    def blend_links(self, text_scores: TextScores, pinned_urls: Sequence[str]) -> BlendedScores:
        """Return the pages to list and their scores, which by default are `text_scores` unchanged."""
        return BlendedScores(text_scores.candidates, text_scores.compute_total_scores())


def _match_terms(candidates: CandidateSet, rewritten: RewrittenQuery) -> TextScores:
    """Load the corpus of `candidates` and find the query's terms in it. The result has no score components."""
    corpus, doc_ids = candidates.load_corpus()
    return TextScores(candidates, corpus, doc_ids, term_matches=find_term_matches(rewritten.scored_terms, corpus))


def _add_semantic_candidates(text_scores: TextScores, semantic_query: SemanticQuery) -> TextScores:
    """Return `text_scores` with the pages added that are similar enough to the query and pass its filters."""
    section_ids = semantic_query.find_similar_sections(SCORING.min_semantic_candidate_similarity)
    similar_doc_ids = sort_unique_values(text_scores.corpus.section_doc_ids[section_ids])
    # Only a backend whose candidate ids are its corpus's doc_ids returns any page here.
    added_ids = text_scores.candidates.source.filter_doc_ids(similar_doc_ids)
    return replace(
        text_scores,
        candidates=text_scores.candidates.union(added_ids),
        doc_ids=sort_unique_values(np.concatenate([text_scores.doc_ids, added_ids])),
        semantic_doc_ids=added_ids,
    )


RANKERS: dict[str, type[Ranker]] = {}
_RankerClass = TypeVar("_RankerClass", bound=type[Ranker])


def register_ranker(ranker_class: _RankerClass) -> _RankerClass:
    """Add `ranker_class` to `RANKERS` under its `name`. Use it as a class decorator."""
    RANKERS[ranker_class.name] = ranker_class
    return ranker_class


def create_ranker(params: RankingParams) -> Ranker:
    """Return the ranker that `params` names."""
    return RANKERS[params.name](params)


@register_ranker
class VectorRanker(Ranker):
    """The default: BM25F of the page and of its best section, with proximity and semantic similarity."""

    name = "vector"
    title = "Vector space"


@register_ranker
class CosineRanker(Ranker):
    """The cosine similarity between the TF-IDF vectors of the query and the page."""

    name = "cosine"
    title = "Cosine similarity"
    uses_exact_terms = True

    def score_text(self, candidates: CandidateSet, rewritten: RewrittenQuery, summary: Summary) -> TextScores:
        """Return the cosines of `candidates`, with one component for each query term."""
        text_scores = _match_terms(candidates, rewritten)
        return replace(text_scores, components=compute_cosine_components(text_scores.corpus, text_scores.term_matches))


@register_ranker
class PageRankRanker(Ranker):
    """A weighted mean of the `vector` score and PageRank, each divided by its maximum among the candidates."""

    name = "pagerank"
    title = "PageRank"
    parameters = ("weight", "damping")
    link_score_name = "PageRank"
    requires_links = True
    blends_pagerank = True

    def blend_links(self, text_scores: TextScores, pinned_urls: Sequence[str]) -> BlendedScores:
        """Return the same candidates, with PageRank making up `pagerank_weight` of the score."""
        weight = self.params.pagerank_weight
        scores = text_scores.compute_total_scores()
        pageranks = text_scores.candidates.get_pageranks(self.params.damping)
        max_score = float(scores.max(initial=0))
        max_pagerank = float(pageranks.max(initial=0))
        text_scale = (1 - weight) / max_score if max_score else 0
        link_scale = weight / max_pagerank if max_pagerank else 0
        link_scores = pageranks * link_scale
        return BlendedScores(text_scores.candidates, scores * text_scale + link_scores, text_scale, link_scores)


class BaseSetRanker(Ranker, ABC):
    """Ranks by links alone, within a base set: the root set of best candidates, plus their neighbors."""

    parameters = ("root",)
    requires_links = True
    uses_base_set = True

    def blend_links(self, text_scores: TextScores, pinned_urls: Sequence[str]) -> BlendedScores:
        """Return the base set with its link scores, or `text_scores` unchanged if the base set has no link."""
        candidates = text_scores.candidates
        scores = text_scores.compute_total_scores()
        if len(candidates) == 0 or not isinstance(candidates.source, LinkedCandidates):
            return BlendedScores(candidates, scores)
        best_indices = candidates.order_by_score(scores, self.params.root_set_size)
        root_set = candidates.take(np.union1d(candidates.find_url_indices(pinned_urls), best_indices))
        base_set, links = candidates.source.build_base_set(root_set.candidate_ids, self.params.damping)
        if links.nnz == 0:
            return BlendedScores(candidates, scores, notes=(NO_LINKS_NOTE,))
        link_scores = self.score_links(links).round(LINK_SCORE_DECIMALS)
        return BlendedScores(CandidateSet.from_candidates(base_set), link_scores, text_scale=0, link_scores=link_scores)

    @abstractmethod
    def score_links(self, links: csr_array) -> FloatArray:
        """Return each page's score, given the base set's adjacency matrix of shape (page_count, page_count)."""


@register_ranker
class AuthorityRanker(BaseSetRanker):
    """Ranks first the pages that good hubs link to."""

    name = "authorities"
    title = "Authorities"
    link_score_name = "Authority"
    counterpart = "hubs"

    def score_links(self, links: csr_array) -> FloatArray:
        """Return the HITS authority scores."""
        return compute_authorities_and_hubs(links).authorities


@register_ranker
class HubRanker(BaseSetRanker):
    """Ranks first the pages that link to good authorities."""

    name = "hubs"
    title = "Hubs"
    link_score_name = "Hub score"
    counterpart = "authorities"

    def score_links(self, links: csr_array) -> FloatArray:
        """Return the HITS hub scores."""
        return compute_authorities_and_hubs(links).hubs
