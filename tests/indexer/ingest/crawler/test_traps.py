"""The crawler stops following an infinite series of URLs, and follows a finite one to its end."""

import datetime
import re
import secrets
import time

import pytest

from indexer.ingest.crawler.traps import TrapConfig
from tests.support.crawling import NOT_FOUND, make_page, search_paths
from tests.support.factories import make_html, make_links, make_random_text


def serve_numbered_series(website, first_path, make_response):
    """Link the home page to `first_path`, and respond to a URL that ends in a number with `make_response(number)`."""

    def respond(request):
        match = re.search(r"-?\d+$", request.path)
        return make_response(int(match[0])) if match else NOT_FOUND

    website.pages = {"/": make_links(first_path)}
    website.fallback = respond


def serve_linked_list(website, paths, make_text):
    """Link the home page to `paths[0]` and each page to the next. A page's text is `make_text(index)`."""
    website.pages = {"/": make_links(paths[0])}
    for index, path in enumerate(paths):
        next_link = make_links(*paths[index + 1 : index + 2])
        website.pages[path] = f"<p>{make_text(index)}</p>{next_link}"


def serve_numbered_entries(website, entry_count):
    """Serve entries that differ only in a number, and respond to any unknown URL with the first entry."""

    def respond(request):
        match = re.fullmatch(r"/\?entry=(\d+)", request.path)
        number = int(match[1]) if match and int(match[1]) <= entry_count else 1
        next_link = make_links(f"/?entry={number + 1}") if number < entry_count else ""
        return make_html("Register", f"<p>Licence {70000 + number * 37}</p>{next_link}")

    website.fallback = respond


def make_calendar_day(number):
    date = datetime.date(2020, 1, 1) + datetime.timedelta(number)
    body = f"<h1>{date:%A, %B %d, %Y}</h1><p>No events</p><p>Made in {time.perf_counter() % 1:.4f} s</p>"
    return make_html("Calendar", body + make_links(f"/day/{number - 1}", f"/day/{number + 1}"))


def make_random_page(number):
    return make_html("Maze", f"<p>{make_random_text(number, 9)}</p>" + make_links(f"/day/{number + 1}"))


def make_part_numbers(page_number):
    return "<br>".join(f"PN-{(page_number * 20 + row) * 7919 % 99991:05}" for row in range(20))


def test_infinite_calendar_is_reported_as_trap_and_other_pages_are_indexed(collection, website):
    def respond(request):
        if "?" not in request.path:
            return NOT_FOUND
        month = request.path.removeprefix("/cal?m=")
        return make_html("Calendar", f"Month {month} " + make_links(f"?m={int(month) + 1}"))

    website.pages = {f"/{number}": make_page(f"real{number}") for number in range(10)}
    website.pages["/"] = make_links("/cal?m=1", *range(10))
    website.fallback = respond
    stats = collection.update(website.url)
    assert len(search_paths(collection)) == 10
    assert len(website.paths) < 50
    trap_reasons = [str(reason) for reason in stats.skipped_counts if "trap" in str(reason)]
    assert any("/cal" in reason for reason in trap_reasons)


@pytest.mark.parametrize(
    ("make_response", "request_limit"),
    [(make_calendar_day, 90), (make_random_page, 320)],
    ids=["calendar", "random text"],
)
def test_infinite_series_is_reported_as_trap(collection, website, make_response, request_limit):
    serve_numbered_series(website, "/day/0", make_response)
    stats = collection.update(website.url)
    assert any("trap" in str(reason) for reason in stats.skipped_counts)
    assert len(website.paths) < request_limit


def test_calendar_with_year_and_month_in_path_is_terminated(collection, website):
    def respond(request):
        match = re.fullmatch(r"/cal/(\d+)/(\d+)", request.path)
        if not match:
            return NOT_FOUND
        next_year, next_month_index = divmod(int(match[1]) * 12 + int(match[2]), 12)
        next_link = make_links(f"/cal/{next_year}/{next_month_index + 1:02}")
        return make_html(f"{match[1]}-{match[2]}", f"<p>Nothing planned</p>{next_link}")

    website.pages = {"/": make_links("/cal/2020/01")}
    website.fallback = respond
    collection.update(website.url)
    assert len(website.paths) < 40


@pytest.mark.parametrize("path_format", ["/cal/{0:%Y}/{0:%B}/", "/cal?month={0.month}&year={0.year}"])
def test_calendar_is_terminated_with_any_date_format(collection, website, path_format):
    dates = [datetime.date(1990 + index // 12, index % 12 + 1, 1) for index in range(12 * 300)]
    serve_linked_list(website, [path_format.format(date) for date in dates], lambda _: "No events")
    collection.update(website.url)
    assert len(website.paths) < 40


def test_archive_is_terminated_after_its_last_nonempty_page(collection, website):
    def make_response(number):
        text = make_random_text(number, 9) if number <= 330 else "No posts"
        return make_html("Blog", f"<p>{text}</p>{make_links(f'?page={number + 1}')}")

    serve_numbered_series(website, "/?page=1", make_response)
    collection.update(website.url)
    assert collection.search_urls(make_random_text(330, 1))
    assert len(website.paths) < 370


def test_infinitely_growing_path_is_terminated(collection, website):
    page = make_page("loop", make_links("docs/"))
    website.fallback = lambda request: page if request.path.endswith("/") else NOT_FOUND
    collection.update(website.url)
    assert len(website.paths) < 12


def test_recursive_directory_listing_is_terminated(collection, website):
    def respond(request):
        if not re.fullmatch(r"/files/([a-e]/)*", request.path):
            return NOT_FOUND
        return make_html(f"Index of {request.path}", make_links("a/", "b/", "c/", "d/", "e/"))

    website.pages = {"/": make_links("/files/")}
    website.fallback = respond
    collection.update(website.url)
    assert len(website.paths) < 48


def test_links_with_new_session_ids_are_terminated(collection, website):
    def respond(request):
        path = request.path.partition("?")[0]
        if len(path) >= 3:
            return NOT_FOUND
        links = make_links(*(f"/{name}?sid={secrets.token_hex(16)}" for name in "abc"))
        return make_html(path, f"<p>shop {make_random_text(path, 9)}</p>{links}")

    website.fallback = respond
    collection.update(website.url, max_pages=200)
    assert len(website.paths) < 30
    assert collection.search("shop")["total"] == 4


def test_path_with_repeated_segment_is_crawled(collection, website):
    website.pages = {"/": make_links("/01/01/01/01/"), "/01/01/01/01/": "deep"}
    collection.update(website.url)
    assert collection.search_urls("deep")


def test_long_series_of_distinct_pages_is_fully_crawled(collection, website):
    website.pages = {"/": make_links("/post?n=0")}
    for number in range(80):
        website.pages[f"/post?n={number}"] = make_page(f"post{number}", make_links(f"?n={number + 1}"))
    collection.update(website.url)
    assert len(search_paths(collection)) == 80


def test_series_with_only_new_links_is_fully_crawled(collection, website):
    website.pages = {"/": make_links("/list?page=0")}
    for number in range(40):
        website.pages[f"/list?page={number}"] = make_links(f"/post/{number}", f"?page={number + 1}")
        website.pages[f"/post/{number}"] = make_page(f"post{number}")
    collection.update(website.url)
    assert len(search_paths(collection)) == 40


@pytest.mark.parametrize(
    ("page_count", "make_text"),
    [(400, lambda number: make_random_text(number, 12)), (60, make_part_numbers), (90, "Part {}".format)],
    ids=["blog", "part numbers", "counter only"],
)
def test_finite_archive_is_fully_crawled(collection, website, page_count, make_text):
    def make_response(number):
        if number > page_count:
            return NOT_FOUND
        return make_html("Archive", f"<p>{make_text(number)}</p>" + make_links(f"?page={number + 1}"))

    serve_numbered_series(website, "/list?page=1", make_response)
    collection.update(website.url)
    assert collection.get("/api/status").json["pages"] == page_count + 1


def test_cursor_paginated_archive_with_one_number_per_page_is_fully_crawled(collection, website):
    paths = [f"/?after={make_random_text(seed, 1)}" for seed in range(60)]
    serve_linked_list(website, paths, lambda index: f"Permit {index * 7919 % 9973}")
    collection.update(website.url)
    assert len(collection.search_urls("permit")) == 60


@pytest.mark.parametrize(
    "pages", [{}, {"/": make_html("Home", make_links("/?entry=1"))}], ids=["first entry as home", "separate home"]
)
def test_series_that_differs_only_in_numbers_is_fully_crawled(collection, website, pages):
    serve_numbered_entries(website, 40)
    website.pages = pages
    collection.update(website.url)
    assert len(collection.search_urls("licence")) == 40


def test_finite_series_is_crawled_past_low_novelty_limit(collection, website, monkeypatch):
    monkeypatch.setattr("indexer.ingest.crawler.traps.TRAP_CONFIG", TrapConfig(max_low_novelty_pages=10))
    serve_numbered_entries(website, 30)
    collection.update(website.url)
    assert len(collection.search_urls("licence")) == 30
