"""Corruption of an index or its store is detected and repaired."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from indexer.errors import MicroGoogleError
from tests.support.in_process_cli import invoke_command


def get_generation_directory(collection):
    return collection.index.load_current_generation().path


def execute_in_store(collection, statement):
    with closing(sqlite3.connect(Path(collection.location, "store.sqlite"))) as store, store:
        store.execute(statement)


def truncate_data(data):
    return data[: len(data) // 2]


def flip_bit(data):
    return data[:-2] + bytes([data[-2] ^ 1]) + data[-1:]


def assert_reported_and_repairable(collection, commands):
    """Assert that each of `commands` fails with one line that suggests --repair, and that the repair works."""
    for command in commands:
        result = invoke_command(*command.split(), "--index", collection.location)
        assert result.returncode == 1, command
        assert result.stderr.count("\n") == 1, command
        assert "--repair" in result.stderr, command
    assert invoke_command("check", "--repair", "--index", collection.location).returncode == 0
    assert sorted(collection.search_urls("old steady")) == ["a.html", "b.html"]


@pytest.mark.slow
@pytest.mark.parametrize("corrupt_data", [truncate_data, flip_bit])
def test_check_detects_corruption_of_any_file(indexed_collection, corrupt_data):
    paths = [*get_generation_directory(indexed_collection).rglob("*.*"), Path(indexed_collection.location, "CURRENT")]
    for path in paths:
        original_data = path.read_bytes()
        if not original_data:  # Whoosh's postings file is empty if every term is rare.
            continue
        path.write_bytes(corrupt_data(original_data))
        assert indexed_collection.index.check(), path
        path.write_bytes(original_data)
    assert indexed_collection.index.check() == []


def test_repair_works_without_source(indexed_collection):
    next(get_generation_directory(indexed_collection).glob("segments/*/texts/pages/data.npy")).write_bytes(b"cut")
    shutil.rmtree(indexed_collection.source_directory)
    assert "check --repair" in indexed_collection.get("/api/search", 503, q="old").json["error"]
    assert invoke_command("check", "--index", indexed_collection.location).returncode == 1
    assert invoke_command("check", "--repair", "--index", indexed_collection.location).returncode == 0
    assert indexed_collection.search_urls("old") == ["a.html"]


def test_repair_rebuilds_truncated_store_from_sources(indexed_collection):
    store_path = Path(indexed_collection.location, "store.sqlite")
    store_path.write_bytes(store_path.read_bytes()[:5000])
    assert indexed_collection.index.check()
    assert indexed_collection.search_urls("old") == ["a.html"]
    with pytest.raises(MicroGoogleError, match="damaged"):
        indexed_collection.update()
    indexed_collection.index.repair()
    assert indexed_collection.index.check() == []
    assert "old" in indexed_collection.get("/cached", url="site/a.html").text


def test_store_of_newer_format_is_rejected(indexed_collection):
    execute_in_store(indexed_collection, "PRAGMA user_version = 99")
    with pytest.raises(MicroGoogleError, match="newer MicroGoogle"):
        indexed_collection.update()
    with pytest.raises(MicroGoogleError, match="newer MicroGoogle"):
        indexed_collection.index.repair()


@pytest.mark.slow
@pytest.mark.parametrize(
    "statement", ["UPDATE entries SET outline = x'00'", "UPDATE bodies SET body = x'00' WHERE rowid = 1"]
)
def test_repair_retains_intact_pages_of_deleted_source(indexed_collection, tmp_path, statement):
    source_path = tmp_path / "deleted.txt"
    source_path.write_text("precious")
    indexed_collection.update(source_path)
    source_path.unlink()
    execute_in_store(indexed_collection, statement)
    assert indexed_collection.index.check()
    indexed_collection.index.repair()
    assert indexed_collection.index.check() == []
    assert len(indexed_collection.search_urls("precious old steady")) == 3


@pytest.mark.slow
def test_retained_page_is_still_reported_after_repair(collection):
    collection.index_files({"a.xml": "<a>heron</a>", "b.xml": "<a>egret</a>"})
    assert collection.index_files({"a.xml": "<a>heron"}).ingest_stats.retained_count == 1
    collection.index.repair()
    assert collection.update().retained_count == 1
    assert collection.search_urls("heron") == ["a.xml"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "column", "failing_commands"),
    [
        ("entries", "stamp", ["index", "status", "check"]),
        ("entries", "key", ["index", "status", "check"]),
        ("entries", "source", ["check"]),
        ("sources", "source", ["index", "status", "check"]),
    ],
)
def test_invalid_utf8_in_store_is_reported_and_repairable(indexed_collection, table, column, failing_commands):
    statement = f"UPDATE {table} SET {column} = CAST(x'ff' AS TEXT) WHERE rowid = (SELECT min(rowid) FROM {table})"
    execute_in_store(indexed_collection, statement)
    assert_reported_and_repairable(indexed_collection, failing_commands)


@pytest.mark.slow
@pytest.mark.parametrize(
    "pattern", ["weights/vectors/term_ids.npy", "segments/*/term_counts/fields/content/documents.npy"]
)
def test_overwritten_array_header_is_reported_and_repairable(indexed_collection, pattern):
    path = next(get_generation_directory(indexed_collection).glob(pattern))
    path.write_bytes(b"\x7f" * 16 + path.read_bytes()[16:])
    assert_reported_and_repairable(indexed_collection, ["search old", "check"])
