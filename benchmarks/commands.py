"""Wall time of the commands (median seconds of 5 runs)."""

import time
from statistics import median

from benchmarks.harness.processes import MICROGOOGLE_COMMAND, run_command, serve_index
from benchmarks.harness.table import Table

RUN_COUNT = 5


def run_benchmark(workspace):
    """Time each command on three sites."""
    table = Table(
        "Site", "search", "search, with operators", "similar", "serve, to the first page", "status", "compare", "check"
    )
    for site in ("postgresql", "linux", "rust"):
        index = workspace.build_index(site)
        url = workspace.open_backend(site).corpus.get_page(0).url
        table.print_row(
            site,
            time_command(index, "search", "function"),
            time_command(index, "search", '"return value" -error'),
            time_command(index, "similar", url),
            time_first_page(index),
            time_command(index, "status"),
            time_command(index, "compare", "function"),
            time_command(index, "check", run_count=1),
        )


def time_command(index, *arguments, run_count=RUN_COUNT):
    """Return the median seconds that `microgoogle` takes with `arguments` on `index`."""
    durations = []
    for _ in range(run_count):
        start_time = time.perf_counter()
        run_command([*MICROGOOGLE_COMMAND, *arguments, "--index", index])
        durations.append(time.perf_counter() - start_time)
    return median(durations)


def time_first_page(index):
    """Return the median seconds from starting a server on `index` to receiving its first results page."""
    durations = []
    for _ in range(RUN_COUNT):
        start_time = time.perf_counter()
        with serve_index(index) as client:
            client.request("/search", q="function")
            durations.append(time.perf_counter() - start_time)
    return median(durations)
