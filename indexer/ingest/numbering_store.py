"""Persists the stable numbers of mailbox messages and table rows in the page store."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain

import msgspec

from indexer.compression import compress, decompress
from indexer.ingest.readers.document import Record
from indexer.ingest.sources.mailboxes import MessageIdAssigner
from indexer.ingest.sources.numbering import NumberedMember
from indexer.ingest.sources.records import create_row_member
from indexer.ingest.store.entries import Entry, Store, get_numbering_label


class PersistentNumberingStore:
    """The `NumberingStore` of one source. Each container has an entry whose text is its list of members."""

    def __init__(self, store: Store, source_label: str, previous_member_keys: Mapping[str, list[str]]) -> None:
        """`previous_member_keys` has the keys of the entries that each top-level file had in the last update."""
        self._store = store
        self._source_label = source_label
        self._numbering_label = get_numbering_label(source_label)
        self._previous_member_keys = previous_member_keys
        self._container_keys = {entry.key for entry in store.iter_entries(self._numbering_label)}

    @cached_property
    def _keys_by_container(self) -> dict[str, list[str]]:
        return _group_positional_keys(chain.from_iterable(self._previous_member_keys.values()))

    def load(self, container_key: str) -> list[NumberedMember]:
        """Return the members that the container with `container_key` had in the last update."""
        if container_key in self._container_keys:
            entry = self._store.get_entry(self._numbering_label, container_key)
            if entry and entry.text:
                return msgspec.msgpack.decode(decompress(entry.text), type=list[NumberedMember])
        return self._recover_members(container_key)

    def save(self, container_key: str, members: list[NumberedMember]) -> None:
        """Replace the stored members of the container with `container_key`."""
        entry = Entry(container_key, text=compress(msgspec.msgpack.encode(members)))
        self._store.save_entries(self._numbering_label, [entry])

    def _recover_members(self, container_key: str) -> list[NumberedMember]:
        """Rebuild the members from entries of store formats 1 and 2, whose keys end in their positions."""
        keys = self._keys_by_container.get(container_key, [])
        id_assigner = MessageIdAssigner()
        members = []
        for key in sorted(keys, key=lambda key: (len(key), key)):  # in numeric order
            entry = self._store.get_entry(self._source_label, key)
            if entry is None:
                continue
            separator = key[len(container_key)]
            number = int(key[len(container_key) + 1 :])
            body = self._store.get_body(entry.digest) if entry.digest else None
            if body is None:  # it was excluded, so only its position is known
                members.append(NumberedMember(number, 0, is_replaceable=True))
            elif separator == ":":
                members.append(create_row_member(number, msgspec.json.decode(body, type=Record)))
            else:
                members.append(NumberedMember(number, id_assigner.assign_id(body)))
        return members


def _group_positional_keys(keys: Iterable[str]) -> dict[str, list[str]]:
    """Return the keys that look like `MAILBOX/2` or `TABLE:2`, by the key of their container."""
    keys_by_container: dict[str, list[str]] = {}
    for key in keys:
        prefix = key.rstrip("0123456789")
        if prefix != key and prefix.endswith(("/", ":")):
            keys_by_container.setdefault(prefix[:-1], []).append(key)
    return keys_by_container
