"""The site owner's rules: synonyms, hidden pages, pins and weights. They apply at query time, without reindexing."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from msgspec import structs

from indexer.analysis.analyzer import Analyzer
from indexer.analysis.fields import choose_facets
from indexer.ingest.summary import Summary
from indexer.models import Page
from indexer.search.query import Phrase, Query, QueryTerm, analyze_terms
from indexer.urls import generalize_maildir_pattern

_SAFE_URL_CHARACTERS = "%*/:?=&~!$'()+,;@[]#"


# Compared by identity: each search uses its rules as a cache key, and hashing their values would read them all.
@dataclass(frozen=True, eq=False)
class Rules:
    """The contents of a rules file, whose keys are the field names.

    In a URL pattern, `*` matches any text, and case is ignored.
    """

    synonyms: tuple[tuple[str, ...], ...] = ()  # groups of equivalent words or phrases
    hide: tuple[str, ...] = ()  # URL patterns
    banned_names: tuple[str, ...] = ()  # phrases that may not label a topic
    pins: tuple[tuple[str, tuple[str, ...]], ...] = ()  # (query, URLs)
    weights: tuple[tuple[str, float], ...] = ()  # (URL pattern, factor of the score)

    def is_hidden(self, rule_targets: Iterable[str]) -> bool:
        """Return whether the page that has these `Page.rule_targets` is hidden.

        This is the only definition of a hidden page. Each backend removes them once, in `with_rules`.
        """
        return bool(self.hide) and _matches_any(self.hide, rule_targets)

    def compute_weight(self, page: Page) -> float:
        """Return the product of the factors of all `weights` whose pattern matches `page`."""
        weight = 1.0
        rule_targets = page.rule_targets if self.weights else []
        for pattern, factor in self.weights:
            if _matches_any((pattern,), rule_targets):
                weight *= factor
        return weight

    def has_pin_or_synonym(self, terms: list[QueryTerm], analyzer: Analyzer) -> bool:
        """Return whether the query that has `terms` has a pin, or its last term has a synonym."""
        return bool(self.get_pinned_urls(Query(terms), analyzer)) or terms[-1] in self.expand_synonyms(terms, analyzer)

    def get_pinned_urls(self, query: Query, analyzer: Analyzer) -> tuple[str, ...]:
        """Return the URLs that are pinned for `query`. A query that has operators has none."""
        if not self.pins or query.condition is not None:
            return ()
        return _build_pin_index(self, analyzer).get(_make_pin_key(query), ())

    def expand_synonyms(self, terms: list[QueryTerm], analyzer: Analyzer) -> dict[QueryTerm, QueryTerm]:
        """Map each of a query's `terms` that has synonyms to a copy that includes them.

        The synonyms of a phrase are given to each of its terms.
        """
        if not self.synonyms:
            return {}
        entries_by_first_stem = _build_synonym_index(self, analyzer)
        stems = tuple(term.index_terms[0] for term in terms)
        expansions: dict[QueryTerm, QueryTerm] = {}
        for start, stem in enumerate(stems):
            for entry in entries_by_first_stem.get(stem, ()):
                end = start + len(entry.stems)
                if stems[start:end] == entry.stems:
                    for term in terms[start:end]:
                        expansions[term] = _add_synonyms(expansions.get(term, term), entry.synonyms)
        return expansions


NO_RULES = Rules()


def expand_url_pattern(pattern: str) -> set[str]:
    """Return the spellings of `pattern` to match: as written in the rules file, and percent-encoded as a URL may be."""
    pattern = generalize_maildir_pattern(pattern)
    if pattern.startswith("/"):
        pattern = f"*{pattern}"  # a path matches on any host
    return {pattern, quote(pattern, _SAFE_URL_CHARACTERS)}


def summarize_visible_pages(
    summary: Summary,
    page_counts: Mapping[str, int],
    link_count: int,
    facet_counts: Iterable[tuple[tuple[str, str], int]],
) -> Summary:
    """Return `summary` with the counts and facets of the pages that the rules do not hide.

    `page_counts` is by source label, and `facet_counts` is as `choose_facets` takes it.
    """
    sources = [
        structs.replace(source_summary, page_count=page_counts.get(source_summary.source.label, 0))
        for source_summary in summary.sources
    ]
    return structs.replace(
        summary,
        page_count=sum(page_counts.values()),
        link_count=link_count,
        sources=sources,
        facets=choose_facets(facet_counts),
    )


def _matches_any(patterns: tuple[str, ...], rule_targets: Iterable[str]) -> bool:
    """Return whether any of the URL `patterns` matches the whole of any of `rule_targets`."""
    return any(map(_compile_url_patterns(patterns).fullmatch, rule_targets))


@lru_cache(1024)
def _compile_url_patterns(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """Return one regular expression that matches any spelling of any of the URL `patterns`."""
    alternatives: list[str] = []
    for pattern in patterns:
        alternatives += map(_translate_wildcards, expand_url_pattern(pattern))
    return re.compile("|".join(alternatives), re.IGNORECASE | re.DOTALL)


def _translate_wildcards(pattern: str) -> str:
    """Return a regular expression for `pattern`, in which `*` matches any text."""
    literals = [re.escape(literal) for literal in pattern.split("*")]
    if len(literals) == 1:
        return literals[0]
    # Atomic groups never backtrack, so a pattern with many wildcards stays fast.
    middle = "".join(f"(?>.*?{literal})" for literal in literals[1:-1])
    return f"{literals[0]}{middle}.*{literals[-1]}"


def _make_pin_key(query: Query) -> tuple[str, ...]:
    """Return the stems of the scoring words of `query`. Queries with equal keys have the same pins."""
    return tuple(term.index_terms[0] for term in query.get_scoring_terms().values() if not term.is_symbol)


@lru_cache(4)
def _build_pin_index(rules: Rules, analyzer: Analyzer) -> dict[tuple[str, ...], tuple[str, ...]]:
    """Return the distinct pinned URLs for each pin key."""
    urls_by_key: dict[tuple[str, ...], tuple[str, ...]] = {}
    for text, urls in rules.pins:
        if key := _make_pin_key(Query(analyze_terms(text, analyzer))):
            urls_by_key[key] = tuple(dict.fromkeys(urls_by_key.get(key, ()) + urls))
    return urls_by_key


class _SynonymEntry(NamedTuple):
    """One word or phrase of a synonym group."""

    stems: tuple[str, ...]
    synonyms: tuple[Phrase, ...]  # the rest of its group


@lru_cache(4)
def _build_synonym_index(rules: Rules, analyzer: Analyzer) -> dict[str, list[_SynonymEntry]]:
    """Return the entries of all synonym groups, by their first stem."""
    entries: dict[str, list[_SynonymEntry]] = {}
    for group in rules.synonyms:
        analyzed_texts = (analyze_terms(text, analyzer) for text in group)
        phrases = [Phrase(tuple(terms)) for terms in analyzed_texts if terms]
        for phrase in phrases:
            stems = tuple(term.index_terms[0] for term in phrase.terms)
            synonyms = tuple(other for other in phrases if other is not phrase)
            entries.setdefault(stems[0], []).append(_SynonymEntry(stems, synonyms))
    return entries


def _add_synonyms(term: QueryTerm, synonyms: tuple[Phrase, ...]) -> QueryTerm:
    """Return `term` with `synonyms` added. Those of one word also become variants."""
    variants = term.variants
    for synonym in synonyms:
        if len(synonym.terms) == 1:
            variants += synonym.terms[0].index_terms
    return replace(term, variants=variants, synonyms=term.synonyms + synonyms)
