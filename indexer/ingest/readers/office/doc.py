"""The text of a binary Word file that anydoc omits: headers, footers, comments and text boxes.

Word calls these *subdocuments*, and stores their text after the main text. [MS-DOC] specifies the structures.
"""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from olefile import OleFileIO

from indexer.ingest.readers.document import Document

DOCUMENT_STREAM = "WordDocument"

# Offsets in the File Information Block (FIB), which starts the document stream.
_FIB_FLAGS_OFFSET = 0x0B
_FIB_USES_TABLE_1_FLAG = 0x02  # fWhichTblStm
_FIB_MAIN_TEXT_LENGTH_OFFSET = 0x4C  # ccpText
_FIB_CLX_LOCATION_OFFSET = 0x1A2  # fcClx and lcbClx: the offset and size of the Clx in the table stream

# The Clx holds any number of formatting records (Prc), and then the piece table (Pcdt).
_PRC_MARKER = b"\x01"
_PRC_HEADER_BYTES = 3  # the marker and a 16-bit size
# The piece table has a header, then n + 1 character positions, then n piece descriptors (Pcd).
_PIECE_TABLE_HEADER_BYTES = 5
_POSITION_BYTES = 4
_DESCRIPTOR_BYTES = 8
_DESCRIPTOR_LOCATION_OFFSET = 2
# The low bits of a piece's location (FcCompressed) are its offset. A higher bit marks 8-bit text.
_LOCATION_OFFSET_MASK = 0x3FFFFFFF

_FIELD_INSTRUCTION = re.compile(r"\x13[^\x13\x14\x15]*")
_PARAGRAPH_OR_CELL_END = re.compile(r"[\r\x07]")
_CONTROL_CHARACTER = re.compile(r"[\0-\x1f]")


class _Piece(NamedTuple):
    """A range of the document's characters that is stored contiguously in the document stream."""

    start_position: int
    end_position: int
    stream_offset: int
    bytes_per_character: int
    encoding: str


def add_subdocument_text(ole_file: OleFileIO, document: Document) -> None:
    """Append each distinct line of the subdocuments as an aside, unless `document` already contains it."""
    existing_text = "\n".join(document.blocks)
    text = _FIELD_INSTRUCTION.sub("", _read_subdocument_text(ole_file))
    lines = [_CONTROL_CHARACTER.sub(" ", line).strip() for line in _PARAGRAPH_OR_CELL_END.split(text)]
    document.add_asides(line for line in dict.fromkeys(lines) if line not in existing_text)


def _read_subdocument_text(ole_file: OleFileIO) -> str:
    """Return all the characters that follow the main text."""
    stream = ole_file.openstream(DOCUMENT_STREAM).read()
    (main_text_length,) = struct.unpack_from("<I", stream, _FIB_MAIN_TEXT_LENGTH_OFFSET)
    texts = []
    for piece in _iter_pieces(_read_piece_table(ole_file, stream)):
        main_character_count = max(main_text_length - piece.start_position, 0)
        character_count = piece.end_position - piece.start_position
        start_offset = piece.stream_offset + piece.bytes_per_character * main_character_count
        end_offset = piece.stream_offset + piece.bytes_per_character * character_count
        texts.append(stream[start_offset:end_offset].decode(piece.encoding, "replace"))
    return "".join(texts)


def _read_piece_table(ole_file: OleFileIO, document_stream: bytes) -> bytes:
    """Return the piece table with its header, or no bytes if the table stream is missing."""
    clx_offset, clx_size = struct.unpack_from("<II", document_stream, _FIB_CLX_LOCATION_OFFSET)
    table_stream_name = "1Table" if document_stream[_FIB_FLAGS_OFFSET] & _FIB_USES_TABLE_1_FLAG else "0Table"
    if not ole_file.exists(table_stream_name):
        return b""
    clx: bytes = ole_file.openstream(table_stream_name).read()[clx_offset : clx_offset + clx_size]
    while clx.startswith(_PRC_MARKER):
        prc_size = int.from_bytes(clx[len(_PRC_MARKER) : _PRC_HEADER_BYTES], "little")
        clx = clx[_PRC_HEADER_BYTES + prc_size :]
    return clx


def _iter_pieces(piece_table: bytes) -> Iterator[_Piece]:
    entry_bytes = _POSITION_BYTES + _DESCRIPTOR_BYTES
    piece_count = (len(piece_table) - _PIECE_TABLE_HEADER_BYTES - _POSITION_BYTES) // entry_bytes
    descriptors_offset = _PIECE_TABLE_HEADER_BYTES + _POSITION_BYTES * (piece_count + 1)
    for piece_index in range(piece_count):
        position_offset = _PIECE_TABLE_HEADER_BYTES + _POSITION_BYTES * piece_index
        start_position, end_position = struct.unpack_from("<II", piece_table, position_offset)
        descriptor_offset = descriptors_offset + _DESCRIPTOR_BYTES * piece_index
        (location,) = struct.unpack_from("<I", piece_table, descriptor_offset + _DESCRIPTOR_LOCATION_OFFSET)
        if location & ~_LOCATION_OFFSET_MASK:
            stream_offset = (location & _LOCATION_OFFSET_MASK) // 2  # the offset of 8-bit text is stored doubled
            yield _Piece(start_position, end_position, stream_offset, bytes_per_character=1, encoding="cp1252")
        else:
            yield _Piece(start_position, end_position, location, bytes_per_character=2, encoding="utf-16-le")
