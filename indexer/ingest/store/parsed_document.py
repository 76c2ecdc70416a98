"""The stored form of a parsed document: a small `Outline` for planning an index, and the full `ParsedText`.

Both are encoded as arrays, so a new field goes last and has a default.
"""

from array import array
from typing import TypeVar
from zlib import crc32

import msgspec
from msgspec import Struct

from indexer.compression import compress, decompress

# Word counts are estimated from length, so that they also work for scripts without spaces.
_BYTES_PER_WORD = 6
_MAX_BLOCK_WORD_COUNT = 255  # the largest uint8


class Outline(Struct, array_like=True, gc=False):
    """A document's metadata, links and block hashes. Fields without a comment are copied from its `Document`."""

    title: str = ""
    language: str = ""  # declared or detected
    canonical: str = ""
    text_bytes: int = 0  # the total size of its blocks in UTF-8
    block_hashes: bytes = b""  # a uint32 CRC for each block
    block_word_counts: bytes = b""  # a uint8 for each block
    links: list[str] = []
    link_texts: list[tuple[str, str]] = []  # (URL with its fragment, anchor text)
    link_text_bytes: int = 0  # how many of `text_bytes` are inside links
    block_regions: bytes = b""  # a BlockRegion for each block of a web page; empty for other documents
    nofollow_links: list[str] = []
    no_archive: bool = False
    description: str = ""
    parent: str = ""
    date: str = ""
    fields: dict[str, list[str]] = {}
    identifier: str = ""

    @classmethod
    def from_blocks(cls, title: str, blocks: list[str]) -> "Outline":
        """Return an outline with `title`, and the size, hashes and word counts of `blocks`."""
        sizes = array("I")
        hashes = array("I")
        for block in map(str.encode, blocks):
            sizes.append(len(block))
            hashes.append(crc32(block))
        word_counts = [min(_MAX_BLOCK_WORD_COUNT, (size + _BYTES_PER_WORD - 1) // _BYTES_PER_WORD) for size in sizes]
        return cls(title, text_bytes=sum(sizes), block_hashes=hashes.tobytes(), block_word_counts=bytes(word_counts))


class ParsedText(Struct, array_like=True):
    """A document's text blocks and their structure. The dictionaries are keyed by block index."""

    blocks: list[str]
    anchors: dict[int, str] = {}  # the URL fragment that opens the document at the block: an id, or a PDF's page
    heading_levels: dict[int, int] = {}  # 1 to 6 for a heading, and 7 or more for a named anchor or a definition
    section_ends: dict[int, int] = {}  # the level of the sections that end before the block
    aside_count: int = 0  # see Document


ParsedT = TypeVar("ParsedT", Outline, ParsedText)


def encode_parsed(parsed: Outline | ParsedText) -> bytes:
    """Return `parsed` as compressed MessagePack."""
    return compress(msgspec.msgpack.encode(parsed))


def decode_parsed(data: bytes, parsed_type: type[ParsedT]) -> ParsedT:
    """Decode `data`, a result of `encode_parsed`, as a `parsed_type`."""
    return msgspec.msgpack.decode(decompress(data), type=parsed_type)
