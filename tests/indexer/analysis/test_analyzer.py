"""Tokenization, normalization, stemming and language detection."""

import pytest
from hypothesis import given, strategies

from indexer.analysis.analyzer import (
    clean_text,
    get_analyzer,
    get_surface_form,
    normalize_token,
    split_passages,
    split_subwords,
    split_words,
)
from indexer.analysis.language_detection import detect_text_language

NORWEGIAN_TEXT = (
    "Dette er en tekst på norsk om hvordan vi kan lage mat til hele familien uten å bruke for mye tid. "
    "Jeg har ikke noe å si om hva de gjør når de kommer hjem, men noen av dem blir nok veldig sultne."
)


@pytest.mark.parametrize(
    ("text", "expected_words"),
    [
        ("The dean's list.", ["The", "dean's", "list"]),
        ("l'école", ["l", "école"]),
        ("C++ or C# 4.12.1", ["C++", "or", "C#", "4.12.1"]),
        ("os.path, pg_dump", ["os", "path", "pg_dump"]),
        ("東京都", ["東京", "京都", "都"]),
    ],
)
def test_text_is_split_into_words(text, expected_words):
    words, _ = split_words(text)
    assert words == expected_words


@given(strategies.text())
def test_words_and_gaps_reconstruct_the_text(text):
    words, gaps = split_words(text)
    assert gaps[0] + "".join(get_surface_form(word) + gap for word, gap in zip(words, gaps[1:], strict=True)) == text


@pytest.mark.parametrize(
    ("word", "expected_token"), [("Café", "cafe"), ("STRAßE", "strasse"), ("Dean’s", "dean"), ("が", "が")]
)
def test_normalization_removes_case_accents_and_possessives(word, expected_token):
    assert normalize_token(word) == expected_token


@pytest.mark.parametrize(
    ("word", "expected_subwords"),
    [
        ("pg_dump", ["pg", "dump"]),
        ("HTTPServer", ["http", "server"]),
        ("getURLs", ["get", "urls"]),
        ("Ordinary", []),
        ("3f2a9c01d4e5b6", []),
    ],
)
def test_identifier_is_split_into_subwords(word, expected_subwords):
    assert split_subwords(word) == expected_subwords


def test_words_are_stemmed_by_language_and_identifiers_are_not():
    assert get_analyzer("en").extract_terms("Running max_connections") == ["run", "max_connections"]
    assert get_analyzer("de").extract_terms("Häuser") == get_analyzer("de").extract_terms("Haus")


def test_soft_hyphens_and_escape_sequences_are_removed():
    assert clean_text("hy\xadphen \x1b[31mred\x1b[0m") == "hyphen red"


def test_passages_cover_the_text_and_end_at_word_boundaries():
    text = "several words " * 100
    passages = list(split_passages(text, 100))
    assert "".join(passages) == text
    assert len(passages) > 10
    assert all(passage.endswith(" ") for passage in passages[:-1])


@pytest.mark.parametrize(
    ("text", "expected_code"), [(NORWEGIAN_TEXT, "no"), ("内存管理是操作系统的重要组成部分", "zh")]
)
def test_detected_language_is_mapped_to_our_code(text, expected_code):
    assert detect_text_language(text) == expected_code
