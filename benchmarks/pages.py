"""The default results page over HTTP, compared with the peer stacks (ms)."""

from contextlib import ExitStack

import numpy as np

from benchmarks.harness.processes import serve_index
from benchmarks.harness.table import Table
from benchmarks.harness.timing import make_page_requester, measure_latencies
from benchmarks.harness.workspace import LATENCY_SITES
from benchmarks.peers import serve_peer

QUERY_COUNT = 40  # For each TopN, with as many others to warm up.
TOP_N_VALUES = (50, 150, 500)


def run_benchmark(workspace):
    """Time the page with and without embeddings, each against its peers."""
    _compare_with_peers(workspace, ("postgresql", "linux"), ["lancedb"], with_embeddings=True)
    _compare_with_peers(workspace, LATENCY_SITES, ["tantivy", "whoosh"], with_embeddings=False)


def _compare_with_peers(workspace, sites, peer_names, *, with_embeddings):
    peer_headings = [heading for peer_name in peer_names for heading in (peer_name, "Ratio")]
    table = Table("Hybrid" if with_embeddings else "Lexical", "TopN", "Ours", "Our p99", *peer_headings)
    for site in sites:
        with ExitStack() as servers:
            index = workspace.build_index(site, with_embeddings=with_embeddings)
            clients = {"ours": servers.enter_context(serve_index(index))}
            for peer_name in peer_names:
                clients[peer_name] = servers.enter_context(serve_peer(workspace, peer_name, site))

            for seed, top_n in enumerate(TOP_N_VALUES):
                # Each query word occurs in at least top_n pages, if the site is large enough.
                min_document_frequency = min(max(top_n, 150), workspace.open_backend(site).corpus.page_count // 6)
                queries = workspace.sample_queries(site, 2 * QUERY_COUNT, min_document_frequency, seed)
                implementations = {name: make_page_requester(client, top_n=top_n) for name, client in clients.items()}
                latencies = measure_latencies(implementations, queries[:QUERY_COUNT], 1, queries[QUERY_COUNT:])

                our_median = float(np.median(latencies["ours"]))
                cells = [site, top_n, our_median, float(np.percentile(latencies["ours"], 99))]
                for peer_name in peer_names:
                    peer_median = float(np.median(latencies[peer_name]))
                    cells += [peer_median, peer_median / our_median]
                table.print_row(*cells)
