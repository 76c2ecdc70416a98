"""`SourceUpdater`, which applies one update of a source to the page store, and its statistics."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from indexer import limits
from indexer.errors import SourceUnreachableError
from indexer.ingest import reasons
from indexer.ingest.crawler.fingerprints import compute_content_fingerprint
from indexer.ingest.item_parser import create_empty_entry
from indexer.ingest.outage import OUTAGE_CONFIG, EntryState, detect_outage, get_entry_state
from indexer.ingest.reasons import Problem, SkipReason, get_reason
from indexer.ingest.sources.source import Item, Source
from indexer.ingest.store.entries import Entry, Store, get_numbering_label, get_staging_label
from indexer.ingest.store.parsed_document import Outline, ParsedText, decode_parsed
from indexer.progress import Progress
from indexer.workers import TaskFailure, WorkerPool, batch_by_cost

FLUSH_INTERVAL_SECONDS = 0.5
MAX_AMBIGUITY_NOTES = 20
_COMMIT_BATCH_SIZE = 500
_TRUNCATED_KEY_LENGTH = 200


@dataclass
class IngestStats:
    """The page counts and messages of one update of `source`."""

    source: Source
    added_count: int = 0
    changed_count: int = 0
    unchanged_count: int = 0
    removed_count: int = 0
    retained_count: int = 0  # pages that failed to load, whose stale copy stays indexed
    skipped_counts: Counter[Problem] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    error_message: str = ""
    added_keys: set[str] = field(default_factory=set)

    def record_dropped_page(self, key: str, problem: Problem) -> None:
        """Recount the page with `key` as skipped, because it was ingested but could not be indexed."""
        self.skipped_counts[problem] += 1
        if key in self.added_keys:
            self.added_count -= 1
        elif self.changed_count:
            self.changed_count -= 1

    def count_changes(self, previous_pages: Mapping[str, EntryState], current_states: Mapping[str, EntryState]) -> None:
        """Add the differences between `previous_pages` and `current_states` to the counts."""
        for key, state in current_states.items():
            previous_state = previous_pages.get(key)
            if not state.digest_hash:
                if state.problem and state.problem.reason is not SkipReason.AMBIGUOUS:
                    self.skipped_counts[state.problem] += 1
            elif state.is_stale_copy:
                self.retained_count += 1
            elif not previous_state:
                self.added_count += 1
                self.added_keys.add(key)
            elif previous_state.digest_hash != state.digest_hash:
                self.changed_count += 1
            else:
                self.unchanged_count += 1
        self.removed_count += len(previous_pages) - self.retained_count - self.changed_count - self.unchanged_count

    def add_warning_notes(self, states: Mapping[str, EntryState]) -> None:
        """Add notes on the documents in `states` that were ambiguous or only partly read."""
        ambiguities = [
            f"{key}: {state.problem.detail}"
            for key, state in states.items()
            if state.problem and state.problem.reason is SkipReason.AMBIGUOUS
        ]
        self.notes += ambiguities[:MAX_AMBIGUITY_NOTES]
        if len(ambiguities) > MAX_AMBIGUITY_NOTES:
            self.notes.append(f"{len(ambiguities):,} files are ambiguous in all: `microgoogle status --all` lists them")
        reason_counts = Counter(get_reason(state.problem) for state in states.values())
        if partial_count := sum(reason_counts[reason] for reason in reasons.PARTIAL_REASONS):
            self.notes.append(f"{partial_count:,} {reasons.PARTIAL_SUMMARY}: `microgoogle status` says what is missing")
        if scanned_count := reason_counts[SkipReason.PARTIAL_NEEDS_OCR]:
            verb = "have" if scanned_count > 1 else "has"
            self.notes.append(f"{scanned_count:,} of those {verb} scanned pages, which --ocr reads")


def compute_entry_fingerprint(entry: Entry) -> str:
    """Return the content fingerprint of `entry`, which must have its outline and text loaded."""
    title = decode_parsed(entry.outline, Outline).title
    blocks = decode_parsed(entry.text, ParsedText).blocks
    return compute_content_fingerprint(entry.key, title, blocks)


def convert_worker_result(item: Item, result: Entry | TaskFailure) -> Entry:
    """Return `result`, or a failed entry for `item` if its worker crashed or timed out."""
    if isinstance(result, Entry):
        return result
    entry = create_empty_entry(item)
    entry.problem = Problem(SkipReason.UNREADABLE, result.reason)
    entry.failed = True
    # Without a change token the item is retried. A crash may be transient, but a timeout would delay every update.
    entry.change_token = item.change_token if result.timed_out else ""
    return entry


class SourceUpdater:
    """Saves the entries of one update of a source as they arrive.

    If the source already has pages, changes are staged until `commit`, which rejects them if they look like an outage.
    A page that its owner withdraws deliberately is removed immediately.

    Attributes:
        previous_states: The state of each entry before the update, by key.
        previous_pages: The subset of `previous_states` that is indexed and has not been withdrawn since.
        current_states: The state of each entry that the update has seen, by key.
        sends_auth_header: Whether a crawl sends the authentication header from the environment.
    """

    def __init__(
        self, store: Store, source: Source, workers: WorkerPool, progress: Progress, *, sends_auth_header: bool = False
    ) -> None:
        self.store = store
        self.source = source
        self.workers = workers
        self.progress = progress
        self.sends_auth_header = sends_auth_header
        self.stats = IngestStats(source)
        self.previous_states = {entry.key: get_entry_state(entry) for entry in store.iter_entries(source.label)}
        self.previous_pages = {key: state for key, state in self.previous_states.items() if state.digest_hash}
        self.current_states: dict[str, EntryState] = {}
        self._uses_staging = bool(self.previous_pages)
        self._staging_label = get_staging_label(source.label)
        self._staged_keys: set[str] = set()
        # Staged by an update that was interrupted.
        self._orphaned_staged_keys = {entry.key for entry in store.iter_entries(self._staging_label)}
        # Pages that have gained noindex and changed their text too, as a maintenance page would.
        self._deferred_noindex_entries: dict[str, Entry] = {}
        # The entries that are not yet written, by label and key.
        self._write_buffers: dict[str, dict[str, Entry]] = {source.label: {}, self._staging_label: {}}
        self._flushed_at = time.monotonic()

    def get_stored_entry(self, key: str) -> Entry | None:
        """Return the entry that an earlier update stored for `key`, even if that update was interrupted."""
        if key in self._orphaned_staged_keys:
            return self.store.get_entry(self._staging_label, key)
        if key in self.previous_states:
            return self.store.get_entry(self.source.label, key)
        return None

    def mark_unchanged(self, key: str) -> None:
        """Carry the stored entry with `key` over into this update."""
        self.current_states[key] = self.previous_states[key]

    def withdraw_page(self, key: str, problem: Problem) -> None:
        """Remove the page with `key` because of `problem`, whether or not the update is committed."""
        origin = self.previous_states[key].origin
        self._save_entry(Entry(key, origin=origin, problem=problem))
        self.previous_states[key] = EntryState(change_token_hash=0, origin=origin, digest_hash=0, problem=problem)

    def record_entry(self, entry: Entry) -> Entry:
        """Save `entry` and return what was saved, which is the previous copy if `entry` failed to load."""
        entry = self._enforce_limits(entry)
        if entry.failed and entry.key in self.previous_states:
            entry = self._fall_back_to_previous_copy(entry)
        state = get_entry_state(entry)
        previous_state = self.previous_pages.get(entry.key)
        has_same_body = previous_state is not None and previous_state.digest_hash == state.digest_hash
        if previous_state and entry.content_fingerprint and not self._has_same_text(entry):
            self._deferred_noindex_entries[entry.key] = entry
            state = state._replace(content_fingerprint=entry.content_fingerprint)
        elif self._uses_staging and entry.redirect:
            state = state._replace(content_fingerprint=entry.redirect.partition("?")[0])
        elif self._uses_staging and state.digest_hash and not has_same_body:
            state = state._replace(content_fingerprint=compute_entry_fingerprint(entry))
        self.current_states[entry.key] = state
        self._save_entry(entry)
        return entry

    def withdraw_distinct_noindex_pages(self) -> None:
        """Withdraw the suspect noindex pages, except those that have all become the same placeholder page."""
        entries = list(self._deferred_noindex_entries.values())
        # Pages that were duplicates of each other are identical without an outage, so each group counts once.
        changes = {(entry.content_fingerprint, self.previous_pages[entry.key].digest_hash) for entry in entries}
        page_counts = Counter(fingerprint for fingerprint, _ in changes)
        min_placeholder_count = max(2, min(OUTAGE_CONFIG.min_affected_pages, len(self.previous_pages)))
        for entry in entries:
            if page_counts[entry.content_fingerprint] < min_placeholder_count:
                del self._deferred_noindex_entries[entry.key]
                self._save_entry(entry)

    def flush(self) -> None:
        """Write the buffered entries to the store."""
        for label, entries in self._write_buffers.items():
            if entries:
                for replacement in self.store.save_entries(label, list(entries.values())):
                    self.current_states[replacement.key] = get_entry_state(replacement)
                entries.clear()
        self._flushed_at = time.monotonic()

    def commit(self, *, force: bool, limits_changed: bool) -> None:
        """Apply the staged changes, delete the entries that the update did not see, and fill in `stats`.

        Raise SourceUnreachableError if there is nothing to index, or if the update looks like an outage and `force` is
        false. `limits_changed` is passed to `detect_outage`.
        """
        self.withdraw_distinct_noindex_pages()
        self.flush()
        self._validate_update(force=force, limits_changed=limits_changed)
        self._delete_unseen_entries()
        # Containers are applied last, since a container's change token marks all its members as up to date.
        container_keys = {state.origin for state in self.current_states.values()} & self._staged_keys
        self._apply_staged_entries(self._staged_keys - container_keys)
        self._apply_staged_entries(container_keys)
        self.stats.count_changes(self.previous_pages, self.current_states)
        self.stats.add_warning_notes(self.current_states)

    def clear_staged_entries(self) -> None:
        """Flush, and then delete every entry under the staging label."""
        self.flush()
        if self._uses_staging or self._orphaned_staged_keys:
            keys = [entry.key for entry in self.store.iter_entries(self._staging_label)]
            self.store.delete_entries(self._staging_label, keys)

    def _enforce_limits(self, entry: Entry) -> Entry:
        """Return `entry`, or an error entry if its URL or its content is too large."""
        if len(entry.key) > limits.MAX_URL_LENGTH:
            message = f"its URL is longer than {limits.MAX_URL_LENGTH:,} characters"
            return Entry(f"{entry.key[:_TRUNCATED_KEY_LENGTH]}…", problem=Problem(SkipReason.OVER_LIMIT, message))
        if entry.digest and (problem := self.store.check_size_limit(entry)):
            return Entry(entry.key, entry.change_token, entry.origin, problem=problem)
        return entry

    def _fall_back_to_previous_copy(self, failed_entry: Entry) -> Entry:
        """Return the stored entry to retain in place of `failed_entry`, or `failed_entry` if there is no usable one."""
        self.flush()
        previous_entry = self.store.get_entry(self.source.label, failed_entry.key)
        # A redirect or a noindex page is retained too, since its links may be the only path to other pages.
        if not previous_entry or previous_entry.failed or not (previous_entry.outline or previous_entry.redirect):
            return failed_entry
        if previous_entry.indexed:
            previous_entry.change_token = failed_entry.change_token
            previous_entry.problem = failed_entry.problem
        previous_entry.crawl_id = 0  # so that a resumed crawl fetches it again
        return previous_entry

    def _has_same_text(self, noindex_entry: Entry) -> bool:
        """Return whether `noindex_entry` has the same content fingerprint as the indexed copy of its page."""
        stored_entry = self.store.get_entry(self.source.label, noindex_entry.key)
        if not (stored_entry and stored_entry.indexed):
            return False
        return compute_entry_fingerprint(stored_entry) == noindex_entry.content_fingerprint

    def _save_entry(self, entry: Entry) -> None:
        """Buffer `entry` for writing. It is staged unless it withdraws a page or leaves it unchanged."""
        state = get_entry_state(entry)
        previous_state = self.previous_pages.get(entry.key)
        is_deferred = self._deferred_noindex_entries.get(entry.key) is entry
        is_withdrawal = get_reason(entry.problem) in reasons.WITHDRAWAL_REASONS and not is_deferred
        is_unchanged = (
            previous_state is not None
            and previous_state.digest_hash == state.digest_hash
            and previous_state.problem == state.problem
        )
        if is_withdrawal and previous_state:
            self._deferred_noindex_entries.pop(entry.key, None)
            del self.previous_pages[entry.key]
            self.stats.removed_count += 1
        if self._uses_staging and not (is_withdrawal or is_unchanged):
            label = self._staging_label
            self._staged_keys.add(entry.key)
            if previous_state and entry.outline and decode_parsed(entry.outline, Outline).no_archive:
                self._set_noarchive_on_previous_copy(entry.key)
        else:
            label = self.source.label
            self._staged_keys.discard(entry.key)
        self._write_buffers[label][entry.key] = entry
        if time.monotonic() - self._flushed_at > FLUSH_INTERVAL_SECONDS:
            self.flush()

    def _set_noarchive_on_previous_copy(self, key: str) -> None:
        """Apply `noarchive` to the stored page with `key`, which stays in use if the update is rejected."""
        if previous_entry := self.store.get_entry(self.source.label, key):
            previous_entry.robots = f"noarchive,{previous_entry.robots.removeprefix('noarchive,')}"
            previous_entry.parser_version = 0  # so that it is parsed again, with that directive
            self._write_buffers[self.source.label][key] = previous_entry

    def _validate_update(self, *, force: bool, limits_changed: bool) -> None:
        """Raise SourceUnreachableError if the update must be rejected. See `commit` for the conditions."""
        has_fresh_pages = any(state.digest_hash and not state.is_stale_copy for state in self.current_states.values())
        if not (has_fresh_pages or self.previous_pages or self.stats.removed_count):
            raise self._create_empty_source_error()
        if force or not self.previous_pages:
            return
        error = detect_outage(self.previous_pages, self.current_states, limits_changed=limits_changed)
        if error is None and not has_fresh_pages:
            error = self._create_empty_source_error()
        if error is not None:
            message = f"{error}, so the update is held back; `microgoogle index --force` accepts it"
            raise SourceUnreachableError(message, error.public_message)

    def _create_empty_source_error(self) -> SourceUnreachableError:
        """Return the error for an update without pages. It quotes one problem, preferably not a redirect."""
        problems = [(key, state.problem) for key, state in self.current_states.items() if state.problem]
        if not problems:
            return SourceUnreachableError("nothing to index: it is empty")
        non_redirects = ((key, problem) for key, problem in problems if problem.reason is not SkipReason.REDIRECT)
        key, problem = next(non_redirects, problems[0])
        suffix = f"; and {len(problems) - 1} more" if len(problems) > 1 else ""
        return SourceUnreachableError(f"nothing to index ({key}: {problem}{suffix})", "nothing to index")

    def _delete_unseen_entries(self) -> None:
        """Delete the entries, and the numberings of containers, that this update has not seen."""
        unseen_keys = [key for key in self.previous_states if key not in self.current_states]
        self.store.delete_entries(self.source.label, unseen_keys)
        numbering_label = get_numbering_label(self.source.label)
        container_keys = [entry.key for entry in self.store.iter_entries(numbering_label)]
        self.store.delete_entries(numbering_label, [key for key in container_keys if key not in self.current_states])

    def _apply_staged_entries(self, keys: set[str]) -> None:
        """Copy the staged entries with `keys` to the source's label."""
        if not keys:
            return
        entries = (entry for entry in self.store.iter_entries(self._staging_label, "text") if entry.key in keys)
        for batch in batch_by_cost(entries, lambda _: 1, _COMMIT_BATCH_SIZE):
            self.store.save_entries(self.source.label, batch)
