"""The mail reader: the body, headers and attachments of a message in RFC 5322 or Outlook format."""

import io
import mimetypes
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from email import message_from_bytes
from email.message import Message
from html import escape
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from indexer.errors import ParseError
from indexer.ingest.readers import media_types
from indexer.ingest.readers.charsets import decode_bytes, detect_text_encoding
from indexer.ingest.readers.document import OLE_SIGNATURE, Document
from indexer.ingest.readers.html import INVISIBLE_SELECTOR, parse_html, read_html_content
from indexer.ingest.readers.mail_headers import (
    ADDRESS_HEADERS,
    decode_encoded_words,
    get_raw_header,
    parse_correspondents,
    parse_date,
    parse_sender_fields,
)
from indexer.ingest.readers.text_formats import split_paragraphs

# A message that does not match this has no attachments, and need not be parsed to find them.
_ATTACHMENT_HINT = re.compile(rb"(?im)^content-(?:type:\s*(?!text/)\w|disposition:\s*attachment)|name\*?\d?\*?=")
_BODY_TYPES = (media_types.TEXT, media_types.HTML, media_types.COMPRESSED_RTF)
_SIGNATURE_TYPES = ("application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature")
_TAG_HEADERS = ("keywords", "x-gmail-labels")
_IDENTIFYING_HEADERS = ("message-id", "date", "in-reply-to")
_MBOX_SEPARATOR = b"From "
_SIGNATURE_SEPARATOR = "-- "
_WORD = re.compile(r"[^\W\d_]+")
_URL = re.compile(r"\b(?:https?|mailto|cid):\S+")
_QUOTE_PREFIX = re.compile(r"[ \t]*>[> \t]*")


class MessageAttachments(NamedTuple):
    """The attachments of a message, and the properties that they inherit from it."""

    attachments: list[tuple[str, bytes]]  # (file name, content)
    date: str
    sender_fields: dict[str, list[str]]


def parse_message(data: bytes) -> Message:
    """Parse a message in RFC 5322 or Outlook format."""
    if data.startswith(OLE_SIGNATURE):
        from olefile import OleFileIO

        from indexer.ingest.readers.outlook import convert_outlook_message

        with OleFileIO(io.BytesIO(data)) as ole_file:
            data = convert_outlook_message(ole_file).as_bytes()
    if not data.startswith(_MBOX_SEPARATOR):
        data = data.removeprefix(BOM_UTF8).lstrip(b"\r\n")
    # The default policy, compat32, is ten times as fast as the newer ones, and accepts malformed headers.
    return message_from_bytes(data)


def read_message(data: bytes, base_url: str) -> Document:
    """Read the body and headers of a message. Of its attachments, only the file names are included."""
    message = parse_message(data)
    subject = decode_encoded_words(get_raw_header(message, "subject"))
    document = Document(subject, language=get_raw_header(message, "content-language"))
    displayed_parts, alternative_parts = _partition_parts(message)
    try:
        document.blocks = _extract_blocks(displayed_parts, base_url)
    except ParseError as error:
        document.mark_partial(str(error))
    document.add_asides(_extract_differing_blocks(alternative_parts, document.blocks, base_url))

    _read_address_headers(message, document)
    document.add_field("subject", [subject])
    for header_name in _TAG_HEADERS:
        document.set_property("tags", decode_encoded_words(get_raw_header(message, header_name)))
    document.date = parse_date(message)
    document.identifier = " ".join(get_raw_header(message, name) for name in _IDENTIFYING_HEADERS)
    document.add_asides(_get_filename(part) for part in displayed_parts if _is_attachment(part))
    return document


def _read_address_headers(message: Message, document: Document) -> None:
    """Add the senders and recipients of `message` to `document`, as fields and as asides."""
    for field_name, values in parse_sender_fields(message).items():
        document.add_field(field_name, values)
    for header_name in ADDRESS_HEADERS:
        correspondents = parse_correspondents(message, header_name)
        document.add_asides(f"{name} {address}" for name, address in correspondents)
        if header_name != "from":
            document.add_field(header_name, map(str, correspondents))


def _extract_blocks(parts: list[Message], base_url: str) -> list[str]:
    """Return the text blocks of those `parts` that are not attachments."""
    blocks = []
    for part in parts:
        if _is_attachment(part):
            continue
        if part.get_content_type() == media_types.COMPRESSED_RTF:
            from indexer.ingest.readers.outlook import read_compressed_rtf_blocks

            blocks += read_compressed_rtf_blocks(_get_content(part))
        elif part.get_content_subtype() == "html":
            blocks += read_html_content(_decode_text(part), base_url).blocks
        else:
            for _, text in _split_quotations(part):
                blocks += split_paragraphs(text)
    return blocks


def _extract_differing_blocks(
    alternative_parts: list[Message], displayed_blocks: list[str], base_url: str
) -> list[str]:
    """Return the blocks of `alternative_parts` that have a word, outside URLs, that is not in `displayed_blocks`."""
    if not alternative_parts:
        return []
    displayed_words = set(_WORD.findall(" ".join(displayed_blocks)))
    differing_blocks = []
    for block in _extract_blocks(alternative_parts, base_url):
        words = _WORD.findall(_URL.sub("", block))
        if not displayed_words.issuperset(words):
            differing_blocks.append(block)
    return differing_blocks


def _decode_text(part: Message) -> str:
    content = _get_content(part)
    # Mail clients declare US-ASCII by default, whatever they send, so that charset is ignored.
    content_type = get_raw_header(part, "content-type").lower().replace("us-ascii", "")
    return decode_bytes(content, detect_text_encoding(content, content_type))


def _split_quotations(part: Message) -> list[tuple[int, str]]:
    """Return `(quote_depth, text)` for each run of lines of a plain-text part, without the quote prefixes.

    The soft line breaks of `format=flowed` (RFC 3676) are removed.
    """
    is_flowed = str(part.get_param("format", "")).lower() == "flowed"
    deletes_space = str(part.get_param("delsp", "")).lower() == "yes"
    lines = []
    for line in _decode_text(part).splitlines():
        match = _QUOTE_PREFIX.match(line)
        quote_prefix = match[0] if match else ""
        text = line.removeprefix(quote_prefix)
        has_soft_break = is_flowed and text.endswith(" ") and text != _SIGNATURE_SEPARATOR
        if not has_soft_break:
            text += "\n"
        elif deletes_space:
            text = text.removesuffix(" ")
        lines.append((quote_prefix.count(">"), text))

    quotations = []
    for quote_depth, group in groupby(lines, itemgetter(0)):
        quotations.append((quote_depth, "".join(text for _, text in group)))
    return quotations


def render_body(message: Message) -> str | None:
    """Return the body of `message` as unsanitized HTML, with each quotation in a <blockquote>.

    Return None if the body is compressed RTF, which only a worker process may decompress.
    """
    displayed_parts, alternative_parts = _partition_parts(message)
    if any(part.get_content_type() == media_types.COMPRESSED_RTF for part in displayed_parts + alternative_parts):
        return None
    fragments = [_render_part(part) for part in displayed_parts if not _is_attachment(part)]
    if alternative_parts:
        displayed_blocks = _extract_blocks(displayed_parts, "")
        for block in _extract_differing_blocks(alternative_parts, displayed_blocks, ""):
            fragments.append(f"<p>{escape(block)}</p>")
    return "".join(fragments)


def _render_part(part: Message) -> str:
    """Return an HTML or plain-text part as unsanitized HTML."""
    if part.get_content_subtype() == "html":
        body = parse_html(_decode_text(part)).remove(INVISIBLE_SELECTOR).select_one("body")
        return body.inner_html if body else ""
    fragments = []
    for quote_depth, text in _split_quotations(part):
        markup = escape(text.strip("\n")).replace("\n", "<br>")
        fragments.append(f"{'<blockquote>' * quote_depth}<p>{markup}</p>{'</blockquote>' * quote_depth}")
    return "".join(fragments)


def list_attachment_names(message: Message) -> list[str]:
    """Return the file name of each attachment of `message`."""
    return [_get_filename(part) for part in _iter_attachments(message)]


def extract_attachments(data: bytes) -> MessageAttachments:
    """Return the attachments of the message `data`. Its date and sender may be omitted if it has no attachments."""
    if not data.startswith(OLE_SIGNATURE) and not _ATTACHMENT_HINT.search(data):
        return MessageAttachments([], "", {})
    message = parse_message(data)
    attachments = [(_get_filename(part), _get_content(part)) for part in _iter_attachments(message)]
    return MessageAttachments(attachments, parse_date(message), parse_sender_fields(message))


def strip_attachments(data: bytes) -> bytes:
    """Return the message `data` in RFC 5322 format, with the names of its attachments but not their content."""
    message = parse_message(data)
    for part in _iter_attachments(message):
        part.set_payload([Message()] if part.is_multipart() else "")
    return message.as_bytes(unixfrom=bool(message.get_unixfrom()))


def _partition_parts(message: Message) -> tuple[list[Message], list[Message]]:
    """Return the parts that a mail client displays, and the alternative parts that it does not."""
    displayed_parts = []
    alternative_parts = []
    for part, is_displayed in _iter_parts(message):
        if is_displayed:
            displayed_parts.append(part)
        else:
            alternative_parts.append(part)
    return displayed_parts, alternative_parts


def _iter_parts(message: Message, *, is_displayed: bool = True) -> Iterator[tuple[Message, bool]]:
    """Yield `(part, is_displayed)` for each body part and attachment. An attached message is a single part."""
    if message.get_content_maintype() != "multipart" or not message.is_multipart():
        if message.get_content_type() not in _SIGNATURE_TYPES:
            yield message, is_displayed
        return
    parts = [part for part in message.get_payload() if isinstance(part, Message)]
    rich_parts = [part for part in parts if part.get_content_type() == media_types.HTML or part.is_multipart()]
    preferred_part = None
    if rich_parts and message.get_content_subtype() == "alternative":
        preferred_part = rich_parts[-1]
    for part in parts:
        is_preferred = preferred_part is None or part is preferred_part
        yield from _iter_parts(part, is_displayed=is_displayed and is_preferred)


def _iter_attachments(message: Message) -> Iterator[Message]:
    return (part for part, _ in _iter_parts(message) if _is_attachment(part))


def _is_attachment(part: Message) -> bool:
    is_body_type = part.get_content_type() in _BODY_TYPES or part.get_content_maintype() == "multipart"
    return not is_body_type or part.get_content_disposition() == "attachment" or bool(part.get_filename())


def _get_content(part: Message) -> bytes:
    """Return the payload of `part` with its transfer encoding removed."""
    if part.is_multipart():
        return b"".join(subpart.as_bytes() for subpart in part.get_payload() if isinstance(subpart, Message))
    payload = part.get_payload(decode=True)
    return payload if isinstance(payload, bytes) else b""


def _get_filename(part: Message) -> str:
    """Return the file name of an attachment, without a directory. A missing suffix is derived from its media type."""
    # `part.get_filename()` would garble a name in raw UTF-8, so it is called on a copy of the decoded headers.
    decoded_headers = Message()
    for header_name in ("content-disposition", "content-type"):
        decoded_headers[header_name] = get_raw_header(part, header_name)
    path = decode_encoded_words(decoded_headers.get_filename(""))
    filename = path.replace("\\", "/").rpartition("/")[2]
    if "." in filename:
        return filename
    content_type = part.get_content_type()
    suffix = ".eml" if content_type == media_types.MESSAGE else mimetypes.guess_extension(content_type)
    return f"{filename or 'attachment'}{suffix or ''}"
