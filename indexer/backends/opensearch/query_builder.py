"""Translates a rewritten query into the OpenSearch query DSL.

OpenSearch's scores only select the candidates, which the pipeline scores again.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from indexer.backends.opensearch.client import Json
from indexer.index.weights import compute_bm25_idf
from indexer.models import make_title_tag
from indexer.search.backend import RewrittenQuery
from indexer.search.query import And, DateRange, FilterTerm, Node, Not, Or, Phrase, QueryTerm
from indexer.search.ranking.config import SCORING
from indexer.search.rules import Rules, expand_url_pattern

# These keep a query under OpenSearch's default limit of 1,024 clauses.
MAX_SCORED_TERMS = 64
MAX_TERMS_PER_PHRASE_POSITION = 200

MATCH_ALL: Json = {"match_all": {}}
MATCH_NONE: Json = {"match_none": {}}

_COSINE_SCRIPT = """
double sum = 0;
for (int i = 0; i < params.terms.size(); ++i) {
  int count = termFreq('content', params.terms[i]);
  if (count > 0) sum += (1 + Math.log(count)) * params.weights[i];
}
return doc['norm'].value > 0 ? sum / doc['norm'].value : 0;
"""

Leaf = QueryTerm | Phrase | FilterTerm | DateRange


@dataclass(frozen=True)
class BoostConfig:
    """The boosts with which OpenSearch's BM25 score approximates the `vector` ranking."""

    # Multipliers of a term's BM25 score in each field.
    content: float = 1
    title: float = 0.3
    anchor_text: float = 0.15
    # For a title that equals the query, as a multiple of the sum of the terms' idfs.
    exact_title: float = 2.0
    # For a match by prefix, variant, alias or another language's term, as a multiple of the term's idf.
    inexact_match: float = 0.5
    # The constant score of a pinned page, which exceeds any other score.
    pinned: float = 1e6


BOOSTS = BoostConfig()


def escape_regexp(text: str) -> str:
    """Return `text` as a literal in a Lucene regular expression."""
    return re.sub(r"[^\w]", r"\\\g<0>", text)


def build_any_of(clauses: list[Json]) -> Json:
    """Return the disjunction of `clauses`."""
    return {"bool": {"should": clauses, "minimum_should_match": 1}} if clauses else MATCH_NONE


def build_all_of(clauses: list[Json]) -> Json:
    """Return the conjunction of `clauses`, which adds nothing to the score."""
    return {"bool": {"filter": clauses}}


def translate_leaf(node: Leaf) -> Json:
    """Return the query for `node` on the fields of PAGE_MAPPING."""
    if isinstance(node, FilterTerm):
        return {"term": {"tags": node.name}}
    if isinstance(node, DateRange):
        return build_all_of([{"range": {"date": {"gte": node.start}}}, {"range": {"last_date": {"lt": node.end}}}])
    if isinstance(node, Phrase):
        return _translate_phrase(node)
    if node.in_title:
        return {"terms": {"title": node.index_terms}}
    return build_any_term_query([node])


def translate_node(node: Node, leaf_translator: Callable[[Leaf], Json] = translate_leaf) -> Json:
    """Return the query for the Boolean tree `node`, whose leaves `leaf_translator` translates."""
    match node:
        case And(children):
            return build_all_of([translate_node(child, leaf_translator) for child in children])
        case Or(children):
            return build_any_of([translate_node(child, leaf_translator) for child in children])
        case Not(child):
            return {"bool": {"must_not": translate_node(child, leaf_translator)}}
    return leaf_translator(node)


def translate_filters(filters: Sequence[Node], leaf_translator: Callable[[Leaf], Json] = translate_leaf) -> Json:
    """Return the query for the pages that pass all `filters`."""
    return translate_node(And(tuple(filters)), leaf_translator)


def build_any_term_query(terms: Sequence[QueryTerm]) -> Json:
    """Return the query for the pages that match any of `terms`. It has two clauses, plus one per synonym phrase."""
    content_terms: list[str] = []
    alias_terms: list[str] = []
    phrase_queries: list[Json] = []
    for term in terms:
        content_terms += term.index_terms + term.variants
        if not term.is_exact:
            alias_terms += term.index_terms + term.variants
        phrase_queries += map(translate_leaf, term.synonym_phrases)
    return build_any_of([{"terms": {"content": content_terms}}, {"terms": {"aliases": alias_terms}}, *phrase_queries])


def build_match_query(rewritten: RewrittenQuery) -> Json:
    """Return the unscored query for the pages that match `rewritten` and pass its filters."""
    if rewritten.query.condition is None:
        condition = build_any_term_query([scored.term for scored in rewritten.scored_terms])
    else:
        condition = translate_node(rewritten.condition)
    return build_all_of([condition, translate_filters(rewritten.query.filters)])


def build_bm25_query(rewritten: RewrittenQuery, page_count: int) -> Json:
    """Return a query that approximates the `vector` score of `rewritten`, in a collection of `page_count` pages."""
    idfs = {}
    for scored in rewritten.scored_terms[:MAX_SCORED_TERMS]:
        idf = float(compute_bm25_idf(page_count, scored.document_frequency or 1))
        idfs[scored.term] = max(idf, 0)
    idf_sum = sum(idfs.values())

    exact_title = {"term": {"tags": make_title_tag(rewritten.query.get_normalized_text())}}
    clauses = [_build_constant_score(exact_title, BOOSTS.exact_title * max(idf_sum, 1))]
    for term, idf in idfs.items():
        clauses += _build_term_clauses(term, idf)
    if len(idfs) > 1 and rewritten.query.is_keyword_query():
        all_terms = translate_node(And(tuple(idfs)))
        clauses.append(_build_constant_score(all_terms, SCORING.page_all_terms_boost * idf_sum))
    for first, second in list(pairwise(idfs))[: SCORING.max_proximity_pairs]:
        phrase = {"query": f"{first.index_terms[0]} {second.index_terms[0]}", "slop": SCORING.proximity_slop}
        boost = SCORING.proximity_weight * min(idfs[first], idfs[second])
        clauses.append(_build_constant_score({"match_phrase": {"content": phrase}}, boost))
    return {"bool": {"filter": build_match_query(rewritten), "should": clauses}}


def build_cosine_query(condition: Json, weights: dict[str, float]) -> Json:
    """Return a query that scores the pages that match `condition` in proportion to their TF-IDF cosine.

    `weights` maps each term to its weight in the query vector, multiplied by its idf.
    """
    params = {"terms": list(weights), "weights": list(weights.values())}
    return {"script_score": {"query": condition, "script": {"source": _COSINE_SCRIPT, "params": params}}}


def build_wildcard_query(field: str, patterns: Sequence[str]) -> Json:
    """Return the query for the pages whose `field` matches any of the URL `patterns`, in which only * is special."""
    clauses = []
    for pattern in patterns:
        for variant in expand_url_pattern(pattern):
            value = re.sub(r"[?\\]", r"\\\g<0>", variant)
            clauses.append({"wildcard": {field: {"value": value, "case_insensitive": True}}})
    return build_any_of(clauses)


def apply_rule_boosts(
    query: Json, rules: Rules, pinned_urls: Sequence[str], filters: list[Json], *, url_field: str, target_field: str
) -> Json:
    """Return `query` with the weights of `rules` and with `pinned_urls`, so that boosted pages become candidates.

    URL patterns are matched against `target_field`, and pins against `url_field`. A pinned page must pass `filters`.
    """
    if rules.weights:
        functions = [
            {"filter": build_wildcard_query(target_field, [pattern]), "weight": weight}
            for pattern, weight in rules.weights
        ]
        query = {"function_score": {"query": query, "functions": functions}}
    if pinned_urls:
        pinned_pages = build_all_of([{"terms": {url_field: list(pinned_urls)}}, *filters])
        query = build_any_of([query, _build_constant_score(pinned_pages, BOOSTS.pinned)])
    return query


def _translate_phrase(phrase: Phrase) -> Json:
    field = "title" if phrase.terms[0].in_title else "content"
    positions = []
    for term in phrase.terms:
        index_terms = term.index_terms[:MAX_TERMS_PER_PHRASE_POSITION]
        if not index_terms:
            return MATCH_NONE
        positions.append({"span_or": {"clauses": [{"span_term": {field: value}} for value in index_terms]}})
    return {"span_near": {"clauses": positions, "slop": 0, "in_order": True}}


def _build_term_clauses(term: QueryTerm, idf: float) -> list[Json]:
    """Return the clauses that score `term`: BM25 for its first index term, and a constant for any other match."""
    inexact_boost = BOOSTS.inexact_match * idf
    if term.is_prefix:
        return [_build_constant_score(translate_leaf(term), inexact_boost)]
    value = term.index_terms[0]
    inexact_match = {"bool": {"filter": build_any_term_query([term]), "must_not": {"term": {"content": value}}}}
    return [
        {"term": {"content": {"value": value, "boost": BOOSTS.content}}},
        {"term": {"title": {"value": value, "boost": BOOSTS.title}}},
        {"term": {"anchors": {"value": value, "boost": BOOSTS.anchor_text}}},
        _build_constant_score(inexact_match, inexact_boost),
    ]


def _build_constant_score(condition: Json, boost: float) -> Json:
    return {"constant_score": {"filter": condition, "boost": boost}}
