"""Indexing and search on synthetic sites of 30,000 and 300,000 pages.

Each synthetic page is HTML made of 12 consecutive blocks from each of two random real pages (linux, postgresql,
python and scipy), with a menu, ten links to random pages, and three unique words, so that the vocabulary keeps growing.
"""

import html
import random
import shutil
import string

from benchmarks.commands import time_command, time_first_page
from benchmarks.harness.processes import MICROGOOGLE_COMMAND, measure_command, serve_index
from benchmarks.harness.table import Table
from benchmarks.harness.timing import make_page_requester, measure_median_latencies
from benchmarks.harness.workspace import measure_size_mb

PAGE_COUNTS = (30_000, 300_000)
BLOCKS_PER_SOURCE_PAGE = 12
PAGES_PER_DIRECTORY = 1000
MENU = "<div class='top'><a href='../0/0.html'>Home</a> About Contact Search the whole site</div>"


def run_benchmark(workspace):
    """Build and search a synthetic site of each size."""
    build_headings = ("HTML (MB)", "Indexing (s)", "Peak memory (MB)", "On disk (MB)", "Whoosh's files", "The store")
    table = Table("Pages", *build_headings, "Page (ms)", "search (s)", "serve (s)")
    for page_count in PAGE_COUNTS:
        with workspace.create_temporary_directory() as directory:
            site = directory / "site"
            index = directory / "index"
            write_synthetic_site(workspace, site, page_count)
            build = measure_command([*MICROGOOGLE_COMMAND, "index", site, "--index", index])
            html_size_mb = measure_size_mb(site)
            shutil.rmtree(site)
            with serve_index(index) as client:
                implementations = {"page": make_page_requester(client)}
                page_latency = measure_median_latencies(implementations, workspace.sample_queries("linux"))["page"]
            table.print_row(
                f"{page_count:,}",
                html_size_mb,
                build.seconds,
                build.peak_memory_mb,
                measure_size_mb(index),
                measure_size_mb(next(index.glob("*/whoosh"))),
                measure_size_mb(index / "store.sqlite"),
                page_latency,
                time_command(index, "search", "function"),
                time_first_page(index),
            )


def write_synthetic_site(workspace, directory, page_count):
    """Write `page_count` synthetic pages into `directory`."""
    real_pages = [page for site in ("linux", "postgresql", "python", "scipy") for page in workspace.read_pages(site)]
    real_blocks = [html.escape(page["text"]).split("\n") for page in real_pages]
    rng = random.Random(0)
    for page_id in range(page_count):
        source_indices = rng.sample(range(len(real_pages)), 2)
        blocks = []
        for source_index in source_indices:
            source_blocks = real_blocks[source_index]
            start = rng.randrange(max(1, len(source_blocks) - BLOCKS_PER_SOURCE_PAGE + 1))
            blocks += source_blocks[start : start + BLOCKS_PER_SOURCE_PAGE]
        blocks.append(" ".join("".join(rng.choices(string.ascii_lowercase, k=8)) for _ in range(3)))
        target_ids = rng.sample(range(page_count), 10)
        blocks.append(" ".join(f"<a href='../{_get_page_path(target)}'>see {target}</a>" for target in target_ids))

        title = html.escape(real_pages[source_indices[0]]["title"])
        path = directory / _get_page_path(page_id)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"<meta charset=utf-8><title>{title} {page_id}</title>{MENU}<p>{'<p>'.join(blocks)}")


def _get_page_path(page_id):
    return f"{page_id // PAGES_PER_DIRECTORY}/{page_id}.html"
