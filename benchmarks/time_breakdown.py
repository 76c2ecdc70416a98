"""Breakdown of page latency, build time and disk usage on linux (without embeddings, in one process)."""

import pkgutil
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest.mock import patch

from app import create_app
from benchmarks.harness.table import Table
from benchmarks.harness.workspace import measure_size_mb
from indexer.collection import open_index, update_index
from indexer.ingest.sources.source import Options
from indexer.workers import WorkerPool

QUERY_COUNT = 80  # With as many others to warm up.
# Each timed function, and its step. No function calls another in the same dict, so no time is counted twice.
PAGE_STEPS = {
    "app.service.find_hits": "Ranking and facet counts",
    "app.service.count_facets": "Ranking and facet counts",
    "app.service.build_document_set": "Extracting the terms and phrases of each hit's excerpt",
    "app.service.group_documents": "Clustering, labeling and metrics",
    "app.service.build_snippets": "Snippets",
}
BUILD_STEPS = {
    "indexer.ingest.file_updater.parse_item": "Parsing HTML",
    "indexer.backends.local.segments.AnalyzedBatch.from_contents": "Analyzing text",
    "indexer.backends.local.segments.invert_batch": "Analyzing text",
    "indexer.index.whoosh_index.write_segment": "Writing postings to Whoosh",
    "indexer.index.whoosh_index.read_segment": "Reading them back",
}


def run_benchmark(workspace):
    """Print each step's fraction of a page and of a build."""
    _profile_pages(workspace)
    _profile_build(workspace)


@contextmanager
def _print_time_breakdown(title, steps):
    """Time the functions in `steps` while the block runs, and then print each step's fraction of the total."""
    seconds_by_step = Counter()

    def add_timer(function, step):
        def call_timed(*args, **kwargs):
            call_start_time = time.perf_counter()
            result = function(*args, **kwargs)
            seconds_by_step[step] += time.perf_counter() - call_start_time
            return result

        return call_timed

    with ExitStack() as patches:
        for function_name, step in steps.items():
            patches.enter_context(patch(function_name, add_timer(pkgutil.resolve_name(function_name), step)))
        start_time = time.perf_counter()
        yield
        total_seconds = time.perf_counter() - start_time
    seconds_by_step["The rest"] = total_seconds - seconds_by_step.total()
    table = Table(title, "Fraction")
    for step, seconds in seconds_by_step.items():
        table.print_row(step, f"{seconds / total_seconds:.0%}")


def _profile_pages(workspace):
    client = create_app({"INDEX": str(workspace.build_index("linux"))}).test_client()
    all_queries = workspace.sample_queries("linux", 2 * QUERY_COUNT)

    def request_pages(queries):
        for query in queries:
            assert client.get("/search", query_string={"q": query}).status_code == 200

    request_pages(all_queries[:QUERY_COUNT])
    with _print_time_breakdown("A default page", PAGE_STEPS):
        request_pages(all_queries[QUERY_COUNT:])


def _profile_build(workspace):
    with (
        workspace.create_temporary_directory() as directory,
        patch("indexer.collection.WorkerPool", partial(WorkerPool, use_processes=False)),
    ):
        index = directory / "index"
        with _print_time_breakdown("A build", BUILD_STEPS):
            update_index(open_index(str(index)), [str(workspace.sites_directory / "linux")], Options(model="none"))
        index_size_mb = measure_size_mb(index)
        table = Table("On disk", "Fraction")
        table.print_row("Whoosh's files", f"{measure_size_mb(next(index.glob('*/whoosh'))) / index_size_mb:.0%}")
        table.print_row("The page store", f"{measure_size_mb(index / 'store.sqlite') / index_size_mb:.0%}")
