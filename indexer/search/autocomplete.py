"""Query completions for the search box. Each completion occurs in the collection."""

import re
from collections import Counter

from indexer.analysis.analyzer import clean_text, is_unspaced, normalize_token, split_words
from indexer.errors import InvalidRequestError
from indexer.search import pipeline
from indexer.search.backend import Backend, FacetCounts, RankingParams, TermLookup, Window
from indexer.search.interpretation import interpret_query
from indexer.search.parser import parse_query
from indexer.search.query import And, Query

MAX_COMPLETIONS = 8
MAX_PREFIX_EXPANSIONS = 3 * MAX_COMPLETIONS  # more than MAX_COMPLETIONS, because stop words are removed
MAX_QUALIFIED_NAME_LENGTH = 100
MAX_PAGES_SCANNED = 30  # the hits that are scanned to complete a qualified name

_TRAILING_FILTER = re.compile(r"(?<![^\s(-])(?P<field>site|type):(?P<prefix>\S*)$", re.IGNORECASE)
_TRAILING_QUALIFIED_NAME = re.compile(r"(?<!\w)(?:\w+(?:[./-]|::))+\w+$")  # such as os.pa or std::vec
_LEXICAL_RANKING = RankingParams(use_semantic=False)


def suggest_completions(backend: Backend, text: str) -> list[str]:
    """Return copies of `text` with its last word, qualified name or filter value completed, most frequent first."""
    text = clean_text(text)
    words, separators = split_words(text)
    if match := _TRAILING_FILTER.search(text):
        start = match.start("prefix")
        preceding_text = text[: match.start()]
        completions = _complete_filter(backend, preceding_text, match["field"].lower(), match["prefix"].lower())
    elif not words or separators[-1] or is_unspaced(words[-1]):
        return []
    elif match := _TRAILING_QUALIFIED_NAME.search(text, max(len(text) - MAX_QUALIFIED_NAME_LENGTH, 0)):
        start = match.start()
        completions = _complete_qualified_name(backend, match[0])
    else:
        if not isinstance(backend, TermLookup):
            raise InvalidRequestError("completion cannot work on this index, whose terms may be stems and not words")
        start = len(text) - len(words[-1])
        expansions = backend.complete_prefix(normalize_token(words[-1]), MAX_PREFIX_EXPANSIONS)
        completions = [word for word in expansions if word not in backend.analyzer.stop_words]
    return [text[:start] + completion for completion in completions[:MAX_COMPLETIONS]]


def _complete_filter(backend: Backend, query_text: str, field: str, prefix: str) -> list[str]:
    """Return the values of `field` that start with `prefix`, by descending count among the hits of `query_text`."""
    query = interpret_query(backend, query_text)
    if not query.terms and query.condition is None:
        query = Query(condition=And(()))  # matches every page
    facet_counts = pipeline.search(backend, query, _LEXICAL_RANKING, Window(0, 1)).count_facets()
    counts = Counter(facet_counts.kinds) if field == "type" else _count_site_values(facet_counts, prefix)
    values = [value for value in counts if value.lstrip('"').startswith(prefix)]
    return sorted(values, key=lambda value: (-counts[value], value))


def _count_site_values(facet_counts: FacetCounts, prefix: str) -> Counter[str]:
    """Count the hits of each host and directory, under the first of its spellings that starts with `prefix`."""
    counts = Counter[str]()
    for location, count in (*facet_counts.roots.items(), *facet_counts.directories.items()):
        host_and_path = location.lower().removeprefix("www.")
        path = host_and_path.partition("/")[2]
        for value in (path, host_and_path, f"/{path}"):
            if value.startswith(prefix) and value.strip("/"):
                counts[f'"{value}"' if " " in value else value] += count
                break
    return counts


def _complete_qualified_name(backend: Backend, prefix: str) -> list[str]:
    """Return the names that start with `prefix` in the best hits' titles and best sections, most frequent first."""
    query = parse_query(f'"{prefix}*"', backend.analyzer)
    hits = pipeline.search(backend, query, _LEXICAL_RANKING, Window(0, MAX_PAGES_SCANNED))
    pattern = re.compile(rf"\b{re.escape(prefix)}\w*", re.IGNORECASE)
    counts = Counter[str]()
    for page, section_ids in zip(hits.get_pages(), hits.find_best_sections(), strict=True):
        section_texts = [hits.corpus.get_section(section_id).text for section_id in section_ids]
        text = "\n".join([page.title, *section_texts])
        counts.update(name.lower() for name in pattern.findall(text))
    return [name for name, _ in counts.most_common()]
