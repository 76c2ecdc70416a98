"""Rewriting of a parsed query into the index's terms.

A prefix expands to its terms, synonyms and compounds become variants, and an unknown identifier becomes its subwords.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from indexer.analysis import languages
from indexer.analysis.analyzer import normalize_token, strip_language_prefix
from indexer.analysis.fields import make_id_tag
from indexer.errors import NotFoundError
from indexer.search.backend import Backend, RankingParams, RewrittenQuery, ScoredTerm, TermLookup, has_known_match
from indexer.search.query import And, FilterTerm, Node, Not, Or, Phrase, Query, QueryTerm
from indexer.search.ranking.rankers import RANKERS

MIN_COMPOUND_PART_LENGTH = 4

_NUMERIC_PATH_SEGMENT = re.compile(r"/\d+(?:/|$)")

# A frequency is 0 for a term that no page has, and None for a term whose pages the backend has not counted.
_DocumentFrequencies = Mapping[QueryTerm, int | None]


def rewrite_query(query: Query, backend: Backend, ranking: RankingParams) -> RewrittenQuery:
    """Return `query` in the terms of the index of `backend`, with the terms to score and the pinned URLs."""
    rewriter = _Rewriter(query, backend, exact=RANKERS[ranking.name].uses_exact_terms)
    terms_by_position = {position: rewriter.expand_term(term) for position, term in query.get_scoring_terms().items()}
    condition_terms = [rewriter.expand_term(term) for term in _iter_terms(query.condition)]
    frequencies = _fetch_document_frequencies(backend, list(terms_by_position.values()), condition_terms)

    scored_terms = _select_scored_terms(terms_by_position, frequencies)
    if query.condition:
        condition = rewriter.rewrite_condition(query.condition, frequencies)
    else:
        condition = Or(tuple(scored.term for scored in scored_terms))
    unknown_words = [term.text for term in terms_by_position.values() if frequencies[term] == 0 and not term.is_prefix]
    pinned_urls: tuple[str, ...] = ()
    if ranking.sort == "relevance":
        rule_urls = backend.rules.get_pinned_urls(query, backend.analyzer)
        pinned_urls = tuple(dict.fromkeys(_resolve_url(backend, url) for url in rule_urls))
    return RewrittenQuery(query, condition, scored_terms, unknown_words, pinned_urls)


class _Rewriter:
    """Expands the terms of one query. With `exact`, a term gets no variant, as in the TF-IDF vectors."""

    def __init__(self, query: Query, backend: Backend, *, exact: bool) -> None:
        self._query = query
        self._backend = backend
        self._exact = exact
        self._terms_with_synonyms = backend.rules.expand_synonyms(query.terms, backend.analyzer)
        self._expansions: dict[QueryTerm, QueryTerm] = {}  # cached, since each may require a request to the backend

    def expand_term(self, term: QueryTerm) -> QueryTerm:
        """Return `term` with all the index terms and variants that match it."""
        if term not in self._expansions:
            self._expansions[term] = self._compute_expansion(term)
        return self._expansions[term]

    def _compute_expansion(self, term: QueryTerm) -> QueryTerm:
        """Return the uncached result of `expand_term`."""
        if term.is_prefix:
            index_terms = _expand_prefix(self._backend, normalize_token(term.text))
            return replace(term, index_terms=tuple(index_terms), is_exact=True)
        if self._exact:
            return term.to_exact()
        is_last = self._query.terms[-1:] == [term]
        completion_terms = self._query.completion_terms if is_last else ()
        term = self._terms_with_synonyms.get(term, term)
        return replace(term, variants=term.variants + completion_terms + _find_compound_terms(term, self._backend))

    def rewrite_condition(self, node: Node, frequencies: _DocumentFrequencies) -> Node:
        """Return `node` with its terms expanded, and each unknown identifier replaced by all its subwords."""
        match node:
            case And(children) | Or(children):
                return type(node)(tuple(self.rewrite_condition(child, frequencies) for child in children))
            case Not(child):
                return Not(self.rewrite_condition(child, frequencies))
            case Phrase(terms):
                phrase = Phrase(tuple(map(self.expand_term, terms)))
                # A record's id is not part of its text, yet quoting the id should find the record.
                id_filter = FilterTerm(make_id_tag(" ".join(term.text for term in terms)))
                if not self._exact and has_known_match(self._backend, id_filter):
                    return Or((phrase, id_filter))
                return phrase
            case QueryTerm():
                term = self.expand_term(node)
                if term.subword_terms and frequencies[term] == 0:
                    return And(_split_identifier(term))
                return term
        return node


def _expand_prefix(backend: Backend, prefix: str) -> list[str]:
    """Return the index terms for `prefix`. An external index matches prefixes itself, so it gets the prefix's stem."""
    if isinstance(backend, TermLookup):
        return backend.expand_prefix(prefix)
    return backend.analyzer.stem_tokens([prefix])


def _fetch_document_frequencies(
    backend: Backend, scoring_terms: list[QueryTerm], condition_terms: list[QueryTerm]
) -> _DocumentFrequencies:
    """Look up, in one call, `scoring_terms` and every identifier in either list, with its subwords."""
    distinct_terms = set(scoring_terms)
    for term in (*scoring_terms, *condition_terms):
        if term.subword_terms:
            distinct_terms.update((term, *_split_identifier(term)))
    terms = list(distinct_terms)
    if not isinstance(backend, TermLookup):
        return dict.fromkeys(terms)
    return dict(zip(terms, backend.get_document_frequencies(terms), strict=True))


def _select_scored_terms(
    terms_by_position: Mapping[int, QueryTerm], frequencies: _DocumentFrequencies
) -> list[ScoredTerm]:
    """Return the distinct terms to score. An unknown identifier gives its subwords, and any other unknown term none."""
    scored_terms: dict[tuple[str, ...], ScoredTerm] = {}
    for position, query_term in terms_by_position.items():
        terms = _split_identifier(query_term) if frequencies[query_term] == 0 else (query_term,)
        for term in terms:
            if previous := scored_terms.get(term.index_terms):
                scored_terms[term.index_terms] = previous._replace(query_frequency=previous.query_frequency + 1)
            elif term.index_terms and frequencies[term] != 0:
                scored_terms[term.index_terms] = ScoredTerm(term, position, 1, frequencies[term])
    return list(scored_terms.values())


def _split_identifier(term: QueryTerm) -> tuple[QueryTerm, ...]:
    """Return a term for each subword of `term`. A term that is not an identifier has none."""
    return tuple(
        QueryTerm(strip_language_prefix(index_terms[0]), index_terms, in_title=term.in_title, is_exact=term.is_exact)
        for index_terms in term.subword_terms
    )


def _find_compound_terms(term: QueryTerm, backend: Backend) -> tuple[str, ...]:
    """Return the index terms of the compounds that end in `term`, such as `Hausratversicherung` for `Versicherung`."""
    if not isinstance(backend, TermLookup) or not term.text.isalpha() or term.is_stop_word:
        return ()
    compounds = []
    for analyzer in backend.analyzer.all_analyzers:
        if analyzer.language not in languages.COMPOUNDING_LANGUAGES:
            continue
        index_term = analyzer.stem_tokens([normalize_token(term.text)])[0]
        stem = strip_language_prefix(index_term)
        if len(stem) < MIN_COMPOUND_PART_LENGTH:
            continue
        language_prefix = index_term.removesuffix(stem)
        for candidate in backend.expand_infix(stem):
            is_same_language = candidate == language_prefix + strip_language_prefix(candidate)
            if is_same_language and candidate.endswith(stem) and candidate != index_term:
                compounds.append(candidate)
    return tuple(compounds)


def _iter_terms(node: Node | None) -> Iterator[QueryTerm]:
    """Yield the terms of `node` that are not within a phrase."""
    match node:
        case And(children) | Or(children):
            for child in children:
                yield from _iter_terms(child)
        case Not(child):
            yield from _iter_terms(child)
        case QueryTerm():
            yield node


def _resolve_url(backend: Backend, url: str) -> str:
    """Return the page's canonical URL if `url` names a message by its number, and otherwise `url`."""
    if not _NUMERIC_PATH_SEGMENT.search(url):
        return url
    try:
        return backend.get_page(url).url
    except NotFoundError:
        return url
