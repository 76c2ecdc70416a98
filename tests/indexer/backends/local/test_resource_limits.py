"""Builds and searches survive extreme inputs, low resource limits, signals and stalled clients."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest

from indexer.backends.local.segments import PartitionConfig
from indexer.ingest.store.sqlite import SqliteStore
from tests.support.factories import make_random_text
from tests.support.in_process_cli import invoke_command
from tests.support.servers import MICROGOOGLE_COMMAND, run_command, run_server

pytestmark = pytest.mark.slow


def make_log(line_count, suffix="ok"):
    """Return `line_count` lines, each with two unique terms and then `suffix`."""
    return "".join(f"{number * 0x9E3779B97F4A7C15 % 2**64:016x} {number} {suffix}\n" for number in range(line_count))


def count_child_processes(pid):
    return sum(len(path.read_text().split()) for path in Path(f"/proc/{pid}/task").glob("*/children"))


@pytest.mark.parametrize(
    "incomplete_body",
    [b"Content-Length: 999\r\n\r\n{", b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n"],
    ids=["fixed length", "chunked"],
)
def test_stalled_uploads_do_not_block_other_requests(sample_url, incomplete_body):
    with ExitStack() as stack:

        def open_stalled_uploads(connection_count):
            for _ in range(connection_count):
                connection = stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(sample_url).port)))
                connection.sendall(b"POST /api/cluster HTTP/1.1\r\nHost: localhost\r\n" + incomplete_body)
            time.sleep(0.5)  # Lets the server accept the connections.

        open_stalled_uploads(64)
        with urlopen(f"{sample_url}/api/cluster", b'{"documents": [{"text": "a"}]}', timeout=20) as response:
            assert json.load(response)["clusters"]
        open_stalled_uploads(400)
        with urlopen(f"{sample_url}/api/search?q=java", timeout=20) as response:
            assert json.load(response)["total"]


def test_directory_deeper_than_recursion_limit_is_indexed(collection):
    collection.write_files({"top.txt": "shallow"})
    directory = collection.source_directory
    try:
        for _ in range(1100):
            directory /= "d"
            directory.mkdir()
        (directory / "a.txt").write_text("deep")
        assert invoke_command("index", collection.source_directory, "--index", collection.location).returncode == 0
        assert len(collection.search_urls("deep")) == 1
        assert "indexed as" in collection.explain_status(directory / "a.txt")
    finally:
        # shutil.rmtree is recursive.
        subprocess.run(["rm", "-rf", collection.source_directory / "d"], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="polls /proc for the worker process")
@pytest.mark.parametrize("delay_seconds", [0, 0.05, 0.1])
def test_sigint_during_worker_startup_prints_one_line(collection, delay_seconds):
    collection.write_files({f"{seed}.txt": make_random_text(seed, 2000) for seed in range(100)})
    command = [*MICROGOOGLE_COMMAND, "index", collection.source_directory, "--index", collection.location]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while count_child_processes(process.pid) < 2:  # The first child is multiprocessing's resource tracker.
            time.sleep(0.001)
        time.sleep(delay_seconds)
        os.killpg(process.pid, signal.SIGINT)
        assert process.stderr.read().strip() == "microgoogle: interrupted"


def test_page_split_into_chunks_is_searched_as_one_page(collection, monkeypatch):
    partition_config = PartitionConfig(long_page_bytes=400_000, chunk_bytes=200_000)
    monkeypatch.setattr("indexer.backends.local.segments.PARTITIONING", partition_config)
    log = make_log(12_000, suffix=" ".join(["ok"] * 10))
    text = f"opening words\n\n{log}\n\nThe gearbox failed at noon, and was mended by two. ok"
    collection.index_files({"a.txt": text, "b.txt": "gearbox oil ok"})
    assert len(list(collection.index.load_current_generation().path.glob("whoosh/*.trm"))) > 3
    assert collection.index.check() == []

    last_id = log.splitlines()[-1].split()[0]
    for query in (last_id, f"{last_id[:9]}*", '"failed at noon" opening'):
        assert collection.search_urls(query) == ["a.txt"], query
    assert collection.search_hits("mended")[0]["snippet"].startswith("The gearbox failed at noon")
    explanation = collection.search_hits("ok -oil", explain="true")[0]["explanation"]
    assert explanation[0]["tf"] == 120_001
    assert collection.search_urls("gearbox -mended") == ["b.txt"]


def test_page_that_kills_worker_is_skipped(collection):
    import resource

    def limit_cpu_time():
        resource.setrlimit(resource.RLIMIT_CPU, (4, 5))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    collection.write_files({"huge.txt": make_log(900_000), "small.txt": "apple"})
    arguments = ("index", collection.source_directory, "--index", collection.location)
    result = run_command(*arguments, preexec_fn=limit_cpu_time)
    assert result.returncode == 0
    assert "1 new, 1 skipped" in result.stdout
    assert collection.search_urls("apple") == ["small.txt"]
    assert "too large" in collection.explain_status("site/huge.txt")


def test_store_calls_are_linear_in_number_of_same_named_sources(collection, tmp_path, monkeypatch):
    calls = []

    def record_calls(method):
        def call_method(*arguments):
            calls.append(method.__name__)
            return method(*arguments)

        return call_method

    for name in ("list_sources", "add_source"):
        monkeypatch.setattr(SqliteStore, name, record_calls(getattr(SqliteStore, name)))
    directories = [tmp_path / str(number) / "docs" for number in range(60)]
    for directory in directories:
        directory.mkdir(parents=True)
        (directory / "a.txt").write_text(f"apple {directory.parent.name}")
    collection.update(*directories)
    assert len(collection.search_urls("apple")) == 60
    assert len(calls) < 80


def test_low_soft_limit_on_open_files_is_raised(sample):
    import resource

    def limit_open_files():
        _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (20, hard_limit))

    assert "21 results" in run_command("search", "java", "--index", sample.location, preexec_fn=limit_open_files).stdout
    with (
        run_server("--index", sample.location, preexec_fn=limit_open_files) as url,
        urlopen(f"{url}/api/search?q=java") as response,
    ):
        assert json.load(response)["total"] == 21
