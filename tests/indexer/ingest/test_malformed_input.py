"""Tests that malformed input is parsed or rejected, and never stops a build."""

import gzip

import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer import limits
from indexer.errors import ParseError
from indexer.ingest.crawler.sitemaps import parse_sitemap
from indexer.ingest.item_parser import parse_item
from indexer.ingest.readers import media_types
from indexer.ingest.sources.captures import CaptureIndex
from indexer.ingest.sources.source import Item
from tests.support.collection import read_records
from tests.support.factories import (
    make_docx,
    make_html,
    make_json_lines,
    make_links,
    make_pdf,
    make_warc_record,
    make_zip,
)

DOCUMENTS = {
    "a.html": make_html("T", "<h2 id=x>H</h2>" + make_links("a", "//b")).encode(),
    "a.md": b"# T\n[a](b)",
    "a.txt": b"t",
    "a.pdf": make_pdf(["t"]),
    "a.docx": make_docx("t"),
}
CHUNKED_BODY = b"7\r\n<p>chun\r\nB\r\nked capture\r\n0\r\n\r\n"
GZIP_BODY = gzip.compress(make_html("B", "gzipped capture").encode())
WARC_RECORDS = [
    make_warc_record("http://a.test/chunked", CHUNKED_BODY, "Transfer-Encoding: chunked\r\n"),
    make_warc_record("http://a.test/gzip", GZIP_BODY, "Content-Encoding: gzip\r\n"),
    make_warc_record("http://a.test/brotli", brotli.compress(b"<p>brotli capture"), "Content-Encoding: br\r\n"),
    make_warc_record("http://a.test/resource", "<p>resource capture", record_type="resource"),
]
CONTAINERS = {
    "a.csv": 'id,title,text,links\n1,"Café, noir",naïve text,\n2,Tea,"two\nlines",1\n'.encode(),
    "a.jsonl": make_json_lines({"a": "b"}).encode(),
    "a.warc": b"".join(WARC_RECORDS),
    "a.wacz": make_zip({"a.warc": WARC_RECORDS[0]}),
}


def make_corruption_strategy(original):
    """Return a strategy for random text, random bytes, or `original` with one range of bytes replaced."""

    def replace_range(start, length, replacement):
        return original[:start] + replacement + original[start + length :]

    mutations = st.builds(replace_range, st.integers(0, len(original)), st.integers(0, 40), st.binary(max_size=20))
    return st.one_of(st.text().map(str.encode), st.binary(), mutations)


def read_container(path):
    if path.suffix in (".warc", ".wacz"):
        return list(CaptureIndex([path]).iter_pages(path))
    return list(read_records(path))


@pytest.mark.parametrize("name", DOCUMENTS)
@given(data=st.data())
def test_corrupt_document_is_indexed_or_rejected(name, data):
    content = data.draw(make_corruption_strategy(DOCUMENTS[name]))
    item = Item(name, address="http://a.test/", media_type=media_types.detect_media_type_by_suffix(name), data=content)
    entry = parse_item(item)
    assert entry.indexed != bool(entry.problem)
    if not name.endswith(("pdf", "docx")):
        assert "damaged" not in str(entry.problem)


@pytest.mark.parametrize("name", CONTAINERS)
@given(data=st.data())
def test_corrupt_container_is_read_or_raises_parse_error(tmp_path, name, data):
    path = tmp_path / name
    path.write_bytes(data.draw(make_corruption_strategy(CONTAINERS[name])))
    try:
        results = read_container(path)
    except ParseError as error:
        assert str(error)
    else:
        assert all(isinstance(result, Item) or result[1] for result in results)


@given(make_corruption_strategy(b"<urlset><url><loc>http://a.test/</loc></url></urlset>"))
def test_corrupt_sitemap_yields_only_nonempty_strings(data):
    for urls in parse_sitemap(data):
        for url in urls:
            assert isinstance(url, str)
            assert url


def test_parser_timeout_skips_only_that_document(collection, worker_processes, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_TIMEOUT_SECONDS", 2)
    collection.index_files(
        {
            "a.html": make_html("A", "first"),
            "b.html": "<b>" * 400_000 + "x<p>" * 400_000,
            "c.html": make_html("C", "last"),
        }
    )
    assert sorted(collection.search_urls("first last")) == ["a.html", "c.html"]
    assert "2 s limit" in collection.explain_status("site/b.html")
