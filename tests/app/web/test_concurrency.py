"""Concurrent requests are time-sliced, and expensive ones wait in a bounded queue."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from app import create_app
from app.web import time_slicing

EXPENSIVE_PATH = "/api/search?q=parking&cluster=kmeans&top_n=1000&restarts=20"
CHEAP_PATH = "/api/search?q=parking"


@pytest.mark.parametrize(("method", "expected_blocked", "timeout"), [("GET", True, 0.2), ("POST", False, 10)])
def test_only_request_without_body_blocks_the_next(monkeypatch, method, expected_blocked, timeout):
    monkeypatch.setattr(time_slicing, "TIME_SLICE_SECONDS", 60)
    started = threading.Event()
    released = threading.Event()

    def application(environ, _start_response):
        if environ.get("is_slow"):
            started.set()
            released.wait(30)
        return [b"done"]

    middleware = time_slicing.TimeSliceMiddleware(application)
    with ThreadPoolExecutor(2) as executor:
        executor.submit(middleware, {"REQUEST_METHOD": method, "is_slow": True}, None)
        started.wait(30)
        next_request = executor.submit(middleware, {"REQUEST_METHOD": "GET"}, None)
        is_blocked = bool(wait([next_request], timeout).not_done)
        released.set()

    assert is_blocked == expected_blocked
    assert next_request.result() == [b"done"]


@pytest.mark.slow
def test_expensive_requests_queue_up_to_a_limit_without_blocking_cheap_ones(sample, monkeypatch):
    monkeypatch.setattr("app.web.state.MAX_QUEUED_EXPENSIVE_REQUESTS", 2)
    app = create_app({"INDEX": sample.location})

    def get_status(path):
        return app.test_client().get(path).status_code

    assert get_status(EXPENSIVE_PATH) == 200
    with ThreadPoolExecutor() as executor:
        with app.extensions["microgoogle"].limit_expensive_requests():
            queued_request = executor.submit(get_status, EXPENSIVE_PATH)
            with pytest.raises(TimeoutError):
                queued_request.result(timeout=1)
            assert get_status(EXPENSIVE_PATH) == 503
            assert get_status(CHEAP_PATH) == 200
        assert queued_request.result() == 200
