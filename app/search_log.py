"""The search log: visitors' queries and clicks as JSON Lines, without their IP addresses or any email address."""

import logging
import os
import queue
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from filelock import FileLock
from rapidfuzz.distance import OSA

from indexer.analysis.analyzer import to_single_line
from indexer.errors import MicroGoogleError, NewerFormatError

logger = logging.getLogger(__name__)

LOG_FORMAT = 1
MAX_FILE_BYTES = 10 * 1024 * 1024  # a larger log is renamed to FILE.1, replacing the previous FILE.1
MAX_LOGGED_QUERY_LENGTH = 200
MAX_QUEUED_EVENTS = 10_000
_FLUSH_INTERVAL_SECONDS = 0.25
_FILE_MODE = 0o600
_EMAIL_ADDRESS = re.compile(r"(?<!\S)\S+@\S*")

# A "typing" event is a search-as-you-type request, whose query may be incomplete.
EventKind = Literal["search", "typing", "click"]


@dataclass(frozen=True)
class DebounceConfig:
    """Thresholds that separate a visitor's final query from the keystrokes that led to it.

    Attributes:
        delay_seconds: How long a typing event is buffered before it is written. This is a pause of 2 seconds, plus
            1 because timestamps are rounded down.
        window_seconds: The maximum time between two events of the same typing session.
        window_events: How many events before and after a typing event are compared with it.
        min_typo_length: A shorter query is never treated as a typo of a later one.
        max_typo_distance: The maximum edit distance between a typo and the start of its correction.
    """

    delay_seconds: int = 3
    window_seconds: int = 10
    window_events: int = 200
    min_typo_length: int = 4
    max_typo_distance: int = 1


DEBOUNCE_CONFIG = DebounceConfig()


class LogEvent(msgspec.Struct, rename={"query": "q", "hit_count": "hits"}):
    """One line of the log. The encoded field names are part of the file format."""

    format: int
    time: int  # Unix time, in seconds
    kind: EventKind
    query: str
    hit_count: int


class SearchLog:
    """Appends events to a log file from a background thread, so that disk delays and errors affect no search."""

    def __init__(self, path: str) -> None:
        """Create the file `path` if it is missing. Raise MicroGoogleError if it is unwritable or not a search log."""
        self._path = Path(path).absolute()
        self._queue = queue.Queue[LogEvent](MAX_QUEUED_EVENTS)
        self._writer_thread: threading.Thread | None = None
        self._has_logged_write_error = False
        try:
            has_content = self._path.is_file() and self._path.stat().st_size > 0
            if has_content and not any(_iter_events(self._path)):
                raise MicroGoogleError(f"{path} holds something other than a search log, and was not modified")
            self._append_lines(b"")
        except OSError as error:
            raise MicroGoogleError(f"the search log {path} cannot be written: {error.strerror}") from None

    def record_event(self, kind: EventKind, query: str, hit_count: int = 0) -> None:
        """Queue an event for writing, without blocking. The event is dropped if the queue is full."""
        # The thread starts on demand, because it does not survive a fork.
        if not (self._writer_thread and self._writer_thread.is_alive()):
            self._writer_thread = threading.Thread(target=self._run_writer_loop, daemon=True)
            self._writer_thread.start()
        with suppress(queue.Full):
            self._queue.put_nowait(LogEvent(LOG_FORMAT, int(time.time()), kind, query, hit_count))

    def _run_writer_loop(self) -> None:
        """Write queued events forever. Recent typing events are buffered, since more keystrokes may follow."""
        buffered_events: list[LogEvent] = []
        while True:
            time.sleep(_FLUSH_INTERVAL_SECONDS)
            events = drop_intermediate_queries(buffered_events + self._drain_queue())
            cutoff_time = time.time() - DEBOUNCE_CONFIG.delay_seconds
            buffered_events = []
            final_events = []
            for event in events:
                if event.kind == "typing" and event.time > cutoff_time:
                    buffered_events.append(event)
                else:
                    final_events.append(event)
            if final_events:
                self._write_events(final_events)

    def _drain_queue(self) -> list[LogEvent]:
        """Empty the queue, and return its events with normalized queries. Events with a blank query are dropped."""
        events = []
        with suppress(queue.Empty):
            while True:
                event = self._queue.get_nowait()
                event.query = to_single_line(event.query).lower()
                if event.query:
                    events.append(event)
        return events

    def _write_events(self, events: list[LogEvent]) -> None:
        """Append `events` with email addresses redacted. Only the first write error is logged."""
        for event in events:
            # Truncating first could cut an address before its "@", and leave the rest unredacted.
            event.query = _EMAIL_ADDRESS.sub("@", event.query)[:MAX_LOGGED_QUERY_LENGTH]
        try:
            self._append_lines(msgspec.json.Encoder().encode_lines(events))
        except OSError as error:
            if not self._has_logged_write_error:
                logger.error("the search log %s cannot be written: %s", self._path, error.strerror)
            self._has_logged_write_error = True

    def _append_lines(self, lines: bytes) -> None:
        """Append `lines` to the log file, creating it if necessary, and rotate it if it exceeds MAX_FILE_BYTES."""
        with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, _FILE_MODE)) as file:
            file.write(lines)
            is_full = file.tell() > MAX_FILE_BYTES
        if is_full:
            self._rotate_file()

    def _rotate_file(self) -> None:
        """Rename a full log to FILE.1. The size is checked under a lock, since another worker may have just done so."""
        with FileLock(f"{self._path}.lock"):
            if self._path.stat().st_size > MAX_FILE_BYTES:
                self._path.replace(f"{self._path}.1")
                self._path.touch(_FILE_MODE)


def drop_intermediate_queries(events: Sequence[LogEvent]) -> list[LogEvent]:
    """Return `events`, which are in time order, without the typing events that another query supersedes."""
    return [event for index, event in enumerate(events) if not _is_intermediate_query(events, index)]


def _is_intermediate_query(events: Sequence[LogEvent], index: int) -> bool:
    """Return whether `events[index]` is a typing event that a nearby query extends, repeats or corrects."""
    event = events[index]
    if event.kind != "typing":
        return False
    start = max(index - DEBOUNCE_CONFIG.window_events, 0)
    stop = min(index + DEBOUNCE_CONFIG.window_events, len(events))
    for other_index in range(start, stop):
        other = events[other_index]
        if other.kind == "click" or abs(other.time - event.time) > DEBOUNCE_CONFIG.window_seconds:
            continue
        # The longer query may be the earlier one, if the visitor is deleting characters.
        if other.query != event.query and other.query.startswith(event.query):
            return True
        if other_index > index and (other.query == event.query or _is_typo_of(event, other.query)):
            return True
    return False


def _is_typo_of(event: LogEvent, later_query: str) -> bool:
    """Return whether `event` had no hits, and its query is a near match for the start of `later_query`."""
    length = len(event.query)
    if event.hit_count or not DEBOUNCE_CONFIG.min_typo_length <= length <= len(later_query):
        return False
    # The longer prefix covers a typo that omits a character.
    prefixes = (later_query[:length], later_query[: length + 1])
    return any(OSA.distance(event.query, prefix) <= DEBOUNCE_CONFIG.max_typo_distance for prefix in prefixes)


def read_log(path: Path) -> list[LogEvent]:
    """Return the events in `path` and its rotated file, in time order and without intermediate queries."""
    events: list[LogEvent] = []
    rotated_path = Path(f"{path}.1")
    if rotated_path.exists():
        events.extend(_iter_events(rotated_path))
    events.extend(_iter_events(path))
    if not events and path.stat().st_size:
        raise MicroGoogleError(f"{path} is not a search log")
    events.sort(key=lambda event: event.time)
    # Each worker debounced only the keystrokes that it received.
    return drop_intermediate_queries(events)


def _iter_events(path: Path) -> Iterator[LogEvent]:
    """Yield the events of one file. Invalid lines are skipped, since a killed process can leave a partial one."""
    with path.open("rb") as file:
        for line in file:
            try:
                event = msgspec.json.decode(line, type=LogEvent)
            except (msgspec.DecodeError, UnicodeError):
                continue
            if event.format > LOG_FORMAT:
                raise NewerFormatError(str(path), event.format)
            yield event
