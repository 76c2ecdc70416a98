"""Spelling correction of out-of-vocabulary query words, and relaxation of a query that is a pasted error message."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from indexer.analysis.analyzer import normalize_token, split_words, to_single_line
from indexer.analysis.dictionary import is_dictionary_word
from indexer.index.term_dictionary import is_correctable
from indexer.search.backend import Backend, TermLookup
from indexer.search.query import Query

_QUOTED_TEXT = re.compile(r'["“„«][^"“”»]*["“”»]')
_ERROR_MESSAGE_LABEL = re.compile(r"\w: ")  # as in "FATAL: "


@dataclass(frozen=True, slots=True)
class SpellcheckConfig:
    """The thresholds of spelling correction. Lengths are in characters."""

    min_word_length: int = 3  # a shorter word is never corrected
    min_confident_word_length: int = 5  # a shorter word is one edit away from too many others
    max_corrected_words: int = 5  # per query
    max_completion_candidates: int = 5
    min_error_message_terms: int = 3  # the unquoted terms that a query needs to be treated as an error message


SPELLCHECK_CONFIG = SpellcheckConfig()


class Correction(NamedTuple):
    """Two corrections of a query. Each is None if it would change nothing."""

    suggested_query: str | None = None  # has every possibly misspelled word replaced
    confident_query: str | None = None  # has only the high-confidence typos replaced, and none inside quotes


def correct_spelling(backend: Backend, text: str, unknown_words: Sequence[str], *, has_no_hits: bool) -> Correction:
    """Correct the `unknown_words` of the query `text`. A dictionary word is corrected only if `has_no_hits`."""
    if not isinstance(backend, TermLookup):
        return Correction()
    correctable_words = [
        word
        for word in dict.fromkeys(unknown_words)
        if len(word) >= SPELLCHECK_CONFIG.min_word_length and is_correctable(word)
    ]
    text = to_single_line(text)
    suggested_query = text
    confident_query = text
    for word in correctable_words[: SPELLCHECK_CONFIG.max_corrected_words]:
        # A collection may lack the word "sorry", which is still not a typo for "worry".
        is_in_dictionary = is_dictionary_word(word, backend.summary.language)
        if is_in_dictionary and not has_no_hits:
            continue
        token = normalize_token(word)
        replacement = _find_replacement(backend, token)
        if not replacement:
            continue
        suggested_query = _replace_word(suggested_query, word, replacement, skip_quoted=False)
        is_anagram = sorted(replacement) == sorted(token)
        if not is_in_dictionary and (len(word) >= SPELLCHECK_CONFIG.min_confident_word_length or is_anagram):
            confident_query = _replace_word(confident_query, word, replacement, skip_quoted=True)
    return Correction(
        suggested_query=suggested_query if suggested_query != text else None,
        confident_query=confident_query if confident_query != text else None,
    )


def strip_quoted_values(text: str, query: Query) -> str | None:
    """Return `text` without its quoted parts if it looks like a pasted error message, and otherwise None.

    Such a message quotes the user's own host or file name, which no page has. `query` is `text`, parsed.
    """
    quoted_texts = _QUOTED_TEXT.findall(text)
    unquoted_text = to_single_line(_QUOTED_TEXT.sub(" ", text))
    quoted_word_count = sum(len(split_words(quoted)[0]) for quoted in quoted_texts)
    unquoted_term_count = len(query.get_scoring_terms()) - quoted_word_count
    has_enough_terms = unquoted_term_count >= SPELLCHECK_CONFIG.min_error_message_terms
    if quoted_texts and _ERROR_MESSAGE_LABEL.search(unquoted_text) and has_enough_terms:
        return unquoted_text
    return None


def _replace_word(text: str, word: str, replacement: str, *, skip_quoted: bool) -> str:
    """Replace `word` in `text`, except as a prefix or a field name, and with `skip_quoted` except inside quotes."""
    pattern = rf"(?P<word>(?<![\w*]){re.escape(word)}(?![\w*]|:\w))"
    if skip_quoted:
        pattern = f"{_QUOTED_TEXT.pattern}|{pattern}"
    return re.sub(pattern, lambda match: replacement if match["word"] else match[0], text)


def _find_replacement(backend: TermLookup, token: str) -> str | None:
    """Return an indexed word one edit from `token`, else one that starts with it, else one two edits from it.

    Ties go to the word with the highest document frequency.
    """
    from rapidfuzz.distance import OSA

    document_frequencies = backend.find_spelling_candidates(token)
    nearest = min(
        document_frequencies,
        key=lambda word: (OSA.distance(token, word), -document_frequencies[word], word),
        default=None,
    )
    is_one_edit = nearest is not None and OSA.distance(token, nearest) == 1
    if not is_one_edit and len(token) >= SPELLCHECK_CONFIG.min_confident_word_length:
        for completion in backend.complete_prefix(token, SPELLCHECK_CONFIG.max_completion_candidates):
            if is_correctable(completion):
                return completion
    return nearest
