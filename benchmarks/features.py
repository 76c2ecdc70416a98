"""Latency of each search option and endpoint over HTTP (median ms, and as a multiple of the default page)."""

import itertools
import json
from functools import partial

from benchmarks.harness.processes import serve_index
from benchmarks.harness.table import Table
from benchmarks.harness.timing import make_page_requester, measure_median_latencies


def run_benchmark(workspace):
    """Time each kind of request on two sites."""
    for site in ("linux", "rust"):
        with serve_index(workspace.build_index(site)) as client:
            latencies = _measure_requests(workspace, site, client)
        table = Table(f"On {site}", "ms", "x default")
        for name, latency in latencies.items():
            table.print_row(name, latency, latency / latencies["default page"])


def _measure_requests(workspace, site, client):
    queries = [query for query in workspace.sample_queries(site, 40) if " " in query]
    top_urls = {query: client.request_json("/api/search", q=query, top_n=1)["hits"][0]["url"] for query in queries}
    documents = [{"title": page["title"], "text": page["text"][:300]} for page in workspace.read_pages(site)[:100]]
    # A golden-ratio sequence in [0.3, 0.99). No value repeats, so every request misses the PageRank cache.
    damping_values = (0.3 + step * 0.6180339887 % 0.69 for step in itertools.count(1))
    make_requester = partial(make_page_requester, client)
    request_page = make_requester()

    fast_requests = {
        "default page": request_page,
        "rank=cosine": make_requester(rank="cosine"),
        "rank=pagerank": make_requester(rank="pagerank"),
        "rank=authorities": make_requester(rank="authorities"),
        "rank=hubs": make_requester(rank="hubs"),
        "similar pages": lambda query: client.request("/similar", url=top_urls[query]),
        "phrase": lambda query: request_page(f'"{query}"'),
        "Boolean": lambda query: request_page("({} OR {}) NOT example".format(*query.split())),
        "prefix": lambda query: request_page(query[:4] + "*"),
        "completion": lambda query: client.request("/api/suggest", q=query[:2]),
        "spelling suggestion": lambda query: request_page(_misspell_longest_word(query)),
        "cluster=none": make_requester(cluster="none"),
        "cluster=kmeans": make_requester(cluster="kmeans"),
        "cluster=buckshot": make_requester(cluster="buckshot"),
        "cluster=bisecting": make_requester(cluster="bisecting"),
        "recompute=1, TopN 150": make_requester(cluster="kmeans", recompute=1, top_n=150),
        "drill-down": make_requester(topic=1),
        "details and explanations": make_requester(details="true", explain="true"),
        "/api/search": make_requester("/api/search"),
        "/search.csv": make_requester("/search.csv"),
        "/cached": lambda query: client.request("/cached", url=top_urls[query], q=query),
        "/api/cluster, 100 snippets": lambda _: client.request("/api/cluster", json.dumps({"documents": documents})),
        "home page": lambda _: client.request("/"),
        "/status": lambda _: client.request("/status"),
    }
    slow_requests = {
        "a new damping value": lambda query: client.request(
            "/search", q=query, rank="pagerank", damping=next(damping_values)
        ),
        "/compare": make_requester("/compare"),
    }
    return measure_median_latencies(fast_requests, queries, 1) | measure_median_latencies(slow_requests, queries, 1)


def _misspell_longest_word(query):
    """Return the query's longest word with two letters transposed and one appended."""
    word = max(query.split(), key=len)
    return word[:2] + word[3] + word[2] + word[4:] + "q"
