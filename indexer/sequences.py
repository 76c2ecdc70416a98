"""Lazy sequences, for data that is too large to hold in memory.

Every access creates a new item, so changes to an item are not stored.
"""

import struct
import tempfile
import weakref
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import IO, Any, TypeVar, overload

import msgspec

Item = TypeVar("Item")
Input = TypeVar("Input")

_ITEMS_PER_READ = 50
_BUFFER_BYTES = 32_768
_MSGPACK_ARRAY32_MARKER = 0xDD


class MappedSequence(Sequence[Item]):
    """A sequence whose item `i` is `function(inputs[i])`, computed on each access."""

    def __init__(self, function: Callable[[Input], Item], inputs: Sequence[Input]) -> None:
        self._function: Callable[[Any], Item] = function
        self._inputs: Sequence[Any] = inputs

    def __len__(self) -> int:
        return len(self._inputs)

    def __iter__(self) -> Iterator[Item]:
        return map(self._function, self._inputs)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        if isinstance(index, slice):
            return list(map(self._function, self._inputs[index]))
        return self._function(self._inputs[index])


class DiskBackedList(Sequence[Item]):
    """An append-only list in a temporary file, which takes 8 bytes of memory per item. It is not thread-safe."""

    def __init__(self, item_type: type[Item]) -> None:
        self._file: IO[bytes] = tempfile.TemporaryFile(buffering=_BUFFER_BYTES)  # noqa: SIM115
        weakref.finalize(self, _close_ignoring_errors, self._file)
        self._decode_item = msgspec.msgpack.Decoder(item_type).decode
        self._decode_list = msgspec.msgpack.Decoder(list[item_type]).decode  # type: ignore[valid-type]
        self._byte_offsets = array("q", [0])
        self._is_at_end = True

    def append(self, item: Item) -> None:
        """Serialize `item` at the end of the file."""
        end_offset = self._byte_offsets[-1]
        if not self._is_at_end:  # A seek before every write would flush the buffer.
            self._file.seek(end_offset)
            self._is_at_end = True
        byte_count = self._file.write(msgspec.msgpack.encode(item))
        self._byte_offsets.append(end_offset + byte_count)

    def _read_bytes(self, start: int, stop: int) -> bytes:
        """Return the serialized items whose indices are in `range(start, stop)`."""
        self._is_at_end = False
        self._file.seek(self._byte_offsets[start])
        return self._file.read(self._byte_offsets[stop] - self._byte_offsets[start])

    def __len__(self) -> int:
        return len(self._byte_offsets) - 1

    def __iter__(self) -> Iterator[Item]:
        chunks = (self[start : start + _ITEMS_PER_READ] for start in range(0, len(self), _ITEMS_PER_READ))
        return chain.from_iterable(chunks)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        # Indexing a range resolves negative indices and open slices, and checks the bounds.
        selection = range(len(self._byte_offsets) - 1)[index]
        if isinstance(selection, int):
            return self._decode_item(self._read_bytes(selection, selection + 1))
        if not selection or selection.step != 1:
            return [self[item_index] for item_index in selection]
        # With a MessagePack array header in front, one call decodes all the items, which is twice as fast.
        array_header = struct.pack(">BI", _MSGPACK_ARRAY32_MARKER, len(selection))
        return self._decode_list(array_header + self._read_bytes(selection.start, selection.stop))


def _close_ignoring_errors(file: IO[bytes]) -> None:
    """Close `file`, and suppress any OSError."""
    with suppress(OSError):  # Closing flushes the buffer, which fails if the disk is full.
        file.close()
