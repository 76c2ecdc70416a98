"""Decoding of mail headers: encoded words, addresses and the date."""

import email.utils
import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from typing import Any, NamedTuple

from indexer.analysis.analyzer import to_single_line
from indexer.dates import normalize_date
from indexer.ingest.readers.charsets import decode_bytes

ADDRESS_HEADERS = ("from", "sender", "reply-to", "to", "cc", "bcc")

_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[QqBb]\?[ ->@-~]*\?=(?:\s+(?==\?))?)+")
# Mailing list archives write "ada at example.org (Ada)".
_OBFUSCATED_ADDRESS = re.compile(r"^(\S+) at (\S+) \(")
# Strict parsing, the default in Python 3.13 and in security updates of earlier versions, rejects a whole header if a
# comment contains a comma.
_LENIENT_PARSING: dict[str, Any] = {"strict": False} if hasattr(email.utils, "supports_strict_parsing") else {}


class Correspondent(NamedTuple):
    """A sender or a recipient. Either field may be empty."""

    name: str
    address: str

    def __str__(self) -> str:
        if self.name and self.address and self.name != self.address:
            return f"{self.name} <{self.address}>"
        return self.name or self.address


def get_raw_header(message: Message, name: str) -> str:
    """Return all headers with the lowercase `name` as one line. Non-ASCII bytes are decoded; encoded words are not."""
    header = ", ".join(str(value) for key, value in message.raw_items() if key.lower() == name)
    if not header.isascii():
        header = decode_bytes(header.encode(errors="surrogateescape"))
    return " ".join(header.split())


def decode_encoded_words(header: str) -> str:
    """Return `header` with its RFC 2047 encoded words decoded."""
    return to_single_line(_ENCODED_WORDS.sub(_decode_adjacent_words, header))


def _decode_adjacent_words(match: re.Match[str]) -> str:
    """Return a match of `_ENCODED_WORDS` decoded, or unchanged if it is malformed."""
    try:
        chunks = decode_header(match[0])
    except HeaderParseError:
        return match[0]
    return "".join(decode_bytes(chunk, charset) if isinstance(chunk, bytes) else chunk for chunk, charset in chunks)


def parse_correspondents(message: Message, header_name: str) -> list[Correspondent]:
    """Return the names and addresses in the header `header_name`, which is one of ADDRESS_HEADERS."""
    header = _OBFUSCATED_ADDRESS.sub(r"\1@\2 (", get_raw_header(message, header_name))
    if "@" not in header and "<" not in header:
        return [Correspondent(decode_encoded_words(name), "") for name in header.split(";") if name.strip()]
    correspondents = []
    for name, address in email.utils.getaddresses([header], **_LENIENT_PARSING):
        if name or address:
            correspondents.append(Correspondent(decode_encoded_words(name).strip("'\" "), address))
    return correspondents


def parse_sender_fields(message: Message) -> dict[str, list[str]]:
    """Return the fields `author` and `from`: the name and the address of each sender of `message`."""
    senders = parse_correspondents(message, "from")
    return {
        "author": [sender.name or sender.address for sender in senders],
        "from": [sender.address for sender in senders if sender.address],
    }


def parse_date(message: Message) -> str:
    """Return the ISO 8601 date of `message` in the sender's time zone, or an empty string.

    Without a valid Date header, the date of the mbox separator line, "From SENDER DATE", is used.
    """
    separator_line = message.get_unixfrom() or ""
    separator_date = " ".join(separator_line.split()[2:])
    for text in (get_raw_header(message, "date"), separator_date):
        if time_tuple := email.utils.parsedate_tz(text):
            year, month, day = time_tuple[:3]
            text = f"{year}-{month}-{day}"
        if date := normalize_date(text):
            return date
    return ""
