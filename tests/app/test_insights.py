"""The report that `insights` computes from a search log."""

import csv
import io
import json
import time

import pytest

from app import create_app
from app.insights import compute_insights
from app.search_log import LogEvent
from tests.support.factories import make_json_lines
from tests.support.in_process_cli import invoke_command
from tests.support.servers import wait_until

SECONDS_PER_DAY = 86_400


def make_search_event(query, age_days):
    """Return the log record of a search for `query`, with no hits, `age_days` ago."""
    timestamp = int(time.time()) - age_days * SECONDS_PER_DAY
    return {"format": 1, "time": timestamp, "kind": "search", "q": query, "hits": 0}


@pytest.fixture(scope="module")
def visitor_log_path(sample, tmp_path_factory):
    """The path of the log of one visitor's six searches and one click."""
    log_path = tmp_path_factory.mktemp("logs") / "searches.jsonl"
    client = create_app({"INDEX": sample.location, "LOG": log_path}).test_client()
    client.environ_base |= {"REMOTE_ADDR": "192.0.2.7", "HTTP_USER_AGENT": "TestAgent"}
    # Opening a topic is not a new search.
    for query in ("Volcanoes", "volcano", "volcano", "volcano&topic=1", "xylophones", "ada@example.org+xyzzy"):
        client.get(f"/search?q={query}")
    for length in range(1, 8):
        client.get("/api/search", query_string={"q": "parking"[:length], "prefix": "true"})
    client.post("/api/click?q=parking")
    wait_until(lambda: log_path.read_text().count("\n") == 7)
    return log_path


@pytest.mark.slow
def test_log_has_no_personal_data_or_partial_query(visitor_log_path):
    log_text = visitor_log_path.read_text()
    for excluded_text in ("192.0.2", "TestAgent", "ada", '"park"'):
        assert excluded_text not in log_text


@pytest.mark.slow
def test_json_report_lists_top_unclicked_and_zero_hit_queries(visitor_log_path):
    report = json.loads(invoke_command("insights", "--log", visitor_log_path, "--json", "--days", 1).stdout)

    assert report["searches"] == 6
    assert report["top"][0]["query"] == "volcano"
    assert report["top"][0]["searches"] == 3
    assert [entry["query"] for entry in report["no_click"]] == ["volcano", "@ xyzzy"]
    assert [entry["query"] for entry in report["no_hits"]] == ["xylophones"]


@pytest.mark.slow
def test_csv_report_counts_searches_and_clicks(visitor_log_path):
    output = invoke_command("insights", "--log", visitor_log_path, "--csv").stdout

    (row,) = [row for row in csv.DictReader(io.StringIO(output)) if row["query"] == "parking"]
    assert row["searches"] == "1"
    assert row["clicks"] == "1"


@pytest.mark.slow
def test_text_report_lists_zero_hit_queries(visitor_log_path):
    assert "No hits\n      1  xylophones" in invoke_command("insights", "--log", visitor_log_path).stdout


def test_similar_queries_are_grouped_and_old_or_truncated_events_ignored(tmp_path):
    parking_queries = ["parking permit cost", "parking permit renewal", "lost parking permit", "staff parking permit"]
    library_queries = ["library hours", "library hours sunday", "summer library hours", "law library hours"]
    events = [make_search_event(query, age_days=1) for query in parking_queries + library_queries]
    events.append(make_search_event("ancient", age_days=40))
    log_path = tmp_path / "searches.jsonl"
    log_path.write_text(make_json_lines(events) + '{"truncat')

    report = json.loads(invoke_command("insights", "--log", log_path, "--json", "--days", 30).stdout)

    groups = {group["label"]: sorted(group["queries"]) for group in report["groups"]}
    assert groups == {"Parking permit": sorted(parking_queries), "Library hours": sorted(library_queries)}
    assert report["searches"] == 8


def test_unrelated_queries_are_not_grouped():
    unrelated_queries = ["dorm", "quokka", "unicorn", "zebrafish", "map"]
    queries = ["parking", "parking permit", "parking fees", *unrelated_queries, "gym", "gym fees"]

    report = compute_insights([LogEvent(1, 100, "search", query, 1) for query in queries], "none", None)

    assert {entry["group"] for entry in report["top"] if entry["query"] in unrelated_queries} == {None}
