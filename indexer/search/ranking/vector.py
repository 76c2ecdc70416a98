"""The `vector` score: BM25F of the whole page, the score of its best section, boosts, and Rocchio feedback."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from indexer.arrays import (
    Array,
    FloatArray,
    IntArray,
    compute_run_offsets,
    hash_texts,
    look_up_values,
    search_sorted,
    sort_unique_values,
)
from indexer.index.corpus import Corpus
from indexer.index.postings import Postings
from indexer.models import make_title_tag
from indexer.search.matcher import TermMatches
from indexer.search.query import Query
from indexer.search.ranking.config import SCORING
from indexer.search.ranking.scores import (
    ScoreComponent,
    compute_term_weights,
    saturate_term_frequency,
    select_top_k,
    sum_components,
)
from indexer.search.ranking.sections import SectionScorer, SectionScores
from indexer.search.semantic import SemanticQuery

_EPSILON = 1e-9  # prevents division by zero


def compute_vector_components(
    corpus: Corpus,
    doc_ids: IntArray,
    query: Query,
    term_matches: Sequence[TermMatches],
    semantic_query: SemanticQuery | None,
    *,
    includes_top_hits: bool,
) -> tuple[list[ScoreComponent], SectionScores]:
    """Return the components of the `vector` score of the pages `doc_ids`, and the scores of their sections.

    Relevance feedback applies only if `includes_top_hits`, which means that `doc_ids` has the top-ranked hits.
    """
    components = _score_page_terms(corpus, query, term_matches)
    scorer = SectionScorer(corpus, query, term_matches, semantic_query)
    section_scores = scorer.rescore(scorer.score_first_phase(), doc_ids, sum_components(components, corpus.page_count))
    components += section_scores.to_page_components()
    if semantic_query:
        components.append(_score_other_similar_sections(corpus, semantic_query))

    scores = sum_components(components, corpus.page_count)[doc_ids]
    page_boosts = scores * (corpus.weights.page_boosts[doc_ids] - 1)
    components.append(ScoreComponent("Its kind of page", doc_ids, page_boosts))
    scores += page_boosts
    if includes_top_hits and not query.is_short() and len(doc_ids) > 1 and scores.any():
        components.append(_score_feedback(corpus, doc_ids, scores))

    best_score = float(sum_components(components, corpus.page_count)[doc_ids].max(initial=0))
    components.append(_score_exact_title(corpus, query, best_score))
    return components, section_scores


def _score_page_terms(corpus: Corpus, query: Query, term_matches: Sequence[TermMatches]) -> list[ScoreComponent]:
    """Return each term's BM25F component, and the boosts for a page or a title that has every term."""
    components = []
    for matches, weight in zip(term_matches, compute_term_weights(corpus, term_matches), strict=True):
        values = weight * saturate_term_frequency(_compute_page_frequencies(corpus, matches))
        components.append(ScoreComponent(matches.display_name, matches.doc_ids, values, matches))

    if len(term_matches) > 1 and query.is_keyword_query():
        term_counts = np.bincount(np.concatenate([matches.doc_ids for matches in term_matches]))
        doc_ids = np.flatnonzero(term_counts == len(term_matches))
        components.append(
            ScoreComponent("Has every word", doc_ids, np.full(len(doc_ids), SCORING.page_all_terms_boost))
        )

    if term_matches:
        title_postings = (corpus.lookups.titles.get_postings(matches.term_hashes)[0] for matches in term_matches)
        doc_ids = reduce(np.intersect1d, map(sort_unique_values, title_postings))
        title_coverage = np.minimum(len(query.terms) / corpus.layout.page_title_word_counts[doc_ids], 1)
        values = SCORING.title_all_terms_boost * np.sqrt(title_coverage)
        components.append(ScoreComponent("Its title has every word", doc_ids, values))
    return components


def _compute_page_frequencies(corpus: Corpus, matches: TermMatches) -> Array:
    """Return a term's weighted frequency in the text, title and incoming link texts of each of `matches.doc_ids`."""
    text_frequencies = matches.term_frequencies * corpus.weights.text_tf_scales[matches.doc_ids]
    title_frequencies = (
        _count_in_field(corpus.lookups.titles, matches) * corpus.weights.title_tf_scales[matches.doc_ids]
    )
    link_text_frequencies = SCORING.link_text_weight * np.sqrt(_count_in_field(corpus.lookups.link_texts, matches))
    frequencies: Array = text_frequencies + (title_frequencies + link_text_frequencies)
    return frequencies


def _count_in_field(field: Postings, matches: TermMatches) -> Array:
    """Return a term's frequency in `field`, whose postings are by page, for each of `matches.doc_ids`."""
    doc_ids, frequencies = field.get_postings(matches.term_hashes)
    indices, found_mask = search_sorted(matches.doc_ids, doc_ids)
    return np.bincount(indices[found_mask], frequencies[found_mask], len(matches.doc_ids))


def _score_other_similar_sections(corpus: Corpus, semantic_query: SemanticQuery) -> ScoreComponent:
    """Boost a page that has several sections similar to the query. Its most similar one is already counted."""
    doc_ids = corpus.section_doc_ids[semantic_query.nearest_section_ids]
    similarities = semantic_query.compute_similarities(semantic_query.nearest_section_ids)
    section_weights = 2 ** ((similarities - similarities.max(initial=0)) / SCORING.semantic_half_weight_gap)
    page_starts = compute_run_offsets(doc_ids)[:-1]
    other_section_weights = np.add.reduceat(section_weights, page_starts) - np.maximum.reduceat(
        section_weights, page_starts
    )
    values = SCORING.other_sections_semantic_weight * other_section_weights / (other_section_weights + 1)
    return ScoreComponent("Meaning of its other sections", doc_ids[page_starts], values)


def _score_feedback(corpus: Corpus, doc_ids: IntArray, scores: FloatArray) -> ScoreComponent:
    """Boost the top `doc_ids` by their similarity to the centroid of the top `feedback_page_count` (Rocchio)."""
    top_indices = select_top_k(doc_ids, scores, SCORING.feedback_rescored_page_count)
    doc_ids = doc_ids[top_indices]
    scores = scores[top_indices]
    term_ids = corpus.weights.top_terms.term_ids[doc_ids]
    weights = corpus.weights.top_terms.weights[doc_ids]
    weights = weights / (np.linalg.norm(weights, axis=1, keepdims=True) + _EPSILON)

    feedback_count = SCORING.feedback_page_count
    page_weights = (scores[:feedback_count] / scores[0]) ** 2
    centroid_term_ids, term_indices = np.unique(term_ids[:feedback_count], return_inverse=True)
    centroid = np.bincount(term_indices.ravel(), (weights[:feedback_count] * page_weights[:, None]).ravel())

    similarities = (look_up_values(centroid_term_ids, centroid, term_ids) * weights).sum(axis=1)
    scale = SCORING.feedback_weight * float(scores[0]) / max(float(similarities.max()), _EPSILON)
    return ScoreComponent("Like the best hits", doc_ids, similarities * scale)


def _score_exact_title(corpus: Corpus, query: Query, best_score: float) -> ScoreComponent:
    """Add `best_score` to each page whose title is the query, which ranks it first.

    Among several such pages, one whose title also has the query's punctuation gets `verbatim_title_factor` times that.
    """
    title_tags = [make_title_tag(query.get_normalized_text())] if query.terms else []
    doc_ids = corpus.lookups.tags.get_postings(hash_texts(title_tags))[0]
    values = np.full(len(doc_ids), best_score)
    if 1 < len(doc_ids) <= SCORING.max_compared_titles and not query.text.isalpha():
        for index, doc_id in enumerate(doc_ids.tolist()):
            if corpus.get_page(doc_id).short_title == query.text:
                values[index] *= SCORING.verbatim_title_factor
    return ScoreComponent("The query is its title", doc_ids, values)
