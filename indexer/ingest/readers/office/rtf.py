"""The RTF reader: anydoc's text, with the headers, footers and properties that anydoc omits."""

import re

from indexer.ingest.readers.charsets import decode_bytes, get_code_page_encoding
from indexer.ingest.readers.document import Document
from indexer.ingest.readers.office.anydoc_adapter import read_with_anydoc

_CODE_PAGE_SEARCH_BYTES = 200
_CODE_PAGE = re.compile(rb"\\ansicpg(\d+)")
_HEADER_OR_FOOTER_GROUP = re.compile(rb"\{\\(?:header|footer)[lrf]?\b")
_PROPERTY_GROUP = re.compile(rb"\{\\(title|author|keywords) ([^{}]*)\}")
_HEX_ESCAPE = re.compile(rb"\\'([0-9a-fA-F]{2})")
_CREATION_DATE = re.compile(rb"\\creatim\\yr(\d+)\\mo(\d+)\\dy(\d+)")


def read_rtf(data: bytes, kind: str = "rtf") -> Document:
    """Read an RTF file. `kind` is used only in error messages."""
    # Without their control words, headers and footers are ordinary groups, which anydoc reads.
    document = read_with_anydoc(_HEADER_OR_FOOTER_GROUP.sub(b"{", data), kind)
    code_page = _CODE_PAGE.search(data[:_CODE_PAGE_SEARCH_BYTES])
    encoding = get_code_page_encoding(int(code_page[1])) if code_page else None
    for name, escaped_value in _PROPERTY_GROUP.findall(data):
        value = _HEX_ESCAPE.sub(lambda match: bytes([int(match[1], 16)]), escaped_value)
        if b"\\" not in value:  # other control words would need a full RTF parser
            document.set_property(name.decode(), decode_bytes(value, encoding))
    if creation_date := _CREATION_DATE.search(data):
        document.set_property("created", b"-".join(creation_date.groups()).decode())
    return document
