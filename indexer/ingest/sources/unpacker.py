"""Expands containers into documents: record files, web archives, archives, mailboxes, and messages with attachments."""

import io
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import IO

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from indexer import limits
from indexer.errors import ParseError
from indexer.ingest import reasons
from indexer.ingest.readers import media_types
from indexer.ingest.readers.charsets import set_charset
from indexer.ingest.readers.document import Record
from indexer.ingest.reasons import Problem, SkipReason, get_reason
from indexer.ingest.sources import mailboxes
from indexer.ingest.sources.containers import (
    RECORD_SUFFIXES,
    WEB_ARCHIVE_SUFFIXES,
    has_member_urls,
    is_container_name,
    is_hidden_member,
    is_mail_type,
    iter_archive_members,
    normalize_member_name,
)
from indexer.ingest.sources.numbering import NumberedMember, NumberingStore, assign_numbers
from indexer.ingest.sources.path_filters import check_path_filters, is_excluded
from indexer.ingest.sources.records import RecordReader, create_row_member
from indexer.ingest.sources.source import Item, Provenance, Source, escape_invalid_utf8, get_source_paths
from indexer.sequences import DiskBackedList
from indexer.urls import is_web_url, normalize_url

MAX_TEMPORARY_NAME_LENGTH = 100

_NESTED_TOO_DEEP = Problem(
    SkipReason.OVER_LIMIT, f"nested deeper than the limit of {limits.MAX_ARCHIVE_DEPTH} archives or messages"
)
_NO_PAGES = Problem(SkipReason.NO_TEXT, "contains no pages")
_NO_READABLE_PAGES = Problem(SkipReason.UNREADABLE, "contains no readable pages")


def unpack_containers(
    files: list[Item],
    used_keys: set[str],
    previous_member_keys: Mapping[str, list[str]],
    source: Source,
    numbering_store: NumberingStore,
) -> Iterator[Item]:
    """Yield the documents in each of `files`, followed by a status item for that file itself.

    Args:
        files: The containers to unpack.
        used_keys: The keys of the source's other documents. The keys that are assigned here are added to it.
        previous_member_keys: By the key of each container, the keys of its documents in the last update. They stay
            reserved if the container now fails.
        source: The source that `files` belong to.
        numbering_store: The stored numbers of messages, and of rows that have no id.
    """
    # Imported here and below because warcio is slow to load.
    from indexer.ingest.sources.captures import CaptureIndex

    capture_index = CaptureIndex([Path(file.path) for file in files if _is_web_archive(file)])
    for file in files:
        file.provenance = Provenance(get_source_paths(file.key, file.origin, None))
        if _is_web_archive(file):
            pages = capture_index.iter_pages(Path(file.path))
            items = _append_status_item(file, (replace(page, provenance=file.provenance) for page in pages))
        else:
            unpacker = _Unpacker(source, numbering_store, used_keys, allows_bare_ids=is_container_name(file.path))
            items = unpacker.iter_items(file, depth=0)
        for item in items:
            if item.key != file.key:
                item.origin = file.key
                if item.change_token:
                    # The entry must be saved again even if only its provenance has changed.
                    item.change_token += f" {xxh3_64_hexdigest(msgspec.msgpack.encode(item.provenance))}"
            elif item.failed:
                used_keys.update(previous_member_keys.get(file.key, ()))
            yield item


def _is_web_archive(file: Item) -> bool:
    return file.path.lower().endswith(WEB_ARCHIVE_SUFFIXES)


def _append_status_item(container: Item, items: Iterable[Item], status_item: Item | None = None) -> Iterator[Item]:
    """Yield `items`, and then an item for `container` itself, which reports any error that ended the iteration.

    If `status_item` has a problem, the first readable item clears it.
    """
    if status_item is None:
        status_item = Item(container.key, container.change_token)
    try:
        for item in items:
            if status_item.problem:
                # A file that has only invalid records is corrupt, not empty.
                status_item.failed = get_reason(item.problem) is SkipReason.UNREADABLE
                status_item.problem = _NO_READABLE_PAGES if status_item.failed else None
            yield item
    except Exception as error:  # The format libraries raise many exception types for a corrupt file.
        status_item = _create_error_item(container, error)
    yield status_item


def _create_error_item(container: Item, error: Exception) -> Item:
    if isinstance(error, OSError) and error.strerror:
        # Without a change token, the next update opens the file again.
        return Item(container.key, problem=Problem.from_os_error(error), failed=True)
    problem = Problem.from_parse_error(error) if isinstance(error, ParseError) else Problem.from_corruption(error)
    return Item(container.key, container.change_token, problem=problem, failed=True)


def _create_child_item(parent: Item, name: str) -> Item:
    """Return the item for a file called `name` within `parent`, with the date and fields that it inherits."""
    parent_provenance = parent.provenance or Provenance([])
    provenance = replace(parent_provenance, paths=[f"{path}/{name}" for path in parent_provenance.paths])
    if provenance.numbered_url:
        provenance.numbered_url += f"/{name}"
    return Item(f"{parent.key}/{name}", address=f"{parent.address}/{name}", provenance=provenance)


class _Unpacker:
    """Recursively unpacks one top-level file, within one quota of bytes and files.

    If `allows_bare_ids` is true, a record's id or a capture's URL may be its key. Otherwise every key starts with the
    file's key.
    """

    def __init__(
        self, source: Source, numbering_store: NumberingStore, used_keys: set[str], *, allows_bare_ids: bool
    ) -> None:
        self._source = source
        self._numbering_store = numbering_store
        self._used_keys = used_keys
        self._allows_bare_ids = allows_bare_ids
        self._reset_quota()

    def iter_items(self, file: Item, depth: int) -> Iterator[Item]:
        """Yield the documents in `file`, which is nested in `depth` containers, and then an item for `file` itself.

        `file.path` is set for a container. A plain document has its content in `file.data`.
        """
        if depth > limits.MAX_ARCHIVE_DEPTH and (file.path or is_mail_type(file.media_type)):
            yield Item(file.key, problem=_NESTED_TOO_DEEP)
        elif file.media_type == media_types.MAILBOX:
            yield from _append_status_item(file, self._iter_mailbox_items(file, depth))
        elif is_mail_type(file.media_type):
            yield from self._iter_message_items(file, depth)
        elif file.path and not has_member_urls(file.path):
            yield from _append_status_item(file, self._iter_archive_items(file, depth))
        elif problem := check_path_filters(self._source, file.source_paths):
            yield Item(file.key, file.change_token, problem=problem)
        elif file.path.lower().endswith(RECORD_SUFFIXES):
            status_item = Item(file.key, file.change_token, problem=_NO_PAGES)
            yield from _append_status_item(file, self._iter_records(file, status_item), status_item)
        elif file.path:
            yield from _append_status_item(file, self._iter_captures(file))
        else:
            yield file

    def _allocate_key(self, file: Item, member_id: str, position_key: str) -> str:
        """Return an unused key for a record or a capture. A repeated id gets a prefix, so that no document is lost."""
        candidates = [f"{file.key}/{member_id}", f"{position_key}/{member_id}"] if member_id else [position_key]
        if member_id and self._allows_bare_ids:
            candidates.insert(0, member_id)
        fallback_key = f"{position_key}/{len(self._used_keys)}"
        key = next((candidate for candidate in candidates if candidate not in self._used_keys), fallback_key)
        self._used_keys.add(key)
        return key

    def _iter_records(self, table: Item, status_item: Item) -> Iterator[Item]:
        """Yield the records of `table`, and note its encoding and any warnings in `status_item`.

        Records without an id come last, since their numbers depend on each other.
        """
        reader = RecordReader(Path(table.path), self._source.options)
        status_item.media_type = set_charset("text/plain", reader.encoding)
        unnumbered_records = DiskBackedList(Record)
        members: list[NumberedMember] = []
        errors_by_line: dict[int, str] = {}
        for line_number, record in reader:
            if isinstance(record, str):
                errors_by_line[line_number] = record
            elif record.id:
                yield self._create_record_item(table, record, line_number)
            else:
                unnumbered_records.append(record)
                members.append(create_row_member(line_number, record))

        numbers = assign_numbers(self._numbering_store, table.key, members) if members else []
        for number, record in zip(numbers, unnumbered_records, strict=True):
            yield self._create_record_item(table, record, number)
        for line_number, message in errors_by_line.items():
            key = f"{table.key}:{line_number}"
            if key in self._used_keys:
                key = f"{table.key}, line {line_number}"
            yield Item(key, problem=Problem(SkipReason.UNREADABLE, message))
        if reader.warnings:
            status_item.problem = Problem.from_ambiguity("; ".join(reader.warnings))

    def _create_record_item(self, table: Item, record: Record, number: int) -> Item:
        key = self._allocate_key(table, record.id, f"{table.key}:{number}")
        provenance = table.provenance or Provenance([])
        if provenance.numbered_url:
            provenance = replace(provenance, numbered_url=key.replace(table.key, provenance.numbered_url, 1))
        if not record.id and is_excluded(self._source, [f"{path}:{number}" for path in provenance.paths]):
            return Item(key, problem=reasons.EXCLUDED)
        data = msgspec.json.encode(record)
        normalized_url = normalize_url(key) if is_web_url(key) else None
        # The file's date is omitted: it applies to no single record, and would change them all with each new line.
        return Item(
            key,
            change_token=xxh3_64_hexdigest(data),
            address=normalized_url or key,
            media_type=media_types.RECORD,
            data=data,
            provenance=provenance,
        )

    def _iter_captures(self, web_archive: Item) -> Iterator[Item]:
        """Yield the pages of a web archive that is nested in another container."""
        from indexer.ingest.sources.captures import CaptureIndex

        path = Path(web_archive.path)
        for page in CaptureIndex([path]).iter_pages(path):
            key = self._allocate_key(web_archive, page.key, web_archive.key)
            yield replace(page, key=key, provenance=Provenance(web_archive.source_paths))

    def _iter_mailbox_items(self, mailbox: Item, depth: int) -> Iterator[Item]:
        """Yield the messages of an mbox file, and their attachments."""
        path = Path(mailbox.path)
        id_assigner = mailboxes.MessageIdAssigner()
        members = [
            NumberedMember(position, id_assigner.assign_id(data))
            for position, data in enumerate(mailboxes.iter_messages(path), 1)
        ]
        numbers = assign_numbers(self._numbering_store, mailbox.key, members)
        # Mail that arrives between the two passes is left for the next update.
        for member, number, data in zip(members, numbers, mailboxes.iter_messages(path), strict=False):
            if depth == 0:
                # A top-level mailbox is not compressed, so each message has its own quota.
                self._reset_quota()
            message = _create_message_item(mailbox, member.content_hash, number)
            if is_excluded(self._source, message.source_paths):
                yield Item(message.key, problem=reasons.EXCLUDED, provenance=message.provenance)
            elif mailboxes.is_flagged_deleted(data):
                yield Item(message.key, problem=reasons.DELETED, provenance=message.provenance)
            elif len(data) > limits.MAX_FILE_BYTES:
                yield Item(message.key, problem=Problem.from_size_limit(limits.MAX_FILE_BYTES))
            else:
                yield from self.iter_items(self._copy_with_content(message, media_types.MESSAGE, data), depth)

    def _iter_message_items(self, message: Item, depth: int) -> Iterator[Item]:
        """Yield the attachments of `message`, and then the message, even if its attachments cannot be read."""
        attachments_item = Item(f"{message.key}/attachments")
        for item in _append_status_item(attachments_item, self._iter_attachments(message, depth)):
            # A status item has no address, and is needed only if it reports a problem.
            if item.problem or item.address:
                yield item
        problem = check_path_filters(self._source, message.source_paths)
        yield Item(message.key, message.change_token, problem=problem) if problem else message

    def _iter_attachments(self, message: Item, depth: int) -> Iterator[Item]:
        """Yield the attachments of `message`. If --include or --exclude drops any, strip them all from its data."""
        from indexer.ingest.readers.mail import extract_attachments, strip_attachments

        if message.path and Path(message.path).stat().st_size > limits.MAX_FILE_BYTES:
            return
        data = message.data
        if message.path and not data:
            data = Path(message.path).read_bytes()
        attachments, date, sender_fields = extract_attachments(data)
        provenance = replace(message.provenance or Provenance([]), date=date, fields=sender_fields)
        parent = replace(message, provenance=provenance)
        has_filtered_attachment = False
        for name, content in attachments:
            for item in self._iter_member_items(parent, name, date or message.modified, io.BytesIO(content), depth):
                has_filtered_attachment |= get_reason(item.problem) in reasons.PATTERN_REASONS
                yield item
        if has_filtered_attachment:
            # Otherwise the stored message would still contain the attachment that the user excluded.
            message.data = strip_attachments(data)
            message.path = ""

    def _iter_archive_items(self, archive: Item, depth: int) -> Iterator[Item]:
        """Yield the documents in a zip, tar or compressed file."""
        for name, date, open_member in iter_archive_members(Path(archive.path)):
            key = f"{archive.key}/{escape_invalid_utf8(name)}"
            if open_member is None or is_hidden_member(name):
                self._consume_quota(file_count=1)
                yield Item(key, problem=reasons.HIDDEN_FILE if open_member else reasons.PASSWORD_REQUIRED)
                continue
            try:
                with open_member() as stream:
                    yield from self._iter_member_items(archive, name, date or archive.modified, stream, depth)
            except (zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
                # The other members may still be intact.
                yield Item(key, problem=Problem.from_corruption(error), failed=True)

    def _iter_member_items(self, parent: Item, name: str, date: str, stream: IO[bytes], depth: int) -> Iterator[Item]:
        """Yield the items for one archive member or attachment of `parent`, whose content is in `stream`."""
        name = normalize_member_name(name)
        unique_name = self._make_unique_name(parent, name)
        member = _create_child_item(parent, unique_name)
        if member.provenance and unique_name != name:
            # A pattern that names the member must match each of its occurrences.
            member.provenance.paths += _create_child_item(parent, name).source_paths
        member.modified = date
        self._used_keys.add(member.key)
        self._consume_quota(file_count=1)

        first_bytes = stream.read(media_types.SNIFF_BYTES)
        media_type = media_types.detect_media_type_by_name(name, self._source.options.text_suffix or ())
        if not media_type and not is_container_name(name):
            media_type = media_types.detect_media_type_by_content(name, first_bytes)

        if is_excluded(self._source, member.source_paths):
            yield Item(member.key, problem=reasons.EXCLUDED)
        elif mailboxes.is_trashed_in_maildir(name):
            yield Item(member.key, problem=reasons.DELETED)
        elif media_type == media_types.MAILBOX or (is_container_name(name) and not media_type):
            with tempfile.TemporaryDirectory() as directory:
                path = self._copy_to_directory(directory, name, first_bytes, stream)
                yield from self.iter_items(replace(member, media_type=media_type, path=str(path)), depth + 1)
        elif not media_type:
            problem = check_path_filters(self._source, member.source_paths)
            yield Item(member.key, problem=problem or reasons.UNKNOWN_FORMAT)
        else:
            data = first_bytes + stream.read(limits.MAX_FILE_BYTES)
            self._consume_quota(byte_count=len(data))
            if len(data) > limits.MAX_FILE_BYTES:
                yield Item(member.key, problem=Problem.from_size_limit(limits.MAX_FILE_BYTES))
            else:
                yield from self.iter_items(self._copy_with_content(member, media_type, data), depth + 1)

    def _make_unique_name(self, parent: Item, name: str) -> str:
        """Return `name`, or `2/name`, `3/name` and so on if `parent` already has a member of that name."""
        unique_name = name
        occurrence = 1
        while f"{parent.key}/{unique_name}" in self._used_keys:
            occurrence += 1
            unique_name = f"{occurrence}/{name}"
        return unique_name

    def _copy_to_directory(self, directory: str, name: str, first_bytes: bytes, stream: IO[bytes]) -> Path:
        """Write `first_bytes` and the rest of `stream` to a file in `directory`, and return its path."""
        # The member's name is untrusted. Only the end of its last segment is used, to preserve the suffix.
        filename = PurePosixPath(name).name[-MAX_TEMPORARY_NAME_LENGTH:].replace("\0", "")
        path = Path(directory, filename)
        with path.open("wb") as file:
            chunk = first_bytes
            while chunk:
                file.write(chunk)
                self._consume_quota(byte_count=len(chunk))
                chunk = stream.read(limits.MEGABYTE)
        return path

    def _copy_with_content(self, item: Item, media_type: str, data: bytes) -> Item:
        """Return a copy of `item` with `data`, `media_type` and a change token."""
        options = self._source.options
        change_token = f"{xxh3_64_hexdigest(data)} {item.modified} {options.get_parser_token()}"
        if is_mail_type(media_type):
            # The stored form of a message depends on which attachments are excluded.
            change_token += options.get_pattern_token()
        return replace(item, change_token=change_token, media_type=media_type, data=data)

    def _reset_quota(self) -> None:
        self._remaining_bytes = limits.MAX_ARCHIVE_BYTES
        self._remaining_files = limits.MAX_ARCHIVE_FILES

    def _consume_quota(self, *, byte_count: int = 0, file_count: int = 0) -> None:
        """Count unpacked bytes and files against the quota, and raise ParseError if it is exceeded."""
        self._remaining_bytes -= byte_count
        self._remaining_files -= file_count
        if self._remaining_bytes < 0:
            size_limit = limits.describe_size_limit(limits.MAX_ARCHIVE_BYTES)
            raise ParseError(f"{size_limit} once unpacked, so the rest of it is not read")
        if self._remaining_files < 0:
            raise ParseError(
                f"contains over the limit of {limits.MAX_ARCHIVE_FILES:,} files, so the rest of it is not read"
            )


def _create_message_item(mailbox: Item, message_id: int, number: int) -> Item:
    """Return the item for a message in `mailbox`. Its URL has `message_id`, and `number` gives it a second path."""
    message = _create_child_item(mailbox, mailboxes.format_message_id(message_id))
    numbered_alias = _create_child_item(mailbox, str(number))
    numbered_url = numbered_alias.key
    if numbered_alias.provenance and numbered_alias.provenance.numbered_url:
        numbered_url = numbered_alias.provenance.numbered_url
    message.provenance = Provenance(message.source_paths + numbered_alias.source_paths, numbered_url)
    return message
