"""Tests of character encoding detection."""

import pytest

from indexer.ingest.readers.dispatch import read_document
from tests.support.factories import make_html
from tests.support.in_process_cli import invoke_command


def make_csv(text, row_count):
    return "id,text\n" + "".join(f"{n},{text} {n}\n" for n in range(row_count))


@pytest.mark.parametrize(
    ("data", "media_type"),
    [
        ("façade".encode("cp1252"), "text/html; charset=windows-1252"),
        ("<meta charset=windows-1252>façade".encode("cp1252"), "text/html"),
        ("façade".encode("cp1252"), "text/html"),
        ("façade".encode("utf-16"), "text/html"),
        ("façade".encode(), "text/html; charset=nonsense"),
        ("façade".encode("cp1252"), "text/plain"),
        ("façade".encode("utf-16"), "text/markdown"),
    ],
)
def test_declared_or_detected_encoding_is_used(data, media_type):
    assert read_document(data, media_type, "http://a.test/").blocks == ["façade"]


@pytest.mark.parametrize("city", ["Zürich", "Москва", "東京の会議室"])
@pytest.mark.slow
def test_single_invalid_byte_does_not_prevent_utf8_decoding(collection, city):
    collection.index_files({"a.csv": make_csv(city, 1000).encode() + b"last,caf\xe9s\n"})
    assert collection.search(city)["total"] == 1000
    assert city in collection.search_hits(city, per_page=1)[0]["snippet"]
    assert collection.search_hits("cafés")[0]["snippet"] == "cafés"


def test_utf8_page_declared_as_latin1_is_decoded_as_utf8(collection, website):
    website.pages = {"/": (200, {"Content-Type": "text/html; charset=ISO-8859-1"}, make_html("Zürich", "Voilà Zürich"))}
    collection.update(website.url)
    (hit,) = collection.search_hits("zürich")
    assert hit["title"] == "Zürich"
    assert hit["snippet"] == "Voilà Zürich"
    assert "Voilà Zürich" in collection.get("/cached", url=hit["url"]).text


@pytest.mark.parametrize(
    ("text", "encoding", "reported_name"),
    [
        ("กรุงเทพมหานคร เมืองหลวง", "cp874", "windows-874"),
        ("髙橋①さんの会議室", "cp932", "shift_jis"),
        ("똠방각하 서울특별시", "cp949", "euc-kr"),
    ],
)
def test_windows_code_page_is_detected_and_reported(collection, text, encoding, reported_name):
    collection.index_files({"a.csv": make_csv(text, 5).encode(encoding), "b.txt": text.encode(encoding)})
    assert [hit["snippet"][: len(text)] for hit in collection.search_hits(text)] == [text] * 6
    for name in ("a.csv", "b.txt"):
        assert f"read as {reported_name}" in collection.explain_status(collection.source_directory / name)


def test_encoding_option_overrides_detection(collection):
    content = make_csv("Köln Ærø", 1).encode("cp850")
    collection.index_files(dict.fromkeys(["a.csv", "b.txt", "c.md"], content))
    assert collection.search_urls("köln") == []

    assert invoke_command("index", "--encoding", "cp850", "--index", collection.location).returncode == 0
    collection.update()
    assert len(collection.search_urls("köln")) == 2
    assert "Köln" in collection.get("/cached", url="site/c.md").text
    assert invoke_command("index", "--encoding", "klingon", "--index", collection.location).returncode == 2
