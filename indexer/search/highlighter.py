"""Highlighting: finds the character spans of a query's terms and phrases in a text."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import pairwise
from os.path import commonprefix
from typing import NamedTuple

from indexer.analysis.aliases import find_aliases
from indexer.analysis.analyzer import (
    Analyzer,
    get_surface_form,
    is_bigram,
    normalize_token,
    split_subwords,
    split_words,
    strip_language_prefix,
)
from indexer.analysis.languages import SNOWBALL_STEMMERS
from indexer.search.query import Phrase, QueryTerm

MAX_CACHED_CHUNK_LENGTH = 40  # a longer chunk rarely repeats
MAX_CACHED_CHUNKS = 30_000
# How many leading letters of a stem the prefilter looks for. English stemming changes only a word's end, and that of
# other languages may change all but its first letter.
ENGLISH_PREFILTER_LENGTH = 4
OTHER_PREFILTER_LENGTH = 1

_WHITESPACE = re.compile(rb"[ \n]")


class Match(NamedTuple):
    """The span of one match in a text."""

    start: int
    end: int
    term_index: int  # the index in the query's terms, or -n for the nth word of a phrase


class _Token(NamedTuple):
    """A word, subword or alias, with its span in a chunk."""

    start: int
    end: int
    index_term: str
    normalized_token: str  # empty for an alias


class Highlighter:
    """Finds `terms` and `phrases` in texts. Within a phrase, even a stop word is a match.

    A chunk is a run of text between spaces. Analyzing every chunk would take a quarter of a results page's time, so
    only those that pass a cheap prefilter are analyzed.
    """

    def __init__(self, terms: Sequence[QueryTerm], analyzer: Analyzer, phrases: Sequence[Phrase] = ()) -> None:
        self.term_count = len(terms)
        self._analyzer = analyzer
        self._phrase_patterns = [_compile_phrase_pattern(phrase) for phrase in phrases]
        self._indices_by_prefix: dict[str, int] = {}
        self._indices_by_term: dict[str, int] = {}
        for index, term in enumerate(terms):
            if term.is_prefix:
                self._indices_by_prefix[normalize_token(term.text)] = index
            else:
                self._indices_by_term.update(dict.fromkeys(term.index_terms + term.variants, index))
        self._matches_by_chunk: dict[tuple[str, Analyzer], list[Match]] = {}
        # The words as typed are needed too, since a stem may start differently, as that of "lying" does.
        typed_tokens = [normalize_token(term.text) for term in terms]
        self._get_prefilter = cache(partial(_compile_prefilter, (*self._indices_by_term, *typed_tokens)))

    def find_first_match(self, text: str, language: str, start: int) -> int:
        """Return the offset in `text` of the first match of a term from `start` on, or -1."""
        return next((match.start for match in self._iter_term_matches(text, language, start)), -1)

    def find_matches(self, text: str, language: str = "") -> list[Match]:
        """Return all matches in `text`, sorted by start. They may overlap."""
        matches = list(self._iter_term_matches(text, language, 0))
        for pattern in self._phrase_patterns:
            for phrase_match in pattern.finditer(text):
                matches += [Match(*phrase_match.span(group), -group) for group in range(1, pattern.groups + 1)]
        return sorted(matches)

    def _iter_term_matches(self, text: str, language: str, offset: int) -> Iterator[Match]:
        """Yield the matches of terms in `text` from `offset` on, chunk by chunk."""
        if self.term_count == 0:
            return
        analyzer = self._analyzer.get_page_analyzer(language)
        is_english = SNOWBALL_STEMMERS[analyzer.language] == "english"
        prefilter = self._get_prefilter(ENGLISH_PREFILTER_LENGTH if is_english else OTHER_PREFILTER_LENGTH)
        ascii_text = text.encode("ascii", "replace").lower()  # has the same offsets as `text`
        while candidate := prefilter.search(ascii_text, offset):
            previous_space = ascii_text.rfind(b" ", offset, candidate.start())
            previous_newline = ascii_text.rfind(b"\n", offset, candidate.start())
            chunk_start = max(previous_space + 1, previous_newline + 1, offset)
            next_space = _WHITESPACE.search(ascii_text, candidate.start() + 1)
            offset = next_space.start() if next_space else len(ascii_text)

            key = (text[chunk_start:offset], analyzer)
            matches = self._matches_by_chunk.get(key)
            if matches is None:
                matches = self._match_chunk(*key)
                self._matches_by_chunk[key] = matches
            for start, end, term_index in matches:
                yield Match(chunk_start + start, chunk_start + end, term_index)

    def _match_chunk(self, chunk: str, analyzer: Analyzer) -> list[Match]:
        """Return the matches of terms in `chunk`, with offsets relative to it."""
        analyze = _analyze_chunk_cached if len(chunk) <= MAX_CACHED_CHUNK_LENGTH else _analyze_chunk
        tokens = analyze(chunk, analyzer)
        matches = [
            Match(token.start, token.end, self._indices_by_term[token.index_term])
            for token in tokens
            if token.index_term in self._indices_by_term
        ]
        for prefix, index in self._indices_by_prefix.items():
            matches += [
                Match(token.start, token.end, index) for token in tokens if token.normalized_token.startswith(prefix)
            ]
        return matches


def _compile_prefilter(terms: Sequence[str], max_prefix_length: int) -> re.Pattern[bytes]:
    """Return a pattern for the starts of `terms`, and for "?", which replaces each non-ASCII character."""
    prefixes = {term for term in terms if not term[0].isalnum()}  # symbols are searched for whole
    for term in terms:
        stem = strip_language_prefix(term)
        prefixes.add(stem[: min(max_prefix_length, max(len(stem) - 1, 1))])
    # Punctuation may occur between the letters, as in an alias such as wi-fi.
    alternatives = [r"\W?".join(map(re.escape, prefix)) for prefix in sorted(prefixes) if prefix and prefix.isascii()]
    return re.compile("|".join([*alternatives, r"\?"]).encode())


def _analyze_chunk(chunk: str, analyzer: Analyzer) -> list[_Token]:
    """Return the aliases, words and subwords of `chunk`. A subword has the span of its whole word."""
    is_plain_word = chunk.isalpha() and chunk.islower()
    aliases = () if is_plain_word else find_aliases(chunk)
    tokens = [
        _Token(alias.start, alias.end, analyzer.stem_tokens([alias.normalized_token])[0], "") for alias in aliases
    ]
    words, separators = split_words(chunk)
    start = 0
    for word, separator in zip(words, separators, strict=False):
        start += len(separator)
        normalized_tokens = [normalize_token(word), *split_subwords(word)]
        index_terms = analyzer.stem_tokens(normalized_tokens)
        for index, normalized_token in enumerate(normalized_tokens):
            # The subword of a bigram is its first character, which may match alone.
            length = 1 if index > 0 and is_bigram(word) else len(word)
            tokens.append(_Token(start, start + length, index_terms[index], normalized_token))
        start += len(get_surface_form(word))
    return tokens


_analyze_chunk_cached = lru_cache(MAX_CACHED_CHUNKS)(_analyze_chunk)


def _compile_phrase_pattern(phrase: Phrase) -> re.Pattern[str]:
    """Return a pattern with one group for each term of `phrase`."""
    groups = [f"({_build_word_pattern(term)})" for term in phrase.terms]
    return re.compile(r"\b" + r"\W+".join(groups) + r"\b", re.IGNORECASE)


def _build_word_pattern(term: QueryTerm) -> str:
    """Return a regular expression for a stop word as typed, or for any other word's stem with any suffix."""
    if term.is_stop_word:
        return re.escape(term.text)
    stem = commonprefix([normalize_token(term.text), *term.index_terms[:1]])  # noqa: RUF071
    typed_stem = term.text[: len(stem)]
    return rf"(?:{re.escape(stem)}|{re.escape(typed_stem)})\w*"


def split_at_matches(text: str, matches: Sequence[Match], start: int = 0, end: int | None = None) -> list[str]:
    """Split `text[start:end]` into alternating plain and matching fragments. The first and last are plain."""
    if end is None:
        end = len(text)
    offsets = [start]
    for match in matches:
        if not start <= match.start < end:
            continue
        overlaps_or_adjoins_previous = len(offsets) > 1 and match.start <= offsets[-1]
        if overlaps_or_adjoins_previous:
            offsets[-1] = min(max(offsets[-1], match.end), end)
        else:
            offsets += [match.start, min(match.end, end)]
    return [text[fragment_start:fragment_end] for fragment_start, fragment_end in pairwise([*offsets, end])]
