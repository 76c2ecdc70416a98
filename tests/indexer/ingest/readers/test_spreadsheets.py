"""Tests that workbooks are read as tables of formatted values."""

from datetime import date

import openpyxl
import pytest
from openpyxl.comments import Comment
from turbohtml import parse

from tests.support.collection import Collection
from tests.support.office import convert_with_libreoffice, save_to_bytes

# (cell value, number format, expected text)
NUMBER_FORMAT_CASES = [
    (0.15, "0%", "15%"),
    (1722.5, '"$"#,##0.00', "$1,722.50"),
    (-1722.5, "#,##0.00_);[Red]\\(#,##0.00\\)", "(1,722.50)"),
    (12.5, "#,##0.00\\ [$€-407]", "12.50 €"),
    (501, "00000", "00501"),
    (5550104477, "\\(000\\)\\ 000\\-0000", "(555) 010-4477"),
    (2.675, "0.00", "2.68"),
    (0.1 + 0.2, "General", "0.3"),
    (12345678901234, "General", "12345678901234"),
    (date(2019, 3, 4), "dd/mm/yyyy", "2019-03-04"),
]


def make_ledger():
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    sheet.title = "Ledger"
    for row in [("Entry", "Debit", "Credit"), ("Rent", 900), ("Refund", None, 250), ("heron", 1), ("egret", 2)]:
        sheet.append(row)
    sheet.auto_filter.ref = "A1:C5"
    sheet.row_dimensions[4].hidden = True
    sheet.row_dimensions.group(5, hidden=True)
    sheet["A2"].comment = Comment("plover", "Li")
    formats_sheet = workbook.create_sheet("Formats")
    # The table starts at neither row 1 nor column A.
    for row, (value, number_format, _) in enumerate(NUMBER_FORMAT_CASES, 3):
        formats_sheet.cell(row, 2, "shown")
        formats_sheet.cell(row, 3, value).number_format = number_format
    hidden_sheet = workbook.create_sheet("Secret")
    hidden_sheet.append(["zyzzyva"])
    hidden_sheet["A1"].comment = Comment("zygote", "Li")
    hidden_sheet.sheet_state = "hidden"
    return save_to_bytes(workbook)


@pytest.fixture(
    scope="module",
    params=["xlsx", pytest.param("xls", marks=pytest.mark.slow), pytest.param("ods", marks=pytest.mark.slow)],
)
def ledger(request, tmp_path_factory):
    """An index of the ledger workbook, as written by openpyxl or as converted by LibreOffice."""
    collection = Collection(tmp_path_factory.mktemp("ledger"))
    if request.param == "xlsx":
        return collection.index_files({"ledger.xlsx": make_ledger()})
    xlsx_path = collection.root / "ledger.xlsx"
    xlsx_path.write_bytes(make_ledger())
    convert_with_libreoffice(xlsx_path, request.param, collection.source_directory)
    return collection.index_files({})


def open_hit(collection, query):
    """Return the page that the only hit's link opens, and the element at its fragment."""
    (hit,) = collection.search_hits(query)
    path, _, fragment = hit["link"].partition("#")
    root = parse(collection.get(path).text).root
    return root, root.select_one(f"#{fragment}")


def list_cells(row):
    return [cell.text for cell in row.select("td,th")]


@pytest.mark.parametrize("word", ["heron", "egret", "plover"])
def test_filtered_rows_collapsed_rows_and_comments_are_indexed(ledger, word):
    assert len(ledger.search_urls(word)) == 1


@pytest.mark.parametrize("word", ["zyzzyva", "zygote"])
def test_hidden_sheet_and_its_comments_are_not_indexed(ledger, word):
    assert ledger.search_urls(word) == []


def test_cached_page_is_table_and_hit_links_to_matching_row(ledger):
    root, row = open_hit(ledger, "refund")
    assert list_cells(root.select_one(".cached-copy tr")) == ["Entry", "Debit", "Credit"]
    assert list_cells(row) == ["Refund", "", "250"]


def test_values_are_rendered_with_number_formats(ledger):
    _, matching_row = open_hit(ledger, "shown")
    table = matching_row.closest("table")
    actual = [list_cells(row)[-1] for row in table.select("tr")]
    assert actual[:-1] == [text for _, _, text in NUMBER_FORMAT_CASES[:-1]]
    assert actual[-1] in ("2019-03-04", "04/03/2019")  # OpenDocument stores the formatted text.


@pytest.mark.slow
def test_large_workbook_is_indexed_and_hit_links_to_row_near_end(collection):
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("Stock")
    sheet.append([f"Column {column}" for column in range(20)])
    for n in range(35_000):
        sheet.append([f"part{n}", *range(n % 50, n % 50 + 19)])
    collection.index_files({"stock.xlsx": save_to_bytes(workbook)})
    root, row = open_hit(collection, "part34567")
    assert list_cells(row)[:2] == ["part34567", "17"]
    assert list_cells(root.select_one(".cached-copy tr"))[0] == "Column 0"


def test_print_header_is_indexed(collection):
    workbook = openpyxl.Workbook()
    workbook.active.append(["heron"])
    workbook.active.oddHeader.center.text = "Confidential census"
    collection.index_files({"a.xlsx": save_to_bytes(workbook)})
    assert collection.search_urls("confidential") == ["a.xlsx"]
