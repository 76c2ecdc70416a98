"""Periodic refresh of a served index (`--every`), by running `microgoogle index` in a subprocess."""

import atexit
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from filelock import FileLock
from xxhash import xxh3_64_hexdigest

from app.paths import ensure_cache_directory
from indexer.urls import is_web_url

_CLI_SCRIPT = Path(__file__).resolve().parent.parent / "microgoogle.py"
_STDERR_FILENO = 2
_MAX_LOCK_POLL_SECONDS = 60
_REFRESH_NICENESS = 19  # the lowest CPU priority, so that searches run first


def start_periodic_refresh(location: str, interval_seconds: float) -> None:
    """Start a daemon thread that refreshes the index at `location`, pausing `interval_seconds` between runs."""
    if is_web_url(location):
        lock_path = ensure_cache_directory() / f"refreshing-{xxh3_64_hexdigest(location.encode())}"
    else:
        location = str(Path(location).expanduser().absolute())
        lock_path = Path(location, "refreshing")
    threading.Thread(target=_run_refresh_loop, args=(location, interval_seconds, lock_path), daemon=True).start()


def _run_refresh_loop(location: str, interval_seconds: float, lock_path: Path) -> None:
    """Refresh the index forever. Every worker calls this, and only the one that holds `lock_path` proceeds."""
    time.sleep(interval_seconds)
    with FileLock(lock_path).acquire(poll_interval=min(interval_seconds, _MAX_LOCK_POLL_SECONDS)):
        while True:
            _run_index_command(location)
            time.sleep(interval_seconds)


def _run_index_command(location: str) -> None:
    """Run `microgoogle index` and wait for it. A failed run reports its own error and leaves the index intact."""
    command = [sys.executable, str(_CLI_SCRIPT), "index", "--index", location]
    with subprocess.Popen(command, stdout=_STDERR_FILENO) as process:
        atexit.register(process.terminate)
        if hasattr(os, "setpriority"):
            os.setpriority(os.PRIO_PROCESS, process.pid, _REFRESH_NICENESS)
    atexit.unregister(process.terminate)
