"""The crawler finds pages behind unusual links, and explains why it did not reach a page."""

from tests.support.factories import make_docx, make_html, make_links, make_pdf
from tests.support.in_process_cli import invoke_command


def test_pages_with_unusual_suffixes_media_types_and_links_are_indexed(collection, website):
    links = make_links("/docs/node.js", "/dl?id=3", "/dl?id=4", "/dl?id=5", "/moved")
    noscript_link = f"<noscript>{make_links('/plain')}</noscript>"
    generic_type = {"Content-Type": "application/octet-stream"}
    website.pages = {
        "/": make_html("Home", links + noscript_link, '<link rel="alternate" hreflang="de" href="/de">'),
        "/dl?id=3": (200, generic_type, make_pdf(["reached pdf"])),
        "/dl?id=4": (200, generic_type, make_docx("reached docx")),
        "/dl?id=5": (200, generic_type | {"Content-Disposition": 'attachment; filename="a.txt"'}, "reached text"),
        "/moved": (200, {"Refresh": "0; url=/target"}, ""),
    }
    website.pages |= {path: f"reached {path}" for path in ("/docs/node.js", "/plain", "/de", "/target")}
    collection.update(website.url)
    assert len(collection.search_urls("reached")) == 7


def test_page_that_requires_javascript_is_reported(collection, website):
    script = "<script src=app.js></script>"
    website.pages = {
        "/": make_links("app", "dock"),
        "/app": make_html("App", f"<div>Loading...</div>{script}"),
        "/dock": make_html("Dock", f"Loading dock hours{script}"),
    }
    result = invoke_command("index", website.url, "--index", collection.location)
    assert "1 skipped: has no text without JavaScript" in result.stdout
    assert collection.search_urls("loading") == [f"{website.url}/dock"]


def test_status_explains_unvisited_urls_and_url_variants(collection, website):
    website.pages = {
        "/docs/": make_links("a/", "b") + '<a rel="nofollow" href="hidden">no</a>',
        "/docs/a/": "found " + make_links("../deep"),
        "/docs/b": make_html("B", make_links("behind"), '<meta name="robots" content="nofollow">'),
    }
    collection.update(f"{website.url}/docs/", depth=1)
    expected_reasons = {
        "/blog/post": "outside the crawl's scope",
        "/docs/hidden": "nofollow",
        "/docs/behind": "nofollow",
        "/docs/deep": "beyond --depth",
        "/docs/deeper": "stopped at --depth",
        "/docs/a/index.html": f"indexed as {website.url}/docs/a/",
        "/docs/A?utm_source=x#top": f"indexed as {website.url}/docs/a/",
    }
    for path, reason in expected_reasons.items():
        assert reason in collection.explain_status(website.url + path), path
    assert "indexed as" in collection.explain_status(website.url.replace("http", "https") + "/docs/a/")
