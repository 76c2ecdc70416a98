"""Content-addressed storage of the documents' raw bytes in the SQLite store.

Small bodies are compressed together in packs, since a site's pages share most of their markup. A pack is itself a row
of the table `bodies`, and the table `packed` gives each member's pack and byte range.
"""

import sqlite3
from collections.abc import Iterable

from xxhash import xxh3_128_hexdigest

from indexer.compression import compress, decompress
from indexer.workers import batch_by_cost

MAX_PACK_BYTES = 2_000_000  # before compression
MAX_PACK_MEMBER_BYTES = 100_000  # after compression; a larger body gains little from a pack
PACKED_COLUMNS = "(digest TEXT PRIMARY KEY, pack TEXT, start INTEGER, stop INTEGER) WITHOUT ROWID"
_IS_ORPHAN = "digest NOT IN (SELECT digest FROM entries)"


class BodyStore:
    """Reads and writes bodies by digest. The caller commits the transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        # The digest and content of the last pack read. Pages are mostly read in the order in which they were packed.
        self._cached_pack = ("", b"")

    def add_bodies(self, compressed_bodies: dict[str, bytes]) -> None:
        """Store each of `compressed_bodies` whose key, its digest, is not stored yet."""
        small_bodies = []
        large_bodies = []
        for digest, body in compressed_bodies.items():
            if self._has_body(digest):
                continue
            if len(body) > MAX_PACK_MEMBER_BYTES:
                large_bodies.append((digest, body))
            else:
                small_bodies.append((digest, body))
        self._connection.executemany("INSERT INTO bodies VALUES (?, ?)", large_bodies)
        self._write_packs((digest, decompress(body)) for digest, body in small_bodies)

    def get_body(self, digest: str) -> bytes | None:
        """Return the decompressed body with `digest`, or None if there is none."""
        # One statement, so that a concurrent build cannot move the body to another pack between two reads.
        row = self._connection.execute(
            """SELECT pack, body, start, stop FROM packed JOIN bodies ON bodies.digest = pack
            WHERE packed.digest = :digest
            UNION ALL SELECT digest, body, 0, NULL FROM bodies WHERE digest = :digest""",
            {"digest": digest},
        ).fetchone()
        if row is None:
            return None
        pack_digest, compressed_pack, start, stop = row
        cached_digest, pack = self._cached_pack
        if cached_digest != pack_digest:
            pack = decompress(compressed_pack)
            self._cached_pack = (pack_digest, pack)
        return pack[start:stop]

    def delete_orphans(self) -> None:
        """Delete the bodies that no entry references.

        The other members of their packs are repacked, so that no deleted content stays in the file.
        """
        stale_packs = f"SELECT pack FROM packed WHERE {_IS_ORPHAN}"
        query = f"SELECT digest FROM packed WHERE pack IN ({stale_packs}) AND NOT {_IS_ORPHAN} ORDER BY pack, start"
        live_digests = [digest for (digest,) in self._connection.execute(query)]
        bodies = ((digest, self.get_body(digest)) for digest in live_digests)
        self._write_packs((digest, body) for digest, body in bodies if body is not None)
        self._connection.execute(f"DELETE FROM packed WHERE {_IS_ORPHAN}")
        self._connection.execute(f"DELETE FROM bodies WHERE {_IS_ORPHAN} AND digest NOT IN (SELECT pack FROM packed)")

    def _has_body(self, digest: str) -> bool:
        query = "SELECT 1 FROM packed WHERE digest = :digest UNION ALL SELECT 1 FROM bodies WHERE digest = :digest"
        return self._connection.execute(query, {"digest": digest}).fetchone() is not None

    def _write_packs(self, bodies: Iterable[tuple[str, bytes]]) -> None:
        """Write `(digest, uncompressed_body)` pairs in packs of about MAX_PACK_BYTES."""
        for members in batch_by_cost(bodies, lambda member: len(member[1]), MAX_PACK_BYTES):
            pack_digest = xxh3_128_hexdigest(" ".join(digest for digest, _ in members).encode())
            compressed_pack = compress(b"".join(body for _, body in members), high_ratio=True)
            self._connection.execute("REPLACE INTO bodies VALUES (?, ?)", (pack_digest, compressed_pack))
            start = 0
            for digest, body in members:
                stop = start + len(body)
                self._connection.execute("REPLACE INTO packed VALUES (?, ?, ?, ?)", (digest, pack_digest, start, stop))
                start = stop
