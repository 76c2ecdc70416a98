"""An update that looks like an outage is held back until it is forced, and an ordinary update is applied."""

import itertools
import shutil

import pytest

from tests.support.crawling import NOINDEX_META, NOT_FOUND, make_site
from tests.support.factories import make_html, make_links, make_random_text
from tests.support.in_process_cli import invoke_command

PAGE_COUNT = 21
MAINTENANCE_PAGE = make_html("Maintenance", "Back soon")
request_ids = itertools.count(10**15)


def run_index(collection, *options):
    return invoke_command("index", "--index", collection.location, *options)


def respond_with_request_details(request):
    text = f"Back soon. {request.path} is away. Request {next(request_ids):x} at 10:{len(request.path):02}"
    return make_html("Maintenance", text)


def respond_with_reference_number(request):
    return make_html("Away", f"Back soon. Reference {next(request_ids) % 10**6 + 10**5}")


def respond_with_path_in_title(request):
    return make_html(f"Sign in to view {request.path}", "Please sign in")


def redirect_to_login(request):
    if "login" in request.path:
        return make_html("Sign in", "Sign in")
    return 302, {"Location": f"/login?to={request.path}"}, ""


@pytest.mark.parametrize(
    ("is_home_available", "outage_response", "expected_cause"),
    [
        pytest.param(False, MAINTENANCE_PAGE, "one and the same page", id="maintenance page"),
        pytest.param(False, respond_with_request_details, "one and the same page", id="request details"),
        pytest.param(False, respond_with_reference_number, "same page", id="reference number"),
        pytest.param(False, respond_with_path_in_title, "same page", id="path in title"),
        pytest.param(True, (403, {}, ""), "HTTP 403", id="403"),
        pytest.param(False, (401, {}, ""), "HTTP 401", id="all 401"),
        pytest.param(True, NOT_FOUND, "are gone", id="404"),
        pytest.param(True, redirect_to_login, "/login", id="login"),
    ],
)
def test_site_outage_is_held_back_until_forced(collection, website, is_home_available, outage_response, expected_cause):
    pages = make_site(PAGE_COUNT)
    website.pages = pages
    collection.update(website.url)
    website.pages = {"/robots.txt": NOT_FOUND}
    if is_home_available:
        website.pages["/"] = pages["/"]
    website.fallback = outage_response

    for _ in range(2):
        result = run_index(collection)
        assert result.returncode == 1
        assert expected_cause in result.stderr
        assert "--force" in result.stderr
        assert len(collection.search_urls("heron")) == PAGE_COUNT
        assert collection.search_urls("soon sign") == []
    assert "The last run failed" in invoke_command("status", "--index", collection.location).stdout
    assert "last update of this source failed" in collection.get("/status").text

    assert run_index(collection, "--force").returncode == 0
    assert len(collection.search_urls("heron")) == int(is_home_available)
    assert collection.get("/api/status").json["sources"][0]["failure"] is None


@pytest.mark.parametrize("page_count", [2, 5, 14])
def test_same_noindex_page_at_every_url_is_held_back_until_forced(collection, website, page_count):
    website.pages = make_site(page_count)
    collection.update(website.url)
    website.pages = dict.fromkeys(website.pages, make_html("Back soon", "<p>We are upgrading.</p>", NOINDEX_META))
    assert "held back" in collection.update(website.url).error_message
    assert len(collection.search_urls("heron")) == page_count
    collection.update(website.url, force=True)
    assert collection.search_urls("heron") == []


def test_updating_another_source_does_not_publish_held_back_pages(new_collection, website):
    collection = new_collection()
    website.pages = make_site(PAGE_COUNT)
    collection.update(website.url)
    website.pages = dict.fromkeys(website.pages, MAINTENANCE_PAGE)
    assert "same page" in collection.update().error_message
    collection.index_files({"a.txt": "apple"})
    assert len(collection.search_urls("heron")) == PAGE_COUNT
    assert "heron" in collection.get("/cached", url=f"{website.url}/").text
    assert collection.index.check() == []


@pytest.mark.slow
def test_unmounted_subdirectory_is_held_back_until_forced(collection):
    reports = {f"share/{number}.txt": f"report {number}" for number in range(50)}
    collection.index_files({"README.md": "read me"} | reports)
    shutil.rmtree(collection.source_directory / "share")
    result = run_index(collection)
    assert result.returncode == 1
    assert "50 of its 51 pages are gone" in result.stderr
    assert len(collection.search_urls("report")) == 50
    assert "share" not in collection.get("/status").text
    assert run_index(collection, "--force").returncode == 0
    assert collection.search_urls("report") == []


def test_redesign_partial_deletion_and_move_are_applied(new_collection, website):
    collection = new_collection()
    website.pages = make_site(PAGE_COUNT)
    collection.update(website.url)
    paths = [path for path in website.pages if path != "/"]

    links = make_links(*paths)
    website.pages = {path: make_html(f"New {path}", f"redesigned {path} {links}") for path in website.pages}
    assert collection.update().changed_count == PAGE_COUNT
    assert len(collection.search_urls("redesigned")) == PAGE_COUNT

    for path in paths[:8]:
        del website.pages[path]
    assert collection.update().removed_count == 8

    new_paths = [f"/new{path}" for path in paths[8:]]
    website.pages = {"/": make_html("Home", make_links(*new_paths))}
    for path in new_paths:
        website.pages[path] = make_html(f"Page {path}", f"<p>moved {make_random_text(path, 10)}</p>")
    stats = collection.update()
    assert stats.error_message == ""
    assert stats.added_count == 12
    assert stats.removed_count == 12

    assert collection.update(website.url, max_pages=2).removed_count == 11


def test_duplicates_that_all_change_are_not_an_outage(collection):
    names = [f"{number}.txt" for number in range(12)]
    collection.index_files(dict.fromkeys(names, "first draft"))
    collection.index_files(dict.fromkeys(names, "second draft"))
    assert collection.ingest_stats.changed_count == 12
