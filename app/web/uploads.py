"""Limits on concurrent uploads, so that slow or stalled clients cannot occupy all of a server's threads."""

import threading
from collections import Counter
from typing import IO

from indexer.errors import IndexUnavailableError

# An upload in progress holds one unit of quota, plus one for each UNIT_BYTES received.
UNIT_BYTES = 1024 * 1024
MAX_TOTAL_UNITS = 320
MAX_UNITS_PER_CLIENT = 160


class UploadLimiter:
    """Bounds the threads and memory that uploads in progress use, in total and for each client."""

    def __init__(self) -> None:
        self._units_by_client: Counter[str] = Counter()
        self._lock = threading.Lock()

    def read_body(self, stream: IO[bytes], client_address: str) -> bytes:
        """Read `stream` to its end, using the quota of `client_address`. Raises IndexUnavailableError at a limit."""
        body = bytearray()
        unit_count = 0
        try:
            while True:
                if len(body) >= unit_count * UNIT_BYTES:
                    self._acquire_unit(client_address)
                    unit_count += 1
                chunk = stream.read(UNIT_BYTES)
                if not chunk:
                    return bytes(body)
                body += chunk
        finally:
            with self._lock:
                self._units_by_client -= Counter({client_address: unit_count})  # also deletes a count that reaches zero

    def _acquire_unit(self, client_address: str) -> None:
        with self._lock:
            is_client_at_limit = self._units_by_client[client_address] >= MAX_UNITS_PER_CLIENT
            if is_client_at_limit or self._units_by_client.total() >= MAX_TOTAL_UNITS:
                raise IndexUnavailableError("the server is busy with other uploads; try again in a moment")
            self._units_by_client[client_address] += 1
