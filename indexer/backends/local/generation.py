"""Builds a generation of a local index from the page store, reusing the segments whose pages are unchanged."""

import os
import shutil
import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from indexer.analysis.duplicates import group_duplicates
from indexer.backends.base import PLANNING_STEP, STATISTICS_STEP
from indexer.backends.local.manifest import (
    MANIFEST_FILE_NAME,
    Generation,
    Manifest,
    compute_checksum,
    get_segment_path,
    read_manifest,
    write_manifest,
)
from indexer.backends.local.segments import (
    SegmentJob,
    WhooshSegments,
    build_segment_group,
    compute_group_name,
    get_group_name,
    partition_pages,
    read_term_counts,
)
from indexer.errors import MicroGoogleError, OversizedPage, OversizedPagesError
from indexer.index import INDEX_FORMAT, whoosh_index
from indexer.index.columns import Columns
from indexer.index.corpus import Corpus
from indexer.index.embeddings import Embeddings
from indexer.index.link_graph import LinkGraph
from indexer.index.segment import DocumentFeatures, Segment, SegmentGroup, TermCounts, get_duplicate_signatures
from indexer.index.term_dictionary import SegmentTermDictionary, TermDictionary
from indexer.ingest.planner import IndexPlan, build_index_plan, get_pages, load_stored_texts
from indexer.ingest.store.entries import Store
from indexer.ingest.summary import ModelInfo, compute_store_hash
from indexer.models import Page
from indexer.progress import Progress
from indexer.workers import WORKER_KILLED_MESSAGE, WorkerPool

_OUT_OF_MEMORY_DETAIL = "too large to index in the available memory"


def build_generation(
    path: Path, store: Store, previous: Generation | None, workers: WorkerPool, progress: Progress
) -> None:
    """Index the pages of `store` in the empty directory `path`, reusing the segments and embeddings of `previous`.

    Raises OversizedPagesError if some pages are too large to index.
    """
    progress.start_step(PLANNING_STEP)
    # Restarting the workers also frees the memory that parsing left allocated in them.
    with workers.restart_processes(build_segment_group):
        plan = build_index_plan(store, store.list_sources())
    whoosh_directory = path / whoosh_index.DIRECTORY_NAME
    whoosh_directory.mkdir()
    whoosh_segments = _build_segments(path, store, plan, previous, workers, progress)
    whoosh_index.commit_segments(whoosh_directory, list(whoosh_segments.values()), plan.summary.language)
    workers.stop_processes()

    progress.start_step(STATISTICS_STEP)
    segment_ids = {name: segment.segment_id() for name, segment in whoosh_segments.items()}
    manifest = Manifest(INDEX_FORMAT, compute_store_hash(store, INDEX_FORMAT), plan.summary, segment_ids)
    generation = Generation(path, manifest)
    pages = get_pages(plan.pages)
    LinkGraph.from_matrix(plan.outlinks.to_matrix(), *plan.link_resolver.to_arrays()).save(path / "link_graph")
    del plan  # frees the links' memory before the remaining steps

    groups = _LazySegmentGroups(generation)
    _write_columns(generation, pages, groups)
    _write_term_dictionary(generation)
    Corpus.write(path, groups)
    if previous:
        manifest.summary.inherit_model(previous.manifest.summary)
        if manifest.summary.model:
            _write_embeddings(generation, manifest.summary.model, previous)
    _write_checksums(generation, previous)


def copy_with_embeddings(
    path: Path, previous_path: Path, model: ModelInfo, get_new_embedding: Callable[[int], bytes]
) -> None:
    """Fill the directory `path` with the generation at `previous_path`, plus an embedding for every section.

    `get_new_embedding` returns the quantized embedding for a key that the previous generation lacks.
    """
    previous = Generation(previous_path, read_manifest(previous_path))
    ignore = shutil.ignore_patterns("embeddings", MANIFEST_FILE_NAME)
    shutil.copytree(previous_path, path, ignore=ignore, copy_function=_link_or_copy, dirs_exist_ok=True)

    summary = replace(previous.manifest.summary, model=model, built_at=time.time())
    generation = Generation(path, replace(previous.manifest, summary=summary, files={}))
    _write_embeddings(generation, model, previous, get_new_embedding)
    _write_checksums(generation, previous)


def iter_whoosh_term_counts(path: Path, manifest: Manifest) -> Iterator[tuple[str, TermCounts]]:
    """Yield the name and the term counts of each segment, read from the Whoosh index of the generation at `path`."""
    whoosh_directory = path / whoosh_index.DIRECTORY_NAME
    segments_by_id = whoosh_index.list_segments(whoosh_directory)
    for name, segment_id in manifest.segments.items():
        yield name, read_term_counts(whoosh_directory, segments_by_id[segment_id], manifest.summary.language)


class _LazySegmentGroups:
    """The segment groups of a generation. Each iteration reloads them, so that only one is in memory at a time."""

    def __init__(self, generation: Generation) -> None:
        self._generation = generation

    def __iter__(self) -> Iterator[SegmentGroup]:
        path, manifest = self._generation
        for _, names in groupby(manifest.segments, get_group_name):
            yield [Segment.load(get_segment_path(path, name)) for name in names]


def _build_segments(
    path: Path, store: Store, plan: IndexPlan, previous: Generation | None, workers: WorkerPool, progress: Progress
) -> WhooshSegments:
    """Build or reuse every segment of `plan`, in the generation at `path`."""
    group_ranges = _plan_groups(plan)
    segments_by_group = _reuse_groups(path, previous, group_ranges) if previous else {}
    pending_ranges = {name: doc_ids for name, doc_ids in group_ranges.items() if name not in segments_by_group}
    progress.start_step("Indexing", sum(doc_ids.stop - doc_ids.start for doc_ids in pending_ranges.values()))
    batches = (
        [SegmentJob(path, name, plan.summary.language, load_stored_texts(store, plan.pages[doc_ids]))]
        for name, doc_ids in pending_ranges.items()
    )

    oversized_pages = []
    for job, result in workers.map_batches(build_segment_group, batches):
        if isinstance(result, dict):
            segments_by_group[job.group_name] = result
        elif job.is_long_page:
            planned_page, _ = job.pages[0]
            detail = str(result) if isinstance(result, MicroGoogleError) else _OUT_OF_MEMORY_DETAIL
            oversized_pages.append(OversizedPage(planned_page.page.source, planned_page.key, detail))
        else:
            raise MicroGoogleError(WORKER_KILLED_MESSAGE)
        progress.advance(len(job.pages))
    if oversized_pages:
        raise OversizedPagesError(oversized_pages)

    whoosh_segments: WhooshSegments = {}
    for group_name in group_ranges:
        whoosh_segments.update(segments_by_group[group_name])
    return whoosh_segments


def _plan_groups(plan: IndexPlan) -> dict[str, slice]:
    """Return the range of doc_ids of each segment group, by name. Ranges need far less memory than lists of pages."""
    group_ranges = {}
    start = 0
    for group in partition_pages(plan.pages):
        group_ranges[compute_group_name(group, plan.summary.language)] = slice(start, start + len(group))
        start += len(group)
    return group_ranges


def _reuse_groups(path: Path, previous: Generation, group_names: Container[str]) -> dict[str, WhooshSegments]:
    """Hard-link into `path` the groups of `previous` that are in `group_names`, and return their segments by group.

    A group with any changed page is rebuilt entirely, so that no deleted text remains on disk.
    """
    previous_whoosh_directory = previous.path / whoosh_index.DIRECTORY_NAME
    segments_by_id = whoosh_index.list_segments(previous_whoosh_directory)
    segments_by_group: dict[str, WhooshSegments] = {}
    for name, segment_id in previous.manifest.segments.items():
        group_name = get_group_name(name)
        if group_name not in group_names:
            continue
        segments_by_group.setdefault(group_name, {})[name] = segments_by_id[segment_id]
        shutil.copytree(
            get_segment_path(previous.path, name), get_segment_path(path, name), copy_function=_link_or_copy
        )
        for file_path in previous_whoosh_directory.glob(f"{segment_id}.*"):
            _link_or_copy(file_path, path / whoosh_index.DIRECTORY_NAME / file_path.name)
    return segments_by_group


def _link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # the file system may not support hard links
        shutil.copyfile(source, target)


def _write_columns(generation: Generation, pages: Sequence[Page], groups: Iterable[SegmentGroup]) -> None:
    group_signatures = map(get_duplicate_signatures, groups)
    content_hashes, sketches, word_counts = map(np.concatenate, zip(*group_signatures, strict=True))
    duplicate_group_ids = group_duplicates(pages, content_hashes, sketches, word_counts)
    columns = Columns.from_pages(pages, duplicate_group_ids, generation.manifest.summary.facets)
    columns.save(generation.path / "columns")


def _write_term_dictionary(generation: Generation) -> None:
    path, manifest = generation
    segment_dictionaries = (
        SegmentTermDictionary.load(get_segment_path(path, name) / "term_dictionary") for name in manifest.segments
    )
    TermDictionary.save_concatenated(path / "term_dictionary", TermDictionary.merge_segments(segment_dictionaries))


def _write_embeddings(
    generation: Generation,
    model: ModelInfo,
    previous: Generation,
    get_new_embedding: Callable[[int], bytes] | None = None,
) -> None:
    """Give each section the embedding that its text has in `previous`, or else one from `get_new_embedding`.

    Without `get_new_embedding`, a section whose text is new gets a zero vector.
    """
    previous_model = previous.manifest.summary.model
    if previous_model and previous_model.digest == model.digest:
        previous_embeddings = Embeddings.load(previous.path / "embeddings")
    else:
        previous_embeddings = Embeddings.create_empty(model.dimensions)

    def build_segment_embeddings(name: str) -> Embeddings:
        keys = DocumentFeatures.load(get_segment_path(generation.path, name) / "document_features").embedding_keys
        vectors = previous_embeddings.look_up_quantized_vectors(keys)
        if get_new_embedding:
            for section_id in np.flatnonzero(~vectors.any(axis=1)):
                vectors[section_id] = np.frombuffer(get_new_embedding(int(keys[section_id])), np.int8)
        return Embeddings.from_quantized(keys, vectors)

    segment_embeddings = map(build_segment_embeddings, generation.manifest.segments)
    Embeddings.save_concatenated(generation.path / "embeddings", segment_embeddings)


def _write_checksums(generation: Generation, previous: Generation | None) -> None:
    """Record each file's checksum in the manifest, and write the manifest.

    A file that is hard-linked from `previous` keeps its earlier checksum, so that `check` still detects damage to it.
    """
    path, manifest = generation
    for file_path in path.rglob("*.*"):
        name = file_path.relative_to(path).as_posix()
        if previous and name in previous.manifest.files and file_path.samefile(previous.path / name):
            manifest.files[name] = previous.manifest.files[name]
        elif file_path.parent != path:
            manifest.files[name] = compute_checksum(file_path)
    manifest.summary.size_bytes = sum(checksum.size_bytes for checksum in manifest.files.values())
    write_manifest(path, manifest)
