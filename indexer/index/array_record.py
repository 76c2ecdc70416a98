"""Dataclasses of arrays that are saved as directories of .npy files, and memory-mapped when loaded."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from typing import BinaryIO, Self

import msgspec
import numpy as np
from numpy.lib import format as npy

from indexer.arrays import Array, IntArray, compute_offsets

_MIN_MAPPED_BYTES = 256 * 1024  # smaller files are read into memory, since each mapping holds a file descriptor
_MAX_OPEN_FILES = 10_240  # the highest limit that macOS grants


@dataclass(frozen=True)
class ArrayRecord:
    """The base class of the serializable structures in an index.

    Each field is either an array, saved as `FIELD.npy`, or another ArrayRecord, saved in the directory `FIELD`.
    """

    @classmethod
    @cache
    def _get_field_types(cls) -> "dict[str, type[ArrayRecord] | None]":
        """Map each field's name to its class if it is a nested record, and to None if it is an array."""
        field_types: dict[str, type[ArrayRecord] | None] = {}
        for field in fields(cls):
            if isinstance(field.type, type) and issubclass(field.type, ArrayRecord):
                field_types[field.name] = field.type
            else:
                field_types[field.name] = None
        return field_types

    def _to_arrays(self) -> list[Array]:
        """Return every array of this record and of its nested records, depth first."""
        arrays: list[Array] = []
        for name, record_type in self._get_field_types().items():
            value = getattr(self, name)
            if record_type:
                arrays.extend(value._to_arrays())
            else:
                arrays.append(value)
        return arrays

    @classmethod
    def _from_arrays(cls, arrays: Iterator[Array]) -> Self:
        """Build a record from the next items of `arrays`, which are in the order of `_to_arrays`."""
        values = [
            record_type._from_arrays(arrays) if record_type else next(arrays)
            for record_type in cls._get_field_types().values()
        ]
        return cls(*values)

    @classmethod
    def _iter_paths(cls, directory: Path) -> Iterator[Path]:
        """Yield the path of each array's file, in the order of `_to_arrays`."""
        for name, record_type in cls._get_field_types().items():
            if record_type:
                yield from record_type._iter_paths(directory / name)
            else:
                yield directory / f"{name}.npy"

    def equals(self, other: Self) -> bool:
        """Return whether every array equals the corresponding array of `other`."""
        return all(map(np.array_equal, self._to_arrays(), other._to_arrays()))

    @classmethod
    def concatenate(cls, records: Sequence[Self]) -> Self:
        """Concatenate the corresponding arrays of `records` along their first axis."""
        arrays_by_field = zip(*(record._to_arrays() for record in records), strict=True)
        return cls._from_arrays(map(np.concatenate, arrays_by_field))

    def to_bytes(self) -> bytes:
        """Serialize the record as a MessagePack list of `(dtype, shape, data)`."""
        return msgspec.msgpack.encode([(array.dtype.str, array.shape, array.tobytes()) for array in self._to_arrays()])

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Deserialize the output of `to_bytes`. The arrays are read-only."""
        encoded_arrays = msgspec.msgpack.decode(data)
        return cls._from_arrays(np.ndarray(shape, dtype, buffer) for dtype, shape, buffer in encoded_arrays)

    def save(self, directory: Path) -> None:
        """Write the record to `directory`, creating it if necessary."""
        self.save_concatenated(directory, [self])

    @classmethod
    def save_concatenated(cls, directory: Path, records: Iterable[Self]) -> None:
        """Write the concatenation of `records` to `directory`, holding only one record in memory at a time."""
        paths = list(cls._iter_paths(directory))
        files: dict[Path, BinaryIO] = {}
        row_counts = dict.fromkeys(paths, 0)
        with ExitStack() as stack:
            for record in records:
                for path, array in zip(paths, record._to_arrays(), strict=True):
                    if path not in files:
                        path.parent.mkdir(parents=True, exist_ok=True)
                        files[path] = stack.enter_context(path.open("wb"))
                    row_counts[path] += len(array)
                    _append_rows(files[path], array, row_counts[path])

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read a record from `directory`. Large arrays are memory-mapped read-only."""
        return cls._from_arrays(map(_load_array, cls._iter_paths(directory)))


def _append_rows(file: BinaryIO, rows: Array, total_row_count: int) -> None:
    """Append `rows` to a .npy file, and set the length in its header to `total_row_count`."""
    rows = np.ascontiguousarray(rows)
    header = npy.header_data_from_array_1_0(rows)
    header["shape"] = (total_row_count, *rows.shape[1:])
    # NumPy pads the header so that the length can grow, so it can be overwritten in place.
    file.seek(0)
    npy.write_array_header_1_0(file, header)
    file.seek(0, os.SEEK_END)
    file.write(rows.tobytes())


def _load_array(path: Path) -> Array:
    """Read the .npy file at `path`, or memory-map it if it has at least _MIN_MAPPED_BYTES."""
    is_mapped = path.stat().st_size >= _MIN_MAPPED_BYTES
    return np.asarray(np.load(path, mmap_mode="r" if is_mapped else None))


@dataclass(frozen=True)
class StringArray(ArrayRecord):
    """A sequence of byte strings.

    Attributes:
        data: Shape (byte_count,). The concatenated strings, as uint8.
        lengths: Shape (string_count,). The length of each string in bytes.
    """

    data: IntArray
    lengths: IntArray

    @classmethod
    def from_strings(cls, strings: Sequence[bytes]) -> "StringArray":
        """Pack `strings` in their given order."""
        data = np.frombuffer(b"".join(strings), np.uint8)
        return cls(data, np.array(list(map(len, strings)), np.int32))

    @cached_property
    def _memory_views(self) -> tuple[memoryview, memoryview]:
        """The data and its offsets. Reading one item from a memoryview is several times faster than from an array."""
        return self.data.data, compute_offsets(self.lengths).data

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> bytes:
        data, offsets = self._memory_views
        return bytes(data[offsets[index] : offsets[index + 1]])


def raise_open_file_limit() -> None:
    """Raise the soft RLIMIT_NOFILE. The macOS default of 256 is too low for the mappings of a large index."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limit
        import resource

        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft_limit < _MAX_OPEN_FILES:
            new_limit = min(hard_limit, _MAX_OPEN_FILES) if hard_limit > 0 else _MAX_OPEN_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (new_limit, hard_limit))
