"""The directory of a local index: the page store, the writer's lock, and the generations.

A generation is built in its own subdirectory, synced to disk, and published by atomically replacing the file CURRENT.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from indexer.errors import IndexUnavailableError, MicroGoogleError
from indexer.ingest.reasons import INDEX_MARKER_FILENAME

_MARKER_TEXT = "This directory is a MicroGoogle index. It holds pickles: trust it as you would trust code.\n"
_GENERATION_PREFIX = "generation-"
_MAX_RETRIES = 9
_INITIAL_RETRY_DELAY_SECONDS = 0.002  # doubles after each attempt

T = TypeVar("T")


class IndexDirectory:
    """The files of the local index at `path`, which need not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.store_path = path / "store.sqlite"
        self._pointer_path = path / "CURRENT"

    def exists(self) -> bool:
        """Return whether the directory has the marker file of an index."""
        return (self.path / INDEX_MARKER_FILENAME).is_file()

    def require_exists(self) -> None:
        """Raise IndexUnavailableError unless the directory is an index."""
        if not self.exists():
            advice = "make one with `microgoogle index DIRECTORY_OR_URL`"
            raise IndexUnavailableError(
                f"there is no index at {self.path}; {advice}", f"there is no index yet; {advice}"
            )

    def read_current_name(self) -> str | None:
        """Return the unvalidated contents of CURRENT, or None if that file is missing."""
        try:
            contents = _retry_on_permission_error(self._pointer_path.read_bytes)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return contents.decode(errors="replace").strip()

    def get_current_generation_path(self) -> Path | None:
        """Return the directory of the current generation, or None if CURRENT is missing or malformed."""
        name = self.read_current_name()
        if name and name.removeprefix(_GENERATION_PREFIX).isdigit():
            return self.path / name
        return None

    @contextmanager
    def lock_for_writing(self, *, wait: bool = False) -> Iterator[None]:
        """Hold the exclusive writer's lock, creating the directory if necessary.

        If another process holds the lock, this blocks if `wait` is true, and otherwise raises MicroGoogleError.
        The operating system releases the lock however the process exits.
        """
        import filelock

        if not self.exists():
            self._create()
        try:
            with filelock.FileLock(self.path / "lock", timeout=-1 if wait else 0):
                yield
        except filelock.Timeout:
            raise MicroGoogleError(f"another build is writing to {self.path}; try again when it ends") from None

    @contextmanager
    def create_generation(self) -> Iterator[Path]:
        """Yield a new, empty generation directory. It is published on normal exit, and deleted on an exception."""
        self.delete_old_generations()
        current_path = self.get_current_generation_path()
        next_number = int(current_path.name.removeprefix(_GENERATION_PREFIX)) + 1 if current_path else 1
        # The timestamp prevents a name from being reused for other contents after the index is deleted and rebuilt.
        now_ms = time.time_ns() // 1_000_000
        generation_path = self.path / f"{_GENERATION_PREFIX}{max(next_number, now_ms)}"
        try:
            generation_path.mkdir()
            yield generation_path
            self._publish_generation(generation_path)
        finally:
            self.delete_old_generations()

    def delete_old_generations(self) -> None:
        """Delete every generation except the current one. A server can still read the files that it has mapped."""
        current_path = self.get_current_generation_path()
        for generation_path in self.path.glob(f"{_GENERATION_PREFIX}*"):
            if generation_path != current_path:
                # Windows cannot delete a mapped file. A later build retries.
                shutil.rmtree(generation_path, ignore_errors=True)

    def get_journal_path(self, model_digest: str) -> Path:
        """Return the path of the embedding journal for the model with `model_digest`."""
        return self.path / f"vectors-{model_digest}.sqlite"

    def delete_journals(self) -> None:
        """Delete the embedding journals of all models."""
        for path in self.path.glob("vectors-*"):
            path.unlink()

    def _create(self) -> None:
        is_non_empty = self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir()))
        # A concurrent process may have written the marker since the caller checked.
        if is_non_empty and not self.exists():
            raise MicroGoogleError(f"{self.path} is not a MicroGoogle index and is not empty; choose another --index")
        self.path.mkdir(parents=True, exist_ok=True)
        (self.path / INDEX_MARKER_FILENAME).write_text(_MARKER_TEXT)

    def _publish_generation(self, generation_path: Path) -> None:
        new_pointer_path = self._pointer_path.with_suffix(".new")
        new_pointer_path.write_text(generation_path.name + "\n")
        for path in (*generation_path.rglob("*"), generation_path, new_pointer_path, self.path):
            _fsync_path(path)
        _retry_on_permission_error(lambda: new_pointer_path.replace(self._pointer_path))
        _fsync_path(self.path)


def _retry_on_permission_error(operation: Callable[[], T]) -> T:
    """Call `operation`, retrying up to _MAX_RETRIES times.

    Windows raises PermissionError when a read of a file overlaps its replacement.
    """
    for attempt in range(_MAX_RETRIES):
        with suppress(PermissionError):
            return operation()
        time.sleep(_INITIAL_RETRY_DELAY_SECONDS * 2**attempt)
    return operation()


def _fsync_path(path: Path) -> None:
    """Flush a file or directory to disk. Windows can sync only files, and only if they are open for writing."""
    is_windows = os.name == "nt"
    if is_windows and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if is_windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
