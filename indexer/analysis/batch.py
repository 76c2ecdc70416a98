"""Vectorized analysis of a batch of pages. The result for one page never depends on the others in its batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from indexer.analysis.analyzer import Analyzer
from indexer.analysis.headings import find_heading_span
from indexer.analysis.prose import ProseMasks
from indexer.analysis.tokens import Tokens
from indexer.arrays import BoolArray, IntArray, compute_offsets, compute_row_indices, concatenate_ranges
from indexer.models import Content


@dataclass(frozen=True)
class AnalyzedBatch:
    """The tokens of some pages, with the section and the kind of text that each position belongs to.

    A page's words are those of its title, which count as part of its first section, followed by those of its text.
    """

    contents: Sequence[Content]
    analyzers: list[Analyzer]  # one per page
    headings: list[str]  # one per section; empty if the section does not start with a heading
    text: str  # the titles and texts of all pages, concatenated
    tokens: Tokens
    prose: ProseMasks
    section_page_indices: IntArray  # (section_count,)
    section_indices: IntArray  # (position_count,)
    in_title: BoolArray  # (position_count,)
    in_heading: BoolArray  # (position_count,)
    is_repeated: BoolArray  # (position_count,): whether the word is in text that many pages share

    @classmethod
    def from_contents(cls, contents: Sequence[Content], analyzer: Analyzer) -> "AnalyzedBatch":
        """Analyze `contents`, each in its own language. `analyzer` is that of the collection."""
        page_texts = [f"{content.page.short_title}\n{content.text}\n" for content in contents]
        analyzers = [analyzer.get_page_analyzer(content.page.language) for content in contents]
        text = "".join(page_texts)
        tokens = Tokens.from_texts(page_texts, analyzers)
        layout = _compute_text_layout(contents, page_texts)
        line_ends = compute_offsets([len(line) + 1 for line in text.split("\n")])[1:]
        page_section_offsets = compute_offsets([len(content.sections) for content in contents])
        section_position_offsets = tokens.char_starts.searchsorted([*layout.section_starts, len(text)])
        return cls(
            contents=contents,
            analyzers=analyzers,
            headings=[text[start:end] for start, end in layout.heading_spans],
            text=text,
            tokens=tokens,
            prose=ProseMasks.from_tokens(tokens, line_ends, analyzer),
            section_page_indices=compute_row_indices(page_section_offsets),
            section_indices=compute_row_indices(section_position_offsets),
            in_title=tokens.char_starts < np.array(layout.body_starts, int)[tokens.text_indices],
            in_heading=_compute_span_mask(tokens, layout.heading_spans),
            is_repeated=_compute_span_mask(tokens, layout.repeated_spans),
        )


class _TextLayout(NamedTuple):
    """Character offsets into the concatenated text of a batch."""

    body_starts: list[int]  # one per page: where its text starts, after the title
    section_starts: list[int]  # one per section
    heading_spans: list[tuple[int, int]]  # one per section
    repeated_spans: list[tuple[int, int]]


def _compute_text_layout(contents: Sequence[Content], page_texts: list[str]) -> _TextLayout:
    """Locate the parts of `contents` in the concatenation of `page_texts`."""
    layout = _TextLayout([], [], [], [])
    page_start = 0
    for content, page_text in zip(contents, page_texts, strict=True):
        offset = page_start + len(content.page.short_title) + 1
        layout.body_starts.append(offset)
        for section_index, section in enumerate(content.sections):
            is_first = section_index == 0
            layout.section_starts.append(page_start if is_first else offset)
            heading_start, heading_end = find_heading_span(section, is_first=is_first)
            layout.heading_spans.append((offset + heading_start, offset + heading_end))
            for start, end in section.repeated_spans:
                layout.repeated_spans.append((offset + start, offset + end))
            offset += len(section.text)
        page_start += len(page_text)
    return layout


def _compute_span_mask(tokens: Tokens, char_spans: list[tuple[int, int]]) -> BoolArray:
    """Return a mask, of shape (position_count,), of the words that start in any of `char_spans`."""
    span_array = np.array(char_spans, int).reshape(-1, 2)
    start_positions, end_positions = tokens.char_starts.searchsorted(span_array).T
    mask = np.zeros(len(tokens.word_ids), bool)
    mask[concatenate_ranges(start_positions, end_positions - start_positions)] = True
    return mask
