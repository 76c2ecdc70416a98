"""Integrity checks of a local index. Each returns one line for each problem that it finds."""

from pathlib import Path

from indexer.backends.local.directory import IndexDirectory
from indexer.backends.local.generation import iter_whoosh_term_counts
from indexer.backends.local.manifest import Manifest, compute_checksum, get_segment_path, read_manifest
from indexer.errors import DamagedIndexError, IndexUnavailableError, NewerFormatError
from indexer.index.segment import TermCounts
from indexer.ingest.recovery import find_damaged_bodies
from indexer.ingest.store.sqlite import open_store
from indexer.progress import Progress


def check_generation(directory: IndexDirectory, progress: Progress) -> list[str]:
    """Verify the current generation's checksums, and then its term counts against the Whoosh index."""
    generation_path = directory.get_current_generation_path()
    if generation_path is None:
        return ["CURRENT is missing or damaged, or the first build did not finish"]
    try:
        manifest = read_manifest(generation_path)
    except NewerFormatError:
        raise
    except IndexUnavailableError as error:
        return [_describe_error(error)]
    problems = _check_files(generation_path, manifest, progress)
    if problems:
        # Whoosh's files contain pickles, so damaged ones must not be opened.
        return problems
    return _check_term_counts(generation_path, manifest, progress)


def check_store(directory: IndexDirectory, progress: Progress) -> list[str]:
    """Verify the page store's database and its stored bodies."""
    progress.start_step("Checking the page store")
    try:
        with open_store(directory.store_path) as store:
            store.verify_integrity()
            return find_damaged_bodies(store)
    except NewerFormatError:
        raise
    except IndexUnavailableError as error:
        return [_describe_error(error)]


def _check_files(generation_path: Path, manifest: Manifest, progress: Progress) -> list[str]:
    progress.start_step("Checking files", len(manifest.files))
    problems = []
    for name, expected in manifest.files.items():
        path = generation_path / name
        if path.is_file():
            actual = compute_checksum(path)
            if actual.size_bytes < expected.size_bytes:
                problems.append(f"{name} is truncated")
            elif actual != expected:
                problems.append(f"{name} is damaged")
        else:
            problems.append(f"{name} is missing")
        progress.advance()
    return problems


def _check_term_counts(generation_path: Path, manifest: Manifest, progress: Progress) -> list[str]:
    progress.start_step("Comparing the term counts with Whoosh", len(manifest.segments))
    for name, whoosh_counts in iter_whoosh_term_counts(generation_path, manifest):
        stored_counts = TermCounts.load(get_segment_path(generation_path, name) / "term_counts")
        if not whoosh_counts.equals(stored_counts):
            return ["the ranker's counts do not agree with the Whoosh index"]
        progress.advance()
    return []


def _describe_error(error: IndexUnavailableError) -> str:
    """Return the message of `error`, without the advice to run `check`."""
    return error.damage if isinstance(error, DamagedIndexError) else str(error)
