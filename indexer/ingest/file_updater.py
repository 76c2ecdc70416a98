"""Updates a file source: reads the changed files of a directory, or a single file, into the store."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from indexer.ingest.item_parser import parse_item
from indexer.ingest.numbering_store import PersistentNumberingStore
from indexer.ingest.outage import compute_short_hash
from indexer.ingest.readers import media_types
from indexer.ingest.reasons import Problem, SkipReason
from indexer.ingest.source_updater import SourceUpdater, convert_worker_result
from indexer.ingest.sources.containers import has_member_urls, is_container_name, is_mail_type
from indexer.ingest.sources.filesystem import iter_source_files
from indexer.ingest.sources.path_filters import check_path_filters
from indexer.ingest.sources.source import Item, get_source_paths
from indexer.ingest.sources.unpacker import unpack_containers
from indexer.sequences import DiskBackedList
from indexer.workers import batch_by_cost

# Work is sent to the workers in batches. A file on disk has a cost of 1, and an item in memory a cost by its size.
MAX_BATCH_COST = 24
_IN_MEMORY_BASE_COST = 0.1
_BYTES_PER_COST_UNIT = 40_000


def estimate_parse_cost(item: Item) -> float:
    """Return the batching cost of parsing `item`. An item that may need OCR fills a whole batch."""
    if item.ocr and item.media_type.startswith(("image/", "application/pdf")):
        return MAX_BATCH_COST
    if item.path:
        return 1
    return _IN_MEMORY_BASE_COST + len(item.data) / _BYTES_PER_COST_UNIT


def ingest_files(updater: SourceUpdater) -> None:
    """Record an entry in `updater` for each document of its source, parsing only those that have changed."""
    source = updater.source
    _withdraw_filtered_pages(updater)

    containers: list[Item] = []
    pickled_files = DiskBackedList(bytes)  # MessagePack cannot encode a path that is not valid Unicode
    has_mail = False
    for file in iter_source_files(source):
        has_mail |= is_mail_type(file.media_type)
        if is_container_name(file.path) and not file.media_type:
            containers.append(file)
        else:
            pickled_files.append(pickle.dumps(file))
    document_count = None if containers or has_mail else len(pickled_files)
    updater.progress.start_step(f"Reading {source.label}", document_count)

    previous_member_keys: dict[str, list[str]] = defaultdict(list)  # each file's members in the previous update
    for key, state in updater.previous_states.items():
        if state.origin:
            previous_member_keys[state.origin].append(key)
    numbering_store = PersistentNumberingStore(updater.store, source.label, previous_member_keys)

    file_items = _iter_file_items(updater, map(pickle.loads, pickled_files), previous_member_keys, numbering_store)
    unreadable_keys = _ingest_items(updater, file_items)
    if changed_containers := _select_containers_to_unpack(updater, containers, previous_member_keys):
        used_keys = set(updater.current_states)
        member_items = unpack_containers(changed_containers, used_keys, previous_member_keys, source, numbering_store)
        unreadable_keys |= _ingest_items(updater, member_items)
    _retain_unreadable_members(updater, unreadable_keys)


def _withdraw_filtered_pages(updater: SourceUpdater) -> None:
    """Withdraw the stored pages that --include or --exclude now rejects, even if the source cannot be read."""
    source = updater.source
    if not (source.options.include or source.options.exclude):
        return
    # The pages are withdrawn after the scan, since withdrawing writes to the store.
    problems = {}
    for entry in updater.store.iter_entries(source.label):
        if entry.key in updater.previous_pages:
            source_paths = get_source_paths(entry.key, entry.origin, entry.provenance)
            if problem := check_path_filters(source, source_paths):
                problems[entry.key] = problem
    for key, problem in problems.items():
        updater.withdraw_page(key, problem)


def _select_containers_to_unpack(
    updater: SourceUpdater, containers: list[Item], previous_member_keys: dict[str, list[str]]
) -> list[Item]:
    """Return the `containers` that must be unpacked, and mark the others and their members as unchanged.

    Records and web captures in different files may have the same URL, so if any container has changed, all the
    containers that hold such members are unpacked together.
    """
    changed_keys = {file.key for file in containers if not _is_unchanged(updater, file)}
    removed_keys = set(filter(is_container_name, previous_member_keys)) - {file.key for file in containers}
    has_changes = bool(changed_keys or removed_keys)
    selected_containers = []
    for file in containers:
        keys = [file.key, *previous_member_keys[file.key]]
        if file.key in changed_keys or (has_changes and any(map(has_member_urls, keys))):
            selected_containers.append(file)
        else:
            for key in keys:
                updater.mark_unchanged(key)
    return selected_containers


def _iter_file_items(
    updater: SourceUpdater,
    files: Iterable[Item],
    previous_member_keys: dict[str, list[str]],
    numbering_store: PersistentNumberingStore,
) -> Iterator[Item]:
    """Yield `files`, unpacking those that are mail. Mail files are independent, so only changed ones are opened."""
    for file in files:
        if _is_unchanged(updater, file):
            for key in previous_member_keys.get(file.key, ()):
                updater.mark_unchanged(key)
            yield file
            continue
        if file.path and not file.media_type:
            with suppress(OSError), Path(file.path).open("rb") as stream:
                file.media_type = media_types.detect_media_type_by_content(
                    file.key, stream.read(media_types.SNIFF_BYTES)
                )
        if is_mail_type(file.media_type):
            yield from unpack_containers([file], set(), previous_member_keys, updater.source, numbering_store)
        elif file.path and (problem := check_path_filters(updater.source, file.source_paths)):
            yield Item(file.key, file.change_token, file.origin, problem=problem)
        else:
            yield file


def _is_unchanged(updater: SourceUpdater, item: Item) -> bool:
    state = updater.previous_states.get(item.key)
    if state is None or not item.change_token:
        return False
    return state.change_token_hash == compute_short_hash(item.change_token) and state.origin == item.origin


def _ingest_items(updater: SourceUpdater, items: Iterable[Item]) -> set[str]:
    """Parse and record those of `items` that have changed. Return the keys of the items that could not be read."""
    batches = batch_by_cost(_iter_changed_items(updater, items), estimate_parse_cost, MAX_BATCH_COST)
    timeout_seconds = updater.source.options.get_parse_timeout()
    unreadable_keys = set()
    for item, result in updater.workers.map_batches(parse_item, batches, timeout_seconds):
        updater.record_entry(convert_worker_result(item, result))
        updater.progress.advance()
        if item.failed:
            unreadable_keys.add(item.key)
    return unreadable_keys


def _iter_changed_items(updater: SourceUpdater, items: Iterable[Item]) -> Iterator[Item]:
    """Yield the new and changed `items` with the source's options applied, and mark the others as unchanged."""
    overwritten_keys = set()  # a later item with one of these keys can no longer reuse the stored entry
    for item in items:
        if item.key not in overwritten_keys and _is_unchanged(updater, item):
            updater.mark_unchanged(item.key)
            updater.progress.advance()
        else:
            if item.key in updater.previous_states:
                overwritten_keys.add(item.key)
            yield item.apply_options(updater.source.options)


def _retain_unreadable_members(updater: SourceUpdater, unreadable_keys: set[str]) -> None:
    """Retain, as stale copies, the entries inside the directories and containers with `unreadable_keys`."""
    if not unreadable_keys:
        return
    directory_prefixes = tuple(key for key in unreadable_keys if key.endswith("/"))
    default_problem = Problem(SkipReason.UNREADABLE, "cannot be read")
    for key, state in updater.previous_states.items():
        if key in updater.current_states:
            continue
        file_key = state.origin or key
        if state.origin in unreadable_keys or file_key.startswith(directory_prefixes):
            updater.current_states[key] = state._replace(problem=state.problem or default_problem)
