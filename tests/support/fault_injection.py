"""Runs a command in a process that is killed, or finds the disk full, at a chosen write to the index.

A server process imports the indexer once and forks a child for each command, since a test runs dozens of them.
"""

import errno
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import indexer.backends.base
import indexer.collection
from app.cli import main
from indexer.ingest.store.sqlite import SqliteStore
from indexer.workers import WorkerPool
from tests.support import REPOSITORY_ROOT
from tests.support.in_process_cli import invoke_command

KILL = "kill"
DISK_FULL = "disk full"
_KILLED_EXIT_CODE = 99
_FAULT_MARKER = "fault injected"


class FaultResult(NamedTuple):
    """The outcome of a command. `was_injected` is false if the command ended before the chosen write."""

    was_injected: bool
    returncode: int
    stderr: str


@contextmanager
def start_fault_server():
    """Yield a function `(command, index_directory, fault, step)` that runs `command` and returns a `FaultResult`.

    `fault` is KILL or DISK_FULL, and `step` is the number of the write at which it occurs, starting from 1.
    """
    with subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=REPOSITORY_ROOT,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # A process with threads cannot fork safely.
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:

        def run_with_fault(command, index_directory, fault, step):
            print(json.dumps([command, str(index_directory), fault, step]), file=server.stdin, flush=True)
            return FaultResult(*json.loads(server.stdout.readline()))

        try:
            yield run_with_fault
        finally:
            server.kill()


class _FaultInjector:
    """Counts this process's writes to `index_directory`, and injects `fault` at write number `step`."""

    def __init__(self, index_directory, fault, step):
        self._index_directory = index_directory
        self._fault = fault
        self._remaining_steps = step
        self._has_synced = False

    def install_hooks(self):
        sys.addaudithook(self._handle_audit_event)
        os.fsync = self._handle_fsync
        for name in ("save_entries", "delete_entries", "delete_orphans"):
            setattr(SqliteStore, name, self._wrap_store_method(getattr(SqliteStore, name)))

    def _count_step(self, error=None):
        self._remaining_steps -= 1
        if self._remaining_steps != 0:
            return
        print(_FAULT_MARKER, flush=True)
        if self._fault == KILL:
            os._exit(_KILLED_EXIT_CODE)
        raise error or OSError(errno.ENOSPC, "No space left on device")

    def _get_depth(self, path):
        return path.removeprefix(self._index_directory).count("/")

    def _handle_audit_event(self, event, arguments):
        if event not in ("open", "os.rename", "os.mkdir", "shutil.rmtree"):
            return
        path = str(arguments[0])
        if event == "open":
            is_writable = arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if not is_writable or "lock" in path:
                return
        # Deeper paths are within one part of the index, where all writes are equivalent.
        if self._index_directory in path and self._get_depth(path) < 3:
            self._count_step()

    def _handle_fsync(self, descriptor):
        # Count the first file, and the directories from the generation up. The other calls are equivalent.
        path = str(Path(f"/proc/self/fd/{descriptor}").readlink())
        if not self._has_synced or self._get_depth(path) < 2:
            self._has_synced = True
            self._count_step()

    def _wrap_store_method(self, method):
        error = sqlite3.OperationalError("database or disk is full")
        error.sqlite_errorcode = sqlite3.SQLITE_FULL

        def call_method(*arguments):
            self._count_step(error)
            return method(*arguments)

        return call_method


def _run_in_fork(command, index_directory, fault, step):
    """Return the result of `command` in a child process. An unexpected exception ends the child with a traceback."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        child_pid = os.fork()
        if child_pid == 0:
            os.dup2(stdout.fileno(), sys.stdout.fileno())
            os.dup2(stderr.fileno(), sys.stderr.fileno())
            _FaultInjector(index_directory, fault, step).install_hooks()
            sys.argv = ["microgoogle", command, "--index", index_directory]
            try:
                main()
            except SystemExit as exit_request:
                sys.stderr.flush()
                os._exit(exit_request.code or 0)  # Skips the interpreter's shutdown, which is slow.
        _, wait_status = os.waitpid(child_pid, 0)
        stdout.seek(0)
        stderr.seek(0)
        return FaultResult(_FAULT_MARKER in stdout.read(), os.waitstatus_to_exitcode(wait_status), stderr.read())


def _serve_requests():
    for module in (indexer.collection, indexer.backends.base):
        module.WorkerPool = lambda **_: WorkerPool(use_processes=False)
    os.fsync = lambda descriptor: None
    with tempfile.TemporaryDirectory() as directory:
        page_path = Path(directory, "a.html")
        page_path.write_text("<p>This build imports the modules that the children need.")
        invoke_command("index", page_path, "--index", Path(directory, "index"))
    for line in sys.stdin:
        print(json.dumps(_run_in_fork(*json.loads(line))), flush=True)


if __name__ == "__main__":
    _serve_requests()
