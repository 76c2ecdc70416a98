"""Progress reporting on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from app.cli.output import sanitize_text
from indexer.backends.base import Index
from indexer.collection import open_index
from indexer.progress import Progress

if TYPE_CHECKING:
    import rich.progress

    from indexer.analysis.encoder import Encoder

_REPORT_INTERVAL_SECONDS = 10


class ConsoleProgress(Progress):
    """Shows a transient progress bar on a terminal. Otherwise it prints a line periodically during a long step."""

    def __init__(self) -> None:
        self._bar: rich.progress.Progress | None = None
        self._step = ""
        self._total: int | None = None
        self._completed_count = 0
        self._last_report_time = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._remove_bar()

    def show_message(self, line: str) -> None:
        """Print `line`, above the bar if there is one."""
        print(sanitize_text(line), file=sys.stderr)

    def start_step(self, step: str, total: int | None = None) -> None:
        """End the current step, and start one named `step` that has `total` items, if that number is known."""
        self._remove_bar()
        self._step = sanitize_text(step)
        self._total = total
        self._completed_count = 0
        self._last_report_time = time.monotonic()
        if sys.stderr.isatty():
            self._show_bar()

    def advance(self, count: int = 1) -> None:
        """Record that `count` more items of the current step are complete."""
        self._completed_count += count
        if self._bar:
            self._bar.advance(self._bar.task_ids[0], count)
        elif time.monotonic() - self._last_report_time > _REPORT_INTERVAL_SECONDS:
            self._last_report_time = time.monotonic()
            total_suffix = f" of {self._total:,}" if self._total else ""
            self.show_message(f"{self._step}: {self._completed_count:,}{total_suffix}")

    def _show_bar(self) -> None:
        from rich import console, progress

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._bar.add_task(self._step, total=self._total)
        self._bar.start()

    def _remove_bar(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None


def fetch_encoder_with_progress(name: str) -> "Encoder | None":
    """Return the embedding model `name`, or None if it is unavailable. A download or a failure is reported."""
    from indexer.analysis import model_loader

    return model_loader.fetch_encoder(name, ConsoleProgress().show_message)


@contextmanager
def open_index_with_progress(location: str, fields: str = "") -> Iterator[Index]:
    """Yield the index at `location`. Its operations, including a format upgrade, report progress within the block."""
    with ConsoleProgress() as progress:
        yield open_index(location, fields, progress)
