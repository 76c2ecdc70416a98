"""A build is atomic: after any failure, either the old or the new index is intact."""

import errno
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import pytest

from indexer.backends.local.index import LocalIndex
from indexer.errors import MicroGoogleError
from tests.support.collection import Collection
from tests.support.factories import make_html
from tests.support.fault_injection import DISK_FULL, KILL, start_fault_server
from tests.support.in_process_cli import invoke_command
from tests.support.permissions import make_read_only
from tests.support.servers import run_command

WRITE_MANIFEST = "indexer.backends.local.generation.write_manifest"

# Exits during a transaction that has already spilled to the database file, which leaves a hot journal.
KILLED_WRITER_SCRIPT = """
import os, sqlite3, sys
store = sqlite3.connect(sys.argv[1])
store.execute("PRAGMA cache_size = 1")
store.execute("DELETE FROM bodies")
store.executemany("INSERT INTO bodies VALUES (?, zeroblob(9000))", [(n,) for n in range(200)])
os._exit(0)
"""


@pytest.mark.slow
@pytest.mark.parametrize("fault", [KILL, DISK_FULL])
def test_old_or_new_index_is_intact_after_fault_at_any_write(indexed_collection, tmp_path, fault):
    indexed_collection.write_files({"a.html": make_html("A", "new words")})
    observed_versions = set()
    with start_fault_server() as run_with_fault:
        for step in count(1):
            index_directory = shutil.copytree(indexed_collection.location, tmp_path / f"copy{step}")
            result = run_with_fault("index", index_directory, fault, step)
            if not result.was_injected:
                break
            assert "Traceback" not in result.stderr
            assert len(result.stderr.splitlines()) <= 1

            copy = Collection(tmp_path, str(index_directory))
            (hit,) = copy.search_hits("words")
            version = hit["snippet"][:3]
            observed_versions.add(version)
            assert f"{version} words" in copy.get("/cached", url="site/a.html").text
            assert copy.index.check() == []
            if step % 6 == 0:
                copy.update()
                assert copy.search_urls("new") == ["a.html"]
                assert len(list(index_directory.glob("generation-*"))) == 1
    assert result.returncode == 0
    assert observed_versions == {"old", "new"}
    assert step > 15


@pytest.mark.slow
def test_write_failure_in_worker_leaves_old_index(indexed_collection):
    import resource

    def limit_file_size():
        max_file_bytes = 128 * 1024
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))

    indexed_collection.write_files({"big.txt": "word " * 900_000})
    result = run_command("index", "--index", indexed_collection.location, preexec_fn=limit_file_size)
    assert result.returncode == 1
    assert result.stderr == "microgoogle: File too large\n"
    assert indexed_collection.search_urls("old") == ["a.html"]
    assert indexed_collection.index.check() == []


@pytest.mark.slow
def test_read_only_server_works_after_writer_is_killed(indexed_collection):
    index_directory = Path(indexed_collection.location)
    indexed_collection.get("/cached", url="site/b.html")
    subprocess.run([sys.executable, "-c", KILLED_WRITER_SCRIPT, index_directory / "store.sqlite"], check=True)
    with make_read_only(index_directory):
        assert "old words" in indexed_collection.get("/cached", url="site/a.html").text
        assert (index_directory / "store.sqlite-journal").exists()
    assert "old words" in indexed_collection.get("/cached", url="site/a.html").text


def test_failed_source_removal_can_be_retried(indexed_collection, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(WRITE_MANIFEST, Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
        indexed_collection.remove_source(indexed_collection.source_directory)
    indexed_collection.remove_source(indexed_collection.source_directory)
    assert indexed_collection.search_urls("old") == []
    assert not indexed_collection.has_text_on_disk("steady")


def test_status_reports_failed_build(indexed_collection, monkeypatch):
    error = OSError(errno.ENOSPC, "No space left on device", indexed_collection.location)
    monkeypatch.setattr(WRITE_MANIFEST, Mock(side_effect=error))
    with pytest.raises(OSError):
        indexed_collection.index_files({"c.txt": "third"})
    assert "No space left" in invoke_command("status", "--index", indexed_collection.location).stdout
    assert indexed_collection.get("/api/status").json["sources"][0]["failure"] == "the build failed"


def test_memory_error_is_recorded_on_source(collection, monkeypatch):
    monkeypatch.setattr(LocalIndex, "publish", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        collection.index_files({"a.txt": "heron"})
    with collection.index.open_for_reading() as store:
        assert [source.error_message for source in store.list_sources()] == ["the build failed (out of memory)"]


@pytest.mark.parametrize("method_name", ["replace", "read_bytes"])
def test_access_to_current_file_is_retried_after_permission_error(indexed_collection, monkeypatch, method_name):
    """Windows raises PermissionError when a read of a file overlaps its replacement."""
    pending_errors = [PermissionError(errno.EACCES, "The file is in use") for _ in range(3)]
    original_method = getattr(Path, method_name)

    def raise_pending_error(path, *arguments):
        if path.name.startswith("CURRENT") and pending_errors:
            raise pending_errors.pop()
        return original_method(path, *arguments)

    monkeypatch.setattr(Path, method_name, raise_pending_error)
    indexed_collection.index_files({"c.txt": "third"})
    assert indexed_collection.search_urls("third") == ["c.txt"]
    assert not pending_errors


def test_directory_that_is_not_an_index_is_not_modified(collection):
    collection.write_files({"a.txt": "apple"})
    with pytest.raises(MicroGoogleError, match="not a MicroGoogle index"):
        Collection(collection.root, str(collection.source_directory)).update(collection.source_directory)
    assert [path.name for path in collection.source_directory.iterdir()] == ["a.txt"]
