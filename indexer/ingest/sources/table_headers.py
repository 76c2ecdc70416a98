"""Decides where a table starts, and whether its first row is a header or a record."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from indexer.ingest.sources.columns import RESERVED_COLUMNS


@dataclass(frozen=True)
class TableLayoutConfig:
    """The thresholds for finding a table's first row, its header and its row of units.

    Attributes:
        sample_row_count: The number of leading rows by which the first row is classified.
        min_filled_fraction: The fraction of the typical number of filled cells that makes a row full.
        min_typed_fraction: The fraction of a column's values that must have a type for the column to have it.
        max_column_name_length: A longer cell in the first row is a vote for a record.
        common_name_votes: The votes for a header that a common column name has. All other evidence has one vote.
        max_unit_length: The maximum length of a cell in a row of units.
        unit_sample_row_count: The number of rows below a row of units that must be numeric.
    """

    sample_row_count: int = 50
    min_filled_fraction: float = 0.75
    min_typed_fraction: float = 0.7
    max_column_name_length: int = 60
    common_name_votes: int = 2
    max_unit_length: int = 12
    unit_sample_row_count: int = 5


TABLE_LAYOUT_CONFIG = TableLayoutConfig()

NUMBER_CELL = re.compile(r"\W*\d[\d\W]*")
# The first pattern that matches a cell gives its type. Any other cell is text.
_CELL_TYPES = {
    "year": re.compile(r"(?:1[89]|20)\d\d"),
    "month": re.compile(r"(?:19|20)\d\d-\d\d"),
    "date": re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}(?:[ T].*)?|\d\d? [^\W\d]{3,9} \d{4}|[^\W\d]{3,9} \d\d?, \d{4}"),
    "range": re.compile(r"\d{1,3} ?[-–] ?\d{1,3}|\d+\+|[<>≤≥]=? ?\d+"),
    "number": NUMBER_CELL,
    "address": re.compile(r"\S+@\S+\.\w+|https?://\S+"),
    "code": re.compile(r"[A-Za-z]{1,5}[-_]?\d{3,}"),
    "boolean": re.compile(r"yes|no|true|false", re.IGNORECASE),
}
_MISSING_VALUE = re.compile(r"|-+|\?|n/?a|null|none|nan|tb[acd]|unknown", re.IGNORECASE)
_COMMON_COLUMN_NAMES = RESERVED_COLUMNS | frozenset(
    """
    address age amount answer author category city code comment comments company count country created customer date
    department description email item key keywords label language location name note notes number phone price product
    quantity question region role room size state status subject summary tags term time total type user value year
    ciudad datum fecha nom nombre ort preis prix stadt titel titre ville
    """.split()
)
_COMMON_SECOND_WORDS = ("name", "id", "date", "number", "code", "type")


class FirstRowType(Enum):
    """The classification of a table's first row."""

    HEADER = auto()
    RECORD = auto()
    AMBIGUOUS = auto()


def classify_first_row(first_row: Sequence[str], next_rows: Sequence[Sequence[str]]) -> FirstRowType:
    """Classify `first_row`. Each column votes by whether its first cell resembles its cells in `next_rows`."""
    header_votes = int(_has_distinct_case(first_row, next_rows))
    record_votes = 0
    for column_index, raw_cell in enumerate(first_row):
        cell = raw_cell.strip()
        if _MISSING_VALUE.fullmatch(cell):
            continue
        rows = [row for row in next_rows if column_index < len(row)]
        values = [row[column_index].strip() for row in rows]
        other_values = [value for value in values if value != cell and not _MISSING_VALUE.fullmatch(value)]
        # A copy of the whole first row may be a repeated header, so it does not count.
        is_repeated = any(row[column_index] == cell and list(row) != first_row for row in rows)
        is_too_long = len(cell) > TABLE_LAYOUT_CONFIG.max_column_name_length
        if is_column_name(cell) and not is_repeated:
            header_votes += TABLE_LAYOUT_CONFIG.common_name_votes
        elif is_repeated or is_too_long or _has_column_type(cell, other_values):
            record_votes += 1
        elif _get_column_type(other_values) != "text":
            header_votes += 1
    if header_votes == record_votes:
        return FirstRowType.AMBIGUOUS
    return FirstRowType.HEADER if header_votes > record_votes else FirstRowType.RECORD


def find_first_row(rows: Sequence[Sequence[str]], typical_filled_count: int) -> int | None:
    """Return the index of the header or the first record in `rows`, below any title rows, or None if there is none."""
    filled_counts = [sum(map(bool, row)) for row in rows]
    # A row with one filled cell is a title, unless the table has only one column.
    min_filled_count = max(min(typical_filled_count, 2), TABLE_LAYOUT_CONFIG.min_filled_fraction * typical_filled_count)
    start = next((index for index, count in enumerate(filled_counts) if count >= min_filled_count), None)
    # Unless the first full row is clearly the header, a header with blank names or a sparse record may precede it.
    while start and classify_first_row(rows[start], rows[start + 1 :]) is not FirstRowType.HEADER:
        previous = max((index for index in range(start) if filled_counts[index]), default=None)
        if previous is None or filled_counts[previous] < 2 or len(rows[previous]) < len(rows[start]):
            break
        start = previous
    return start


def is_column_name(cell: str) -> bool:
    """Return whether `cell` is a common name for a column, such as "City" or "First name"."""
    words = re.findall(r"[^\W_]+", cell.lower())
    if len(words) == 2 and words[1] in _COMMON_SECOND_WORDS:
        return True
    return cell.lower() in _COMMON_COLUMN_NAMES


def _get_cell_type(cell: str) -> str:
    return next((cell_type for cell_type, pattern in _CELL_TYPES.items() if pattern.fullmatch(cell)), "text")


def _get_column_type(values: Sequence[str]) -> str:
    """Return the type that most of `values` have, or "text"."""
    type_counts = Counter(map(_get_cell_type, values))
    if type_counts["number"]:
        # Some numbers look like years by chance.
        type_counts["number"] += type_counts.pop("year", 0)
    min_count = TABLE_LAYOUT_CONFIG.min_typed_fraction * len(values)
    return next((cell_type for cell_type, count in type_counts.items() if count and count >= min_count), "text")


def _has_column_type(cell: str, column_values: Sequence[str]) -> bool:
    """Return whether `cell` has its column's type, other than text. In a table of one row, any such type counts."""
    cell_type = _get_cell_type(cell)
    return cell_type != "text" and (not column_values or cell_type == _get_column_type(column_values))


def _has_distinct_case(first_row: Sequence[str], next_rows: Sequence[Sequence[str]]) -> bool:
    """Return whether `first_row` is the only row that is all lowercase, or the only one that is all uppercase."""
    if not next_rows:
        return False
    first_text = "".join(first_row)
    next_texts = ["".join(row) for row in next_rows]
    if first_text.islower():
        return not any(text.islower() for text in next_texts)
    return first_text.isupper() and not any(text.isupper() for text in next_texts)
