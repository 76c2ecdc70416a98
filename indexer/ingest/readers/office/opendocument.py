"""The reader for OpenDocument texts, spreadsheets, presentations and drawings."""

from collections.abc import Iterable
from itertools import chain, islice, repeat
from typing import IO, NamedTuple

from indexer.analysis.analyzer import to_text_blocks
from indexer.ingest import reasons
from indexer.ingest.readers.document import MAX_HEADING_LEVEL, SHEET_HEADING_LEVEL, Document, join_row
from indexer.ingest.readers.office.package import Package
from indexer.ingest.readers.office.xml_stream import parse_xml_stream, strip_namespace_prefix

MAX_COLUMNS = 16_384

_PARAGRAPH_TAGS = ("p", "h")
_CELL_TAGS = ("table-cell", "covered-table-cell")
_WHITESPACE_TAGS = ("s", "tab", "line-break")
_IGNORED_TAGS = ("binary-data", "note-citation", "ruby-text", "page-number", "sheet-name")
_PROPERTY_TAGS = ("title", "initial-creator", "creator", "creation-date", "date", "keyword", "language")
_FORM_TEXT_ATTRIBUTES = ("form:label", "form:current-value")


def read_opendocument_package(package: Package) -> Document:
    """Read a zipped OpenDocument file, unless its manifest shows that it is encrypted."""
    for part_name in package.find_parts(r"META-INF/manifest\.xml"):
        if b"encryption-data" in package.read_part(part_name):
            return Document(skip_reason=reasons.PASSWORD_REQUIRED)
    part_names = package.find_parts(r"(content|styles|meta)\.xml")
    return read_opendocument([package.open_part(name) for name in part_names])


def read_opendocument(parts: Iterable[IO[bytes]]) -> Document:
    """Read one document from its XML `parts`, and close them."""
    handler = _OpenDocumentHandler()
    for part in parts:
        parse_xml_stream(part, handler)
    document = handler.document
    if "initial-creator" in handler.properties:  # "creator" is then whoever saved the file last
        handler.properties.pop("creator", None)
    for name in _PROPERTY_TAGS:
        for value in handler.properties.get(name, ()):
            document.set_property(name, value)
    if handler.has_sheets:
        document.add_sheet_notes(handler.aside_texts)
    else:
        document.add_asides(dict.fromkeys(handler.aside_texts))
    return document


class _Cell(NamedTuple):
    """A table cell that fills `repeat_count` adjacent columns."""

    paragraphs: list[str]
    repeat_count: int


def _join_cells(cells: list[_Cell]) -> str:
    """Return a row as one block, with repeated cells expanded. Trailing empty cells are removed from `cells`."""
    while cells and not cells[-1].paragraphs:  # a row often ends in thousands of empty cells
        cells.pop()
    texts = chain.from_iterable(repeat(" ".join(cell.paragraphs), cell.repeat_count) for cell in cells)
    return join_row(islice(texts, MAX_COLUMNS))


class _OpenDocumentHandler:
    """An `XmlHandler` that builds `document`, and collects the properties and asides to add to it afterward."""

    def __init__(self) -> None:
        self.document = Document()
        self.properties: dict[str, list[str]] = {}
        self.aside_texts: list[str] = []  # of headers, footers, form controls and cell comments
        self.has_sheets = False

        # The open elements. Paragraphs nest through frames and notes, and rows through tables in cells.
        self._tag_stack: list[str] = []
        self._paragraph_stack: list[list[str]] = []  # the text fragments of each paragraph
        self._heading_level_stack: list[int] = []  # the heading level of each paragraph, or 0
        self._row_stack: list[list[_Cell]] = []

        self._current_style_name = ""
        self._hidden_sheet_styles: set[str] = set()
        self._is_in_hidden_sheet = False
        self._pending_sheet_name = ""  # becomes a heading at the first non-empty row of the sheet
        self._slide_number = 0
        self._is_in_title_frame = False

    def start_element(self, name: str, attributes: dict[str, str]) -> None:
        tag = strip_namespace_prefix(name)
        self._tag_stack.append(tag)
        if self._paragraph_stack and (tag in _WHITESPACE_TAGS or not name.startswith("text:")):
            self._paragraph_stack[-1].append(" ")
        if tag in _PARAGRAPH_TAGS:
            heading_level = int(attributes.get("text:outline-level") or 1) if tag == "h" else 0
            self._paragraph_stack.append([])
            self._heading_level_stack.append(min(heading_level, MAX_HEADING_LEVEL))
        elif tag == "table-row":
            self._row_stack.append([])
        elif tag == "table" and self._tag_stack[-2] == "spreadsheet":
            self.has_sheets = True
            self._is_in_hidden_sheet = attributes.get("table:style-name") in self._hidden_sheet_styles
            self._pending_sheet_name = attributes.get("table:name", "")
        elif tag in _CELL_TAGS and self._row_stack:
            repeat_count = int(attributes.get("table:number-columns-repeated") or 1)
            self._row_stack[-1].append(_Cell([], repeat_count))
        elif name == "style:style":
            self._current_style_name = attributes.get("style:name", "")
        elif tag == "table-properties" and attributes.get("table:display") == "false":
            self._hidden_sheet_styles.add(self._current_style_name)
        elif name.startswith("form:"):
            self.aside_texts += [attributes.get(attribute, "") for attribute in _FORM_TEXT_ATTRIBUTES]
        elif name == "draw:page":
            self._slide_number += 1
            self.document.start_slide(self._slide_number)
        elif name == "draw:frame":
            is_title = attributes.get("presentation:class") == "title"
            self._is_in_title_frame = is_title and "master-styles" not in self._tag_stack

    def handle_characters(self, text: str) -> None:
        if "meta" in self._tag_stack[:2]:  # <office:meta> is a child of the root
            self.properties.setdefault(self._tag_stack[-1], []).append(text)
        elif self._paragraph_stack and self._tag_stack[-1] not in _IGNORED_TAGS:
            self._paragraph_stack[-1].append(text)

    def end_element(self, name: str) -> None:
        if self._paragraph_stack and not name.startswith("text:"):  # a frame or a comment separates words
            self._paragraph_stack[-1].append(" ")
        tag = self._tag_stack.pop()
        if tag == "table-row":
            self._add_text(_join_cells(self._row_stack.pop()), heading_level=0)
        elif tag == "table" and self._tag_stack[-1] == "spreadsheet":
            self._is_in_hidden_sheet = False
        elif tag in _PARAGRAPH_TAGS:
            self._add_text("".join(self._paragraph_stack.pop()), self._heading_level_stack.pop())

    def _add_text(self, text: str, heading_level: int) -> None:
        """Add a completed paragraph or row to the asides, to the open cell, or to the document."""
        if not text.strip() or "tracked-changes" in self._tag_stack or self._is_in_hidden_sheet:
            return
        document = self.document
        if "master-styles" in self._tag_stack or (self.has_sheets and "annotation" in self._tag_stack):
            self.aside_texts.append(text)
        elif self._row_stack and self._row_stack[-1]:
            open_cell = self._row_stack[-1][-1]
            open_cell.paragraphs.append(text)
        elif self._is_in_title_frame and self._slide_number:
            document.add_slide_title(self._slide_number, text)
            self._is_in_title_frame = False
        elif heading_level:
            document.add_heading(text, heading_level)
            if not document.title:
                document.title = document.get_opening_heading()
        else:
            if self._pending_sheet_name:
                document.add_heading(self._pending_sheet_name, SHEET_HEADING_LEVEL)
                self._pending_sheet_name = ""
            document.blocks += to_text_blocks([text])
