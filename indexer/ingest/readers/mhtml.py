"""MHTML: a web page and its images in one MIME message, as Word and Confluence export them."""

import re
from codecs import BOM_UTF8
from email import message_from_bytes

from indexer.errors import ParseError
from indexer.ingest.readers.charsets import decode_bytes, detect_html_encoding
from indexer.ingest.readers.media_types import HTML, SNIFF_BYTES

_MHTML_HEADERS = re.compile(rb"\s*(?:(?:[\w-]+:|[ \t]).*\n)*?content-type:\s*multipart/related", re.IGNORECASE)


def is_mhtml(data: bytes) -> bool:
    """Return whether `data` starts with the headers of a multipart/related message."""
    return _MHTML_HEADERS.match(data[:SNIFF_BYTES].removeprefix(BOM_UTF8)) is not None


def extract_mhtml_page(data: bytes) -> str:
    """Return the concatenated markup of the HTML parts of `data`. A workbook has one such part for each sheet."""
    message = message_from_bytes(data.removeprefix(BOM_UTF8).lstrip())
    pages = []
    for part in message.walk():
        if part.get_content_type() != HTML:
            continue
        content = part.get_payload(decode=True)
        if isinstance(content, bytes):
            encoding = detect_html_encoding(content, str(part["content-type"]))
            pages.append(decode_bytes(content, encoding))
    if not pages:
        raise ParseError("an MHTML file that contains no page")
    return "".join(pages)
