"""The reader for binary PowerPoint presentations. [MS-PPT] specifies the record types and layouts.

The document stream is a sequence of records. A record is either a *container* of other records or an *atom* of data.
Slides and other top-level records are *persist objects*, which a *persist directory* locates by ID.
"""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from olefile import OleFileIO

from indexer.analysis.analyzer import to_text_blocks
from indexer.ingest.readers.document import Document

DOCUMENT_STREAM = "PowerPoint Document"
_CURRENT_USER_STREAM = "Current User"
_CURRENT_EDIT_OFFSET = 16  # where that stream stores the offset of the latest UserEditAtom
_UINT32_BYTES = 4

_RECORD_HEADER = struct.Struct("<HHI")  # version and instance, record type, content size
_VERSION_BITS = 4
_VERSION_MASK = 0xF
_CONTAINER_VERSION = 0xF

# Record types.
_RT_DOCUMENT = 1000
_RT_SLIDE = 1006
_RT_SLIDE_ATOM = 1007
_RT_NOTES = 1008
_RT_SLIDE_PERSIST_ATOM = 1011
_RT_TEXT_HEADER_ATOM = 3999
_RT_TEXT_CHARS_ATOM = 4000
_RT_TEXT_BYTES_ATOM = 4008
_RT_SLIDE_LIST_WITH_TEXT = 4080
_RT_USER_EDIT_ATOM = 4085
_RT_PERSIST_DIRECTORY_ATOM = 6002

# The fields of atoms, as indices for `_Record.read_uint32`.
_USER_EDIT_PREVIOUS_OFFSET_FIELD = 2
_USER_EDIT_DIRECTORY_OFFSET_FIELD = 3
_USER_EDIT_DOCUMENT_PERSIST_ID_FIELD = 4
_SLIDE_PERSIST_PERSIST_ID_FIELD = 0
_SLIDE_PERSIST_SLIDE_ID_FIELD = 3  # the ID by which a slide refers to its notes
_SLIDE_ATOM_NOTES_ID_FIELD = 4
_TEXT_HEADER_TEXT_TYPE_FIELD = 0

# The instances of a SlideListWithText record.
_SLIDE_LIST_INSTANCE = 0
_NOTES_LIST_INSTANCE = 2

_PERSIST_ID_BITS = 20  # an entry of a persist directory starts with a 12-bit count above a 20-bit first ID
_ENCODINGS_BY_RECORD_TYPE = {_RT_TEXT_CHARS_ATOM: "utf-16-le", _RT_TEXT_BYTES_ATOM: "latin-1"}
_TITLE_TEXT_TYPES = (0, 6)  # title, and centered title
_FIELD_PLACEHOLDER = "*"  # stands for the slide number or the date


class PptStructureError(Exception):
    """The file is corrupt, encrypted, or older than PowerPoint 97."""


class _Record(NamedTuple):
    """One record of the document stream. `content` excludes its header."""

    record_type: int
    instance: int
    is_container: bool
    content: memoryview

    def read_uint32(self, index: int) -> int:
        """Return the element at `index` of the content as an array of 32-bit integers, or 0 past its end."""
        return _read_uint32(self.content, _UINT32_BYTES * index)


class _ListEntry(NamedTuple):
    """An entry of the slide list or the notes list, with the outline text records that follow it."""

    persist_id: int
    slide_id: int
    outline_records: list[_Record]


def read_ppt(ole_file: OleFileIO) -> Document:
    """Read a presentation, with a section for each slide and its notes. Raise PptStructureError if that fails."""
    stream = memoryview(ole_file.openstream(DOCUMENT_STREAM).read())
    edit_offset = _read_latest_edit_offset(ole_file)
    offsets_by_persist_id = _read_persist_directories(stream, edit_offset)

    def read_persist_object(persist_id: int, record_type: int) -> _Record:
        if persist_id not in offsets_by_persist_id:
            raise PptStructureError(f"no persist object has ID {persist_id}")
        return _read_record(stream, offsets_by_persist_id[persist_id], record_type)

    latest_edit = _read_record(stream, edit_offset, _RT_USER_EDIT_ATOM)
    root = read_persist_object(latest_edit.read_uint32(_USER_EDIT_DOCUMENT_PERSIST_ID_FIELD), _RT_DOCUMENT)
    notes_persist_ids = {entry.slide_id: entry.persist_id for entry in _read_list_entries(root, _NOTES_LIST_INSTANCE)}

    document = Document()
    for slide_number, entry in enumerate(_read_list_entries(root, _SLIDE_LIST_INSTANCE), 1):
        slide = read_persist_object(entry.persist_id, _RT_SLIDE)
        records = [*entry.outline_records, *_iter_atoms(slide)]
        texts = list(_iter_texts(records))
        title = next((text for text_type, text in texts if text_type in _TITLE_TEXT_TYPES), "")
        notes_id = _find_notes_id(records)
        if notes_id in notes_persist_ids:
            notes = read_persist_object(notes_persist_ids[notes_id], _RT_NOTES)
            texts += _iter_texts(_iter_atoms(notes))
        document.start_slide(slide_number)
        document.add_slide_title(slide_number, title)
        for _, text in texts:
            if text != title:
                document.blocks += to_text_blocks(text.split("\r"))
    return document


def _read_latest_edit_offset(ole_file: OleFileIO) -> int:
    """Return the offset of the latest UserEditAtom in the document stream, or 0 if the file does not record it."""
    if not ole_file.exists(_CURRENT_USER_STREAM):
        return 0
    return _read_uint32(ole_file.openstream(_CURRENT_USER_STREAM).read(), _CURRENT_EDIT_OFFSET)


def _read_persist_directories(stream: memoryview, edit_offset: int) -> dict[int, int]:
    """Return the current offset of each persist object by its ID, following the edits back from `edit_offset`.

    Each save appends the changed objects and a directory of them, so deleted text may still be in `stream`.
    """
    offsets_by_persist_id: dict[int, int] = {}
    while edit_offset:
        edit = _read_record(stream, edit_offset, _RT_USER_EDIT_ATOM)
        directory_offset = edit.read_uint32(_USER_EDIT_DIRECTORY_OFFSET_FIELD)
        directory = _read_record(stream, directory_offset, _RT_PERSIST_DIRECTORY_ATOM)
        for persist_id, offset in _iter_directory_offsets(directory):
            offsets_by_persist_id.setdefault(persist_id, offset)
        previous_edit_offset = edit.read_uint32(_USER_EDIT_PREVIOUS_OFFSET_FIELD)
        if previous_edit_offset >= edit_offset:  # a corrupt chain could be a cycle
            break
        edit_offset = previous_edit_offset
    return offsets_by_persist_id


def _iter_directory_offsets(directory: _Record) -> Iterator[tuple[int, int]]:
    """Yield `(persist_id, offset)` for each object of a PersistDirectoryAtom."""
    entry_index = 0
    while _UINT32_BYTES * entry_index < len(directory.content):
        object_count, first_persist_id = divmod(directory.read_uint32(entry_index), 1 << _PERSIST_ID_BITS)
        for object_index in range(object_count):
            yield first_persist_id + object_index, directory.read_uint32(entry_index + 1 + object_index)
        entry_index += 1 + object_count


def _read_list_entries(root: _Record, list_instance: int) -> list[_ListEntry]:
    """Return the entries of the slide list or the notes list, as `list_instance` selects, of the document `root`."""
    entries: list[_ListEntry] = []
    for child in _iter_records(root.content):
        if child.record_type != _RT_SLIDE_LIST_WITH_TEXT or child.instance != list_instance:
            continue
        for record in _iter_records(child.content):
            if record.record_type == _RT_SLIDE_PERSIST_ATOM:
                persist_id = record.read_uint32(_SLIDE_PERSIST_PERSIST_ID_FIELD)
                slide_id = record.read_uint32(_SLIDE_PERSIST_SLIDE_ID_FIELD)
                entries.append(_ListEntry(persist_id, slide_id, outline_records=[]))
            elif entries:
                entries[-1].outline_records.append(record)
    return entries


def _find_notes_id(slide_records: Iterable[_Record]) -> int:
    """Return the ID of the notes of a slide, or 0 if it has none."""
    for record in slide_records:
        if record.record_type == _RT_SLIDE_ATOM:
            return record.read_uint32(_SLIDE_ATOM_NOTES_ID_FIELD)
    return 0


def _iter_texts(records: Iterable[_Record]) -> Iterator[tuple[int | None, str]]:
    """Yield `(text_type, text)` for each non-blank text atom. The type is that of the preceding TextHeaderAtom."""
    text_type = None
    for record in records:
        if record.record_type == _RT_TEXT_HEADER_ATOM:
            text_type = record.read_uint32(_TEXT_HEADER_TEXT_TYPE_FIELD)
        elif encoding := _ENCODINGS_BY_RECORD_TYPE.get(record.record_type):
            text = str(record.content, encoding, "replace")
            if text.strip() not in ("", _FIELD_PLACEHOLDER):
                yield text_type, text


def _read_record(stream: memoryview, offset: int, expected_type: int) -> _Record:
    """Return the record at `offset`. Raise PptStructureError unless it has the type `expected_type`."""
    record = next(_iter_records(stream[offset:]), None)
    if record is None or record.record_type != expected_type:
        raise PptStructureError(f"expected a record of type {expected_type} at offset {offset}")
    return record


def _iter_records(data: memoryview) -> Iterator[_Record]:
    """Yield the consecutive records in `data`, without descending into containers."""
    while len(data) >= _RECORD_HEADER.size:
        version_and_instance, record_type, content_size = _RECORD_HEADER.unpack_from(data)
        record_end = _RECORD_HEADER.size + content_size
        yield _Record(
            record_type,
            instance=version_and_instance >> _VERSION_BITS,
            is_container=version_and_instance & _VERSION_MASK == _CONTAINER_VERSION,
            content=data[_RECORD_HEADER.size : record_end],
        )
        data = data[record_end:]


def _iter_atoms(container: _Record) -> Iterator[_Record]:
    """Yield the atoms in `container`, recursively."""
    for record in _iter_records(container.content):
        if record.is_container:
            yield from _iter_atoms(record)
        else:
            yield record


def _read_uint32(data: bytes | memoryview, offset: int) -> int:
    """Return the little-endian 32-bit integer at `offset`. Bytes past the end of `data` count as 0."""
    return int.from_bytes(data[offset : offset + _UINT32_BYTES], "little")
