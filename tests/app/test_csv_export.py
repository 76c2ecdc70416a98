"""The content and size of the CSV export."""

import csv
import io

import pytest

from tests.support.in_process_cli import invoke_command


def test_export_has_every_hit_with_its_topic_and_snippet(sample):
    result = sample.search("java")
    expected_labels = {}
    for topic in result["clusters"]:
        for index in topic["hits"]:
            expected_labels[result["hits"][index]["url"]] = topic["label"]

    text = sample.get("/search.csv", q="java").data.decode("utf-8-sig")

    rows = list(csv.DictReader(io.StringIO(text)))
    assert {row["url"]: row["topic"] for row in rows} == expected_labels
    assert all(row["snippet"] for row in rows)


@pytest.mark.slow
def test_export_grows_linearly_when_each_record_has_a_unique_field(collection):
    def index_and_export(row_count):
        collection.index_records({f"r{n}": {"text": f"heron {n}", f"key{n}": f"value{n}"} for n in range(row_count)})
        return collection.get("/search.csv", q="heron").text

    small_export = index_and_export(100)
    large_export = index_and_export(1000)

    assert len(large_export) < 12 * len(small_export)
    for row in csv.DictReader(io.StringIO(large_export)):
        record_number = row["url"].removeprefix("r")
        assert f"value{record_number}" in "".join(row.values())


def test_export_limit_is_reported_on_the_web_and_ignored_by_the_command(collection, monkeypatch):
    monkeypatch.setattr("app.limits.MAX_EXPORTED_HITS", 3)
    collection.index_records({f"r{n}": f"heron {n}" for n in range(5)})

    assert "first-3-of-5" in collection.get("/search.csv", q="heron", cluster="none").headers["Content-Disposition"]
    assert "CSV of the first 3" in collection.get("/search", q="heron").text
    # Each of the five rows has the term in its title and in its snippet.
    assert invoke_command("search", "heron", "--csv", "--index", collection.location).stdout.count("heron") == 10
