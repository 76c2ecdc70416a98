"""Updates the index of pages to match the page store.

Each host sends the pages of its own sources. Then one host at a time computes what depends on the whole collection:
links, duplicates and statistics.
"""

import math
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from indexer.analysis.duplicates import group_duplicates
from indexer.arrays import Array, BoolArray, IntArray
from indexer.backends.base import PLANNING_STEP, STATISTICS_STEP
from indexer.backends.opensearch.client import BulkFailure, Json
from indexer.backends.opensearch.documents import (
    PAGE_MAPPING,
    DocumentJob,
    PageIds,
    PageStatistics,
    build_documents,
    compute_fingerprint,
)
from indexer.backends.opensearch.encoding import compute_id, unpack_field
from indexer.backends.opensearch.query_builder import MATCH_ALL
from indexer.backends.opensearch.statistics import compute_norm, compute_pageranks_from_disk, compute_statistics
from indexer.backends.opensearch.store import TOO_LARGE_PROBLEM, IndexState, OpenSearchStore
from indexer.backends.opensearch.tables import delete_old_tables, write_tables
from indexer.errors import MicroGoogleError, OutdatedIndexError, OversizedPage
from indexer.index import INDEX_FORMAT
from indexer.index.statistics import Statistics
from indexer.ingest.planner import IndexPlan, build_index_plan, get_pages, load_stored_texts
from indexer.ingest.store.entries import drop_page
from indexer.ingest.summary import compute_store_hash
from indexer.progress import Progress
from indexer.sequences import DiskBackedList, MappedSequence
from indexer.workers import WorkerPool, batch_by_cost

BATCH_BYTES = 1_000_000  # bytes of text in one worker's job
_PAGE_OVERHEAD_BYTES = 1000
# OpenSearch reindexes a whole document for any update, so a smaller change to its PageRank or norm is not written.
_MIN_RELATIVE_CHANGE = 1e-3


class Publisher:
    """Runs one build. Its methods skip the sources in `leased_source_labels`, whose leases other builds hold."""

    def __init__(self, store: OpenSearchStore, workers: WorkerPool, progress: Progress) -> None:
        self.oversized_pages: list[OversizedPage] = []  # too large to send, and so dropped from the store
        self._store = store
        self._client = store.client
        self._index_name = store.client.index_name
        self._workers = workers
        self._progress = progress
        self._failures: list[BulkFailure] = []

    def send_pages(self, plan: IndexPlan, leased_source_labels: set[str], *, rebuild: bool = False) -> None:
        """Send the new and changed pages of `plan`, or with `rebuild` all, except those of `leased_source_labels`."""
        page_ids = PageIds(plan.pages)
        is_stale = np.fromiter(
            (planned_page.page.source not in leased_source_labels for planned_page in plan.pages), bool
        )
        has_embeddings = np.zeros(len(page_ids), bool)
        if not rebuild:
            for doc_id, document in self._scan_documents(page_ids, "fingerprint", "encoded_by"):
                fingerprint = compute_fingerprint(plan.pages[doc_id], plan.summary.language)
                is_stale[doc_id] &= document["fingerprint"] != fingerprint
                has_embeddings[doc_id] = bool(document.get("encoded_by"))
        # An index from an earlier release lacks the newer fields.
        self._client.request("PUT", f"/{self._index_name}/_mapping", {"properties": PAGE_MAPPING["properties"]})

        self._progress.start_step("Sending pages", int(is_stale.sum()))
        documents = self._iter_new_documents(plan, np.flatnonzero(is_stale))
        failures = self._client.send_bulk(self._iter_send_actions(documents, page_ids, has_embeddings))
        self._failures = [failure for failure in failures if not failure.is_too_large]
        self._drop_oversized_pages(plan, page_ids, failures)

    def publish_collection(self, leased_source_labels: set[str]) -> None:
        """Send every stale page, delete the removed ones, and publish the collection's statistics, links and state.

        Raises MicroGoogleError afterwards if OpenSearch rejected any page.
        """
        plan, store_hash = self._plan_and_send(leased_source_labels)

        self._progress.start_step(STATISTICS_STEP)
        page_ids = PageIds(plan.pages)
        self._client.send_bulk_or_raise(self._iter_delete_actions(page_ids, leased_source_labels))
        statistics, duplicate_group_ids = self._analyze_collection(plan, page_ids)

        self._progress.start_step("Writing links and PageRank", len(page_ids))
        self._failures += self._client.send_bulk(
            self._iter_update_actions(plan, page_ids, statistics, duplicate_group_ids)
        )
        self._client.refresh_index(self._index_name)

        version = secrets.token_hex(8)
        write_tables(self._store, version, statistics, plan, page_ids)
        if leased_source_labels or self._failures:
            store_hash = ""  # some pages may be missing, so the next run must not consider the index up to date
        duplicate_group_count = int((np.bincount(duplicate_group_ids) > 1).sum())
        self._publish_state(IndexState(INDEX_FORMAT, store_hash, plan.summary, version, duplicate_group_count))
        if self._failures:
            raise MicroGoogleError(
                f"OpenSearch refused {len(self._failures):,} pages ({self._failures[0].cause}); "
                "the others are indexed; run the command again"
            )

    def _plan_and_send(self, leased_source_labels: set[str]) -> tuple[IndexPlan, str]:
        """Plan the collection and send its pages, until none is oversized. Return the plan and the store hash."""
        while True:
            oversized_count = len(self.oversized_pages)
            self._progress.start_step(PLANNING_STEP)
            store_hash = compute_store_hash(self._store, INDEX_FORMAT)
            plan = build_index_plan(self._store, self._store.list_sources())
            self.send_pages(plan, leased_source_labels)
            if len(self.oversized_pages) == oversized_count:
                return plan, store_hash

    def _scan_documents(self, page_ids: PageIds, *fields: str) -> Iterator[tuple[int, Json]]:
        """Yield the doc_id and the `fields` of each page in `page_ids` that the index has."""
        for hit in self._client.scan_index(self._index_name, MATCH_ALL, "id", list(fields)):
            doc_id = page_ids.find_doc_id(hit["_id"])
            if doc_id is not None:
                yield doc_id, hit["_source"]

    def _scan_page_statistics(self, page_ids: PageIds, *fields: str) -> Iterator[tuple[int, PageStatistics, Json]]:
        """Yield the doc_id, the statistics and the `fields` of each page in `page_ids` that has statistics."""
        for doc_id, document in self._scan_documents(page_ids, "tallies", *fields):
            if "tallies" in document:
                yield doc_id, unpack_field(document["tallies"], PageStatistics), document

    def _iter_new_documents(self, plan: IndexPlan, doc_ids: IntArray) -> Iterator[Json]:
        """Yield the documents of the pages `doc_ids`, which the workers analyze."""
        pages = (plan.pages[int(doc_id)] for doc_id in doc_ids)
        batches = batch_by_cost(pages, lambda planned_page: planned_page.text_bytes + _PAGE_OVERHEAD_BYTES, BATCH_BYTES)
        jobs = (DocumentJob(plan.summary.language, load_stored_texts(self._store, batch)) for batch in batches)
        for _, documents in self._workers.map_tasks(build_documents, jobs):
            yield from documents
            self._progress.advance(len(documents))

    def _iter_send_actions(
        self, documents: Iterable[Json], page_ids: PageIds, has_embeddings: BoolArray
    ) -> Iterator[Json]:
        for document in documents:
            action = {"_index": self._index_name, "_id": document["id"]}
            if has_embeddings[page_ids.find_doc_id(document["id"])]:
                # A partial update keeps the page's embeddings, most of which are still valid.
                yield action | {"_op_type": "update", "doc": document}
            else:
                yield action | {"_source": document}

    def _drop_oversized_pages(self, plan: IndexPlan, page_ids: PageIds, failures: list[BulkFailure]) -> None:
        for failure in failures:
            doc_id = page_ids.find_doc_id(failure.document_id)
            if failure.is_too_large and doc_id is not None:
                planned_page = plan.pages[doc_id]
                page = OversizedPage(planned_page.page.source, planned_page.key, TOO_LARGE_PROBLEM.summary)
                self.oversized_pages.append(page)
                drop_page(self._store, page)

    def _iter_delete_actions(self, page_ids: PageIds, leased_source_labels: set[str]) -> Iterator[Json]:
        """Yield a deletion for each document that is neither in `page_ids` nor from `leased_source_labels`."""
        for hit in self._client.scan_index(self._index_name, MATCH_ALL, "id", ["source"]):
            if page_ids.find_doc_id(hit["_id"]) is None and hit["_source"]["source"] not in leased_source_labels:
                yield {"_op_type": "delete", "_index": self._index_name, "_id": hit["_id"]}

    def _analyze_collection(self, plan: IndexPlan, page_ids: PageIds) -> tuple[Statistics, IntArray]:
        """Return the collection's statistics, and each page's duplicate group id, of shape (page_count,)."""
        page_count = len(page_ids)
        page_statistics = DiskBackedList(PageStatistics)
        statistics_indices = np.zeros(page_count, np.int32)  # in `page_statistics`, by doc_id
        # A page that the index lacks keeps a unique hash and no words, so its sketch is never read.
        content_hashes = np.arange(page_count, dtype=np.uint64)
        word_counts = np.zeros(page_count, np.int32)
        for doc_id, page, _ in self._scan_page_statistics(page_ids):
            content_hashes[doc_id] = page.content_hash
            word_counts[doc_id] = page.word_count
            statistics_indices[doc_id] = len(page_statistics)
            page_statistics.append(page)

        def read_sketch(doc_id: int) -> Array:
            return np.frombuffer(page_statistics[int(statistics_indices[doc_id])].minhash_sketch, np.uint32)

        statistics = compute_statistics(page_statistics)
        sketches = MappedSequence(read_sketch, range(page_count))
        return statistics, group_duplicates(get_pages(plan.pages), content_hashes, sketches, word_counts)

    def _iter_update_actions(
        self, plan: IndexPlan, page_ids: PageIds, statistics: Statistics, duplicate_group_ids: IntArray
    ) -> Iterator[Json]:
        """Yield an update for each page whose links, duplicate group, PageRank or norm have changed."""
        pageranks = compute_pageranks_from_disk(plan.outlinks, len(page_ids))
        group_sizes = np.bincount(duplicate_group_ids)
        for doc_id, page, document in self._scan_page_statistics(page_ids, "pagerank", "norm", "ties"):
            group_id = duplicate_group_ids[doc_id]
            link_keys = plan.link_resolver.get_page_keys(doc_id, plan.pages[doc_id].page)
            relations = {
                "links": sorted(page_ids[target] for target in plan.outlinks[doc_id]),
                "link_keys": sorted(map(compute_id, link_keys)),
                "group": page_ids[group_id],
                "copied": bool(group_sizes[group_id] > 1),
            }
            fields = relations | {
                "ties": compute_id(str(relations)),
                "pagerank": float(pageranks[doc_id]),
                "norm": compute_norm(page, statistics),
            }
            if _has_changed(document, fields):
                yield {"_op_type": "update", "_index": self._index_name, "_id": page_ids[doc_id], "doc": fields}
            self._progress.advance()

    def _publish_state(self, state: IndexState) -> None:
        """Complete the summary of `state`, make it current, and delete the tables of earlier builds."""
        index_stats = self._client.request("GET", f"/{self._index_name}/_stats/store")["_all"]["primaries"]
        state.summary.size_bytes = index_stats.get("store", {}).get("size_in_bytes", 0)
        retained_versions = {state.version}
        with suppress(OutdatedIndexError):
            if previous := self._store.get_state():
                retained_versions.add(previous.version)  # servers read its tables until they see the new state
                state.summary.inherit_model(previous.summary)
        self._store.put_state(state)
        delete_old_tables(self._store, retained_versions)


def _has_changed(document: Json, fields: Json) -> bool:
    """Return whether the new `fields` differ enough from those of `document` to be written."""
    if document.get("ties") != fields["ties"]:
        return True
    return not all(
        math.isclose(document[name], fields[name], rel_tol=_MIN_RELATIVE_CHANGE) for name in ("pagerank", "norm")
    )
