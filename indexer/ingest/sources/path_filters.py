"""Applies --include and --exclude to a document, by the chain of files that it came from."""

from collections.abc import Sequence

from indexer.ingest import reasons
from indexer.ingest.reasons import Problem
from indexer.ingest.sources.filesystem import get_relative_path
from indexer.ingest.sources.source import Source


def is_excluded(source: Source, source_paths: Sequence[str]) -> bool:
    """Return whether --exclude matches any of `source_paths`, or any directory or container within one."""
    if not source.options.exclude:
        return False
    return any(source.options.is_excluded(get_relative_path(source, path)) for path in source_paths)


def check_path_filters(source: Source, source_paths: Sequence[str]) -> Problem | None:
    """Return why --include or --exclude drops the document at `source_paths`, or None if it is to be indexed."""
    if is_excluded(source, source_paths):
        return reasons.EXCLUDED
    if not source.options.include:
        return None
    is_included = any(source.options.is_included(get_relative_path(source, path)) for path in source_paths)
    return None if is_included else reasons.NOT_INCLUDED
