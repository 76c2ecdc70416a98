"""Tests of WARC and WACZ web archives."""

import gzip

import brotli
import pytest

from indexer import limits
from indexer.ingest.sources.captures import CaptureIndex
from tests.support.factories import make_html, make_random_text, make_warc_record, make_zip

URL = "http://a.test/"
DIGEST_FIELD = "WARC-Payload-Digest: sha1:AAA\r\n"
ORIGINAL_DATE = "2001-01-01T00:00:00Z"
ORIGINAL_RECORD = make_warc_record(URL, "<p>capture good", date=ORIGINAL_DATE, warc_fields=DIGEST_FIELD)


def make_newer_record(body, headers="", warc_fields="", record_type="response"):
    """Return a record of URL that is one year newer than ORIGINAL_RECORD."""
    warc_fields = f"WARC-Record-ID: <urn:{record_type}>\r\n{warc_fields}"
    return make_warc_record(URL, body, headers, record_type, "2002-01-01T00:00:00Z", warc_fields=warc_fields)


def make_request_record(method):
    """Return the request record that belongs to a response from `make_newer_record`."""
    return make_newer_record(
        f"{method} / HTTP/1.1\r\n\r\n", warc_fields="WARC-Concurrent-To: <urn:response>\r\n", record_type="request"
    )


def make_revisit_record(warc_fields, url=URL):
    """Return a revisit record that is two years newer than ORIGINAL_RECORD."""
    return make_warc_record(url, "", record_type="revisit", date="2003-01-01T00:00:00Z", warc_fields=warc_fields)


@pytest.mark.parametrize(
    "records",
    [
        [ORIGINAL_RECORD, make_newer_record("<p>capture bad"), make_revisit_record(DIGEST_FIELD)],
        [
            make_revisit_record(f"WARC-Refers-To-Target-URI: {URL}\r\nWARC-Refers-To-Date: {ORIGINAL_DATE}\r\n"),
            make_newer_record("<p>bad"),
            ORIGINAL_RECORD,
        ],
        [ORIGINAL_RECORD, make_newer_record("<p>capture b", warc_fields="WARC-Truncated: length\r\n")],
        [ORIGINAL_RECORD, make_newer_record("<p>capture b", "Content-Length: 500\r\n")],
        [ORIGINAL_RECORD, make_request_record("HEAD"), make_newer_record("", "Content-Length: 500\r\n")],
        [ORIGINAL_RECORD, make_newer_record("<p>capture posted"), make_request_record("POST")],
        [make_newer_record(gzip.compress(b"<p>capture good"))],
        [make_newer_record("<p>capture good", record_type="resource").replace(b"Type: resource", b"Type: response")],
    ],
    ids=["revisit", "revisit by date", "truncated", "short", "HEAD", "POST", "undeclared gzip", "no headers"],
)
def test_newest_complete_capture_is_indexed(collection, records):
    first_record, *other_records = records
    files = {"0.warc": first_record}
    if other_records:
        files["1.warc"] = b"".join(other_records)
    collection.index_files(files)
    (hit,) = collection.search_hits("capture")
    assert hit["url"] == URL
    assert hit["snippet"] == "capture good"


def test_revisit_at_another_url_is_duplicate(collection):
    collection.index_files({"a.warc": ORIGINAL_RECORD + make_revisit_record(DIGEST_FIELD, f"{URL}twin")})
    assert collection.search_hits("capture")[0]["duplicates"] == [f"{URL}twin"]


@pytest.mark.parametrize(
    ("name", "make_truncated_archive"),
    [
        ("a.warc", lambda records: b"".join(records)[:-300]),
        ("a.warc.gz", lambda records: b"".join(map(gzip.compress, records))[:-300]),
        ("single-stream.warc.gz", lambda records: gzip.compress(b"".join(records)[:-300])),
        ("a.wacz", lambda records: make_zip({"archive/data.warc": b"".join(records)[:-300]})),
    ],
)
def test_records_are_decoded_up_to_truncation(collection, name, make_truncated_archive):
    chunked_body = b"7\r\n<p>chun\r\nB\r\nked capture\r\n0\r\n\r\n"
    gzip_body = gzip.compress(make_html("B", "gzipped capture").encode())
    records = [
        make_warc_record(f"{URL}chunked", chunked_body, "Transfer-Encoding: chunked\r\n"),
        make_warc_record(f"{URL}gzip", gzip_body, "Content-Encoding: gzip\r\n"),
        make_warc_record(f"{URL}brotli", brotli.compress(b"<p>brotli capture"), "Content-Encoding: br\r\n"),
        make_warc_record(f"{URL}resource", "<p>resource capture", record_type="resource"),
        make_warc_record(f"{URL}news", "<p>capture of 2001", date="2001-01-01T00:00:00Z"),
        make_warc_record(f"{URL}news", "<p>capture of 2003", date="2003-01-01T00:00:00Z"),
        make_warc_record(f"{URL}news", "<p>capture of 2002", date="2002-01-01T00:00:00Z"),
        make_warc_record(f"{URL}last", f"<p>capture {make_random_text(1, 200)}"),
    ]
    collection.index_files({name: make_truncated_archive(records)})
    snippets = {hit["url"].removeprefix(URL): hit["snippet"] for hit in collection.search_hits("capture")}
    assert snippets == {
        "chunked": "chunked capture",
        "gzip": "gzipped capture",
        "brotli": "brotli capture",
        "resource": "resource capture",
        "news": "capture of 2003",
    }
    assert "truncated" in collection.explain_status(f"{URL}last")


@pytest.mark.slow
def test_decompression_bomb_is_rejected(tmp_path):
    path = tmp_path / "a.warc"
    body = gzip.compress(bytes(3 * limits.MAX_RESPONSE_BYTES))
    path.write_bytes(make_warc_record(URL, body, "Content-Encoding: gzip\r\n"))
    problems = [str(item.problem) for item in CaptureIndex([path]).iter_pages(path)]
    assert problems == ["larger than the 25 MB limit"]
