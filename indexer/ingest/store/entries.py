"""The page store's interface, `Store`, and its record type, `Entry`. Any index can be rebuilt from a store."""

from collections.abc import Iterator, Sequence
from typing import Literal, Protocol

from msgspec import Struct

from indexer.errors import OversizedPage
from indexer.ingest.reasons import Problem, SkipReason
from indexer.ingest.sources.source import Provenance, Source

STORE_FORMAT = 3


class Entry(Struct, rename={"change_token": "stamp", "crawl_id": "crawl", "parser_version": "parser"}):
    """The stored state of one URL or file.

    Fields without a comment are copied from its `Item`. The encoded field names are part of the store format.
    The last three fields are compressed, and loaded only on request.
    """

    key: str
    change_token: str = ""
    origin: str = ""
    address: str = ""
    media_type: str = ""
    digest: str = ""  # the hash under which its body is stored
    redirect: str = ""
    indexed: bool = False  # whether the index should have a page for it
    problem: Problem | None = None  # why it is not indexed, why a stale copy is, or a warning
    failed: bool = False
    crawl_id: float = 0  # the start time of the crawl that last visited it
    parser_version: int = 0  # the PARSER_VERSION that produced `outline` and `text`
    robots: str = ""
    refresh: str = ""
    modified: str = ""
    provenance: Provenance | None = None
    content_fingerprint: str = ""  # only for a page marked noindex, whose text is not stored
    outline: bytes = b""  # an encoded Outline
    text: bytes = b""  # an encoded ParsedText
    body: bytes = b""  # the raw document; set when saving, and read back with `Store.get_body`


# How much of an entry to load: its state alone, also its outline, or also its outline and text.
DetailLevel = Literal["state", "outline", "text"]


def get_staging_label(label: str) -> str:
    """Return the label under which an update stages its changes to a source, until an outage is ruled out."""
    return f"//staged/{label}"


def get_numbering_label(label: str) -> str:
    """Return the label under which a source stores the stable numbers of its messages and rows."""
    return f"//numbering/{label}"


def get_entry_labels(label: str) -> tuple[str, ...]:
    """Return every label under which the source with `label` has entries."""
    return get_staging_label(label), get_numbering_label(label), label


class Store(Protocol):
    """Persistent storage for sources, their entries and the entries' bodies. A source is identified by its label."""

    def list_sources(self) -> list[Source]:
        """Return the sources in the order in which they were added."""

    def add_source(self, source: Source) -> bool:
        """Insert `source` and return True, or return False if its label is in use."""

    def put_source(self, source: Source) -> None:
        """Insert `source`, or replace the source that has its label."""

    def drop_source(self, label: str) -> None:
        """Delete a source, and its entries under all of `get_entry_labels(label)`."""

    def iter_entries(
        self, label: str, detail: DetailLevel = "state", keys: Sequence[str] | None = None
    ) -> Iterator[Entry]:
        """Yield the entries under `label` in key order: those with `keys`, or all if `keys` is None."""

    def get_entry(self, label: str, key: str) -> Entry | None:
        """Return the entry with `key`, including its outline and text, or None if there is none."""

    def save_entries(self, label: str, entries: Sequence[Entry]) -> list[Entry]:
        """Save `entries`, and return the error entries that were saved in place of any that proved too large."""

    def check_size_limit(self, entry: Entry) -> Problem | None:
        """Return a problem if `entry` is too large for this backend, and otherwise None."""

    def delete_entries(self, label: str, keys: Sequence[str]) -> None:
        """Delete the entries with `keys`. Their bodies stay until `delete_orphans` is called."""

    def get_body(self, digest: str) -> bytes | None:
        """Return the raw document with `digest`, or None. Raise DamagedStoreError if it cannot be decompressed."""

    def delete_orphans(self) -> None:
        """Delete the bodies that no entry references. This is safe only once no index references them either."""


def drop_page(store: Store, page: OversizedPage) -> None:
    """Replace the entry of a page that could not be indexed with one that records the reason.

    The new entry has no change token, so the next update retries the page.
    """
    stored_entry = store.get_entry(page.source, page.key) or Entry(page.key)
    problem = Problem(SkipReason.OVER_LIMIT, page.detail)
    store.save_entries(page.source, [Entry(page.key, origin=stored_entry.origin, problem=problem)])
