"""Text cleanup, tokenization, normalization and stemming, shared by indexing, queries, snippets and labeling.

A *word* is the text at one position. Its *normalized token* has no case or accents, and its *term* is the stem of that
token. An identifier such as `getElementById` also has a token and a term for each *subword*, at the same position.
In an *unspaced* script (Chinese, Japanese, Korean or Thai), each character is a position, and its word is the bigram
that starts there.
"""

import re
import sys
import threading
import unicodedata
from array import array
from collections.abc import Iterable, Iterator
from functools import cache

import regex
import Stemmer

from indexer.analysis.languages import SNOWBALL_STEMMERS
from indexer.analysis.stopwords import get_stop_words

MAX_TERM_LENGTH = 80  # characters
MAX_BLOCK_LENGTH = 100_000  # characters

# Thai, Hangul, kana and CJK ideographs, in code point order.
_UNSPACED_RANGES = (
    "\u0e01-\u0e4e\u1100-\u11ff\u3005-\u3007\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u4dbf\u4e00-\u9fff"
    "\uac00-\ud7a3\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
)
_FIRST_UNSPACED_CHARACTER = _UNSPACED_RANGES[0]


def _build_spaced_word_ranges() -> str:
    """Return the word characters of spaced scripts, as ranges for a character class of `re`.

    The `\\w` of `re` lacks combining marks. That of `regex` has them, but `regex` matches more slowly.
    """
    basic_plane = array("H", range(0x10000)).tobytes().decode(f"utf-16-{sys.byteorder[0]}e", "ignore")
    runs = regex.findall(rf"(?V1)[\w--[{_UNSPACED_RANGES}\ufe00-\ufe0f\U00010000-\U0010ffff]]+", basic_plane)
    return "".join(f"{run[0]}-{run[-1]}" for run in runs) + "\U00010000-\U0001efff"


_SPACED_WORD_PATTERN = rf"""[{_build_spaced_word_ranges()}]++
    (?: ['’](?i:s|t|d|m|re|ve|ll)\b       # dean's, but not l'école
      | \.(?<=\d\.)\d++(?:\.\d++)*+       # 4.12.1
      | \+(?<=[A-Za-z]\+)\+(?![A-Za-z+])  # C++
      | \#(?<=\b[A-Za-z]\#)(?!\w)         # C#
      | )"""
_WORD = re.compile(f"({_SPACED_WORD_PATTERN}|[{_UNSPACED_RANGES}])", re.VERBOSE)
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED_RANGES}]")
_SUBWORD = regex.compile(
    r"\d+(?:\.\d+)+"  # a version number
    r"|\p{Lu}{2,}s?\d*(?![\p{Ll}.])"  # an acronym
    r"|\p{Lu}?[^\W_\d\p{Lu}]+(?:\d++(?!\.))?"  # a lowercase or capitalized word
    r"|\p{Lu}+(?:\d++(?!\.))?"  # other capitals
    r"|\d+"
)
# Only the diacritics that users omit in queries. In Indic scripts and kana, a mark makes a different word.
_OPTIONAL_DIACRITICS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Hebrew}\p{Arabic}е])\p{Mn}+")
# Equivalences that Unicode normalization does not cover.
_CHARACTER_REPLACEMENTS = str.maketrans(
    {"’": "'", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}
    | {"ى": "ي", "ی": "ي", "ک": "ك", "ـ": ""}  # Arabic and Persian keyboards differ in these.
    | {digit: str(int(digit)) for digit in map(chr, range(0x660, 0x1100)) if digit.isdecimal()}
)
_WHITESPACE = re.compile(r"\s")
_NON_WORD_CHARACTER = regex.compile(r"\W")
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_HEX_DIGEST = re.compile(r"(?=.*\d)(?:[0-9a-f]{12,}|[0-9A-F]{12,})")
_IDEOGRAPHS = re.compile("[\u4e00-\u9fff]+")
_ANSI_COLOR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_INVISIBLE_CHARACTERS = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff\u202a-\u202e\ud800-\udfff¶]+"
)


def clean_text(text: str) -> str:
    """Return `text` in NFC, without ANSI color codes, control characters, soft hyphens and similar characters."""
    if "\x1b" in text:
        text = _ANSI_COLOR_CODE.sub("", text)
    return unicodedata.normalize("NFC", _INVISIBLE_CHARACTERS.sub("", text))


def to_single_line(text: str) -> str:
    """Return `text` cleaned and stripped, with each run of whitespace collapsed to one space."""
    return " ".join(clean_text(text).split())


def to_single_lines(texts: list[str]) -> list[str]:
    """Return one cleaned line, which may be empty, for each of `texts`. All are cleaned in one call, for speed."""
    if not texts:
        return []
    joined_lines = "\n".join([" ".join(text.split()) for text in texts])
    return [line.strip() for line in clean_text(joined_lines).split("\n")]


def to_text_blocks(texts: Iterable[str]) -> list[str]:
    """Return `texts` as cleaned, non-empty lines. A text that is longer than MAX_BLOCK_LENGTH becomes several."""
    blocks = []
    for text in texts:
        for passage in split_passages(text, MAX_BLOCK_LENGTH):
            if line := to_single_line(passage):
                blocks.append(line)
    return blocks


def split_passages(text: str, target_length: int) -> Iterator[str]:
    """Yield `text` in passages of one to two times `target_length` characters. The last one may be shorter.

    A passage ends at whitespace if possible, and otherwise at any non-word character.
    """
    start = 0
    while len(text) - start > target_length:
        min_end = start + target_length
        max_end = start + 2 * target_length
        boundary = _WHITESPACE.search(text, min_end, max_end) or _NON_WORD_CHARACTER.search(text, min_end, max_end)
        end = boundary.end() if boundary else max_end
        yield text[start:end]
        start = end
    yield text[start:]


def is_unspaced(word: str) -> bool:
    """Return whether `word` starts with a character of an unspaced script."""
    # The comparison rejects most words faster than the pattern does.
    return word >= _FIRST_UNSPACED_CHARACTER and _UNSPACED_CHARACTER.match(word) is not None


def is_bigram(word: str) -> bool:
    """Return whether `word` is two characters of an unspaced script."""
    return len(word) == 2 and is_unspaced(word)


def get_surface_form(word: str) -> str:
    """Return the text at the position of `word`. The second character of a bigram belongs to the next position."""
    return word[0] if is_bigram(word) else word


def split_words(text: str) -> tuple[list[str], list[str]]:
    """Tokenize `text`, and return `(words, separators)`.

    `separators[i]` is the text before `words[i]`, and one extra item is the text after the last word.
    """
    words_and_separators: list[str] = _WORD.split(text)
    words = words_and_separators[1::2]
    separators = words_and_separators[0::2]
    if not text.isascii() and _UNSPACED_CHARACTER.search(text):
        # Extend each unspaced character to a bigram if another follows directly.
        unspaced_characters = set(filter(is_unspaced, set(words)))
        for i in range(1, len(words)):
            if not separators[i] and words[i] in unspaced_characters and words[i - 1] in unspaced_characters:
                words[i - 1] += words[i]
    return words, separators


def normalize_token(word: str) -> str:
    """Return `word` truncated to MAX_TERM_LENGTH and case-folded, without accents or a possessive ending."""
    if word.isascii():
        return word[:MAX_TERM_LENGTH].lower().removesuffix("'s")
    if _IDEOGRAPHS.fullmatch(word):
        return word
    decomposed = unicodedata.normalize("NFKD", word[:MAX_TERM_LENGTH]).casefold()
    unaccented = unicodedata.normalize("NFC", _OPTIONAL_DIACRITICS.sub("", decomposed))
    token = unaccented.translate(_CHARACTER_REPLACEMENTS).replace(" ", "").removesuffix("'s")
    return token or word


def normalize_text(text: str) -> str:
    """Return the normalized tokens of `text` joined by spaces. Queries and titles are compared in this form."""
    words, _ = split_words(text)
    return " ".join(map(normalize_token, words))


def split_subwords(word: str) -> list[str]:
    """Return the normalized subwords of an identifier, or the first character of a bigram.

    An ordinary word or a hexadecimal digest has no subwords.
    """
    if word.isalpha() and (word.islower() or word.istitle() or word.isupper()):
        return []
    if is_unspaced(word):
        return [normalize_token(word[0])] if len(word) > 1 else []
    identifier = word[:MAX_TERM_LENGTH].partition("'")[0].partition("’")[0]
    if len(identifier.rstrip("+#")) < 2 or _HEX_DIGEST.fullmatch(identifier):
        return []
    subwords: list[str] = _SUBWORD.findall(identifier)
    if subwords == [identifier]:
        return []
    return [normalize_token(subword) for subword in subwords]


class Analyzer:
    """The language-specific part of analysis: the stemmer and the stop words of `language`.

    On a page that is not in the collection's main language, terms have a `language_prefix`, as in `de:haus`, so that
    stems of different languages never collide. A query word has one term for `language` and one for each of
    `other_languages`.
    """

    def __init__(self, language: str, other_languages: tuple[str, ...] = (), language_prefix: str = "") -> None:
        self.language = language
        self.language_prefix = language_prefix
        self.stop_words = frozenset(map(normalize_token, get_stop_words(language)))
        self._thread_state = threading.local()
        # This analyzer, followed by one for each other stemmer that the collection uses.
        self.all_analyzers = tuple(dict.fromkeys([self, *map(self.get_page_analyzer, other_languages)]))

    def get_page_analyzer(self, language: str) -> "Analyzer":
        """Return the analyzer for a page in `language`: this one if that is empty or has the same stemmer."""
        if not language or SNOWBALL_STEMMERS[language] == SNOWBALL_STEMMERS[self.language]:
            return self
        if SNOWBALL_STEMMERS[language] == "english":
            return _get_prefixing_analyzer("en")
        return _get_prefixing_analyzer(language)

    def stem_tokens(self, tokens: list[str]) -> list[str]:
        """Return the term of each of the normalized `tokens`. Identifiers and numbers are not changed."""
        if not hasattr(self._thread_state, "stemmer"):
            # A stemmer is not thread-safe. The second argument disables its cache.
            self._thread_state.stemmer = Stemmer.Stemmer(SNOWBALL_STEMMERS[self.language], 0)
        stems = self._thread_state.stemmer.stemWords(tokens)
        terms = [token if "_" in token or not stem else stem for token, stem in zip(tokens, stems, strict=True)]
        prefix = self.language_prefix
        if not prefix:
            return terms
        return [prefix + term if _LETTERS.fullmatch(term) and not is_unspaced(term) else term for term in terms]

    def stem_in_all_languages(self, tokens: list[str]) -> tuple[str, ...]:
        """Return the unique terms of the normalized `tokens` in every language of the collection."""
        terms = []
        for analyzer in self.all_analyzers:
            terms += analyzer.stem_tokens(tokens)
        return tuple(dict.fromkeys(terms))

    def extract_terms(self, text: str) -> list[str]:
        """Return the term of each word in `text`, without the terms of subwords."""
        words, _ = split_words(clean_text(text))
        return self.stem_tokens([normalize_token(word) for word in words])


def strip_language_prefix(term: str) -> str:
    """Return `term` without a language prefix such as `de:`."""
    return term.rpartition(":")[2]


@cache
def get_analyzer(language: str, *other_languages: str) -> Analyzer:
    """Return the shared analyzer for a collection whose main language is `language`. Queries need `other_languages`."""
    return Analyzer(language, other_languages)


@cache
def _get_prefixing_analyzer(language: str) -> Analyzer:
    """Return the shared analyzer that adds the prefix of `language` to its terms."""
    return Analyzer(language, language_prefix=f"{language}:")
