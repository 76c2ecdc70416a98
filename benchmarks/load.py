"""Throughput with one worker and with two, and search latency during the most expensive requests."""

import asyncio
import json
import threading
import time
from urllib.parse import urlencode

import numpy as np

from benchmarks.harness.processes import Client, measure_memory_mb, serve_index
from benchmarks.harness.table import Table
from benchmarks.harness.timing import make_page_requester, measure_latencies

DURATION_SECONDS = 10
CLIENT_COUNT = 32
BACKGROUND_CLIENT_COUNT = 4
MAX_BACKGROUND_SECONDS = 60


def run_benchmark(workspace):
    """Print the throughput on `linux`, and the latencies under expensive requests on `rust`."""
    queries = workspace.sample_queries("linux")
    paths = [f"/search?{urlencode({'q': query})}" for query in queries]
    table = Table("Workers", "Pages a second", "Ratio", "Private memory (MB)")
    throughputs = {}
    for worker_count in (1, 2):
        with serve_index(workspace.build_index("linux"), "--workers", worker_count) as client:
            time.sleep(2)
            throughput = asyncio.run(_measure_throughput(client.port, paths))
            memory_mb = measure_memory_mb(client.process, private_only=True)
        throughputs[worker_count] = throughput
        table.print_row(worker_count, throughput, throughput / throughputs[1], memory_mb)
    _measure_contention(workspace, queries)


async def _measure_throughput(port, paths):
    """Return the responses per second. The client is minimal, which leaves nearly all the CPU to the server."""
    deadline = time.monotonic() + DURATION_SECONDS

    async def run_client(path_index):
        response_count = 0
        reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=1 << 20)
        while time.monotonic() < deadline:
            path_index += 1
            writer.write(f"GET {paths[path_index % len(paths)]} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            headers = (await reader.readuntil(b"\r\n\r\n")).lower()
            assert headers.startswith(b"http/1.1 200")
            await reader.readexactly(int(headers.partition(b"content-length:")[2].split()[0]))
            response_count += 1
        writer.close()
        return response_count

    response_counts = await asyncio.gather(*map(run_client, range(CLIENT_COUNT)))
    return sum(response_counts) / DURATION_SECONDS


def _measure_contention(workspace, queries):
    longest_pages = sorted(workspace.read_pages("rust"), key=lambda page: -len(page["text"]))[:5000]
    documents = [{"title": page["title"], "text": page["text"][:5000]} for page in longest_pages]
    expensive_requests = {
        "TopN 1000, all displayed and explained": lambda client: client.request(
            "/search", q="fn", top_n=1000, display=1000, explain="true"
        ),
        "k-means, TopN 1000, 50 restarts": lambda client: client.request(
            "/search", q="fn", top_n=1000, cluster="kmeans", k=8, restarts=50
        ),
        "authorities, root 200, damping 0.99": lambda client: client.request(
            "/search", q="fn", rank="authorities", root=200, damping=0.99 - time.time() % 1e-3
        ),
        "/compare, TopN 200": lambda client: client.request("/compare", q="fn", top_n=200),
        "/api/cluster, 5,000 documents": lambda client: client.request(
            "/api/cluster", json.dumps({"documents": documents})
        ),
    }
    contended_heading = f"A default page while {BACKGROUND_CLIENT_COUNT} clients request it: median (ms)"
    table = Table("On rust", "Alone (ms)", contended_heading, "Slowest (ms)")
    with serve_index(workspace.build_index("rust")) as client:
        for name, send_request in expensive_requests.items():
            idle_latency = measure_latencies({name: send_request}, [client], 1)[name][0]
            latencies = _measure_pages_during(send_request, client, queries)
            table.print_row(name, float(idle_latency), float(np.median(latencies)), float(latencies.max()))


def _measure_pages_during(send_request, client, queries):
    """Return the default page's latencies while background clients call `send_request` repeatedly."""
    stop_event = threading.Event()
    deadline = time.monotonic() + MAX_BACKGROUND_SECONDS

    def repeat_request():
        background_client = Client(client.port)
        while not stop_event.is_set() and time.monotonic() < deadline:
            send_request(background_client)

    threads = [threading.Thread(target=repeat_request) for _ in range(BACKGROUND_CLIENT_COUNT)]
    for thread in threads:
        thread.start()
    latencies = measure_latencies({"page": make_page_requester(client)}, queries, 1)["page"]
    stop_event.set()
    for thread in threads:
        thread.join()
    return latencies
