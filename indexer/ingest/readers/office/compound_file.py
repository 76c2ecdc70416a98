"""The reader for OLE compound files (doc, xls and ppt): chooses the parser for the text, and adds the properties."""

import io
from contextlib import suppress

from olefile import OleFileIO

from indexer.errors import ParseError
from indexer.ingest.readers.charsets import decode_bytes, get_code_page_encoding
from indexer.ingest.readers.document import Document
from indexer.ingest.readers.office import doc, ppt
from indexer.ingest.readers.office.anydoc_adapter import read_with_anydoc
from indexer.ingest.readers.office.workbook import read_workbook

_WORKBOOK_STREAMS = ("Workbook", "Book")  # since Excel 97, and before it

# The property stream and its property IDs, from [MS-OLEPS].
_SUMMARY_STREAM = "\x05SummaryInformation"
_CODE_PAGE_PROPERTY_ID = 1
_PROPERTY_NAMES_BY_ID = {2: "title", 4: "author", 5: "keywords", 12: "created", 13: "modified"}
_DEFAULT_CODE_PAGE = 1252
_UINT16_MASK = 0xFFFF


def read_compound_file(data: bytes, kind: str) -> Document:
    """Read a doc, xls or ppt file, which is identified by its streams. `kind` is used only in error messages."""
    try:
        ole_file = OleFileIO(io.BytesIO(data))
    except OSError as error:
        raise ParseError(f"a damaged {kind} file") from error
    with ole_file:
        document = _read_main_text(ole_file, data, kind)
        _read_properties(ole_file, document)
        if ole_file.exists(doc.DOCUMENT_STREAM) and not document.skip_reason:
            doc.add_subdocument_text(ole_file, document)
    return document


def _read_main_text(ole_file: OleFileIO, data: bytes, kind: str) -> Document:
    if ole_file.exists(ppt.DOCUMENT_STREAM):
        with suppress(ppt.PptStructureError):  # anydoc then recovers what text it can, or reports why there is none
            return ppt.read_ppt(ole_file)
    if any(ole_file.exists(name) for name in _WORKBOOK_STREAMS):
        return read_workbook(data, kind)
    return read_with_anydoc(data, kind)


def _read_properties(ole_file: OleFileIO, document: Document) -> None:
    """Set the title, author, tags and date of `document` from the summary stream, if there is one."""
    if not ole_file.exists(_SUMMARY_STREAM):
        return
    values_by_id = ole_file.getproperties(_SUMMARY_STREAM, convert_time=True)
    signed_code_page = int(values_by_id.get(_CODE_PAGE_PROPERTY_ID) or _DEFAULT_CODE_PAGE)
    encoding = get_code_page_encoding(signed_code_page & _UINT16_MASK)
    for property_id, name in _PROPERTY_NAMES_BY_ID.items():
        value = values_by_id.get(property_id) or ""
        if isinstance(value, bytes):
            value = decode_bytes(value, encoding)
        document.set_property(name, str(value))
