"""The reader for record files: CSV, TSV, JSON Lines and JSON."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from indexer import dates, limits
from indexer.arrays import hash_text
from indexer.errors import ParseError
from indexer.ingest.readers.charsets import decode_bytes, detect_bom_encoding, guess_encoding
from indexer.ingest.readers.document import Record
from indexer.ingest.sources.columns import RESERVED_COLUMNS, Row, build_record, find_date_column
from indexer.ingest.sources.json_rows import is_json_lines, iter_json_lines_rows, parse_json_rows
from indexer.ingest.sources.numbering import NumberedMember
from indexer.ingest.sources.source import Options
from indexer.ingest.sources.tables import MAX_PREAMBLE_LINES, TablePreamble, iter_table_rows

BINARY_SNIFF_LENGTH = 20  # The number of leading characters in which a NUL marks a file as binary.

_CODE_FENCE = re.compile(r"\s*```+[\w-]*\s*")
_WIDE_ENCODING = re.compile(r"utf.?(16|32)", re.IGNORECASE)


def detect_file_encoding(path: Path, encoding_override: str | None = None) -> str:
    """Return the encoding that the file's byte order mark gives, else `encoding_override`, else the detected one."""
    with path.open("rb") as file:
        chunks = iter(lambda: file.read(limits.MEGABYTE), b"")
        return detect_bom_encoding(file.peek(3)) or encoding_override or guess_encoding(chunks)


class RecordReader:
    """Iterates over `(line_number, record)` for a record file. An invalid record is replaced by an error message.

    Attributes:
        encoding: The file's character encoding.
        warnings: Messages about an ambiguous header or ambiguous dates. Complete once the iteration has ended.
    """

    def __init__(self, path: Path, options: Options) -> None:
        self._path = path
        self._options = options
        self._date_formats_by_column: dict[str, dates.DateFormat] = {}
        self.encoding = detect_file_encoding(path, options.encoding)
        self.warnings: list[str] = []

    def __iter__(self) -> Iterator[tuple[int, Record | str]]:
        preamble = TablePreamble()
        is_first_record = True
        for line_number, row in self._iter_rows(preamble):
            if isinstance(row, str):
                yield line_number, row
                continue
            record = build_record(row)
            if isinstance(record, str):
                yield line_number, record
                continue
            if column := find_date_column(row):
                record.date = self._parse_date(row[column][0], column, line_number)
            if is_first_record:
                record.keywords = _build_table_keywords(preamble, row)
                is_first_record = False
            yield line_number, record
        if preamble.warning:
            self.warnings.insert(0, preamble.warning)

    def _parse_date(self, text: str, column: str, line_number: int) -> str:
        """Return `text` as an ISO date. If its format is ambiguous, the other values of `column` decide."""
        if not dates.depends_on_format(text):
            return dates.normalize_date(text)
        if column not in self._date_formats_by_column:
            values = self._iter_column_values(column)
            self._date_formats_by_column[column] = dates.infer_date_format(values, self._options.date_order)
        date_format = self._date_formats_by_column[column]
        if date_format.order is None and dates.is_ambiguous_date(text) and not self.warnings:
            self.warnings.append(
                f'the dates in the column "{column}" are ambiguous, '
                f"since {text} on line {line_number} {dates.AMBIGUOUS_ORDER_HINT}"
            )
        return dates.normalize_date(text, date_format)

    def _iter_column_values(self, column: str) -> Iterator[str]:
        """Yield every value of `column`, in a separate pass over the file."""
        for _, row in self._iter_rows(TablePreamble()):
            if isinstance(row, dict):
                yield from row.get(column, ())

    def _iter_rows(self, preamble: TablePreamble) -> Iterator[tuple[int, Row | str]]:
        """Yield `(line_number, row or error message)`, and fill in `preamble` before the first."""
        with closing(_iter_decoded_lines(self._path, self.encoding)) as decoded_lines:
            lines = _blank_code_fences(decoded_lines)
            first_lines = list(islice(lines, MAX_PREAMBLE_LINES))
            if first_lines and "\0" in first_lines[0][:BINARY_SNIFF_LENGTH]:
                raise ParseError("not text, or UTF-16 without a byte order mark; name its encoding with --encoding")
            suffix = self._path.suffix.lower()
            if suffix in (".csv", ".tsv"):
                yield from iter_table_rows(first_lines, lines, preamble, self._options.header)
            elif suffix == ".json" and not is_json_lines(first_lines):
                if self._path.stat().st_size > limits.MAX_FILE_BYTES:
                    size_limit = limits.describe_size_limit(limits.MAX_FILE_BYTES)
                    raise ParseError(f"{size_limit}; JSON Lines has no such limit")
                rows, captions = parse_json_rows("".join(chain(first_lines, lines)))
                preamble.captions += captions
                yield from enumerate(rows, 1)
            else:
                yield from iter_json_lines_rows(chain(first_lines, lines))


def _build_table_keywords(preamble: TablePreamble, first_row: Row) -> str:
    """Return the words of a table's captions and field names, which are indexed with its first record alone."""
    field_names = sorted(first_row.keys() - RESERVED_COLUMNS) if preamble.has_reliable_column_names else []
    text = " ".join([*preamble.captions, *field_names])
    return " ".join(re.findall(r"\w+", text))


def create_row_member(line_number: int, record: Record) -> NumberedMember:
    """Return the hashes that identify `record`, which has no id, in a later version of its table."""
    field_values = chain.from_iterable(record.fields.values())
    content_hash = hash_text("\n".join([record.title, record.text, *field_values]))
    title_hash = hash_text(record.title) if record.title else 0
    return NumberedMember(line_number, content_hash, title_hash, is_replaceable=True)


def _iter_decoded_lines(path: Path, encoding: str) -> Generator[str, None, None]:
    """Yield the lines of the file at `path`, with their line endings."""
    # `decode_bytes` cannot decode a stream. But except in UTF-16 and UTF-32, a newline is the same byte in every
    # encoding, so lines are split as Latin-1, which preserves bytes, and then decoded one by one.
    is_wide = _WIDE_ENCODING.match(encoding)
    with path.open(encoding=encoding if is_wide else "latin-1", errors="replace", newline="") as file:
        while line := file.readline(limits.MAX_FILE_BYTES):
            if len(line) == limits.MAX_FILE_BYTES:
                raise ParseError(f"has a line {limits.describe_size_limit(limits.MAX_FILE_BYTES)}")
            yield line.removeprefix("\ufeff") if is_wide else decode_bytes(line.encode("latin-1"), encoding)


def _blank_code_fences(lines: Iterator[str]) -> Iterator[str]:
    """Yield `lines`, with a blank line for each Markdown code fence, as in records copied from a chat or a README.

    A first fence that follows a quotation mark may be inside a quoted cell, and is kept.
    """
    is_fenced = False
    has_seen_quote = False
    for line in lines:
        if (is_fenced or not has_seen_quote) and _CODE_FENCE.fullmatch(line):
            is_fenced = True
            yield "\n"
        else:
            has_seen_quote = has_seen_quote or '"' in line
            yield line
