"""Renders one part of a stored page as unsanitized HTML: the original markup, or markup generated for its kind."""

import math
import re
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from markupsafe import escape

from app.limits import CACHED_ROWS_PER_PART, MAX_CACHED_PART_LENGTH, MAX_CACHED_PARTS
from app.serializers import FIRST_MATCH_ANCHOR
from indexer.analysis.analyzer import split_passages, split_words
from indexer.ingest.readers import mail, media_types
from indexer.ingest.readers.dispatch import decode_source_text
from indexer.ingest.readers.document import SHEET_NOTES_ANCHOR, split_row
from indexer.ingest.readers.mail_headers import (
    ADDRESS_HEADERS,
    decode_encoded_words,
    get_raw_header,
    parse_correspondents,
)
from indexer.models import Section
from indexer.search.backend import StoredPage
from indexer.search.highlighter import Highlighter
from indexer.workers import batch_by_cost

MAX_TITLE_ROWS = 10  # the number of leading rows of a sheet that are searched for its header
_MARKUP_KINDS = ("html", "md", "ipynb")


class DocumentPart(NamedTuple):
    """The displayed part of a document, before sanitizing. Only a very long document has several."""

    markup: str
    part_number: int  # 1-based
    part_count: int
    attachment_names: tuple[str, ...] = ()


class _Row(NamedTuple):
    """One row of a spreadsheet."""

    sheet: Section  # the sheet's first section
    header: str  # the row that names the sheet's columns
    text: str


def render_document_part(
    stored_page: StoredPage, part_number: int | None, query: str, highlighter: Highlighter
) -> DocumentPart:
    """Return part `part_number`, by default the first that matches `query`. Markup is empty if it is out of range."""
    page = stored_page.page
    attachment_names: tuple[str, ...] = ()
    if page.kind in media_types.SPREADSHEET_KINDS:
        return _render_workbook_part(stored_page, part_number, highlighter)
    if page.kind in _MARKUP_KINDS and len(stored_page.body) <= MAX_CACHED_PART_LENGTH:
        parts = [decode_source_text(stored_page.body, page.media_type)[0]]
    elif page.kind in media_types.UNRENDERED_TEXT_KINDS:  # its lines and columns are lost in the indexed text
        chunks = split_passages(decode_source_text(stored_page.body, page.media_type)[0], MAX_CACHED_PART_LENGTH)
        parts = [f"<pre>{escape(chunk)}</pre>" for chunk in chunks]
    else:
        batches = batch_by_cost(stored_page.sections, lambda section: len(section.text), MAX_CACHED_PART_LENGTH)
        parts = list(map(_render_sections, batches)) or [""]
        if page.kind in media_types.MESSAGE_KINDS:
            parts, attachment_names = _render_message(stored_page.body, parts)
    if not part_number:
        part_number = _find_matching_part(parts, query)
    return DocumentPart("".join(parts[part_number - 1 : part_number]), part_number, len(parts), attachment_names)


def _render_sections(sections: list[Section]) -> str:
    """Return `sections` as HTML, with the headings and anchors that the hits' links target."""
    fragments = []
    seen_anchors = {""}
    for section in sections:
        if section.anchor not in seen_anchors:
            fragments.append(f'<div id="{escape(section.anchor)}"></div>')
            seen_anchors.add(section.anchor)
        for line in section.text.splitlines():
            tag = "h2" if line in section.headings else "p"
            fragments.append(f"<{tag}>{escape(line)}</{tag}>")
    return "".join(fragments)


def _find_matching_part(parts: list[str], query: str) -> int:
    """Return the 1-based number of the first part that contains the longest word of `query`, or 1 if none does."""
    longest_word = max(split_words(query)[0], key=len, default="")
    pattern = re.compile(re.escape(longest_word), re.IGNORECASE)
    return next((part_number for part_number, markup in enumerate(parts, 1) if pattern.search(markup)), 1)


def _render_message(data: bytes, indexed_parts: list[str]) -> tuple[list[str], tuple[str, ...]]:
    """Return `(parts, attachment_names)`. `indexed_parts` replace a body that is too long or is RTF."""
    message = mail.parse_message(data)
    headers = {name: ", ".join(map(str, parse_correspondents(message, name))) for name in ADDRESS_HEADERS}
    headers |= {name: decode_encoded_words(get_raw_header(message, name)) for name in ("date", "subject")}
    rows = (f"<dt>{name.title()}</dt><dd>{escape(value)}</dd>" for name, value in headers.items() if value)
    body = mail.render_body(message)
    body_parts = indexed_parts if body is None or len(body) > MAX_CACHED_PART_LENGTH else [body]
    first_part = f"<dl>{''.join(rows)}</dl><hr>{body_parts[0]}"
    return [first_part, *body_parts[1:]], tuple(mail.list_attachment_names(message))


def _render_workbook_part(stored_page: StoredPage, part_number: int | None, highlighter: Highlighter) -> DocumentPart:
    """Return one part of a workbook as tables. By default, it is the part with the best-matching row."""
    rows = _list_rows([section for section in stored_page.sections if section.anchor != SHEET_NOTES_ANCHOR])
    best_index = _find_best_row(rows, highlighter, stored_page.page.language)
    part_size = max(CACHED_ROWS_PER_PART, math.ceil(len(rows) / MAX_CACHED_PARTS))
    part_count = max(1, math.ceil(len(rows) / part_size))
    if not part_number:
        part_number = 1 if best_index is None else best_index // part_size + 1
    start = (part_number - 1) * part_size
    fragments = []
    part_rows = enumerate(rows[start : start + part_size], start)
    for sheet, sheet_rows in groupby(part_rows, lambda indexed_row: indexed_row[1].sheet):
        indexed_rows = list(sheet_rows)
        header = indexed_rows[0][1].header
        fragments.append(f'<h2 id="{escape(sheet.anchor)}">{escape("".join(sheet.headings[-1:]))}</h2><table>')
        if header and all(row.text != header for _, row in indexed_rows):
            fragments.append(_render_row(header, "th", is_best=False))
        fragments += (
            _render_row(row.text, "th" if row.text == header else "td", is_best=index == best_index)
            for index, row in indexed_rows
        )
        fragments.append("</table>")
    if part_number == part_count:
        notes = [section for section in stored_page.sections if section.anchor == SHEET_NOTES_ANCHOR]
        fragments.append(_render_sections(notes))
    return DocumentPart("".join(fragments), part_number, part_count)


def _list_rows(sections: list[Section]) -> list[_Row]:
    """Return the rows of all sheets. A sheet's header is its first row with more than one nonempty cell."""
    rows: list[_Row] = []
    for _, group in groupby(sections, attrgetter("anchor")):
        sheet_sections = list(group)
        first_section = sheet_sections[0]
        lines = "".join(section.text for section in sheet_sections).splitlines()
        if lines[:1] == first_section.headings[-1:]:  # the sheet's name
            lines = lines[1:]
        header = next((line for line in lines[:MAX_TITLE_ROWS] if sum(map(bool, split_row(line))) > 1), "")
        rows += (_Row(first_section, header, line) for line in lines)
    return rows


def _find_best_row(rows: list[_Row], highlighter: Highlighter, language: str) -> int | None:
    """Return the index of the first row with the most distinct query terms, or None if no row has any."""
    best_index = None
    best_count = 0
    for index, row in enumerate(rows):
        if best_count >= highlighter.term_count:
            break
        matches = highlighter.find_matches(row.text, language)
        term_count = len({match.term_index for match in matches if match.term_index >= 0})
        if term_count > best_count:
            best_index = index
            best_count = term_count
    return best_index


def _render_row(text: str, cell_tag: str, *, is_best: bool) -> str:
    cells = "".join(f"<{cell_tag}>{escape(cell)}</{cell_tag}>" for cell in split_row(text))
    return f'<tr id="{FIRST_MATCH_ANCHOR}">{cells}</tr>' if is_best else f"<tr>{cells}</tr>"
