"""The crawler recognizes "not found" pages that have HTTP status 200."""

import pytest

from tests.support.factories import make_html, make_links

RELATIVE_LINKS = make_links("a/", "b/", "c/", "d/", "e/")


@pytest.mark.parametrize(
    ("title", "text"),
    [("Page not found", "Sorry"), ("404: {path}", "Sorry, {path} was not found"), ("Seite fehlt", "Sorry")],
    ids=["plain", "quoting the path", "in German"],
)
def test_soft_404_is_neither_indexed_nor_followed(collection, website, title, text):
    template = make_html(title, f"<p>{text}</p>{RELATIVE_LINKS}")
    website.pages = {"/": make_html("Home", make_links("real", "broken/")), "/real": make_html("Real", "real")}
    website.fallback = lambda request: template.format(path=request.path)
    collection.update(website.url)
    assert len(website.paths) < 24
    assert collection.search_urls("sorry") == []
    assert collection.get("/api/status").json["pages"] == 2
    assert "not found" in collection.explain_status(f"{website.url}/broken/")


def test_article_about_404_and_catch_all_home_page_are_indexed(collection, website):
    home_page = make_html("Home", "welcome " + make_links("/errors", "/index.html", "/broken"))
    website.pages = {"/errors": make_html("404 Not Found", "explained")}
    website.fallback = home_page
    collection.update(website.url)
    (hit,) = collection.search("welcome")["hits"]
    assert collection.search_urls("explained")
    assert f"{website.url}/" in (hit["url"], *hit["duplicates"])
