"""Context-free features of a word: its role in a phrase, its script and case, and the topic weight of its term."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from indexer.analysis.analyzer import Analyzer, is_bigram, is_unspaced, normalize_token
from indexer.analysis.stopwords import (
    DETERMINERS,
    LABEL_CONNECTOR_WORDS,
    PAGE_META_WORDS,
    UNSPACED_PARTICLES,
    WEAK_LABEL_WORDS,
    get_stop_words,
)

Value = TypeVar("Value")


@dataclass(frozen=True)
class WordFeatureConfig:
    """The parameters of the word-level heuristics."""

    # The topic weight of the terms of WEAK_LABEL_WORDS and PAGE_META_WORDS.
    generic_term_weight: float = 0.3
    # A word of at least this length with one of these suffixes is classified as an English participle or adverb.
    min_modifier_length: int = 5
    modifier_suffixes: tuple[str, ...] = ("ed", "ally", "ely", "tly", "sly")


WORD_FEATURE_CONFIG = WordFeatureConfig()


class PhraseRole(IntEnum):
    """The role that a word can have in a phrase, from the most restricted to the least."""

    NONE = 0  # never part of a phrase
    CONNECTOR = 1  # only between other words, such as "of"
    LETTER = 2  # only when attached to a neighbor, as in I/O and e-mail
    PAGE_META = 3  # one of PAGE_META_WORDS
    CODE = 4  # an identifier with an underscore
    MODIFIER = 5  # a possessive, participle or adverb, which makes a poor last word
    CONTENT = 6


class WordFeatures(NamedTuple, Generic[Value]):
    """The features of one word as small integers, or of many words as arrays of shape (word_count,)."""

    role: Value  # a PhraseRole
    is_unspaced: Value
    is_bigram: Value
    is_intra_word_bigram: Value  # a bigram inside a run of katakana, Hangul or Thai, which is all one word
    is_determiner: Value
    is_the: Value
    is_capitalized: Value
    is_lower_case: Value


_ROLES_BY_TOKEN = {
    **dict.fromkeys(PAGE_META_WORDS, PhraseRole.PAGE_META),
    **dict.fromkeys(WEAK_LABEL_WORDS, PhraseRole.NONE),
    **dict.fromkeys(LABEL_CONNECTOR_WORDS, PhraseRole.CONNECTOR),
}


def compute_word_features(word: str, normalized_token: str) -> WordFeatures[int]:
    """Return the features of `word`, whose normalized form is `normalized_token`."""
    is_unspaced_word = is_unspaced(word)
    if is_unspaced_word:
        is_function_character = word[0] in UNSPACED_PARTICLES or _is_hiragana(word[0])
        role = PhraseRole.NONE if is_function_character else PhraseRole.CONTENT
    else:
        role = _classify_token(normalized_token)
        if word.endswith(("'s", "’s")):
            role = min(role, PhraseRole.MODIFIER)
    is_bigram_word = is_bigram(word)
    is_intra_word_bigram = is_bigram_word and all(map(_is_katakana_hangul_or_thai, word))
    is_determiner = normalized_token in DETERMINERS
    is_the = word == "the"
    return WordFeatures(
        role,
        is_unspaced_word,
        is_bigram_word,
        is_intra_word_bigram,
        is_determiner,
        is_the,
        word.istitle(),
        word.islower(),
    )


def _is_hiragana(character: str) -> bool:
    return "ぁ" <= character <= "ゖ"


def _is_katakana_hangul_or_thai(character: str) -> bool:
    return "ァ" <= character <= "ー" or "가" <= character <= "힣" or "ก" <= character <= "๎"


def _classify_token(token: str) -> PhraseRole:
    """Return the role of a normalized `token` in a spaced script."""
    if not token.isalpha():
        if token[0].isdigit() or token[-1] == "_":
            return PhraseRole.NONE
        return PhraseRole.CODE if "_" in token else PhraseRole.CONTENT
    if len(token) == 1:
        return PhraseRole.LETTER
    if token in _ROLES_BY_TOKEN:
        return _ROLES_BY_TOKEN[token]
    is_modifier = (
        len(token) >= WORD_FEATURE_CONFIG.min_modifier_length
        and token.endswith(WORD_FEATURE_CONFIG.modifier_suffixes)
        and not token.endswith("eed")  # as in "speed"
    )
    return PhraseRole.MODIFIER if is_modifier else PhraseRole.CONTENT


def compute_topic_weight(term: str, analyzer: Analyzer) -> float:
    """Return how well `term` distinguishes topics, from 0 for a stop word, number or single character to 1."""
    language, _, stem = term.rpartition(":")
    if len(stem) < 2 or stem[0].isdigit():
        return 0
    return _build_reduced_topic_weights(analyzer, language).get(term, 1)


@cache
def _build_reduced_topic_weights(collection_analyzer: Analyzer, language: str) -> dict[str, float]:
    """Return the topic weights that are less than 1, by term, for a page in `language`."""
    analyzer = collection_analyzer.get_page_analyzer(language)

    def stem_words(words: frozenset[str]) -> list[str]:
        return analyzer.stem_tokens(list(map(normalize_token, words)))

    generic_terms = stem_words(WEAK_LABEL_WORDS | PAGE_META_WORDS)
    stop_terms = stem_words(get_stop_words(analyzer.language) | get_stop_words("en"))
    return dict.fromkeys(generic_terms, WORD_FEATURE_CONFIG.generic_term_weight) | dict.fromkeys(stop_terms, 0)
