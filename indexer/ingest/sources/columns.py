"""Maps a row's columns, by name, to a record's id, title, text, links and date. Any other column becomes a field."""

import re
from functools import lru_cache
from itertools import chain

from indexer.dates import MAX_DATE_LENGTH, normalize_date
from indexer.ingest.readers.document import Record

Row = dict[str, list[str]]  # The non-empty values of each column, by its lowercase name.

TEXT_COLUMNS = ("text", "body", "content", "snippet", "abstract")
ID_COLUMNS = ("url", "id", "_id")
CONTENT_COLUMNS = frozenset(("title", *TEXT_COLUMNS))
RESERVED_COLUMNS = CONTENT_COLUMNS | {*ID_COLUMNS, "links"}
MAX_ID_LENGTH = 2000
MAX_FALLBACK_TITLE_LENGTH = 120
MAX_UNLABELED_DATE_LENGTH = 39  # For a date in a column whose name does not suggest one.

# Alternative names for each column, by priority. They are used only if a row lacks that column.
_COLUMN_ALIASES = {
    "title": ("subject", "headline", "heading", "name", "question", "titel", "titre", "título", "betreff"),
    "author": (
        "authors",
        "author.name",
        "authors.name",
        "author.family",
        "creator",
        "from",
        "sender",
        "by",
        "autor",
        "auteur",
    ),
    "tags": ("tag", "keywords", "labels"),
}
# The names of date columns, by priority. In any other column, a value counts only if it matches _FULL_DATE.
_DATE_COLUMN_PATTERNS = (
    re.compile(r"date|datum|fecha"),
    re.compile(r"(date\W?_?)?(pub(lished|lication)?|creat(ed|ion)|sent|issued|posted)[\W_]?(at|on|date|time|utc)?"),
    re.compile(r"(.*[\W_])?(date(time)?|timestamp)([\W_].*)?|ts"),
    re.compile(r"year|jahr|année|año"),
    re.compile(r"(last[\W_]?)?(modified|updated)[\W_]?(at|on)?"),
)
_UNLABELED_DATE_RANK = len(_DATE_COLUMN_PATTERNS)
_FULL_DATE = re.compile(r"\d{4}(?:-\d\d-\d\d|/\d\d?/\d\d?\b)|\d\d?[./]\d\d?[./]\d{4}|.*[^\W\d]{3}.*\b\d{4}$")
_TWO_LETTERS = re.compile(r"[^\W\d]{2}")
_TAG_SEPARATOR = re.compile("[,;|]")
_LINK = re.compile(r"""[^\s,;|"'\[\]]+""")


def build_record(row: Row) -> Record | str:
    """Return the record for `row`, without its date, or an error message if the row is invalid."""
    record_id = next((row[name][0] for name in ID_COLUMNS if name in row), "")
    if len(record_id) > MAX_ID_LENGTH:
        return f"has an id longer than {MAX_ID_LENGTH:,} characters"
    title = "\n".join(row.get("title", ()))
    text = _join_text_columns(row)
    fields = _extract_fields(row, record_id)
    if not (title or text or fields):
        return "has nothing but an id"

    if not title:
        title = " ".join(_get_alias_values(row, "title"))
    if not title and not text:
        title = _find_fallback_title(fields)
    links = row.get("links", [])
    if len(links) == 1:
        links = _LINK.findall(links[0])
    return Record(record_id, title, text, links, fields)


def _join_text_columns(row: Row) -> str:
    text = ""
    for name in TEXT_COLUMNS:
        column_text = "\n".join(row.get(name, ()))
        # A snippet often only quotes the body.
        if column_text and f" {column_text} " not in f" {text} ":
            text = f"{text}\n{column_text}".lstrip()
    return text


def _extract_fields(row: Row, record_id: str) -> Row:
    """Return the unreserved columns and the unused ids of `row`, with `author` and `tags` under those names."""
    fields = {
        name: values
        for name, values in row.items()
        if name not in RESERVED_COLUMNS or (name in ID_COLUMNS and values[0] != record_id)
    }
    for name in ("author", "tags"):
        if values := row.get(name) or _get_alias_values(row, name):
            fields[name] = values
    if "tags" in fields:
        tags = _TAG_SEPARATOR.split(",".join(fields["tags"]))
        fields["tags"] = [tag.strip() for tag in tags if tag.strip()]
    return fields


def _get_alias_values(row: Row, name: str) -> list[str]:
    return next((row[alias] for alias in _COLUMN_ALIASES[name] if alias in row), [])


def _find_fallback_title(fields: Row) -> str:
    """Return the first short value in `fields` that has a word and is not a date, or an empty string."""
    for value in chain.from_iterable(fields.values()):
        if len(value) > MAX_FALLBACK_TITLE_LENGTH or not _TWO_LETTERS.search(value):
            continue
        is_date = _FULL_DATE.match(value[:MAX_DATE_LENGTH]) and normalize_date(value)
        if not is_date:
            return value
    return ""


def find_date_column(row: Row) -> str | None:
    """Return the name of the highest-priority column of `row` that contains a date."""
    for rank, name in _rank_date_columns(tuple(row)):
        value = row[name][0]
        is_candidate = rank < _UNLABELED_DATE_RANK or (
            len(value) <= MAX_UNLABELED_DATE_LENGTH and _FULL_DATE.match(value)
        )
        if is_candidate and normalize_date(value):
            return name
    return None


@lru_cache(maxsize=256)
def _rank_date_columns(names: tuple[str, ...]) -> list[tuple[int, str]]:
    """Return `(rank, name)` for each unreserved column, by rank and then in the order of `names`."""
    ranked_names = [(_rank_date_column(name), name) for name in names if name not in RESERVED_COLUMNS]
    return sorted(ranked_names, key=lambda pair: pair[0])


def _rank_date_column(name: str) -> int:
    for rank, pattern in enumerate(_DATE_COLUMN_PATTERNS):
        if pattern.fullmatch(name):
            return rank
    return _UNLABELED_DATE_RANK
