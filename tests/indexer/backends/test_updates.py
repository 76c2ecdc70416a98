"""An update applies the changes in its sources, and retains the pages that it cannot read."""

import errno
import os
import shutil
import sys
import weakref
from unittest.mock import Mock

import pytest

from indexer.errors import MicroGoogleError
from indexer.ingest.store.sqlite import SqliteStore
from tests.support.collection import Collection
from tests.support.factories import make_html, make_json_lines, make_links, make_random_text
from tests.support.servers import run_command


def test_update_applies_added_changed_and_removed_files(new_collection):
    collection = new_collection().index_files({"a.txt": "apple", "b.txt": "birch", "c.txt": "cedar"})
    (collection.source_directory / "a.txt").unlink()
    stats = collection.index_files({"b.txt": "beech", "d.txt": "damson"}).ingest_stats
    assert stats.added_count == 1
    assert stats.changed_count == 1
    assert stats.unchanged_count == 1
    assert stats.removed_count == 1
    expected_urls = {"apple": [], "birch": [], "beech": ["b.txt"], "cedar": ["c.txt"], "damson": ["d.txt"]}
    assert {query: collection.search_urls(query) for query in expected_urls} == expected_urls
    assert collection.get("/api/suggest", q="bi").json[1] == []
    assert collection.index.check() == []


def test_update_without_changes_does_not_rebuild(new_collection):
    collection = new_collection().index_files({"a.txt": "apple", "b.jsonl": make_json_lines({"1": "one"})})
    built_at = collection.index.get_summary().built_at
    assert collection.update().unchanged_count == 2
    assert collection.index.get_summary().built_at == built_at


@pytest.mark.slow
def test_concurrent_writer_is_rejected(new_collection):
    collection = new_collection().index_files({"a.txt": "apple"})
    with collection.index.open_for_writing():
        result = run_command("index", "--index", collection.location)
    assert result.returncode == 1
    assert "another build" in result.stderr
    assert result.stderr.count("\n") == 1


def test_pages_of_missing_or_empty_directory_are_retained(new_collection):
    collection = new_collection().index_files({"a.txt": "apple"})
    shutil.rmtree(collection.source_directory)
    assert "no such" in collection.update().error_message
    collection.source_directory.mkdir()
    assert "empty" in collection.update().error_message
    assert collection.search_urls("apple") == ["a.txt"]


def test_previous_version_of_unparsable_file_is_retained(collection):
    collection.index_files({"a.txt": "apple", "b.csv": "id,text\n1,birch", "c.txt": "cedar"})
    assert collection.index_files({"a.txt": "\0\0\0", "b.csv": "garbage"}).ingest_stats.retained_count == 2
    assert sorted(collection.search_urls("apple birch")) == ["1", "a.txt"]
    collection.update()
    assert sorted(collection.search_urls("apple birch")) == ["1", "a.txt"]


def test_record_ids_of_unparsable_container_stay_reserved(collection):
    collection.index_files({"a.jsonl": make_json_lines({"1": "first"}), "b.jsonl": make_json_lines({"1": "second"})})
    collection.index_files({"a.jsonl": "garbage"})
    assert collection.search_urls("first") == ["1"]
    assert collection.search_urls("second") == ["b.jsonl/1"]


def test_pages_of_unlistable_subdirectory_are_retained(collection, monkeypatch):
    collection.index_files(
        {"a.txt": "word", "sub/r.jsonl": make_json_lines({"1": "word one"}), "sub/a.test%%b.html": "word two"}
    )
    original_scandir = os.scandir

    def deny_subdirectory(path):
        if str(path).endswith("sub"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return original_scandir(path)

    monkeypatch.setattr(os, "scandir", deny_subdirectory)
    assert collection.update().removed_count == 0
    assert len(collection.search_urls("word")) == 3


def test_deleted_record_is_removed_after_interrupted_update(collection, monkeypatch):
    collection.index_records({"1": "stays", "2": "goes"})
    collection.write_files({"records.jsonl": make_json_lines({"1": "stays"})})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(SqliteStore, "delete_entries", Mock(side_effect=ZeroDivisionError))
        collection.update()
    collection.update()
    assert collection.search_urls("stays goes") == ["1"]


@pytest.mark.slow
def test_sources_with_same_name_coexist_and_are_removed_separately(new_collection, tmp_path):
    collection = new_collection()
    collection.index_files({"a.txt": "first shared", "r.jsonl": make_json_lines({"1": "first record"})})
    second_source = Collection(tmp_path)
    second_source.write_files({"a.txt": "second shared", "r.jsonl": make_json_lines({"1": "second record"})})
    collection.update(second_source.source_directory)
    urls = sorted(hit["url"] for hit in collection.search_hits("shared record"))
    assert urls == ["1", "site-2/1", "site-2/site/a.txt", "site/a.txt"]
    assert "second" in collection.get("/cached", url="site-2/1").text

    collection.remove_source(collection.source_directory)
    assert collection.search_urls("first") == []
    assert sorted(collection.search_urls("second")) == ["1", "a.txt"]
    with pytest.raises(MicroGoogleError, match="not a source"):
        collection.remove_source(collection.source_directory)

    collection.remove_source(second_source.source_directory)
    assert collection.search_urls("second") == []
    assert collection.get("/api/status").json["pages"] == 0
    collection.get("/")


def test_removed_source_leaves_no_text_on_disk(collection, tmp_path):
    private_path = tmp_path / "private.txt"
    private_path.write_text("zyzzyva")
    for number in range(20):
        body = f"common {make_random_text(number, 25)} {make_links(f'{number * 3 % 20}.html')}"
        collection.write_files({f"{number}.html": make_html(f"Page {number}", body)})
    collection.update(collection.source_directory, private_path)
    collection.remove_source(private_path)
    assert not collection.has_text_on_disk("zyzzyva")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not allow such a file name")
def test_source_path_with_invalid_unicode_is_rejected(collection):
    directory = collection.root / "caf\udce9"
    directory.mkdir()
    with pytest.raises(MicroGoogleError, match="rename it"):
        collection.update(directory)


def test_replaced_backend_is_freed_immediately(collection):
    index = collection.index_files({"a.txt": "apple"}).index
    old_backend_reference = weakref.ref(index.get_backend())
    collection.index_files({"a.txt": "birch"})
    assert index.get_backend() is not None
    assert old_backend_reference() is None
