"""Runs and measures commands and loopback servers."""

import http.client
import json
import subprocess
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple
from urllib.parse import urlencode

import psutil

from tests.support.servers import MICROGOOGLE_COMMAND, find_free_port

MEMORY_POLL_SECONDS = 0.05
SERVER_TIMEOUT_SECONDS = 120


class CommandCost(NamedTuple):
    """A command's wall time, and the peak of its processes' summed resident memory."""

    seconds: float
    peak_memory_mb: float


def run_command(command):
    """Run `command`, which must succeed, and return its standard output."""
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def measure_command(command):
    """Run `command`, which must succeed, and return its `CommandCost`."""
    start_time = time.perf_counter()
    peak_memory_mb = 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    while True:
        try:
            exit_code = process.wait(MEMORY_POLL_SECONDS)
            break
        except psutil.TimeoutExpired:
            peak_memory_mb = max(peak_memory_mb, measure_memory_mb(process))
    assert exit_code == 0, command
    return CommandCost(time.perf_counter() - start_time, peak_memory_mb)


def measure_memory_mb(process, *, private_only=False):
    """Return the resident memory of `process` and its descendants, or only their private memory (USS)."""
    total_bytes = 0
    with suppress(psutil.Error):
        for tree_process in [process, *process.children(recursive=True)]:
            with suppress(psutil.Error):
                total_bytes += tree_process.memory_full_info().uss if private_only else tree_process.memory_info().rss
    return total_bytes / 1e6


class Client:
    """One keep-alive connection to the server `process` on a loopback `port`."""

    def __init__(self, port, process=None):
        self.port = port
        self.process = process
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=SERVER_TIMEOUT_SECONDS)

    def request(self, path, body=None, **parameters):
        """GET `path`, or POST `body` to it, and return the response's body. The status must be 200."""
        target = f"{path}?{urlencode(parameters)}" if parameters else path
        self.connection.request("POST" if body else "GET", target, body)
        response = self.connection.getresponse()
        data = response.read()
        assert response.status == 200, (response.status, target, data[:200])
        return data

    def request_json(self, path, body=None, **parameters):
        """Call `request`, and return the decoded JSON."""
        return json.loads(self.request(path, body, **parameters))


@contextmanager
def run_server(command, port, health_path="/healthz", env=None):
    """Run the server `command`, and yield a `Client` once it responds at `health_path`."""
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=env)
    try:
        _wait_for_server(process, port, health_path)
        client = Client(port, process)
        yield client
        client.connection.close()
    finally:
        process.terminate()
        process.wait()


def _wait_for_server(process, port, health_path):
    deadline = time.monotonic() + SERVER_TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            client = Client(port)
            client.request(health_path)
            client.connection.close()
            return
        time.sleep(0.01)
    raise RuntimeError(f"the server on port {port} did not start")


def serve_index(index, *options):
    """Return a context manager that runs `microgoogle serve` on `index`, and yields a `Client`."""
    port = find_free_port()
    return run_server([*MICROGOOGLE_COMMAND, "serve", "--index", index, "--port", port, *options], port)
