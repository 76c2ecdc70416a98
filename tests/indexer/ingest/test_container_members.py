"""Archive members that are empty or share a name."""

import io
import tarfile

from tests.support.factories import make_zip


def make_tar_with_repeated_name():
    """Return a tar file to which `salaries.txt` was appended a second time."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in [("salaries.txt", b"heron one"), ("salaries.txt", b"heron two"), ("menu.txt", b"heron")]:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def test_exclude_covers_every_member_with_that_name(collection):
    collection.index_files({"a.tar": make_tar_with_repeated_name()}, exclude=["a.tar/salaries.txt"])
    assert collection.search_urls("heron") == ["a.tar/menu.txt"]


def test_hide_covers_every_member_with_that_name(collection):
    collection.index_files({"a.tar": make_tar_with_repeated_name()})
    assert len(collection.search_urls("heron")) == 3
    assert collection.with_rules('hide = ["*/a.tar/salaries.txt"]').search_urls("heron") == ["a.tar/menu.txt"]


def test_empty_message_in_archive_reports_no_attachment_error(collection):
    collection.index_files({"a.zip": make_zip({"empty.eml": b"", "menu.txt": "heron"})})
    assert "cannot be read" not in collection.explain_status("site/a.zip/empty.eml/attachments")
