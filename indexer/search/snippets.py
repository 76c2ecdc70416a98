"""Snippet extraction from a hit's best section, and links to its best sections."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

from indexer.analysis.analyzer import is_unspaced
from indexer.index.corpus import CachedTextReader
from indexer.models import Page, Section
from indexer.search.highlighter import Highlighter, Match, split_at_matches

_SENTENCE_END = re.compile(r"[.!?] |[\n。！？]")


@dataclass(frozen=True, slots=True)
class SnippetConfig:
    """The sizes of snippets and section links. Lengths are in characters."""

    length: int = 210
    unspaced_length: int = 70  # replaces `length` in a script without spaces, whose characters are wide
    max_heading_length: int = 90
    min_sentence_length: int = 60  # a shorter line is a heading, a table cell or a similar fragment
    max_compared_matches: int = 24  # only this many leading matches are candidates for the passage


SNIPPET_CONFIG = SnippetConfig()


class SectionLink(NamedTuple):
    """A section at which a page can be opened."""

    heading: str | None  # None for the page as a whole
    anchor: str


class Snippet(NamedTuple):
    """A short passage of a page, with its matches marked."""

    fragments: list[str]  # alternately plain text and matches; a line break separates blocks

    @property
    def text(self) -> str:
        """The passage as one line of plain text."""
        return "".join(self.fragments).replace("\n", " ")


def build_section_links(texts: CachedTextReader, doc_id: int, section_ids: list[int]) -> list[SectionLink]:
    """Return a link to the first of a page's `section_ids`, and to each other with a distinct anchor and heading."""
    page = texts.get_page(doc_id)
    first_section_id = texts.page_section_offsets[doc_id]
    links: list[SectionLink] = []
    for section_id in section_ids:
        link = _build_section_link(page, texts.get_section(section_id), is_first=section_id == first_section_id)
        is_distinct = all(link.anchor != other.anchor and link.heading != other.heading for other in links)
        if not links or (link.anchor and link.heading is not None and is_distinct):
            links.append(link)
    return links


def _build_section_link(page: Page, section: Section, *, is_first: bool) -> SectionLink:
    """Return the link to `section`. `is_first` is whether it is the first section of `page`."""
    if section.anchor.startswith(("page=", "slide=")) and not section.headings:
        return SectionLink(section.anchor.replace("=", " ").capitalize(), section.anchor)
    heading = section.headings[-1] if section.headings else ""
    if page.short_title.startswith(heading) and len(section.headings) < 2:
        return SectionLink(None, "" if is_first else section.anchor)
    if len(heading) > SNIPPET_CONFIG.max_heading_length:
        heading = heading[: SNIPPET_CONFIG.max_heading_length - 1].rstrip() + "…"
    return SectionLink(heading, section.anchor)


def build_snippet(texts: CachedTextReader, doc_id: int, section_id: int, highlighter: Highlighter) -> Snippet:
    """Return the best passage of a section of the page `doc_id`. A short section continues into the next."""
    page = texts.get_page(doc_id)
    section = texts.get_section(section_id)
    text = section.text
    for heading in (page.short_title, *section.headings):
        if len(heading) <= SNIPPET_CONFIG.max_heading_length:  # so the hit already shows it in full
            text = text.removeprefix(f"{heading}\n")
    has_next_section = section_id + 1 < texts.page_section_offsets[doc_id + 1]
    if len(text) < SNIPPET_CONFIG.length and has_next_section:
        text += texts.get_section(section_id + 1).text
    text = (text or section.text).rstrip()
    return Snippet(_extract_passage(text, highlighter.find_matches(text, page.language)))


def _extract_passage(text: str, matches: list[Match]) -> list[str]:
    """Return the fragments of `text` around the best of `matches`, with an ellipsis where a sentence is cut."""
    sample_offset = matches[0].start if matches else len(text) // 2
    is_unspaced_script = not text.isascii() and is_unspaced(text[sample_offset])
    length = SNIPPET_CONFIG.unspaced_length if is_unspaced_script else SNIPPET_CONFIG.length
    # Up to a third of the passage precedes the match, and the rest follows it.
    best_match = _select_best_match(text, matches, window_length=2 * length // 3) if matches else Match(0, 0, 0)
    start, starts_sentence = _find_passage_start(text, best_match, length, is_unspaced_script=is_unspaced_script)
    end = _find_passage_end(text, best_match, start, length)

    fragments = split_at_matches(text, matches, start, end)
    if not starts_sentence:
        fragments[0] = f"… {fragments[0]}"
    if end != len(text) and not _SENTENCE_END.search(text, end - 1, end + 1):
        fragments[-1] += " …"
    return fragments


def _find_passage_start(text: str, match: Match, length: int, *, is_unspaced_script: bool) -> tuple[int, bool]:
    """Return where a passage of `length` around `match` starts, and whether a sentence starts there."""
    max_context = length // 3
    if len(text) <= length or match.start <= max_context:
        return 0, True
    sentence_ends = list(_SENTENCE_END.finditer(text, match.start - max_context, match.start))
    if sentence_ends:
        return sentence_ends[-1].end(), True
    context_start = match.start - max_context // 2
    space_index = text.find(" ", context_start, match.start)
    if space_index >= 0:
        return space_index + 1, False
    return (context_start if is_unspaced_script else match.start), False


def _find_passage_end(text: str, match: Match, start: int, length: int) -> int:
    """Return where a passage from `start` ends: at a sentence end in its last fifth, or else between words.

    It may grow to twice `length` to include all of `match`.
    """
    match_end = min(match.end, start + 2 * length)
    end = min(max(start + length, match_end), len(text))
    sentence_ends = list(_SENTENCE_END.finditer(text, max(match.end, end - length // 5), end + 1))
    if sentence_ends:
        last_end = sentence_ends[-1]
        return last_end.start() if last_end[0] == "\n" else last_end.start() + 1
    if end < len(text):
        space_index = max(text.rfind(" ", match.end, end + 1), text.rfind("\n", match.end, end + 1))
        if space_index > 0:
            return space_index
    return end


def _select_best_match(text: str, matches: list[Match], window_length: int) -> Match:
    """Return the match with the most distinct terms in the `window_length` characters from its start.

    Ties go to a match within a sentence, and then to the earliest.
    """

    def score_match(index: int) -> tuple[int, bool]:
        start = matches[index].start
        window_matches = matches[index : bisect_left(matches, (start + window_length,))]
        next_newline = text.find("\n", start)
        line_end = next_newline + 1 if next_newline >= 0 else len(text)
        line_length = line_end - text.rfind("\n", 0, start)
        return len({match.term_index for match in window_matches}), line_length >= SNIPPET_CONFIG.min_sentence_length

    candidate_indices = list(range(min(len(matches), SNIPPET_CONFIG.max_compared_matches)))
    phrase_indices = [index for index, match in enumerate(matches) if match.term_index < 0]
    candidate_indices += phrase_indices[:1]
    return matches[max(candidate_indices, key=score_match)]
