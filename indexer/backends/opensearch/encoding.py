"""Encodes binary values and identifiers as the strings that OpenSearch documents hold."""

from base64 import b64decode, b64encode
from typing import TypeVar

import msgspec
from xxhash import xxh3_128_hexdigest

from indexer.compression import compress, decompress

ID_LENGTH = 32  # the number of hexadecimal digits that `compute_id` returns

T = TypeVar("T")


def compute_id(*parts: str) -> str:
    """Return a hash of `parts`, which fits in a document's `_id` however long they are."""
    return xxh3_128_hexdigest("\n".join(parts).encode())


def encode_base64(data: bytes) -> str:
    """Return `data` as a base64 string."""
    return b64encode(data).decode()


def compress_field(data: bytes) -> str:
    """Return `data` compressed and in base64."""
    return encode_base64(compress(data))


def decompress_field(field: str) -> bytes:
    """Invert `compress_field`."""
    return decompress(b64decode(field))


def pack_field(value: object) -> str:
    """Return `value` as MessagePack, compressed and in base64."""
    return compress_field(msgspec.msgpack.encode(value))


def unpack_field(field: str, value_type: type[T]) -> T:
    """Invert `pack_field`, for a value of `value_type`."""
    return msgspec.msgpack.decode(decompress_field(field), type=value_type)
