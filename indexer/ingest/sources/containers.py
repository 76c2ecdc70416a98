"""Identifies containers (files that contain other documents), and lists the members of zip, tar and gzip files."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, cast

from indexer.dates import format_timestamp_as_date, normalize_date
from indexer.ingest.readers import media_types
from indexer.ingest.sources.mailboxes import MAILDIR_MESSAGE_DIRECTORIES, is_maildir_subdirectory
from indexer.ingest.sources.source import escape_invalid_utf8

_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_DECOMPRESSORS: dict[str, Callable[[Path], object]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ARCHIVE_SUFFIXES = (".zip", *_TAR_SUFFIXES, *_DECOMPRESSORS)
RECORD_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")
WEB_ARCHIVE_SUFFIXES = (".warc", ".warc.gz", ".wacz")

_ZIP_ENCRYPTED_FLAG = 0x1
_ZIP_UTF8_NAME_FLAG = 0x800
_ZIP_DEFAULT_DATE = "1980-01-01"  # The earliest date in the format, which stands for no date.

_Opener = Callable[[], IO[bytes]]


class ArchiveMember(NamedTuple):
    """A regular file in an archive. `date` is an ISO date or empty, and `open` is None if the file is encrypted."""

    name: str
    date: str
    open: _Opener | None


def iter_archive_members(path: Path) -> Iterator[ArchiveMember]:
    """Yield the regular files in the archive at `path`. Each can be opened only until the iterator advances."""
    name = path.name.lower()
    if name.endswith(".zip"):
        yield from _iter_zip_members(path)
    elif name.endswith(_TAR_SUFFIXES):
        yield from _iter_tar_members(path)
    else:
        open_compressed = _DECOMPRESSORS[path.suffix.lower()]
        yield ArchiveMember(path.stem, "", cast("_Opener", partial(open_compressed, path)))


def _iter_zip_members(path: Path) -> Iterator[ArchiveMember]:
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            if entry.is_dir():
                continue
            year, month, day = entry.date_time[:3]
            date = normalize_date(f"{year}-{month}-{day}")
            opener = None if entry.flag_bits & _ZIP_ENCRYPTED_FLAG else partial(archive.open, entry)
            yield ArchiveMember(_decode_zip_name(entry), "" if date == _ZIP_DEFAULT_DATE else date, opener)


def _iter_tar_members(path: Path) -> Iterator[ArchiveMember]:
    with tarfile.open(path, "r:*") as archive:
        for entry in archive:
            if entry.isfile():
                opener = cast("_Opener", partial(archive.extractfile, entry))
                yield ArchiveMember(entry.name, format_timestamp_as_date(entry.mtime), opener)


def _decode_zip_name(entry: zipfile.ZipInfo) -> str:
    """Return the name of `entry`. Many programs write UTF-8 without the flag, which zipfile then decodes as cp437."""
    from indexer.ingest.readers.charsets import UTF_8, guess_encoding

    # From Python 3.12, `filename` may come from the Unicode Path extra field.
    has_unicode_field = entry.filename != zipfile.ZipInfo(entry.orig_filename).filename
    if entry.flag_bits & _ZIP_UTF8_NAME_FLAG or has_unicode_field:
        return entry.filename
    raw_name = entry.filename.encode("cp437")
    if guess_encoding([raw_name]) == UTF_8:
        return raw_name.decode(errors="replace")
    return entry.filename


def is_container_name(name: str) -> bool:
    """Return whether `name` is that of a record file, a web archive, or an archive, which may contain either.

    The documents in such a file have ids or URLs that may collide with those in another.
    """
    return has_member_urls(name) or name.lower().endswith(ARCHIVE_SUFFIXES)


def has_member_urls(name: str) -> bool:
    """Return whether `name` is that of a record file or a web archive, whose documents have their own URLs."""
    return name.lower().endswith(RECORD_SUFFIXES + WEB_ARCHIVE_SUFFIXES)


def is_mail_type(media_type: str) -> bool:
    """Return whether `media_type` is that of a mailbox or a message."""
    return media_type == media_types.MAILBOX or media_types.get_kind(media_type) in media_types.MESSAGE_KINDS


def normalize_member_name(name: str) -> str:
    """Return the name of a member or an attachment as its URL has it, with no `.` or `..` segment."""
    segments = escape_invalid_utf8(name).replace("\\", "/").split("/")
    return "/".join(segment for segment in segments if segment.strip("."))


def is_hidden_member(name: str) -> bool:
    """Return whether the archive member `name` is a hidden file, or is in a hidden directory."""
    segments = ["", *normalize_member_name(name).split("/"), ""]
    for parent, segment, child in zip(segments, segments[1:], segments[2:], strict=False):
        if not segment.startswith((".", "~$", "__MACOSX")):
            continue
        if not is_maildir_subdirectory(segment, parent, has_messages=child in MAILDIR_MESSAGE_DIRECTORIES):
            return True
    return False
