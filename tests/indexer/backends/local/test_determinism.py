"""Search results depend only on the sources, and not on the worker count, the segments or earlier updates."""

import shutil

import pytest

from app.settings import get_resource_path
from indexer.workers import WorkerPool
from tests.support.collection import Collection
from tests.support.factories import make_html, make_links, make_random_text

pytestmark = pytest.mark.slow

SAMPLE_DIRECTORY = get_resource_path("crawl_data")
QUERIES = ("parking", "java", "student housing", '"parking permit"', "how do I apply for a visitor parking permit")
RANKINGS = ("vector", "cosine", "pagerank", "authorities")


def run_all_queries(collection):
    return [collection.search(query, rank=rank) | {"took_ms": 0} for query in QUERIES for rank in RANKINGS]


def copy_sample_site(root):
    """Return an unindexed collection whose source directory is a copy of the sample site."""
    collection = Collection(root)
    shutil.copytree(SAMPLE_DIRECTORY, collection.source_directory)
    return collection


def get_segment_names(collection):
    return set(collection.index.load_current_generation().manifest.segments)


@pytest.fixture(scope="module")
def expected_responses(tmp_path_factory):
    """The responses of an index that was built in one run, on all cores, with the default segment size."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("indexer.collection.WorkerPool", WorkerPool)
        collection = copy_sample_site(tmp_path_factory.mktemp("reference")).index_files({})
    return run_all_queries(collection)


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr("indexer.backends.local.segments.SEGMENT_TARGET_BYTES", (30_000,))


@pytest.mark.usefixtures("small_segments", "worker_processes")
def test_results_are_identical_with_many_segments_and_one_worker(tmp_path, expected_responses, monkeypatch):
    monkeypatch.setattr("indexer.index.statistics._MIN_ITEMS_PER_MERGE", 100)
    monkeypatch.setattr("indexer.index.term_dictionary._MERGE_BATCH_SIZE", 100)
    monkeypatch.setattr("indexer.workers.MAX_WORKERS", 1)
    collection = copy_sample_site(tmp_path).index_files({})
    assert run_all_queries(collection) == expected_responses
    assert len(get_segment_names(collection)) > 5
    assert collection.index.check() == []


@pytest.mark.usefixtures("small_segments")
def test_results_are_identical_after_reverted_updates(tmp_path, expected_responses):
    collection = copy_sample_site(tmp_path).index_files({})
    for path in sorted(collection.source_directory.rglob("*.html"))[::30]:
        path.write_text("<title>Parking</title><p>Student housing has moved.")
        collection.update()
        # The file's modification time is the page's date, so restore it with the content.
        shutil.copy2(SAMPLE_DIRECTORY / path.relative_to(collection.source_directory), path)
    previous_segment_names = get_segment_names(collection)
    collection.index_files({})
    assert run_all_queries(collection) == expected_responses
    assert previous_segment_names & get_segment_names(collection)


def test_incrementally_updated_index_matches_fresh_index(tmp_path):
    def summarize_hits(response):
        return [(hit["url"], hit["snippet"], round(hit["score"], 5)) for hit in response["hits"]]

    def summarize_clusters(response):
        return [(cluster["label"], cluster["hits"]) for cluster in response["clusters"]]

    files = {}
    for number in range(40):
        text = f"common {make_random_text(number % 7, 5)} {make_random_text(number + 10, 20)}"
        link = make_links(f"{number * 3 % 40}.html")
        files[f"{number}.html"] = make_html(f"Page {number}", f"{text} {link}")
    updated_collection = Collection(tmp_path).index_files(files)
    for number in (3, 11):
        (updated_collection.source_directory / f"{number}.html").unlink()
        changed_files = {
            f"{number + 1}.html": make_html("New", f"common words here {number}"),
            f"new{number}.html": make_html("Also new", f"words common {number}"),
        }
        updated_collection.index_files(changed_files)
    updated_collection.index_files({"last.html": make_html("Last", "common words")})

    fresh_collection = Collection(tmp_path, str(tmp_path / "fresh")).index_files({})
    for query in ("common", '"common words"', f'"{make_random_text(13, 2)}"', make_random_text(3, 2), "title:new"):
        actual = updated_collection.search(query, rank="pagerank")
        expected = fresh_collection.search(query, rank="pagerank")
        assert summarize_hits(actual) == summarize_hits(expected)
        assert summarize_clusters(actual) == summarize_clusters(expected)
