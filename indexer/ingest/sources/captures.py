"""Selection of the best capture of each URL in a set of web archives.

The archives are read twice: once to select the captures, and once for their content. One pass is not enough, because
a revisit record may be far from the capture that it refers to, and a request far from its response.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from indexer.dates import normalize_date
from indexer.errors import ParseError
from indexer.ingest.readers import PARSER_VERSION
from indexer.ingest.sources.source import Item
from indexer.ingest.sources.warc import WarcRecord, iter_warc_records, translate_archive_errors
from indexer.urls import is_web_url, normalize_url

RecordPosition = tuple[int, int]  # The index of a file, and the index of a record in it.


class CaptureQuality(IntEnum):
    """The rank of a capture. It takes precedence over the date, so a later error never replaces a page."""

    EMPTY = 0  # Such as the response to a HEAD request.
    ERROR_OR_REDIRECT = 1
    NON_GET = 2
    TRUNCATED = 3
    COMPLETE = 4


class Capture(NamedTuple):
    """One archived response. The best capture of a URL is the greatest tuple."""

    quality: CaptureQuality
    date: str
    position: RecordPosition


class _Response(NamedTuple):
    """A response or resource record, with its WARC-Record-ID and WARC-Concurrent-To as `exchange_ids`."""

    url: str
    capture: Capture
    exchange_ids: tuple[str, str]


class _Revisit(NamedTuple):
    """A revisit record, with the `references` by which its original capture may be found, best first."""

    url: str
    date: str
    references: list[str]


class CaptureIndex:
    """The best capture of each URL in the web archives at `paths`. The constructor makes the first pass."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._file_indices = {path: index for index, path in enumerate(paths)}
        self._responses: list[_Response] = []
        self._revisits: list[_Revisit] = []
        self._captures_by_reference: dict[str, Capture] = {}
        self._non_get_exchange_ids: set[str] = set()
        for file_index, path in enumerate(paths):
            # The second pass raises the same error, and reports it.
            with suppress(ParseError, OSError), translate_archive_errors():
                for record_index, record in enumerate(iter_warc_records(path)):
                    self._add_record(record, (file_index, record_index))
        self._selected_captures = self._select_captures()

    def iter_pages(self, path: Path) -> Iterator[Item]:
        """Yield an item for each selected capture in the archive at `path`."""
        file_index = self._file_indices[path]
        with translate_archive_errors():
            for record_index, record in enumerate(iter_warc_records(path)):
                if urls_and_dates := self._selected_captures.get((file_index, record_index)):
                    yield from _iter_record_items(record, urls_and_dates)

    def _add_record(self, record: WarcRecord, position: RecordPosition) -> None:
        headers = record.warc_headers
        target_uri = headers["warc-target-uri"]
        url = normalize_url(target_uri) if is_web_url(target_uri) else None
        if not url:
            return
        # Without the Z, a date that has fractions of a second sorts after one that has none.
        date = headers["warc-date"].rstrip("Z")
        exchange_ids = (headers["warc-record-id"], headers["warc-concurrent-to"])
        if record.record_type == "request" and record.read_request_method() != "GET":
            self._non_get_exchange_ids.update(filter(None, exchange_ids))
            # Some writers link a request to its response only by their URL and time.
            if not headers["warc-concurrent-to"]:
                self._non_get_exchange_ids.add(f"{url} {date}")
        elif record.record_type == "revisit":
            original_url = normalize_url(headers["warc-refers-to-target-uri"]) or url
            url_and_date = f"{original_url} {headers['warc-refers-to-date']}"
            references = [headers["warc-refers-to"], url_and_date, headers["warc-payload-digest"]]
            self._revisits.append(_Revisit(url, date, references))
        elif record.record_type in ("response", "resource"):
            capture = Capture(_read_capture_quality(record, url), date, position)
            self._responses.append(_Response(url, capture, exchange_ids))
            references = [headers["warc-record-id"], f"{url} {headers['warc-date']}", headers["warc-payload-digest"]]
            for reference in filter(None, references):
                _keep_best_capture(self._captures_by_reference, reference, capture)

    def _select_captures(self) -> dict[RecordPosition, list[tuple[str, str]]]:
        """Return, for each record that is the best capture of some URLs, the `(url, date)` of each."""
        best_captures: dict[str, Capture] = {}
        for url, capture, exchange_ids in self._responses:
            is_get = self._non_get_exchange_ids.isdisjoint((*exchange_ids, f"{url} {capture.date}"))
            quality = capture.quality if is_get else min(capture.quality, CaptureQuality.NON_GET)
            _keep_best_capture(best_captures, url, capture._replace(quality=quality))
        for url, date, references in self._revisits:
            for reference in references:
                if original := self._captures_by_reference.get(reference):
                    _keep_best_capture(best_captures, url, original._replace(date=date))
                    break
        selected_captures = defaultdict(list)
        for url, capture in best_captures.items():
            selected_captures[capture.position].append((url, capture.date))
        return selected_captures


def _keep_best_capture(captures: dict[str, Capture], key: str, capture: Capture) -> None:
    captures[key] = max(capture, captures.get(key, capture))


def _read_capture_quality(record: WarcRecord, url: str) -> CaptureQuality:
    item, is_complete = record.read_capture(url)
    if item.problem:
        return CaptureQuality.ERROR_OR_REDIRECT
    if not item.data:
        return CaptureQuality.EMPTY
    return CaptureQuality.COMPLETE if is_complete else CaptureQuality.TRUNCATED


def _iter_record_items(record: WarcRecord, urls_and_dates: list[tuple[str, str]]) -> Iterator[Item]:
    """Yield the content of `record` once for each URL that it is the capture of."""
    item, _ = record.read_capture(normalize_url(record.warc_headers["warc-target-uri"]) or "")
    for url, date in urls_and_dates:
        yield replace(
            item,
            key=url,
            address=url if item.address else "",
            change_token=f"{date} {xxh3_64_hexdigest(item.data)} {PARSER_VERSION}",
            modified=normalize_date(date),
        )
