"""Search as you type: expansion of a query's last word, which may be incomplete."""

import re
from typing import NamedTuple

from indexer.analysis.analyzer import is_unspaced, normalize_token, split_words
from indexer.analysis.dictionary import is_dictionary_word
from indexer.search.backend import Backend, TermLookup
from indexer.search.query import analyze_terms

MAX_PREFIX_COMPLETIONS = 10
MIN_COMPLETE_WORD_LENGTH = 3  # nearly every shorter string is a dictionary word

_TRAILING_EXCLUSION_OR_FIELD = re.compile(r"(?:^|\s)(?:-|\w+:(?!:))\S*$")


class CompletedQuery(NamedTuple):
    """A query's text, with the completions of its last word."""

    text: str  # its last word is completed if no page has that word as typed
    completion_terms: tuple[str, ...] = ()  # the index terms of the most frequent completions
    # The text with the most frequent completion, which gives a better embedding than a partial word does.
    # It is empty if `text` should be embedded.
    semantic_text: str = ""


def complete_last_word(backend: Backend, text: str) -> CompletedQuery:
    """Treat the last word of `text` as a prefix, unless it is terminated, quoted, excluded or a field's value."""
    prefix = _find_trailing_prefix(text)
    if not prefix:
        return CompletedQuery(text)
    analyzer = backend.analyzer
    # Rules apply to the query as typed, so a query that has one must keep its text.
    has_rule = backend.rules.has_pin_or_synonym(analyze_terms(text, analyzer), analyzer)
    if not isinstance(backend, TermLookup):
        # An external index cannot complete words, but it matches prefixes itself.
        return CompletedQuery(text if has_rule else f"{text}*")
    completions = backend.complete_prefix(normalize_token(prefix), MAX_PREFIX_COMPLETIONS)
    completions = [word for word in completions if word not in analyzer.stop_words]
    if not completions:
        return CompletedQuery(text)

    completion_terms = analyzer.stem_in_all_languages(completions)
    if has_rule:
        return CompletedQuery(text, completion_terms)
    completed_text = text.removesuffix(prefix) + completions[0]
    if backend.get_document_frequencies(analyze_terms(prefix, analyzer)) == [0]:
        return CompletedQuery(completed_text, completion_terms, completed_text)
    if len(prefix) >= MIN_COMPLETE_WORD_LENGTH and is_dictionary_word(prefix, backend.summary.language):
        return CompletedQuery(text, completion_terms)
    return CompletedQuery(text, completion_terms, completed_text)


def _find_trailing_prefix(text: str) -> str | None:
    """Return the word that `text` ends with, if it is a plain word in a script that has spaces."""
    words, separators = split_words(text)
    if not words or separators[-1] or is_unspaced(words[-1]) or not text.endswith(words[-1]):
        return None
    has_open_quote = text.count('"') % 2 == 1
    if has_open_quote or _TRAILING_EXCLUSION_OR_FIELD.search(text):
        return None
    return words[-1]
