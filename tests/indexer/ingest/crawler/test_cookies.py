"""The crawler stores a cookie only when a redirect loop requires it."""

import pytest

from tests.support.factories import make_links


@pytest.mark.parametrize("has_separate_gate", [False, True], ids=["same URL", "separate URL"])
@pytest.mark.parametrize("path", ["/", "/inner"])
def test_redirect_that_sets_required_cookie_is_followed(collection, website, path, has_separate_gate):
    cookie_redirect = (302, {"Location": path, "Set-Cookie": "seen=1; Path=/"}, "")
    redirect = (302, {"Location": "/gate"}, "") if has_separate_gate else cookie_redirect
    website.pages = {"/": make_links("/inner"), "/gate": cookie_redirect}
    website.pages[path] = lambda request: "admitted" if request.headers["Cookie"] == "seen=1" else redirect
    collection.update(website.url)
    assert collection.search_urls("admitted") == [website.url + path]


def test_other_cookies_are_not_stored(collection, website):
    website.pages = {"/": (200, {"Set-Cookie": "lang=de"}, make_links("/a")), "/a": "a"}
    collection.update(website.url)
    assert [request.headers["Cookie"] for request in website.requests] == [None] * 4
