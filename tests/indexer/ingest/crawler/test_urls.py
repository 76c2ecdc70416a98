"""The crawler resolves links, redirects and canonical URLs, and stays within its scope and limits."""

from tests.support.crawling import make_page, make_redirect, search_paths
from tests.support.factories import make_html, make_links, make_random_text
from tests.support.servers import Website


def test_base_element_applies_after_long_comment(collection, website):
    website.pages = {
        "/": make_links("/a/b"),
        "/a/b": make_html("B", make_links("c"), f'<!--{"x" * 5000}--><base href="../lib/">'),
        "/lib/c": make_page("c"),
    }
    collection.update(website.url)
    assert search_paths(collection) == ["/lib/c"]


def test_redirect_chain_yields_one_page_that_inherits_inlinks(collection, website):
    website.pages = {
        "/": make_redirect("/en"),
        "/en": make_redirect("/en/"),
        "/en/": make_html("Home", "welcome " + make_links("/about")),
        "/about": make_page("about", make_links("/")),
    }
    collection.update(website.url)
    assert search_paths(collection, "welcome") == ["/en/"]
    assert collection.get("/api/status").json["links"] == 2
    assert website.requests[0].headers["User-Agent"].startswith("MicroGoogle/")


def test_canonical_link_merges_only_pages_with_same_content(collection, website):
    def make_page_with_canonical(title, canonical_url):
        head = f'<link rel="canonical" href="{canonical_url}">'
        return make_html(title, f"page {make_random_text(title, 20)}", head)

    fees_page = make_page_with_canonical("Fees", "/fees")
    website.pages = {
        "/": make_links("/fees?utm_source=x", *range(5)),
        "/fees?utm_source=x": fees_page,
        "/fees": fees_page,
    }
    website.pages |= {f"/{number}": make_page_with_canonical(f"Page {number}", "/") for number in range(5)}
    collection.update(website.url)
    assert search_paths(collection) == ["/0", "/1", "/2", "/3", "/4", "/fees"]
    assert "merged" in collection.explain_status(f"{website.url}/fees?utm_source=x")


def test_fragment_is_dropped_and_query_string_is_preserved(collection, website):
    website.pages = {
        "/": make_links("/map", "/map#north", "/view?print"),
        "/map": make_page("map"),
        "/view?print": make_page("view"),
    }
    collection.update(website.url)
    assert website.paths.count("/map") == 1
    assert website.paths.count("/view?print") == 1


def test_crawl_stays_on_start_host_and_under_start_path(collection, website):
    with Website() as external_site:
        website.pages = {
            "/docs": make_redirect("/docs/"),
            "/docs/": make_page("docs", make_links("/blog", "out", "up", external_site.url)),
            "/docs/out": make_redirect(external_site.url),
            "/docs/up": make_redirect("/blog"),
        }
        collection.update(f"{website.url}/docs")
        assert external_site.paths == []
        assert "/blog" not in website.paths


def test_start_url_may_redirect_to_another_host(collection, website):
    with Website() as old_site:
        old_site.fallback = lambda request: make_redirect(website.url + request.path)
        website.pages = {"/": make_page("home", make_links("a")), "/a": make_page("a")}
        collection.update(old_site.url)
    assert search_paths(collection) == ["/", "/a"]


def test_depth_page_limit_and_patterns_restrict_crawl(collection, website):
    website.pages = {
        "/": make_page("home", make_links("a", "b", "c")),
        "/a": make_page("a", make_links("deep")),
        "/b": make_page("b"),
        "/c": make_page("c"),
        "/deep": make_page("deep"),
    }
    collection.update(website.url, depth=1, exclude=["c"])
    assert search_paths(collection) == ["/", "/a", "/b"]
    collection.update(website.url, depth=9, max_pages=2)
    assert search_paths(collection) == ["/", "/a"]
    collection.update(website.url, max_pages=9, include=["deep"])
    assert search_paths(collection) == ["/deep"]
