"""Parsing and live reloading of the TOML rules file: synonyms, pins, weights and hidden pages."""

import logging
import os
import re
import threading
import time
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from indexer.errors import MicroGoogleError
from indexer.search.rules import NO_RULES, Rules

logger = logging.getLogger(__name__)

# An editor may truncate the file while it saves, so an empty file is ignored until it is this old.
EMPTY_FILE_GRACE_SECONDS = 2
_NOT_LOADED = object()  # differs from every change token, and from None


class _ValueSchema(NamedTuple):
    """The type that a TOML value must convert to, and its description for error messages."""

    value_type: Any
    description: str


_NonBlankText = Annotated[str, msgspec.Meta(pattern=r"\S")]
_TextList = tuple[_NonBlankText, ...]
_SynonymGroup = Annotated[_TextList, msgspec.Meta(min_length=2)]
_Weight = Annotated[float, msgspec.Meta(ge=0, le=1000)]

# The top-level keys whose value is a list.
_LIST_SCHEMAS = {
    "synonyms": _ValueSchema(tuple[_SynonymGroup, ...], 'a list such as [["dorm", "residence hall"]]'),
    "hide": _ValueSchema(_TextList, 'a list such as ["*/drafts/*"]'),
    "banned_names": _ValueSchema(_TextList, 'a list such as ["Overview"]'),
}
# The top-level tables, each with the schema of its values.
_TABLE_SCHEMAS = {
    "pins": _ValueSchema(_TextList, 'a list of URLs, as in "parking" = ["https://example.edu/parking"]'),
    "weights": _ValueSchema(_Weight, 'a number from 0 to 1000, as in "*/old/*" = 0.3'),
}


class _InvalidRuleError(Exception):
    """The TOML key `key` is unknown or has an invalid value."""

    def __init__(self, key: str, requirement: str) -> None:
        super().__init__(f"{key} {requirement}")
        self.key = key


def read_rules(path: Path) -> Rules:
    """Return the rules in the file `path`. Raise MicroGoogleError if it is unreadable or invalid."""
    return _parse_rules(_read_text(path), path)


def _read_text(path: Path) -> str:
    from indexer.ingest.readers.charsets import decode_bytes

    try:
        return decode_bytes(path.read_bytes())
    except OSError as error:
        raise MicroGoogleError(f"the rules file {path} cannot be read: {error.strerror}") from None


def _parse_rules(text: str, path: Path) -> Rules:
    """Parse and validate `text`. An error's message names `path` and the line."""
    try:
        document = tomllib.loads(text)
        return Rules(**{key: _convert_rule(key, value) for key, value in document.items()})
    except tomllib.TOMLDecodeError as error:
        # tomllib gives no line number for an error at the end of the document.
        message = str(error).replace("end of document", f"line {len(text.splitlines())}, end of file")
        raise MicroGoogleError(f"{path}: {message}") from None
    except _InvalidRuleError as error:
        raise MicroGoogleError(f"{path}, line {_find_line_number(text, error.key)}: {error}") from None


def _convert_rule(key: str, value: object) -> Any:
    """Return the value of the top-level `key` as the field of `Rules` with that name."""
    if key in _LIST_SCHEMAS:
        return _convert_value(key, value, _LIST_SCHEMAS[key])
    if key not in _TABLE_SCHEMAS:
        valid_keys = ", ".join([*_LIST_SCHEMAS, *_TABLE_SCHEMAS])
        raise _InvalidRuleError(key, f"is not a valid key; expected one of {valid_keys}")
    table = _convert_value(key, value, _ValueSchema(dict, f"a table with the header [{key}]"))
    # TOML assigns every key after a table's header to that table, so a `hide` there would have no effect.
    for entry_key in table:
        if entry_key in _LIST_SCHEMAS:
            raise _InvalidRuleError(entry_key, f"must come before [{key}]")
    schema = _TABLE_SCHEMAS[key]
    return tuple((entry_key, _convert_value(entry_key, entry, schema)) for entry_key, entry in table.items())


def _convert_value(key: str, value: object, schema: _ValueSchema) -> Any:
    try:
        return msgspec.convert(value, schema.value_type)
    except msgspec.ValidationError:
        raise _InvalidRuleError(key, f"must be {schema.description}") from None


def _find_line_number(text: str, key: str) -> int:
    """Return the 1-based line of the TOML `text` that defines `key`, or else that first mentions it."""
    definition = re.search(rf"""^[ \t\[]*["']?{re.escape(key)}["']?[ \t]*[=\].]""", text, re.MULTILINE)
    offset = definition.start() if definition else max(text.find(key), 0)
    return text.count("\n", 0, offset) + 1


class RulesFile:
    """A rules file that is reloaded whenever it changes.

    An invalid file raises MicroGoogleError on construction. Later, it is logged and the last valid rules apply.
    """

    def __init__(self, path: str, snapshot_path: str = "") -> None:
        """Load the rules from `path`. If `path` is empty, there are no rules.

        `snapshot_path` is a file in which a server's workers share the last valid rules with any restarted worker.
        """
        self._path = Path(path).absolute() if path else None
        self._snapshot_path = Path(snapshot_path) if snapshot_path else None
        self._rules = NO_RULES
        self._change_token: _ChangeToken | object | None = _NOT_LOADED
        if self._path and not self._load_snapshot():
            # The token is read first, so that a change during the load is detected.
            self._change_token = _read_change_token(self._path)
            self._load_file(self._path)

    def get_rules(self) -> Rules:
        """Return the current rules, after reloading the file if it has changed."""
        if not self._path:
            return self._rules
        change_token = _read_change_token(self._path)
        if change_token == self._change_token or _is_recently_truncated(change_token):
            return self._rules
        try:
            self._load_file(self._path)
        except MicroGoogleError as error:
            self._load_snapshot()  # another worker may have loaded more recent rules
            logger.warning("%s; keeping the last valid rules", error)
        self._change_token = change_token
        return self._rules

    def _load_file(self, path: Path) -> None:
        """Load the rules from `path`, and atomically replace the snapshot with them."""
        text = _read_text(path)
        self._rules = _parse_rules(text, path)
        if self._snapshot_path:
            with suppress(OSError):  # this worker can use the rules without a snapshot
                temporary_path = self._snapshot_path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
                temporary_path.write_text(text, "utf-8")
                temporary_path.replace(self._snapshot_path)

    def _load_snapshot(self) -> bool:
        """Load the rules from the snapshot, and return whether there is a snapshot."""
        if not (self._snapshot_path and self._snapshot_path.is_file()):
            return False
        self._rules = read_rules(self._snapshot_path)
        return True


class _ChangeToken(NamedTuple):
    """The file metadata that changes when a file is edited or replaced."""

    modified_ns: int
    size_bytes: int
    inode: int


def _read_change_token(path: Path) -> _ChangeToken | None:
    """Return the change token of `path`, or None if the file is missing or inaccessible."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return _ChangeToken(stat.st_mtime_ns, stat.st_size, stat.st_ino)


def _is_recently_truncated(change_token: _ChangeToken | None) -> bool:
    """Return whether the file was truncated within the last EMPTY_FILE_GRACE_SECONDS."""
    if change_token is None or change_token.size_bytes:
        return False
    return time.time() - change_token.modified_ns / 1e9 < EMPTY_FILE_GRACE_SECONDS
