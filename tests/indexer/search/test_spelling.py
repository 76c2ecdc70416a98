"""Spelling variants, spelling correction and completion, on both backends."""

import re

import pytest

from tests.support.factories import make_html, make_pdf, make_random_text

TEXTS = {
    "wifi": "Join the Wi-Fi here",
    "mail": "Send an e-mail",
    "node": "Built with Node.js today",
    "covid": "Rules on COVID-19",
    "usa": "Made in the U.S.A. since then",
    "name": "Ask O’Connor",
    "signup": "The signup form",
    "gpus": "Two GPUs and nine SKUs",
    "cpu": "One CPU",
    "amount": "It costs 25,000 a year",
    "price": "Pay $1,722.50 now",
    "plain_price": "The bill was 73904.75 then",
    "plain": "It holds 48500 seats",
    "phone": "Call 555.010.4477 now",
    "arrow": "Write data->>'key' for text",
    "walrus": "Write (n := 3) to assign",
    "rocket": "We launch 🚀 soon",
    "on": "log on page",
    "off": "log off page",
    "dump": "Run pg_dump to raise max_connections",
    "leaf": "About photosynthesis in leaves",
    "worry": "Do not worry if many clients wait",
    "path": "Call os.path.join, or pass a parameter to os.pardir. See os.path too",
    "loop": f"A loop is one thing. {make_random_text(1, 60)}. Write a for loop to repeat it. {make_random_text(2, 60)}",
    "hospital": "مستشفى ۱۴۰۲",
}
FILES = {
    f"t{number}.html": make_html(f"Note {make_random_text(name, 1)}", f"<p>{text}</p>")
    for number, (name, text) in enumerate(TEXTS.items())
}
TEXT_NAMES_BY_URL = {f"t{number}.html": name for number, name in enumerate(TEXTS)}
FILES |= {
    "footnote.html": make_html("Ice", "<p>The glacier<sup>3</sup> melts on the 4<sup>th</sup></p>"),
    "ruby.html": make_html("Old", "<ruby><rb>京<rt>きょう<rb>都<rt>と</ruby>"),
    "image.html": make_html(
        "Bird",
        '<p>See <img src="a.png" alt="A kingfisher diving"></p>',
        '<meta name="description" content="Riverside walks">',
    ),
    "tagged.md": "---\ntitle: Bread\ntags: [sourdough, baking]\n---\nFlour and water.",
    "Contracts/budget-forecast.pdf": make_pdf(["Next year looks fine"]),
    "admissions/fees.html": make_html("Fees", "Our fees"),
    "admin/staff.html": make_html("Staff", "Our staff"),
    "de.html": make_html(
        "Post", "<p>Die Rechnungen für Ihre Hausratversicherung werden am Ende des Monats verschickt.</p>"
    ),
    "leads.html": make_html("Sales", "<p>The lead is followed up by the team that is on duty.</p>"),
}


@pytest.fixture(scope="module")
def site(new_collection):
    return new_collection().index_files(FILES)


def search_names(site, query, correct="false", **parameters):
    """Return each hit's key in TEXTS, or else its URL."""
    return [TEXT_NAMES_BY_URL.get(url, url) for url in site.search_urls(query, correct=correct, **parameters)]


@pytest.mark.parametrize(
    ("query", "expected_name"),
    [
        ("wifi", "wifi"),
        ("email", "mail"),
        ("nodejs", "node"),
        ("covid19", "covid"),
        ("usa", "usa"),
        ("oconnor", "name"),
        ("sign-up", "signup"),
        ("gpu", "gpus"),
        ("sku", "gpus"),
        ("cpus", "cpu"),
        ("25000", "amount"),
        ("48,500", "plain"),
        ("1722.50", "price"),
        ("73,904.75", "plain_price"),
        ("4477", "phone"),
        ("555-010-4477", "phone"),
        ("->>", "arrow"),
        (":=", "walrus"),
        ('":="', "walrus"),
        ("🚀", "rocket"),
        ("glacier", "footnote.html"),
        ("4th", "footnote.html"),
        ("京都", "ruby.html"),
        ("kingfisher", "image.html"),
        ("riverside", "image.html"),
        ("sourdough", "tagged.md"),
        ("budget", "Contracts/budget-forecast.pdf"),
        ("contracts", "Contracts/budget-forecast.pdf"),
        ("مستشفي", "hospital"),
        ("1402", "hospital"),
        ("Rechnung", "de.html"),
        ("versicherung", "de.html"),
    ],
)
def test_spelling_variant_finds_page(site, query, expected_name):
    assert search_names(site, query) == [expected_name]


@pytest.mark.parametrize(
    ("query", "expected_highlight"),
    [
        ("wifi", "Wi-Fi"),
        ("->>", "-&gt;&gt;"),
        ("25000", "25,000"),
        ("1722.50", "1,722.50"),
        ("Rechnung", "Rechnungen"),
        ("sign-up", "signup"),
    ],
)
def test_snippet_highlights_the_spelling_in_the_page(site, query, expected_highlight):
    assert f"<mark>{expected_highlight}</mark>" in site.get("/search", q=query).text


def test_stems_do_not_match_across_languages(site):
    assert search_names(site, "leader") == []  # Its German stem is "lead".


def test_cosine_ignores_spelling_variants(site):
    assert search_names(site, "wifi", rank="cosine") == []
    assert site.search_hits("wifi")[0]["cosine"] == 0


def test_undeclared_language_of_collection_is_detected(collection):
    assert collection.index_files({"a.html": FILES["de.html"]}).search_urls("Rechnung", correct="false") == ["a.html"]


def test_description_shared_by_all_pages_is_not_indexed(collection):
    head = '<meta name="description" content="Riverside walks">'
    files = {f"{number}.html": make_html(number, make_random_text(number, 9), head) for number in range(5)}
    assert collection.index_files(files).search_urls("riverside") == []


@pytest.mark.parametrize("stop_word", ["on", "off"])
def test_stop_word_distinguishes_two_phrases(site, stop_word):
    assert search_names(site, f"log {stop_word}")[0] == stop_word


@pytest.mark.parametrize(
    ("query", "expected_correction", "expected_name"),
    [
        ("pg_dmup", "pg_dump", "dump"),
        ("max_conections", "max_connections", "dump"),
        ("photosynth", "photosynthesis", "leaf"),
    ],
)
def test_query_with_typo_is_run_as_corrected(site, query, expected_correction, expected_name):
    response = site.search(query)
    assert response["query"] == query
    assert response["corrected"] == expected_correction
    assert response["suggestion"] == expected_correction
    assert search_names(site, query, correct="true") == [expected_name]
    assert site.search(query, correct="false")["corrected"] is None


def test_corrected_page_links_to_the_original_query(site):
    link = re.search(r'Search instead for <a href="([^"]+)">photosynth<', site.get("/search", q="photosynth").text)[1]
    assert "No page matches" in site.get(link.replace("&amp;", "&")).text


@pytest.mark.parametrize("query", ["sorry, too many clients", "sorry", '"photosynth"', "xqzvb", "48501", "log -ofg"])
def test_low_confidence_correction_is_not_run(site, query):
    assert site.search(query)["corrected"] is None


def test_dictionary_word_gets_no_suggestion_if_query_has_hits(site):
    assert site.search("sorry, too many clients")["suggestion"] is None


def test_error_message_is_rerun_without_quoted_values(site):
    assert search_names(site, 'ERROR: many clients wait on "db7.example"', correct="true")[0] == "worry"
    assert search_names(site, 'many clients wait "on the roof"', correct="true") == []


@pytest.mark.parametrize(
    ("prefix", "expected_completions"),
    [
        ("os.pa", ["os.path", "os.pardir"]),
        ("fees site:adm", ["fees site:admissions"]),
        ("type:p", ["type:pdf"]),
        ("os.ki", []),
    ],
)
def test_completions_come_from_the_index(site, prefix, expected_completions):
    assert site.get("/api/suggest", q=prefix).json[1] == expected_completions


def test_phrase_snippet_highlights_stop_words(site):
    assert "Write a <mark>for</mark> <mark>loop</mark> to" in site.get("/search", q='"for loop"').text
