"""Synonyms, pins, weights, hidden pages, banned labels and prefix queries, on both backends."""

import json

import pytest

from tests.support.factories import make_html, make_links, make_random_text
from tests.support.servers import run_command

RULES = """
synonyms = [["dorm", "residence hall"], ["pto", "vacation"]]
hide = ["*/DRAFTS/*"]
banned_names = ["grey seals"]

[pins]
"parking permit" = ["site/decals.html", "site/drafts/plan.html", "site/old/parking.html", "site/gone.html"]
"myparking" = ["site/decals.html"]

[weights]
"*/old/*" = 0.1
"""
FILES = {
    "halls.html": make_html("Housing", f"Each residence hall has a kitchen. {make_links('drafts/plan.html')}"),
    "town.html": make_html("Town", "The mayor's residence is beside the town hall."),
    "dorms.html": make_html("Rules", "Quiet hours in the dorms."),
    "leave.html": make_html("Leave", "Ask for vacation early."),
    "decals.html": make_html("Decals", "Stickers for your windscreen."),
    "parking.html": make_html("Where to leave a car", f"Parking needs a permit. {make_random_text(1, 30)}"),
    "old/parking.html": make_html("Parking", "Parking, parking and more parking."),
    "drafts/plan.html": make_html("Layoffs", f"Parking kitchens, zygomorphic. {make_links('../halls.html')}"),
    "drafts/copy.html": make_html("Leave", "Ask for vacation early."),
}
TOPIC_FILES = {
    f"{topic}{number}.html": make_html(
        make_random_text(f"{topic}{number}", 1),
        f"We saw the {topic} seals by the {context}. {make_random_text(number, 1)}",
    )
    for topic, context in (("grey", "beach colony"), ("wax", "brass letters"))
    for number in range(6)
}


@pytest.fixture(scope="module")
def without_rules(new_collection):
    return new_collection().index_files(FILES | TOPIC_FILES)


@pytest.fixture(scope="module")
def with_rules(without_rules):
    return without_rules.with_rules(RULES)


def assert_explanation_has(hit, component_name):
    assert sum(component["share"] for component in hit["explanation"]) == pytest.approx(hit["score"], abs=1e-4)
    assert any(component_name in component["name"] for component in hit["explanation"])


def test_synonym_expands_in_both_directions(with_rules, without_rules):
    assert without_rules.search_urls("dorms") == ["dorms.html"]
    assert sorted(with_rules.search_urls("Dorms")) == ["dorms.html", "halls.html"]
    assert "dorms.html" in with_rules.search_urls("residence halls")


def test_multiword_synonym_requires_full_phrase(with_rules):
    assert "dorms.html" not in with_rules.search_urls("residence")


def test_synonym_is_explained_and_highlighted(with_rules):
    (hit,) = with_rules.search_hits("PTO", explain="true")
    assert hit["url"] == "site/leave.html"
    assert_explanation_has(hit, "rule: or vacation")
    assert "<mark>residence</mark> <mark>hall</mark>" in with_rules.get("/search", q="dorm").text


@pytest.mark.parametrize("rank", ["vector", "cosine", "pagerank"])
def test_pinned_pages_rank_first_in_order_even_without_query_terms(with_rules, rank):
    hits = with_rules.search_hits("Parking Permits", rank=rank, explain="true")
    assert [hit["url"] for hit in hits] == ["site/decals.html", "site/old/parking.html", "site/parking.html"]
    assert [hit["pinned"] for hit in hits] == [True, True, False]
    assert_explanation_has(hits[0], "Rule: pinned")
    assert hits[0]["score"] > hits[1]["score"] > hits[2]["score"]
    assert with_rules.search_urls("parking permit", rank=rank, per_page=2, page=2) == ["parking.html"]
    assert with_rules.search_urls("myparking", rank=rank) == ["decals.html"]


def test_pins_obey_filters(with_rules):
    assert with_rules.search_urls("parking permit", site="site/old") == ["old/parking.html"]


def test_pin_requires_the_whole_query(with_rules):
    assert "decals.html" not in with_rules.search_urls("parking")


def test_sorting_by_date_disables_pins(with_rules):
    assert sorted(with_rules.search_urls("parking permit", sort="newest")) == ["old/parking.html", "parking.html"]


def test_weight_multiplies_score(with_rules, without_rules):
    original_hit = without_rules.search_hits("parking")[0]
    weighted_hit = with_rules.search_hits("parking", explain="true")[-1]
    assert original_hit["url"] == "site/old/parking.html"
    assert weighted_hit["url"] == "site/old/parking.html"
    assert_explanation_has(weighted_hit, "Rule: its URL's weight")
    assert weighted_hit["score"] == pytest.approx(0.1 * original_hit["score"], 0.01)


@pytest.mark.parametrize(
    "path",
    [
        "/api/search?q=parking",
        "/api/search?q=vacation",
        "/api/search?q=kitchen&rank=hubs",
        "/api/search?q=zygomorfic",
        "/api/search?q=zygo&prefix=true",
        "/api/suggest?q=zyg",
        "/api/suggest?q=site:dr",
        "/api/similar?url=site/halls.html",
        "/api/browse",
        "/search.csv?q=parking",
        "/cached?url=site/halls.html",
    ],
)
def test_response_has_no_text_of_hidden_page(with_rules, without_rules, path):
    def find_hidden_words(collection):
        response_text = collection.client.get(path).text.lower()
        return [word for word in ("drafts", "layoffs", "zygomorphic") if word in response_text]

    assert find_hidden_words(without_rules)
    assert not find_hidden_words(with_rules)


@pytest.mark.parametrize("path", ["/cached", "/file", "/similar"])
def test_hidden_page_returns_404(with_rules, path):
    with_rules.get(path, 404, url="site/drafts/plan.html")


def test_word_form_of_hidden_page_is_not_suggested(with_rules):
    assert with_rules.get("/api/suggest", q="kitch").json[1] == ["kitchen"]


def test_banned_name_is_not_used_as_label(with_rules, without_rules):
    original_labels = [topic["label"] for topic in without_rules.search("seals")["clusters"]]
    labels = [topic["label"] for topic in with_rules.search("seals")["clusters"]]
    assert "Grey seals" in original_labels
    assert "Grey seals" not in labels
    assert "Wax seals" in labels


@pytest.mark.slow
def test_search_command_applies_rules_file(with_rules):
    options = ("--index", with_rules.location, "--rules", with_rules.root / "rules.toml", "--json")
    response = json.loads(run_command("search", "pto", *options).stdout)
    assert [hit["url"] for hit in response["hits"]] == ["site/leave.html"]


def test_prefix_parameter_completes_last_term(without_rules):
    assert without_rules.search_urls("windsc", prefix="true", correct="false") == ["decals.html"]
    assert without_rules.search_urls("quiet hou", prefix="true")[0] == "dorms.html"
    assert sorted(without_rules.search_urls("hou", prefix="true")) == ["dorms.html", "halls.html"]


@pytest.mark.parametrize(("query", "prefix"), [("hou ", "true"), ("hou", "false"), ('"hou', "true")])
def test_finished_or_quoted_term_is_not_completed(without_rules, query, prefix):
    assert without_rules.search_urls(query, prefix=prefix) == []
