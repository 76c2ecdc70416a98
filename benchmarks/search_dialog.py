"""Search as you type, and the cost of rules and the search log."""

import json

import numpy as np

from benchmarks.harness.processes import serve_index
from benchmarks.harness.table import Table
from benchmarks.harness.timing import make_page_requester, measure_latencies, measure_median_latencies

MIN_PREFIX_LENGTH = 2


def run_benchmark(workspace):
    """Time the dialog's two requests, then the page with and without rules and the log."""
    table = Table("As you type, on linux", "Hits: median (ms)", "p99", "Topics: median (ms)")
    queries = workspace.sample_queries("linux", 40)
    prefixes = [query[:length] for query in queries for length in range(MIN_PREFIX_LENGTH, len(query) + 1)]
    for name, with_embeddings in (("Lexical", False), ("Hybrid", True)):
        with serve_index(workspace.build_index("linux", with_embeddings=with_embeddings)) as client:
            request_hits = make_page_requester(client, "/api/search", prefix="true", cluster="none", per_page=8)
            request_topics = make_page_requester(client, "/api/search", prefix="true", display=1)
            hit_latencies = measure_latencies({"hits": request_hits}, prefixes, 2)["hits"]
            topic_latency = measure_median_latencies({"topics": request_topics}, queries)["topics"]
        table.print_row(name, float(np.median(hit_latencies)), float(np.quantile(hit_latencies, 0.99)), topic_latency)
    _time_rules_and_log(workspace, queries)


def write_rules(directory, queries, pinned_url):
    """Write a rules file with a pin and a synonym for each query, and return `serve` options for it and a log."""
    first_words = sorted({query.split()[0] for query in queries})
    pins = "".join(f'{json.dumps(query)} = ["{pinned_url}"]\n' for query in queries)
    rules = f"""
    synonyms = {json.dumps([[word, f"{word}ology"] for word in first_words])}
    hide = ["*/translations/it_IT/*", "*/staging/*", "*/release-*"]
    banned_names = ["Overview", "Introduction"]
    weights = {{"*/translations/*" = 0.3, "*/admin-guide/*" = 1.2}}
    [pins]
    {pins}"""
    (directory / "rules.toml").write_text(rules, "utf-8")
    return ["--rules", directory / "rules.toml", "--log", directory / "log"]


def _time_rules_and_log(workspace, queries):
    index = workspace.build_index("linux")
    with workspace.create_temporary_directory() as directory:
        options = write_rules(directory, queries, "linux/index.html")
        with serve_index(index) as default_client, serve_index(index, *options) as rules_client:
            implementations = {
                "default": make_page_requester(default_client),
                "rules": make_page_requester(rules_client),
            }
            latencies = measure_median_latencies(implementations, queries)
    table = Table("The page on linux", "Default (ms)", "With rules and the log (ms)", "Ratio")
    table.print_row("Lexical", latencies["default"], latencies["rules"], latencies["rules"] / latencies["default"])
