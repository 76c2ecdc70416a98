"""Indexing from HTML, compared with Pagefind."""

import random
import shutil
import sys

from benchmarks.harness.processes import MICROGOOGLE_COMMAND, measure_command
from benchmarks.harness.table import Table
from benchmarks.harness.workspace import measure_size_mb


def run_benchmark(workspace):
    """Time a full build by each program, then our update with no change and with 1% of the pages changed."""
    our_headings = ("Ours (s)", "Peak (MB)", "On disk (MB)")
    peer_headings = ("Pagefind (s)", "Ratio", "Peak (MB)", "Ours as a fraction of that")
    table = Table("Site", *our_headings, *peer_headings, "Again, unchanged (s)", "Again, 1% changed (s)")
    for site in ("postgresql", "linux", "cppreference", "rust"):
        with workspace.create_temporary_directory() as directory:
            site_copy = shutil.copytree(workspace.sites_directory / site, directory / site, symlinks=True)
            command = [*MICROGOOGLE_COMMAND, "index", site_copy, "--index", directory / "index"]
            build = measure_command(command)
            index_size_mb = measure_size_mb(directory / "index")
            pagefind_options = ("--site", site_copy, "--output-path", directory / "pagefind", "--silent")
            pagefind = measure_command([sys.executable, "-m", "pagefind", *pagefind_options])
            unchanged_update = measure_command(command)
            modify_pages(site_copy)
            changed_update = measure_command(command)
        table.print_row(
            site,
            build.seconds,
            build.peak_memory_mb,
            index_size_mb,
            pagefind.seconds,
            pagefind.seconds / build.seconds,
            pagefind.peak_memory_mb,
            build.peak_memory_mb / pagefind.peak_memory_mb,
            unchanged_update.seconds,
            changed_update.seconds,
        )


def modify_pages(directory):
    """Change every paragraph of a random 1% of the pages in `directory`."""
    paths = sorted(directory.rglob("*.html"))
    for path in random.Random(0).sample(paths, len(paths) // 100):
        path.write_bytes(path.read_bytes().replace(b"</p>", b" Revised since.</p>"))
