"""Parsing of dates in free text into the index's format: an ISO 8601 year, month or day, such as 2019 or 2019-06-30."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import Any, Literal, NamedTuple

ISO_DATE_PATTERN = r"[0-9]{4}(-(0[1-9]|1[0-2])(-(0[1-9]|[12][0-9]|3[01]))?)?"
MAX_DATE_LENGTH = 60  # characters
DATE_FORMAT_HINT = "a date such as 2019, 2019-06 or 2019-06-30"
AMBIGUOUS_ORDER_HINT = (
    "may have the day or the month first; only the year counts until you give --date-order dmy or mdy"
)

# The values of `DateFormat.max_years_ahead`.
_DEFAULT_YEARS_AHEAD = 10
_PAST_DATES_YEARS_AHEAD = 0  # for a column such as dates of birth
_FUTURE_DATES_YEARS_AHEAD = 50  # for a column such as expiration dates

# Whether the day or the month comes first in a date such as 03/04/2019. None means unknown.
DateOrder = Literal["dmy", "mdy"] | None


class DateFormat(NamedTuple):
    """How to resolve the ambiguities of a numeric date such as 03/04/19."""

    order: DateOrder = None
    # A two-digit year expands to the latest year that is at most this far in the future.
    max_years_ahead: int = _DEFAULT_YEARS_AHEAD


_DEFAULT_FORMAT = DateFormat()
_SPREADSHEET_EPOCH = date(1899, 12, 30)
# Tools that strip timestamps from files write the Unix or the ZIP epoch.
_PLACEHOLDER_DATES = ("1970-01-01", "1980-01-01")

# The groups are year, separator, month and day. "D:" is the prefix of a date in a PDF.
_YEAR_FIRST = re.compile(
    r"(?:D:)?([12]\d{3})(?:([-/.年]?) ?(\d\d?)(?:(?:\2|月) ?(\d\d?)(?:\D.*|\d{4,6}\b.*|\d{6}Z.*)?|月)?)?"
)
_YEAR_LAST = re.compile(
    r"(?:\w+,? )?(?P<first>\d\d?)(?P<separator>[-/.]) ?(?P<second>\d\d?)(?P=separator) ?"
    r"(?P<year>\d{4}|\d\d)(?:[ ,T].*)?"
)
_SPREADSHEET_SERIAL = re.compile(r"[2-5]\d{4}(?:[.,]\d+)?")
_UNIX_TIMESTAMP = re.compile(r"(1\d{9}|[6-9]\d{8})(?:\d{3}|\.\d+)?")
_FOUR_DIGIT_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")
# As in "21. März", "1er mars" and "21 de marzo".
_ORDINAL_SUFFIX_OR_PREPOSITION = re.compile(r"(?<=\d)(?:\.|er)(?= )|\bde\b")
_MONTH_NAME_OR_MONTH_YEAR = re.compile(r"[^\W\d]{3}|^\d\d?/\d{4}$")
_NON_ENGLISH_MONTH_NAMES = (
    "januar jänner janvier janv enero ene gennaio janeiro januari",
    "februar février févr febrero febbraio fevereiro februari",
    "märz mrz mär mars marzo março maart",
    "avril avr abril abr aprile",
    "mai mayo maggio maio mei",
    "juni juin junio giugno junho",
    "juli juillet juil julio luglio julho",
    "août agosto ago augustus",
    "septembre septiembre settembre setembro",
    "oktober okt octobre octubre ottobre outubro",
    "novembre noviembre novembro",
    "dezember dez décembre déc diciembre dic dicembre dezembro",
)


def normalize_date(text: str, date_format: DateFormat = _DEFAULT_FORMAT) -> str:
    """Return `text` as an ISO date, or "" if it is not a date. If day and month are ambiguous, return only the year."""
    text = text.strip()
    if len(text) > MAX_DATE_LENGTH:
        return ""
    with suppress(ValueError, ArithmeticError):
        if _SPREADSHEET_SERIAL.fullmatch(text):
            day_count = int(text[:5])
            return (_SPREADSHEET_EPOCH + timedelta(day_count)).isoformat()
        if match := _UNIX_TIMESTAMP.fullmatch(text):
            return format_timestamp_as_date(int(match[1]))
        if match := _YEAR_FIRST.fullmatch(text):
            components = [int(digits) for digits in match.group(1, 3, 4) if digits]
            return _format_iso_date(*components)
        if match := _YEAR_LAST.fullmatch(text):
            return _parse_year_last_date(match, date_format)
        return _parse_textual_date(text, date_format.max_years_ahead)
    return ""


def infer_date_format(texts: Iterable[str], default_order: DateOrder = None) -> DateFormat:
    """Return the format of a column of dates. `default_order` applies if `texts` imply neither order, or both."""
    orders = set()
    year_counts = Counter[int]()
    for text in texts:
        if match := _YEAR_LAST.fullmatch(text.strip()):
            orders.add(_detect_order(match))
            year_counts[_expand_year(match["year"], _DEFAULT_YEARS_AHEAD)] += 1
        elif iso_date := normalize_date(text):
            year_counts[int(iso_date[:4])] += 1
    orders.discard(None)
    order = orders.pop() if len(orders) == 1 else default_order

    current_year = date.today().year
    future_count = sum(count for year, count in year_counts.items() if year > current_year)
    last_century_count = sum(count for year, count in year_counts.items() if year < 2000)
    if future_count > year_counts.total() / 2:
        return DateFormat(order, _FUTURE_DATES_YEARS_AHEAD)
    if last_century_count > year_counts.total() / 2:
        return DateFormat(order, _PAST_DATES_YEARS_AHEAD)
    return DateFormat(order)


def depends_on_format(text: str) -> bool:
    """Return whether the format inferred from the rest of its column could change how `text` is parsed."""
    if is_ambiguous_date(text):
        return True
    if _FOUR_DIGIT_YEAR.search(text):  # This saves two more parses of most dates.
        return False
    earliest_date = normalize_date(text, DateFormat(None, _PAST_DATES_YEARS_AHEAD))
    latest_date = normalize_date(text, DateFormat(None, _FUTURE_DATES_YEARS_AHEAD))
    return earliest_date != latest_date


def is_ambiguous_date(text: str) -> bool:
    """Return whether `text` has a day and a month that could be swapped."""
    if not _YEAR_LAST.fullmatch(text.strip()):
        return False
    return normalize_date(text, DateFormat("dmy")) != normalize_date(text, DateFormat("mdy"))


def format_timestamp_as_date(timestamp: float) -> str:
    """Return the UTC day of a Unix `timestamp`, or "" if it is out of range or a placeholder for no date."""
    try:
        iso_date = datetime.fromtimestamp(timestamp, UTC).date().isoformat()
    except (ValueError, OverflowError, OSError):
        return ""
    return "" if iso_date in _PLACEHOLDER_DATES else iso_date


def get_first_day_number(iso_date: str) -> int:
    """Return the first day of a year, month or day as the integer YYYYMMDD, or 0 if `iso_date` is empty."""
    if not iso_date:
        return 0
    digits = iso_date.replace("-", "")
    return int(f"{digits}0101"[:8])


def get_last_day_number(iso_date: str) -> int:
    """Return the last day of a year, month or day as the integer YYYYMMDD, or 0 if `iso_date` is empty.

    Every month counts as 31 days.
    """
    if not iso_date:
        return 0
    digits = iso_date.replace("-", "")
    return int(digits + "1231"[len(digits) - 4 :])


def _parse_year_last_date(match: re.Match[str], date_format: DateFormat) -> str:
    """Return the ISO date for a `match` of `_YEAR_LAST`, or only its year if the order is unknown."""
    first = int(match["first"])
    second = int(match["second"])
    year = _expand_year(match["year"], date_format.max_years_ahead)
    order = _detect_order(match) or date_format.order
    if order is None and first != second:
        return _format_iso_date(year)
    if order == "dmy":
        return _format_iso_date(year, second, first)
    return _format_iso_date(year, first, second)


def _detect_order(match: re.Match[str]) -> DateOrder:
    """Return the order of a `match` of `_YEAR_LAST` if only one is possible. Locales with dots put the day first."""
    if int(match["second"]) > 12:
        return "mdy"
    if int(match["first"]) > 12 or match["separator"] == ".":
        return "dmy"
    return None


def _expand_year(digits: str, max_years_ahead: int) -> int:
    """Expand two `digits` to the latest year at most `max_years_ahead` from now. A four-digit year is unchanged."""
    if len(digits) > 2:
        return int(digits)
    max_year = date.today().year + max_years_ahead
    return max_year - (max_year - int(digits)) % 100


def _format_iso_date(*components: int) -> str:
    """Format a year with an optional month and day. Raise ValueError if there is no such date."""
    year, month, day = (*components, 1, 1)[:3]
    formatted_components = date(year, month, day).isoformat().split("-")
    return "-".join(formatted_components[: len(components)])


def _parse_textual_date(text: str, max_years_ahead: int) -> str:
    """Return the ISO date for text such as "21 March 2019" or "03/2019", or "" if it has no year."""
    text = _ORDINAL_SUFFIX_OR_PREPOSITION.sub(" ", text)
    # dateutil fills missing components from a default. With two different defaults, only explicit components agree.
    parser = _get_dateutil_parser()
    parsed = parser.parse(text, datetime(4, 1, 1), ignoretz=True)
    reparsed = parser.parse(text, datetime(8, 3, 3), ignoretz=True)
    if parsed.year != reparsed.year or not _MONTH_NAME_OR_MONTH_YEAR.search(text):
        return ""
    year = parsed.year
    if str(year) not in text:
        year = _expand_year(f"{year % 100:02}", max_years_ahead)
    if parsed.month != reparsed.month:
        return _format_iso_date(year)
    if parsed.day != reparsed.day:
        return _format_iso_date(year, parsed.month)
    return _format_iso_date(year, parsed.month, parsed.day)


@cache
def _get_dateutil_parser() -> Any:
    """Return a dateutil parser that also accepts `_NON_ENGLISH_MONTH_NAMES`."""
    from dateutil.parser import parser, parserinfo

    month_names = [
        (*english_names, *other_names.split())
        for english_names, other_names in zip(parserinfo.MONTHS, _NON_ENGLISH_MONTH_NAMES, strict=True)
    ]
    parser_info_class = type("MultilingualParserInfo", (parserinfo,), {"MONTHS": month_names})
    return parser(parser_info_class())
