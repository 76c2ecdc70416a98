"""Splits a page's text blocks into sections, which are the unit of indexing."""

from dataclasses import dataclass
from typing import NamedTuple

from indexer.analysis.analyzer import split_passages
from indexer.ingest.boilerplate import BlockRole
from indexer.ingest.store.parsed_document import ParsedText
from indexer.models import Section


@dataclass(frozen=True)
class SectionConfig:
    """The size limits of sections, in characters.

    Attributes:
        target_length: A section that reaches this length ends after its current block.
        max_block_length: A longer block is split into passages.
        max_heading_length: A longer heading is truncated in `Section.headings`.
    """

    target_length: int = 2500
    max_block_length: int = 5000
    max_heading_length: int = 150


SECTION_CONFIG = SectionConfig()


class _Heading(NamedTuple):
    level: int
    text: str
    anchor: str


def split_sections(text: ParsedText, block_roles: bytes = b"") -> list[Section]:
    """Return the sections of `text`, at least one, without its boilerplate.

    A section starts at each heading, definition and anchor. `block_roles` has a BlockRole for each block; if it is
    empty, every block is content.
    """
    sections = [Section("")]
    heading_path: list[_Heading] = []  # the headings in scope, outermost first
    anchor = ""
    starts_section = False
    has_body_text = False
    first_aside_index = len(text.blocks) - text.aside_count
    for block_index, block in enumerate(text.blocks):
        role = block_roles[block_index] if block_roles else BlockRole.CONTENT
        if block_index in text.section_ends:
            heading_path = _get_outer_headings(heading_path, text.section_ends[block_index])
            anchor = heading_path[-1].anchor if heading_path else ""
            starts_section = True
        if block_index in text.anchors:
            anchor = text.anchors[block_index]
            starts_section = True
        if role == BlockRole.BOILERPLATE:
            continue
        heading_level = text.heading_levels.get(block_index)
        if heading_level:
            heading_path = _get_outer_headings(heading_path, heading_level)
            heading_path.append(_Heading(heading_level, block[: SECTION_CONFIG.max_heading_length], anchor))
            starts_section = True
        for passage in split_passages(f"{block}\n", SECTION_CONFIG.max_block_length):
            if starts_section or len(sections[-1].text) >= SECTION_CONFIG.target_length:
                # The headings at the top of a page are merged into the first section that has body text.
                preamble = Section("") if has_body_text else sections.pop()
                headings = [heading.text for heading in heading_path]
                sections.append(Section(preamble.text, headings, anchor, preamble.repeated_spans))
                starts_section = False
            section = sections[-1]
            if role == BlockRole.REPEATED or block_index >= first_aside_index:
                section.repeated_spans.append((len(section.text), len(section.text) + len(passage)))
            section.text += passage
            if not heading_level or len(section.text) >= SECTION_CONFIG.target_length:
                has_body_text = True
    return sections


def _get_outer_headings(heading_path: list[_Heading], level: int) -> list[_Heading]:
    """Return the headings of `heading_path` that stay in scope when a heading of `level` starts."""
    return [heading for heading in heading_path if heading.level < level]
