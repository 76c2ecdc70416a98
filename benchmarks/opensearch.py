"""A two-node OpenSearch cluster on this machine, compared with the local backend.

It needs OPENSEARCH_PREFIX, as the tests do.

The loader's memory is measured at two sizes of the synthetic site of `scale`. A step's slope is the growth of its
peak traced memory, in bytes per page. Each step is measured separately, since at these sizes one step's buffers would
mask another's growth.
"""

import time
import tracemalloc
from contextlib import ExitStack
from unittest.mock import patch

from benchmarks.harness.processes import MICROGOOGLE_COMMAND, measure_command, serve_index
from benchmarks.harness.table import Table
from benchmarks.harness.timing import make_page_requester, measure_median_latencies
from benchmarks.ranking import compute_our_ndcg
from benchmarks.scale import write_synthetic_site
from benchmarks.topics import score_sections, write_section_records
from indexer.collection import open_index, update_index
from indexer.ingest.sources.source import Options
from indexer.progress import Progress
from tests.support.opensearch_nodes import OPENSEARCH_PREFIX, request_json, start_opensearch_nodes

SMALL_PAGE_COUNT = 4_000
LARGE_PAGE_COUNT = 10_000
# The loader's buffers, reduced so that they are full at both sizes, as they are in any large load.
BUFFER_SIZES = {
    "indexer.analysis.duplicates.COMPARISON_BATCH_SIZE": 200,
    "indexer.backends.opensearch.client.MAX_BULK_BYTES": 500_000,
    "indexer.backends.opensearch.publisher.BATCH_BYTES": 100_000,
    "indexer.backends.opensearch.statistics.MIN_LINKS_PER_BLOCK": 5000,
    "indexer.backends.opensearch.store.TABLE_CHUNK_BYTES": 100_000,
    "indexer.index.statistics._MIN_ITEMS_PER_MERGE": 20_000,
    "indexer.ingest.boilerplate._MIN_HASHES_PER_PASS": 10_000,
    "indexer.ingest.link_graph._LINK_CACHE_SIZE": 1000,
}


class PeakMemoryRecorder(Progress):
    """Records in `peak_bytes` the peak traced memory of this process during each step of a load."""

    def __init__(self):
        self.step_prefix = ""
        self.current_step = None
        self.peak_bytes = {}

    def start_step(self, step, total=None):
        """Record the current step's peak, and begin to measure `step`."""
        self.finish_current_step()
        self.current_step = self.step_prefix + step

    def finish_current_step(self):
        """Record the current step's peak."""
        _, peak = tracemalloc.get_traced_memory()
        if self.current_step:
            self.peak_bytes[self.current_step] = max(self.peak_bytes.get(self.current_step, 0), peak)
        tracemalloc.reset_peak()


def run_benchmark(workspace):
    """Measure the loader's memory, then quality, size, speed and failover on two nodes."""
    if not OPENSEARCH_PREFIX:
        print("Skipped: OPENSEARCH_PREFIX is not set.")
        return
    _measure_loader_memory(workspace)
    with start_opensearch_nodes(2, "2g") as ((first_url, _), (second_url, second_process)):
        cluster_url = f"{second_url},{first_url.removeprefix('http://')}"
        table = Table("", "OpenSearch", "Local", "Ratio")
        _compare_quality(workspace, cluster_url, table)
        _measure_bulk_load(workspace, cluster_url, first_url, table)
        queries = workspace.sample_queries("rust", 30)
        with serve_index(f"{cluster_url}/rust") as remote, serve_index(workspace.build_index("rust")) as local:
            _compare_latency(remote, local, queries, table)
            _measure_failover(remote, second_process, queries, table)


def _measure_loader_memory(workspace):
    with start_opensearch_nodes(1, "2g") as ((cluster_url, _),), ExitStack() as patches:
        for name, size in BUFFER_SIZES.items():
            patches.enter_context(patch(name, size))
        _record_load_peaks(workspace, cluster_url, 20)  # Imports the modules, which would count against the next load.
        small_peaks = _record_load_peaks(workspace, cluster_url, SMALL_PAGE_COUNT)
        large_peaks = _record_load_peaks(workspace, cluster_url, LARGE_PAGE_COUNT)
    peak_headings = [f"Peak MB at {page_count:,} pages" for page_count in (SMALL_PAGE_COUNT, LARGE_PAGE_COUNT)]
    table = Table("The loader's step", *peak_headings, "Bytes a page")
    for step in large_peaks:
        slope = (large_peaks[step] - small_peaks[step]) / (LARGE_PAGE_COUNT - SMALL_PAGE_COUNT)
        table.print_row(step, small_peaks[step] / 1e6, large_peaks[step] / 1e6, slope)


def _record_load_peaks(workspace, cluster_url, page_count):
    """Load a synthetic site, update it with no change, and return the peak bytes of each step."""
    recorder = PeakMemoryRecorder()
    with workspace.create_temporary_directory() as directory:
        site = directory / "site"
        write_synthetic_site(workspace, site, page_count)
        index = open_index(f"{cluster_url}/synthetic-{page_count}", progress=recorder)
        tracemalloc.start()
        update_index(index, [str(site)], Options(model="none"))
        recorder.step_prefix = "Again, unchanged: "
        update_index(index, [], Options())
        recorder.finish_current_step()
        tracemalloc.stop()
    return recorder.peak_bytes


def _load_source(source, index_url):
    return measure_command([*MICROGOOGLE_COMMAND, "index", source, "--index", index_url])


def _print_ratio(table, name, remote_value, local_value):
    table.print_row(name, remote_value, local_value, remote_value / local_value)


def _compare_quality(workspace, cluster_url, table):
    cranfield = workspace.data_directory / "ranking" / "cranfield"
    _load_source(cranfield / "corpus.jsonl", f"{cluster_url}/cranfield")
    remote_ndcg = compute_our_ndcg(f"{cluster_url}/cranfield", cranfield)
    local_ndcg = compute_our_ndcg(workspace.build_index("cranfield", cranfield / "corpus.jsonl"), cranfield)
    _print_ratio(table, "nDCG@10 on Cranfield", remote_ndcg, local_ndcg)

    records_path = write_section_records(workspace, "linux")
    _load_source(records_path, f"{cluster_url}/sections")
    local_index = workspace.build_index("linux-sections", records_path)
    with serve_index(f"{cluster_url}/sections") as remote, serve_index(local_index) as local:
        remote_ari = score_sections(workspace, "linux", remote).ari
        local_ari = score_sections(workspace, "linux", local).ari
    _print_ratio(table, "ARI on the linux task", remote_ari, local_ari)


def _measure_bulk_load(workspace, cluster_url, node_url, table):
    seconds, peak_memory_mb = _load_source(workspace.sites_directory / "rust", f"{cluster_url}/rust")
    page_count = open_index(f"{cluster_url}/rust").get_summary().page_count
    health = request_json(f"{node_url}/_cluster/health/rust?wait_for_status=green")
    table.print_row("rust: pages", f"{page_count:,}")
    table.print_row("Primary shards; all shards", f"{health['active_primary_shards']}; {health['active_shards']}")
    table.print_row("Load: seconds; pages a second", f"{seconds:.0f}; {page_count / seconds:.0f}")
    table.print_row("The loader's peak (MB)", peak_memory_mb)
    for index_name in ("rust", "rust-store"):
        index_stats = request_json(f"{node_url}/{index_name}/_stats/store")
        size_bytes = index_stats["_all"]["primaries"]["store"]["size_in_bytes"]
        table.print_row(f"KB a page in {index_name}, before replicas", size_bytes / page_count / 1000)


def _compare_latency(remote, local, queries, table):
    cases = {"Default page": {}, "cluster=none": {"cluster": "none"}, "rank=pagerank": {"rank": "pagerank"}}
    for name, parameters in cases.items():
        implementations = {
            "remote": make_page_requester(remote, **parameters),
            "local": make_page_requester(local, **parameters),
        }
        latencies = measure_median_latencies(implementations, queries, 2)
        _print_ratio(table, f"{name} (ms)", latencies["remote"], latencies["local"])


def _measure_failover(client, node_process, queries, table):
    expected_totals = {query: client.request_json("/api/search", q=query)["total"] for query in queries}
    node_process.kill()
    start_time = time.monotonic()
    complete_flags = []
    for query in queries * 3:
        response = client.request_json("/api/search", q=query)
        complete_flags.append(response["total"] == expected_totals[query] and not response["partial"])
    heading = f"Complete responses in the {time.monotonic() - start_time:.0f} s after a node is killed"
    table.print_row(heading, f"{sum(complete_flags)} of {len(complete_flags)}")
