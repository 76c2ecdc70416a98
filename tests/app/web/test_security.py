"""Untrusted text is escaped, server files stay private, and the Host and Origin headers are checked."""

import csv
import io
from urllib.parse import unquote

import pytest

from app import create_app
from tests.support.collection import Collection
from tests.support.factories import make_html, make_json_lines, make_random_text
from tests.support.markup import parse_html

XSS_PAYLOAD = "<img src=x onerror=alert(1)>\"'&"
XSS_QUERY = f"trap {XSS_PAYLOAD}"
XSS_RECORD_URL = f"javascript:alert(0)//{XSS_PAYLOAD}"
XSS_PAGE_URL = f"site/{XSS_PAYLOAD}/a.html"
MALICIOUS_HEAD = '<meta http-equiv="refresh" content="60;url=//other.test">'
MALICIOUS_BODY = """trap<script>alert(1)</script><img src="http://other.test/a.png">
    <a href="javascript:alert(1)" onclick="alert(1)">x</a>
    <iframe src="//other.test"></iframe><p style="background:url(//other.test)">text <a href="b.html#top">next</a>
    <a href="http://other.test/">away</a><form action="//other.test"><input autofocus onfocus=alert(1)></form>"""
INJECTED_MARKUP_SELECTOR = (
    "main img,main script,iframe,[onerror],[onclick],[onfocus],[style],[href^=javascript],main form"
)


@pytest.fixture(scope="module")
def malicious_collection(tmp_path_factory):
    """A collection with injection payloads in its URLs, titles, text and markup."""
    records = {
        f"javascript:alert({n})//{XSS_PAYLOAD}": {
            "title": f"=cmd|{XSS_PAYLOAD}{n}",
            "text": f"+trap {XSS_PAYLOAD} a&b {make_random_text(n % 2, 5)} {n}",
        }
        for n in range(8)
    }
    files = {
        "r.jsonl": make_json_lines(records),
        f"{XSS_PAYLOAD}/a.html": make_html("A", MALICIOUS_BODY, MALICIOUS_HEAD),
        f"{XSS_PAYLOAD}/b.html": make_html("B", "trap too"),
    }
    return Collection(tmp_path_factory.mktemp("malicious")).index_files(files)


@pytest.mark.parametrize(
    ("path", "parameters"),
    [
        ("/", {"q": XSS_PAYLOAD, "k": XSS_PAYLOAD}),
        ("/search", {"q": XSS_QUERY, "k": 3, "explain": "true", "details": "true", "display": 9}),
        ("/search", {"q": XSS_QUERY, "topic": 1, "k": 2}),
        ("/search", {"q": XSS_QUERY, "site": XSS_PAYLOAD, "type": XSS_PAYLOAD}),
        ("/search", {"q": "trap type:html"}),
        ("/compare", {"q": XSS_QUERY}),
        ("/similar", {"url": XSS_RECORD_URL}),
        ("/cached", {"url": XSS_RECORD_URL, "q": XSS_QUERY}),
        ("/cached", {"url": XSS_PAGE_URL, "q": XSS_QUERY}),
    ],
)
def test_untrusted_text_injects_no_markup(malicious_collection, path, parameters):
    page = parse_html(malicious_collection.get(path, **parameters))
    assert not page.select(INJECTED_MARKUP_SELECTOR)


def test_markup_in_a_document_is_displayed_as_text(malicious_collection):
    page = parse_html(malicious_collection.get("/search", q="trap", k=2))
    assert XSS_PAYLOAD in page.select_one(".results").text


def test_cached_copy_rewrites_internal_links_and_drops_script_links(malicious_collection):
    page = parse_html(malicious_collection.get("/cached", url=XSS_PAGE_URL, q="traps"))

    assert [unquote(link.attr("href")) for link in page.select(".cached-copy a[href]")] == [
        f"/cached?url=site/{XSS_PAYLOAD}/b.html&q=traps#top",
        "http://other.test/",
    ]
    assert page.select_one(".cached-copy mark").text == "trap"
    assert page.select_one("[aria-label='Links out'] a").text == "B"


def test_cached_copy_is_sandboxed_by_content_security_policy(malicious_collection):
    policy = malicious_collection.get("/cached", url=XSS_PAGE_URL, q="traps").headers["Content-Security-Policy"]
    assert "sandbox" in policy
    assert "default-src 'none'" in policy
    assert "script" not in policy


def test_csv_export_escapes_formulas(malicious_collection):
    rows = csv.reader(io.StringIO(malicious_collection.get("/search.csv", q="trap").text))
    cells = [cell for row in rows for cell in row]
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    assert any(cell.startswith("'=cmd") for cell in cells)


def test_unindexed_path_returns_404(malicious_collection, tmp_path):
    unrelated_file = tmp_path / "private.txt"
    unrelated_file.write_text("private")
    records_file = malicious_collection.source_directory / "r.jsonl"

    for url in ("../index/CURRENT", str(unrelated_file), str(records_file), "site/r.jsonl"):
        for path in ("/cached", "/file", "/similar"):
            malicious_collection.get(path, 404, url=url)
    malicious_collection.get("/static/../pyproject.toml", 404)


def test_responses_reveal_no_server_path(malicious_collection):
    root = malicious_collection.root
    missing_collection = Collection(root, str(root / "nothing"))

    assert str(root) not in malicious_collection.get("/status").text
    assert str(root) not in malicious_collection.get("/api/status").text
    assert str(root) not in missing_collection.get("/", 503).text
    assert str(root) not in missing_collection.get("/healthz", 503).text


@pytest.mark.parametrize(
    ("host", "expected_status"),
    [
        ("localhost:8080", 200),
        ("127.0.0.1", 200),
        ("[::1]:80", 200),
        ("evil.test", 400),
        ("localhost.evil.test", 400),
    ],
)
def test_host_header_must_be_loopback(sample, host, expected_status):
    assert sample.client.get("/api/search?q=java", headers={"Host": host}).status_code == expected_status


@pytest.mark.parametrize(
    ("origin", "expected_status"),
    [
        ("http://localhost", 204),
        ("http://a.test:81", 204),
        ("http://a.test", 403),
        ("http://b.test", 403),
        ("null", 403),
    ],
)
def test_cross_site_request_over_plain_http_is_detected_by_origin(sample, origin, expected_status):
    client = create_app({"INDEX": sample.location, "PUBLIC_URL": "http://a.test:81/"}).test_client()
    assert client.post("/api/click?q=oak", headers={"Origin": origin}).status_code == expected_status


def test_only_cors_preflight_is_exempt_from_the_password(sample):
    config = {"INDEX": sample.location, "ALLOW_ORIGIN": ["HTTPS://A.test:443", "http://b.test"], "PASSWORD": "x"}
    client = create_app(config).test_client()

    preflight_response = client.options("/api/search", headers={"Origin": "https://a.test"})

    assert preflight_response.status_code == 204
    assert preflight_response.headers["Access-Control-Allow-Origin"] == "https://a.test"
    assert client.get("/api/search", headers={"Origin": "https://a.test"}).status_code == 401


def test_null_origin_gets_no_cors_header(sample):
    response = sample.client.get("/api/search", headers={"Origin": "null"})
    assert "Access-Control-Allow-Origin" not in response.headers
