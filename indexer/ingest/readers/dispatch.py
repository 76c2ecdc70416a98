"""The entry point of this package: `read_document` calls the reader for a media type.

Most readers are imported inside functions, since their libraries are slow to load.
"""

import re
from collections.abc import Callable
from functools import partial

import msgspec

from indexer.errors import ParseError
from indexer.ingest import reasons
from indexer.ingest.readers import media_types, text_formats
from indexer.ingest.readers.charsets import decode_bytes, detect_html_encoding, detect_text_encoding
from indexer.ingest.readers.document import OLE_SIGNATURE, Document, Record
from indexer.ingest.readers.html import read_html_content, read_web_page
from indexer.ingest.readers.mhtml import extract_mhtml_page, is_mhtml

# Data with more than MAX_NUL_COUNT NUL characters in its first NUL_CHECK_LENGTH characters is not text.
MAX_NUL_COUNT = 2
NUL_CHECK_LENGTH = 256

# The readers that take decoded text, by kind.
_TEXT_READERS: dict[str, Callable[[str], Document]] = {
    **dict.fromkeys(media_types.UNRENDERED_TEXT_KINDS, text_formats.read_text),
    "srt": text_formats.read_subtitles,
    "vtt": text_formats.read_subtitles,
    "rst": text_formats.read_restructured_text,
    "xml": text_formats.read_xml,
}
_MARKDOWN_KINDS = ("md", "ipynb")  # rendered to HTML, and then read as HTML
_NON_HTML_TEXT_KINDS = frozenset((*_TEXT_READERS, *_MARKDOWN_KINDS))
_TEXT_KINDS = _NON_HTML_TEXT_KINDS | {"html"}
# Applications export HTML and text with the suffix of the office program that should open them.
_OFTEN_MISLABELED_KINDS = ("doc", "xls", "rtf", "msg")
_OFFICE_SIGNATURES = (OLE_SIGNATURE, media_types.ZIP_SIGNATURE, media_types.RTF_SIGNATURE)
_XML_ENCODING_DECLARATION = re.compile(rb"""<\?xml[^>]*encoding=["']([\w.-]+)""")


def read_document(data: bytes, media_type: str, base_url: str, *, ocr: bool = False) -> Document:
    """Parse `data` with the reader for `media_type`. Relative links are resolved against `base_url`.

    If `ocr` is true, the scanned pages of a PDF are read by OCR. A corrupt file raises ParseError, or any exception
    of the format's library.
    """
    kind = media_types.get_kind(media_type)
    if kind in _OFTEN_MISLABELED_KINDS and not data.startswith(_OFFICE_SIGNATURES):
        if kind != "msg" and is_mhtml(data):
            return read_html_content(extract_mhtml_page(data), base_url)
        media_type = media_types.detect_media_type_by_signature(data[: media_types.SNIFF_BYTES]) or media_types.TEXT
        if kind == "msg" and media_type != media_types.MESSAGE:
            raise ParseError(reasons.UNKNOWN_FORMAT.summary)
        kind = media_types.get_kind(media_type)

    if kind is None or kind in _TEXT_KINDS:
        return _read_text_document(data, media_type, base_url)
    if kind == "record":
        return text_formats.read_record(msgspec.json.decode(data, type=Record))
    if kind == "pdf":
        from indexer.ingest.readers.pdf import read_pdf

        return read_pdf(data, ocr=ocr)
    if kind in media_types.MESSAGE_KINDS:
        from indexer.ingest.readers.mail import read_message

        return read_message(data, base_url)
    if kind in media_types.IMAGE_KINDS:
        from indexer.ingest.readers.ocr import read_image

        return read_image(data)
    from indexer.ingest.readers.office import read_office

    return read_office(data, kind, base_url, partial(_read_embedded_file, base_url=base_url))


def _read_text_document(data: bytes, media_type: str, base_url: str) -> Document:
    """Decode and parse a text format. An unknown `media_type` is read as HTML."""
    kind = media_types.get_kind(media_type)
    text, encoding = decode_source_text(data, media_type)
    if text.count("\0", 0, NUL_CHECK_LENGTH) > MAX_NUL_COUNT:
        raise ParseError("not text, or UTF-16 without a byte order mark")
    if kind in _TEXT_READERS:
        document = _TEXT_READERS[kind](text)
    elif kind in _MARKDOWN_KINDS:
        document = read_html_content(text, base_url)
    else:
        document = read_web_page(text, base_url)
    document.encoding = encoding
    return document


def _read_embedded_file(filename: str, data: bytes, base_url: str) -> Document:
    """Read a file embedded in a Word document. One with an unknown suffix is detected by content, as a .doc file is."""
    media_type = media_types.detect_media_type_by_suffix(filename) or media_types.detect_media_type_by_suffix(".doc")
    return read_document(data, media_type, base_url)


def decode_source_text(data: bytes, media_type: str) -> tuple[str, str]:
    """Return `(text, encoding)` for a text format. Markdown and notebooks are rendered to HTML."""
    kind = media_types.get_kind(media_type)
    if kind == "xml" and (declaration := _XML_ENCODING_DECLARATION.match(data)):
        media_type += f"; charset={declaration[1].decode()}"
    if kind in _NON_HTML_TEXT_KINDS:
        encoding = detect_text_encoding(data, media_type)
    else:
        encoding = detect_html_encoding(data, media_type)
    text = decode_bytes(data, encoding)
    if kind not in _MARKDOWN_KINDS:
        return text, encoding
    from indexer.ingest.readers.markdown import convert_notebook_to_markdown, render_markdown

    if kind == "ipynb":
        text = convert_notebook_to_markdown(text)
    return render_markdown(text), encoding
