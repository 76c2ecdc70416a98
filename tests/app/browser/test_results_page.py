"""Hits, topics, filters, exports and comparison charts as a browser displays them."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect

from clustering.auto import MAX_TOPICS
from tests.support.browser import PHONE_VIEWPORT, click_and_wait, get_hit_urls, get_result_count, submit_query

# Returns, for each line chart, the last series' (x, y) in pixels and in the chart's table.
READ_CHARTS_SCRIPT = """[...document.querySelectorAll('figure:has(polyline)')].map(figure => ({
    points: [...figure.querySelectorAll('g:last-of-type circle')]
        .map(circle => [circle.cx.baseVal.value, circle.cy.baseVal.value]),
    rows: [...figure.querySelectorAll('tbody tr')]
        .map(row => [row.firstChild, row.lastChild].map(cell => parseFloat(cell.textContent))),
}))"""
# Over a smaller range of values, the table's rounding error exceeds the tolerance.
MIN_CHART_VALUE_RANGE = 0.05


def download_csv_rows(page):
    """Return the rows of the CSV file that the page links to."""
    url = page.get_by_role("link", name="CSV").get_attribute("href")
    text = page.request.get(url).text().removeprefix("\ufeff")
    return list(csv.DictReader(io.StringIO(text)))


def assert_linear_scale(values, coordinates):
    """Assert that `coordinates`, in pixels, are a linear function of `values`."""
    pairs = sorted(zip(values, coordinates, strict=True))
    min_value, start = pairs[0]
    max_value, end = pairs[-1]
    if max_value - min_value <= MIN_CHART_VALUE_RANGE:
        return
    for value, coordinate in pairs:
        fraction = (value - min_value) / (max_value - min_value)
        assert coordinate == pytest.approx(start + (end - start) * fraction, abs=3)


def test_top_five_hits_come_first_with_topic_labels_and_are_not_repeated(open_page, sample):
    result = sample.search("java")
    labels_by_hit = {index: topic["label"] for topic in result["clusters"] for index in topic["hits"]}

    page = open_page("/search?q=java")

    assert get_hit_urls(page, ".top-hits") == [hit["url"] for hit in result["hits"][:5]]
    assert page.locator(".top-hits .tag").all_inner_texts() == [labels_by_hit[index] for index in range(5)]
    urls = get_hit_urls(page)
    assert len(urls) > 5
    assert len(set(urls)) == len(urls)


def test_outliers_are_reachable_but_not_listed_as_a_topic(open_page, sample):
    (outliers,) = [topic for topic in sample.search("students")["clusters"] if topic["other"]]
    page = open_page("/search?q=students")
    assert "Other" not in page.locator(".topics").inner_text()
    assert "Other" not in "".join(page.locator(".topic h2").all_inner_texts())

    click_and_wait(page, page.locator(".outliers .all"))
    expect(page.locator("h2.selected-topic")).to_have_text(f"More results {outliers['size']}")


def test_topics_have_distinct_colors_up_to_the_automatic_maximum(open_page):
    topic_count = MAX_TOPICS + 1  # The extra topic is the query's.
    topics = open_page(f"/search?q=students&k={topic_count}").locator(".topics li")
    hues = topics.evaluate_all("items => items.map(item => getComputedStyle(item).getPropertyValue('--hue'))")
    assert len(set(hues) - {""}) == topic_count


def test_few_hits_are_listed_without_topics(open_page):
    page = open_page("/search?q=merapi")
    assert get_hit_urls(page)
    assert page.locator(".topics, .topic").count() == 0


def test_home_page_topic_opens_its_pages_and_subtopics(open_page, sample):
    page = open_page("/")
    topic_link = page.locator(".collection-topics h3 a").first
    label = topic_link.inner_text()
    size = int(page.locator(".collection-topics .count").first.inner_text().split()[0])
    example_titles = page.locator(".collection-topics > li").first.locator("ul a").all_inner_texts()

    click_and_wait(page, topic_link)

    expect(page.locator("h2.selected-topic")).to_have_text(f"{label} {size}")
    assert example_titles[0] in page.locator(".results").inner_text()
    result = sample.get("/api/browse", topic="1").json
    assert len(result["hits"]) == size
    assert sum(topic["size"] for topic in result["clusters"]) == size


def test_topic_link_resolves_by_label_or_reports_changed_topics(open_page):
    page = open_page("/search?q=java")
    urls_by_label = {}
    for link in page.locator(".topics a").all():
        label = link.inner_text().rsplit(maxsplit=1)[0]
        urls_by_label[label] = link.get_attribute("href")
    topic_url = urls_by_label["Java coffee"]

    page.goto(re.sub(r"topic=\d", "topic=9", topic_url))
    expect(page.locator("h2.selected-topic")).to_contain_text("Java coffee")

    page.goto(topic_url.replace("q=java", "q=court"))
    expect(page.locator(".note")).to_contain_text("topics have changed")
    assert page.locator(".selected-topic").count() == 0


def test_open_topic_shows_similarities_to_its_centroid(open_page, sample):
    topic = sample.search("campus", k=2)["clusters"][0]

    page = open_page("/search?q=campus&k=2&topic=1&details=true")

    similarities = re.findall(r"Similarity to centroid (\S+)", page.locator(".results").inner_text())
    assert similarities == [f"{value:.3f}" for value in topic["centroid_similarity"][:10]]
    expect(page.locator(".key-terms.selected-topic")).to_contain_text(f"{topic['intra_similarity']:.3f}")


def test_hit_and_treemap_links_open_their_targets(open_page):
    page = open_page("/search?q=java")
    for link_selector, expected_selector in (
        ("text=Why this score", ".score-explanation"),
        (".treemap a", ".breadcrumbs"),
        ("text=Cached", ".cached-copy mark"),
        ("text=Similar pages", "h1:has-text('results like')"),
    ):
        page.locator(link_selector).first.click()
        expect(page.locator(expected_selector).first).to_be_visible()


def test_csv_link_exports_open_topic_in_displayed_order(open_page):
    page = open_page("/search?q=campus&k=2&topic=1&order=centroid")
    label = page.locator(".breadcrumbs [aria-current]").inner_text()

    rows = download_csv_rows(page)

    assert {row["topic"] for row in rows} == {label}
    assert [row["url"] for row in rows[:10]] == get_hit_urls(page)


def test_csv_link_exports_all_pages_of_unclustered_results(open_page):
    page = open_page("/search?q=campus&cluster=none&page=2")
    result_count = get_result_count(page)
    assert result_count > 20
    assert len(download_csv_rows(page)) == result_count


def test_filter_is_shown_as_a_chip_that_removes_it(open_page):
    page = open_page("/search?q=court&site=crawl_data/law", viewport=PHONE_VIEWPORT)
    submit_query(page, "java")
    expect(page.locator(".summary .chip")).to_be_in_viewport()

    click_and_wait(page, page.locator(".chip"))
    assert get_result_count(page) == 21

    page.goto("/compare?q=court&site=crawl_data/law")
    expect(page.locator(".summary .chip")).to_contain_text("law")


@pytest.mark.parametrize("query", ["volcano", "students"])
def test_comparison_charts_match_their_tables(open_page, query):
    page = open_page(f"/compare?q={query}")
    expect(page.locator(".methods .kmeans h2")).to_contain_text("seed 0")

    charts = page.evaluate(READ_CHARTS_SCRIPT)

    assert charts
    for chart in charts:
        for axis in (0, 1):
            assert_linear_scale([row[axis] for row in chart["rows"]], [point[axis] for point in chart["points"]])


def test_comparison_of_expensive_options_uses_fewer_runs(open_page):
    page = open_page("/search?q=the&cluster=kmeans&recompute=1&top_n=150")
    click_and_wait(page, page.get_by_text("Compare methods"))
    expect(page.locator(".methods section")).to_have_count(4)
    expect(page.locator(".note")).to_contain_text("fewer runs")
