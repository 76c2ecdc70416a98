"""Texts as arrays of word ids."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from indexer.analysis import lexicon
from indexer.analysis.analyzer import get_analyzer
from indexer.analysis.tokens import Tokens

ENGLISH = get_analyzer("en")
GERMAN = ENGLISH.get_page_analyzer("de")


def extract_terms_through_cache(text_pair):
    tokens = Tokens.from_texts(text_pair, [ENGLISH, GERMAN])
    return [tokens.lexicon.terms[term_id] for term_id in tokens.lexicon.word_term_ids[tokens.word_ids].tolist()]


@pytest.mark.parametrize("cache_size", [50, 100_000])
def test_terms_do_not_depend_on_cache_state_across_threads(monkeypatch, cache_size):
    monkeypatch.setattr(lexicon, "MAX_CACHED_WORDS", cache_size)
    rng = random.Random(cache_size)
    words = ["".join(rng.choices("abcdeABC", k=4)) + rng.choice(["ing", "en", "s", "_x"]) for _ in range(3000)]
    text_pairs = [[" ".join(rng.choices(words, k=200)) for _ in range(2)] for _ in range(200)]
    with ThreadPoolExecutor(4) as executor:
        actual = list(executor.map(extract_terms_through_cache, text_pairs))
    assert actual == [ENGLISH.extract_terms(first) + GERMAN.extract_terms(second) for first, second in text_pairs]
