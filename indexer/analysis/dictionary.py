"""Word lookup in the general-purpose dictionaries of pyspellchecker."""

import threading
from functools import cache

# Without this lock, each concurrent request to a new server would load its own copy of a dictionary.
_load_lock = threading.Lock()


def is_dictionary_word(word: str, language: str) -> bool:
    """Return whether `word` is in the dictionary of `language`. Return False if `language` has no dictionary."""
    with _load_lock:
        return word.lower() in _load_word_frequencies(language)


@cache
def _load_word_frequencies(language: str) -> dict[str, int]:
    """Return the frequency of each word in the dictionary of `language`, or {} if it has no dictionary."""
    from spellchecker import SpellChecker

    if language not in SpellChecker.languages():
        return {}
    return SpellChecker(language).word_frequency.dictionary
