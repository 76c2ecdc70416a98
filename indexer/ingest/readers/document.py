"""`Document`, the output of every reader, and `Record`, a table row that is indexed as a document."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

from msgspec import Struct

from indexer.analysis.analyzer import to_single_line, to_text_blocks
from indexer.dates import normalize_date
from indexer.ingest.reasons import PARTIAL_SUMMARY, Problem, SkipReason

SHEET_NOTES_ANCHOR = "notes"  # the anchor of the section with a workbook's comments, headers and footers
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # the first bytes of an OLE compound file: doc, xls, ppt or msg
MAX_PROPERTY_LENGTH = 1000  # characters
MAX_HEADING_LEVEL = 6
SHEET_HEADING_LEVEL = 2
SLIDE_HEADING_LEVEL = 2
OPENING_BLOCK_COUNT = 4  # a heading among this many leading blocks can serve as the title

_TOP_LEVEL = 1
# Windows counts time from 1601, so an unset timestamp is read as a date in that year.
_MIN_DATE = "1602"

# The names that file formats use for each common property.
_AUTHOR_PROPERTY = re.compile(r"authors?|(initial-)?creator")
_DATE_PROPERTY = re.compile(r"(pub|creation-?|publication_|mod)?date|created|modified|issued|(date)?published(_time)?")
_TAGS_PROPERTY = re.compile(r"keywords?|tags?|categor(y|ies)")
# The default values that applications write when the author sets none.
_PLACEHOLDER_TITLE = re.compile(
    r"[(\[<]?(anonymous|unspecified|untitled|unknown|no title|none)[)\]>]?"
    r"|(untitled|unknown|no title|title|none|(power ?point )?presentation|document|slide|sheet|book)[\W\d]*(document)?"
    r"|microsoft (office )?(word|powerpoint|excel) - .*|[\W\d]*|([a-z]:\\|/).*"
    r"|.*\.(docx?|xlsx?|pptx?|od[tsp]|rtf|pdf|dvi|tex|e?ps|exe|txt|html?|indd|qx[dp]|p65|fm|cdr|wpd|tiff?|fig|tmp)",
    re.IGNORECASE,
)
_PLACEHOLDER_AUTHOR = re.compile(
    r"\(?(unknown|anonymous|unspecified|none)\)?|author|(microsoft office |windows )?user|admin(istrator)?|owner"
    r"|\W*|http.*",
    re.IGNORECASE,
)


def join_row(cells: Iterable[str]) -> str:
    """Return a table row as one block. An empty cell keeps its column, unless it is at the end."""
    return " | ".join([cell.replace("|", "¦") for cell in cells]).rstrip("| \t\r\n")


def split_row(block: str) -> list[str]:
    """Return the cells of a block that `join_row` made."""
    return [cell.strip() for cell in block.split("|")]


class BlockRegion(IntEnum):
    """The part of a web page that a block is in. The values are stored in the page store.

    Boilerplate detection combines the region of a block with the number of pages that contain it.
    """

    MAIN = 0  # inside the element that the page marks as its main content
    PROSE = 1  # a paragraph, heading, list item or table cell
    LABEL = 2  # short text in a generic container such as <div>
    LINKS = 3  # only links
    PERIPHERAL = 4  # inside a header, footer or sidebar
    MENU = 5  # only links, inside a header, footer, sidebar or menu


@dataclass
class Document:
    """The text, structure, links and properties of one file. A reader creates it and appends to it in reading order.

    The text is a list of *blocks*: paragraphs, headings, table rows and the like, each a single line. The last
    `aside_count` blocks are *asides*, such as footers and mail addresses: they are searchable, but do not describe
    the subject of the document.
    """

    title: str = ""
    blocks: list[str] = field(default_factory=list)
    block_regions: bytes = b""  # one BlockRegion for each block of a web page; empty for any other document
    # The section structure. These three mappings are keyed by block index.
    anchors: dict[int, str] = field(default_factory=dict)  # the URL fragment that points to the block
    heading_levels: dict[int, int] = field(default_factory=dict)  # 1 to 6, and from 7 for anchors and definitions
    section_ends: dict[int, int] = field(default_factory=dict)  # the level of the sections that end before the block
    aside_count: int = 0
    links: list[str] = field(default_factory=list)
    nofollow_links: list[str] = field(default_factory=list)
    link_texts: list[tuple[str, str]] = field(default_factory=list)  # (URL with fragment, anchor text), outside menus
    link_text_bytes: int = 0  # the size of all anchor text
    language: str = ""
    description: str = ""
    date: str = ""  # ISO 8601
    date_as_written: str = ""  # the source text of `date`, if available, since its day and month may be ambiguous
    identifier: str = ""  # a record's ID, or the headers that distinguish messages with the same text
    fields: dict[str, list[str]] = field(default_factory=dict)
    encoding: str = ""  # the encoding with which a text format was decoded
    canonical: str = ""  # the canonical URL
    parent: str = ""  # the URL of the parent page in the site's hierarchy
    redirect: str = ""  # the URL to which the page redirects
    no_archive: bool = False  # whether the page forbids showing a cached copy
    skip_reason: Problem | None = None  # why the document must not be indexed
    warning: Problem | None = None  # why it is indexed only in part, or may have been misread

    def mark_partial(self, missing_part: str, reason: SkipReason = SkipReason.PARTIAL) -> None:
        """Set the warning that the document was read only in part. `missing_part` describes what is missing."""
        self.warning = Problem(reason, PARTIAL_SUMMARY, f"({missing_part})")

    def add_heading(self, text: str, level: int, anchor: str = "") -> None:
        """Append a heading, unless `text` is blank. If `anchor` is empty, one is generated."""
        for block in to_text_blocks([text]):
            block_index = len(self.blocks)
            self.heading_levels[block_index] = level
            self.anchors[block_index] = anchor or f"section-{len(self.anchors) + 1}"
            self.blocks.append(block)

    def start_section(self) -> None:
        """Give the next block a generated anchor."""
        block_index = len(self.blocks)
        self.anchors[block_index] = f"section-{block_index + 1}"

    def start_page(self, page_number: int) -> None:
        """Give the next block the anchor of a page. `page_number` counts from 1."""
        self.anchors[len(self.blocks)] = f"page={page_number}"

    def extend(self, other: "Document") -> None:
        """Append the text of `other`. Each of its headings gets a new anchor in this document."""
        for block_index, block in enumerate(other.blocks):
            if block_index in other.heading_levels:
                self.heading_levels[len(self.blocks)] = other.heading_levels[block_index]
                self.start_section()
            self.blocks.append(block)

    def add_sheet(self, name: str, rows: Iterable[Iterable[str]]) -> None:
        """Append a section headed `name`, with a block for each non-empty row. An empty sheet is omitted."""
        blocks = to_text_blocks(map(join_row, rows))
        if blocks:
            self.add_heading(name, SHEET_HEADING_LEVEL)
            self.blocks += blocks

    def add_sheet_notes(self, notes: Iterable[str]) -> None:
        """Append the text of a workbook that is in no cell, as asides. Call this after adding all sheets."""
        blocks = to_text_blocks(dict.fromkeys(notes))
        if blocks:
            self._start_top_level_section(SHEET_NOTES_ANCHOR)
            self.add_asides(blocks)

    def start_slide(self, slide_number: int) -> None:
        """Start the section of a slide at the next block. `slide_number` counts from 1."""
        self._start_top_level_section(f"slide={slide_number}")

    def _start_top_level_section(self, anchor: str) -> None:
        """End all open sections, and give the next block `anchor`."""
        block_index = len(self.blocks)
        self.anchors[block_index] = anchor
        self.section_ends[block_index] = _TOP_LEVEL

    def add_slide_title(self, slide_number: int, title: str) -> None:
        """Append the heading of a slide. The title of the first slide is also the title of the document."""
        self.add_heading(title, SLIDE_HEADING_LEVEL, f"slide={slide_number}")
        if slide_number == 1:
            self.title = to_single_line(title)

    def add_asides(self, texts: Iterable[str]) -> None:
        """Append `texts` as asides. Call this after adding all other blocks."""
        blocks = to_text_blocks(texts)
        self.blocks += blocks
        self.aside_count += len(blocks)

    def get_opening_heading(self) -> str:
        """Return the first heading if it is near the start of the document, or else an empty string."""
        for block_index in self.heading_levels:
            if block_index < OPENING_BLOCK_COUNT:
                return self.blocks[block_index]
        return ""

    def add_field(self, name: str, values: Iterable[str]) -> None:
        """Add `values` to the field `name`, dropping blank values and case-insensitive duplicates."""
        all_values = [*self.fields.get(name, ()), *to_text_blocks(values)]
        values_by_lowercase = {value.lower(): value for value in all_values}
        if values_by_lowercase:
            self.fields[name] = list(values_by_lowercase.values())

    def set_property(self, name: str, value: str) -> None:
        """Set the title, author, date, tags or language from a metadata property with any of their common names.

        Other properties and placeholder values are ignored. The last title is used, and the first date and language.
        """
        name = name.lower()
        value = to_single_line(value[:MAX_PROPERTY_LENGTH])
        if name == "title" and not _PLACEHOLDER_TITLE.fullmatch(value):
            self.title = value
        elif _AUTHOR_PROPERTY.fullmatch(name) and not _PLACEHOLDER_AUTHOR.fullmatch(value):
            self.add_field("author", value.split(";"))
        elif _DATE_PROPERTY.fullmatch(name):
            date = normalize_date(value)
            if date > _MIN_DATE and not self.date:
                self.date = date
                self.date_as_written = value
        elif _TAGS_PROPERTY.fullmatch(name):
            self.add_field("tags", re.split("[,;]", value))
        elif name == "language" and not self.language:
            self.language = value


class Record(Struct, omit_defaults=True):
    """One row of a CSV, JSON Lines or JSON file. The field names are stored in the page store."""

    id: str
    title: str
    text: str
    links: list[str]
    fields: dict[str, list[str]] = {}  # the remaining columns
    date: str = ""
    keywords: str = ""  # in the first record of a table: the table's title and column names
