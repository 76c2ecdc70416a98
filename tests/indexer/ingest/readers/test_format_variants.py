"""Tests of less common file formats and variants, and of inferred titles and dates."""

import quopri

import pytest
from pptx import Presentation

from tests.support.collection import Collection
from tests.support.factories import make_pdf, make_zip
from tests.support.office import read_zip_members, save_to_bytes

WORD_NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"'
)


def make_epub():
    package = """<package xmlns="http://www.idpf.org/2007/opf" xmlns:dc="http://purl.org/dc/elements/1.1/">
    <metadata><dc:title>Tokyo Walks</dc:title><dc:title>A Subtitle</dc:title></metadata>
    <manifest><item id="a" href="text/first%20walk.xhtml" media-type="application/xhtml+xml"/></manifest>
    <spine><itemref idref="a"/></spine></package>"""
    container = """<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">
    <rootfiles><rootfile full-path="OPS/book.opf"/></rootfiles></container>"""
    chapter = """<html xmlns="http://www.w3.org/1999/xhtml"><head><title/></head><body>
    <p><ruby>東<rt>とう</rt>京<rt>きょう</rt></ruby> for the na&iuml;ve walker</p></body></html>"""
    parts = {"META-INF/container.xml": container, "OPS/book.opf": package, "OPS/text/first walk.xhtml": chapter}
    return make_zip({"mimetype": "application/epub+zip"} | parts)


def make_mhtml(word):
    headers = 'Date: Mon, 1 Apr 2019\r\nMIME-Version: 1.0\r\nContent-Type: multipart/related;\r\n\tboundary="b"\r\n\r\n'
    part_headers = (
        "--b\r\nContent-Type: text/html; charset=UTF-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n"
    )
    markup = f'<html><body><h1>Café</h1><p class="x">Größe {word}</p></body></html>'
    return (headers + part_headers).encode() + quopri.encodestring(markup.encode()) + b"\r\n--b--\r\n"


def make_strict_pptx():
    presentation = Presentation()
    presentation.slides.add_slide(presentation.slide_layouts[0]).shapes.title.text = "strictword"
    parts = read_zip_members(save_to_bytes(presentation))
    transitional = b"http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    strict = b"http://purl.oclc.org/ooxml/officeDocument/relationships"
    return make_zip({name: content.replace(transitional, strict) for name, content in parts.items()})


def make_chunked_docx():
    body = '<w:altChunk r:id="a"/><w:p><w:r><w:t>between</w:t></w:r></w:p><w:altChunk r:id="b"/>'
    targets = '<Relationship Id="a" Target="/word/a.html"/><Relationship Id="b" Target="b.mht"/>'
    return make_zip(
        {
            "word/document.xml": f"<w:document {WORD_NAMESPACES}><w:body>{body}</w:body></w:document>",
            "word/_rels/document.xml.rels": f"<Relationships>{targets}</Relationships>",
            "word/a.html": "<p>chunkword</p>",
            "word/b.mht": make_mhtml("mhtword"),
        }
    )


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    """An index of one file per variant, each with a unique word."""
    large_heading = (
        "x) Tj ET BT /F1 24 Tf 50 750 Td (Harbour dues) Tj ET BT /F1 12 Tf 50 650 Td (pdfword and its long text"
    )
    files = {
        "book.epub": make_epub(),
        "confluence.doc": make_mhtml("confluenceword"),
        "strict.pptx": make_strict_pptx(),
        "chunks.docx": make_chunked_docx(),
        "a.mdx": "# Guide\n\nThe **mdxword** is here.",
        "a.adoc": "= Field Guide\n\nadocword",
        "a.tex": "\\documentclass{article}\n\\title{On Tides}\ntexword",
        "a.org": "#+TITLE: Errands\n* orgword",
        "a.srt": "1\n00:00:01,000 --> 00:00:02,000\n<i>The srtword</i>\n\n"
        "2\n00:00:02,000 --> 00:00:03,000\nflies on.\n",
        "a.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ada>vttword\n",
        "README": "readmeword",
        "www.example.org": "<html><title>Saved host</title><p>hostword</p>",
        "settings.py": "TOKEN = 'pyword'",
        "099.txt": "Ad sales boost profit\n\nQuarterly headlineword figures jumped by 76%.",
        "100.txt": "This first line is only the start of a long and\nwrapped paragraph about the wrapword, no more.",
        "101.txt": "Dear Ada,\n\nThe letterword has come.",
        "report.pdf": make_pdf([large_heading], info="/Title(\\(anonymous\\))/Author(\\(anonymous\\))"),
        "2019-04-07-picnic.md": "picnicword",
        "2019-04-07-edited.md": "---\ndate: 2020-01-02\n---\neditedword",
        "invoice.txt": "Due date: 1 May 2019\nInvoice date: 14 March 2019\n\ninvoiceword",
    }
    return Collection(tmp_path_factory.mktemp("variants")).index_files(files)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ('"東京" "naïve walker"', "book.epub"),
        ('"größe confluenceword"', "confluence.doc"),
        ("strictword", "strict.pptx"),
        ('"chunkword between café größe mhtword"', "chunks.docx"),
        ("mdxword type:mdx", "a.mdx"),
        ("adocword", "a.adoc"),
        ("texword type:tex", "a.tex"),
        ("orgword", "a.org"),
        ('"srtword flies on"', "a.srt"),
        ('"ada vttword"', "a.vtt"),
        ("readmeword", "README"),
        ("hostword type:html", "www.example.org"),
    ],
)
def test_text_is_extracted(variants, query, expected):
    assert variants.search_urls(query) == [expected]


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("walker", "Tokyo Walks"),
        ("headlineword", "Ad sales boost profit"),
        ("wrapword", "100"),
        ("letterword", "101"),
        ("pdfword", "Harbour dues"),
        ("adocword", "Field Guide"),
        ("texword", "On Tides"),
        ("orgword", "Errands"),
    ],
)
def test_title_is_extracted_or_inferred(variants, word, expected):
    assert [hit["title"] for hit in variants.search_hits(word)] == [expected]


@pytest.mark.parametrize(
    ("word", "expected"), [("picnicword", "2019-04-07"), ("editedword", "2020-01-02"), ("invoiceword", "2019-03-14")]
)
def test_date_is_inferred_from_file_name_or_leading_text(variants, word, expected):
    assert [hit["date"] for hit in variants.search_hits(word)] == [expected]
