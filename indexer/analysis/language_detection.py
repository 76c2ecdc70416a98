"""Language detection for text that does not declare its language."""

from dataclasses import dataclass
from functools import cache

from turbohtml.detect import detect_language

from indexer.analysis.analyzer import get_analyzer, normalize_token, split_words
from indexer.analysis.languages import SNOWBALL_STEMMERS, to_language_code

LANGUAGE_SAMPLE_LENGTH = 2000  # characters


@dataclass(frozen=True)
class LanguageDetectionConfig:
    """The thresholds for accepting the detector's result."""

    min_confidence: float = 0.9
    # In the Latin script, at least this fraction of the words must be stop words of the detected language.
    min_stop_word_fraction: float = 0.1


LANGUAGE_DETECTION_CONFIG = LanguageDetectionConfig()


def detect_text_language(text: str) -> str:
    """Return the ISO 639-1 code of the language of `text`, or "" if that is uncertain or unsupported."""
    sample = text[:LANGUAGE_SAMPLE_LENGTH]
    detection = detect_language(sample)
    language = to_language_code(detection.name or "")
    if language not in SNOWBALL_STEMMERS or detection.confidence < LANGUAGE_DETECTION_CONFIG.min_confidence:
        return ""
    if detection.script != "Latin":
        return language

    # The detector reports high confidence even for a list of identifiers, so stop words must confirm its result.
    words, _ = split_words(sample)
    tokens = list(map(normalize_token, words))
    min_count = max(_count_stop_words(tokens, "en"), LANGUAGE_DETECTION_CONFIG.min_stop_word_fraction * len(tokens))
    return language if _count_stop_words(tokens, language) >= min_count else ""


def _count_stop_words(tokens: list[str], language: str) -> int:
    """Return how many of the normalized `tokens` are distinctive stop words of `language`."""
    stop_words = _get_distinctive_stop_words(language)
    return sum(map(stop_words.__contains__, tokens))


@cache
def _get_distinctive_stop_words(language: str) -> frozenset[str]:
    """Return the stop words of `language`, except single letters and those that it shares with English."""
    stop_words = get_analyzer(language).stop_words
    if language != "en":
        stop_words -= get_analyzer("en").stop_words
    return frozenset(word for word in stop_words if len(word) > 1)
