"""Store maintenance: reparsing stored bodies, verifying them, and salvaging a damaged store."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress

from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from indexer.compression import compress, decompress
from indexer.dates import normalize_date
from indexer.errors import DamagedStoreError, IndexUnavailableError, MicroGoogleError
from indexer.ingest.file_updater import MAX_BATCH_COST, estimate_parse_cost
from indexer.ingest.item_parser import parse_item
from indexer.ingest.outage import get_entry_state
from indexer.ingest.pipeline import ingest_source
from indexer.ingest.readers import PARSER_VERSION
from indexer.ingest.sources.source import Item, Options, Source
from indexer.ingest.store.entries import Entry, Store, get_numbering_label
from indexer.progress import Progress
from indexer.workers import WorkerPool, batch_by_cost

MAX_DAMAGE_MESSAGES = 20
_SAVE_BATCH_SIZE = 200


def reparse_entries(
    store: Store, sources: list[Source], workers: WorkerPool, progress: Progress, *, include_current: bool = False
) -> None:
    """Parse the stored bodies of `sources` again. An entry whose body now fails to parse is left unchanged.

    Entries that already have the current PARSER_VERSION are skipped, unless `include_current` is true.
    """
    for source in sources:
        entries = [
            entry
            for entry in store.iter_entries(source.label)
            if entry.digest and (include_current or entry.parser_version != PARSER_VERSION)
        ]
        if entries:
            progress.start_step(f"Reading the stored pages of {source.label}", len(entries))
        reparsed_entries = _iter_reparsed_entries(store, entries, source.options, workers)
        for batch in batch_by_cost(reparsed_entries, lambda _: 1, _SAVE_BATCH_SIZE):
            store.save_entries(source.label, batch)
            progress.advance(len(batch))


def _iter_reparsed_entries(
    store: Store, entries: list[Entry], options: Options, workers: WorkerPool
) -> Iterator[Entry]:
    """Yield a newly parsed entry for each of `entries` that parses. Bodies are omitted, since they are stored."""
    # A stale copy retains the problem that explains why it is stale.
    stale_copy_problems = {entry.key: entry.problem for entry in entries if get_entry_state(entry).is_stale_copy}
    bodies = ((entry, store.get_body(entry.digest)) for entry in entries)
    items = (_create_item(entry, body, options) for entry, body in bodies if body is not None)
    batches = batch_by_cost(items, estimate_parse_cost, MAX_BATCH_COST)
    for _, result in workers.map_batches(parse_item, batches, options.get_parse_timeout()):
        if isinstance(result, Entry) and not result.failed:
            problem = stale_copy_problems.get(result.key, result.problem) if result.indexed else result.problem
            yield replace(result, body=b"", problem=problem)


def _create_item(entry: Entry, body: bytes, options: Options) -> Item:
    """Reconstruct the item from which `entry` was parsed."""
    # Store format 1 has a crawled page's Last-Modified header only as the second line of its change token.
    modified = entry.modified or normalize_date(entry.change_token.partition("\n")[2])
    return Item(
        entry.key,
        entry.change_token,
        entry.origin,
        entry.address,
        entry.media_type,
        data=body,
        robots=entry.robots,
        refresh=entry.refresh,
        modified=modified,
        ocr=bool(options.ocr),
        date_order=options.date_order,
        provenance=entry.provenance,
    )


def load_verified_body(store: Store, entry: Entry, *, verify_parsed: bool = True) -> bytes | None:
    """Return the body of `entry`: empty if it has none, and None if it is missing or does not match its digest.

    With `verify_parsed`, also return None if the entry's outline or text cannot be decompressed.
    """
    try:
        body = store.get_body(entry.digest) or b""
        if verify_parsed:
            for encoded in (entry.outline, entry.text):
                if encoded:
                    decompress(encoded)
    except DamagedStoreError:
        return None
    if entry.digest and xxh3_128_hexdigest(body) != entry.digest:
        return None
    return body


def find_damaged_bodies(store: Store) -> list[str]:
    """Return an error message for each damaged entry of `store`, up to MAX_DAMAGE_MESSAGES."""
    messages = []
    for source in store.list_sources():
        for entry in store.iter_entries(source.label, "text"):
            if load_verified_body(store, entry) is None:
                messages.append(f"the stored copy of {entry.key} is missing or damaged")
                if len(messages) == MAX_DAMAGE_MESSAGES:
                    return messages
    return messages


def salvage_store(
    open_damaged_store: Callable[[], AbstractContextManager[Store]],
    new_store: Store,
    sources: list[Source],
    workers: WorkerPool,
    progress: Progress,
) -> list[str]:
    """Copy the intact entries of a damaged store to `new_store`, and ingest `sources` again for the others.

    Return a warning for each source that still lacks pages. Raise MicroGoogleError if one is left with none.
    """
    warnings = []
    for source in sources:
        new_store.put_source(source)
        is_complete = False
        with suppress(IndexUnavailableError, ValueError), open_damaged_store() as damaged_store:
            damaged_keys: list[str] = []
            intact_entries = _iter_intact_entries(damaged_store, source, damaged_keys)
            for batch in batch_by_cost(intact_entries, lambda _: 1, _SAVE_BATCH_SIZE):
                new_store.save_entries(source.label, batch)
            is_complete = not damaged_keys
            _copy_intact_numberings(damaged_store, new_store, source)
        reparse_entries(new_store, [source], workers, progress)
        stats = ingest_source(new_store, source, Options(), workers, progress)
        error_message = stats.error_message
        if error_message and not is_complete:
            if not stats.retained_count:
                message = f"the page store is damaged, and {source.location} cannot be read again: {error_message}"
                raise MicroGoogleError(message)
            warnings.append(f"Some pages of {source.location} are missing until it can be read again: {error_message}")
    return warnings


def _iter_intact_entries(store: Store, source: Source, damaged_keys: list[str]) -> Iterator[Entry]:
    """Yield the entries of `source` whose bodies are intact, and append the other keys to `damaged_keys`."""
    for entry in store.iter_entries(source.label, "text"):
        body = load_verified_body(store, entry, verify_parsed=False)
        if body is None:
            damaged_keys.append(entry.key)
        elif entry.digest:
            yield replace(entry, body=compress(body), parser_version=0)  # so that it is parsed again
        else:  # without its change token, a container is unpacked again, which restores any lost member
            yield Entry(entry.key, origin=entry.origin, problem=entry.problem)


def _copy_intact_numberings(damaged_store: Store, new_store: Store, source: Source) -> None:
    label = get_numbering_label(source.label)
    for entry in damaged_store.iter_entries(label, "text"):
        if load_verified_body(damaged_store, entry) is not None:
            new_store.save_entries(label, [entry])
