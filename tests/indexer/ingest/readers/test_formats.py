"""Tests that each main file format yields its text, sections and metadata."""

import json
from datetime import datetime

import openpyxl
import pptx
import pytest

from tests.support.collection import Collection
from tests.support.factories import make_docx, make_html, make_pdf, make_random_text, make_zip
from tests.support.office import convert_with_libreoffice, read_zip_members, save_to_bytes

CORE_PROPERTIES_XML = """<coreProperties xmlns:dc="d" xmlns:terms="t"><dc:title>Quay survey</dc:title>
<dc:creator>Ada Okafor</dc:creator><terms:created>2019-03-21T10:00:00Z</terms:created>
<keywords>tides; silt</keywords></coreProperties>"""
ODF_META_XML = """<office:document-meta><office:meta><dc:creator>Last Saver</dc:creator><dc:date>2022-01-01</dc:date>
<meta:initial-creator>Ada Okafor</meta:initial-creator><meta:creation-date>2019-03-21T10:00:00</meta:creation-date>
</office:meta></office:document-meta>"""


def make_xlsx():
    workbook = openpyxl.Workbook()
    workbook.properties.creator = "Ada Okafor"
    workbook.properties.created = datetime(2019, 3, 21)
    workbook.active.append(["Nothing", "here"])
    sheet = workbook.create_sheet("Moorings")
    sheet.append(["xlsxword", 12.5, datetime(2018, 9, 20)])
    sheet["A1"].comment = openpyxl.comments.Comment("xlsxcomment", "Li")
    return save_to_bytes(workbook)


def make_pptx():
    presentation = pptx.Presentation()
    presentation.core_properties.author = "Ada Okafor"
    presentation.core_properties.created = datetime(2019, 3, 21)
    for title, text in (("Opening", "Welcome all"), ("Moorings", "Two of them"), ("", "pptxword")):
        slide = presentation.slides.add_slide(presentation.slide_layouts[1])
        slide.shapes.title.text = title
        slide.placeholders[1].text = text
    slide.notes_slide.notes_text_frame.text = "pptxnote"
    return save_to_bytes(presentation)


def make_opendocument(body, footer=""):
    styles = f"<s><office:master-styles><text:p>{footer}</text:p></office:master-styles></s>"
    return make_zip(
        {"content.xml": f"<c><office:body>{body}</office:body></c>", "meta.xml": ODF_META_XML, "styles.xml": styles}
    )


def make_epub():
    chapters = {"a.xhtml": "<h1>Opening</h1><p>Welcome</p>", "b.xhtml": "<h1>Moorings</h1><p>epubword</p>"}
    items = "".join(f'<item id="{name[0]}" href="{name}" media-type="application/xhtml+xml"/>' for name in chapters)
    package = f"""<package xmlns="http://www.idpf.org/2007/opf" xmlns:dc="http://purl.org/dc/elements/1.1/">
    <metadata><dc:title>Quay</dc:title><dc:creator>Ada Okafor</dc:creator><dc:date>2019-03-21</dc:date></metadata>
    <manifest>{items}</manifest>
    <spine><itemref idref="a"/><itemref idref="b"/></spine></package>"""
    container = """<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">
    <rootfiles><rootfile full-path="book.opf"/></rootfiles></container>"""
    pages = {
        name: f'<html xmlns="http://www.w3.org/1999/xhtml"><body>{text}</body></html>'
        for name, text in chapters.items()
    }
    return make_zip(
        {"mimetype": "application/epub+zip", "META-INF/container.xml": container, "book.opf": package} | pages
    )


def make_odp_slide(title, text):
    title_frame = f'<draw:frame presentation:class="title"><text:p>{title}</text:p></draw:frame>'
    return f"<draw:page>{title_frame}<draw:frame><text:p>{text}</text:p></draw:frame></draw:page>"


def make_ods_sheet(name, text):
    cell = f"<table:table-cell><text:p>{text}</text:p></table:table-cell>"
    return f'<table:table table:name="{name}"><table:table-row>{cell}</table:table-row></table:table>'


def add_zip_member(archive, name, content):
    return make_zip(read_zip_members(archive) | {name: content})


NOTEBOOK = {
    "metadata": {"authors": [{"name": "Ada Okafor"}]},
    "cells": [
        {"cell_type": "markdown", "source": ["# Opening\n", "Welcome\n", "## Moorings"]},
        {"cell_type": "code", "source": "# no heading\nipynbword()", "outputs": [{"text": ["ipynboutput"]}]},
    ],
}
FILES = {
    "a.xlsx": make_xlsx(),
    "a.pptx": make_pptx(),
    "a.epub": make_epub(),
    "a.odt": make_opendocument(
        "<text:h>Quay</text:h><text:p>Welcome</text:p><text:h>Moorings</text:h>"
        "<text:p>odt<text:span>word</text:span><text:s/>too</text:p>"
        "<text:tracked-changes><text:p>struck</text:p></text:tracked-changes>",
        "odtfooter",
    ),
    "a.ods": make_opendocument(
        f"<office:spreadsheet>{make_ods_sheet('A', 'x')}{make_ods_sheet('Moorings', 'odsword')}</office:spreadsheet>"
    ),
    "a.odp": make_opendocument(make_odp_slide("Opening", "Welcome") + make_odp_slide("Moorings", "odpword")),
    "a.docx": add_zip_member(make_docx("docxword"), "docProps/core.xml", CORE_PROPERTIES_XML),
    "a.rtf": rb"{\rtf1\ansi\ansicpg1252{\info{\author Ada Okafor}{\creatim\yr2019\mo3\dy21}}"
    rb"{\footer\pard rtffooter\par}\pard rtfword caf\'e9\par}",
    "a.rst": "=====\nQuay\n=====\n\n:Author: Ada Okafor\n:Date: 21 March 2019\n\nMoorings\n--------\n\n``rstword``\n",
    "a.xml": '<?xml version="1.0" encoding="ISO-8859-1"?><book><author>Ada Okafor</author><date>2019-03-21</date>'
    "<title>Quay</title><part><title>Moorings</title><p>xml<b>word</b> &eacute;té</p></part></book>".encode("latin-1"),
    "a.md": "---\nauthor: [Ada Okafor]\ndate: 2019-03-21\ntags: [tides, silt]\n---\nmdword",
    "a.html": make_html(
        "Quay",
        "htmlword",
        '<meta name="DC.creator" content="Ada Okafor">'
        '<meta property="article:published_time" content="2019-03-21T9:00">',
    ),
    "b.html": make_html(
        "Quay",
        'jsonldword <script type="application/ld+json">'
        '{"datePublished": "2019-03-21", "author": {"name": "Ada Okafor"}}'
        "</script>",
    ),
    "a.pdf": make_pdf(["pdfword"], info="/Author(Ada Okafor)/CreationDate(D:20190321120000Z)"),
    "a.ipynb": json.dumps(NOTEBOOK),
    "renamed.doc": make_docx("renamedword"),
    "exported.xls": make_html("", "<table><tr><td>exportedword</table>"),
}


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    """An index of FILES."""
    return Collection(tmp_path_factory.mktemp("documents")).index_files(FILES)


@pytest.mark.parametrize("file_format", "xlsx pptx epub odt ods odp docx rtf rst xml md html jsonld pdf".split())
def test_text_author_and_date_are_extracted(documents, file_format):
    (hit,) = documents.search_hits(f"{file_format}word", correct="false")
    assert hit["fields"]["author"] == "Ada Okafor"
    assert hit["date"] == "2019-03-21"
    assert documents.client.get(hit["link"], buffered=True).status_code == 200


@pytest.mark.parametrize("file_format", "xlsx pptx epub odt ods odp rst xml ipynb".split())
def test_hit_links_to_matching_sheet_slide_or_chapter(documents, file_format):
    word = f"{file_format}word"
    (hit,) = documents.search_hits(word, correct="false")
    expected_section = "Slide 3" if file_format == "pptx" else "Moorings"
    assert hit["section"] == expected_section

    _, _, fragment = hit["link"].partition("#")
    _, _, article = documents.client.get(hit["link"]).text.partition("<article")
    before_anchor, _, after_anchor = article.partition(f'id="{fragment}"')
    assert word in after_anchor
    assert "Welcome" not in after_anchor
    assert word not in before_anchor


@pytest.mark.parametrize(
    "word", "xlsxcomment 2018-09-20 pptxnote odtfooter rtffooter café été ipynboutput renamedword exportedword".split()
)
def test_auxiliary_escaped_and_misnamed_content_is_indexed(documents, word):
    assert len(documents.search_urls(f'"{word}"')) == 1


def test_title_and_tags_are_read_from_properties(documents):
    (hit,) = documents.search_hits("docxword")
    assert hit["title"] == "Quay survey"
    assert hit["fields"]["tags"] == "tides; silt"
    assert sorted(documents.search_urls("tags:silt")) == ["a.docx", "a.md"]


def test_tracked_deletion_is_not_indexed(documents):
    assert documents.search_urls('"struck"') == []


def test_original_file_is_downloadable(documents):
    assert documents.get("/file", url="site/a.xlsx").data == FILES["a.xlsx"]
    assert documents.get("/file", url="site/a.xml").headers["Content-Disposition"].startswith("attachment")


def test_hit_has_title_and_working_link(collection):
    page_texts = ["culvert" if number == 47 else make_random_text(number, 5) for number in range(1, 61)]
    files = {
        "Q3 plan #2.PDF": make_pdf(page_texts),
        "minutes.docx": make_docx("Minutes", "The quorum was met"),
        "notes.md": "---\ntitle: Field notes\n---\n# Heading\n\nA *marten* was [seen](readme.txt).",
        "readme.txt": "A badger\r\nsett",
        "saved": make_html("No suffix", "a stoat"),
    }
    collection.index_files(files)
    queries = ("culvert", "quorum", "marten", '"badger sett"', "stoat")
    hits = {query: collection.search_hits(query)[0] for query in queries}
    assert [hit["title"] for hit in hits.values()] == ["Q3 plan #2", "minutes", "Field notes", "readme", "No suffix"]

    path, _, fragment = hits["culvert"]["link"].partition("#")
    response = collection.get(path)
    assert fragment == "page=47"
    assert response.mimetype == "application/pdf"
    assert response.data == files["Q3 plan #2.PDF"]
    assert collection.get(hits["quorum"]["link"]).data == files["minutes.docx"]
    assert "<em>marten</em>" in collection.get(hits["marten"]["link"]).text


@pytest.mark.slow
def test_files_converted_by_libreoffice_are_indexed(collection, tmp_path):
    collection.write_files({"a.txt": "first"})
    conversions = [("a.rtf", "doc"), ("a.xlsx", "xls"), ("a.pptx", "ppt"), ("a.xlsx", "ods"), ("a.pptx", "odp")]
    for name, output_format in conversions:
        (tmp_path / name).write_bytes(FILES[name])
        convert_with_libreoffice(tmp_path / name, output_format, collection.source_directory)
    collection.update(collection.source_directory)

    assert collection.search_urls('"rtfword"') == ["a.doc"]
    assert collection.search_urls('"rtffooter"') == ["a.doc"]
    assert sorted(collection.search_urls('"xlsxword"')) == ["a.ods", "a.xls"]
    assert sorted(collection.search_urls('"pptxword"')) == ["a.odp", "a.ppt"]
    hits = collection.search_hits("xlsxword pptxword")
    assert {hit["fields"]["author"] for hit in hits} == {"Ada Okafor"}
    assert {hit["date"] for hit in hits} == {"2019-03-21"}
    assert {hit["section"] for hit in collection.search_hits("pptxword pptxnote")} == {"Slide 3"}
