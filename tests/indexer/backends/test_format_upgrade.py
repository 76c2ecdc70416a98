"""An index of each released format opens with all of its data, even if its sources no longer exist."""

import json
import secrets
import shutil
import sqlite3
import tarfile
from contextlib import closing
from itertools import count

import pytest

from indexer.index import INDEX_FORMAT
from tests.support import REPOSITORY_ROOT
from tests.support.collection import Collection
from tests.support.fault_injection import KILL, start_fault_server
from tests.support.in_process_cli import invoke_command
from tests.support.opensearch_nodes import request_json
from tests.support.permissions import make_read_only

FORMATS_DIRECTORY = REPOSITORY_ROOT / "tests" / "formats"
ARCHIVE_PATHS = sorted(FORMATS_DIRECTORY.glob("*.tar.xz"))
OUTDATED_ARCHIVE_PATHS = [path for path in ARCHIVE_PATHS if f"index-{INDEX_FORMAT}." not in path.name]
OPENSEARCH_DUMP_PATHS = sorted(FORMATS_DIRECTORY.glob("opensearch-*.json"))
STORE_1_COLUMN_COUNT = 15


def extract_index(archive_path, collection):
    with tarfile.open(archive_path) as archive:
        archive.extractall(collection.location, filter="data")


@pytest.fixture(params=OUTDATED_ARCHIVE_PATHS, ids=lambda path: path.name)
def outdated_collection(request, collection):
    """A collection whose index has an older format."""
    extract_index(request.param, collection)
    return collection


def assert_intact(collection):
    (hit,) = collection.search_hits('"tide tables"')
    assert hit["title"] == "Harbour"
    assert hit["snippet"] == "The tide tables hang by the café."
    assert hit["pagerank"] > 0.5
    assert "café" in collection.get("/cached", url=hit["url"]).text
    assert collection.index.check() == []


@pytest.mark.parametrize("archive_path", ARCHIVE_PATHS, ids=lambda path: path.name)
def test_server_opens_local_index_of_each_released_format(collection, archive_path):
    extract_index(archive_path, collection)
    assert_intact(collection)
    collection.index.repair()
    assert_intact(collection)


def test_update_reads_files_that_older_release_skipped(outdated_collection):
    with closing(sqlite3.connect(f"{outdated_collection.location}/store.sqlite")) as store, store:
        ((label, source_json),) = store.execute("SELECT label, source FROM sources").fetchall()
        source_directory = outdated_collection.root / label
        outdated_collection.source_directory = source_directory
        outdated_collection.write_files({"a.rst": "heron", "b.csv": "title,Author\nEgret,Okafor\n", "c.txt": "other"})
        source = json.loads(source_json) | {"location": str(source_directory)}
        store.execute("UPDATE sources SET source = ?", [json.dumps(source)])

        # Store 2 adds three columns to those of store 1.
        column_count = len(store.execute("PRAGMA table_info(entries)").fetchall())
        added_values = ", ''" * (column_count - STORE_1_COLUMN_COUNT)
        statement = f"INSERT INTO entries VALUES (?, ?, ?, '', '', '', '', '', 0, ?, 0, 0, 1, x'', x''{added_values})"
        for path in source_directory.glob("[ab].*"):
            stat = path.stat()
            change_token = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
            store.execute(statement, [label, f"{label}/{path.name}", change_token, "not a format that can be read"])

    assert not outdated_collection.update().error_message
    assert len(outdated_collection.search_urls("heron")) == 1
    assert len(outdated_collection.search_urls("author:okafor")) == 1


def test_upgrade_dates_crawled_page_by_stored_last_modified(outdated_collection):
    with closing(sqlite3.connect(f"{outdated_collection.location}/store.sqlite")) as store, store:
        store.execute("UPDATE entries SET stamp = ?", ['"tag"\nSun, 30 Jun 2019 10:00:00 GMT'])
    assert [hit["date"] for hit in outdated_collection.search_hits('"tide tables"')] == ["2019-06-30"]


def test_only_first_command_reports_upgrade(outdated_collection):
    first_result = invoke_command("search", "tide", "--index", outdated_collection.location)
    second_result = invoke_command("search", "tide", "--index", outdated_collection.location)
    assert "Upgrading" in first_result.stderr
    assert "Harbour" in first_result.stdout
    assert not second_result.stderr


@pytest.mark.slow
def test_read_only_server_suggests_check_command(outdated_collection, sample):
    sample.search("parking")  # Imports the modules now, since the read-only user may be unable to.
    with make_read_only(outdated_collection.location):
        response = outdated_collection.client.get("/api/search?q=tide")
    assert response.status_code == 503
    assert "`microgoogle check`" in response.json["error"]
    assert invoke_command("check", "--index", outdated_collection.location).returncode == 0
    assert_intact(outdated_collection)


@pytest.mark.slow
def test_killed_upgrade_loses_no_data(outdated_collection, tmp_path):
    with start_fault_server() as run_with_fault:
        for attempt in count():
            index_directory = shutil.copytree(outdated_collection.location, tmp_path / f"copy{attempt}")
            step = attempt**2 + 1  # The early steps differ most.
            result = run_with_fault("check", index_directory, KILL, step)
            assert_intact(Collection(tmp_path, str(index_directory)))
            if not result.was_injected:
                break
    assert result.returncode == 0
    assert attempt > 3


@pytest.mark.parametrize("dump_path", OPENSEARCH_DUMP_PATHS, ids=lambda path: path.name)
def test_server_opens_opensearch_index_of_each_released_format(opensearch, tmp_path, dump_path):
    location = f"{opensearch}/test-{secrets.token_hex(4)}"
    for suffix, index in json.loads(dump_path.read_text()).items():
        request_json(location + suffix, index["layout"], "PUT")
        for key, document in index["documents"].items():
            request_json(f"{location}{suffix}/_doc/{key}?refresh=true", document, "PUT")
    collection = Collection(tmp_path, location)
    assert_intact(collection)
    for query in ("harb*", "title:harbour", "cafe type:html"):
        assert collection.search_urls(query) == ["b.html"], query
