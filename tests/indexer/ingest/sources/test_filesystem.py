"""Tests of indexing a directory: which files are read, and their URLs and fallback dates."""

import os

import pytest

from indexer import limits
from tests.support.factories import make_html, make_links, make_warc_record


def test_invalid_and_private_files_are_skipped_with_reason(collection, tmp_path):
    directory = collection.source_directory
    collection.write_files(
        {
            "good.html": make_html("Good", "secret"),
            ".env.txt": "secret",
            ".git/a.html": "secret",
            "bad.pdf": b"%PDF-1.4 no",
            "bad.docx": b"no",
            "logo.png": b"\x89PNG",
        }
    )
    (tmp_path / "outside.txt").write_text("secret outside")
    (directory / "out.txt").symlink_to(tmp_path / "outside.txt")
    (directory / "in.txt").symlink_to(".env.txt")
    (directory / "loop").symlink_to(".")
    os.mkfifo(directory / "pipe.txt")
    with (directory / "huge.txt").open("wb") as huge_file:
        huge_file.truncate(limits.MAX_FILE_BYTES + 1)
    collection.index_files({})

    assert collection.search_urls("secret") == ["good.html"]
    expected_statuses = {
        ".git/a.html": "hidden",
        "out.txt": "leads out",
        "bad.pdf": "damaged PDF",
        "bad.docx": "damaged",
        "logo.png": "an image",
        "huge.txt": "100 MB",
        "pipe.txt": "not a regular file",
        "good.html": "indexed as site/good.html",
    }
    for name, expected_status in expected_statuses.items():
        assert expected_status in collection.explain_status(directory / name)
    assert "outside every source" in collection.explain_status(tmp_path / "outside.txt")


def test_include_and_exclude_patterns_persist_across_updates(collection):
    files = {"a.html": make_html("A", "x1"), "drafts/b.html": make_html("B", "x1"), "c.md": "x1"}
    collection.index_files(files, include=["*.html"], exclude=["drafts"])
    collection.update()
    assert collection.search_urls("x1") == ["a.html"]


@pytest.mark.parametrize(
    ("home_path", "target_path", "href", "expected_url"),
    [
        (
            "www.example.edu%%index.html",
            "www.example.edu%%dps%%faq.html",
            "dps/faq.html",
            "http://www.example.edu/dps/faq.html",
        ),
        (
            "example.edu/index.html",
            "example.edu/dps/index.html",
            "https://example.edu/dps/",
            "site/example.edu/dps/index.html",
        ),
        ("example.edu/index.html", "example.edu/view?id=1.html", "/view?id=1", "site/example.edu/view?id=1.html"),
        ("a/index.html", "b/café au lait.html", "/b/caf%C3%A9%20au%20lait.html#top", "site/b/café au lait.html"),
    ],
)
def test_links_resolve_in_dumps_and_mirrors(collection, home_path, target_path, href, expected_url):
    files = {home_path: make_html("Home", make_links(href)), target_path: make_html("Target", "answers")}
    collection.index_files(files)
    assert collection.search_hits("answers")[0]["url"] == expected_url
    assert collection.get("/api/status").json["links"] == 1


def test_date_falls_back_to_modification_time_or_capture_time(collection):
    warc_record = make_warc_record("http://a.test/", "egret", date="2016-05-04T01:02:03Z")
    collection.write_files({"a.txt": "heron", "b.warc": warc_record})
    for mtime, expected_date in [(1_000_000_000, "2001-09-09"), (1_100_000_000, "2004-11-09")]:
        os.utime(collection.source_directory / "a.txt", (mtime, mtime))
        collection.update(collection.source_directory)
        assert collection.search_hits("heron")[0]["date"] == expected_date
        assert collection.search_hits("egret")[0]["date"] == "2016-05-04"
