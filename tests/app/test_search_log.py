"""What the search log records, and how it rotates and handles write errors."""

import shutil
import threading
from pathlib import Path

import pytest

from app import create_app, search_log
from app.search_log import LogEvent, SearchLog, drop_intermediate_queries, read_log
from indexer.errors import MicroGoogleError
from tests.support.servers import wait_until


@pytest.fixture
def log_path(tmp_path):
    """The path for a search log, in an empty directory."""
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs" / "searches.jsonl"


@pytest.fixture
def client(sample, log_path):
    """A test client for the sample site, which logs to `log_path`."""
    return create_app({"INDEX": sample.location, "LOG": log_path}).test_client()


@pytest.mark.parametrize(
    ("typed_queries", "expected"),
    [
        ("p pa par park parki parkin parking parking", ["parking"]),
        ("par park parkn parkng parkn park parki parkin parking", ["parking"]),
        ("g gy gym gy g p po poo pool", ["gym", "pool"]),
    ],
)
def test_incrementally_typed_query_counts_once(typed_queries, expected):
    events = [LogEvent(1, 100 + index // 3, "typing", query, 0) for index, query in enumerate(typed_queries.split())]
    assert [event.query for event in drop_intermediate_queries(events)] == expected


@pytest.mark.slow
def test_incrementally_typed_email_address_is_fully_redacted(client, log_path):
    for length in range(1, 14):
        client.get("/api/search", query_string={"q": "ada@example.org"[:length], "prefix": "true"})

    events = wait_until(lambda: read_log(log_path))
    assert [event.query for event in events] == ["@"]


@pytest.mark.slow
def test_email_address_at_the_length_limit_is_redacted(log_path):
    padding = "x" * (search_log.MAX_LOGGED_QUERY_LENGTH - len(" okafor"))
    SearchLog(str(log_path)).record_event("search", f"{padding} okafor@example.org and more text")

    (event,) = wait_until(lambda: read_log(log_path))
    assert event.query == f"{padding} @ and "


@pytest.mark.slow
def test_rotation_bounds_the_log_size(client, log_path, monkeypatch):
    monkeypatch.setattr(search_log, "MAX_FILE_BYTES", 300)

    def log_searches(query, count):
        for _ in range(count):
            client.get(f"/api/search?q={query}")
        wait_until(lambda: sum(event.query == query for event in read_log(log_path)) == count)

    for number in range(4):
        log_searches(f"round{number}", count=6)

    assert sum(path.stat().st_size for path in log_path.parent.iterdir()) < 1200
    assert "round0" not in [event.query for event in read_log(log_path)]


@pytest.mark.slow
def test_concurrent_rotation_loses_no_line(log_path, monkeypatch):
    """The second worker tries to write and rotate between the first worker's write and its rotation."""
    first_log = SearchLog(str(log_path))
    second_log = SearchLog(str(log_path))
    second_thread = threading.Thread(target=second_log._append_lines, args=[b"the second line\n"])
    original_replace = Path.replace

    def replace_after_second_worker(path, target):
        monkeypatch.setattr(Path, "replace", original_replace)
        second_thread.start()
        second_thread.join(timeout=1)  # It may be blocked on the lock.
        return original_replace(path, target)

    monkeypatch.setattr(search_log, "MAX_FILE_BYTES", 10)
    monkeypatch.setattr(Path, "replace", replace_after_second_worker)

    first_log._append_lines(b"the first line\n")
    second_thread.join()

    rotated_text = Path(f"{log_path}.1").read_text()
    assert rotated_text + log_path.read_text() == "the first line\nthe second line\n"


def test_write_error_does_not_fail_the_search_and_logging_resumes(client, log_path, caplog):
    shutil.rmtree(log_path.parent)
    assert client.get("/search?q=java").status_code == 200
    wait_until(lambda: f"the search log {log_path} cannot be written" in caplog.text)

    log_path.parent.mkdir()
    client.get("/search?q=court")
    wait_until(lambda: "court" in log_path.read_text())


def test_existing_file_of_another_format_is_not_modified(sample, log_path):
    log_path.write_text("my notes")
    with pytest.raises(MicroGoogleError, match="other than a search log"):
        create_app({"INDEX": sample.location, "LOG": log_path})
    assert log_path.read_text() == "my notes"
