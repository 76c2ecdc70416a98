"""The layouts of a JSON file that hold several records."""

import json

import pytest

from indexer.ingest.sources.json_rows import parse_json_rows


@pytest.mark.parametrize(
    "document",
    [
        [{"name": "Ada"}, {"name": "Ben"}],
        {"staff": [{"name": "Ada"}, {"name": "Ben"}]},
        {"name": {"0": "Ada", "1": "Ben"}},
        {"a1": {"name": "Ada"}, "b2": {"name": "Ben"}},
    ],
    ids=["list", "wrapped list", "columns", "keyed objects"],
)
def test_each_object_is_one_row(document):
    rows, _ = parse_json_rows(json.dumps(document))
    assert [row["name"] for row in rows] == [["Ada"], ["Ben"]]


def test_keyed_object_gets_its_key_unless_it_has_one():
    rows, _ = parse_json_rows(json.dumps({"a1": {"name": "Ada"}, "b2": {"name": "Ben", "key": "brass"}}))
    assert [row["key"] for row in rows] == [["a1"], ["brass"]]
