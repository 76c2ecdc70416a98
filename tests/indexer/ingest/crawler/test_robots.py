"""The crawler obeys robots.txt and robots directives, and reports why it skipped a URL."""

import gzip
from itertools import pairwise

import pytest

from indexer import limits
from tests.support.crawling import make_page, make_redirect, search_paths
from tests.support.factories import make_html, make_links
from tests.support.in_process_cli import invoke_command
from tests.support.servers import Website


def test_robots_txt_rules_and_crawl_delay_are_obeyed(collection, website):
    rules = "\ufeffUser-agent: *\nDisallow: /*.bak$\nDisallow: /staff/\nAllow: /staff/list\nCrawl-delay: 0.2"
    website.pages = {
        "/robots.txt": rules,
        "/": make_links("/a.bak", "/staff/pay", "/staff/list"),
        "/staff/list": make_page("list"),
    }
    collection.update(website.url, delay=0)
    assert website.paths == ["/robots.txt", "/", "/sitemap.xml", "/staff/list"]
    assert min(later.time - earlier.time for earlier, later in pairwise(website.requests[1:])) > 0.1


def test_server_error_on_robots_txt_aborts_crawl(collection, website):
    website.pages = {"/robots.txt": (500, {}, ""), "/": make_page("home")}
    assert "robots.txt" in collection.update(website.url).error_message
    assert website.paths == ["/robots.txt"]


def test_robots_txt_may_redirect_to_another_host(collection, website):
    with Website() as external_site:
        external_site.pages = {"/rules": "User-agent: *\nDisallow: /private/"}
        website.pages = {"/robots.txt": make_redirect(f"{external_site.url}/rules"), "/": make_links("/private/a")}
        collection.update(website.url)
    assert "/private/a" not in website.paths


@pytest.mark.parametrize(
    ("headers", "expected_hit_count"),
    [
        ({"X-Robots-Tag": "noindex", "x-robots-tag": "noarchive"}, 0),
        ({"X-Robots-Tag": "googlebot: nofollow, microgoogle: noindex"}, 0),
        ({"X-Robots-Tag": "googlebot: nofollow", "x-robots-tag": "noindex"}, 0),
        ({"X-Robots-Tag": "unavailable_after: Fri, 25 Jun 2100 15:00:00 GMT, noindex"}, 0),
        ({"X-Robots-Tag": "googlebot: nofollow, noindex"}, 1),
        ({"X-Robots-Tag": "max-image-preview: none"}, 1),
    ],
)
def test_x_robots_tag_applies_only_to_addressed_crawler(collection, website, headers, expected_hit_count):
    website.pages = {"/": make_links("/a"), "/a": (200, headers, "secret")}
    collection.update(website.url)
    assert len(collection.search_urls("secret")) == expected_hit_count


def test_not_modified_response_can_add_and_remove_noindex(collection, website):
    def crawl_with_304_headers(headers):
        def respond(request):
            if request.headers["If-None-Match"]:
                return 304, headers, ""
            return 200, {"ETag": "1"}, "secret"

        website.pages = {"/": make_links("/a"), "/a": respond}
        collection.update(website.url)

    crawl_with_304_headers({})
    assert len(collection.search_urls("secret")) == 1
    crawl_with_304_headers({"X-Robots-Tag": "noindex"})
    assert len(collection.search_urls("secret")) == 0
    crawl_with_304_headers({})
    assert len(collection.search_urls("secret")) == 1


def test_status_reports_reason_for_each_skipped_url(collection, website):
    expected_reasons = {
        "/401": "HTTP 401",
        "/blocked": "robots.txt",
        "/noindex": "noindex",
        "/script": "JavaScript",
        "/header": "noindex",
        "/bomb": "25 MB",
        "/loop": "redirects",
    }
    website.pages = {
        "/robots.txt": "User-agent: *\nDisallow: /blocked",
        "/": make_page("good", make_links(*expected_reasons) + '<a rel="nofollow" href="/never">no</a>'),
        "/401": (401, {}, make_page("401")),
        "/noindex": make_html("N", "page " + make_links("/never"), '<meta name="ROBOTS" content="NOINDEX, nofollow">'),
        "/script": make_html("App", "<script>start()</script><noscript>Enable scripts for this page</noscript>"),
        "/header": (200, {"X-Robots-Tag": "noindex"}, make_page("header")),
        "/bomb": (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(limits.MAX_RESPONSE_BYTES + 1))),
        "/loop": make_redirect("/loop"),
    }
    collection.update(website.url)
    assert search_paths(collection) == ["/"]
    assert "/never" not in website.paths
    status_output = invoke_command("status", "--index", collection.location).stdout
    for path, reason in expected_reasons.items():
        assert reason in collection.explain_status(website.url + path)
        assert website.url + path in status_output
    assert "no link" in collection.explain_status(f"{website.url}/unknown")
