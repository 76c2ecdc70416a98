"""Peak memory on worst-case input files, which must stay under 1 GB."""

import json
import random

from benchmarks.harness.processes import MICROGOOGLE_COMMAND, measure_command, run_command
from benchmarks.harness.table import Table
from benchmarks.harness.workspace import measure_size_mb
from tests.support.factories import make_docx

MAX_MEMORY_MB = 1000  # For all of a command's processes together.


def run_benchmark(workspace):
    """Run a command on each generated file, and fail if peak memory reaches MAX_MEMORY_MB."""
    table = Table("Input", "MB", "Command", "Seconds", "Peak (MB)")
    cases = [
        ("log.txt", _write_log, "index"),
        ("long.docx", _write_docx, "index"),
        ("cjk.jsonl", _write_cjk, "cluster"),
    ]
    peaks_mb = []
    for file_name, write_file, command in cases:
        with workspace.create_temporary_directory() as directory:
            path = directory / file_name
            write_file(path, random.Random(0))
            index_options = ["--index", directory / "index"] if command == "index" else []
            cost = measure_command([*MICROGOOGLE_COMMAND, command, path, *index_options])
            if index_options:
                assert "1 result" in run_command([*MICROGOOGLE_COMMAND, "search", "lastword", *index_options])
            table.print_row(file_name, measure_size_mb(path), command, cost.seconds, cost.peak_memory_mb)
            peaks_mb.append(cost.peak_memory_mb)
    assert max(peaks_mb) < MAX_MEMORY_MB, peaks_mb


def _write_log(path, rng):
    """Write 59 MB in which most words are unique."""
    with path.open("w") as log:
        while log.tell() < 59_000_000:
            log.writelines(f"{rng.getrandbits(64):016x} {rng.randrange(10**7)} ok\n" for _ in range(1000))
        log.write("lastword")


def _write_docx(path, rng):
    """Write 1.4 million short paragraphs."""
    words = [f"w{rng.randrange(20_000)}" for _ in range(1_400_000)] + ["lastword"]
    path.write_bytes(make_docx(*(f"{word} and so on" for word in words)))


def _write_cjk(path, rng):
    """Write 1,000 records of 2,000 random Chinese characters."""
    with path.open("w", encoding="utf-8") as file:
        for _ in range(1000):
            text = "".join(chr(rng.randrange(0x4E00, 0x9FA5)) for _ in range(2000))
            print(json.dumps({"text": text}, ensure_ascii=False), file=file)
