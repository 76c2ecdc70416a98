"""Filtering a search through the timeline and the field facets."""

import pytest

from tests.support.browser import find_accessibility_violations, get_scroll_width
from tests.support.collection import Collection
from tests.support.council_minutes import MINUTES
from tests.support.servers import run_server


@pytest.fixture(scope="module")
def server_url(tmp_path_factory):
    """The URL of a server over records that have dates, authors and cost centers."""
    collection = Collection(tmp_path_factory.mktemp("minutes")).index_records(list(MINUTES.values()))
    with run_server("--index", collection.location) as url:
        yield url


@pytest.mark.parametrize("width", [1200, 380])
def test_period_and_field_filters_combine_and_are_removable(open_page, server_url, width):
    records_of_2019 = [record for record in MINUTES.values() if record["date"].startswith("2019")]
    north_records_of_2019 = [record for record in records_of_2019 if record["Cost Centre"] == "North"]

    page = open_page("/search?q=budget&top_n=200", base_url=server_url, viewport={"width": width, "height": 800})
    bar_segments = page.locator(".timeline rect:not(.column)")
    color_classes = bar_segments.evaluate_all("segments => segments.map(segment => segment.classList[0])")
    assert len(set(color_classes)) >= 3
    assert not find_accessibility_violations(page)
    assert get_scroll_width(page) <= width

    page.get_by_role("link", name=f"2019: {len(records_of_2019)}").click()
    assert page.locator("h1").inner_text().startswith(f"{len(records_of_2019)} results")
    assert all(date.startswith("2019-") for date in page.locator(".byline time").all_inner_texts())

    page.get_by_role("navigation", name="Author filters").get_by_role("link", name="Ada Okafor").click()
    page.get_by_role("navigation", name="Cost centre filters").get_by_role("link", name="North").click()
    page.get_by_role("button", name="Search").click()
    assert set(page.locator(".byline b").all_inner_texts()) == {"Ada Okafor"}

    page.get_by_role("link", name="Author: Ada Okafor. Remove this filter").click()
    assert page.locator("h1").inner_text().startswith(f"{len(north_records_of_2019)} results")
