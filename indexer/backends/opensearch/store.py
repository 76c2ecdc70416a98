"""The page store on OpenSearch, which is the index NAME-store.

Each document has a `kind` and a `key`. The kinds are source, entry, body, table, state and lease.
"""

import io
import tempfile
from base64 import b64decode
from collections.abc import Iterator, Sequence
from dataclasses import fields as dataclass_fields
from itertools import count
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from indexer.backends.base import check_index_format
from indexer.backends.opensearch.client import (
    REQUEST_TIMEOUT_SECONDS,
    Json,
    OpenSearchClient,
    ResourceNotFoundError,
    VersionConflictError,
)
from indexer.backends.opensearch.encoding import compute_id, decompress_field, encode_base64
from indexer.index.array_record import ArrayRecord
from indexer.ingest.reasons import Problem, SkipReason
from indexer.ingest.sources.source import Source
from indexer.ingest.store.entries import DetailLevel, Entry, get_entry_labels, get_staging_label
from indexer.ingest.store.migration import migrate_problem
from indexer.ingest.store.parsed_document import Outline, decode_parsed
from indexer.ingest.summary import Summary

MAX_BODY_BYTES = 64 * 1024 * 1024  # in base64, this fits OpenSearch's default limit of 100 MB for a request
MAX_TEXT_BYTES = 8 * 1024 * 1024  # a page's document, with its terms and spellings, is up to ten times as large
TABLE_CHUNK_BYTES = 2 * 1024 * 1024
STORE_MAPPING = {"dynamic": False, "properties": {name: {"type": "keyword"} for name in ("kind", "source", "key")}}
TOO_LARGE_PROBLEM = Problem(SkipReason.OVER_LIMIT, "too large for one OpenSearch request")

# For each level of detail, the fields to read, and the number of entries to read in one request.
_ENTRY_FIELDS = {"state": ["state"], "outline": ["state", "outline"], "text": ["state", "outline", "text"]}
_ENTRY_BATCH_SIZES = {"state": 2000, "outline": 2000, "text": 200}

Table = TypeVar("Table", bound=ArrayRecord)


class IndexState(msgspec.Struct, rename={"store_hash": "contents", "duplicate_group_count": "copy_group_count"}):
    """The record of the last finished build."""

    format: int
    store_hash: str  # the result of `compute_store_hash`, or empty if the build did not cover the whole store
    summary: Summary
    version: str  # a random id of the build, which prefixes the names of its tables
    duplicate_group_count: int  # of groups with two or more pages


class OpenSearchStore:
    """Implements `Store`, and also holds the build's state, its tables and the leases."""

    def __init__(self, client: OpenSearchClient) -> None:
        self.client = client
        self.index_name = f"{client.index_name}-store"

    def get_document(self, kind: str, *key_parts: str) -> Json | None:
        """Return a document with its metadata, or None if it does not exist."""
        path = self._get_document_path(kind, *key_parts)
        try:
            return self.client.request(
                "GET", path, preference="_primary_first", request_timeout=REQUEST_TIMEOUT_SECONDS
            )
        except ResourceNotFoundError:
            return None

    def put_document(self, kind: str, key: str, fields: Json, **conditions: Any) -> Json:
        """Write a document and return its metadata. Raises VersionConflictError unless `conditions` hold."""
        document = {"kind": kind, "key": key, **fields}
        return self.client.request("PUT", self._get_document_path(kind, key), document, **conditions)

    def delete_document(self, kind: str, key: str, **conditions: Any) -> None:
        """Delete a document. Raises VersionConflictError unless `conditions` hold."""
        self.client.request("DELETE", self._get_document_path(kind, key), **conditions)

    def iter_documents(self, kind: str, *fields: str) -> Iterator[Json]:
        """Return an iterator over the key and the `fields` of every document of `kind`, ordered by key."""
        hits = self.client.scan_index(self.index_name, {"term": {"kind": kind}}, "key", ["key", *fields])
        return (hit["_source"] for hit in hits)

    def delete_documents(self, kind: str, keys: Sequence[str]) -> None:
        """Delete the documents of `kind` that have `keys`."""
        self.client.send_bulk_or_raise(self._build_delete_action(compute_id(kind, key)) for key in keys)

    def list_sources(self) -> list[Source]:
        """Return the sources in the order in which they were added."""
        sources = [msgspec.convert(document["value"], Source) for document in self.iter_documents("source", "value")]
        return sorted(sources, key=lambda source: (source.added_at, source.label))

    def add_source(self, source: Source) -> bool:
        """Add `source` and return True, or return False if its label is in use."""
        try:
            self.put_document("source", source.label, {"value": msgspec.to_builtins(source)}, op_type="create")
        except VersionConflictError:
            return False
        return True

    def put_source(self, source: Source) -> None:
        """Add `source`, or replace the source that has its label."""
        self.put_document("source", source.label, {"value": msgspec.to_builtins(source)})

    def drop_source(self, label: str) -> None:
        """Delete the source `label` and all of its entries."""
        for entry_label in get_entry_labels(label):
            self.delete_entries(entry_label, [entry.key for entry in self.iter_entries(entry_label)])
        self.delete_documents("source", [label])

    def iter_entries(
        self, label: str, detail: DetailLevel = "state", keys: Sequence[str] | None = None
    ) -> Iterator[Entry]:
        """Return an iterator over the entries under `label`, or only those with `keys`, ordered by key."""
        filters: list[Json] = [{"term": {"kind": "entry"}}, {"term": {"source": label}}]
        if keys is not None:
            filters.append({"terms": {"key": keys}})
        query = {"bool": {"filter": filters}}
        hits = self.client.scan_index(self.index_name, query, "key", _ENTRY_FIELDS[detail], _ENTRY_BATCH_SIZES[detail])
        return (_decode_entry(hit["_source"]) for hit in hits)

    def get_entry(self, label: str, key: str) -> Entry | None:
        """Return the entry `key` under `label` with its outline and text, or None if there is none."""
        document = self.get_document("entry", label, key)
        return _decode_entry(document["_source"]) if document else None

    def save_entries(self, label: str, entries: Sequence[Entry]) -> list[Entry]:
        """Save `entries`. Replace any oversized one by an entry with TOO_LARGE_PROBLEM, and return those."""
        # Write the bodies first, so that no entry refers to a body that was rejected.
        oversized_ids = self.client.send_bulk_or_raise(
            self._build_body_action(entry) for entry in entries if entry.body
        )
        rejected = [entry for entry in entries if compute_id("body", entry.digest) in oversized_ids]
        accepted = [entry for entry in entries if compute_id("body", entry.digest) not in oversized_ids]

        oversized_ids = self.client.send_bulk_or_raise(self._build_entry_action(label, entry) for entry in accepted)
        rejected += [entry for entry in accepted if compute_id("entry", label, entry.key) in oversized_ids]

        replacements = [
            Entry(entry.key, entry.change_token, entry.origin, problem=TOO_LARGE_PROBLEM) for entry in rejected
        ]
        self.client.send_bulk_or_raise(self._build_entry_action(label, entry) for entry in replacements)
        return replacements

    def check_size_limit(self, entry: Entry) -> Problem | None:
        """Return TOO_LARGE_PROBLEM if `entry` exceeds MAX_BODY_BYTES or MAX_TEXT_BYTES, and otherwise None."""
        if len(entry.body) > MAX_BODY_BYTES or decode_parsed(entry.outline, Outline).text_bytes > MAX_TEXT_BYTES:
            return TOO_LARGE_PROBLEM
        return None

    def delete_entries(self, label: str, keys: Sequence[str]) -> None:
        """Delete the entries under `label` that have `keys`."""
        self.client.send_bulk_or_raise(self._build_delete_action(compute_id("entry", label, key)) for key in keys)

    def get_body(self, digest: str) -> bytes | None:
        """Return the original bytes of the body `digest`, or None if it is not stored."""
        document = self.get_document("body", digest)
        return decompress_field(document["_source"]["value"]) if document else None

    def delete_orphans(self) -> None:
        """Delete the bodies that no entry refers to."""
        orphan_digests = {document["key"] for document in self.iter_documents("body")}
        for source in self.list_sources():
            for label in (source.label, get_staging_label(source.label)):
                orphan_digests.difference_update(entry.digest for entry in self.iter_entries(label))
        self.delete_documents("body", list(orphan_digests))

    def put_table(self, name: str, table: ArrayRecord) -> None:
        """Store `table`, whose fields must all be arrays, as an .npz file split into numbered chunks.

        The file is streamed from disk. `ArrayRecord.to_bytes` would copy the table, which can be a gigabyte, in memory.
        """
        with tempfile.TemporaryFile() as file:
            np.savez(file, *(getattr(table, field.name) for field in dataclass_fields(table)))
            size_bytes = file.seek(0, io.SEEK_END)
            file.seek(0)
            for chunk_index, offset in enumerate(range(0, size_bytes, TABLE_CHUNK_BYTES)):
                value = encode_base64(file.read(TABLE_CHUNK_BYTES))
                is_last = offset + TABLE_CHUNK_BYTES >= size_bytes
                self.put_document("table", f"{name} {chunk_index}", {"value": value, "is_last": is_last})

    def get_table(self, name: str, table_type: type[Table]) -> Table:
        """Return the table that `put_table` stored as `name`."""
        file = io.BytesIO()
        for chunk_index in count():
            chunk = self.client.request("GET", self._get_document_path("table", f"{name} {chunk_index}"))["_source"]
            file.write(b64decode(chunk["value"]))
            if chunk["is_last"]:
                break
        file.seek(0)
        return table_type(*np.load(file).values())

    def get_state(self) -> IndexState | None:
        """Return the state of the last build, or None if none has finished.

        Raises OutdatedIndexError or NewerFormatError if that build has another format.
        """
        document = self.get_document("state", "current")
        if not document:
            return None
        value = msgspec.json.decode(document["_source"]["value"])
        check_index_format(value["format"])
        return msgspec.convert(value, IndexState)

    def put_state(self, state: IndexState) -> None:
        """Replace the state, which publishes a build to the servers."""
        self.put_document("state", "current", {"value": msgspec.json.encode(state).decode()})

    def _get_document_path(self, kind: str, *key_parts: str) -> str:
        return f"/{self.index_name}/_doc/{compute_id(kind, *key_parts)}"

    def _build_delete_action(self, document_id: str) -> Json:
        return {"_op_type": "delete", "_index": self.index_name, "_id": document_id}

    def _build_body_action(self, entry: Entry) -> Json:
        document = {"kind": "body", "key": entry.digest, "value": encode_base64(entry.body)}
        return {"_index": self.index_name, "_id": compute_id("body", entry.digest), "_source": document}

    def _build_entry_action(self, label: str, entry: Entry) -> Json:
        document = {
            "kind": "entry",
            "source": label,
            "key": entry.key,
            "state": msgspec.to_builtins(replace(entry, outline=b"", text=b"", body=b"")),
            "outline": encode_base64(entry.outline),
            "text": encode_base64(entry.text),
        }
        return {"_index": self.index_name, "_id": compute_id("entry", label, entry.key), "_source": document}


def _decode_entry(document: Json) -> Entry:
    """Return the entry in `document`, whose "state" is keyed by the encoded names of Entry's fields."""
    state = document["state"]
    if isinstance(state["problem"], str):  # store formats 1 and 2
        state["problem"] = msgspec.to_builtins(migrate_problem(state["problem"]))
    entry = msgspec.convert(state, Entry)
    entry.outline = b64decode(document.get("outline", ""))
    entry.text = b64decode(document.get("text", ""))
    return entry
