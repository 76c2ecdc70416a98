"""Extraction of the phrases that are candidates for topic labels."""

from typing import NamedTuple

from indexer.analysis.analyzer import get_analyzer
from indexer.analysis.batch import AnalyzedBatch
from indexer.analysis.phrases import find_phrases, hash_heading_phrases
from indexer.models import Content, Page, Section


class Phrase(NamedTuple):
    phrase_id: int
    is_maximal: bool


def make_content(text, title=""):
    return Content(Page("a", title, title, "", "txt"), [Section(f"{text}\n")])


def extract_phrases(text):
    """Return each `Phrase` of `text`, by its surface form."""
    batch = AnalyzedBatch.from_contents([make_content(text)], get_analyzer("en"))
    occurrences = find_phrases(batch)
    tokens = batch.tokens
    starts = tokens.char_starts[occurrences.first_positions]
    ends = tokens.char_starts[occurrences.last_positions] + tokens.char_lengths[occurrences.last_positions]
    rows = zip(starts, ends, occurrences.phrase_ids.tolist(), occurrences.is_maximal, strict=True)
    return {batch.text[start:end]: Phrase(phrase_id, is_maximal) for start, end, phrase_id, is_maximal in rows}


def test_stop_word_occurs_only_inside_a_phrase():
    phrases = extract_phrases("We walked to the school of music in the rain.")
    assert "school of music" in phrases
    for phrase in phrases:
        words = phrase.split()
        assert {words[0], words[-1]}.isdisjoint({"the", "of", "in", "to"})


def test_phrase_does_not_cross_sentence_or_block_boundary():
    phrases = extract_phrases("Bring the parking permit. Visitor lots\nTide tables")
    assert "parking permit" in phrases
    assert phrases.keys().isdisjoint({"permit Visitor", "permit. Visitor", "lots Tide"})


def test_singular_and_plural_have_the_same_phrase_id():
    phrase_id = extract_phrases("a parking permit")["parking permit"].phrase_id
    assert extract_phrases("Parking Permits")["Parking Permits"].phrase_id == phrase_id
    assert extract_phrases("a permit parking")["permit"].phrase_id != phrase_id


def test_heading_phrases_include_title_and_exclude_body():
    content = make_content("They hang by the harbour office.", "Tide tables")
    heading_hashes = hash_heading_phrases([content], get_analyzer("en"))
    phrases = extract_phrases("tide tables. harbour office")
    assert phrases["tide tables"].phrase_id % 2**32 in heading_hashes
    assert phrases["harbour office"].phrase_id % 2**32 not in heading_hashes


def test_fragment_of_longer_phrase_is_not_maximal():
    phrases = extract_phrases("It is in the virtual memory manager, of course.")
    assert phrases["virtual memory manager"].is_maximal
    assert not phrases["virtual memory"].is_maximal
