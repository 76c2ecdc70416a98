"""The search form's controls and query completion."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import click_and_wait, find_accessibility_violations, get_hit_urls, submit_query


def apply_options(page):
    """Click Apply, and wait until the next page has loaded."""
    click_and_wait(page, page.get_by_role("button", name="Apply"))


def set_control(page, label, value):
    """Set the checkbox, select or text field that is labeled `label` to `value`, and return its locator."""
    control = page.get_by_label(label, exact=True)
    if isinstance(value, bool):
        control.set_checked(value)
    elif control.evaluate("element => element.tagName") == "SELECT":
        control.select_option(value)
    else:
        control.fill(value)
    return control


@pytest.mark.parametrize(
    ("initial_parameters", "label", "value"),
    [
        ("", "Method", "kmeans"),
        ("", "K", "2"),
        ("", "TopN", "12"),
        ("", "Display", "1"),
        ("", "Ranking", "cosine"),
        ("", "Order", "centroid"),
        ("", "Details", True),
        ("rank=pagerank", "Weight W", "0.9"),
        ("rank=pagerank", "Damping C", "0.1"),
        ("rank=authorities", "Root set", "1"),
        ("cluster=kmeans&restarts=1", "Restarts", "40"),
        ("cluster=kmeans&restarts=1", "Recompute", "1"),
        ("cluster=kmeans&restarts=1", "Seed", "7"),
        ("cluster=buckshot&sample=40", "Linkage", "single"),
        ("cluster=buckshot", "Sample", "60"),
        ("cluster=bisecting&k=6", "Split", "largest"),
        ("cluster=none", "Per page", "4"),
    ],
)
def test_control_changes_results_and_retains_its_value(open_page, initial_parameters, label, value):
    page = open_page(f"/search?q=students&{initial_parameters}", java_script_enabled=False)
    initial_results = page.locator(".results").inner_text()

    page.get_by_text("More options").click()
    control = set_control(page, label, value)
    apply_options(page)

    assert page.locator(".results").inner_text() != initial_results
    if value is True:
        expect(control).to_be_checked()
    else:
        expect(control).to_have_value(value)


def test_only_controls_of_the_selected_method_are_visible(open_page):
    page = open_page("/search?q=java", java_script_enabled=False)
    page.get_by_text("More options").click()
    labels = ("Linkage", "Split", "Weight W")

    for method, expected_labels in (("auto", []), ("buckshot", ["Linkage"]), ("bisecting", ["Split"])):
        page.get_by_label("Method").select_option(method)
        visible_labels = [label for label in labels if page.get_by_label(label, exact=True).is_visible()]
        assert visible_labels == expected_labels


def test_invalid_hidden_control_is_revealed_and_named_by_its_label(open_page):
    page = open_page("/search?q=java&rank=pagerank")
    page.get_by_text("More options").click()
    page.get_by_label("Weight W").fill("7")
    page.get_by_label("Ranking").select_option("vector")

    submit_query(page, "java")

    expect(page.get_by_role("alert")).to_contain_text("Weight W must be")
    expect(page.get_by_label("Weight W")).to_be_visible()


def test_controls_match_summary_after_back_navigation(open_page):
    page = open_page("/search?q=java")
    page.get_by_label("Method").select_option("kmeans")
    submit_query(page, "java")
    expect(page.locator(".summary p")).to_contain_text("Vector space · K-means")

    page.go_back()

    expect(page.locator(".summary p")).to_contain_text("Vector space · Automatic")
    expect(page.get_by_label("Method")).to_have_value("auto")


def test_options_and_open_topic_persist_across_navigation(open_page):
    page = open_page("/search?q=campus&cluster=buckshot&top_n=20")
    click_and_wait(page, page.get_by_text("Cached").first)
    submit_query(page, "students")
    expect(page.get_by_label("Method")).to_have_value("buckshot")

    # A new query shows topics again after "List all".
    click_and_wait(page, page.get_by_text("List all"))
    submit_query(page, "campus")
    click_and_wait(page, page.locator(".topics a").first)
    topic_heading = page.locator("h2.selected-topic").inner_text()

    page.get_by_text("More options").click()
    page.get_by_label("Per page").fill("2")
    apply_options(page)
    assert page.locator("h2.selected-topic").inner_text() == topic_heading
    assert len(get_hit_urls(page)) == 2


def test_form_on_similar_page_starts_a_search_only_with_a_query(open_page):
    page = open_page("/similar?url=crawl_data/index.html")
    page.get_by_label("TopN").fill("12")

    submit_query(page, "")
    expect(page.locator("h1")).to_contain_text("like")

    submit_query(page, "java")
    expect(page.locator("h1")).to_have_text("21 results for java")


def test_completion_is_selectable_by_keyboard(open_page):
    page = open_page("/")
    page.get_by_role("combobox", name="Search").press_sequentially("planet merc")
    expect(page.get_by_role("option", name="planet mercury")).to_be_visible()
    assert not find_accessibility_violations(page)

    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("planet mercury")


def test_stale_completion_does_not_overwrite_the_query(open_page):
    page = open_page("/")
    page.locator("[name=q]").press_sequentially("jav")
    expect(page.get_by_role("option", name="java", exact=True)).to_be_visible()

    page.route("**/api/suggest*", lambda route: None)  # Later requests get no response.
    page.keyboard.type("a cof")
    page.keyboard.press("ArrowDown")

    expect(page.locator("[name=q]")).to_have_value("java cof")
