"""Converts the objects in JSON and JSON Lines files to flat rows."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from indexer.analysis.analyzer import to_single_line
from indexer.errors import ParseError
from indexer.ingest.sources.columns import RESERVED_COLUMNS, Row

# Numbers stay as they are written: the id 1.10 is not 1.1.
_JSON_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
_SURROGATE = re.compile("[\ud800-\udfff]")
# An object with one of these keys is a record. One with only an id or a title may wrap a list of records.
_RECORD_ONLY_KEYS = RESERVED_COLUMNS - {"id", "title"}


def is_json_lines(first_lines: list[str]) -> bool:
    """Return whether a file starts with a complete object on one line, and has more lines after it."""
    nonblank_lines = [line for line in first_lines if line.strip()]
    try:
        return len(nonblank_lines) > 1 and isinstance(_JSON_DECODER.decode(nonblank_lines[0]), dict)
    except (ValueError, RecursionError):
        return False


def iter_json_lines_rows(lines: Iterator[str]) -> Iterator[tuple[int, Row | str]]:
    """Yield `(line_number, row or error message)` for each of `lines` that is not blank."""
    for line_number, line in enumerate(lines, 1):
        if line.strip():
            yield line_number, _parse_json_line(line)


def _parse_json_line(line: str) -> Row | str:
    try:
        value = _JSON_DECODER.decode(line)
        return _flatten_value(value) if isinstance(value, dict) else "not a JSON object; put one record on each line"
    except (ValueError, RecursionError):
        return "not valid JSON; JSON Lines has one whole object on each line, and no commas between"


def parse_json_rows(text: str) -> tuple[list[Row], list[str]]:
    """Return `(rows, captions)` for a JSON document.

    The document is a list of objects, an object that wraps one such list, an object that maps keys to objects, a
    column-oriented table, or else a single record. `captions` are the other values of a wrapping object.
    """
    try:
        value = _JSON_DECODER.decode(text)
        captions: list[str] = []
        if isinstance(value, dict) and _is_column_table(value):
            value = _transpose_columns(value)
        elif isinstance(value, dict) and _RECORD_ONLY_KEYS.isdisjoint(map(str.lower, value)):
            list_keys = [key for key, child in value.items() if _is_object_list(child)]
            if len(list_keys) == 1:
                wrapper = value
                value = wrapper.pop(list_keys[0])
                captions = list(chain.from_iterable(_flatten_value(wrapper).values()))
            elif len(value) > 1 and _is_object_list(list(value.values())):
                value = [record | {"key": record.get("key", key)} for key, record in value.items()]
        if not value:
            return [], captions
        records = value if _is_object_list(value) else [value]
        return [_flatten_value(record) for record in records], captions
    except json.JSONDecodeError as error:
        raise ParseError("not valid JSON", f"(line {error.lineno})") from None
    except RecursionError:
        raise ParseError("not valid JSON", "(nested too deeply)") from None


def _is_object_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(element, dict) for element in value)


def _is_column_table(document: dict[str, Any]) -> bool:
    """Return whether `document` is a table as pandas writes it: an object for each column, keyed by row number."""
    columns = list(document.values())
    if not _is_object_list(columns):
        return False
    row_keys = columns[0].keys()
    return all(column.keys() == row_keys for column in columns) and "".join(row_keys).isdigit()


def _transpose_columns(columns: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    records = []
    for row_key in next(iter(columns.values())):
        record = {name: column[row_key] for name, column in columns.items()}
        records.append(record)
    return records


def _flatten_value(value: Any) -> Row:
    """Return the row for a JSON `value`. `{"a": {"b": 1}}` has the column `a.b`, and a list gives several values."""
    row: Row = {}
    _add_to_row(row, "", value)
    return row


def _add_to_row(row: Row, column: str, value: Any) -> None:
    if isinstance(value, dict):
        for key, child in value.items():
            if column in RESERVED_COLUMNS:
                child_column = column
            else:
                child_column = f"{column}.{to_single_line(_clean_string(key)).lower()}".lstrip(".")
            _add_to_row(row, child_column, child)
    elif isinstance(value, list):
        for child in value:
            _add_to_row(row, column, child)
    elif value is not None:
        text = _clean_string(value) if isinstance(value, str) else json.dumps(value)
        if text:
            row.setdefault(column or "value", []).append(text)


def _clean_string(text: str) -> str:
    """Strip `text`, and replace any lone surrogates, which JSON can escape but UTF-8 cannot encode."""
    return text.strip() if text.isascii() else _SURROGATE.sub("\ufffd", text.strip())
