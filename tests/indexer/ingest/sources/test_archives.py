"""Tests of ZIP, tar and compressed files."""

import bz2
import gzip
import io
import lzma
import struct
import sys
import tarfile
import zipfile
import zlib

import pytest

from indexer import limits
from tests.support.factories import make_zip

MEMBER_MTIME = 1_000_000_000  # 2001-09-09
UNICODE_PATH_FIELD_ID = 0x7075


def make_tar(files):
    """Return an uncompressed tar archive. `files` maps each member's name to its bytes."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            member.mtime = MEMBER_MTIME
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def test_nested_archives_are_unpacked_and_filtered(collection):
    inner_zip = make_zip(
        {"../up.txt": "heron", ".hidden.txt": "secret", "__MACOSX/._up.txt": "secret", "drafts/a.txt": "secret"}
    )
    files = {
        "a.tar.gz": gzip.compress(make_tar({"./in.zip": inner_zip, "b.txt": b"egret"})),
        "c.txt.gz": gzip.compress(b"curlew"),
        "d.jsonl.gz": gzip.compress(b'{"id": "d1", "text": "dunlin"}'),
        "truncated.zip": inner_zip[:40],
    }
    collection.index_files(files, exclude=["drafts"], base_url="https://a.test/")
    assert collection.search_urls("heron") == ["https://a.test/a.tar.gz/in.zip/up.txt"]
    assert collection.search_urls("egret") == ["https://a.test/a.tar.gz/b.txt"]
    assert collection.search_urls("curlew") == ["https://a.test/c.txt.gz/c.txt"]
    assert collection.search_urls("dunlin") == ["d1"]
    assert collection.search_urls("secret") == []
    (hit,) = collection.search_hits("egret")
    assert hit["date"] == "2001-09-09"
    assert "egret" in collection.client.get(hit["link"]).text
    assert "damaged" in collection.explain_status(collection.source_directory / "truncated.zip")


def test_archive_size_and_depth_limits_are_enforced(collection, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", limits.MEGABYTE)
    deep_zip = make_zip({"a.txt": "secret"})
    for _ in range(limits.MAX_ARCHIVE_DEPTH + 1):
        deep_zip = make_zip({"a.zip": deep_zip})
    large_zip = make_zip({"a.txt": "heron", "b.csv": "x" * 2_000_000, "c.txt": "secret"})
    collection.index_files({"deep.zip": deep_zip, "large.zip": large_zip})
    assert collection.search_urls("heron") == ["large.zip/a.txt"]
    assert collection.search_urls("secret") == []
    assert "1 MB limit once unpacked" in collection.explain_status(collection.source_directory / "large.zip")
    assert any("nested deeper than the limit" in str(problem) for problem in collection.ingest_stats.skipped_counts)


def test_corrupt_member_does_not_affect_other_members(collection):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a.txt", "heron")
        archive.writestr("b.txt", "egret")
    collection.index_files({"a.zip": buffer.getvalue().replace(b"heron", b"xxxxx")})
    assert collection.search_urls("egret") == ["a.zip/b.txt"]
    assert "damaged" in collection.explain_status("site/a.zip/a.txt")


def test_unchanged_archive_is_not_reopened_when_table_changes(collection, monkeypatch):
    collection.index_files({"a.zip": make_zip({"a.txt": "heron"}), "b.csv": "text\negret"})
    monkeypatch.setattr("indexer.ingest.sources.unpacker.iter_archive_members", None)
    stats = collection.index_files({"b.csv": "text\negret\ncurlew"}).ingest_stats
    assert stats.added_count == 1
    assert stats.unchanged_count == 2
    assert stats.retained_count == 0


def test_zip_member_with_unicode_path_field_is_indexed(collection):
    encoded_name = "Привет.txt".encode()
    field_header = struct.pack("<HHBI", UNICODE_PATH_FIELD_ID, 5 + len(encoded_name), 1, zlib.crc32(b"______.txt"))
    member = zipfile.ZipInfo("______.txt")
    member.extra = field_header + encoded_name
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(member, "heron")
        archive.writestr("later.txt", "egret")
    collection.index_files({"a.zip": buffer.getvalue()})
    # zipfile reads the Unicode path field from Python 3.12 on.
    expected_name = "Привет.txt" if sys.version_info >= (3, 12) else "______.txt"
    assert collection.search_urls("heron") == [f"a.zip/{expected_name}"]
    assert collection.search_urls("egret") == ["a.zip/later.txt"]


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)])
def test_tar_in_multiple_compressed_streams_is_read_completely(collection, suffix, compress):
    tar = make_tar({f"{n}.txt": f"heron {n}".encode() for n in range(4)})
    collection.index_files({f"a.tar.{suffix}": compress(tar[:2048]) + compress(tar[2048:])})
    assert len(collection.search_urls("heron")) == 4
