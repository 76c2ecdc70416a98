"""Date inference for a document: from its date property, a line near its start, or its file name."""

import re
from urllib.parse import unquote

from indexer import dates
from indexer.ingest.readers.document import Document
from indexer.ingest.reasons import Problem

# How much of the start of a document is searched for a date.
MAX_SEARCHED_BLOCKS = 12
MAX_SEARCHED_LENGTH = 600  # characters

_WRITTEN_DATE_PATTERN = r"""
    (?:[^\W\d]{3,10}day,?\ )?
    (?P<date>
        [12]\d{3}-\d\d-\d\d
      | \d\d?[-/.]\d\d?[-/.](?:[12]\d{3}|\d\d)
      | \d\d?(?:st|nd|rd|th|er|\.)?\ (?:of\ |de\ )?[^\W\d]{3,10}\.?,?\ (?:de\ )?[12]\d{3}
      | [^\W\d]{3,10}\.?\ \d\d?(?:st|nd|rd|th)?,?\ [12]\d{3}
    )(?!\d)"""
# A date after a label such as "Invoice date:", or alone on its line.
_DATE_LINE = re.compile(
    rf"""(?:
        (?:(?P<qualifier>[^\W\d]+)\ )?\b(?:date|dated|published|posted|issued|datum|fecha)(?:\ of\ issue|\ on)?[\s:|]+
      | ^(?=.{{6,30}}\d$)
    ){_WRITTEN_DATE_PATTERN}""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
# After one of these words, as in "due date", the date is not that of the document.
_EXCLUDED_QUALIFIERS = frozenset(
    "due expiry expiration birth start end closing delivery arrival departure effective renewal review target"
    " release payment return hire".split()
)
_FILENAME_DATE = re.compile(
    r"(?<![^\W_])(?P<year>(?:19|20)\d\d)(?P<separator>[-_.]?)(?P<month>\d\d)(?P=separator)(?P<day>\d\d)(?!\d)"
)


def infer_date(document: Document, url: str, date_order: dates.DateOrder) -> None:
    """Set `document.date` from its date property, or else from its text, or else from the file name in `url`.

    A date such as 03/04/2020 is read in `date_order`. If that is empty and the file name does not resolve the
    ambiguity, `document.warning` is set.
    """
    written_date = document.date_as_written or _find_date_in_text(document)
    filename_date = _find_date_in_filename(url)
    if dates.is_ambiguous_date(written_date) and not date_order:
        candidate_dates = {dates.normalize_date(written_date, dates.DateFormat(order)) for order in ("dmy", "mdy")}
        if filename_date in candidate_dates:
            document.date = filename_date
            return
        if not document.warning:
            document.warning = Problem.from_ambiguity(f"its date {written_date} {dates.AMBIGUOUS_ORDER_HINT}")
    document.date = dates.normalize_date(written_date, dates.DateFormat(date_order)) or filename_date


def _find_date_in_text(document: Document) -> str:
    """Return the first valid date near the start of `document`, as it is written there, or an empty string."""
    if document.block_regions:  # the header of a web page may show the current date
        return ""
    text = "\n".join(block[:MAX_SEARCHED_LENGTH] for block in document.blocks[:MAX_SEARCHED_BLOCKS])
    for match in _DATE_LINE.finditer(text, 0, MAX_SEARCHED_LENGTH):
        qualifier = (match["qualifier"] or "").lower()
        if qualifier not in _EXCLUDED_QUALIFIERS and dates.normalize_date(match["date"]):
            return match["date"]
    return ""


def _find_date_in_filename(url: str) -> str:
    """Return the date in the last path segment of `url` in ISO 8601 format, or an empty string."""
    path = url.partition("?")[0].rstrip("/")
    filename = unquote(path.rpartition("/")[2])
    match = _FILENAME_DATE.search(filename)
    if not match:
        return ""
    return dates.normalize_date("-".join(match.group("year", "month", "day")))
