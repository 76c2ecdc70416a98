"""A later crawl updates changed pages, retains unreachable ones, and resumes an interrupted crawl."""

import subprocess
import threading
import time

import pytest

from indexer import limits
from tests.support.crawling import NOT_FOUND, make_page, make_redirect, search_paths
from tests.support.factories import make_html, make_links
from tests.support.servers import MICROGOOGLE_COMMAND


def test_recrawl_handles_removed_changed_timed_out_and_unmodified_pages(new_collection, website, monkeypatch):
    def respond_with_etag(request):
        if request.headers["If-None-Match"] == '"1"':
            return 304, {}, ""
        return 200, {"ETag": '"1"'}, make_links("a", "b", "c")

    def respond_after_timeout(request):
        time.sleep(3)
        return ""

    collection = new_collection()
    website.pages = {
        "/": respond_with_etag,
        "/a": make_page("a"),
        "/b": make_page("b", "before"),
        "/c": make_page("c", make_links("d")),
        "/d": make_page("d"),
    }
    collection.update(website.url)

    monkeypatch.setattr(limits, "DOCUMENT_TIMEOUT_SECONDS", 2)
    website.pages |= {"/a": NOT_FOUND, "/b": make_page("b", "afterwards"), "/c": respond_after_timeout}
    stats = collection.update()
    assert stats.removed_count == 1
    assert stats.changed_count == 1
    assert stats.retained_count == 1
    assert stats.unchanged_count == 2
    assert search_paths(collection) == ["/b", "/c", "/d"]
    assert search_paths(collection, "afterwards") == ["/b"]
    sent_etags = [request.headers["If-None-Match"] for request in website.requests if request.path == "/"]
    assert sent_etags == [None, '"1"']


@pytest.mark.parametrize("status", [404, 403, 500])
def test_pages_are_retained_when_every_request_fails(collection, website, status):
    website.pages = {"/": make_page("home", make_links("a")), "/a": make_page("a")}
    collection.update(website.url)
    website.pages = {}
    website.fallback = (status, {}, "")
    assert collection.update().error_message
    collection.index_files({"other.txt": "another source"})
    assert search_paths(collection) == ["/", "/a"]


@pytest.mark.parametrize(
    "hub_response",
    [make_redirect("/a"), make_html("Hub", make_links("a"), "<meta name=robots content=noindex>")],
    ids=["redirect", "noindex"],
)
def test_pages_linked_only_from_failing_url_are_retained(collection, website, hub_response):
    website.pages = {"/": make_page("home", make_links("hub", "b", "c")), "/hub": hub_response}
    website.pages |= {f"/{name}": make_page(name) for name in "abc"}
    collection.update(website.url)
    website.pages["/hub"] = (500, {}, "")
    assert collection.update().removed_count == 0
    assert "/a" in search_paths(collection)


def test_pages_are_retained_during_temporary_failure_of_start_url(collection, website):
    website.pages = {
        "/": make_redirect("/en/"),
        "/en/": make_page("home", make_links("a", "b")),
        "/en/a": make_page("a"),
        "/en/b": make_page("b"),
    }
    collection.update(website.url)
    for start_response in ((403, {}, ""), make_html("Back soon", "maintenance"), make_redirect("/en/")):
        website.pages["/"] = start_response
        stats = collection.update()
        assert search_paths(collection) == ["/en/", "/en/a", "/en/b"]
    assert not stats.error_message


def test_pages_are_retained_when_site_redirects_to_login(collection, website):
    website.pages = {"/": make_page("home", make_links("a", "b")), "/a": make_page("a"), "/b": make_page("b")}
    collection.update(website.url)
    website.pages = dict.fromkeys(website.pages, make_redirect("/login"))
    website.pages["/login"] = "Sign in"
    assert "login" in collection.update().error_message
    assert search_paths(collection) == ["/", "/a", "/b"]


def test_killed_crawl_resumes_without_refetching(collection, website):
    request_received = threading.Event()
    crawler_killed = threading.Event()

    def block_until_killed(request):
        request_received.set()
        crawler_killed.wait(30)
        return ""

    pages = {f"/p{number}": make_page(f"p{number}", make_links(f"p{number + 1}")) for number in range(10)}
    pages["/"] = make_links("p0")
    website.pages = pages | {"/p6": block_until_killed}
    with subprocess.Popen([*MICROGOOGLE_COMMAND, "index", website.url, "--index", collection.location]) as process:
        assert request_received.wait(30)
        time.sleep(1.5)  # The crawler commits its progress every FLUSH_INTERVAL_SECONDS.
        process.kill()
    crawler_killed.set()

    website.pages = pages
    collection.update(website.url)
    assert len(search_paths(collection)) == 10
    request_counts = {path: website.paths.count(path) for path in ("/p0", "/p5", "/p6", "/p7")}
    assert request_counts == {"/p0": 1, "/p5": 1, "/p6": 2, "/p7": 1}
