"""Conversion of an Outlook .msg file to a MIME message.

[MS-OXMSG] specifies the file layout, and [MS-OXPROPS] the property IDs.
"""

import struct
from datetime import UTC, datetime, timedelta
from email import policy
from email.message import EmailMessage
from email.utils import formataddr

import compressed_rtf  # type: ignore[import-untyped]
from olefile import OleFileIO

from indexer.analysis.analyzer import to_single_line
from indexer.errors import ParseError
from indexer.ingest.readers.charsets import decode_bytes, get_code_page_encoding
from indexer.ingest.readers.media_types import COMPRESSED_RTF

# Property IDs. Of the properties in a tuple, the first that has a value is used.
_SUBJECT = 0x0037
_SENDER_NAMES = (0x0042, 0x0C1A)  # the represented sender, and the actual sender
_SENDER_ADDRESSES = (0x5D02, 0x0065, 0x5D01, 0x0C1F)  # Exchange stores an SMTP address only in 0x5D02 and 0x5D01
_TIMESTAMPS = (0x0039, 0x0E06, 0x3007)  # sent, delivered, created
_MESSAGE_ID = 0x1035
_PLAIN_BODY = 0x1000
_RTF_BODY = 0x1009
_HTML_BODY = 0x1013
_MESSAGE_CODE_PAGE = 0x3FFD
_INTERNET_CODE_PAGE = 0x3FDE
_DISPLAY_TO = 0x0E04
_DISPLAY_CC = 0x0E03
_DISPLAY_BCC = 0x0E02
_RECIPIENT_TYPE = 0x0C15
_RECIPIENT_NAMES = (0x3001,)
_RECIPIENT_ADDRESSES = (0x39FE, 0x3003)
_ATTACHMENT_CONTENT = 0x3701
_ATTACHMENT_NAMES = (0x3707, 0x3704)

# Property types.
_TYPE_INT32 = 0x0003
_TYPE_OBJECT = 0x000D
_TYPE_STRING8 = 0x001E
_TYPE_UNICODE = 0x001F
_TYPE_BINARY = 0x0102

# Values of _RECIPIENT_TYPE. The bits outside the mask are flags.
_RECIPIENT_TO = 1
_RECIPIENT_CC = 2
_RECIPIENT_BCC = 3
_RECIPIENT_TYPE_MASK = 0x0F
# For each header: its recipient type, and the property that lists its names if there is no recipient table.
_RECIPIENT_HEADERS = {
    "To": (_RECIPIENT_TO, _DISPLAY_TO),
    "Cc": (_RECIPIENT_CC, _DISPLAY_CC),
    "Bcc": (_RECIPIENT_BCC, _DISPLAY_BCC),
}

# The property stream holds the fixed-size properties, after a header whose size depends on the kind of object.
_PROPERTY_STREAM = "__properties_version1.0"
_PROPERTY_ENTRY = struct.Struct("<HHIQ")  # type, ID, flags, value
_TOP_LEVEL_HEADER_BYTES = 32
_EMBEDDED_HEADER_BYTES = 24
_CHILD_HEADER_BYTES = 8
_INT32_MASK = 0xFFFFFFFF
_RECIPIENT_STORAGE_PREFIX = "__recip"
_ATTACHMENT_STORAGE_PREFIX = "__attach"

_FILETIME_EPOCH = datetime(1601, 1, 1, tzinfo=UTC)
_FILETIME_TICKS_PER_MICROSECOND = 10
# Refolding a header could merge the names of two recipients.
_EMAIL_POLICY = policy.default.clone(refold_source="none")


def _format_stream_name(property_id: int, property_type: int) -> str:
    """Return the name of the stream or storage that holds a variable-size property."""
    return f"__substg1.0_{property_id:04X}{property_type:04X}"


class _PropertyStorage:
    """The properties of one message, recipient or attachment."""

    def __init__(self, ole_file: OleFileIO, path: str, header_bytes: int, default_encoding: str | None = None) -> None:
        """Open the storage at `path`. Its 8-bit strings are in `default_encoding` unless it declares a code page."""
        self._ole_file = ole_file
        self.path = path
        self.integers = self._read_fixed_size_properties(header_bytes)
        self._encoding = get_code_page_encoding(self.integers.get(_MESSAGE_CODE_PAGE)) or default_encoding
        self._body_encoding = get_code_page_encoding(self.integers.get(_INTERNET_CODE_PAGE))

    def _read_fixed_size_properties(self, header_bytes: int) -> dict[int, int]:
        """Return the value of each entry of the property stream, by property ID."""
        entries = self._read_stream(_PROPERTY_STREAM)[header_bytes:]
        complete_length = len(entries) - len(entries) % _PROPERTY_ENTRY.size
        values = {}
        for property_type, property_id, _, value in _PROPERTY_ENTRY.iter_unpack(entries[:complete_length]):
            values[property_id] = value & _INT32_MASK if property_type == _TYPE_INT32 else value
        return values

    def _read_stream(self, name: str) -> bytes:
        stream_path = self.path + name
        if not self._ole_file.exists(stream_path):
            return b""
        return bytes(self._ole_file.openstream(stream_path).read())

    def read_bytes(self, property_id: int, property_type: int = _TYPE_BINARY) -> bytes:
        """Return the value of a variable-size property, which is empty if the property is missing."""
        return self._read_stream(_format_stream_name(property_id, property_type))

    def read_text(self, *property_ids: int) -> str:
        """Return the first of the string properties `property_ids` that has a value, or an empty string."""
        for property_id in property_ids:
            text = self.read_bytes(property_id, _TYPE_UNICODE).decode("utf-16-le", "replace")
            if not text:
                text = decode_bytes(self.read_bytes(property_id, _TYPE_STRING8), self._encoding)
            if not text:
                text = decode_bytes(self.read_bytes(property_id, _TYPE_BINARY), self._body_encoding)
            text = text.rstrip("\0")
            if text:
                return text
        return ""

    def read_correspondent(self, name_ids: tuple[int, ...], address_ids: tuple[int, ...]) -> str:
        """Return a name and an SMTP address formatted for a header, or an empty string if there is neither."""
        name = to_single_line(self.read_text(*name_ids))
        for address_id in address_ids:
            address = to_single_line(self.read_text(address_id))
            if "@" in address and address.isascii():
                return formataddr((name, address))
        return formataddr((name, ""))

    def list_children(self, prefix: str) -> list["_PropertyStorage"]:
        """Return the storages directly under this one whose names start with `prefix`."""
        child_depth = self.path.count("/") + 1
        children = []
        for path_segments in self._ole_file.listdir(streams=False, storages=True):
            path = "/".join(path_segments) + "/"
            if len(path_segments) == child_depth and path.startswith(self.path + prefix):
                children.append(_PropertyStorage(self._ole_file, path, _CHILD_HEADER_BYTES, self._encoding))
        return children


def convert_outlook_message(ole_file: OleFileIO, path: str = "") -> EmailMessage:
    """Return the message in `ole_file` in MIME form. A non-empty `path` is the storage of an attached message."""
    storage = _PropertyStorage(ole_file, path, _EMBEDDED_HEADER_BYTES if path else _TOP_LEVEL_HEADER_BYTES)
    message = EmailMessage(_EMAIL_POLICY)
    _copy_headers(storage, message)
    _copy_body(storage, message)
    for attachment in storage.list_children(_ATTACHMENT_STORAGE_PREFIX):
        embedded_path = f"{attachment.path}{_format_stream_name(_ATTACHMENT_CONTENT, _TYPE_OBJECT)}/"
        if ole_file.exists(embedded_path + _PROPERTY_STREAM):
            message.add_attachment(convert_outlook_message(ole_file, embedded_path))
        elif content := attachment.read_bytes(_ATTACHMENT_CONTENT):
            filename = to_single_line(attachment.read_text(*_ATTACHMENT_NAMES))
            message.add_attachment(content, "application", "octet-stream", filename=filename)
    return message


def _copy_headers(storage: _PropertyStorage, message: EmailMessage) -> None:
    if subject := to_single_line(storage.read_text(_SUBJECT)):
        message["Subject"] = subject
    for name, value in _read_encoded_headers(storage).items():
        if value and value.isascii():
            message.set_raw(name, value)
    for property_id in _TIMESTAMPS:
        if ticks := storage.integers.get(property_id):
            message["Date"] = _FILETIME_EPOCH + timedelta(microseconds=ticks // _FILETIME_TICKS_PER_MICROSECOND)
            break


def _copy_body(storage: _PropertyStorage, message: EmailMessage) -> None:
    if plain_text := storage.read_text(_PLAIN_BODY):
        message.set_content(plain_text)
    elif markup := storage.read_text(_HTML_BODY):
        message.set_content(markup, "html")
    elif rtf := storage.read_bytes(_RTF_BODY):
        # It stays compressed, since only a worker process has time and memory limits.
        message.set_content(rtf, *COMPRESSED_RTF.split("/"))


def _read_encoded_headers(storage: _PropertyStorage) -> dict[str, str]:
    """Return the address headers and the Message-ID of a message, with names already encoded as in RFC 2047."""
    headers = {
        "From": storage.read_correspondent(_SENDER_NAMES, _SENDER_ADDRESSES),
        "Message-ID": to_single_line(storage.read_text(_MESSAGE_ID)),
    }
    recipients = storage.list_children(_RECIPIENT_STORAGE_PREFIX)
    for header_name, (recipient_type, display_property_id) in _RECIPIENT_HEADERS.items():
        correspondents = [
            recipient.read_correspondent(_RECIPIENT_NAMES, _RECIPIENT_ADDRESSES)
            for recipient in recipients
            if recipient.integers.get(_RECIPIENT_TYPE, _RECIPIENT_TO) & _RECIPIENT_TYPE_MASK == recipient_type
        ]
        if not correspondents:
            display_names = storage.read_text(display_property_id).split(";")
            correspondents = [formataddr((to_single_line(name), "")) for name in display_names]
        headers[header_name] = ", ".join(filter(None, correspondents))
    return headers


def read_compressed_rtf_blocks(data: bytes) -> list[str]:
    """Return the text blocks of a message body in compressed RTF. Raise ParseError if `data` is corrupt."""
    from indexer.ingest.readers.office.rtf import read_rtf

    try:
        return read_rtf(compressed_rtf.decompress(data)).blocks
    except MemoryError:
        raise
    except Exception as error:  # compressed_rtf raises no more specific class
        raise ParseError("its text is damaged") from error
