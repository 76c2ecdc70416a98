"""Planning uses little memory, and its result does not depend on buffer or batch sizes."""

import random
import tracemalloc

import numpy as np
import pytest

from indexer.analysis import duplicates
from indexer.backends.opensearch import statistics
from indexer.index.link_graph import DEFAULT_DAMPING, compute_pagerank
from indexer.ingest import boilerplate, link_graph
from indexer.ingest.boilerplate import BlockRole
from indexer.ingest.planner import build_index_plan
from indexer.ingest.readers.document import BlockRegion
from indexer.ingest.sources.source import Options, Source
from indexer.ingest.store.entries import Entry
from indexer.ingest.store.parsed_document import Outline, encode_parsed
from indexer.models import Page

SOURCE = Source("https://a.test/", "a.test", 0, Options())


def make_url(number):
    return f"https://a.test/{number // 50:03}/{number:05}.html"


class SyntheticStore:
    """A store in which each page has the site's menu, its directory's menu, unique text and 20 random links."""

    def __init__(self, page_count):
        self._entries = []
        rng = random.Random(0)
        for number in range(page_count):
            menu_blocks = ["Home", f"Folder {number // 50}"]
            content_blocks = [f"{number} {block_index}" for block_index in range(60)]
            outline = Outline.from_blocks(f"Page {number} - Site", menu_blocks + content_blocks)
            outline.block_regions = bytes([BlockRegion.MENU] * 2 + [BlockRegion.MAIN] * 60)
            outline.links = [make_url(target) for target in rng.sample(range(page_count), 20)]
            outline.link_texts = [(f"{link}#part{number % 2}", f"from {number}") for link in outline.links]
            entry = Entry(make_url(number), address=make_url(number), media_type="text/html", indexed=True)
            entry.outline = encode_parsed(outline)
            self._entries.append(entry)

    def iter_entries(self, label, detail):
        return iter(self._entries)


def measure_peak_planning_bytes(page_count):
    store = SyntheticStore(page_count)
    tracemalloc.start()
    try:
        build_index_plan(store, [SOURCE])
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return peak_bytes


@pytest.mark.slow
def test_planning_uses_under_500_bytes_per_page(monkeypatch):
    # These buffers are full at both page counts, so they do not contribute to the difference.
    monkeypatch.setattr(boilerplate, "_PAGES_PER_CHUNK", 100)
    monkeypatch.setattr(boilerplate, "_MIN_HASHES_PER_PASS", 1000)
    monkeypatch.setattr(link_graph, "_BUCKET_BUFFER_SIZE", 8)
    monkeypatch.setattr(link_graph, "_LINK_CACHE_SIZE", 200)
    measure_peak_planning_bytes(50)  # Triggers one-time allocations.
    small_peak_bytes = measure_peak_planning_bytes(400)
    large_peak_bytes = measure_peak_planning_bytes(1000)
    assert (large_peak_bytes - small_peak_bytes) / (1000 - 400) < 500


def test_plan_is_independent_of_buffer_sizes(monkeypatch):
    store = SyntheticStore(200)
    expected_plan = build_index_plan(store, [SOURCE])
    monkeypatch.setattr(boilerplate, "_PAGES_PER_CHUNK", 7)
    monkeypatch.setattr(boilerplate, "_MIN_HASHES_PER_PASS", 1)
    monkeypatch.setattr(link_graph, "_BUCKET_BUFFER_SIZE", 3)
    pages = list(build_index_plan(store, [SOURCE]).pages)
    assert pages == list(expected_plan.pages)

    expected_roles = bytes([BlockRole.BOILERPLATE] * 2 + [BlockRole.CONTENT] * 60)
    assert {page.block_roles for page in pages} == {expected_roles}
    adjacency_matrix = expected_plan.outlinks.to_matrix().toarray()
    for page, inlink_column in zip(pages, adjacency_matrix.T, strict=True):
        linking_doc_ids = inlink_column.nonzero()[0]
        assert page.link_texts == [f"from {doc_id}" for doc_id in linking_doc_ids[: link_graph.MAX_ANCHOR_TEXTS]]
        assert page.fragment_inlink_counts["part1"] == int((linking_doc_ids % 2).sum()).bit_length()


def test_pagerank_from_disk_equals_in_memory_pagerank(monkeypatch):
    monkeypatch.setattr(statistics, "MIN_LINKS_PER_BLOCK", 1)
    outlinks = build_index_plan(SyntheticStore(203), [SOURCE]).outlinks
    expected = compute_pagerank(outlinks.to_matrix(), DEFAULT_DAMPING)
    assert statistics.compute_pageranks_from_disk(outlinks, 203) == pytest.approx(expected, 1e-9)


@pytest.mark.parametrize("batch_size", [5, 1000])
def test_near_duplicate_groups_are_independent_of_batch_size(monkeypatch, batch_size):
    monkeypatch.setattr(duplicates, "COMPARISON_BATCH_SIZE", batch_size)
    pages = []
    for doc_id in range(60):
        title_suffix = " (print version)" if doc_id > 40 else ""
        pages.append(Page("", "", f"Title {doc_id % 20}{title_suffix}", "", "html"))
    distinct_sketches = np.random.default_rng(0).integers(0, 2**31, (10, duplicates.SKETCH_BIN_COUNT), np.uint32)
    sketches = distinct_sketches[np.arange(60) % 10]
    representatives = duplicates.group_duplicates(
        pages, np.arange(60, dtype=np.uint64), sketches, np.full(60, 100), requires_duplicate_hint=False
    )
    assert representatives.tolist() == [doc_id % 20 for doc_id in range(60)]
