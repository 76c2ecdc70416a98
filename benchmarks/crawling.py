"""Crawling the postgresql site from a loopback server, compared with Scrapy."""

import sys

from benchmarks.harness.processes import MICROGOOGLE_COMMAND, find_free_port, measure_command, run_server
from benchmarks.harness.table import Table
from indexer.collection import open_index

PROGRAM_COMMAND = [sys.executable, "-m", "benchmarks.crawl_programs"]
RUN_COUNT = 3


def run_benchmark(workspace):
    """Time each crawler, and list the pages of the directory that ours does not find."""
    port = find_free_port()
    start_url = f"http://127.0.0.1:{port}/index.html"
    server_command = [*PROGRAM_COMMAND, "serve", workspace.sites_directory / "postgresql", port]
    with run_server(server_command, port, "/index.html"), workspace.create_temporary_directory() as directory:
        index_command = [*MICROGOOGLE_COMMAND, "index", start_url, "--delay", 0, "--index"]
        index_seconds = _time_fastest_run(index_command, directory / "index")
        scrapy_seconds = _time_fastest_run([*PROGRAM_COMMAND, "scrapy", start_url], directory / "count")
        store_seconds = _time_fastest_run([*PROGRAM_COMMAND, "store", start_url], directory / "store")
        crawled_names = _list_file_names(open_index(str(directory / "index-0")).get_backend())
        scrapy_page_count = (directory / "count-0").read_text()

    missed_names = _list_file_names(workspace.open_backend("postgresql")) - crawled_names
    table = Table(f"Best of {RUN_COUNT}", "Seconds", "Pages", "Ratio")
    table.print_row("Ours: fetch, parse and store", store_seconds, len(crawled_names), scrapy_seconds / store_seconds)
    table.print_row("Ours, with the index build", index_seconds, len(crawled_names), scrapy_seconds / index_seconds)
    table.print_row("Scrapy: fetch and parse", scrapy_seconds, scrapy_page_count)
    table.print_row("In the directory and not crawled", "", ", ".join(sorted(missed_names)) or "none")


def _time_fastest_run(command, output_prefix):
    """Return the seconds of the fastest run. Run N gets `output_prefix`-N as its last argument."""
    return min(measure_command([*command, f"{output_prefix}-{run}"]).seconds for run in range(RUN_COUNT))


def _list_file_names(backend):
    corpus = backend.corpus
    return {corpus.get_page(doc_id).url.rpartition("/")[2] for doc_id in range(corpus.page_count)}
