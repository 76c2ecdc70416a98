"""Tests of binary PowerPoint (.ppt) files."""

import struct

from tests.support.factories import make_compound_file

# Record types and other constants from MS-PPT.
DOCUMENT = 1000
SLIDE = 1006
SLIDE_ATOM = 1007
NOTES = 1008
SLIDE_PERSIST_ATOM = 1011
DRAWING = 1036
TEXT_HEADER_ATOM = 3999
TEXT_CHARS_ATOM = 4000
TEXT_BYTES_ATOM = 4008
SLIDE_LIST_WITH_TEXT = 4080
USER_EDIT_ATOM = 4085
CURRENT_USER_ATOM = 4086
PERSIST_DIRECTORY_ATOM = 6002

CONTAINER_VERSION = 0xF
NOTES_LIST_INSTANCE = 2
TITLE_TEXT_TYPE = 0
BODY_TEXT_TYPE = 1
UNENCRYPTED_TOKEN = 0xE391C05F
ENCRYPTED_TOKEN = 0xF3D1C4DF


def make_atom(record_type, data):
    return struct.pack("<HHI", 0, record_type, len(data)) + data


def make_integer_atom(record_type, *values):
    return make_atom(record_type, struct.pack(f"<{len(values)}I", *values))


def make_container(record_type, *children, instance=0):
    data = b"".join(children)
    return struct.pack("<HHI", instance << 4 | CONTAINER_VERSION, record_type, len(data)) + data


def make_text(text, text_type=BODY_TEXT_TYPE):
    return make_integer_atom(TEXT_HEADER_ATOM, text_type) + make_atom(TEXT_CHARS_ATOM, text.encode("utf-16-le"))


def make_slide(*texts, notes_id=0):
    slide_atom = make_integer_atom(SLIDE_ATOM, 0, 0, 0, 0, notes_id, 0)
    return make_container(SLIDE, slide_atom, make_container(DRAWING, *texts))


def make_slide_reference(persist_id, slide_id):
    return make_integer_atom(SLIDE_PERSIST_ATOM, persist_id, 0, 0, slide_id)


def make_ppt(*edits, header_token=UNENCRYPTED_TOKEN):
    """Return a .ppt file. Each edit maps persist IDs to the records that it appends, and ID 1 is the document."""
    stream = b""
    last_edit_offset = 0
    for records in edits:
        directory_entries = []
        for persist_id, record in records.items():
            directory_entries += [1 << 20 | persist_id, len(stream)]
            stream += record
        directory_offset = len(stream)
        stream += make_integer_atom(PERSIST_DIRECTORY_ATOM, *directory_entries)
        user_edit = make_integer_atom(USER_EDIT_ATOM, 0, 0, last_edit_offset, directory_offset, 1)
        last_edit_offset = len(stream)
        stream += user_edit
    current_user = make_integer_atom(CURRENT_USER_ATOM, 20, header_token, last_edit_offset)
    return make_compound_file({"Current User": current_user, "PowerPoint Document": stream})


def test_each_slide_of_latest_edit_is_section(collection):
    slide_list = make_container(
        SLIDE_LIST_WITH_TEXT,
        make_slide_reference(persist_id=4, slide_id=258),
        make_text("Moorings", TITLE_TEXT_TYPE),
        make_integer_atom(TEXT_HEADER_ATOM, BODY_TEXT_TYPE),
        make_atom(TEXT_BYTES_ATOM, b"caf\xe9\rcurlew"),
        make_slide_reference(persist_id=2, slide_id=256),
        make_slide_reference(persist_id=3, slide_id=257),
    )
    notes_reference = make_slide_reference(persist_id=5, slide_id=300)
    notes_list = make_container(SLIDE_LIST_WITH_TEXT, notes_reference, instance=NOTES_LIST_INSTANCE)
    first_edit = {
        1: make_container(DOCUMENT, slide_list, notes_list),
        2: make_slide(make_text("struck")),
        4: make_slide(),
        3: make_slide(make_text("egret"), notes_id=300),
        5: make_container(NOTES, make_text("plover")),
    }
    second_edit = {2: make_slide(make_text("heron"))}
    collection.index_files({"a.ppt": make_ppt(first_edit, second_edit)})
    assert collection.search_hits('"café"')[0]["title"] == "Moorings"
    assert collection.search_hits('"heron"')[0]["section"] == "Slide 2"
    assert collection.search_hits('"egret"')[0]["section"] == "Slide 3"
    assert collection.search_hits('"plover"')[0]["section"] == "Slide 3"
    assert collection.search_urls('"struck"') == []


def test_encrypted_file_is_skipped(collection):
    collection.index_files({"encrypted.ppt": make_ppt({}, header_token=ENCRYPTED_TOKEN), "other.txt": "other"})
    assert "needs a password" in collection.explain_status("site/encrypted.ppt")


def test_file_without_slide_list_is_indexed(collection):
    collection.index_files({"a.ppt": make_ppt({2: make_slide(make_text("heron"))})})
    assert collection.search_urls("heron") == ["a.ppt"]
