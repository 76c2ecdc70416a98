"""Boilerplate detection: finds the text blocks that many pages of a site or of one directory repeat.

On a web page, a repeated block outside the main content is boilerplate, and is not indexed. All other repeated text
is indexed, but long runs of it are excluded from clustering.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain, pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np

from indexer.arrays import (
    Array,
    BoolArray,
    compute_offsets,
    compute_row_indices,
    compute_run_offsets,
    search_sorted,
    sort_unique_values,
)
from indexer.ingest.readers.document import BlockRegion
from indexer.ingest.store.parsed_document import Outline
from indexer.sequences import DiskBackedList

# These bound memory, and do not affect the result. A counting pass holds the larger of the two numbers of hashes.
_PAGES_PER_CHUNK = 250
_MIN_HASHES_PER_PASS = 250_000
_HASHES_PER_PASS_PER_PAGE = 8
_HASH_BITS = 32


@dataclass(frozen=True)
class BoilerplateConfig:
    """The thresholds of boilerplate detection.

    Attributes:
        min_pages: A block on fewer pages is never treated as repeated.
        min_pages_on_small_site: Replaces `min_pages` for a site that has fewer pages than that.
        common_site_fraction: A block on this fraction of the site's pages is common.
        common_directory_fraction: A block on this fraction of a directory's pages is common in that directory.
        ubiquitous_fraction: A block on this fraction of a site's or a directory's pages is ubiquitous there.
        max_directory_depth: Deeper directories are not examined separately.
        widespread_page_count: A block on this many pages is widespread. It characterizes none of them, however large
            the site is.
        min_run_words: A run of consecutive common or widespread blocks is repeated text if it has this many words.
        min_run_blocks: A run is also repeated text if it has this many blocks.
        min_unique_word_ratio: A page with no more unique words than this, per repeated word, is a duplicate. The
            repeated words are then its subject, and count as content.
        default_description_fraction: A description on this fraction of a source's pages is a site-wide default, and
            is not indexed.
    """

    min_pages: int = 4
    min_pages_on_small_site: int = 3
    common_site_fraction: float = 0.3
    common_directory_fraction: float = 0.5
    ubiquitous_fraction: float = 0.9
    max_directory_depth: int = 4
    widespread_page_count: int = 30
    min_run_words: int = 12
    min_run_blocks: int = 5
    min_unique_word_ratio: float = 0.1
    default_description_fraction: float = 0.5


BOILERPLATE_CONFIG = BoilerplateConfig()


class BlockRole(IntEnum):
    """How a block is indexed."""

    BOILERPLATE = 0  # not indexed
    CONTENT = 1
    REPEATED = 2  # indexed, but excluded from clustering


class _Template(NamedTuple):
    """The sorted hashes of the blocks that are frequent on the pages in `range(start, end)`."""

    start: int
    end: int
    hashes: Array  # shape (hash_count,)


class _SourceTemplates(NamedTuple):
    """All templates of one source. BoilerplateConfig defines common, ubiquitous and widespread."""

    common: list[_Template]  # of the site and of its directories
    ubiquitous_on_site: _Template
    ubiquitous_in_directories: list[_Template]
    widespread: _Template


class _BlockChunk:
    """The concatenated blocks of consecutive pages, the first of which is page `first_page` of its source.

    `offsets` has shape (page_count + 1,). The other arrays, and all masks, have shape (block_count,).
    """

    def __init__(self, first_page: int, outlines: Sequence[Outline], titles: Sequence[str]) -> None:
        self.first_page = first_page
        self.page_count = len(outlines)
        self.hashes = np.frombuffer(b"".join(outline.block_hashes for outline in outlines), np.uint32)
        self.word_counts = np.frombuffer(b"".join(outline.block_word_counts for outline in outlines), np.uint8)
        self.regions = np.frombuffer(b"".join(map(_get_block_regions, outlines)), np.uint8)
        self.offsets = compute_offsets([len(outline.block_word_counts) for outline in outlines])
        self.page_indices = compute_row_indices(self.offsets)
        title_hashes = np.array([crc32(title.encode()) for title in titles], np.uint32)
        self.is_title = self.hashes == title_hashes[self.page_indices]

    def deduplicate_hashes(self) -> tuple[Array, Array]:
        """Return each page's distinct hashes, concatenated, and their counts, of shape (page_count,)."""
        keys = sort_unique_values(self.page_indices.astype(np.int64) << _HASH_BITS | self.hashes)
        return keys.astype(np.uint32), np.bincount(keys >> _HASH_BITS, minlength=self.page_count)

    def match_templates(self, templates: list[_Template]) -> BoolArray:
        """Return a mask of the blocks that are in any of `templates` that covers their page. Titles never match."""
        mask = np.zeros(len(self.hashes), bool)
        for template in templates:
            start = template.start - self.first_page
            end = template.end - self.first_page
            if start < self.page_count and end > 0:
                span = slice(self.offsets[max(start, 0)], self.offsets[min(end, self.page_count)])
                _, found_mask = search_sorted(template.hashes, self.hashes[span])
                mask[span] |= found_mask
        mask &= ~self.is_title
        return mask

    def find_leading_and_trailing_blocks(self, mask: BoolArray) -> tuple[BoolArray, BoolArray]:
        """Return masks of the blocks before the first, and after the last, block of their page that is in `mask`.

        Both are false throughout a page that has no block in `mask`.
        """
        cumulative_counts = compute_offsets(mask)
        # Both counts include the block itself.
        count_above = cumulative_counts[1:] - cumulative_counts[self.offsets[:-1]][self.page_indices]
        count_below = cumulative_counts[self.offsets[1:]][self.page_indices] - cumulative_counts[:-1]
        return (count_above == 0) & (count_below > 0), (count_below == 0) & (count_above > 0)

    def count_page_words(self, mask: BoolArray) -> Array:
        """Return, for each block, the number of words that its page has in the blocks of `mask`."""
        return np.bincount(self.page_indices, self.word_counts * mask, self.page_count)[self.page_indices]


class _BlockFrequencyCounter:
    """Counts the pages that have each block, holding the pages' distinct block hashes on disk."""

    def __init__(self, chunks: Iterable[_BlockChunk]) -> None:
        self._chunk_hashes = DiskBackedList(bytes)
        hash_counts = []
        for chunk in chunks:
            hashes, counts = chunk.deduplicate_hashes()
            self._chunk_hashes.append(hashes.tobytes())
            hash_counts.append(counts)
        self._offsets = compute_offsets(np.concatenate(hash_counts))

    def build_templates(self, start: int, end: int, *thresholds: float) -> list[_Template]:
        """Return, for each of `thresholds`, the blocks on at least that many of the pages in `range(start, end)`."""
        hashes_per_pass = max(_MIN_HASHES_PER_PASS, _HASHES_PER_PASS_PER_PAGE * len(self._offsets))
        pass_count = int(self._offsets[end] - self._offsets[start]) // hashes_per_pass + 1
        # Each pass counts one range of hash values, so the concatenated results are sorted.
        boundaries = [2**_HASH_BITS * index // pass_count for index in range(pass_count + 1)]
        results: list[list[Array]] = [[] for _ in thresholds]
        for min_hash, end_hash in pairwise(boundaries):
            max_hash = end_hash - 1  # `end_hash` itself may not fit in a uint32
            sorted_hashes = np.concatenate(
                [hashes[(hashes >= min_hash) & (hashes <= max_hash)] for hashes in self._iter_hashes(start, end)]
            )
            sorted_hashes.sort()
            for parts, threshold in zip(results, thresholds, strict=True):
                parts.append(_find_frequent_values(sorted_hashes, threshold))
        return [_Template(start, end, np.concatenate(parts)) for parts in results]

    def _iter_hashes(self, start: int, end: int) -> Iterator[Array]:
        """Yield the hashes of the pages in `range(start, end)`, one chunk at a time."""
        for chunk_index in range(start // _PAGES_PER_CHUNK, (end - 1) // _PAGES_PER_CHUNK + 1):
            chunk_offset = self._offsets[chunk_index * _PAGES_PER_CHUNK]
            hashes = np.frombuffer(self._chunk_hashes[chunk_index], np.uint32)
            yield hashes[max(self._offsets[start] - chunk_offset, 0) : self._offsets[end] - chunk_offset]


def classify_blocks(keys: Iterable[str], outlines: Sequence[Outline], titles: Sequence[str]) -> Iterator[bytes]:
    """Yield, for each page of a source, one BlockRole byte for each of its blocks.

    `keys`, `outlines` and `titles` have one item for each page, and must be sorted by key.
    """
    if not outlines:
        return
    templates = _build_source_templates(keys, outlines, titles)
    for chunk in _iter_chunks(outlines, titles):
        is_common = chunk.match_templates(templates.common)
        is_boilerplate = _find_boilerplate(chunk, is_common, templates)
        is_frequent = is_common | chunk.match_templates([templates.widespread])
        is_repeated = _find_long_runs(chunk, is_frequent) & ~is_boilerplate
        unique_word_counts = chunk.count_page_words(~is_repeated & ~is_boilerplate)
        repeated_word_counts = chunk.count_page_words(is_repeated)
        is_repeated &= unique_word_counts > BOILERPLATE_CONFIG.min_unique_word_ratio * repeated_word_counts

        roles = np.full(len(chunk.hashes), BlockRole.CONTENT, np.uint8)
        roles[is_repeated] = BlockRole.REPEATED
        roles[is_boilerplate] = BlockRole.BOILERPLATE
        role_bytes = roles.tobytes()
        for start, end in pairwise(chunk.offsets.tolist()):
            yield role_bytes[start:end]


def _get_block_regions(outline: Outline) -> bytes:
    """Return a BlockRegion for each block. In a document that is not a web page, every block is main content."""
    return outline.block_regions or bytes([BlockRegion.MAIN]) * len(outline.block_word_counts)


def _iter_chunks(outlines: Sequence[Outline], titles: Sequence[str]) -> Iterator[_BlockChunk]:
    for first_page in range(0, len(outlines), _PAGES_PER_CHUNK):
        span = slice(first_page, first_page + _PAGES_PER_CHUNK)
        yield _BlockChunk(first_page, outlines[span], titles[span])


def _build_source_templates(
    keys: Iterable[str], outlines: Sequence[Outline], titles: Sequence[str]
) -> _SourceTemplates:
    """Find the frequent blocks of a whole source, and of each of its directories."""
    config = BOILERPLATE_CONFIG
    counter = _BlockFrequencyCounter(_iter_chunks(outlines, titles))
    # Fractions are of the web pages alone, if there are any, so that a site's PDFs do not dilute its menus.
    is_web_page = np.array([bool(outline.block_regions) for outline in outlines])
    cumulative_page_counts = compute_offsets(is_web_page if is_web_page.any() else ~is_web_page)

    site_page_count = int(cumulative_page_counts[-1])
    site_min_pages = min(config.min_pages, max(site_page_count, config.min_pages_on_small_site))
    site_common_threshold = max(site_min_pages, config.common_site_fraction * site_page_count)
    site_ubiquitous_threshold = max(site_min_pages, config.ubiquitous_fraction * site_page_count)
    common_on_site, ubiquitous_on_site, widespread = counter.build_templates(
        0, len(outlines), site_common_threshold, site_ubiquitous_threshold, config.widespread_page_count
    )
    templates = _SourceTemplates([common_on_site], ubiquitous_on_site, [], widespread)

    for start, end in _find_directory_ranges(keys) - {(0, len(outlines))}:
        directory_page_count = cumulative_page_counts[end] - cumulative_page_counts[start]
        common_threshold = max(config.min_pages, config.common_directory_fraction * directory_page_count)
        ubiquitous_threshold = max(config.min_pages, config.ubiquitous_fraction * directory_page_count)
        common, ubiquitous = counter.build_templates(start, end, common_threshold, ubiquitous_threshold)
        # Unless its threshold is lower, a directory's template adds nothing to the site's.
        if common_threshold < site_common_threshold:
            templates.common.append(common)
        if ubiquitous_threshold < site_ubiquitous_threshold:
            templates.ubiquitous_in_directories.append(ubiquitous)
    return templates


def _find_boilerplate(chunk: _BlockChunk, is_common: BoolArray, templates: _SourceTemplates) -> BoolArray:
    """Return a mask of the boilerplate blocks, judged by their frequency, region and position on the page.

    Only navigation is boilerplate when merely common. Other text that only some pages have, such as a tag or a
    department, distinguishes those pages from the rest.
    """
    is_site_wide = chunk.match_templates([templates.ubiquitous_on_site])
    is_ubiquitous = is_site_wide | chunk.match_templates(templates.ubiquitous_in_directories)

    is_menu = chunk.regions == BlockRegion.MENU
    is_link_only = chunk.regions == BlockRegion.LINKS
    is_peripheral = chunk.regions == BlockRegion.PERIPHERAL
    is_label = chunk.regions == BlockRegion.LABEL
    is_content = (~is_common & ~is_link_only & ~is_menu) | (chunk.regions == BlockRegion.MAIN)
    is_above_content, is_below_content = chunk.find_leading_and_trailing_blocks(is_content)
    is_above_text, is_below_text = chunk.find_leading_and_trailing_blocks(
        is_content | (chunk.regions == BlockRegion.PROSE)
    )

    is_boilerplate: BoolArray = is_common & is_menu
    is_boilerplate |= is_common & is_link_only & is_above_content
    is_boilerplate |= is_ubiquitous & is_peripheral & (is_above_content | is_below_content)
    is_boilerplate |= is_ubiquitous & is_label & is_above_text
    is_boilerplate |= is_site_wide & (is_link_only | is_label) & is_below_text
    return is_boilerplate


def _find_long_runs(chunk: _BlockChunk, mask: BoolArray) -> BoolArray:
    """Return the blocks of `mask` that are part of a long run of such blocks on one page."""
    run_offsets = compute_run_offsets(chunk.page_indices * 2 + mask)  # a run ends where the page or the mask changes
    run_block_counts = np.diff(run_offsets)
    run_word_counts = np.diff(compute_offsets(chunk.word_counts)[run_offsets])
    has_many_words = run_word_counts >= BOILERPLATE_CONFIG.min_run_words
    has_many_blocks = run_block_counts >= BOILERPLATE_CONFIG.min_run_blocks
    is_in_long_run: BoolArray = (has_many_words | has_many_blocks).repeat(run_block_counts) & mask
    return is_in_long_run


def _find_frequent_values(sorted_values: Array, min_count: float) -> Array:
    """Return the distinct values that occur at least `min_count` times in `sorted_values`, in order."""
    # A value is frequent if it equals the value `shift` positions earlier.
    shift = math.ceil(min_count) - 1
    later_values = sorted_values[shift:]
    earlier_values = sorted_values[: len(later_values)]
    return sort_unique_values(later_values[later_values == earlier_values])


def _find_directory_ranges(keys: Iterable[str]) -> set[tuple[int, int]]:
    """Return `(start, end)` for the pages under each directory that has at least `min_pages` pages.

    `keys` must be sorted, so that the pages under a directory are contiguous.
    """
    ranges: set[tuple[int, int]] = set()
    start_by_directory: dict[tuple[str, ...], int] = {}  # for the directories that contain the previous page
    previous_path: tuple[str, ...] = ()
    for page_index, key in enumerate(chain(keys, [""])):  # the sentinel is in no directory, so it ends every range
        components = key.replace("://", ":").split("/")[:-1]
        path = tuple(components[: BOILERPLATE_CONFIG.max_directory_depth])
        if path == previous_path:
            continue
        directories = [path[:depth] for depth in range(1, len(path) + 1)]
        for directory, start in start_by_directory.items():
            if directory not in directories and page_index - start >= BOILERPLATE_CONFIG.min_pages:
                ranges.add((start, page_index))
        start_by_directory = {directory: start_by_directory.get(directory, page_index) for directory in directories}
        previous_path = path
    return ranges
