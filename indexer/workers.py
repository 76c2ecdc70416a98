"""A process pool with per-task timeouts, in which a task that hangs or crashes does not affect the others.

Tasks are sent in batches, to amortize the cost of the pipe. A worker publishes the index of its current task in shared
memory. The parent uses that index to time each task, and to run the rest of the batch again when the worker dies.
`concurrent.futures.ProcessPoolExecutor` cannot stop one task, and fails all of them when one process dies.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import Any, Self, TypeVar

from indexer.errors import MicroGoogleError
from indexer.limits import MAX_PARSER_MEMORY_BYTES

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_WORKERS = 8
WORKER_KILLED_MESSAGE = "a worker process was killed while indexing; the machine may be out of memory"
_MAX_PENDING_BATCHES_PER_WORKER = 3
_POLL_INTERVAL_SECONDS = 0.2


@dataclass(frozen=True)
class TaskFailure:
    """The result of a task that timed out, or whose process died."""

    reason: str  # a message for the user
    timed_out: bool = False


def get_cpu_count() -> int:
    """Return the number of CPUs that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def batch_by_cost(items: Iterable[Task], get_cost: Callable[[Task], float], budget: float) -> Iterator[list[Task]]:
    """Yield consecutive `items` in batches. A batch ends with the item that brings its total cost up to `budget`."""
    batch: list[Task] = []
    batch_cost = 0.0
    for item in items:
        batch.append(item)
        batch_cost += get_cost(item)
        if batch_cost >= budget:
            yield batch
            batch = []
            batch_cost = 0.0
    if batch:
        yield batch


class WorkerPool:
    """A pool of worker processes, each supervised by one thread and started lazily for its first batch.

    If `use_processes` is false, tasks run on one thread of this process, with no timeout and no memory limit.
    """

    def __init__(self, *, use_processes: bool = True) -> None:
        self._use_processes = use_processes
        self.worker_count = min(get_cpu_count(), MAX_WORKERS) if use_processes else 1
        self._executor = ThreadPoolExecutor(self.worker_count)
        self._workers_by_thread: dict[int, _Worker] = {}
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        self._executor.shutdown(wait=False, cancel_futures=True)
        # Killing the processes unblocks the threads that wait for their results.
        for worker in list(self._workers_by_thread.values()):
            worker.process.kill()
        self._executor.shutdown()
        self.stop_processes()

    def stop_processes(self) -> None:
        """Stop every process to release its memory. No task may be running. Later tasks start new processes."""
        while self._workers_by_thread:
            _, worker = self._workers_by_thread.popitem()
            worker.stop()

    @contextmanager
    def restart_processes(self, next_function: Callable[[Any], Any]) -> Iterator[None]:
        """Replace the idle processes with new ones, which import `next_function` while the `with` block runs."""
        process_count = len(self._workers_by_thread)
        self.stop_processes()
        # The task does nothing, but unpickling its argument imports the module of `next_function`.
        warmup_futures = [self.submit(callable, [next_function]) for _ in range(process_count)]
        yield
        wait(warmup_futures)

    def submit(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], timeout_seconds: float | None = None
    ) -> Future[list[Result | TaskFailure]]:
        """Schedule `function` on each of a batch of `tasks`, and return a future of their results in order.

        `timeout_seconds` applies to each task. It marks the tasks as parsing untrusted documents, so it also limits
        the process to MAX_PARSER_MEMORY_BYTES. If `function` raises an exception, so does the future.
        """
        return self._executor.submit(self._run_batch, function, tasks, timeout_seconds)

    def map_batches(
        self,
        function: Callable[[Task], Result],
        batches: Iterable[Sequence[Task]],
        timeout_seconds: float | None = None,
    ) -> Iterator[tuple[Task, Result | TaskFailure]]:
        """Submit each batch, and yield `(task, result)` pairs in order. Only a few batches are in memory at once."""
        pending_batches: deque[tuple[Sequence[Task], Future[list[Result | TaskFailure]]]] = deque()
        for batch in batches:
            pending_batches.append((batch, self.submit(function, batch, timeout_seconds)))
            if len(pending_batches) > _MAX_PENDING_BATCHES_PER_WORKER * self.worker_count:
                tasks, future = pending_batches.popleft()
                yield from zip(tasks, future.result(), strict=True)
        for tasks, future in pending_batches:
            yield from zip(tasks, future.result(), strict=True)

    def map_tasks(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[tuple[Task, Result]]:
        """Yield `(task, result)` pairs for large tasks, one per batch. Raise MicroGoogleError if a process dies."""
        batches = ([task] for task in tasks)
        for task, result in self.map_batches(function, batches):
            if isinstance(result, TaskFailure):
                raise MicroGoogleError(WORKER_KILLED_MESSAGE)
            yield task, result

    def _run_batch(
        self, function: Callable[[Any], Any], tasks: Sequence[Any], timeout_seconds: float | None
    ) -> list[Any]:
        """Run `tasks` in the current thread's worker. If one task fails, run the others again in a new worker."""
        if not tasks or self._is_closed:
            return []
        if not self._use_processes:
            return list(map(function, tasks))
        thread_id = threading.get_ident()
        worker = self._workers_by_thread.get(thread_id)
        if worker is None:
            worker = _Worker()
            self._workers_by_thread[thread_id] = worker
        outcome = worker.run_batch(function, tasks, timeout_seconds)
        if isinstance(outcome, Exception):
            raise outcome
        if isinstance(outcome, list):
            return outcome

        self._workers_by_thread.pop(thread_id).stop()
        failed_task_index = worker.task_index.value
        earlier_results = self._run_batch(function, tasks[:failed_task_index], timeout_seconds)
        later_results = self._run_batch(function, tasks[failed_task_index + 1 :], timeout_seconds)
        return [*earlier_results, outcome, *later_results]


class _Worker:
    """The parent's handle on one worker process."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.task_index = context.RawValue("i", 0)  # shared memory: the index of the running task in its batch
        self.connection, child_connection = context.Pipe()
        self.process = context.Process(target=_run_worker_loop, args=(child_connection, self.task_index), daemon=True)
        _block_sigint()
        self.process.start()
        child_connection.close()

    def run_batch(
        self, function: Callable[[Any], Any], tasks: Sequence[Any], timeout_seconds: float | None
    ) -> list[Any] | Exception | TaskFailure:
        """Return the results of `tasks`, the exception that one raised, or the failure of the one at `task_index`."""
        self.task_index.value = 0
        has_memory_limit = timeout_seconds is not None
        try:
            self.connection.send((function, tasks, has_memory_limit))
            timed_task_index = 0
            start_time = time.monotonic()
            while not self.connection.poll(_POLL_INTERVAL_SECONDS):
                if self.task_index.value != timed_task_index:
                    timed_task_index = self.task_index.value
                    start_time = time.monotonic()
                elif timeout_seconds and time.monotonic() - start_time > timeout_seconds:
                    return TaskFailure(f"took longer than the {timeout_seconds:g} s limit to read", timed_out=True)
            outcome: list[Any] | Exception = self.connection.recv()
        except (EOFError, OSError):
            return TaskFailure("crashed its reader, or ran out of memory")
        return outcome

    def stop(self) -> None:
        """Kill the process, and wait for it to exit."""
        self.process.kill()
        self.process.join()
        self.connection.close()


def _block_sigint() -> None:
    """Block SIGINT in this thread. A child inherits the mask, so Ctrl-C cannot interrupt it while it starts."""
    if sys.platform != "win32":
        resource_tracker.ensure_running()  # Starting the tracker later would unblock the signal.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _run_worker_loop(connection: Any, task_index: Any) -> None:
    """Run batches from `connection` until the pipe closes or memory runs out. This is a worker's main function."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    try:
        while True:
            function, tasks, has_memory_limit = connection.recv()
            outcome: Any = []
            try:
                with _limit_memory() if has_memory_limit else nullcontext():
                    for index, task in enumerate(tasks):
                        task_index.value = index
                        outcome.append(function(task))
            except MemoryError:
                return
            except Exception as error:
                error.add_note(traceback.format_exc())  # Pickling drops the traceback.
                outcome = error
            connection.send(outcome)
            del tasks, outcome  # Release their memory while waiting for the next batch.
    except (EOFError, OSError):
        return


@contextmanager
def _limit_memory() -> Iterator[None]:
    """On Linux, limit the data segment, so that a huge document fails before the OOM killer ends another process."""
    if sys.platform != "linux":
        yield
        return
    import resource

    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
    # No limit is reported as -1.
    new_limit = min(soft_limit, MAX_PARSER_MEMORY_BYTES) if soft_limit > 0 else MAX_PARSER_MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (new_limit, hard_limit))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft_limit, hard_limit))
