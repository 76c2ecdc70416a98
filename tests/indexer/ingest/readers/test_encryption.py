"""Tests of password-protected files."""

import hashlib

import pytest

from tests.support.factories import make_docx, make_pdf

ENCRYPTED_DOCX = b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le")


def make_encrypted_pdf():
    """Return a PDF that the empty password does not open."""
    key = hashlib.sha256(b"any").hexdigest()
    return make_pdf(["locked"], f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{key}>/U<{key}>>>")


@pytest.mark.parametrize(
    ("name", "unencrypted", "encrypted"),
    [("a.pdf", make_pdf(["zyzzyva"]), make_encrypted_pdf()), ("a.docx", make_docx("zyzzyva"), ENCRYPTED_DOCX)],
    ids=["pdf", "docx"],
)
def test_file_is_removed_from_index_once_encrypted(collection, name, unencrypted, encrypted):
    collection.index_files({name: unencrypted})
    assert collection.has_text_on_disk("zyzzyva")

    collection.index_files({name: encrypted})
    assert collection.ingest_stats.removed_count == 1
    assert collection.search_urls("zyzzyva") == []
    assert not collection.has_text_on_disk("zyzzyva")
    assert "password" in collection.explain_status(collection.source_directory / name)
