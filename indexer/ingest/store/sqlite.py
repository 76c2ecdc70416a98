"""The implementation of the page store as one SQLite file."""

import shutil
import sqlite3
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import astuple

from indexer.errors import DamagedIndexError, DamagedStoreError, IndexUnavailableError, NewerFormatError
from indexer.ingest.reasons import Problem
from indexer.ingest.sources.source import Provenance, Source
from indexer.ingest.store.bodies import PACKED_COLUMNS, BodyStore
from indexer.ingest.store.entries import STORE_FORMAT, DetailLevel, Entry, get_entry_labels
from indexer.ingest.store.migration import migrate_problem

# "salvage" is read access that tolerates text which is not valid UTF-8.
AccessMode = Literal["read", "write", "create", "salvage"]

_BUSY_TIMEOUT_SECONDS = 60
_SCHEMA = f"""
PRAGMA page_size = 1024; -- a compressed document wastes less of its last page
BEGIN;
CREATE TABLE sources (label TEXT PRIMARY KEY, added REAL, source BLOB);
CREATE TABLE entries (
    source TEXT, key TEXT, stamp TEXT, origin TEXT, address TEXT, media_type TEXT, digest TEXT, redirect TEXT,
    "indexed" INTEGER, problem TEXT, failed INTEGER, crawl REAL, parser INTEGER, outline BLOB, text BLOB,
    robots TEXT, refresh TEXT, modified TEXT, provenance BLOB, content_fingerprint TEXT, PRIMARY KEY (source, key)
);
CREATE TABLE bodies (digest TEXT PRIMARY KEY, body BLOB);
CREATE TABLE packed {PACKED_COLUMNS};
PRAGMA user_version = {STORE_FORMAT};
COMMIT;
"""
_COLUMNS_ADDED_BY_FORMAT = {2: ("robots", "refresh", "modified"), 3: ("provenance", "content_fingerprint")}

# A column has the encoded name of its field of Entry. The last field, `body`, is in the BodyStore.
_COLUMNS = [f'"{name}"' for name in Entry.__struct_encode_fields__[:-1]]
_COLUMNS_BY_DETAIL = {
    "state": ", ".join(_COLUMNS[:-2]),
    "outline": ", ".join(_COLUMNS[:-1]),
    "text": ", ".join(_COLUMNS),
}
_PROBLEM_COLUMN_INDEX = Entry.__struct_encode_fields__.index("problem")
_PROVENANCE_COLUMN_INDEX = Entry.__struct_encode_fields__.index("provenance")

# The errors that SQLite raises when it finds a hot journal and lacks the permission to roll it back.
_ROLLBACK_ERROR_NAMES = (
    "SQLITE_READONLY_ROLLBACK",
    "SQLITE_READONLY_DIRECTORY",
    "SQLITE_IOERR_DELETE",
    "SQLITE_CANTOPEN",
)
_PRIMARY_ERROR_CODE_MASK = 0xFF
_recovered_copy_lock = threading.Lock()


@contextmanager
def open_store(path: Path, access: AccessMode = "read") -> Iterator["SqliteStore"]:
    """Open the store at `path`, and translate SQLite errors into DamagedStoreError or IndexUnavailableError."""
    if access != "create" and not path.is_file():
        raise DamagedIndexError("the page store is missing")
    try:
        # The default rollback journal keeps the store in one file, which a read-only server can open.
        with closing(sqlite3.connect(path, timeout=_BUSY_TIMEOUT_SECONDS)) as connection:
            yield _open_or_recover_store(connection, path, access)
    except msgspec.DecodeError as error:
        raise DamagedStoreError from error
    except sqlite3.DatabaseError as error:
        # Invalid UTF-8 is detected by Python, so that error has no SQLite error code.
        error_code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & _PRIMARY_ERROR_CODE_MASK
        if error_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise DamagedStoreError from error
        raise IndexUnavailableError(f"the page store cannot be used: {error}") from error


def _open_or_recover_store(connection: sqlite3.Connection, path: Path, access: AccessMode) -> "SqliteStore":
    """Return a store on `connection`, or on a recovered copy if a reader cannot roll back the journal."""
    try:
        store = SqliteStore(connection, access)
    except sqlite3.OperationalError as error:
        journal_path = Path(f"{path}-journal")
        if access != "read" or error.sqlite_errorname not in _ROLLBACK_ERROR_NAMES or not journal_path.exists():
            raise
        with _recovered_copy_lock:
            return _open_recovered_copy(path, journal_path.stat().st_mtime_ns)
    _open_recovered_copy.cache_clear()
    return store


@lru_cache(1)
def _open_recovered_copy(path: Path, _journal_mtime_ns: int) -> "SqliteStore":
    """Open a temporary copy of the store in which its journal is rolled back.

    A killed build leaves an unfinished transaction, which only a process with write permission can roll back in
    place. `_journal_mtime_ns` serves only as part of the cache key.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        for name in (f"{path.name}-journal", path.name):
            shutil.copyfile(path.with_name(name), Path(directory, name))
        # The open connection outlives the unlinked file, so no copy is ever left on disk.
        connection = sqlite3.connect(Path(directory, path.name), check_same_thread=False)
        store = SqliteStore(connection, "read")
        weakref.finalize(store, connection.close)
        return store


def _encode_row(entry: Entry) -> list[Any]:
    """Return the values of `_COLUMNS` for `entry`."""
    row = list(astuple(entry)[:-1])
    row[_PROBLEM_COLUMN_INDEX] = msgspec.msgpack.encode(entry.problem) if entry.problem else ""
    row[_PROVENANCE_COLUMN_INDEX] = msgspec.msgpack.encode(entry.provenance) if entry.provenance else ""
    return row


def _decode_row(row: tuple[Any, ...]) -> Entry:
    """Return the entry in `row`. Its problem is a MessagePack blob, or text in store formats 1 and 2."""
    entry = Entry(*row)
    problem = row[_PROBLEM_COLUMN_INDEX]
    if isinstance(problem, bytes):
        entry.problem = msgspec.msgpack.decode(problem, type=Problem)
    else:
        entry.problem = migrate_problem(problem)
    provenance = row[_PROVENANCE_COLUMN_INDEX]
    entry.provenance = msgspec.msgpack.decode(provenance, type=Provenance) if provenance else None
    return entry


class SqliteStore:
    """A `Store` on an SQLite connection. Use `open_store` to get one."""

    def __init__(self, connection: sqlite3.Connection, access: AccessMode) -> None:
        self._connection = connection
        self._bodies = BodyStore(connection)
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > STORE_FORMAT:
            raise NewerFormatError("the page store", version)
        if not version:
            if access != "create":
                raise DamagedStoreError
            connection.executescript(_SCHEMA)
        elif version < STORE_FORMAT:
            self._migrate_schema(version, in_place=access in ("write", "create"))
        if access == "salvage":
            connection.text_factory = lambda data: data.decode(errors="replace")
        # Overwrite deleted content, which would otherwise stay in the file's free pages.
        connection.execute("PRAGMA secure_delete = ON")

    def _migrate_schema(self, version: int, *, in_place: bool) -> None:
        """Add the columns and tables that format `version` lacks: as temporary objects unless `in_place`."""
        new_columns: list[str] = []
        for added_in_version, names in _COLUMNS_ADDED_BY_FORMAT.items():
            if added_in_version > version:
                new_columns += names
        if in_place:
            script = "BEGIN;"
            script += "".join(f"ALTER TABLE entries ADD COLUMN {name} TEXT DEFAULT '';" for name in new_columns)
            script += f"CREATE TABLE IF NOT EXISTS packed {PACKED_COLUMNS};"
            script += f"PRAGMA user_version = {STORE_FORMAT}; COMMIT;"
        else:
            defaults = "".join(f", '' AS {name}" for name in new_columns)
            script = f"PRAGMA temp_store = MEMORY; CREATE TEMP VIEW entries AS SELECT *{defaults} FROM main.entries;"
            if version == 1:
                script += f"CREATE TEMP TABLE packed {PACKED_COLUMNS};"
        self._connection.executescript(script)

    def list_sources(self) -> list[Source]:
        """Return the sources in the order in which they were added."""
        rows = self._connection.execute("SELECT source FROM sources ORDER BY added, label")
        return [msgspec.json.decode(row[0], type=Source) for row in rows]

    def add_source(self, source: Source) -> bool:
        """Insert `source` and return True, or return False if its label is in use."""
        if self._connection.execute("SELECT 1 FROM sources WHERE label = ?", (source.label,)).fetchone():
            return False
        self.put_source(source)
        return True

    def put_source(self, source: Source) -> None:
        """Insert `source`, or replace the source that has its label."""
        row = (source.label, source.added_at, msgspec.json.encode(source))
        with self._connection:
            self._connection.execute("REPLACE INTO sources VALUES (?, ?, ?)", row)

    def drop_source(self, label: str) -> None:
        """Delete the source with `label` and all its entries, in one transaction."""
        with self._connection:
            self._connection.execute("DELETE FROM entries WHERE source IN (?, ?, ?)", get_entry_labels(label))
            self._connection.execute("DELETE FROM sources WHERE label = ?", (label,))

    def iter_entries(
        self, label: str, detail: DetailLevel = "state", keys: Sequence[str] | None = None
    ) -> Iterator[Entry]:
        """Yield the entries under `label` in key order: those with `keys`, or all if `keys` is None."""
        query = f"SELECT {_COLUMNS_BY_DETAIL[detail]} FROM entries WHERE source = ?"
        if keys is None:
            return map(_decode_row, self._connection.execute(f"{query} ORDER BY key", (label,)))
        cursors = (self._connection.execute(f"{query} AND key = ?", (label, key)) for key in sorted(keys))
        return map(_decode_row, chain.from_iterable(cursors))

    def get_entry(self, label: str, key: str) -> Entry | None:
        """Return the entry with `key`, including its outline and text, or None if there is none."""
        entries = list(self.iter_entries(label, "text", [key]))
        return entries[0] if entries else None

    def save_entries(self, label: str, entries: Sequence[Entry]) -> list[Entry]:
        """Save `entries` and their bodies in one transaction. Return [], since there is no size limit."""
        placeholders = ", ".join("?" * len(_COLUMNS))
        statement = f"REPLACE INTO entries (source, {_COLUMNS_BY_DETAIL['text']}) VALUES (?, {placeholders})"
        with self._connection:
            self._bodies.add_bodies({entry.digest: entry.body for entry in entries if entry.body})
            self._connection.executemany(statement, [(label, *_encode_row(entry)) for entry in entries])
        return []

    def check_size_limit(self, entry: Entry) -> Problem | None:
        """Return None, since this store has no size limit."""
        return None

    def delete_entries(self, label: str, keys: Sequence[str]) -> None:
        """Delete the entries with `keys`, but not their bodies."""
        parameters = [(label, key) for key in keys]
        with self._connection:
            self._connection.executemany("DELETE FROM entries WHERE source = ? AND key = ?", parameters)

    def get_body(self, digest: str) -> bytes | None:
        """Return the raw document with `digest`, or None if there is none."""
        return self._bodies.get_body(digest)

    def delete_orphans(self) -> None:
        """Delete the bodies that no entry references."""
        with self._connection:
            self._bodies.delete_orphans()

    def verify_integrity(self) -> None:
        """Raise an error if the database is corrupt or holds text that is not valid UTF-8."""
        if self._connection.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
            raise DamagedStoreError
        # Fetching a row decodes its text. These scans also reach the rows that belong to no listed source.
        for query in (f"SELECT source, {_COLUMNS_BY_DETAIL['state']} FROM entries", "SELECT label FROM sources"):
            for _ in self._connection.execute(query):
                pass
