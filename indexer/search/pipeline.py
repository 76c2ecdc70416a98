"""The query pipeline: rewrite, retrieve, score the text, blend link scores, collapse duplicates, select the window.

Each step returns an immutable value, and only the steps after it read that value.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from indexer.arrays import FloatArray, IntArray, look_up_values
from indexer.index.corpus import CachedTextReader, Corpus
from indexer.search.backend import Backend, RankingParams, RewrittenQuery, Window
from indexer.search.hits import Hits, QueryMatches, ScoreBreakdown
from indexer.search.matcher import find_term_matches
from indexer.search.query import And, Node, Not, Query
from indexer.search.ranking.candidate_set import CandidateSet
from indexer.search.ranking.config import SCORING
from indexer.search.ranking.rankers import BlendedScores, PageRankRanker, Ranker, TextScores, create_ranker
from indexer.search.ranking.scores import ScoreComponent
from indexer.search.ranking.sections import SectionScorer
from indexer.search.rewriter import rewrite_query

ONLY_EXCLUSIONS_NOTE = (
    "These are the pages without those words. To search for the words themselves, put them in quotes."
)
UNKNOWN_FIELD_NOTE = "No page here has a field called {0}, so {0}: and what follows it were searched as words."

_COUNT_WINDOW = Window(0, 1)


@dataclass(frozen=True)
class PreparedSearch:
    """A rewritten query with its ranker. It can be run under different filters, without being rewritten again."""

    backend: Backend
    ranker: Ranker
    rewritten: RewrittenQuery
    reference_url: str | None = None  # in a search for similar pages; `rewritten` then has no terms

    @classmethod
    def from_query(cls, backend: Backend, query: Query, ranking: RankingParams) -> "PreparedSearch":
        """Prepare a search for `query`."""
        return cls(backend, create_ranker(ranking), rewrite_query(query, backend, ranking))

    @classmethod
    def from_url(cls, backend: Backend, url: str, ranking: RankingParams) -> "PreparedSearch":
        """Prepare a search for the pages most similar to the page at `url`, by the cosine of their TF-IDF vectors."""
        return cls(backend, create_ranker(ranking), _make_empty_query(), url)

    def run(self, window: Window, filters: Sequence[Node] = ()) -> Hits:
        """Return the hits in `window`, of the pages that pass `filters` and the query's own filters."""
        retrieval = self._retrieve_and_score(window, filters)
        return _rank_hits(retrieval, self.ranker, window)

    def count_hits(self, filters: Sequence[Node]) -> int:
        """Return the `total_count` that `run` would give under `filters`, without ordering or loading any hit."""
        retrieval = self._retrieve_and_score(_COUNT_WINDOW, filters)
        blended = self.ranker.blend_links(retrieval.text_scores, self.rewritten.pinned_urls)
        return blended.candidates.count_hits()

    def _retrieve_and_score(self, window: Window, filters: Sequence[Node]) -> "_Retrieval":
        """Retrieve the candidates for `window` from the backend, and score their text."""
        if self.reference_url is not None:
            return _retrieve_similar_pages(self.backend, self.reference_url, filters, self.ranker.params, window)
        query = replace(self.rewritten.query, filters=[*self.rewritten.query.filters, *filters])
        rewritten = self.rewritten._replace(query=query)
        candidates = CandidateSet.from_candidates(self.backend.retrieve(rewritten, self.ranker.params, window))
        return _Retrieval(rewritten, self.ranker.score_text(candidates, rewritten, self.backend.summary))


def search(backend: Backend, query: Query, ranking: RankingParams, window: Window) -> Hits:
    """Return the hits of `query` that lie in `window`."""
    return PreparedSearch.from_query(backend, query, ranking).run(window)


def list_all_pages(backend: Backend) -> Hits:
    """Return the collection's pages, in descending order of PageRank."""
    candidates = CandidateSet.from_candidates(backend.retrieve_all())
    corpus, doc_ids = candidates.load_corpus()
    retrieval = _Retrieval(_make_empty_query(), TextScores(candidates, corpus, doc_ids))
    ranker = create_ranker(RankingParams(PageRankRanker.name, pagerank_weight=1))
    return _rank_hits(retrieval, ranker, Window(0, max(backend.summary.page_count, 1)))


class _Retrieval(NamedTuple):
    """A backend's candidates with their text scores, and the query that retrieved them."""

    rewritten: RewrittenQuery
    text_scores: TextScores
    reference_vector: FloatArray | None = None  # over the vocabulary of `text_scores.corpus`


class _Selection(NamedTuple):
    """The hits in a window, in rank order. Each array has shape (hit_count,)."""

    indices: IntArray  # among the blended candidates
    scores: FloatArray  # including both boosts
    weight_boosts: FloatArray  # the score added by `Rules.weights`
    pin_boosts: FloatArray  # the score added by `Rules.pins`


def _make_empty_query() -> RewrittenQuery:
    """Return a query that has no terms and matches every page."""
    return RewrittenQuery(Query(), And(()), [], [])


def _retrieve_similar_pages(
    backend: Backend, url: str, filters: Sequence[Node], ranking: RankingParams, window: Window
) -> _Retrieval:
    """Retrieve the pages that share a term with the page at `url`, and score each by its cosine with that page."""
    source, reference_doc_id = backend.retrieve_similar(url, list(filters), ranking, window)
    corpus, loaded_doc_ids = source.load_corpus(np.append(source.doc_ids, reference_doc_id))
    doc_ids = loaded_doc_ids[:-1]
    reference_vector = corpus.tfidf_matrix[loaded_doc_ids[-1:]].toarray()[0]
    cosines = np.minimum(corpus.tfidf_matrix @ reference_vector, 1)[doc_ids]
    similar_indices = np.flatnonzero(cosines > 0)
    candidates = CandidateSet.from_candidates(source).take(similar_indices)
    components = [ScoreComponent("Cosine with the page", doc_ids, cosines)]
    text_scores = TextScores(candidates, corpus, doc_ids[similar_indices], components)
    return _Retrieval(_make_empty_query(), text_scores, reference_vector)


def _rank_hits(retrieval: _Retrieval, ranker: Ranker, window: Window) -> Hits:
    """Blend the text scores with links, select the hits in `window`, and load them."""
    text_scores = retrieval.text_scores
    pinned_urls = retrieval.rewritten.pinned_urls
    blended = ranker.blend_links(text_scores, pinned_urls)
    selection = _select_window(blended, ranker.params.sort, pinned_urls, window)
    candidates = blended.candidates.take(selection.indices)
    corpus, doc_ids = candidates.load_corpus()
    notes = [*candidates.source.get_notes(), *blended.notes, *text_scores.notes]
    notes += _list_query_notes(retrieval.rewritten.query)
    return Hits(
        corpus=corpus,
        texts=CachedTextReader(corpus),
        doc_ids=doc_ids,
        ranks=np.arange(len(doc_ids)) + window.start + 1,
        scores=selection.scores.astype(np.float32),
        is_pinned=selection.pin_boosts > 0,
        candidates=candidates,
        total_count=blended.candidates.count_hits(),
        text_candidates=text_scores.candidates,
        matches=_build_query_matches(retrieval, corpus, doc_ids),
        breakdown=_build_breakdown(text_scores, blended, ranker, selection, doc_ids),
        notes=tuple(notes),
    )


def _select_window(blended: BlendedScores, sort: str, pinned_urls: Sequence[str], window: Window) -> _Selection:
    """Apply the rule weights, collapse duplicates, order by `sort` with pinned pages first, and take `window`."""
    candidates = blended.candidates
    source = candidates.source
    weight_boosts = np.zeros_like(blended.scores)
    if source.rule_weights is not None:
        weight_boosts = blended.scores * (source.rule_weights[candidates.candidate_ids] - 1)
    scores = blended.scores + weight_boosts

    start = window.start - source.skipped_count
    end = start + window.size
    pinned_indices = candidates.find_url_indices(pinned_urls)
    if sort == "relevance":
        indices = candidates.order_by_score(scores, end + len(pinned_indices))
    else:
        indices = candidates.order_by_date(scores, newest_first=sort == "newest")

    pin_boosts = np.zeros(len(scores))
    if len(pinned_indices):
        group_ids = source.columns.duplicate_group_ids[candidates.candidate_ids]
        is_in_pinned_group = np.isin(group_ids[indices], group_ids[pinned_indices])
        indices = np.append(pinned_indices, indices[~is_in_pinned_group])
        margins = SCORING.pin_margin * np.arange(len(pinned_indices), 0, -1)
        pin_boosts[pinned_indices] = scores.max() + margins - scores[pinned_indices]

    indices = indices[start:end]
    return _Selection(indices, scores[indices] + pin_boosts[indices], weight_boosts[indices], pin_boosts[indices])


def _build_query_matches(retrieval: _Retrieval, corpus: Corpus, doc_ids: IntArray) -> QueryMatches:
    """Return where the query matches in `corpus`, which has the hits `doc_ids`. Reuse what the ranker computed."""
    query = retrieval.rewritten.query
    text_scores = retrieval.text_scores
    term_matches = text_scores.term_matches
    section_scores = text_scores.section_scores
    semantic_doc_ids = text_scores.semantic_doc_ids
    reference_vector = retrieval.reference_vector
    if corpus is not text_scores.corpus:
        # A remote backend's base set has pages that the first corpus lacks.
        term_matches = find_term_matches(retrieval.rewritten.scored_terms, corpus)
        section_scores = None
        semantic_doc_ids = None
        if reference_vector is not None:
            scored_vocabulary = text_scores.corpus.lookups.vocabulary
            reference_vector = look_up_values(scored_vocabulary, reference_vector, corpus.lookups.vocabulary)
    if section_scores is None:
        scorer = SectionScorer(corpus, query, term_matches)
        section_scores = scorer.rescore(scorer.score_first_phase(), doc_ids, np.zeros(corpus.page_count))
    return QueryMatches(query, term_matches, section_scores, semantic_doc_ids, reference_vector)


def _build_breakdown(
    text_scores: TextScores, blended: BlendedScores, ranker: Ranker, selection: _Selection, doc_ids: IntArray
) -> ScoreBreakdown:
    """Return the components of the scores of the hits `doc_ids`."""
    other_components = []
    if blended.link_scores is not None:
        other_components.append(ScoreComponent(ranker.link_score_name, doc_ids, blended.link_scores[selection.indices]))
    other_components.append(ScoreComponent("Rule: its URL's weight", doc_ids, selection.weight_boosts))
    other_components.append(ScoreComponent("Rule: pinned", doc_ids, selection.pin_boosts))
    text_components = text_scores.components if blended.text_scale else ()
    uses_links = blended.link_scores is not None
    return ScoreBreakdown(text_components, blended.text_scale, other_components, uses_links)


def _list_query_notes(query: Query) -> list[str]:
    """Return notes on the parts of `query` that may not do what the visitor expects."""
    notes = []
    if isinstance(query.condition, Not):
        notes.append(ONLY_EXCLUSIONS_NOTE)
    if query.unknown_fields:
        notes.append(UNKNOWN_FIELD_NOTE.format(query.unknown_fields[0]))
    return notes
