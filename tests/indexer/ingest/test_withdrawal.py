"""Content that its owner withdraws is removed from the index and from disk, even during an outage."""

import pytest

from tests.support.crawling import NOINDEX_META, make_site
from tests.support.factories import make_html, make_json_lines, make_pdf, make_random_text
from tests.support.in_process_cli import invoke_command

pytestmark = pytest.mark.slow

PAGE_COUNT = 21


@pytest.fixture
def crawled_collection(collection, website):
    """A collection that has crawled `website`, which serves `make_site(PAGE_COUNT)`."""
    website.pages = make_site(PAGE_COUNT)
    collection.update(website.url)
    return collection


def get_unique_word(path):
    """Return a word that occurs only in the page that `make_site` creates at `path`."""
    return make_random_text(path, 1)


@pytest.mark.parametrize(
    "withdrawn_pages",
    [
        make_site(PAGE_COUNT, NOINDEX_META),
        {path: (200, {"X-Robots-Tag": "none"}, body) for path, body in make_site(PAGE_COUNT).items()},
        make_site(PAGE_COUNT) | {"/robots.txt": "User-agent: *\nDisallow: /"},
    ],
    ids=["meta", "header", "robots.txt"],
)
def test_entire_site_can_be_withdrawn_and_restored(crawled_collection, website, withdrawn_pages):
    assert crawled_collection.has_text_on_disk(get_unique_word("/p3"))
    website.pages = withdrawn_pages
    assert invoke_command("index", "--index", crawled_collection.location).returncode == 0
    assert crawled_collection.search_urls("heron") == []
    assert not crawled_collection.has_text_on_disk(get_unique_word("/p3"))
    explanation = crawled_collection.explain_status(f"{website.url}/p3")
    assert any(reason in explanation for reason in ("noindex", "robots.txt"))

    crawled_collection.update()
    website.pages = make_site(PAGE_COUNT)
    assert crawled_collection.update().added_count == PAGE_COUNT


def test_noindex_robots_txt_and_exclude_apply_during_outage(crawled_collection, website):
    website.pages = {
        "/": website.pages["/"],
        "/p1": make_site(PAGE_COUNT, NOINDEX_META)["/p1"],
        "/robots.txt": "User-agent: *\nDisallow: /p2",
    }
    website.fallback = (403, {}, "")
    stats = crawled_collection.update(website.url, exclude=["p3"])
    assert stats.error_message
    assert stats.removed_count == 3
    assert len(crawled_collection.search_urls("heron")) == PAGE_COUNT - 3
    for path in ("/p1", "/p2", "/p3"):
        assert not crawled_collection.has_text_on_disk(get_unique_word(path))


def test_noarchive_applies_during_outage(crawled_collection, website):
    noarchive_pages = make_site(PAGE_COUNT, '<meta name="robots" content="noarchive">')
    website.pages = {"/": website.pages["/"], "/p1": noarchive_pages["/p1"]}
    assert crawled_collection.update().error_message
    assert len(crawled_collection.search_urls("heron")) == PAGE_COUNT
    crawled_collection.get("/cached", 404, url=f"{website.url}/p1")


def test_distinct_noindex_pages_are_removed_during_outage(collection, website):
    website.pages = make_site(14)
    collection.update(website.url)
    website.pages = dict.fromkeys(website.pages, make_html("Back soon", "<p>We are upgrading.</p>", NOINDEX_META))
    website.pages["/p1"] = make_site(14, NOINDEX_META)["/p1"]
    website.pages["/p2"] = make_html("Withdrawn", "<p>This report is withdrawn.</p>", NOINDEX_META)
    assert "held back" in collection.update(website.url).error_message
    assert len(collection.search_urls("heron")) == 12


def test_few_pages_with_same_noindex_notice_are_removed(collection, website):
    website.pages = make_site(14)
    collection.update(website.url)
    notice = make_html("Removed", "<p>This page was removed.</p>", NOINDEX_META)
    website.pages |= dict.fromkeys(["/p1", "/p2", "/p3"], notice)
    assert not collection.update(website.url).error_message
    assert len(collection.search_urls("heron")) == 11


def test_page_crawled_only_for_links_leaves_no_text_on_disk(crawled_collection, website):
    crawled_collection.update(website.url, include=["p1"])
    assert crawled_collection.search_urls("heron") == [f"{website.url}/p1"]
    assert not crawled_collection.has_text_on_disk(get_unique_word("/"))


def test_exclude_applies_while_source_directory_is_missing(collection):
    files = {f"private/{number}.txt": f"zyzzyva {number}" for number in range(20)}
    files["private/r.jsonl"] = make_json_lines({"1": "zyzzyva"})
    files["private/a.test%%b.html"] = "zyzzyva"
    files["a.txt"] = "apple"
    collection.index_files(files)

    moved_directory = collection.source_directory.rename(collection.root / "moved")
    assert collection.update(collection.source_directory, exclude=["private"]).error_message
    assert collection.search_urls("zyzzyva apple") == ["a.txt"]
    assert not collection.has_text_on_disk("zyzzyva")

    moved_directory.rename(collection.source_directory)
    assert not collection.update().error_message
    assert collection.search_urls("zyzzyva") == []


@pytest.mark.parametrize(
    ("is_deleted", "changed_files", "options"),
    [
        pytest.param(True, {}, {}, id="deleted"),
        pytest.param(False, {"x.htm": "new"}, {}, id="edited"),
        pytest.param(False, {}, {"exclude": ["x.htm"]}, id="excluded"),
        pytest.param(False, {"x.htm": make_html("zyzzyva", "zyzzyva", NOINDEX_META)}, {}, id="noindex"),
        pytest.param(False, {}, {"include": ["*.html"]}, id="not included"),
    ],
)
def test_withdrawn_text_is_removed_from_disk(collection, is_deleted, changed_files, options):
    files = {f"{number}.html": make_html(number, make_random_text(number, 50)) for number in range(30)}
    files["x.htm"] = make_html("zyzzyva", "zyzzyva")
    collection.index_files(files)
    assert collection.has_text_on_disk("zyzzyva")
    if is_deleted:
        (collection.source_directory / "x.htm").unlink()
    collection.index_files(changed_files, **options)
    assert not collection.has_text_on_disk("zyzzyva")


def test_pdf_replaced_by_certificate_encrypted_version_is_removed(collection):
    collection.index_files({"a.pdf": make_pdf(["zyzzyva"]), "b.txt": "heron"})
    encryption = "/ID[<00><00>]/Encrypt<</Filter/Adobe.PubSec/SubFilter/adbe.pkcs7.s4/V 2/Length 128/Recipients[<00>]>>"
    collection.index_files({"a.pdf": make_pdf(["locked"], encryption)})
    assert collection.search_urls("zyzzyva") == []
    assert not collection.has_text_on_disk("zyzzyva")
