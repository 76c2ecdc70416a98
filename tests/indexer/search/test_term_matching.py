"""Term matching, snippets and suggestions for varied scripts and punctuation, on both backends."""

import re
import unicodedata

import pytest

from tests.support.factories import make_html, make_random_text

RECORDS = {
    "cpp": "class in C++",
    "sharp": "class in C#",
    "c": "class in C",
    "identifier": "set kiln_max_heat",
    "kiln": "the kiln lost heat at max load",
    "call": "call orchard.trees.pruneBranch()",
    "firmware": "Firmware 4.12.1, room B7",
    "older": "Firmware 4.1.12",
    "study": "part-time study at the dean’s office",
    "dessert": "crème brûlée",
    "decomposed": unicodedata.normalize("NFD", "crème brûlée tonight"),
    "library": "图书馆周末开放",
    "map": "地图下载",
    "it": {"title": "About IT", "text": "computers"},
    "out": "opt out form",
    "in": "opt in form",
    "notice": "Notice: lift closed",
    "plural": "universities and libraries",
    "short": {"title": "Parking", "text": make_random_text(1, 30)},
    "long": " ".join(f"parking {make_random_text(number, 165)}" for number in range(12)),
    "french": "l'école de Straße",
    "hindi": "हिन्दी भाषा",
}


@pytest.fixture(scope="module")
def mixed_collection(new_collection):
    return new_collection().index_records(RECORDS)


@pytest.mark.parametrize(
    ("query", "expected_urls"),
    [
        ("c++", "cpp"),
        ("c#", "sharp"),
        ("heat", "identifier kiln"),
        ("pruneBranch", "call"),
        ("PRUNEBRANCH", "call"),
        ("orchard.trees", "call"),
        ("branch", "call"),
        ("4.12.1", "firmware"),
        ("room b7", "firmware"),
        ("part time", "study"),
        ("part-time", "study"),
        ("dean's office?", "study"),
        ("creme brulee", "decomposed dessert"),
        ("图书馆", "library"),
        ("周末", "library"),
        ("图", "library map"),
        ('"图书馆"', "library"),
        ("about it", "it"),
        ('"opt out"', "out"),
        ("“opt out”", "out"),
        ("notice: lift", "notice"),
        ('"lift', "notice"),
        ("(lift", "notice"),
        ("NOT NOT lift", "notice"),
        ("lift AND", "notice"),
        ("~", ""),
        ("-", ""),
        ("", ""),
        ("ecole", "french"),
        ("STRASSE", "french"),
        ("हिन्दी", "hindi"),
        ("universit*", "plural"),
        ("kilnLost", "identifier kiln"),
        ("firmware -b7", "older"),
        ("title:parking", "short"),
        ('"opt i*"', "in"),
        ('"it computers"', ""),
    ],
)
def test_query_matches_expected_pages(mixed_collection, query, expected_urls):
    assert sorted(mixed_collection.search_urls(query)) == expected_urls.split()


@pytest.mark.parametrize(
    ("query", "expected_url"),
    [("c", "c"), ("kiln_max_heat", "identifier"), ("parking", "short"), ("kiln lost", "kiln")],
)
def test_best_match_ranks_first(mixed_collection, query, expected_url):
    assert mixed_collection.search_urls(query)[0] == expected_url


def test_snippet_keeps_accents_and_highlights_accented_words(mixed_collection):
    assert {hit["snippet"] for hit in mixed_collection.search_hits("creme")} == {"crème brûlée", "crème brûlée tonight"}
    assert "<mark>crème</mark> <mark>brûlée</mark>" in mixed_collection.get("/search", q="creme brulees").text
    assert "<mark>图书馆</mark>" in mixed_collection.get("/search", q='"图书馆"').text


def test_suggestion_is_a_word_and_never_a_stem(mixed_collection):
    assert mixed_collection.search("libraires")["suggestion"] == "libraries"
    assert mixed_collection.search('"libraires closed" -x')["suggestion"] == '"libraries closed" -x'
    assert mixed_collection.search("libraries")["suggestion"] is None
    assert mixed_collection.search("library")["suggestion"] is None


def test_completion_extends_the_last_word(mixed_collection):
    assert mixed_collection.get("/api/suggest", q="old Univ").json == ["old Univ", ["old universities"]]
    assert mixed_collection.get("/api/suggest", q="").json == ["", []]


def test_operators_can_be_disabled(mixed_collection):
    assert sorted(mixed_collection.search_urls("firmware -b7", operators="false")) == ["firmware", "older"]


def test_language_option_overrides_declared_language(collection):
    collection.index_files({"a.html": '<html lang="de-AT"><title>A</title>Die alten Häuser'})
    assert collection.search_urls("haus") == ["a.html"]
    collection.update(language="en")
    assert collection.search_urls("haus") == []


def test_snippet_is_the_best_passage_and_links_to_its_heading(collection):
    sections = [
        f'<h2 id="s{number}">Part {number}</h2><p>The otter {make_random_text(number, 200)}.</p>' for number in range(4)
    ]
    sections[2] += "<p>In the spring an otter digs its holt by the river, and stays there.</p>"
    (hit,) = collection.index_files({"a.html": make_html("Animals", "".join(sections))}).search_hits("otters holt")
    assert hit["snippet"].startswith("In the spring an otter digs its holt")
    assert hit["link"].endswith("#s2")


def test_identifier_is_highlighted_once(mixed_collection):
    assert "set kiln_max_heat" in [hit["snippet"] for hit in mixed_collection.search_hits("kiln*")]


@pytest.mark.parametrize(
    ("query", "expected_highlights"), [("lying", ["lying"]), ('"café of the year"', ["café", "of", "the", "year"])]
)
def test_exact_query_words_are_highlighted(collection, query, expected_highlights):
    collection.index_records({"a": "The café of the year is lying empty"})
    assert re.findall("<mark>(.*?)</mark>", collection.get("/search", q=query).text) == expected_highlights
