"""Partitions a collection into segment groups, and builds the segments of one group in a worker process.

A group is normally one segment with many pages. A very long page is a group by itself, with a segment for each chunk.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from indexer import limits
from indexer.analysis.analyzer import get_analyzer
from indexer.analysis.batch import AnalyzedBatch
from indexer.analysis.duplicates import compute_content_hash
from indexer.analysis.embedding_inputs import compute_embedding_keys
from indexer.arrays import hash_text
from indexer.backends.local.manifest import get_segment_path
from indexer.errors import ParseError
from indexer.index import whoosh_index
from indexer.index.postings import invert_batch
from indexer.index.segment import Segment, TermCounts
from indexer.index.statistics import build_vocabulary
from indexer.index.term_dictionary import SegmentTermDictionary
from indexer.index.texts import StoredTexts
from indexer.ingest.source_planner import PlannedPage
from indexer.models import Content
from indexer.workers import batch_by_cost

# The possible target sizes, in bytes of text. Larger segments need more memory, and smaller ones repeat more terms.
SEGMENT_TARGET_BYTES = (1_000_000, 2_000_000, 4_000_000, 8_000_000)

WhooshSegments = dict[str, Any]  # Whoosh's segment objects by segment name, in doc_id order


@dataclass(frozen=True)
class PartitionConfig:
    """Tuning constants for partitioning pages into segments. Sizes are in bytes of text."""

    # The target size is the largest that gives this many segments, so that the workers finish at about the same time.
    min_segment_count: int = 8
    # A longer page is split into chunks, because memory use grows with the number of distinct words.
    long_page_bytes: int = 2_000_000
    chunk_bytes: int = 1_000_000
    # The memory cost of a page and of each of its fields, as the size of a text that would cost as much.
    page_overhead_bytes: int = 300
    field_overhead_bytes: int = 700
    # The expected number of possible boundaries within one target size.
    boundaries_per_segment: int = 8
    # As fractions of the target: a segment ends at the first boundary above the minimum, or else above the maximum.
    min_size_ratio: float = 0.9
    max_size_ratio: float = 1.25


PARTITIONING = PartitionConfig()


@dataclass(frozen=True)
class SegmentJob:
    """The input of `build_segment_group`."""

    generation_path: Path
    group_name: str
    language: str
    pages: list[tuple[PlannedPage, bytes]]  # each with its compressed text

    @property
    def is_long_page(self) -> bool:
        """Whether the group is one very long page."""
        return any(_is_long_page(planned_page) for planned_page, _ in self.pages)


def partition_pages(pages: Sequence[PlannedPage]) -> Iterator[list[PlannedPage]]:
    """Yield consecutive groups of `pages`.

    The hashes of the URLs select the boundaries, as in content-defined chunking, so that a change to one page moves few
    of them. An empty collection has one empty group, so that every file of the index exists.
    """
    target_bytes = _choose_target_bytes(pages)
    boundary_interval = target_bytes // PARTITIONING.boundaries_per_segment
    min_bytes = PARTITIONING.min_size_ratio * target_bytes
    max_bytes = PARTITIONING.max_size_ratio * target_bytes

    group: list[PlannedPage] = []
    group_bytes = 0
    for planned_page in pages:
        if group and _is_long_page(planned_page):
            yield group
            group = []
            group_bytes = 0
        page_bytes = _estimate_cost_bytes(planned_page)
        group.append(planned_page)
        group_bytes += page_bytes
        is_boundary = hash_text(planned_page.page.url) % boundary_interval < page_bytes
        if _is_long_page(planned_page) or group_bytes > max_bytes or (is_boundary and group_bytes > min_bytes):
            yield group
            group = []
            group_bytes = 0
    if group or not pages:
        yield group


def compute_group_name(group: Sequence[PlannedPage], language: str) -> str:
    """Return a hash that is equal for two groups only if their segments would be identical."""
    fingerprints = " ".join(planned_page.compute_fingerprint(language) for planned_page in group)
    return xxh3_64_hexdigest(fingerprints.encode())


def get_group_name(segment_name: str) -> str:
    """Return the name of the group that a segment belongs to. A segment's name is GROUP-CHUNK_INDEX."""
    return segment_name.partition("-")[0]


def build_segment_group(job: SegmentJob) -> WhooshSegments | ParseError:
    """Write the segments of `job`, and return their Whoosh segments, or the reason why a long page was rejected."""
    analyzer = get_analyzer(job.language)
    whoosh_directory = job.generation_path / whoosh_index.DIRECTORY_NAME
    contents = [planned_page.build_content(text) for planned_page, text in job.pages]
    content_hashes = [compute_content_hash(content) for content in contents]
    embedding_keys = compute_embedding_keys(contents)
    chunks = _split_long_page(contents[0]) if job.is_long_page else [contents]

    whoosh_segments: WhooshSegments = {}
    section_start = 0
    for chunk_index, chunk in enumerate(chunks):
        name = f"{job.group_name}-{chunk_index}"
        batch = AnalyzedBatch.from_contents(chunk, analyzer)
        whoosh_segments[name] = whoosh_index.write_segment(whoosh_directory, batch, invert_batch(batch), job.language)
        term_counts = read_term_counts(whoosh_directory, whoosh_segments[name], job.language)

        section_end = section_start + len(batch.section_page_indices)
        chunk_keys = embedding_keys[section_start:section_end]
        section_start = section_end

        path = get_segment_path(job.generation_path, name)
        Segment.from_batch(batch, term_counts, content_hashes, chunk_keys, analyzer).save(path)
        StoredTexts.from_contents(chunk).save(path / "texts")
        SegmentTermDictionary.from_tokens(batch.tokens).save(path / "term_dictionary")

    if (
        job.is_long_page
        and _count_distinct_terms(job.generation_path, list(whoosh_segments)) > limits.MAX_DISTINCT_TERMS
    ):
        return ParseError(f"has more than the limit of {limits.MAX_DISTINCT_TERMS:,} different words")
    return whoosh_segments


def read_term_counts(whoosh_directory: Path, whoosh_segment: Any, language: str) -> TermCounts:
    """Return the term counts of `whoosh_segment`, as Whoosh's reader reports them."""
    fields = whoosh_index.read_segment(whoosh_directory, whoosh_segment, language)
    return TermCounts.from_inverted_fields(fields, get_analyzer(language))


def _is_long_page(planned_page: PlannedPage) -> bool:
    return planned_page.text_bytes > PARTITIONING.long_page_bytes


def _estimate_cost_bytes(planned_page: PlannedPage) -> int:
    """Return the size of a plain text that would need as much memory to index as the page."""
    field_bytes = PARTITIONING.field_overhead_bytes * len(planned_page.page.fields)
    return planned_page.text_bytes + PARTITIONING.page_overhead_bytes + field_bytes


def _choose_target_bytes(pages: Sequence[PlannedPage]) -> int:
    total_bytes = sum(_estimate_cost_bytes(planned_page) for planned_page in pages)
    eligible_sizes = [size for size in SEGMENT_TARGET_BYTES if PARTITIONING.min_segment_count * size <= total_bytes]
    return max(eligible_sizes, default=SEGMENT_TARGET_BYTES[0])


def _count_distinct_terms(generation_path: Path, segment_names: list[str]) -> int:
    groups = ([Segment.load(get_segment_path(generation_path, name))] for name in segment_names)
    return len(build_vocabulary(groups))


def _split_long_page(content: Content) -> Iterator[list[Content]]:
    """Yield each chunk of a long page as a batch of one. Only the first chunk has the title and the anchor texts."""
    chunks = batch_by_cost(content.sections, lambda section: len(section.text.encode()), PARTITIONING.chunk_bytes)
    for chunk_index, sections in enumerate(chunks):
        if chunk_index == 0:
            yield [replace(content, sections=sections)]
        else:
            yield [Content(replace(content.page, short_title=""), sections)]
