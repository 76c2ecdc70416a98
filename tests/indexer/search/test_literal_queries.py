"""Queries that hold options, SQL, abbreviations, ids and dates find the page that has them."""

from html import unescape

import pytest
from turbohtml import parse

from tests.support.factories import make_html

FILES = {
    "ls.html": make_html("Listing", "<p>To see hidden files, run <code>ls -la</code>.</p>"),
    "dump.html": make_html("Backups", "<pre>pg_dump -U ada -Fc shop</pre>"),
    "tar.html": make_html("Archives", "<pre>tar -xzf a.tgz</pre>"),
    "freezer.html": make_html("Freezer", "<p>Keep the samples at −80 °C.</p>"),
    "null.html": make_html("Comparisons", "<p>Write <code>price IS NOT NULL</code>.</p>"),
    "create.html": make_html("Tables", "<pre>CREATE TABLE IF NOT EXISTS shop</pre>"),
    "cafe.html": make_html("Cafe", "<p>Java coffee, and not tea, in an iced-coffee glass.</p>"),
    "code.html": make_html("Programming", "<p>Java classes</p>"),
    "search.html": make_html("Searching", "<p>To leave a word out, type tea -coffee.</p>"),
    "media.html": make_html("Media", "<p>We lend DVDs and print PDFs.</p>"),
    "informal.html": make_html("Informal", "<p>a few lcds</p>"),
    "parking.html": make_html("Parking", "<p>Parking: P1</p>"),
    "air.html": make_html("Air", "<p>The atmosphere of the earth is a layer of gases, and it is thin at the top.</p>"),
    "cash.html": make_html("Cash machines", "<p>There is one in the lobby, and it is open for all of the night.</p>"),
    "invoices.csv": "id,customer,note\nINV-4471,Okafor,kiln\nINV-4472,Miller,see INV-4471 and INV-4471\n",
    "events.csv": "name,date\nyearly,2019\nmonthly,2019-06\ndaily,2019-06-15\n",
}


@pytest.fixture(scope="module")
def manual(new_collection):
    return new_collection().index_files(FILES)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("ls -la", "ls.html"),
        ("pg_dump -Fc", "dump.html"),
        ("tar -xzf", "tar.html"),
        ("samples -80", "freezer.html"),
        ("IS NOT NULL", "null.html"),
        ("CREATE TABLE IF NOT EXISTS", "create.html"),
        ("ls -la -windows", "ls.html"),
    ],
)
def test_exclusion_that_a_page_has_as_written_is_searched_as_text(manual, query, expected):
    response = manual.search(query)
    assert response["hits"][0]["url"] == f"site/{expected}"
    assert "as text" in response["notes"][0]
    assert expected not in manual.search_urls(response["alternative"])


@pytest.mark.parametrize("query", ["java -coffee", "java NOT coffee", "java NOT tea"])
def test_other_exclusions_still_exclude(manual, query):
    response = manual.search(query)
    assert [hit["url"] for hit in response["hits"]] == ["site/code.html"]
    assert "left out" in response["notes"][0]
    assert "cafe.html" in manual.search_urls(response["alternative"])


def test_page_links_to_the_other_interpretation(manual):
    link = parse(manual.get("/search", q="ls -la").text).root.select_one(".note a")
    assert "No results" in unescape(manual.get(link.attr("href")).text)


@pytest.mark.parametrize(
    ("query", "expected"), [("pdf", "media.html"), ("dvd", "media.html"), ("lcd", "informal.html")]
)
def test_abbreviation_finds_its_plural(manual, query, expected):
    assert manual.search_urls(query, correct="false") == [expected]


@pytest.mark.parametrize("query", ["INV-4471", '"INV-4471"', "inv-4471"])
def test_record_is_first_for_its_id(manual, query):
    assert manual.search_urls(query)[0] == "INV-4471"


def test_every_page_has_a_language(manual):
    assert manual.search_urls("parking lang:en") == ["parking.html"]


def test_single_language_has_no_facet(manual):
    assert "lang" not in manual.search("the")["filters"]


def test_short_page_has_the_language_of_its_own_source(collection):
    collection.index_files({f"{number}.html": f'<html lang="en"><p>Page {number}</p>' for number in range(5)})
    german_site = collection.root / "de"
    german_site.mkdir()
    (german_site / "a.html").write_text('<html lang="de"><p>Der Hafen</p>')
    (german_site / "b.html").write_text("<p>Parkplatz P1</p>")
    collection.update(german_site)
    assert collection.search_urls("parkplatz lang:de") == ["de/b.html"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("date:2019", ["daily", "monthly", "yearly"]),
        ("after:2019-01-01 before:2020", ["daily", "monthly", "yearly"]),
        ("date:2019-01", []),
        ("date:2019-06", ["daily", "monthly"]),
        ("before:2019-06-20", ["daily"]),
    ],
)
def test_partial_date_passes_only_filters_that_cover_it(manual, query, expected):
    assert sorted(hit["title"] for hit in manual.search_hits(f"{query} type:csv")) == expected


@pytest.mark.parametrize(
    ("parameters", "expected_start"),
    [
        ({"q": "kiln after:20110"}, "q must give after"),
        ({"q": "kiln", "filter": "before:20110"}, "filter must give before"),
    ],
)
def test_number_that_is_not_a_date_is_rejected(manual, parameters, expected_start):
    assert manual.get("/api/search", 400, **parameters).json["error"].startswith(expected_start)


@pytest.mark.parametrize("rules", ['synonyms = [["atm", "cash machine"]]', '[pins]\natm = ["site/cash.html"]'])
def test_rules_apply_to_prefix_query_before_completion(manual, rules):
    assert sorted(manual.with_rules(rules).search_urls("atm", prefix="true")) == ["air.html", "cash.html"]
