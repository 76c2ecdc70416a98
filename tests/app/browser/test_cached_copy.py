"""A cached copy's scroll position, anchors and layout."""

import io

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.support.browser import click_and_wait
from tests.support.collection import Collection
from tests.support.factories import make_html, make_random_text
from tests.support.servers import run_server

ALIGNED_TEXT = "name   size\nfig    3\nplum   4"


def make_long_page():
    """Return HTML with a fragment link and an image at the top, and "otter" far below the first screen."""
    paragraphs = "".join(f"<p>{make_random_text(seed, 40)}</p>" for seed in range(60))
    top = '<p><a href="#note">1</a><img src="x.png" alt="A heron"></p>'
    return make_html("A", f'{top}{paragraphs}<p>otter</p>{paragraphs}<aside id="note">A note</aside>')


def make_long_spreadsheet():
    """Return an XLSX file with a header row, and "Refund" far below the first screen."""
    workbook = openpyxl.Workbook()
    rent_rows = [("Rent", 900)] * 80
    for row in [("Entry", "Debit", "Credit"), *rent_rows, ("Refund", None, 250), *rent_rows]:
        workbook.active.append(row)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def server_url(tmp_path_factory):
    """The URL of a server over one document in each of four formats."""
    files = {
        "a.html": make_long_page(),
        "b.md": "# Top\n\nSee [the end](#the-end) and this[^1].\n\n## The end\n\n[^1]: A footnote",
        "c.txt": ALIGNED_TEXT,
        "ledger.xlsx": make_long_spreadsheet(),
    }
    collection = Collection(tmp_path_factory.mktemp("cached")).index_files(files)
    with run_server("--index", collection.location) as url:
        yield url


def test_cached_link_scrolls_to_first_match_and_shows_alt_text(open_page, server_url):
    page = open_page("/search?q=otter", base_url=server_url)
    click_and_wait(page, page.get_by_text("Cached"))
    expect(page.locator(".cached-copy mark")).to_be_in_viewport()
    expect(page.locator(".cached-copy")).to_contain_text("A heron")


@pytest.mark.parametrize("filename", ["a.html", "b.md"])
def test_each_fragment_link_has_one_target(open_page, server_url, filename):
    page = open_page(f"/cached?url=site/{filename}", base_url=server_url)
    fragments = [link.get_attribute("href") for link in page.locator(".cached-copy a[href^='#']").all()]
    assert fragments
    for fragment in fragments:
        assert page.locator(fragment).count() == 1


def test_plain_text_preserves_whitespace(open_page, server_url):
    page = open_page("/cached?url=site/c.txt", base_url=server_url)
    assert page.locator(".cached-copy").inner_text().strip() == ALIGNED_TEXT


def test_spreadsheet_header_stays_visible_at_a_distant_match(open_page, server_url):
    page = open_page("/cached?url=site/ledger.xlsx&q=refund#mg-match", base_url=server_url)
    expect(page.get_by_role("cell", name="Refund")).to_be_in_viewport()
    expect(page.locator("th", has_text="Credit")).to_be_in_viewport()
