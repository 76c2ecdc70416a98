"""WSGI middleware that runs a process's requests, except POSTs, one at a time, each for up to one time slice.

CPU-bound threads that run concurrently contend for the GIL, which halves a process's throughput. The `load` benchmark
measures that throughput, and is the justification for this module.
"""

import threading
import time
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

# Longer than a typical results page takes. A request that takes longer continues concurrently with the next one.
TIME_SLICE_SECONDS = 0.1


class TimeSliceMiddleware:
    """Delays each request until the previous one has finished or has run for TIME_SLICE_SECONDS."""

    def __init__(self, application: WSGIApplication) -> None:
        self._application = application
        self._queue_lock = threading.Lock()  # held by the request that runs next
        self._running_request_lock = threading.Lock()  # held by the latest request to start, until it finishes
        self._slice_deadline = 0.0

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Wait for a time slice, and then call the application."""
        if environ["REQUEST_METHOD"] == "POST":  # it could spend its whole slice waiting for the body
            return self._application(environ, start_response)
        request_lock = threading.Lock()
        with request_lock:
            with self._queue_lock:
                self._running_request_lock.acquire(timeout=max(0, self._slice_deadline - time.monotonic()))
                self._running_request_lock = request_lock
                self._slice_deadline = time.monotonic() + TIME_SLICE_SECONDS
            return self._application(environ, start_response)
