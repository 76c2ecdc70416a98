"""Score components, and the formulas that rankers share.

A score is a sum of named components, so it can always be explained.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from indexer.arrays import Array, FloatArray, IntArray
from indexer.index.corpus import Corpus
from indexer.index.weights import compute_bm25_idf, compute_idf, compute_sublinear_tf
from indexer.search.matcher import TermMatches
from indexer.search.ranking.config import SCORING


class ScoreComponent(NamedTuple):
    """One named addend of the scores of some pages. `doc_ids` and `values` have the same shape."""

    name: str  # as "Why this score" shows it
    doc_ids: Array  # distinct
    values: Array
    term_matches: TermMatches | None = None  # if the component is that of one query term; it has the same `doc_ids`


def sum_components(components: Iterable[ScoreComponent], page_count: int) -> FloatArray:
    """Return the total score of each page of the corpus, of shape (page_count,)."""
    scores = np.zeros(page_count)
    for component in components:
        np.add.at(scores, component.doc_ids, component.values)
    return scores


def select_top_k(doc_ids: IntArray, scores: FloatArray, count: int) -> IntArray:
    """Return the indices of the `count` highest `scores`, best first.

    `doc_ids` and `scores` have the same shape. Ties go to the smaller doc_id, which has the smaller URL.
    """
    scores = scores.astype(np.float32)  # so that no rounding error breaks a tie
    if len(scores) <= count:
        return np.lexsort((doc_ids, -scores))
    min_score = np.partition(scores, -count)[-count]
    indices = np.flatnonzero(scores >= min_score)
    order = np.lexsort((doc_ids[indices], -scores[indices]))
    return indices[order[:count]]


def saturate_term_frequency(term_frequencies: Array) -> Array:
    """Return the BM25 factor `tf / (tf + k1)`, in [0, 1)."""
    return term_frequencies / (term_frequencies + SCORING.bm25_k1)


def compute_term_weights(corpus: Corpus, term_matches: Sequence[TermMatches]) -> list[float]:
    """Return each query term's BM25 idf times its sublinear frequency in the query, normalized to sum to 1."""
    weights = []
    for matches in term_matches:
        idf = float(compute_bm25_idf(corpus.collection_page_count, matches.document_frequency))
        weights.append((1 + math.log(matches.query_frequency)) * idf)
    total_weight = sum(weights)
    return [weight / total_weight for weight in weights]


def compute_cosine_components(corpus: Corpus, term_matches: Sequence[TermMatches]) -> list[ScoreComponent]:
    """Return each query term's addend of the cosine between the TF-IDF vectors of the query and of each page."""
    idfs = [float(compute_idf(corpus.collection_page_count, matches.document_frequency)) for matches in term_matches]
    query_weights = [
        (1 + math.log(matches.query_frequency)) * idf for matches, idf in zip(term_matches, idfs, strict=True)
    ]
    query_norm = math.hypot(*query_weights)
    components = []
    for matches, idf, query_weight in zip(term_matches, idfs, query_weights, strict=True):
        page_norms = corpus.weights.vectors.norms[matches.doc_ids]
        values = compute_sublinear_tf(matches.term_frequencies) * (idf * query_weight / query_norm) / page_norms
        components.append(ScoreComponent(matches.display_name, matches.doc_ids, values, matches))
    return components
