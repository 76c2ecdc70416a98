"""Tests of Outlook .msg files."""

import struct
from datetime import datetime

import compressed_rtf
import pytest

from tests.support.factories import make_compound_file

SUBMIT_TIME_PROPERTY_TAG = 0x00390040


def make_rtf_message(compressed_body):
    """Return a message whose only body is compressed RTF."""
    subject = "Marée haute".encode("utf-16-le")
    return make_compound_file({"__substg1.0_0037001F": subject, "__substg1.0_10090102": compressed_body})


def test_headers_body_and_attachment_are_indexed(collection):
    texts = {"0037": "Marée haute", "0C1A": "Okafor, Ada", "0C1F": "ada@a.test", "0E04": "Li Wei; Bo", "1000": "heron"}
    streams = {f"__substg1.0_{property_id}001F": text.encode("utf-16-le") for property_id, text in texts.items()}
    filetime = int((datetime(2019, 3, 21, 12) - datetime(1601, 1, 1)).total_seconds()) * 10**7
    streams["__properties_version1.0"] = bytes(32) + struct.pack("<IIQ", SUBMIT_TIME_PROPERTY_TAG, 0, filetime)
    streams["__attach_version1.0_#00000000/__substg1.0_3707001F"] = "notes.txt".encode("utf-16-le")
    streams["__attach_version1.0_#00000000/__substg1.0_37010102"] = b"egret".ljust(4096)
    collection.index_files({"a.msg": make_compound_file(streams)})
    (hit,) = collection.search_hits("heron")
    assert hit["title"] == "Marée haute"
    assert hit["date"] == "2019-03-21"
    assert hit["fields"]["author"] == "Okafor, Ada"
    assert hit["fields"]["to"] == "Li Wei; Bo"
    assert collection.search_urls("egret") == ["a.msg/notes.txt"]


@pytest.mark.parametrize(
    "rtf",
    [
        rb"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 Arial;}}\pard Caf\'e9 heron\par}",
        rb"{\rtf1\ansi\ansicpg1252\fromhtml1{\*\htmltag64 <p style=Arial>}\htmlrtf{\htmlrtf0 Caf\'e9 heron\htmlrtf}}",
    ],
)
def test_compressed_rtf_body_is_indexed(collection, rtf):
    collection.index_files({"a.msg": make_rtf_message(compressed_rtf.compress(rtf))})
    assert collection.search_urls('"café heron"') == ["a.msg"]
    assert collection.search_urls('"arial"') == []
    assert collection.explain_status("site/a.msg") == "indexed as site/a.msg"
    assert collection.ingest_stats.added_count == 1


def test_subject_is_indexed_when_rtf_body_is_corrupt(collection):
    collection.index_files({"a.msg": make_rtf_message(b"no RTF at all")})
    assert collection.search_urls("marée") == ["a.msg"]
    assert "its text is damaged" in collection.explain_status("site/a.msg")
