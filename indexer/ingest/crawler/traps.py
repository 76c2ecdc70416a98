"""Detection of crawler traps: calendars, filters and looping paths that generate infinitely many URLs.

A series is a chain of links between URLs of one pattern, as from ?page=1 to ?page=2. It is followed for as long as its
pages have new content. When they stop having any, or the series grows very long, the crawler probes a page far ahead.
A finite archive has no such page, and is crawled to its end.
"""

import calendar
import re
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from indexer.errors import SourceUnreachableError
from indexer.ingest.crawler.fingerprints import VOLATILE_TOKEN, remove_url_words
from indexer.ingest.crawler.site import get_url_origin
from indexer.ingest.reasons import Problem, SkipReason

MAX_SEEN_VALUE_COUNT = 200_000  # Line hashes and numbers that are stored for each URL pattern.
MAX_NUMBER_DIGITS = 30
MAX_DAY_OF_MONTH = 31

LINK_LOOP = Problem(SkipReason.CRAWLER_TRAP, "a crawler trap: the same page repeats at new URLs")


@dataclass(frozen=True)
class TrapConfig:
    """The thresholds of trap detection.

    Attributes:
        max_url_length: A longer URL is a trap.
        max_segment_repeats: A URL whose path has one segment more often than this is a trap.
        max_no_new_content_pages: A series is tested after this many consecutive pages on which only a counter is new.
        max_low_novelty_pages: A series is tested after this many consecutive pages with no new line and few new
            numbers. This ends a series that has no counter to probe, as when filters combine into very many URLs.
        max_untested_series_length: A series is tested at this length, whatever its content.
        max_low_novelty_numbers: A page with no new line has low novelty if it has at most this many new numbers.
        probe_counter_step: The amount that a probe adds to a page counter.
        probe_year_step: The amount that a probe adds to a year.
        min_loop_ancestors: A page is in a link loop if it was also seen in this many ancestor directories.
        loop_text_length: The number of leading characters by which pages are compared in that test.
    """

    max_url_length: int = 2000
    max_segment_repeats: int = 8
    max_no_new_content_pages: int = 25
    max_low_novelty_pages: int = 1000
    max_untested_series_length: int = 300
    max_low_novelty_numbers: int = 3
    probe_counter_step: int = 10**9
    probe_year_step: int = 100
    min_loop_ancestors: int = 2
    loop_text_length: int = 2000


TRAP_CONFIG = TrapConfig()

_VARIABLE_PATH_PART = re.compile(r"(?<![^/])[\w-]{10,}$|[0-9a-f]{8,}|-?\d+")
_NUMBER = re.compile(r"\d+")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?=(?:[01]\d)?(?:[0-3]\d)?(?!\d))")
_FAR_FUTURE_YEAR = re.compile(r"(?<!\d)(?:20[5-9]|2[12]\d)\d(?!\d)")
_MONTH_AND_DAY_NAMES = "|".join(
    filter(None, (*calendar.month_name, *calendar.month_abbr, *calendar.day_name, *calendar.day_abbr))
)
_DATE_NAME = re.compile(rf"\b(?:{_MONTH_AND_DAY_NAMES})\b", re.IGNORECASE)
_NUMBER_OR_DATE_NAME = re.compile(rf"-?\d+|\b(?:{_MONTH_AND_DAY_NAMES})\b")
_SESSION_ID = re.compile(r"(?<==)[\w-]{16,}")


class PageSnapshot(NamedTuple):
    """The content of a crawled page: its title and text blocks as `lines`, and the absolute URLs of its `links`."""

    lines: list[str]
    links: list[str]


# Fetches a URL without storing it. It returns None if no page is there, and raises SourceUnreachableError if the
# request fails.
ProbeFunction = Callable[[str], Awaitable[PageSnapshot | None]]


def get_url_pattern(url: str) -> str:
    """Return `url` with `*` in place of its numbers, month and day names, any long last segment, and its query."""
    scheme, _, host, path_and_query = url.split("/", 3)
    path, question_mark, _ = path_and_query.partition("?")
    path_pattern = _VARIABLE_PATH_PART.sub("*", _DATE_NAME.sub("*", path))
    query_pattern = "?*" if question_mark else ""
    return f"{scheme}//{host}/{path_pattern}{query_pattern}"


def detect_url_trap(url: str) -> Problem | None:
    """Return a problem if `url` alone shows a trap, by its length or by a repeated path segment."""
    if len(url) > TRAP_CONFIG.max_url_length:
        return Problem(SkipReason.CRAWLER_TRAP, "a crawler trap: the URL keeps growing")
    segments = url.partition("?")[0].split("/")[3:]
    segment_counts = Counter(filter(None, segments))
    if segment_counts and max(segment_counts.values()) > TRAP_CONFIG.max_segment_repeats:
        return Problem(SkipReason.CRAWLER_TRAP, "a crawler trap: the same segment repeats in the path")
    return None


class PaginationTrapDetector:
    """Detects infinite series. A link from a page outside the series, such as an index, is always followed."""

    def __init__(self, probe: ProbeFunction) -> None:
        self._probe = probe
        # The next three mappings are keyed by URL pattern.
        self._seen_values: dict[str, set[int]] = defaultdict(set)  # Line hashes and numbers.
        self._no_new_content_counts: Counter[str] = Counter()  # Consecutive pages on which only a counter is new.
        self._low_novelty_counts: Counter[str] = Counter()  # Consecutive pages with at most a few new numbers.
        self._probe_results: dict[tuple[str, bool], bool] = {}  # The cache of `_is_infinite_series`.

    def observe_page(self, url: str, page: PageSnapshot) -> None:
        """Update the novelty counts for the series of `url`, from one of its pages or a page that one of them lists."""
        pattern = get_url_pattern(url)
        seen_values = self._seen_values[pattern]
        text = VOLATILE_TOKEN.sub(_keep_if_numeric, "\n".join(page.lines))
        masked_lines = _NUMBER_OR_DATE_NAME.sub("#", text).split("\n")
        new_line_hashes = set(map(hash, masked_lines)) - seen_values
        url_numbers = set(_extract_numbers(" ".join([url, *page.links])))
        new_numbers = set(_extract_numbers(text)) - url_numbers - seen_values

        if new_line_hashes or len(new_numbers) > TRAP_CONFIG.max_low_novelty_numbers:
            self._low_novelty_counts[pattern] = 0
            self._no_new_content_counts[pattern] = 0
        else:
            self._low_novelty_counts[pattern] += 1
            are_counters = all(number - 1 in seen_values or number + 1 in seen_values for number in new_numbers)
            if are_counters:
                self._no_new_content_counts[pattern] += 1
            else:
                self._no_new_content_counts[pattern] = 0
        if len(seen_values) < MAX_SEEN_VALUE_COUNT:
            seen_values |= new_line_hashes | new_numbers

    async def detect_trap(self, url: str, referrer_url: str, series_length: int) -> Problem | None:
        """Return a problem if `url`, reached after `series_length` links of its series, belongs to an infinite one."""
        if not series_length:
            return None
        pattern = get_url_pattern(url)
        no_new_content_count = min(self._no_new_content_counts[pattern], series_length)
        has_no_new_content = no_new_content_count >= TRAP_CONFIG.max_no_new_content_pages
        has_low_novelty = self._low_novelty_counts[pattern] >= TRAP_CONFIG.max_low_novelty_pages
        is_repetitive = has_no_new_content or has_low_novelty
        if not is_repetitive and series_length < TRAP_CONFIG.max_untested_series_length:
            return None

        if _extrapolate_url(referrer_url, url, step_count=1) is None:
            is_infinite = has_low_novelty or (has_no_new_content and "?" in url)
        else:
            is_infinite = await self._is_infinite_series(referrer_url, url, is_repetitive)
        if not is_infinite:
            return None
        return Problem(SkipReason.CRAWLER_TRAP, "a crawler trap", f"({pattern} is an endless series)")

    async def _is_infinite_series(self, referrer_url: str, url: str, is_repetitive: bool) -> bool:
        """Return whether the series has two pages far ahead of `url`.

        The result is cached for each series and each value of `is_repetitive`.
        """
        cache_key = (_NUMBER.sub("#", _DATE_NAME.sub("#", url)), is_repetitive)
        if cache_key in self._probe_results:
            return self._probe_results[cache_key]
        try:
            first_page = await self._probe_series_page(_extrapolate_url(referrer_url, url, step_count=1) or url)
            second_page = await self._probe_series_page(_extrapolate_url(referrer_url, url, step_count=2) or url)
        except SourceUnreachableError:
            # An archive reports that it has no such page, whereas a calendar's date arithmetic may crash.
            is_infinite = is_repetitive
        else:
            if first_page and second_page:
                # Past its end, an archive may show an empty page, or its last one, with a link to the next.
                is_infinite = is_repetitive or _mask_variable_text(first_page) != _mask_variable_text(second_page)
            else:
                is_infinite = False
        self._probe_results[cache_key] = is_infinite
        return is_infinite

    async def _probe_series_page(self, url: str) -> PageSnapshot | None:
        """Return the page at `url` if it exists and links further along its series, else None."""
        page = await self._probe(url)
        if not page:
            return None
        pattern = get_url_pattern(url)
        for link in page.links:
            if link == url or get_url_pattern(link) != pattern:
                continue
            # Any date in the far future counts, since the month's number drops from December to January.
            if _extract_numbers(link) > _extract_numbers(url) or _FAR_FUTURE_YEAR.search(link):
                return page
        return None


def _extrapolate_url(previous_url: str, url: str, step_count: int) -> str | None:
    """Return the URL that is `step_count` probe steps further along the series from `previous_url` to `url`.

    Return None if the series has no date or counter to advance.
    """
    path_start = len(get_url_origin(url))
    year_increment = TRAP_CONFIG.probe_year_step * step_count
    year = _YEAR.search(url, path_start)
    if year and _DATE_NAME.search(url, path_start):
        return _increment_number(url, year, year_increment)

    number_pairs = zip(_NUMBER.findall(previous_url, path_start), _NUMBER.finditer(url, path_start), strict=False)
    counter = next((match for previous_number, match in number_pairs if previous_number != match[0]), None)
    if counter is None or _NUMBER.sub("", previous_url) != _NUMBER.sub("", url):
        return None
    # A date must remain valid, so it is advanced by its year.
    if year and (year.start() == counter.start() or int(counter[0]) <= MAX_DAY_OF_MONTH):
        return _increment_number(url, year, year_increment)
    return _increment_number(url, counter, TRAP_CONFIG.probe_counter_step * step_count)


def _increment_number(url: str, number: re.Match[str], increment: int) -> str:
    return f"{url[: number.start()]}{int(number[0]) + increment}{url[number.end() :]}"


def _keep_if_numeric(volatile_token: re.Match[str]) -> str:
    """Return the token if it has only digits and hyphens, since part numbers and ISBNs look like request ids."""
    token = volatile_token[0]
    return token if token.replace("-", "").isdecimal() else ""


def _extract_numbers(text: str) -> list[int]:
    return [int(number[:MAX_NUMBER_DIGITS]) for number in _NUMBER.findall(text)]


def _mask_variable_text(page: PageSnapshot) -> str:
    """Return the text of `page` without volatile tokens, and with `#` for each number, month name and day name."""
    return _NUMBER_OR_DATE_NAME.sub("#", VOLATILE_TOKEN.sub("", "\n".join(page.lines)))


class LinkLoopDetector:
    """Detects links that loop: a server may send one page for any path below it, or a new session id on each visit."""

    def __init__(self) -> None:
        self._directories_by_page_hash: dict[int, set[str]] = defaultdict(set)
        self._session_page_hashes: set[int] = set()

    def find_looping_links(self, url: str, page: PageSnapshot) -> set[str]:
        """Record `page`, and return those of its links that the crawl must not follow."""
        if _SESSION_ID.search(url) and self._is_session_duplicate(url, page):
            return set(filter(_SESSION_ID.search, page.links))
        return self._find_recursive_links(url, page)

    def _is_session_duplicate(self, url: str, page: PageSnapshot) -> bool:
        """Record `page`, and return whether it was already seen under another session id."""
        content = VOLATILE_TOKEN.sub("", "\n".join(page.lines)) + str([url, *page.links])
        page_hash = hash(_SESSION_ID.sub("", content))
        is_duplicate = page_hash in self._session_page_hashes
        self._session_page_hashes.add(page_hash)
        return is_duplicate

    def _find_recursive_links(self, url: str, page: PageSnapshot) -> set[str]:
        """Return the links into subdirectories, if enough ancestor directories had this page with these links."""
        directory = url.partition("?")[0].rpartition("/")[0] + "/"
        prefix_length = len(directory)
        deeper_links = {link for link in page.links if link.startswith(directory) and "/" in link[prefix_length:]}
        if not deeper_links:
            return set()
        text = "\n".join(page.lines)[: TRAP_CONFIG.loop_text_length]
        text = remove_url_words(url, VOLATILE_TOKEN.sub("", text))
        relative_links = frozenset(link[prefix_length:] for link in deeper_links)
        seen_directories = self._directories_by_page_hash[hash((text, relative_links))]
        ancestors = (directory[: slash.end()] for slash in re.finditer("/", directory[:-1]))
        ancestor_count = sum(ancestor in seen_directories for ancestor in ancestors)
        seen_directories.add(directory)
        return deeper_links if ancestor_count >= TRAP_CONFIG.min_loop_ancestors else set()
