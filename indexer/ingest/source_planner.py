"""Plans the pages of one source: their short titles, boilerplate and keywords, and which canonical copies to merge."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

import msgspec
import numpy as np
from msgspec import Raw, Struct
from xxhash import xxh3_64_hexdigest

from indexer.analysis import languages
from indexer.analysis.titles import SiteNames, detect_title_series
from indexer.arrays import hash_texts
from indexer.ingest.boilerplate import BOILERPLATE_CONFIG, BlockRole, classify_blocks
from indexer.ingest.link_graph import UrlAlias
from indexer.ingest.provenance import SourcePathResolver, apply_provenance
from indexer.ingest.readers import PARSER_VERSION
from indexer.ingest.readers.media_types import get_kind
from indexer.ingest.reasons import SkipReason
from indexer.ingest.sections import split_sections
from indexer.ingest.sources.source import Source
from indexer.ingest.store.entries import Entry, Store
from indexer.ingest.store.parsed_document import Outline, ParsedText, decode_parsed
from indexer.ingest.summary import SourceSummary
from indexer.models import Content, Page
from indexer.sequences import DiskBackedList, MappedSequence
from indexer.urls import is_web_url, strip_scheme

PAGE_CACHE_SIZE = 64  # for values that are derived from a page on disk
_KEYWORD_FIELDS = ("tags", "author")
# A file extension, together with the name of a directory's index page.
_UNINFORMATIVE_PATH_SUFFIX = re.compile(r"(?:(?:^|/)(?:index|default))?\.\w+$")


class PlannedPage(Struct, gc=False):
    """A page to index, with everything that its `Content` needs except the text. See `Content` for those fields."""

    page: Page
    key: str  # of its entry in the store
    text_bytes: int
    link_text_fraction: float
    block_roles: bytes = b""  # a BlockRole for each block
    link_texts: list[str] = []
    keywords: str = ""
    is_in_series: bool = False
    fragment_inlink_counts: dict[
        str, int
    ] = {}  # by URL fragment, the bit length of the number of pages that link to it

    def compute_fingerprint(self, language: str) -> str:
        """Return a hash that changes whenever the page must be analyzed again, given the collection's `language`."""
        return xxh3_64_hexdigest(msgspec.msgpack.encode((self, language, PARSER_VERSION)))

    def build_content(self, encoded_text: bytes) -> Content:
        """Return the page's indexable content. `encoded_text` is the `text` of its entry."""
        sections = split_sections(decode_parsed(encoded_text, ParsedText), self.block_roles)
        keywords = f"{self.keywords} {_get_path_keywords(self.page)}"
        return Content(
            self.page,
            sections,
            self.link_texts,
            self.link_text_fraction,
            keywords,
            self.is_in_series,
            self.fragment_inlink_counts,
        )


class DraftPages:
    """The planned pages of all sources before they get their final URLs and links, as two parallel lists on disk."""

    def __init__(self) -> None:
        self.pages = DiskBackedList(PlannedPage)
        self.encoded_outlines = DiskBackedList(bytes)


class SourcePlan(NamedTuple):
    """The result of planning one source."""

    label: str
    draft_indices: Sequence[int]  # of the pages to index, in DraftPages
    aliases: list[UrlAlias]
    site_names: list[str]
    summary: SourceSummary
    language_counts: Counter[str]  # pages by language; the key for an unknown language is ""


class _OutlineWithoutLinks(Outline):
    """An outline whose links are not decoded. They are most of its size, and only the link graph needs them."""

    links: Raw = Raw()  # type: ignore[assignment]
    link_texts: Raw = Raw()  # type: ignore[assignment]


def plan_source(store: Store, source: Source, drafts: DraftPages) -> SourcePlan:
    """Append a draft to `drafts` for each indexed entry of `source`, and return the source's plan."""
    pages = DiskBackedList(PlannedPage)
    outlines = DiskBackedList(Outline)
    aliases = []
    skipped_counts = Counter[str]()
    language_counts = Counter[str]()
    path_resolver = SourcePathResolver(store, source)
    for entry in store.iter_entries(source.label, "outline"):
        if entry.indexed:
            drafts.encoded_outlines.append(entry.outline)
            outline = _decode_outline_without_links(entry.outline)
            outlines.append(outline)
            planned_page = _create_planned_page(entry, outline, source.label)
            planned_page.page.source_paths = path_resolver.resolve_paths(entry)
            language_counts[planned_page.page.language] += 1
            pages.append(planned_page)
        elif entry.problem and entry.problem.reason is not SkipReason.AMBIGUOUS:
            skipped_counts[entry.problem.summary] += 1
            if entry.redirect:
                aliases.append(UrlAlias(source.label, entry.address, entry.redirect))

    first_draft_index = len(drafts.pages)
    short_titles, site_names = _strip_site_names(planned_page.page for planned_page in pages)
    for planned_page in _iter_annotated_pages(pages, outlines, short_titles):
        drafts.pages.append(planned_page)
    annotated_pages = MappedSequence(drafts.pages.__getitem__, range(first_draft_index, len(drafts.pages)))

    merged_indices = _find_canonical_duplicates(annotated_pages, outlines)
    for index in merged_indices:
        aliases.append(UrlAlias(source.label, pages[index].page.base_url, outlines[index].canonical))
        skipped_counts["merged into its canonical page"] += 1
    retained_indices = (index for index in range(len(pages)) if index not in merged_indices)
    draft_indices = array("i", (first_draft_index + index for index in retained_indices))
    summary = SourceSummary(source, len(draft_indices), dict(skipped_counts.most_common()))
    return SourcePlan(source.label, draft_indices, aliases, site_names, summary, language_counts)


def _get_path_keywords(page: Page) -> str:
    """Return the path of `page` below its host or source, or a record's id unless that is a URL."""
    if page.kind == "record":
        return "" if is_web_url(page.identifier) else page.identifier
    path = unquote(strip_scheme(page.url)).partition("/")[2].partition("?")[0]
    return _UNINFORMATIVE_PATH_SUFFIX.sub("", path)


def _decode_outline_without_links(encoded_outline: bytes) -> Outline:
    outline: Outline = decode_parsed(encoded_outline, _OutlineWithoutLinks)
    outline.links = []
    outline.link_texts = []
    outline.nofollow_links = []
    return outline


def _create_planned_page(entry: Entry, outline: Outline, source_label: str) -> PlannedPage:
    """Return a planned page with the values that depend on `entry` alone."""
    # A row of a table, or a file in an archive, has no web address of its own.
    is_member = entry.origin and entry.key.startswith((f"{entry.origin}:", f"{entry.origin}/"))
    page = Page(
        url=entry.key,
        title=outline.title,
        short_title=outline.title,
        public_url=entry.key if is_web_url(entry.key) and not is_member else "",
        kind=get_kind(entry.media_type) or "html",
        media_type=entry.media_type,
        digest=entry.digest,
        source=source_label,
        base_url=entry.address,
        no_archive=outline.no_archive,
        language=outline.language if outline.language in languages.SNOWBALL_STEMMERS else "",
        date=outline.date or entry.modified,
        fields=outline.fields,
        identifier=outline.identifier,
    )
    if entry.provenance:
        apply_provenance(page, entry.provenance)
    link_text_fraction = min(1, outline.link_text_bytes / max(outline.text_bytes, 1))
    return PlannedPage(page, entry.key, outline.text_bytes, link_text_fraction)


def _strip_site_names(pages: Iterable[Page]) -> tuple[list[str], list[str]]:
    """Return `(short_titles, site_names)`: each page's title without its site's name, and the names found."""
    titles: list[str] = []
    page_indices_by_site: list[array[int]] = []  # the page indices of each run of HTML pages on one host
    previous_host = None
    for index, page in enumerate(pages):
        titles.append(page.title)
        if page.kind == "html":
            host = strip_scheme(page.public_url).partition("/")[0]
            if host != previous_host:
                page_indices_by_site.append(array("i"))
                previous_host = host
            page_indices_by_site[-1].append(index)
    all_site_names = []
    for page_indices in page_indices_by_site:
        site_names = SiteNames.from_titles([titles[index] for index in page_indices])
        all_site_names += site_names.names
        for index in page_indices:
            titles[index] = site_names.strip_site_name(titles[index])
    return titles, all_site_names


def _iter_annotated_pages(
    pages: Sequence[PlannedPage], outlines: Sequence[Outline], short_titles: list[str]
) -> Iterator[PlannedPage]:
    """Yield `pages` with the values that come from comparing all the pages of their source."""
    series_flags = detect_title_series(short_titles)
    descriptions = _iter_specific_descriptions(outlines)
    roles_by_page = classify_blocks((planned_page.key for planned_page in pages), outlines, short_titles)
    for planned_page, short_title, block_roles, is_in_series, description in zip(
        pages, short_titles, roles_by_page, series_flags, descriptions, strict=True
    ):
        keywords = [description]
        for name in _KEYWORD_FIELDS:
            keywords += planned_page.page.fields.get(name, ())
        planned_page.keywords = " ".join(keywords).strip()
        planned_page.page.short_title = short_title
        planned_page.block_roles = block_roles
        planned_page.is_in_series = is_in_series
        yield planned_page


def _iter_specific_descriptions(outlines: Sequence[Outline]) -> Iterator[str]:
    """Return an iterator over the pages' descriptions, with "" in place of a site-wide default."""
    hashes = hash_texts(outline.description for outline in outlines)
    _, inverse_indices, page_counts = np.unique(hashes, return_inverse=True, return_counts=True)
    min_default_count = max(
        BOILERPLATE_CONFIG.min_pages, BOILERPLATE_CONFIG.default_description_fraction * len(outlines)
    )
    default_flags = (page_counts >= min_default_count)[inverse_indices].tolist()
    return (
        "" if is_default else outline.description for outline, is_default in zip(outlines, default_flags, strict=True)
    )


def _find_canonical_duplicates(pages: Sequence[PlannedPage], outlines: Sequence[Outline]) -> set[int]:
    """Return the indices of the pages that name another page as canonical, and have no content that it lacks.

    The content is compared because site templates often name the home page as every page's canonical URL.
    """

    @lru_cache(PAGE_CACHE_SIZE)
    def get_content_hashes(index: int) -> set[int]:
        hashes = np.frombuffer(outlines[index].block_hashes, np.uint32).tolist()
        roles = pages[index].block_roles
        return {block_hash for block_hash, role in zip(hashes, roles, strict=True) if role != BlockRole.BOILERPLATE}

    if not any(outline.canonical for outline in outlines):
        return set()
    index_by_url = {
        planned_page.page.base_url: index for index, planned_page in enumerate(pages) if planned_page.page.public_url
    }
    duplicate_indices = set()
    for index in index_by_url.values():
        outline = outlines[index]
        canonical_index = index_by_url.get(outline.canonical, index)
        if canonical_index == index:
            continue
        canonical_outline = outlines[canonical_index]
        is_end_of_chain = index_by_url.get(canonical_outline.canonical, canonical_index) == canonical_index
        if (
            is_end_of_chain
            and canonical_outline.title == outline.title
            and get_content_hashes(index) <= get_content_hashes(canonical_index)
        ):
            duplicate_indices.add(index)
    return duplicate_indices
