"""The crawler uses a proxy and sends a secret header without disclosing credentials."""

import pytest

from indexer.errors import MicroGoogleError
from tests.support.factories import make_html, make_links
from tests.support.servers import Website


@pytest.fixture
def second_site():
    with Website() as site:
        yield site


def test_http_proxy_and_no_proxy_variables_are_obeyed(collection, website, second_site, monkeypatch):
    proxy = second_site  # It serves its own pages, and forwards nothing.
    proxy.pages = {
        f"{website.url}/": make_html("Home", make_links("a.html")),
        f"{website.url}/a.html": make_html("A", "heron"),
    }
    website.pages = {"/": make_html("Home", "egret")}
    monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//bob:hunter2@"))
    monkeypatch.setenv("no_proxy", "elsewhere.test")
    collection.update(website.url)
    assert collection.search_urls("heron") == [f"{website.url}/a.html"]
    assert not website.requests
    assert all(request.headers["Proxy-Authorization"] == "Basic Ym9iOmh1bnRlcjI=" for request in proxy.requests)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    collection.update(website.url)
    assert collection.search_urls("egret") == [f"{website.url}/"]


def test_error_message_omits_proxy_password(collection, website, second_site, monkeypatch):
    monkeypatch.setenv("https_proxy", second_site.url.replace("//", "//bob:hunter2@"))
    monkeypatch.setenv("no_proxy", "")
    error_message = collection.update(website.url.replace("http", "https")).error_message
    assert "CONNECT" in error_message
    assert "hunter2" not in error_message


def test_crawl_header_is_sent_only_to_start_origin(collection, website, second_site, monkeypatch):
    def require_token(response):
        return lambda request: response if request.headers["Authorization"] == "Bearer hunter2" else (401, {}, "")

    second_site.pages = {"/": make_html("Other", "egret"), "/robots.txt": (200, {"Content-Type": "text/plain"}, "")}
    collection.update(second_site.url)
    website.pages = {
        "/robots.txt": (302, {"Location": f"{second_site.url}/robots.txt"}, ""),
        "/": require_token(make_html("Home", make_links("a", "away"))),
        "/a": require_token((301, {"Location": "/a/"}, "")),
        "/a/": require_token(make_html("A", "heron")),
        "/away": (302, {"Location": second_site.url}, ""),
    }
    monkeypatch.setenv("MICROGOOGLE_CRAWL_HEADER", "Authorization: Bearer hunter2")
    collection.update(website.url)
    collection.update()
    assert collection.search_urls("heron") == [f"{website.url}/a/"]
    assert not collection.has_text_on_disk("hunter2")
    assert second_site.requests
    assert not any("Authorization" in request.headers for request in second_site.requests)


def test_refresh_omits_crawl_header_when_several_sites_use_one(collection, website, second_site, monkeypatch):
    for site, token in ((website, "first"), (second_site, "second")):
        site.pages = {"/": make_html("Home", token)}
        monkeypatch.setenv("MICROGOOGLE_CRAWL_HEADER", f"X-Token: {token}")
        collection.update(site.url)
    collection.update()
    assert {request.headers["X-Token"] for request in website.requests} == {"first", None}


def test_crawl_header_without_name_is_rejected_and_not_echoed(collection, website, monkeypatch):
    monkeypatch.setenv("MICROGOOGLE_CRAWL_HEADER", "hunter2")
    with pytest.raises(MicroGoogleError, match="must be one header") as error_info:
        collection.update(website.url)
    assert "hunter2" not in str(error_info.value)
    assert not website.requests
