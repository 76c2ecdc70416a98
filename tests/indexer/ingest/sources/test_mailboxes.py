"""Tests of mailboxes and messages as containers of other documents."""

import mailbox
from email.message import EmailMessage

from tests.support.factories import make_docx, make_zip


def make_email(subject, text, date="Thu, 21 Mar 2019 23:30:00 -0800", attachments=None):
    """Return an `EmailMessage`. `attachments` maps file names to bytes or to other messages."""
    message = EmailMessage()
    message["Subject"] = subject
    message["From"] = "Zoë Okafor <zoe@a.test>"
    message["To"] = "li@a.test"
    message["Date"] = date
    message.set_content(text)
    for name, content in (attachments or {}).items():
        if isinstance(content, EmailMessage):
            message.add_attachment(content, filename=name)
        else:
            message.add_attachment(content, "application", "octet-stream", filename=name)
    return message


def append_to_inbox(collection, message):
    inbox = mailbox.mbox(collection.source_directory / "Inbox")
    inbox.add(message)
    inbox.close()


def index_inbox(collection):
    """Index a text file and a mailbox of two messages, one of which has nested attachments: 7 documents in all."""
    collection.write_files({"other.txt": "other"})
    forwarded = make_email("Older", "plover", "1 Feb 2011 10:00 +0000", {"birds.csv": b"id,name\n7,avocet\n"})
    attachments = {"notes.docx": make_docx("curlew"), "all.zip": make_zip({"a/b.txt": "dunlin"}), "old.eml": forwarded}
    append_to_inbox(collection, make_email("Marée haute à Sète", "heron\nFrom the quay at 09:00 we saw it"))
    append_to_inbox(collection, make_email("Papers", "egret", attachments=attachments))
    collection.update(collection.source_directory)


def test_nested_attachments_are_indexed_under_message_url(collection):
    index_inbox(collection)
    (message_url,) = collection.search_urls("egret")
    assert collection.search_urls("curlew") == [f"{message_url}/notes.docx"]
    assert collection.search_urls("dunlin") == [f"{message_url}/all.zip/a/b.txt"]
    assert collection.search_urls("plover") == [f"{message_url}/old.eml"]
    assert collection.search_urls("avocet") == [f"{message_url}/old.eml/birds.csv/7"]
    assert collection.search_hits("curlew")[0]["date"] == "2019-03-21"
    assert collection.search_hits("plover")[0]["date"] == "2011-02-01"


def test_each_message_in_mailbox_is_separate_document(collection):
    index_inbox(collection)
    assert len(collection.search_urls("heron")) == 1
    (hit,) = collection.search_hits("quay")
    assert hit["title"] == "Marée haute à Sète"
    assert hit["date"] == "2019-03-21"
    assert hit["fields"]["author"] == "Zoë Okafor"
    assert ">From" not in hit["snippet"]
    assert "egret" not in collection.client.get(hit["link"]).text


def test_mailbox_is_updated_incrementally(collection):
    index_inbox(collection)
    assert collection.update(collection.source_directory).unchanged_count == 7

    append_to_inbox(collection, make_email("More", "godwit"))
    stats = collection.update(collection.source_directory)
    assert stats.added_count == 1
    assert stats.unchanged_count == 7
    assert stats.removed_count == 0

    (collection.source_directory / "Inbox").unlink()
    collection.update(collection.source_directory)
    assert not collection.has_text_on_disk("curlew")


def test_nonstandard_headers_are_decoded(collection):
    message = b"Bcc: mayor@a.test\nX-Gmail-Labels: Floods\n"
    message += "From: ada at a.test (=?koi8-r?B?4cTB?=)\nSubject: Grüße\nDate: junk\n\nKöln ist schön".encode("cp1252")
    collection.index_files({"a.eml": message})
    (hit,) = collection.search_hits("köln bcc:mayor tags:floods subject:grüße")
    assert hit["title"] == "Grüße"
    assert hit["fields"]["author"] == "Ада"
    assert hit["fields"]["from"] == "ada@a.test"


def test_message_with_truncated_base64_subject_is_indexed(collection):
    collection.index_files({"a.eml": b"Subject: =?utf-8?B?SGVsbG8gd?=\n\negret"})
    assert collection.search_urls("egret") == ["a.eml"]


def test_plain_and_html_alternatives_are_both_indexed(collection):
    message = make_email("Both", "plainonly")
    message.add_alternative("<p>htmlonly</p>", subtype="html")
    collection.index_files({"a.eml": message.as_bytes()})
    assert collection.search_urls("plainonly") == ["a.eml"]
    assert collection.search_urls("htmlonly") == ["a.eml"]


def test_non_ascii_bytes_in_ascii_part_and_file_name_are_decoded(collection):
    text = "Привет, это письмо о том, как мы провели лето на берегу большого озера."
    message = (
        b"Subject: Summer\nMIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b\n\n"
        b"--b\nContent-Type: text/plain; charset=US-ASCII\n\n%s\n"
        b'--b\nContent-Type: text/plain\nContent-Disposition: attachment; filename="%s"\n\nheron\n--b--\n'
    ) % (text.encode("cp1251"), "résumé.txt".encode())
    collection.index_files({"a.eml": message})
    assert collection.search_urls("озера") == ["a.eml"]
    assert collection.search_urls("heron") == ["a.eml/résumé.txt"]


def test_changed_exclude_patterns_apply_inside_unchanged_containers(collection):
    archive = make_zip({"drafts/a.txt": "heron", "b.txt": "other"})
    message = make_email("B", "x", attachments={"c.txt": b"egret"})
    collection.index_files({"a.zip": archive, "b.eml": message.as_bytes()})

    collection.update(collection.source_directory, exclude=["a.zip/drafts", "c.txt"])
    assert collection.search_urls("heron egret") == []

    collection.update(collection.source_directory, exclude=[])
    assert sorted(collection.search_urls("heron egret")) == ["a.zip/drafts/a.txt", "b.eml/c.txt"]
    collection.get("/file", 404, url="site/b.eml")
