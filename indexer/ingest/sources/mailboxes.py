"""Splits mbox files into messages, assigns their ids, and detects deleted messages in mbox files and Maildirs."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from xxhash import xxh3_64_intdigest

from indexer import limits
from indexer.errors import ParseError

MAILDIR_MESSAGE_DIRECTORIES = ("cur", "new")

_ENVELOPE_LINE = re.compile(rb"From (?:\S.{,200} (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .*\d:\d\d|(?:-|\S+@\S+)?\s*$)")
_ESCAPED_FROM = re.compile(rb">+From ")
_HEADER_END = re.compile(rb"\n\r?\n")
_IDENTIFYING_HEADER = re.compile(
    rb"^(message-id|date|from|to|subject):(.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE
)
_STATUS_HEADER = re.compile(rb"^x-(mozilla-status2?|status):[ \t]*(\w+)", re.IGNORECASE | re.MULTILINE)
# Thunderbird's flags "expunged" and "deleted on the IMAP server".
_MOZILLA_DELETED_FLAGS = {b"mozilla-status": 0x0008, b"mozilla-status2": 0x00200000}
_MAILDIR_TRASHED_FLAG = re.compile(r"[:;!]2,[A-Za-z]*T[A-Za-z]*$")
_MAILDIR_TRASH_DIRECTORY = re.compile(r"\.(?:trash|deleted (?:items|messages))(?:\.|$)", re.IGNORECASE)


def iter_messages(path: Path) -> Iterator[bytes]:
    """Yield each message of an mbox file. One that exceeds `limits.MAX_FILE_BYTES` is truncated just past it.

    A body line that starts with "From " is often not escaped, so only a full envelope line starts a new message.
    """
    lines: list[bytes] = []
    message_bytes = 0
    with path.open("rb") as mailbox:
        while line := mailbox.readline(limits.MEGABYTE):
            if lines and line.startswith(b"From ") and _ENVELOPE_LINE.match(line):
                yield b"".join(lines)
                lines = []
                message_bytes = 0
            if not lines:
                line = line.removeprefix(codecs.BOM_UTF8).lstrip()
                if line and not line.startswith(b"From "):
                    raise ParseError('not a mailbox, which starts with a "From " line')
            if line and message_bytes <= limits.MAX_FILE_BYTES:
                if line[0] == ord(">") and _ESCAPED_FROM.match(line):
                    line = line[1:]
                lines.append(line)
                message_bytes += len(line)
    if lines:
        yield b"".join(lines)


def _split_message(message: bytes) -> tuple[bytes, bytes]:
    """Return `(headers, body)`."""
    header_end = _HEADER_END.search(message)
    if not header_end:
        return message, b""
    return message[: header_end.start()], message[header_end.end() :]


class MessageIdAssigner:
    """Assigns each message of one mailbox a 64-bit id that depends on neither its position nor its flags.

    Ids are part of URLs, so their computation must not change.
    """

    def __init__(self) -> None:
        self._assigned_ids: set[int] = set()

    def assign_id(self, message: bytes) -> int:
        """Return the id of the next message. Its body counts only where its headers do not identify it."""
        headers, body = _split_message(message)
        values = {name.lower(): b" ".join(value.split()) for name, value in _IDENTIFYING_HEADER.findall(headers)}
        identity = b"\n".join(values[name] for name in sorted(values))
        if b"message-id" not in values or xxh3_64_intdigest(identity) in self._assigned_ids:
            identity += body.replace(b"\r\n", b"\n").strip()
        message_id = xxh3_64_intdigest(identity)
        while message_id in self._assigned_ids:  # The mailbox has the same message more than once.
            message_id = (message_id + 1) % 2**64
        self._assigned_ids.add(message_id)
        return message_id


def format_message_id(message_id: int) -> str:
    """Return the last segment of a message's URL. It starts with a letter, so no rule about a number matches it."""
    return f"e{message_id:016x}"


def is_flagged_deleted(message: bytes) -> bool:
    """Return whether `message` is flagged as deleted, and remains only until its mbox file is compacted."""
    headers, _ = _split_message(message)
    for name, value in _STATUS_HEADER.findall(headers):
        deleted_flag = _MOZILLA_DELETED_FLAGS.get(name.lower())
        if deleted_flag is None and b"D" in value:
            return True
        if deleted_flag and re.fullmatch(rb"[0-9a-fA-F]+", value) and int(value, 16) & deleted_flag:
            return True
    return False


def is_trashed_in_maildir(path: str) -> bool:
    """Return whether the filename in `path` ends with Maildir flags that include T, for "trashed"."""
    return _MAILDIR_TRASHED_FLAG.search(path) is not None


def is_maildir_subdirectory(
    name: str, parent_name: str, *, has_messages: bool, parent_has_messages: bool = False
) -> bool:
    """Return whether the directory `name`, such as `.Sent`, is part of a Maildir, and so not hidden despite its dot.

    A directory has messages if it has one of MAILDIR_MESSAGE_DIRECTORIES. The trash counts as hidden.
    """
    is_in_maildir = parent_has_messages or parent_name.lower() == "maildir"
    return has_messages and is_in_maildir and not _MAILDIR_TRASH_DIRECTORY.match(name)
