"""The backend for an index that MicroGoogle built on OpenSearch.

OpenSearch matches pages and selects the candidates. Each document stores its AnalyzedPage, and the pipeline weights
those with the whole collection's statistics, so a hit has the same score, topic and snippet as in a local index.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from indexer.analysis.analyzer import get_analyzer
from indexer.analysis.fields import make_url_tag
from indexer.arrays import hash_texts
from indexer.backends.base_backend import UNKNOWN_URL_MESSAGE, BaseBackend, list_link_keys, read_page_body
from indexer.backends.opensearch.candidates import (
    MAX_BLEND_DEPTH,
    MAX_RESULT_WINDOW,
    METADATA_FIELDS,
    SAMPLE_NOTE,
    SAMPLE_SIZE,
    SORT_BY_PAGERANK,
    OpenSearchCandidates,
    Retriever,
    build_incoming_links_query,
    build_outgoing_links_query,
)
from indexer.backends.opensearch.client import Json, get_hit_sources
from indexer.backends.opensearch.encoding import compute_id, unpack_field
from indexer.backends.opensearch.query_builder import (
    MATCH_ALL,
    MAX_SCORED_TERMS,
    apply_rule_boosts,
    build_all_of,
    build_any_of,
    build_bm25_query,
    build_cosine_query,
    build_match_query,
    build_wildcard_query,
    translate_filters,
)
from indexer.backends.opensearch.store import IndexState, OpenSearchStore
from indexer.backends.opensearch.tables import TableReader
from indexer.backends.opensearch.term_lookup import MAX_PREFIX_EXPANSIONS, OpenSearchTermLookup
from indexer.errors import NotFoundError
from indexer.index.weights import compute_idf, compute_sublinear_tf
from indexer.models import Content, Page
from indexer.search.backend import (
    MAX_LISTED_LINKS,
    Candidates,
    LinkResolver,
    RankingParams,
    RewrittenQuery,
    StoredPage,
    Window,
)
from indexer.search.query import Node
from indexer.search.ranking.rankers import RANKERS
from indexer.search.rules import summarize_visible_pages

MAX_SIMILARITY_TERMS = 100  # terms of the reference page in a similarity query
MAX_COSINE_EXPANSIONS = 50  # index terms for each query term in a cosine query
MAX_RESOLVED_LINKS = 10_000
_BATCH_SIZE = 10_000  # hits or buckets in one request

PREFIX_NOTE = f"On OpenSearch, a prefix stands for its {MAX_PREFIX_EXPANSIONS:,} commonest words."
SIMILAR_NOTE = (
    f"On OpenSearch, similar pages are found by a page's {MAX_SIMILARITY_TERMS} heaviest terms, "
    "then ordered by exact cosine."
)


class OpenSearchBackend(BaseBackend, OpenSearchTermLookup, LinkResolver):
    """A `Backend` for the build that `state` describes."""

    max_exported_hits = MAX_BLEND_DEPTH

    def __init__(self, store: OpenSearchStore, state: IndexState) -> None:
        super().__init__()
        self.client = store.client
        self.summary = state.summary
        self.analyzer = get_analyzer(state.summary.language, *state.summary.other_languages)
        self._store = store
        self._state = state
        self._tables = TableReader(store, state)

    def matches_state(self, state: IndexState) -> bool:
        """Return whether `state` describes the same build and the same embedding model as this backend."""
        return self._state.version == state.version and self.summary.model == state.summary.model

    def retrieve(self, rewritten: RewrittenQuery, ranking: RankingParams, window: Window) -> Candidates:
        """Return the block of OpenSearch's hits for `rewritten` that contains `window`."""
        if RANKERS[ranking.name].uses_exact_terms:
            query = build_cosine_query(build_match_query(rewritten), self._compute_query_weights(rewritten))
        else:
            query = build_bm25_query(rewritten, self.summary.page_count)
        filters = [translate_filters(rewritten.query.filters)]
        query = apply_rule_boosts(
            query, self.rules, rewritten.pinned_urls, filters, url_field="url", target_field="rule_targets"
        )
        candidates = self._create_retriever(filters).fetch_candidates(query, ranking, window)
        # Words can share a stem, so a truncated expansion has fewer than MAX_PREFIX_EXPANSIONS terms.
        if any(len(scored.term.index_terms) > MAX_PREFIX_EXPANSIONS / 2 for scored in rewritten.scored_terms):
            candidates.notes.append(PREFIX_NOTE)
        return candidates

    def retrieve_similar(
        self, url: str, filters: list[Node], ranking: RankingParams, window: Window
    ) -> tuple[Candidates, int]:
        """Return the pages that best match the highest-weighted terms of the page at `url`, and that page's doc_id."""
        reference = self._fetch_document(url, "content", *METADATA_FIELDS)
        terms = " ".join(reference["content"]).replace("|", " ").split()
        weights = self._compute_page_weights(terms)
        page_filters = [translate_filters(filters), {"bool": {"must_not": {"term": {"id": reference["id"]}}}}]
        condition = build_all_of([{"terms": {"content": list(weights)}}, *page_filters])
        query = build_cosine_query(condition, weights)
        candidates = self._create_retriever(page_filters).fetch_candidates(query, ranking, window, reference)
        if len(set(terms)) > MAX_SIMILARITY_TERMS:
            candidates.notes.append(SIMILAR_NOTE)
        return candidates, candidates.page_ids.index(reference["id"])

    def retrieve_all(self) -> Candidates:
        """Return a sample of SAMPLE_SIZE pages."""
        retriever = self._create_retriever([])
        # Ids are hashes, so the lowest ones are a uniform sample.
        documents = retriever.fetch_documents(MATCH_ALL, METADATA_FIELDS, SAMPLE_SIZE, sort=["id"])
        candidates = OpenSearchCandidates(retriever, documents)
        if self.summary.page_count > SAMPLE_SIZE:
            candidates.notes.append(SAMPLE_NOTE)
        return candidates

    def get_page(self, url: str) -> Page:
        """Return the metadata of the page at `url`."""
        return unpack_field(self._fetch_document(url, "page")["page"], Page)

    def get_stored_page(self, url: str) -> StoredPage:
        """Return the page at `url` with its body, text and links."""
        document = self._fetch_document(url, "id", "text", "links")
        content = unpack_field(document["text"], Content)
        body = read_page_body(self._store, content.page)
        incoming, incoming_count = self._fetch_top_pages(build_incoming_links_query(document["id"]))
        outgoing, outgoing_count = self._fetch_top_pages(build_outgoing_links_query(document))
        return StoredPage(content.page, body, content.sections, incoming, outgoing, (incoming_count, outgoing_count))

    def resolve_links(self, source: str, links: Sequence[str]) -> dict[str, str]:
        """Map each of `links`, found in the source labeled `source`, to its target page's URL, if that is visible."""
        link_keys = [(link, compute_id(key)) for link, key in list_link_keys(source, links[:MAX_RESOLVED_LINKS])]
        query = {"terms": {"link_keys": [key for _, key in link_keys]}}
        response = self.client.search({"query": query, "size": MAX_RESULT_WINDOW, "_source": ["url", "link_keys"]})
        urls_by_key: dict[str, str] = {}
        for document in get_hit_sources(response):
            urls_by_key.update(dict.fromkeys(document["link_keys"], document["url"]))
        return {link: urls_by_key[key] for link, key in link_keys if key in urls_by_key}

    def _create_retriever(self, filters: list[Json]) -> Retriever:
        return Retriever(
            self.client, self._tables, self.summary, self.rules, self._state.duplicate_group_count, filters
        )

    def _compute_query_weights(self, rewritten: RewrittenQuery) -> dict[str, float]:
        """Return the weights for `build_cosine_query` of the terms of `rewritten`."""
        weights: dict[str, float] = {}
        for scored in rewritten.scored_terms[:MAX_SCORED_TERMS]:
            idf = compute_idf(self._tables.statistics.page_count, scored.document_frequency or 1)
            weight = float(compute_sublinear_tf(np.array(scored.query_frequency)) * idf**2)
            weights.update(dict.fromkeys(scored.term.index_terms[:MAX_COSINE_EXPANSIONS], weight))
        return weights

    def _compute_page_weights(self, terms: list[str]) -> dict[str, float]:
        """Return the weights for `build_cosine_query` of the top terms of a page whose text is `terms`."""
        statistics = self._tables.statistics
        distinct_terms, term_frequencies = np.unique(terms, return_counts=True)
        document_frequencies = statistics.get_document_frequencies(hash_texts(distinct_terms))
        idfs = compute_idf(statistics.page_count, document_frequencies)
        # A term that occurs in no other page cannot find one.
        weights = compute_sublinear_tf(term_frequencies) * idfs * (document_frequencies > 1)
        top_indices = np.argsort(-weights)[:MAX_SIMILARITY_TERMS]
        return {str(distinct_terms[index]): float(weights[index] * idfs[index]) for index in top_indices}

    def _fetch_document(self, url: str, *fields: str) -> Json:
        """Return the `fields` of the visible page that has `url` as its URL or as its numbered URL."""
        query = build_any_of([{"term": {"url": url}}, {"term": {"tags": make_url_tag(url)}}])
        body = {"query": query, "size": 1, "_source": list(fields)}
        documents = get_hit_sources(self.client.search(body, allow_partial_search_results="false"))
        if not documents:
            raise NotFoundError(UNKNOWN_URL_MESSAGE)
        return documents[0]

    def _fetch_top_pages(self, query: Json) -> tuple[list[Page], int]:
        """Return the MAX_LISTED_LINKS pages of highest PageRank that match `query`, and the number of all matches."""
        response = self.client.search(
            {
                "query": query,
                "size": MAX_LISTED_LINKS,
                "sort": SORT_BY_PAGERANK,
                "_source": ["page"],
                "track_total_hits": True,
            }
        )
        pages = [unpack_field(document["page"], Page) for document in get_hit_sources(response)]
        return pages, response["hits"]["total"]["value"]

    def _apply_rules(self) -> None:
        if not self.rules.hide:
            return
        hidden_query = build_wildcard_query("rule_targets", self.rules.hide)
        self.client = self.client.with_exclusion(hidden_query)
        body = {"query": hidden_query, "sort": ["id"], "size": _BATCH_SIZE, "_source": False}
        hidden_ids = [hit["_id"] for hit in self.client.iter_hits(self.client.index_name, body)]
        if hidden_ids:
            self.summary = summarize_visible_pages(
                self.summary,
                dict(self._iter_value_counts("source")),
                self._tables.count_visible_links(hidden_ids),
                self._iter_facet_counts(),
            )

    def _iter_facet_counts(self) -> Iterator[tuple[tuple[str, str], int]]:
        for key, page_count in self._iter_value_counts("facets"):
            name, _, value = key.partition("\n")
            yield (name, value), page_count

    def _iter_value_counts(self, field: str) -> Iterator[tuple[str, int]]:
        """Yield each value of the keyword field `field`, with the number of visible pages that have it."""
        composite: Json = {"size": _BATCH_SIZE, "sources": [{"value": {"terms": {"field": field}}}]}
        while True:
            result = self.client.run_aggregation(MATCH_ALL, {"composite": composite})
            for bucket in result["buckets"]:
                yield bucket["key"]["value"], bucket["doc_count"]
            if len(result["buckets"]) < _BATCH_SIZE:
                return
            composite["after"] = result["after_key"]
