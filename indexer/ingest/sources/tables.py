"""Parses CSV and TSV files: detects the delimiter, skips title rows, and recovers from unbalanced quotes."""

import csv
import re
import textwrap
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from indexer import limits
from indexer.analysis.analyzer import to_single_line
from indexer.errors import ParseError
from indexer.ingest.sources.columns import CONTENT_COLUMNS, RESERVED_COLUMNS, Row
from indexer.ingest.sources.table_headers import (
    NUMBER_CELL,
    TABLE_LAYOUT_CONFIG,
    FirstRowType,
    classify_first_row,
    find_first_row,
    is_column_name,
)

MAX_PREAMBLE_LINES = 50
MAX_SNIFFED_LINE_LENGTH = 10_000
MAX_WARNING_EXCERPT_LENGTH = 80

_DELIMITERS = ",;\t|"
# A Unicode noncharacter. Appended as an extra line, it ends up in a cell only if a quote is still open.
_SENTINEL_LINE = "\ufdd0"
_INCH_MARK = re.compile(r'\d"')


@dataclass
class TablePreamble:
    """The information in the rows that precede a table's first record.

    Attributes:
        captions: The title rows, and the cells of any row of units.
        has_reliable_column_names: False if the column names are generated, or may be a record's values.
        warning: The message for the user if the first row is ambiguous.
    """

    captions: list[str] = field(default_factory=list)
    has_reliable_column_names: bool = True
    warning: str = ""


class _TableLayout(NamedTuple):
    """The index of the line on which a table starts, and its delimiter."""

    start_index: int
    delimiter: str


def iter_table_rows(
    first_lines: list[str], remaining_lines: Iterator[str], preamble: TablePreamble, has_header: bool | None = None
) -> Iterator[tuple[int, Row | str]]:
    """Yield `(line_number, row or error message)` for each record, and fill in `preamble` before the first.

    The layout is detected from `first_lines`. `has_header` is the value of --header, or None to decide from the rows.
    """
    rows = _iter_rows_below_header(first_lines, remaining_lines, preamble, has_header)
    first_rows = list(islice(rows, 1 + TABLE_LAYOUT_CONFIG.unit_sample_row_count))
    if first_rows:
        first_row, *next_rows = [row for _, row in first_rows]
        if units := _extract_units(first_row, next_rows):
            preamble.captions += units
            del first_rows[0]
    yield from chain(first_rows, rows)


def _extract_units(row: Row | str, next_rows: list[Row | str]) -> list[str]:
    """Return the cells of `row` if each is a short text over a column of numbers, as `kg` and `$` are."""
    if isinstance(row, str) or RESERVED_COLUMNS.intersection(row):
        return []
    cells = list(chain.from_iterable(row.values()))
    if any(len(cell) > TABLE_LAYOUT_CONFIG.max_unit_length or NUMBER_CELL.fullmatch(cell) for cell in cells):
        return []
    valid_rows = [next_row for next_row in next_rows if isinstance(next_row, dict)]
    return cells if all(_is_numeric_column(valid_rows, column) for column in row) else []


def _is_numeric_column(rows: list[Row], column: str) -> bool:
    values = list(chain.from_iterable(row.get(column, ()) for row in rows))
    return len(values) > 1 and all(map(NUMBER_CELL.fullmatch, values))


def _iter_rows_below_header(
    first_lines: list[str], remaining_lines: Iterator[str], preamble: TablePreamble, has_header: bool | None
) -> Iterator[tuple[int, Row | str]]:
    csv.field_size_limit(limits.MAX_FILE_BYTES)
    reserved_header_layout = _find_reserved_header(first_lines)
    start_index, delimiter = reserved_header_layout or _infer_layout(first_lines)
    # Excel writes "sep=;" above a table to declare its delimiter.
    preamble.captions += [line for line in first_lines[:start_index] if not line.lower().startswith("sep=")]

    rows = _LenientCsvReader(chain(first_lines[start_index:], remaining_lines), delimiter).iter_rows(start_index + 1)
    sample_rows = list(islice(rows, TABLE_LAYOUT_CONFIG.sample_row_count))
    sample_cells = [cells for _, cells in sample_rows if isinstance(cells, list) and any(cells)]
    first_row = sample_cells[0] if sample_cells else []
    first_row_type = FirstRowType.HEADER if reserved_header_layout else classify_first_row(first_row, sample_cells[1:])
    first_row_type = _apply_header_option(first_row_type, first_row, has_header)
    if first_row_type is FirstRowType.AMBIGUOUS:
        preamble.warning = _format_header_warning(start_index + 1, delimiter.join(first_row))
    preamble.has_reliable_column_names = first_row_type is FirstRowType.HEADER

    header = [] if first_row_type is FirstRowType.RECORD else first_row
    column_count = len(header) or max(map(len, sample_cells), default=0)
    column_names = _make_column_names(header or [""] * column_count)
    for line_number, cells in chain(sample_rows, rows):
        if isinstance(cells, str):
            yield line_number, cells
        elif any(cell.strip() for cell in cells[column_count:]):
            yield line_number, f"has more cells than the header; put quotes around text that holds {delimiter!r}"
        elif cells != header and any(cell.strip() for cell in cells):
            yield line_number, _build_row(column_names, cells)


def _apply_header_option(first_row_type: FirstRowType, first_row: list[str], has_header: bool | None) -> FirstRowType:
    """Return `first_row_type`, overridden by `has_header`, which is the value of --header or --no-header."""
    if has_header is None:
        return first_row_type
    # --no-header is stored for a whole source, so it does not override a header with common column names.
    if first_row_type is FirstRowType.HEADER and any(is_column_name(cell.strip()) for cell in first_row):
        return first_row_type
    return FirstRowType.HEADER if has_header else FirstRowType.RECORD


def _format_header_warning(line_number: int, line: str) -> str:
    excerpt = textwrap.shorten(to_single_line(line), MAX_WARNING_EXCERPT_LENGTH, placeholder="…")
    return (
        f'line {line_number}, "{excerpt}", was taken as the header, and may be a record; '
        "--no-header indexes it, and --header confirms it"
    )


def _make_column_names(header: list[str]) -> list[str]:
    return [to_single_line(cell).lower() or f"column {number}" for number, cell in enumerate(header, 1)]


def _build_row(column_names: list[str], cells: list[str]) -> Row:
    row: Row = {}
    for name, cell in zip(column_names, cells, strict=False):
        if value := cell.strip():
            row.setdefault(name, []).append(value)
    return row


def _split_line(line: str, delimiter: str) -> list[str]:
    """Return the stripped cells of `line`, parsed without regard to the other lines."""
    reader = csv.reader([line.rstrip()[:MAX_SNIFFED_LINE_LENGTH]], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(reader)]


def _list_filled_cells(line: str, delimiter: str) -> list[str]:
    return [cell.lower() for cell in _split_line(line, delimiter) if cell]


def _find_reserved_header(lines: list[str]) -> _TableLayout | None:
    """Return the layout whose header has the most RESERVED_COLUMNS, with a title or text column among them."""
    best_layout = None
    best_score = (0, 0)
    for delimiter in _DELIMITERS:
        rows = [_list_filled_cells(line, delimiter) for line in lines]
        for index, cells in enumerate(rows):
            if not CONTENT_COLUMNS.intersection(cells):
                continue
            reserved_count = len(RESERVED_COLUMNS.intersection(cells))
            # A single such word, below a row that is at least as wide, is only a value.
            if reserved_count == 1 and any(len(row) >= max(len(cells), 2) for row in rows[:index]):
                continue
            score = (reserved_count, -index)
            if score > best_score:
                best_score = score
                best_layout = _TableLayout(index, delimiter)
    return best_layout


def _infer_layout(lines: list[str]) -> _TableLayout:
    """Return the layout whose delimiter splits the most `lines` into equally many cells.

    Raise ParseError if `lines` contain no table.
    """
    # Commas also occur within numbers and sentences, so any other delimiter wins a tie.
    delimiter = max(reversed(_DELIMITERS), key=lambda candidate: _find_modal_width(lines, candidate)[0])
    line_count, width = _find_modal_width(lines, delimiter)
    rows = [_split_line(line, delimiter) for line in lines]
    start_index = find_first_row(rows, width)
    is_single_column = line_count == 0
    nonblank_row_count = sum(map(any, rows))
    if start_index is None or (is_single_column and nonblank_row_count < 2):
        raise ParseError("contains no table")
    return _TableLayout(start_index, "," if is_single_column else delimiter)


def _find_modal_width(lines: list[str], delimiter: str) -> tuple[int, int]:
    """Return `(line_count, width)` for the most frequent number of filled cells above one, or else `(0, 1)`."""
    widths = [len(_list_filled_cells(line, delimiter)) for line in lines]
    return max(((widths.count(width), width) for width in widths if width > 1), default=(0, 1))


class _LenientCsvReader:
    """A CSV reader for which an unbalanced quote invalidates only its own line: the lines after it are parsed again."""

    def __init__(self, lines: Iterator[str], delimiter: str) -> None:
        self._lines = lines
        self._delimiter = delimiter
        self._pushed_back_lines: deque[str] = deque()
        self._column_count = 0  # That of the first row.

    def iter_rows(self, first_line_number: int) -> Iterator[tuple[int, list[str] | str]]:
        """Yield `(line_number, cells or error message)` for each row, including the header."""
        line_number = first_line_number
        while True:
            consumed_lines: list[str] = []
            try:
                cells: list[str] | str = self._parse_row(self._consume_lines(consumed_lines), strict=True)
                is_valid = not self._has_merged_rows(consumed_lines)
            except csv.Error:
                is_valid = False
            if not consumed_lines:
                return
            if not is_valid:
                self._pushed_back_lines.extendleft(reversed(consumed_lines[1:]))
                del consumed_lines[1:]
                cells = self._parse_single_line(consumed_lines[0])
            if not self._column_count and isinstance(cells, list):
                self._column_count = len(cells)
            yield line_number, cells
            line_number += len(consumed_lines)

    def _consume_lines(self, consumed_lines: list[str]) -> Iterator[str]:
        """Yield the next lines, and append each to `consumed_lines`."""
        while True:
            line = self._pushed_back_lines.popleft() if self._pushed_back_lines else next(self._lines, "")
            if not line:
                return
            consumed_lines.append(line)
            yield line

    def _parse_row(self, lines: Iterable[str], *, strict: bool) -> list[str]:
        return next(csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=strict), [])

    def _has_merged_rows(self, lines: list[str]) -> bool:
        """Return whether `lines`, which parsed as one row, are separate rows with literal quotation marks.

        Most programs write TSV without quoting, so there a quotation mark may be text. So may one that means inches.
        """
        if len(lines) < 2:
            return False
        may_be_literal = self._delimiter == "\t" or _INCH_MARK.search(lines[-1]) is not None
        return may_be_literal and all(line.count(self._delimiter) == self._column_count - 1 for line in lines)

    def _parse_single_line(self, line: str) -> list[str] | str:
        """Return the cells of `line` alone, or an error message."""
        if self._delimiter == "\t":
            return line.rstrip("\r\n").split("\t")
        cells = self._parse_row([line, _SENTINEL_LINE], strict=False)
        return "has a quote that is never closed" if cells[-1].endswith(_SENTINEL_LINE) else cells
