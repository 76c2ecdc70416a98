"""The data of an Excel sheet that calamine omits: number formats, comments, drawings, headers and footers."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from html import unescape
from string import ascii_uppercase

import xlrd

from indexer.ingest.readers.office.number_formats import BUILT_IN_FORMATS, has_digit_placeholder
from indexer.ingest.readers.office.package import Package, get_relationship_id

_WORKBOOK_PART = "xl/workbook.xml"
# Captures the style index, the column letters and the row number of a cell such as <c r="B7" s="3">.
_STYLED_CELL = re.compile(rb'<(?:\w+:)?c (?=[^>]*?\bs="(\d+)")[^>]*?\br="([A-Z]+)(\d+)"')
_HEADER_OR_FOOTER = re.compile(rb"<(?:\w+:)?(?:odd|even|first)(?:Header|Footer)\b[^>]*>([^<]+)")
_HEADER_FORMATTING_CODE = re.compile(r'&(?:"[^"]*"|K\w{6}|\d+|[A-Z])')  # a font, a color, a size or a field
_TEXT_PART_NAME = re.compile(r"xl/(comments|drawings/|charts/|threadedComments/)[\w/]*\.xml")


@dataclass
class SheetDetails:
    """The number formats of the cells of one sheet, and its text that is in no cell."""

    number_formats: dict[int, dict[int, str]] = field(default_factory=dict)  # by row index and column index
    notes: list[str] = field(default_factory=list)


def read_xlsx_details(package: Package, sheet_names: Sequence[str]) -> dict[str, SheetDetails]:
    """Return the details of the sheets `sheet_names`, by name. Raise ParseError if they exceed the size limit."""
    if not package.has_part(_WORKBOOK_PART):  # as in the binary format .xlsb
        return {}
    part_names_by_id = package.find_related_parts(_WORKBOOK_PART)
    formats_by_style = _read_style_formats(package)
    for part_name in package.find_parts(r"xl/sharedStrings\.xml"):
        package.open_part(part_name).close()  # calamine reads this part, so it must count toward the size limit
    details_by_sheet = {}
    for sheet in package.parse_part(_WORKBOOK_PART).iterfind("{*}sheets/{*}sheet"):
        sheet_part_name = part_names_by_id.get(get_relationship_id(sheet))
        if sheet.get("name") not in sheet_names or not sheet_part_name:
            continue
        sheet_xml = package.read_part(sheet_part_name)
        details_by_sheet[sheet.get("name", "")] = SheetDetails(
            notes=list(_iter_notes(package, sheet_part_name, sheet_xml)),
            number_formats=_find_cell_formats(sheet_xml, formats_by_style),
        )
    return details_by_sheet


def _read_style_formats(package: Package) -> dict[bytes, str]:
    """Return the number format of each cell style that has one, by the style's index as it appears in sheet XML."""
    formats_by_style = {}
    for part_name in package.find_parts(r"xl/styles\.xml"):
        root = package.parse_part(part_name)
        formats_by_id = {str(format_id): number_format for format_id, number_format in BUILT_IN_FORMATS.items()}
        for custom_format in root.iterfind("{*}numFmts/{*}numFmt"):
            formats_by_id[custom_format.get("numFmtId", "")] = custom_format.get("formatCode", "")
        for style_index, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
            number_format = formats_by_id.get(style.get("numFmtId", ""), "")
            if has_digit_placeholder(number_format):
                formats_by_style[str(style_index).encode()] = number_format
    return formats_by_style


def _find_cell_formats(sheet_xml: bytes, formats_by_style: dict[bytes, str]) -> dict[int, dict[int, str]]:
    """Return the number format of each cell whose style is in `formats_by_style`, by row index and column index."""
    if not formats_by_style:
        return {}
    number_formats: dict[int, dict[int, str]] = {}
    for cell in _STYLED_CELL.finditer(sheet_xml):
        style_index, column_letters, row_number = cell.groups()
        if number_format := formats_by_style.get(style_index):
            row_formats = number_formats.setdefault(int(row_number) - 1, {})
            row_formats[_parse_column_index(column_letters)] = number_format
    return number_formats


@cache
def _parse_column_index(letters: bytes) -> int:
    """Return the zero-based index of a column such as `AB`."""
    column_number = 0
    for letter in letters:
        column_number = len(ascii_uppercase) * column_number + letter - ord("A") + 1
    return column_number - 1


def _iter_notes(package: Package, sheet_part_name: str, sheet_xml: bytes) -> Iterator[str]:
    """Yield the text of a sheet's comments, drawings and charts, and of its print header and footer."""
    for part_name in _list_related_text_parts(package, sheet_part_name):
        chart_part_names = _list_related_text_parts(package, part_name)
        for text_part_name in (part_name, *chart_part_names):
            yield from package.iter_part_paragraphs(text_part_name)
    cell_data_end = max(sheet_xml.rfind(b"sheetData>"), 0)
    for escaped_text in _HEADER_OR_FOOTER.findall(sheet_xml, cell_data_end):
        text = unescape(escaped_text.decode(errors="replace"))
        yield _HEADER_FORMATTING_CODE.sub(" ", text).replace("&&", "&")


def _list_related_text_parts(package: Package, part_name: str) -> list[str]:
    return [name for name in package.find_related_parts(part_name).values() if _TEXT_PART_NAME.fullmatch(name)]


def read_xls_details(data: bytes, sheet_names: Sequence[str]) -> dict[str, SheetDetails]:
    """Return the details of the sheets `sheet_names`, by name. Sheets are missing if xlrd fails on the file."""
    details_by_sheet = {}
    with suppress(Exception):  # xlrd raises many exception types on unusual files that calamine can read
        workbook = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
        formats_by_style = {}
        for style_index, style in enumerate(workbook.xf_list):
            number_format = workbook.format_map[style.format_key].format_str or ""
            if has_digit_placeholder(number_format):
                formats_by_style[style_index] = number_format
        for sheet_name in sheet_names:
            sheet = workbook.sheet_by_name(sheet_name)
            details_by_sheet[sheet.name] = _read_xls_sheet_details(sheet, formats_by_style)
    return details_by_sheet


def _read_xls_sheet_details(sheet: xlrd.sheet.Sheet, formats_by_style: dict[int, str]) -> SheetDetails:
    details = SheetDetails(notes=[note.text for note in sheet.cell_note_map.values()])
    for row_index in range(sheet.nrows):
        for column_index, cell in enumerate(sheet.row(row_index)):
            if cell.xf_index in formats_by_style:
                row_formats = details.number_formats.setdefault(row_index, {})
                row_formats[column_index] = formats_by_style[cell.xf_index]
    return details
