"""Tests of mail messages, which CI also runs on the newest Python because its address parser differs."""

import base64
import csv
import io
import struct
from email.message import EmailMessage

import pytest
from turbohtml import parse

from tests.support.collection import Collection
from tests.support.factories import make_compound_file, make_mbox, make_message, make_zip

MAILDIR_NAME = "1554112800.M1P2.mail.example.org"


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        (f"Maildir/cur/{MAILDIR_NAME}:2,S", b"X-Spam-Report: " + b"none\n " * 900 + b"\n"),
        ("saved/message", b"Received: from a.test\n" + b"X-Spam-Report: " + b"none\n " * 900 + b"end\n"),
        ("saved/message", b"Date: Mon, 1 Apr 2019 10:00:00 +0000\n"),
        (f"Maildir/.Sent/cur/{MAILDIR_NAME}:2,S", b""),
    ],
    ids=["late From in a Maildir", "late From", "Date first", "dot-prefixed directory"],
)
def test_message_without_suffix_is_indexed(collection, name, prefix):
    files = {name: prefix.replace(b"\n \n", b"\n") + make_message("heron")}
    collection.index_files(files | {"backup.zip": make_zip(files)})
    (hit,) = collection.search_hits("heron type:eml")
    assert len(hit["duplicates"]) == 1


def test_hidden_maildir_and_trash_are_skipped(collection):
    names = [f".maildir/cur/{MAILDIR_NAME}:2,S", f"Maildir/.Trash/cur/{MAILDIR_NAME}:2,S"]
    collection.index_files(dict.fromkeys(names, make_message("heron")) | {"a.txt": "egret"})
    assert collection.search_urls("heron") == []


def test_deleted_messages_are_skipped(collection):
    deleted_message = make_message("heron", 1, {"a.txt": "heron"})
    mailbox = make_mbox(
        b"X-Mozilla-Status: 0009\n" + deleted_message,
        b"X-Status: AD\n" + make_message("heron", 2),
        b"X-Mozilla-Status: 0001\n" + make_message("egret", 3),
    )
    collection.index_files({"Inbox": mailbox, f"Maildir/cur/{MAILDIR_NAME}:2,ST": deleted_message})
    assert collection.search_urls("heron") == []
    assert len(collection.search_urls("egret")) == 1


@pytest.fixture(scope="module")
def mail_collection(tmp_path_factory):
    """An index of three messages with similar addresses."""
    files = {
        "ada.eml": make_message("heron", 1, Cc="Li <li@example.org>", Bcc="Bo <bo@example.org>"),
        "lovelace.eml": make_message("egret", 2, sender="ada.lovelace@example.org", To="rita@example.org.uk"),
        "comment.eml": b"From: x@a.test\nTo: Bob (Sales, EMEA) <bob@example.org>, cy@example.org\n"
        b"Reply-To: Desk <desk@a.test>\n\nibis",
    }
    return Collection(tmp_path_factory.mktemp("mail")).index_files(files)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("from:ada@example.org", "ada.eml"),
        ("from:ADA.Lovelace@example.org", "lovelace.eml"),
        ("to:rita@example.org", "ada.eml"),
        ('to:"Rita Moss"', "ada.eml"),
        ("cc:li@example.org", "ada.eml"),
        ("bcc:bo@example.org", "ada.eml"),
        ("reply_to:desk@a.test", "comment.eml"),
        ("to:bob@example.org to:cy@example.org", "comment.eml"),
    ],
)
def test_address_matches_exactly(mail_collection, query, expected):
    assert mail_collection.search_urls(query) == [expected]


def test_address_is_exported(mail_collection):
    (row,) = csv.DictReader(io.StringIO(mail_collection.get("/search.csv", q="heron").text))
    assert row["to"] == "Rita Moss <rita@example.org>"


def make_text_stream(property_id, text, encoding="utf-16-le", storage=""):
    """Return `{path: content}` for the stream of one string property in an Outlook message."""
    property_type = "001F" if encoding == "utf-16-le" else "001E"
    return {f"{storage}__substg1.0_{property_id}{property_type}": text.encode(encoding)}


def make_recipient(index, recipient_type, name, address):
    """Return the streams of one Exchange recipient. `recipient_type` is 1 for To and 3 for Bcc."""
    storage = f"__recip_version1.0_#{index:08X}/"
    return {
        f"{storage}__properties_version1.0": bytes(8) + struct.pack("<IIQ", 0x0C150003, 0, recipient_type),
        **make_text_stream("3001", name, storage=storage),
        **make_text_stream("3003", "/O=EXAMPLE/CN=USER", storage=storage),
        **make_text_stream("39FE", address, storage=storage),
    }


def test_exchange_message_uses_smtp_addresses_and_code_page(collection):
    streams = {
        "__properties_version1.0": bytes(32) + struct.pack("<IIQ", 0x3FFD0003, 0, 1251),
        **make_text_stream("0037", "Да", "cp1251"),
        **make_text_stream("0C1A", "Okafor, Ada"),
        **make_text_stream("0C1F", "/O=EXAMPLE/CN=ADA"),
        **make_text_stream("5D01", "ada@example.org"),
        **make_text_stream("1000", "heron"),
        **make_recipient(0, 1, "Müller, Anna", "anna@example.org"),
        **make_recipient(1, 1, "Søren Ø", "soren@example.org"),
        **make_recipient(2, 3, "Bo", "bo@example.org"),
    }
    (hit,) = collection.index_files({"a.msg": make_compound_file(streams)}).search_hits("heron")
    assert hit["title"] == "Да"
    assert hit["fields"]["from"] == "ada@example.org"
    assert hit["fields"]["to"] == "Müller, Anna <anna@example.org>; Søren Ø <soren@example.org>"
    assert hit["fields"]["bcc"] == "Bo <bo@example.org>"


def test_outlook_message_without_recipient_table_uses_display_names(collection):
    streams = make_text_stream("0E04", "Müller, Anna; Søren Ø") | make_text_stream("1000", "heron")
    response = collection.index_files({"a.msg": make_compound_file(streams)}).search("heron")
    assert response["hits"][0]["fields"]["to"] == "Müller, Anna; Søren Ø"
    assert collection.search_urls('to:"anna søren"') == ["a.msg"]
    assert collection.search_urls("", filter="to:Søren Ø") == ["a.msg"]


def test_subject_in_two_iso_2022_jp_encoded_words_is_decoded(collection):
    encoded_words = (
        f"=?ISO-2022-JP?B?{base64.b64encode(text.encode('iso-2022-jp')).decode()}?=" for text in ("議事録の", "送付")
    )
    collection.index_files({"a.eml": "From: a@a.test\nSubject: " + "\n ".join(encoded_words) + "\n\nheron"})
    assert collection.search_hits("heron")[0]["title"] == "議事録の送付"


def test_flowed_text_is_unwrapped(collection):
    headers = "From: a@a.test\nContent-Type: text/plain; format=flowed; delsp=yes\n\n"
    collection.index_files({"a.eml": headers + "The cormo \nrant and the  \nheron.\n> A quoted sand \n> piper.\n"})
    assert collection.search_urls('"cormorant and the heron" "quoted sandpiper"') == ["a.eml"]


def test_cached_reply_renders_quotation_headers_and_attachments(collection):
    reply = make_message("X", attachments={"plan.txt": "egret", "rows.csv": "name,count\nibis,1\n"})
    collection.index_files({"a.eml": reply.replace(b"The X was seen.", b"> We should cancel.\nNo, <b>we</b> go.")})
    article = parse(collection.get("/cached", url="site/a.eml").text).root.select_one(".cached-copy")
    assert [quotation.text for quotation in article.select("blockquote")] == ["We should cancel."]
    assert "No, <b>we</b> go." in article.text
    assert [term.text for term in article.select("dt")] == ["From", "To", "Date", "Subject"]
    document_link, table_link = (link.attr("href") for link in article.select("li a"))
    assert "egret" in collection.get(document_link).text
    assert "ibis" in collection.get(table_link).text


def test_distinct_messages_with_identical_text_are_not_collapsed(collection):
    headers = {"Subject": "Re: Request", "Date": "Mon, 01 Apr 2019 10:00:00 +0000"}
    first = make_message("approval", 1, **headers)
    second = make_message("approval", 2, **headers)
    collection.index_files({"box.mbox": make_mbox(first, second), "copy.eml": first})
    assert sorted(len(hit["duplicates"]) for hit in collection.search_hits("approval")) == [0, 1]


def test_cached_message_merges_alternatives_without_repetition(collection):
    message = EmailMessage()
    message["From"] = "ada@example.org"
    message.set_content("The heron was seen.\n\nAn egret followed.")
    message.add_alternative("<p>The heron was seen.</p>", subtype="html")
    collection.index_files({"a.eml": message.as_bytes()})
    assert collection.search_urls("egret") == ["a.eml"]
    cached_text = parse(collection.get("/cached", url="site/a.eml").text).root.select_one(".cached-copy").text
    assert cached_text.count("heron") == 1
    assert cached_text.count("egret") == 1
