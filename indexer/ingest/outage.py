"""Outage detection: distinguishes a source that is temporarily unavailable from one whose pages have changed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from indexer.errors import SourceUnreachableError
from indexer.ingest.reasons import WARNING_REASONS, Problem, SkipReason, get_reason
from indexer.ingest.store.entries import Entry

ACCESS_DENIED_STATUSES = (401, 403, 407, 451)


@dataclass(frozen=True)
class OutageConfig:
    """The thresholds of outage detection.

    Attributes:
        min_surviving_fraction: An update is an outage if it leaves less than this fraction of the page count.
        min_source_pages: In a source with fewer pages, missing or failing pages count as ordinary deletions.
        min_affected_pages: How many pages must become identical to count as a placeholder page. A small source also
            needs this many pages lost in the same way.
        max_unreached_fraction: If a crawl finds no link to more than this fraction of the previous pages, it requests
            each of them directly.
    """

    min_surviving_fraction: float = 0.5
    min_source_pages: int = 10
    min_affected_pages: int = 3
    max_unreached_fraction: float = 0.5


OUTAGE_CONFIG = OutageConfig()


class _LossType(Enum):
    """How a page was lost. Each value completes the sentence "N pages ..."."""

    ACCESS_DENIED = "are refused"
    IDENTICAL = "have turned into one and the same page"
    FAILED = "fail to load"
    MISSING = "are gone"


class EntryState(NamedTuple):
    """The compact part of an `Entry` that an update holds in memory."""

    change_token_hash: int
    origin: str
    digest_hash: int  # 0 unless the entry is indexed
    problem: Problem | None
    # Set if the page is new, has changed or redirects. It is equal for pages that show the same content.
    content_fingerprint: str = ""

    @property
    def is_stale_copy(self) -> bool:
        """Whether an earlier copy is indexed because the page failed to load."""
        return bool(self.digest_hash and self.problem and self.problem.reason not in WARNING_REASONS)


def compute_short_hash(text: str) -> int:
    """Return a 64-bit hash of `text`, or 0 if it is empty. It takes a third of the memory of the string."""
    return xxh3_64_intdigest(text.encode(errors="surrogatepass")) if text else 0


def get_entry_state(entry: Entry) -> EntryState:
    """Return the state of `entry`, without a content fingerprint."""
    digest_hash = compute_short_hash(entry.digest) if entry.indexed else 0
    return EntryState(compute_short_hash(entry.change_token), entry.origin, digest_hash, entry.problem)


def detect_outage(
    previous_pages: Mapping[str, EntryState], current_states: Mapping[str, EntryState], *, limits_changed: bool
) -> SourceUnreachableError | None:
    """Return an error that describes the outage if the update looks like one, and otherwise None.

    `previous_pages` has the pages that the source had, except those that their owner has since withdrawn.
    `limits_changed` means that the crawl has a new --depth or --max-pages, so missing pages are expected.
    """
    # A page that has only moved to another key is neither lost nor gained.
    moved_digests = {state.digest_hash for key, state in current_states.items() if key not in previous_pages}
    moved_digests &= {state.digest_hash for key, state in previous_pages.items() if key not in current_states}

    keys_by_loss = _find_lost_pages(previous_pages, current_states, moved_digests, limits_changed=limits_changed)
    if len(previous_pages) < OUTAGE_CONFIG.min_source_pages:
        keys_by_loss = {
            loss: keys
            for loss, keys in keys_by_loss.items()
            if loss in (_LossType.ACCESS_DENIED, _LossType.IDENTICAL) and len(keys) >= OUTAGE_CONFIG.min_affected_pages
        }
    lost_count = sum(map(len, keys_by_loss.values()))
    # New pages offset lost ones, since a site redesign may give every page a new URL.
    new_pages = (state for key, state in current_states.items() if state.digest_hash and key not in previous_pages)
    new_page_count = len({state.content_fingerprint for state in new_pages if state.digest_hash not in moved_digests})
    surviving_count = len(previous_pages) - lost_count + new_page_count
    if not lost_count or surviving_count >= OUTAGE_CONFIG.min_surviving_fraction * len(previous_pages):
        return None

    most_frequent_loss = max(keys_by_loss, key=lambda loss: len(keys_by_loss[loss]))
    lost_keys = keys_by_loss[most_frequent_loss]
    example = previous_pages[lost_keys[0]].origin or lost_keys[0]
    example_state = current_states.get(lost_keys[0])
    if example_state and example_state.problem:
        example += f": {example_state.problem}"
    summary = f"{len(lost_keys):,} of its {len(previous_pages):,} pages {most_frequent_loss.value}"
    return SourceUnreachableError(f"{summary} (such as {example})", summary)


def _find_lost_pages(
    previous_pages: Mapping[str, EntryState],
    current_states: Mapping[str, EntryState],
    moved_digests: set[int],
    *,
    limits_changed: bool,
) -> dict[_LossType, list[str]]:
    """Return the keys of the previous pages that the update loses, grouped by how they are lost."""
    placeholder_fingerprints = _find_placeholder_fingerprints(previous_pages, current_states)
    keys_by_loss: dict[_LossType, list[str]] = {}
    for key, previous_state in previous_pages.items():
        state = current_states.get(key)
        problem = state.problem if state else None
        is_placeholder = state is not None and state.content_fingerprint in placeholder_fingerprints
        is_indexed = state is not None and state.digest_hash != 0
        if problem and problem.http_status in ACCESS_DENIED_STATUSES:
            loss = _LossType.ACCESS_DENIED
        elif is_placeholder or get_reason(problem) is SkipReason.SOFT_404:
            loss = _LossType.IDENTICAL
        elif state and state.is_stale_copy and not previous_state.is_stale_copy:
            loss = _LossType.FAILED
        elif not is_indexed and not limits_changed and previous_state.digest_hash not in moved_digests:
            loss = _LossType.MISSING
        else:
            continue
        keys_by_loss.setdefault(loss, []).append(key)
    return keys_by_loss


def _find_placeholder_fingerprints(
    previous_pages: Mapping[str, EntryState], current_states: Mapping[str, EntryState]
) -> set[str]:
    """Return the content fingerprints that several previously different pages now share."""
    # Duplicates of one page are identical without an outage, so each previous body counts once.
    changes = {
        (state.content_fingerprint, previous_pages[key].digest_hash)
        for key, state in current_states.items()
        if state.content_fingerprint and key in previous_pages
    }
    page_counts = Counter(fingerprint for fingerprint, _ in changes)
    return {fingerprint for fingerprint, count in page_counts.items() if count >= OUTAGE_CONFIG.min_affected_pages}
