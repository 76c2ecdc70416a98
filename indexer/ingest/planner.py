"""Builds the index plan: which pages an index has, with their URLs, links and languages, from the store alone.

Per-page data is held in temporary files, since that of a large collection would not fit in memory.
"""

import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from indexer.analysis import languages
from indexer.analysis.fields import choose_facets, get_page_fields, iter_facet_values, normalize_field_name
from indexer.arrays import IntArray
from indexer.ingest.chapters import assign_chapters
from indexer.ingest.link_graph import LinkGraph, LinkResolver, Outlinks, UrlAlias, build_link_graph
from indexer.ingest.source_planner import PAGE_CACHE_SIZE, DraftPages, PlannedPage, SourcePlan, plan_source
from indexer.ingest.sources.source import Source
from indexer.ingest.store.entries import Store
from indexer.ingest.store.parsed_document import Outline, decode_parsed
from indexer.ingest.summary import Summary
from indexer.models import Page
from indexer.sequences import DiskBackedList, MappedSequence
from indexer.urls import strip_scheme

# This many pages of unknown language count as one page in the default language. Otherwise one German letter among
# many notes that are too short to classify would make the whole collection German.
_UNKNOWN_PAGES_PER_VOTE = 10


class IndexPlan(NamedTuple):
    """Everything that a backend needs to build an index, except the pages' texts."""

    pages: Sequence[PlannedPage]  # on disk, sorted by URL; a page's position is its doc id
    outlinks: Outlinks
    link_resolver: LinkResolver
    summary: Summary


def get_pages(planned_pages: Sequence[PlannedPage]) -> Sequence[Page]:
    """Return a lazy view of the `page` of each of `planned_pages`."""
    return MappedSequence(attrgetter("page"), planned_pages)


def build_index_plan(store: Store, sources: list[Source]) -> IndexPlan:
    """Return the plan for an index of the entries that `store` has for `sources`."""
    drafts = DraftPages()
    source_plans = [plan_source(store, source, drafts) for source in sources]
    sorted_pages, doc_ids = _sort_pages_by_url(drafts.pages, source_plans)
    graph = _build_graph(sorted_pages, doc_ids, drafts, source_plans)

    # A language that the user configured overrides that of every page. The last source's takes precedence.
    configured_languages = [source.options.language for source in sources if source.options.language]
    if configured_languages:
        ranked_languages = configured_languages[-1:]
    else:
        ranked_languages = _rank_languages(sum((plan.language_counts for plan in source_plans), Counter[str]()))
    main_language, *other_languages = ranked_languages
    default_languages = {
        plan.label: _choose_default_language(plan.language_counts, main_language) for plan in source_plans
    }

    pages = DiskBackedList(PlannedPage)
    field_names: set[str] = set()
    for planned_page in _iter_pages_with_link_data(sorted_pages, graph):
        page = planned_page.page
        if configured_languages:
            page.language = ""
        elif not page.language:
            page.language = default_languages[page.source]
        if not page.fields.get("lang"):
            page.fields = page.fields | {"lang": [page.language or main_language]}
        field_names.update(get_page_fields(page))
        pages.append(planned_page)

    facet_values = chain.from_iterable(map(iter_facet_values, get_pages(pages)))
    summary = Summary(
        built_at=time.time(),
        language=main_language,
        page_count=len(pages),
        link_count=graph.outlinks.link_count,
        sources=[plan.summary for plan in source_plans],
        site_names=list(chain.from_iterable(plan.site_names for plan in source_plans)),
        other_languages=other_languages,
        fields=sorted(set(map(normalize_field_name, field_names))),
        facets=choose_facets((facet_value, 1) for facet_value in facet_values),
    )
    return IndexPlan(pages, graph.outlinks, graph.link_resolver, summary)


def load_stored_texts(store: Store, pages: Sequence[PlannedPage]) -> list[tuple[PlannedPage, bytes]]:
    """Return each of `pages` with its encoded text.

    A page is omitted if its entry has been deleted or changed since planning, which only another machine can do.
    """
    texts = {}
    for label in {planned_page.page.source for planned_page in pages}:
        keys = [planned_page.key for planned_page in pages if planned_page.page.source == label]
        for entry in store.iter_entries(label, "text", keys):
            texts[label, entry.key, entry.digest] = entry.text
    pages_with_texts = []
    for planned_page in pages:
        if text := texts.get((planned_page.page.source, planned_page.key, planned_page.page.digest)):
            pages_with_texts.append((planned_page, text))
    return pages_with_texts


def _sort_pages_by_url(
    draft_pages: Sequence[PlannedPage], source_plans: list[SourcePlan]
) -> tuple[Sequence[PlannedPage], IntArray]:
    """Give each page a unique URL, a root and a directory, and return `(sorted_pages, doc_ids)`.

    `doc_ids` has shape (draft_count,), and gives the position in `sorted_pages` of each draft that is indexed.
    """
    draft_index_by_url: dict[str, int] = {}
    root_depths: dict[str, int] = {}
    for plan in source_plans:
        common_path: Sequence[str] | None = None  # the directories that contain all the source's pages
        for draft_index in plan.draft_indices:
            url = draft_pages[draft_index].page.url
            while url in draft_index_by_url:
                url = f"{plan.label}/{url}"
            draft_index_by_url[url] = draft_index
            path = _split_directories(url)
            if common_path is None:
                common_path = path
            elif path[: len(common_path)] != common_path:
                common_path = os.path.commonprefix([list(common_path), path])  # noqa: RUF071
        root_depths[plan.label] = max(1, len(common_path or ()))

    sorted_pages = DiskBackedList(PlannedPage)
    doc_ids = np.zeros(len(draft_pages), np.int32)
    for doc_id, url in enumerate(sorted(draft_index_by_url)):
        draft_index = draft_index_by_url[url]
        planned_page = draft_pages[draft_index]
        page = planned_page.page
        path = _split_directories(url)
        root_depth = root_depths[page.source]
        page.url = url
        page.root = "/".join(path[:root_depth])
        page.directory = "/".join(path[: root_depth + 1]) if len(path) > root_depth else ""
        sorted_pages.append(planned_page)
        doc_ids[draft_index] = doc_id
    return sorted_pages, doc_ids


def _split_directories(url: str) -> list[str]:
    """Return the host and the directory names of `url`."""
    return strip_scheme(url).partition("?")[0].split("/")[:-1]


def _build_graph(
    sorted_pages: Sequence[PlannedPage], doc_ids: IntArray, drafts: DraftPages, source_plans: list[SourcePlan]
) -> LinkGraph:
    """Return the link graph of `sorted_pages`, decoding one outline at a time."""

    def iter_outlines(plan: SourcePlan) -> Iterator[tuple[int, Outline]]:
        for draft_index in plan.draft_indices:
            yield int(doc_ids[draft_index]), decode_parsed(drafts.encoded_outlines[draft_index], Outline)

    aliases: list[UrlAlias] = []
    for plan in source_plans:
        aliases += plan.aliases
    outlines_by_source = [(plan.label, iter_outlines(plan)) for plan in sorted(source_plans, key=attrgetter("label"))]
    return build_link_graph(get_pages(sorted_pages), aliases, outlines_by_source)


def _iter_pages_with_link_data(pages: Sequence[PlannedPage], graph: LinkGraph) -> Iterator[PlannedPage]:
    """Yield `pages` with their chapters, anchor texts and inlink counts set from `graph`."""

    @lru_cache(PAGE_CACHE_SIZE)
    def get_rule_targets(doc_id: int) -> list[str]:
        return pages[doc_id].page.rule_targets

    chapters = assign_chapters(graph.parent_ids, MappedSequence(attrgetter("page.short_title"), pages))
    for planned_page, chapter, inlinks in zip(pages, chapters, graph.anchor_texts, strict=True):
        chapter_title, head_id = chapter
        link_texts, fragment_inlink_counts = inlinks
        planned_page.page.chapter = chapter_title
        planned_page.page.chapter_rule_targets = get_rule_targets(head_id) if chapter_title else []
        planned_page.link_texts = link_texts
        # The counts are logarithmic so that they seldom change, since each change causes the page to be reanalyzed.
        planned_page.fragment_inlink_counts = {
            anchor: fragment_inlink_counts[anchor].bit_length() for anchor in sorted(fragment_inlink_counts)
        }
        yield planned_page


def _rank_languages(language_counts: Counter[str]) -> list[str]:
    """Return at least one language code, most frequent first. `language_counts[""]` is for an unknown language."""
    votes = language_counts.copy()
    unknown_count = votes.pop("", 0)
    votes[languages.DEFAULT_LANGUAGE] += unknown_count // _UNKNOWN_PAGES_PER_VOTE
    codes = [code for code, count in votes.items() if count > 0]
    if not codes:
        return [languages.DEFAULT_LANGUAGE]
    return sorted(codes, key=lambda code: (-votes[code], code))


def _choose_default_language(language_counts: Counter[str], main_language: str) -> str:
    """Return the language for a source's pages of unknown language.

    It is the most frequent in the source's `language_counts` if enough are known, and otherwise `main_language`.
    """
    unknown_count = language_counts[""]
    known_count = language_counts.total() - unknown_count
    if known_count > unknown_count // _UNKNOWN_PAGES_PER_VOTE:
        return _rank_languages(language_counts)[0]
    return main_language
