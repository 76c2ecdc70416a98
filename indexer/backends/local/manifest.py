"""The manifest of a generation: its format, summary, segments and file checksums."""

from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from xxhash import xxh3_64, xxh3_64_hexdigest

from indexer.backends.base import check_index_format
from indexer.errors import DamagedIndexError
from indexer.ingest.summary import Summary

MANIFEST_FILE_NAME = "manifest.json"
_READ_CHUNK_BYTES = 1024 * 1024


class FileChecksum(NamedTuple):
    """The size and the XXH3 hash of a file."""

    size_bytes: int
    digest: str


class Manifest(Struct, rename={"store_hash": "contents"}):
    """The contents of a generation's manifest.json."""

    format: int
    store_hash: str  # the result of `compute_store_hash` when the generation was built
    summary: Summary
    segments: dict[str, str]  # each segment's name and the id of its Whoosh segment, in doc_id order
    files: dict[str, FileChecksum] = {}  # by path relative to the generation


class Generation(NamedTuple):
    """A generation's directory and its manifest."""

    path: Path
    manifest: Manifest


class _FormatHeader(Struct):
    """The one field that the manifests of all formats have."""

    format: int


def get_segment_path(generation_path: Path, segment_name: str) -> Path:
    """Return the directory of the segment `segment_name` in the directory `generation_path`."""
    return generation_path / "segments" / segment_name


def compute_checksum(path: Path) -> FileChecksum:
    """Return the size and hash of the file at `path`."""
    hasher = xxh3_64()
    with path.open("rb") as file:
        while chunk := file.read(_READ_CHUNK_BYTES):
            hasher.update(chunk)
        return FileChecksum(file.tell(), hasher.hexdigest())


def verify_modified_files(generation_path: Path, manifest: Manifest) -> None:
    """Raise DamagedIndexError if a file is missing, has the wrong size, or was corrupted after the build.

    Only files that are not older than the manifest are hashed, so this is fast enough to run at every start.
    """
    manifest_mtime_ns = (generation_path / MANIFEST_FILE_NAME).stat().st_mtime_ns
    for name, expected in manifest.files.items():
        if not _is_intact(generation_path / name, expected, manifest_mtime_ns):
            raise DamagedIndexError(f"the index's file {name} is missing or damaged")


def _is_intact(path: Path, expected: FileChecksum, manifest_mtime_ns: int) -> bool:
    try:
        file_stat = path.stat()
        if file_stat.st_size != expected.size_bytes:
            return False
        return file_stat.st_mtime_ns < manifest_mtime_ns or compute_checksum(path).digest == expected.digest
    except FileNotFoundError:
        return False


def write_manifest(generation_path: Path, manifest: Manifest) -> None:
    """Write `manifest` as a JSON object whose first member, "checksum", is the hash of the bytes after it."""
    members = msgspec.json.encode(manifest).removeprefix(b"{")
    digest = xxh3_64_hexdigest(members).encode()
    (generation_path / MANIFEST_FILE_NAME).write_bytes(b'{"checksum":"%s",%s' % (digest, members))


def read_manifest(generation_path: Path) -> Manifest:
    """Read the manifest in the directory `generation_path`.

    Raises DamagedIndexError if it is missing or corrupt, and NewerFormatError or OutdatedIndexError for another format.
    """
    try:
        encoded = (generation_path / MANIFEST_FILE_NAME).read_bytes()
        check_index_format(msgspec.json.decode(encoded, type=_FormatHeader).format)
        checksum_member, _, members = encoded.partition(b",")
        if xxh3_64_hexdigest(members).encode() not in checksum_member:
            raise ValueError("the manifest does not match its checksum")
        return msgspec.json.decode(encoded, type=Manifest)
    except (FileNotFoundError, ValueError, msgspec.DecodeError) as error:
        raise DamagedIndexError(f"the index's {MANIFEST_FILE_NAME} is missing or damaged") from error
