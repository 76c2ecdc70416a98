"""Ten minutes of mixed load from 32 clients, with embeddings, rules and the log, during continuous rebuilds."""

import json
import random
import shutil
import threading
import time
from collections import Counter

from benchmarks.harness.processes import MICROGOOGLE_COMMAND, Client, measure_memory_mb, run_command, serve_index
from benchmarks.harness.table import Table
from benchmarks.search_dialog import write_rules
from indexer.ingest.summary import DEFAULT_MODEL

DURATION_MINUTES = 10
CLIENT_COUNT = 32
PAGES_CHANGED_PER_REBUILD = 20


def run_benchmark(workspace):
    """Print the requests, failures, rebuilds and the server's memory after each minute."""
    queries = workspace.sample_queries("postgresql")
    counts = Counter()
    with workspace.create_temporary_directory() as directory:
        site = shutil.copytree(workspace.sites_directory / "postgresql", directory / "site")
        paths = sorted(site.glob("*.html"))
        # The rules hide the release notes.
        urls = [f"site/{path.name}" for path in paths if not path.name.startswith("release-")]
        build_command = [*MICROGOOGLE_COMMAND, "index", site, "--index", directory / "index", "--model", DEFAULT_MODEL]
        run_command(build_command)

        with serve_index(directory / "index", *write_rules(directory, queries, urls[0])) as server:
            start_time = time.monotonic()
            deadline = start_time + 60 * DURATION_MINUTES
            threads = [threading.Thread(target=_rebuild_until, args=(deadline, build_command, paths, counts))]
            for seed in range(CLIENT_COUNT):
                arguments = (deadline, server.port, random.Random(seed), queries, urls, counts)
                threads.append(threading.Thread(target=_send_requests_until, args=arguments))
            for thread in threads:
                thread.start()

            table = Table("Minute", "Requests", "Failed", "Rebuilds", "Server's resident memory (MB)")
            for minute in range(1, DURATION_MINUTES + 1):
                time.sleep(max(0, start_time + 60 * minute - time.monotonic()))
                memory_mb = measure_memory_mb(server.process)
                table.print_row(minute, counts["requests"], counts["failures"], counts["rebuilds"], memory_mb)
            for thread in threads:
                thread.join()


def _rebuild_until(deadline, build_command, paths, counts):
    rng = random.Random(0)
    while time.monotonic() < deadline:
        for path in rng.sample(paths, PAGES_CHANGED_PER_REBUILD):
            path.write_bytes(path.read_bytes().replace(b"</p>", b" Revised.</p>", 1))
        run_command(build_command)
        counts["rebuilds"] += 1


def _send_requests_until(deadline, port, rng, queries, urls, counts):
    client = Client(port)
    while time.monotonic() < deadline:
        try:
            _send_random_request(client, rng, queries, urls)
            counts["requests"] += 1
        except Exception as error:
            counts["failures"] += 1
            print(repr(error))
            client = Client(port)


def _send_random_request(client, rng, queries, urls):
    query = rng.choice(queries)
    url = rng.choice(urls)
    # Each request's weight, path and parameters.
    requests = [
        (400, "/search", {"q": query, "top_n": rng.choice((50, 100, 500))}),
        (150, "/api/search", {"q": f'"{query}" -zebra', "rank": rng.choice(("pagerank", "hubs", "cosine"))}),
        (150, "/search", {"q": query, "cluster": rng.choice(("kmeans", "buckshot", "bisecting", "none"))}),
        (150, "/api/suggest", {"q": query[:3]}),
        (50, "/similar", {"url": url}),
        (50, "/cached", {"url": url, "q": query}),
        (20, "/search.csv", {"q": query}),
        (20, "/", {}),
        (9, "/api/cluster", {"body": json.dumps({"documents": [{"text": text} for text in queries]})}),
        (1, "/compare", {"q": query}),
    ]
    _, path, parameters = rng.choices(requests, [weight for weight, _, _ in requests])[0]
    client.request(path, **parameters)
