"""Tests of PDF files."""

import pytest

from tests.support.factories import make_pdf

LINE_BREAK = ") Tj 0 -14 Td ("


def test_hyphenated_words_and_separate_accents_are_joined(collection):
    text = f"It is very cost-{LINE_BREAK}effective to cut the con-{LINE_BREAK}sumption in Z\\310urich"
    collection.index_files({"a.pdf": make_pdf([text])})
    for query in ("effective", '"the consumption"', '"cost-effective"', '"in Zürich"'):
        assert collection.search_urls(query, correct="false") == ["a.pdf"]


@pytest.mark.parametrize("placeholder_title", ["Microsoft Word - Document1", "untitled", "10811.exe", ""])
def test_placeholder_title_falls_back_to_heading_or_file_name(collection, placeholder_title):
    heading = ") Tj /F1 24 Tf (Quay survey) Tj /F1 12 Tf 0 -40 Td ("
    info = f"/Title({placeholder_title})"
    files = {
        "a.pdf": make_pdf([f"{heading}A heron stood on the quay for most of the morning"], info=info),
        "bird list.pdf": make_pdf(["An egret"], info=info),
    }
    collection.index_files(files)
    assert collection.search_hits("heron")[0]["title"] == "Quay survey"
    assert collection.search_hits("egret")[0]["title"] == "bird list"


def test_form_field_value_is_indexed(collection):
    field = "<</Type/Annot/Subtype/Widget/FT/Tx/T(name)/V(Okafor)/Rect[0 0 90 20]>>"
    pdf = make_pdf(["Name:"]).replace(b"/Type/Page/", f"/Annots[{field}]/Type/Page/".encode())
    pdf = pdf.replace(b"/Type/Catalog", b"/Type/Catalog/AcroForm<</Fields[]>>")
    collection.index_files({"a.pdf": pdf})
    assert collection.search_urls("okafor") == ["a.pdf"]


def test_corrupt_page_or_title_does_not_affect_remaining_text(collection):
    bad_page = make_pdf(["first", "second", "third"]).replace(b"[5 0 R 7 0 R 9 0 R]", b"[5 0 R 0 0 R 9 0 R]")
    bad_title = make_pdf(["fourth"], "/Info 8 0 R").replace(b"xref\n0", b"8 0 obj<</Title<FEFFD800>>>endobj xref\n0", 1)
    collection.index_files({"page.pdf": bad_page, "title.pdf": bad_title})
    assert collection.search_urls("first") == ["page.pdf"]
    assert collection.search_urls("third") == ["page.pdf"]
    assert collection.search_urls("fourth") == ["title.pdf"]
    assert "page 2 failed to load" in collection.explain_status("site/page.pdf")
    assert "read in part" in collection.ingest_stats.notes[0]
    assert collection.update().unchanged_count == 2
