"""The metadata of pages and the text of their sections, which results display."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec

from indexer.compression import compress, decompress
from indexer.index.array_record import ArrayRecord, StringArray
from indexer.models import Content, Page, Section
from indexer.sequences import MappedSequence

SECTIONS_PER_BLOCK = 16  # a single section compresses poorly


class _RawContent(msgspec.Struct, array_like=True):
    """The leading fields of a Content, left as undecoded MessagePack."""

    page: msgspec.Raw
    sections: list[msgspec.Raw]


_PAGE_DECODER = msgspec.msgpack.Decoder(Page)
_SECTION_DECODER = msgspec.msgpack.Decoder(Section)
_BLOCK_DECODER = msgspec.msgpack.Decoder(list[msgspec.Raw])
_RAW_CONTENT_DECODER = msgspec.msgpack.Decoder(_RawContent)


@dataclass(frozen=True)
class InMemoryTexts:
    """The pages and sections of a segment that is built in memory."""

    pages: Sequence[Page]
    sections: Sequence[Section]

    @classmethod
    def from_contents(cls, contents: Sequence[Content]) -> "InMemoryTexts":
        """Collect the pages and sections of `contents`."""
        sections: list[Section] = []
        for content in contents:
            sections.extend(content.sections)
        return cls([content.page for content in contents], sections)

    @classmethod
    def from_encoded(cls, pages: Sequence[Page], encoded_contents: Iterable[bytes]) -> "InMemoryTexts":
        """Wrap the MessagePack of each page's Content. A section is decoded only when it is read."""
        encoded_sections: list[msgspec.Raw] = []
        for encoded_content in encoded_contents:
            encoded_sections.extend(_RAW_CONTENT_DECODER.decode(encoded_content).sections)
        return cls(pages, MappedSequence(_SECTION_DECODER.decode, encoded_sections))

    def get_page(self, index: int) -> Page:
        """Return the page at `index` within the segment."""
        return self.pages[index]

    def get_section(self, index: int) -> Section:
        """Return the section at `index` within the segment."""
        return self.sections[index]


@dataclass(frozen=True)
class StoredTexts(ArrayRecord):
    """The pages and sections of a segment on disk.

    Attributes:
        pages: The MessagePack of each Page.
        section_blocks: Compressed MessagePack lists, each of up to SECTIONS_PER_BLOCK consecutive sections.
    """

    pages: StringArray
    section_blocks: StringArray

    @classmethod
    def from_contents(cls, contents: Sequence[Content]) -> "StoredTexts":
        """Encode the pages of `contents`, and compress their sections."""
        texts = InMemoryTexts.from_contents(contents)
        encoded_pages = [msgspec.msgpack.encode(page) for page in texts.pages]
        blocks = []
        for start in range(0, len(texts.sections), SECTIONS_PER_BLOCK):
            encoded_block = msgspec.msgpack.encode(texts.sections[start : start + SECTIONS_PER_BLOCK])
            blocks.append(compress(encoded_block, high_ratio=True))
        return cls(StringArray.from_strings(encoded_pages), StringArray.from_strings(blocks))

    def get_page(self, index: int) -> Page:
        """Decode the page at `index` within the segment."""
        return _PAGE_DECODER.decode(self.pages[index])

    def get_section(self, index: int) -> Section:
        """Decompress and decode the section at `index` within the segment."""
        block_index, index_in_block = divmod(index, SECTIONS_PER_BLOCK)
        encoded_sections = _BLOCK_DECODER.decode(decompress(self.section_blocks[block_index]))
        return _SECTION_DECODER.decode(encoded_sections[index_in_block])
