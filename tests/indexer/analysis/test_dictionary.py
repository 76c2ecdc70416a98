"""The spelling dictionaries."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

from spellchecker import WordFrequency

from indexer.analysis.dictionary import is_dictionary_word


def test_concurrent_lookups_load_the_dictionary_once():
    language = "lv"  # No other test loads this one.
    with (
        patch.object(WordFrequency, "load_json", autospec=True, side_effect=WordFrequency.load_json) as load_json,
        ThreadPoolExecutor(4) as executor,
    ):
        results = list(executor.map(is_dictionary_word, ["Un", "qqqx"] * 2, [language] * 4))
    assert results == [True, False] * 2
    assert load_json.call_count == 1
