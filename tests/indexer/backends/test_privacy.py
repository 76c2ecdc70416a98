"""An index discloses neither passwords in URLs nor the cached copies of noarchive pages."""

import pytest

from tests.support.factories import make_html, make_links
from tests.support.servers import run_command

URL_WITH_PASSWORD = "https://bob:secret@host.test/"


@pytest.mark.slow
def test_url_option_with_password_is_rejected_and_not_echoed(collection):
    collection.index_files({"a.txt": "apple"})
    for arguments in (("index", collection.source_directory, "--base-url"), ("serve", "--port", 0, "--public-url")):
        result = run_command(*arguments, URL_WITH_PASSWORD, "--index", collection.location)
        assert result.returncode != 0
        assert "password" in result.stderr
        assert "secret" not in result.stderr


def test_update_removes_password_from_stored_base_url(collection):
    collection.index_files({"a.txt": "apple"}, base_url="https://host.test/")
    with collection.index.open_for_writing() as store:
        (source,) = store.list_sources()
        source.options.base_url = URL_WITH_PASSWORD
        store.put_source(source)
    collection.update()
    assert collection.search_urls("apple") == ["https://host.test/a.txt"]
    assert not collection.has_text_on_disk("secret")


def test_noarchive_page_is_searchable_but_has_no_cached_copy(new_collection, website):
    collection = new_collection()
    website.pages = {
        "/": make_links("meta", "header"),
        "/meta": make_html("M", "private one", '<meta name="robots" content="NOARCHIVE">'),
        "/header": "private two",
    }
    collection.update(website.url)
    website.pages["/header"] = (200, {"X-Robots-Tag": "noarchive"}, "private two")
    collection.update()

    def assert_searchable_without_cached_copies():
        assert len(collection.search_urls("private")) == 2
        assert "/cached" not in collection.get("/search", q="private").text
        for path in ("/meta", "/header"):
            assert "private" not in collection.get("/cached", 404, url=website.url + path).text

    assert_searchable_without_cached_copies()
    collection.index.repair()
    assert_searchable_without_cached_copies()
