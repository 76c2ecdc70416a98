"""Query disambiguation: uses the collection to parse `name:`, `-word` and `NOT word` as operators or text."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from indexer.analysis.exclusion_tags import make_literal_tag
from indexer.analysis.fields import make_field_tag, normalize_field_name
from indexer.search.backend import Backend, has_known_match
from indexer.search.parser import normalize_query_text, parse_query
from indexer.search.query import And, FilterTerm, Interpretation, Node, Or, Query

MAX_EXCLUSIONS_CHECKED = 12
PARSED_AS_EXCLUSION_NOTE = "Pages that have {} are left out. To search for the text instead:"
PARSED_AS_TEXT_NOTE = "Searched for {} as text, since pages here have it. To leave pages out instead:"

# Matches quoted text, to skip it, or the exclusion of an unquoted word. A one-letter option is never an exclusion.
_UNQUOTED_EXCLUSION = re.compile(
    r"""(?:"[^"]*") | (?<![^\s(]) (?P<operator> -(?![A-Za-z0-9](?![\w+\#]|[-.']\w)) | NOT\ )
    (?!(?:AND|OR|NOT)\b) (?P<operand> (?P<word>\w++)(?!:[^\s)]) [^\s()"*]*+ ) (?!\*)""",
    re.VERBOSE,
)


def has_field(backend: Backend, name: str) -> bool:
    """Return whether any visible page has a field called `name`."""
    return normalize_field_name(name) in backend.summary.fields and has_known_match(
        backend, FilterTerm(make_field_tag(name))
    )


def interpret_query(backend: Backend, text: str, *, operators: bool = True) -> Query:
    """Parse `text`. An exclusion is searched as text if some page has it literally, along with a query term."""
    parse = partial(parse_query, analyzer=backend.analyzer, operators=operators, has_field=partial(has_field, backend))
    query = parse(text)
    if not operators:
        return query
    text = normalize_query_text(text)
    exclusions = [match for match in _UNQUOTED_EXCLUSION.finditer(text) if match["operator"]]
    if not exclusions:
        return query

    literals = [match for match in exclusions[:MAX_EXCLUSIONS_CHECKED] if _has_literal_match(backend, match, query)]
    if literals:
        note = PARSED_AS_TEXT_NOTE.format(_format_quoted_alternatives(match[0] for match in literals))
        alternative = _disambiguate_exclusions(text, literals, as_text=False)
        query = parse(_disambiguate_exclusions(text, literals, as_text=True))
    else:
        note = PARSED_AS_EXCLUSION_NOTE.format(_format_quoted_alternatives(match["operand"] for match in exclusions))
        alternative = _disambiguate_exclusions(text, exclusions, as_text=True)
    return replace(query, interpretation=Interpretation(note, alternative))


def _has_literal_match(backend: Backend, exclusion: re.Match[str], query: Query) -> bool:
    """Return whether some page has `exclusion` as text, such as `-la`, and also a scoring term if `query` has any."""
    conditions: list[Node] = [FilterTerm(make_literal_tag(exclusion["operator"].strip(), exclusion["word"]))]
    if terms := query.get_scoring_terms().values():
        conditions.append(Or(tuple(terms)))
    return has_known_match(backend, And(tuple(conditions)))


def _disambiguate_exclusions(text: str, exclusions: list[re.Match[str]], *, as_text: bool) -> str:
    """Return `text` with each of `exclusions` spelled so that it can only be text, or only be an exclusion."""
    for match in reversed(exclusions):
        if as_text:
            replacement = match["operator"].lower().removeprefix("-") + match["operand"]
        else:
            replacement = f'{match["operator"]}"{match["operand"]}"'
        text = text[: match.start()] + replacement + text[match.end() :]
    return text


def _format_quoted_alternatives(texts: Iterable[str]) -> str:
    """Return the distinct `texts`, each in quotes, joined by `or`."""
    return " or ".join(f"“{text}”" for text in dict.fromkeys(texts))
