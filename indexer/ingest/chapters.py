"""Assigns pages to chapters, by the parent page that each names in its "Up" link or breadcrumbs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from indexer.analysis.headings import extract_heading_subject
from indexer.ingest.link_graph import NO_PAGE


@dataclass(frozen=True)
class ChapterConfig:
    """The conditions under which a parent page heads a chapter.

    Attributes:
        min_pages: The minimum number of child pages.
        max_page_fraction: The maximum fraction of all pages. A page with more children is the site's root.
        max_title_words: The maximum number of words in the chapter's title.
    """

    min_pages: int = 3
    max_page_fraction: float = 0.35
    max_title_words: int = 5


CHAPTER_CONFIG = ChapterConfig()


def assign_chapters(parent_ids: Sequence[int], titles: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Yield each page's chapter as `(title, doc_id of its head page)`, or `("", NO_PAGE)` if it has none.

    `parent_ids` and `titles` are indexed by doc id. A head page belongs to the chapter that it heads.
    """
    max_pages = CHAPTER_CONFIG.max_page_fraction * len(titles)
    chapter_titles = {}
    for head_id, child_count in Counter(parent_ids).items():
        if head_id != NO_PAGE and CHAPTER_CONFIG.min_pages <= child_count <= max_pages:
            title = extract_heading_subject(titles[head_id])
            if len(title.split()) <= CHAPTER_CONFIG.max_title_words:
                chapter_titles[head_id] = title
    for doc_id, parent_id in enumerate(parent_ids):
        if doc_id in chapter_titles:
            yield chapter_titles[doc_id], doc_id
        elif parent_id in chapter_titles:
            yield chapter_titles[parent_id], parent_id
        else:
            yield "", NO_PAGE
