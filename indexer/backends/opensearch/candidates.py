"""Retrieves the candidates of one search from OpenSearch, and defines the base class of an external index's.

The top hits arrive with their text. The text of any other candidate is fetched on first use.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from indexer.arrays import FloatArray, IntArray, search_sorted
from indexer.backends.opensearch.aggregations import build_facet_aggregations, parse_facet_counts
from indexer.backends.opensearch.client import Json, OpenSearchClient, get_hit_sources, is_partial_response
from indexer.backends.opensearch.documents import build_placeholder_fields
from indexer.backends.opensearch.embeddings import load_embeddings
from indexer.backends.opensearch.encoding import decompress_field, unpack_field
from indexer.backends.opensearch.query_builder import build_all_of
from indexer.backends.opensearch.tables import TableReader
from indexer.errors import InvalidRequestError
from indexer.index.analyzed_pages import AnalyzedPage, merge_pages
from indexer.index.columns import Columns
from indexer.index.corpus import Corpus
from indexer.index.link_graph import DEFAULT_DAMPING
from indexer.index.texts import InMemoryTexts
from indexer.ingest.summary import Summary
from indexer.models import Page
from indexer.search.backend import MAX_BASE_SET_NEIGHBORS, Candidates, LinkedCandidates, RankingParams, Window
from indexer.search.ranking.rankers import RANKERS
from indexer.search.rules import Rules
from indexer.urls import parse_url_version

MAX_RESULT_WINDOW = 10_000  # OpenSearch's default max_result_window
MAX_BLEND_DEPTH = 1000  # the last rank that a blend with PageRank can list
MIN_CANDIDATES = 100
MAX_CANDIDATES_PER_GROUP = 3  # members of a hit's duplicate group that become candidates
MAX_IDS_PER_CLAUSE = 65_000  # under OpenSearch's default max_terms_count
SAMPLE_SIZE = 300

METADATA_FIELDS = ["id", "url", "page", "pagerank", "group", "copied"]
_TEXT_FIELDS = ["text", "analysed", "vectors"]  # large, and so fetched only for pages that are scored or shown

SORT_BY_PAGERANK = [{"pagerank": "desc"}, "url"]
_SORT_BY_SCORE = ["_score", "url"]
_DATE_SORTS = {"newest": [{"date": "desc"}], "oldest": [{"date": "asc"}]}

SAMPLE_NOTE = f"On OpenSearch, the collection's topics are those of a sample of {SAMPLE_SIZE} pages."
BLEND_NOTE = "On OpenSearch, this ranking blends the best {0:,} hits by text with the best {0:,} by PageRank."
PARTIAL_NOTE = "These results are partial: part of the OpenSearch cluster did not answer."


def check_paging_depth(window: Window, max_depth: int = MAX_RESULT_WINDOW) -> None:
    """Raise InvalidRequestError if `window` extends beyond the first `max_depth` hits."""
    if window.start + window.size > max_depth:
        raise InvalidRequestError.for_parameter(
            "page", f"must be lower: with these settings, OpenSearch lists the first {max_depth:,} hits"
        )


def build_incoming_links_query(page_id: str) -> Json:
    """Return the query for the pages that link to `page_id`."""
    return {"term": {"links": page_id}}


def build_outgoing_links_query(document: Json) -> Json:
    """Return the query for the pages that `document` links to."""
    return {"terms": {"id": document.get("links", [])[:MAX_IDS_PER_CLAUSE]}}


@dataclass
class Retriever:
    """Sends the requests of one search, and records whether any response was partial."""

    client: OpenSearchClient
    tables: TableReader
    summary: Summary
    rules: Rules
    duplicate_group_count: int
    filters: list[Json]  # the search's filters, which duplicates and neighbors must pass too
    is_partial: bool = False

    def fetch_candidates(
        self, query: Json, ranking: RankingParams, window: Window, reference: Json | None = None
    ) -> "OpenSearchCandidates":
        """Return the block of OpenSearch's hits for `query` that contains `window`.

        `reference` is the document of a page that gets a doc_id without being a candidate.
        """
        ranker = RANKERS[ranking.name]
        block = _choose_block(ranking, window)
        paging: Json = {"from": block.start, "collapse": {"field": "group"}}
        # The root set of HITS consists of the hits with the best scores, regardless of `ranking.sort`.
        date_sort = [] if ranker.uses_base_set else _DATE_SORTS.get(ranking.sort, [])
        response = self._search(
            query,
            size=block.size,
            sort=[*date_sort, *_SORT_BY_SCORE],
            aggs=build_facet_aggregations(self.summary.facets, self.duplicate_group_count),
            track_total_hits=True,
            _source=METADATA_FIELDS + _TEXT_FIELDS,
            **paging,
        )
        documents = get_hit_sources(response)
        facet_counts = parse_facet_counts(response)

        notes = []
        if ranker.blends_pagerank and facet_counts.hit_count > block.size and not date_sort:
            fields = METADATA_FIELDS + _TEXT_FIELDS
            documents += self.fetch_documents(query, fields, block.size, sort=SORT_BY_PAGERANK, **paging)
            notes.append(BLEND_NOTE.format(block.size))
        documents += self._fetch_duplicates(query, documents)

        candidates = OpenSearchCandidates(self, documents, reference)
        candidates.facet_counts = facet_counts
        candidates.skipped_count = block.start
        candidates.notes += notes
        return candidates

    def fetch_documents(
        self, query: Json, fields: list[str], size: int = MAX_RESULT_WINDOW, **body: object
    ) -> list[Json]:
        """Return the `fields` of up to `size` documents that match `query`. `body` has other search options."""
        return get_hit_sources(self._search(query, _source=fields, size=size, **body))

    def fetch_neighbor_ids(self, page_ids: list[str]) -> list[str]:
        """Return the ids of the top in-neighbors and out-neighbors, by PageRank, of each of `page_ids`."""
        queries = [build_incoming_links_query(page_id) for page_id in page_ids]
        for document in self.fetch_documents({"ids": {"values": page_ids}}, ["links"], len(page_ids)):
            queries.append(build_outgoing_links_query(document))
        options = {"size": MAX_BASE_SET_NEIGHBORS, "sort": SORT_BY_PAGERANK, "_source": False}
        neighbor_ids = []
        for response in self.client.multi_search([{"query": query, **options} for query in queries]):
            if "error" in response or is_partial_response(response):
                self.is_partial = True
            neighbor_ids += [hit["_id"] for hit in response.get("hits", {}).get("hits", [])]
        return neighbor_ids

    def build_corpus(self, pages: Sequence[Page], documents: Sequence[Json]) -> Corpus:
        """Return a corpus of `pages` from the text fields of their `documents`, with the collection's statistics."""
        analyzed_pages = [AnalyzedPage.from_bytes(decompress_field(document["analysed"])) for document in documents]
        segment = merge_pages(analyzed_pages)
        texts = InMemoryTexts.from_encoded(pages, (decompress_field(document["text"]) for document in documents))
        corpus = Corpus.from_segment(segment, texts, self.tables.statistics)
        if self.summary.model:
            corpus.embeddings = load_embeddings(segment.document_features.embedding_keys, documents, self.summary.model)
        return corpus

    def _search(self, query: Json, **body: object) -> Json:
        # This search type uses the idf of the whole index, and not that of each shard.
        response = self.client.search({"query": query, **body}, search_type="dfs_query_then_fetch")
        if is_partial_response(response):
            self.is_partial = True
        return response

    def _fetch_duplicates(self, query: Json, documents: list[Json]) -> list[Json]:
        """Return the MAX_CANDIDATES_PER_GROUP newest matching members of each duplicate group of `documents`.

        OpenSearch collapses a group to its highest-scoring member. The pipeline must show the newest version, with
        ties broken by the pipeline's own score, so it needs other members to choose from.
        """
        groups: dict[str, list[Json]] = {document["group"]: [] for document in documents if document["copied"]}
        if not groups:
            return []
        members_query = {"bool": {"must": query, "filter": {"terms": {"group": list(groups)}}}}
        for member in self.fetch_documents(members_query, METADATA_FIELDS, sort=_SORT_BY_SCORE):
            groups[member["group"]].append(member)
        duplicates = []
        for members in groups.values():
            members.sort(key=lambda member: parse_url_version(member["url"]), reverse=True)
            duplicates += members[:MAX_CANDIDATES_PER_GROUP]
        return duplicates


def _choose_block(ranking: RankingParams, window: Window) -> Window:
    """Return the range of OpenSearch's hits to retrieve for `window`."""
    ranker = RANKERS[ranking.name]
    # Rescoring reorders the hits within a block, so a block is a whole number of result pages.
    size = window.size * math.ceil(MIN_CANDIDATES / window.size)
    start = window.start // size * size
    if ranker.blends_pagerank:
        check_paging_depth(window, MAX_BLEND_DEPTH)
        size += start
        start = 0
    elif ranker.uses_base_set:
        size = max(size, ranking.root_set_size)
        start = 0
    check_paging_depth(window)
    return Window(start, min(size, MAX_RESULT_WINDOW - start))


class RemoteCandidates(Candidates):
    """The base class of candidates from a cluster, whose responses can be approximate or partial."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def get_notes(self) -> list[str]:
        """Return `notes`, followed by PARTIAL_NOTE if any response was partial."""
        return [*self.notes, PARTIAL_NOTE] if self.is_partial() else self.notes


class OpenSearchCandidates(RemoteCandidates, LinkedCandidates):
    """Candidates from MicroGoogle's own index. A doc_id is a rank among the retrieved documents, by URL."""

    def __init__(self, retriever: Retriever, documents: Sequence[Json], reference: Json | None = None) -> None:
        """Make `documents` the candidates. The document `reference` gets a doc_id without being a candidate."""
        super().__init__()
        # A hit can occur again as a member of its duplicate group, without its text. Its first occurrence is kept.
        documents_by_url = {document["url"]: document for document in reversed(documents)}
        if reference:
            documents_by_url[reference["url"]] = reference
        self._retriever = retriever
        self._documents = [documents_by_url[url] for url in sorted(documents_by_url)]
        self._pages = [unpack_field(document["page"], Page) for document in self._documents]
        self._corpus: Corpus | None = None
        self._loaded_doc_ids: IntArray = np.empty(0, np.intp)  # the sorted doc_ids of the pages in `_corpus`

        self.page_ids: list[str] = [document["id"] for document in self._documents]  # by doc_id
        self.doc_ids = np.flatnonzero([document is not reference for document in self._documents])
        self.rule_weights = np.array([retriever.rules.compute_weight(page) for page in self._pages])
        _, group_ids = np.unique([document["group"] for document in self._documents], return_inverse=True)
        columns = Columns.from_pages(self._pages, group_ids, retriever.summary.facets)
        # A page can have duplicates that were not retrieved.
        has_duplicates = np.array([document["copied"] for document in self._documents], bool)
        self.columns = replace(columns, has_duplicates=has_duplicates)

    def is_partial(self) -> bool:
        """Return whether any response of this search was partial."""
        return self._retriever.is_partial

    def load_corpus(self, doc_ids: IntArray) -> tuple[Corpus, IntArray]:
        """Return a corpus that contains the pages `doc_ids`, and their doc_ids in it. The last corpus is cached."""
        if self._corpus is None or not self._has_loaded(doc_ids):
            sorted_doc_ids = np.sort(doc_ids)
            pages = [self._pages[doc_id] for doc_id in sorted_doc_ids]
            self._corpus = self._retriever.build_corpus(pages, self._fetch_text_fields(sorted_doc_ids.tolist()))
            self._loaded_doc_ids = sorted_doc_ids
        return self._corpus, self._loaded_doc_ids.searchsorted(doc_ids)

    def get_duplicate_urls(self, doc_id: int) -> list[str]:
        """Return the URLs of the duplicates of page `doc_id` that pass the search's filters."""
        document = self._documents[doc_id]
        urls = self._urls_by_group.get(document["group"], [])
        return [url for url in urls if url != document["url"]]

    def get_pageranks(self, damping: float) -> FloatArray:
        """Return the PageRank of each page for `damping`, of shape (len(page_ids),)."""
        if damping == DEFAULT_DAMPING:
            return np.array([document["pagerank"] for document in self._documents], float)
        return self._retriever.tables.get_pageranks(self.page_ids, damping)

    def build_base_set(self, root_doc_ids: IntArray, damping: float) -> tuple[LinkedCandidates, csr_array]:
        """Return the HITS base set of `root_doc_ids`, and its adjacency matrix, of shape (set_size, set_size).

        Neighbors are selected by their stored PageRank, regardless of `damping`.
        """
        retriever = self._retriever
        root_ids = [self.page_ids[doc_id] for doc_id in root_doc_ids]
        page_ids = root_ids + retriever.fetch_neighbor_ids(root_ids)
        query = build_all_of([{"ids": {"values": page_ids}}, *retriever.filters])
        documents = retriever.fetch_documents(query, [*METADATA_FIELDS, "links"])
        base_set = OpenSearchCandidates(retriever, documents)
        return base_set, _build_adjacency_matrix(base_set.page_ids, documents)

    @cached_property
    def _urls_by_group(self) -> dict[str, list[str]]:
        """The sorted URLs of the members of each candidate's duplicate group that pass the search's filters."""
        groups = [document["group"] for document in self._documents if document["copied"]]
        query = build_all_of([{"terms": {"group": groups}}, *self._retriever.filters])
        urls_by_group: dict[str, list[str]] = {}
        for member in self._retriever.fetch_documents(query, ["url", "group"], sort=["url"]):
            urls_by_group.setdefault(member["group"], []).append(member["url"])
        return urls_by_group

    def _has_loaded(self, doc_ids: IntArray) -> bool:
        _, found_mask = search_sorted(self._loaded_doc_ids, doc_ids)
        return bool(found_mask.all())

    def _fetch_text_fields(self, doc_ids: list[int]) -> list[Json]:
        """Return the text fields of each of `doc_ids`, requesting those that were not retrieved with the hits."""
        missing_ids = [self.page_ids[doc_id] for doc_id in doc_ids if "analysed" not in self._documents[doc_id]]
        documents = list(self._documents)
        if missing_ids:
            query = {"ids": {"values": missing_ids}}
            documents += self._retriever.fetch_documents(query, ["id", *_TEXT_FIELDS], len(missing_ids))
        documents_by_id = {document["id"]: document for document in documents if "analysed" in document}

        text_fields = []
        for doc_id in doc_ids:
            fields = documents_by_id.get(self.page_ids[doc_id])
            if fields is None:
                fields = build_placeholder_fields(self._pages[doc_id])
            text_fields.append(fields)
        return text_fields


def _build_adjacency_matrix(page_ids: list[str], documents: list[Json]) -> csr_array:
    """Return the links of `documents` among `page_ids`, as a matrix of shape (len(page_ids), len(page_ids))."""
    doc_ids = {page_id: doc_id for doc_id, page_id in enumerate(page_ids)}
    sources = []
    targets = []
    for document in documents:
        for target_id in document.get("links", []):
            if target_id in doc_ids:
                sources.append(doc_ids[document["id"]])
                targets.append(doc_ids[target_id])
    coordinates = (np.array(sources, int), np.array(targets, int))
    return csr_array((np.ones(len(sources)), coordinates), shape=(len(doc_ids), len(doc_ids)))
