"""Zstandard compression of stored documents and sections."""

import threading

import zstandard

from indexer.errors import DamagedStoreError

_FAST_LEVEL = 3
_HIGH_RATIO_LEVEL = 7


class _ThreadLocalCodecs(threading.local):
    """One thread's codecs. They are not thread-safe, and creating one takes longer than compressing a section."""

    def __init__(self) -> None:
        self.fast_compressor = zstandard.ZstdCompressor(_FAST_LEVEL, write_checksum=True)
        self.high_ratio_compressor = zstandard.ZstdCompressor(_HIGH_RATIO_LEVEL, write_checksum=True)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _ThreadLocalCodecs()


def compress(data: bytes, *, high_ratio: bool = False) -> bytes:
    """Return `data` as a frame with a checksum. `high_ratio` takes three times as long, and saves 4 to 20%."""
    compressor = _codecs.high_ratio_compressor if high_ratio else _codecs.fast_compressor
    return compressor.compress(data)


def decompress(data: bytes) -> bytes:
    """Return the content of the frame `data`. Raise DamagedStoreError if it is corrupt."""
    try:
        return _codecs.decompressor.decompress(data)
    except zstandard.ZstdError as error:
        raise DamagedStoreError from error
