"""A page is scored by its best section, and its link opens there."""

import pytest

from indexer.analysis.headings import extract_heading_names
from tests.support.factories import make_html, make_pdf, make_random_text


def make_paragraph(seed, subject):
    return f"<p>This is a part of the text that tells of {subject}, and of the {make_random_text(seed, 12)}.</p>"


def make_sections(subjects_by_heading):
    return "".join(
        f'<h2 id="{heading.lower()}">{heading}</h2>{make_paragraph(heading, subject)}'
        for heading, subject in subjects_by_heading.items()
    )


@pytest.fixture(scope="module")
def manual(new_collection):
    definitions = "".join(
        f'<dt id="{name}">{name}(items)</dt><dd>{make_paragraph(name, "items")}</dd>' for name in ("map", "zip")
    )
    rows = "".join(
        f'<tr><td><a id="f-{name}"></a><code>{name}</code> (x)<td>{make_random_text(name, 9)}'
        for name in ("lo_sum", "hi_sum")
    )
    functions_body = f"<h1>Functions</h1>{make_paragraph(0, 'calls')}<dl>{definitions}</dl><table>{rows}</table>"
    settings_body = (
        f'<p>{make_random_text(2, 30)}<a name="pace"></a><p><b>SET kiln_pace;</b>{make_paragraph(3, "speed")}'
    )
    boat_sections = {"Hulls": "oak"} | {f"Sails{number}": "canvas" for number in range(6)}
    files = {
        "functions.html": make_html("Functions", functions_body),
        "uses.html": make_html("Recipes", make_paragraph(1, "zip, zip and zip with hi_sum") * 3),
        "scattered.html": make_html("Garden", make_sections({"Frost": "frost", "Pears": "pears"})),
        "together.html": make_html(
            "Orchard", make_sections({"Soil": "loam", "Spring": "pears that are hurt by a frost"})
        ),
        "boats.html": make_html("Boats", make_sections(boat_sections)),
        "old.html": make_html("Settings", settings_body),
        "report.pdf": make_pdf(["The first leaf", "Tides are high"]),
    }
    return new_collection().index_files(files)


@pytest.mark.parametrize(
    ("query", "expected_link", "expected_section"),
    [
        ("zip", "functions.html#zip", "zip(items)"),
        ("hi_sum", "functions.html#f-hi_sum", "hi_sum (x)"),
        ("kiln_pace", "old.html#pace", "SET kiln_pace;"),
        ("pears frost", "together.html#spring", "Spring"),
        ("functions", "functions.html", None),
        ("tides", "report.pdf#page=2", "Page 2"),
    ],
)
def test_top_hit_links_to_its_best_section(manual, query, expected_link, expected_section):
    top_hit = manual.search_hits(query)[0]
    assert top_hit["link"].partition("site/")[2] == expected_link
    assert top_hit["section"] == expected_section


def test_hit_lists_up_to_three_more_matching_sections(manual):
    (hit,) = manual.search_hits("canvas")
    assert hit["section"] == "Sails0"
    assert [section["heading"] for section in hit["sections"]] == ["Sails1", "Sails2", "Sails3"]
    assert hit["sections"][0]["link"].endswith("#sails1")
    assert '#sails3">Sails3</a>' in manual.get("/search", q="canvas").text
    assert manual.search_hits("oak")[0]["sections"] == []


def test_linked_definition_outranks_unlinked_definition(collection):
    files = {}
    for name in "ab":
        body = f'{make_paragraph(0, "calls")}<dl><dt id="zip">zip()<dd>Pairs up {name}</dl>'
        files[f"{name}.html"] = make_html(name, body)
    for number in range(3):
        body = f'{make_paragraph(number, "it")}<p>See <a href="b.html#zip">this</a> too'
        files[f"c{number}.html"] = make_html(f"C{number}", body)
    assert collection.index_files(files).search_urls("zip") == ["b.html", "a.html"]


def test_article_outranks_release_notes_link_list_and_source_listing(collection):
    files = {
        f"a{number}.html": make_html(f"Changes in 1.{number}", make_paragraph(number, "the damper, a damper"))
        for number in range(5)
    }
    files["b.html"] = make_html("Everything", '<a href="z.html">damper</a> <a href="z.html#a">damper</a>')
    files["c.html"] = make_html("Source", f"<pre>damper(damper); {make_random_text(8, 15).replace(' ', '(); ')}</pre>")
    files["z.html"] = make_html("Airflow", make_paragraph(9, "the damper"))
    assert collection.index_files(files).search_urls("damper")[0] == "z.html"


@pytest.mark.parametrize(
    ("heading", "expected_names"),
    [
        ("class json.JSONDecoder(*, strict)", ("class json jsondecoder", "json jsondecoder", "jsondecoder")),
        ("9.9.2. date_trunc", ("date_trunc",) * 3),
        ("work_mem (integer)", ("work_mem",) * 3),
        ("Table 4.1. Foreign Keys", ("foreign keys", "", "")),
    ],
)
def test_heading_yields_full_text_defined_name_and_last_word(heading, expected_names):
    assert extract_heading_names(heading) == expected_names
