"""The backend that searches one generation of a local index. Every matching page is a candidate."""

import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from indexer.analysis.analyzer import get_analyzer
from indexer.analysis.fields import iter_facet_values, make_url_tag
from indexer.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    hash_texts,
    look_up_values,
    search_sorted,
    sort_unique_values,
)
from indexer.backends.base_backend import (
    PAGERANK_CACHE_SIZE,
    UNKNOWN_URL_MESSAGE,
    BaseBackend,
    list_link_keys,
    read_page_body,
)
from indexer.backends.local.manifest import Manifest, get_segment_path
from indexer.errors import NotFoundError
from indexer.index.columns import Columns, FacetColumn
from indexer.index.corpus import Corpus
from indexer.index.link_graph import DEFAULT_DAMPING, AdjacencyList, LinkGraph, compute_pagerank
from indexer.index.term_dictionary import SegmentTermDictionary, TermDictionary
from indexer.ingest.store.sqlite import open_store
from indexer.models import Page
from indexer.search.backend import (
    MAX_BASE_SET_NEIGHBORS,
    MAX_LISTED_LINKS,
    Candidates,
    LinkedCandidates,
    LinkResolver,
    RankingParams,
    RewrittenQuery,
    StoredPage,
    TermLookup,
    Window,
)
from indexer.search.matcher import evaluate_condition
from indexer.search.query import And, Node, QueryTerm
from indexer.search.ranking.scores import select_top_k
from indexer.search.rules import summarize_visible_pages
from indexer.sequences import MappedSequence


class LocalBackend(BaseBackend, TermLookup, LinkResolver):
    """A `Backend` over the memory-mapped files of the directory `generation_path`."""

    max_exported_hits = sys.maxsize

    def __init__(self, generation_path: Path, manifest: Manifest, store_path: Path) -> None:
        super().__init__()
        self.generation_path = generation_path
        self.summary = manifest.summary
        self.analyzer = get_analyzer(self.summary.language, *self.summary.other_languages)
        self._store_path = store_path
        self._segment_paths = [get_segment_path(generation_path, name) for name in manifest.segments]

        self.corpus = Corpus.load(generation_path, self._segment_paths)
        self.columns = Columns.load(generation_path / "columns")
        self.term_dictionary = TermDictionary.load(generation_path / "term_dictionary")
        self.link_graph = LinkGraph.load(generation_path / "link_graph")
        # The cache must not refer to `self`. A reference cycle would keep the files of a replaced generation mapped.
        self.get_pageranks = lru_cache(PAGERANK_CACHE_SIZE)(partial(_compute_pageranks, self.link_graph))

        # Both have shape (page_count,), and are set by the rules.
        self.is_visible = np.ones(self.corpus.page_count, bool)
        self.rule_weights: FloatArray | None = None

    def retrieve(self, rewritten: RewrittenQuery, ranking: RankingParams, window: Window) -> Candidates:
        """Return every page that matches `rewritten` or is pinned, ignoring `ranking` and `window`."""
        filter_mask = self._evaluate_filters(rewritten.query.filters)
        match_mask = evaluate_condition(self.corpus, rewritten.condition)
        for url in rewritten.pinned_urls:
            with suppress(NotFoundError):
                match_mask[self._find_doc_id(url)] = True
        return LocalCandidates(self, np.flatnonzero(match_mask & filter_mask), filter_mask)

    def retrieve_similar(
        self, url: str, filters: list[Node], ranking: RankingParams, window: Window
    ) -> tuple[Candidates, int]:
        """Return every other page that passes `filters`, and the doc_id of the page at `url`."""
        filter_mask = self._evaluate_filters(filters)
        doc_id = self._find_doc_id(url)
        filter_mask[doc_id] = False
        return LocalCandidates(self, np.flatnonzero(filter_mask), filter_mask), doc_id

    def retrieve_all(self) -> Candidates:
        """Return every visible page."""
        return LocalCandidates(self, np.flatnonzero(self.is_visible), self.is_visible)

    def get_page(self, url: str) -> Page:
        """Return the metadata of the page at `url`."""
        return self.corpus.get_page(self._find_doc_id(url))

    def get_stored_page(self, url: str) -> StoredPage:
        """Return the page at `url` with its body, text and links."""
        doc_id = self._find_doc_id(url)
        page = self.corpus.get_page(doc_id)
        with open_store(self._store_path) as store:
            body = read_page_body(store, page)
        incoming = self.get_visible_neighbors(self.link_graph.incoming, doc_id)
        outgoing = self.get_visible_neighbors(self.link_graph.outgoing, doc_id)
        return StoredPage(
            page,
            body,
            self.corpus.get_page_sections(doc_id),
            incoming_links=self._list_top_pages(incoming),
            outgoing_links=self._list_top_pages(outgoing),
            link_counts=(len(incoming), len(outgoing)),
        )

    def expand_prefix(self, prefix: str) -> list[str]:
        """Return the sorted terms of the words that start with `prefix`."""
        return sorted(self.analyzer.stem_in_all_languages(self.term_dictionary.find_by_prefix(prefix)))

    def expand_infix(self, infix: str) -> list[str]:
        """Return the sorted terms of the words that contain `infix` at `min_infix_offset` or later."""
        return sorted(self.analyzer.stem_in_all_languages(self.term_dictionary.find_by_infix(infix)))

    def get_document_frequencies(self, terms: Sequence[QueryTerm]) -> list[int | None]:
        """Return 0 for each of `terms` that no visible page has, and None for the rest, which the caller counts."""
        return [None if self._has_term(term) else 0 for term in terms]

    def has_match(self, condition: Node) -> bool:
        """Return whether any visible page matches `condition`."""
        return bool((evaluate_condition(self.corpus, condition) & self.is_visible).any())

    def complete_prefix(self, prefix: str, limit: int) -> list[str]:
        """Return up to `limit` words that start with `prefix`, most frequent first."""
        return self.term_dictionary.complete_prefix(prefix, limit)

    def find_spelling_candidates(self, word: str) -> dict[str, int]:
        """Return the words within one or two edits of `word`, each with its document frequency."""
        return self.term_dictionary.find_similar_words(word)

    def resolve_links(self, source: str, links: Sequence[str]) -> dict[str, str]:
        """Map each of `links`, found in the source labeled `source`, to its target page's URL, if that is visible."""
        link_keys = list_link_keys(source, links)
        key_hashes = hash_texts(key for _, key in link_keys)
        doc_ids = look_up_values(self.link_graph.url_hashes, self.link_graph.url_doc_ids, key_hashes, -1)
        urls = {}
        for (link, _), doc_id in zip(link_keys, doc_ids.tolist(), strict=True):
            if doc_id >= 0 and self.is_visible[doc_id]:
                urls[link] = self.corpus.get_page(doc_id).url
        return urls

    def get_visible_neighbors(self, links: AdjacencyList, doc_id: int) -> IntArray:
        """Return the doc_ids of the visible pages that are adjacent to `doc_id` in `links`."""
        neighbors = links[doc_id]
        return neighbors[self.is_visible[neighbors]]

    def select_by_pagerank(self, doc_ids: IntArray, limit: int, damping: float = DEFAULT_DAMPING) -> IntArray:
        """Return the top `limit` of `doc_ids` by PageRank for `damping`, in descending order."""
        return doc_ids[select_top_k(doc_ids, self.get_pageranks(damping)[doc_ids], limit)]

    def _list_top_pages(self, doc_ids: IntArray) -> list[Page]:
        top_doc_ids = self.select_by_pagerank(doc_ids, MAX_LISTED_LINKS)
        return [self.corpus.get_page(doc_id) for doc_id in top_doc_ids.tolist()]

    def _evaluate_filters(self, filters: Sequence[Node]) -> BoolArray:
        """Return a new mask, of shape (page_count,), of the visible pages that pass all `filters`."""
        return evaluate_condition(self.corpus, And(tuple(filters))) & self.is_visible

    def _has_term(self, term: QueryTerm) -> bool:
        # The vocabulary is the faster test, but it includes the terms of hidden pages.
        if not self.rules.hide:
            _, found_mask = search_sorted(self.corpus.lookups.vocabulary, hash_texts(term.index_terms))
            if found_mask.any():
                return True
        return self.has_match(replace(term, in_title=False))

    def _find_doc_id(self, url: str) -> int:
        """Return the doc_id of the visible page that has `url` as its URL, or else as its numbered URL."""
        corpus = self.corpus
        doc_id = bisect_left(range(corpus.page_count), url, key=lambda doc_id: corpus.get_page(doc_id).url)
        if doc_id < corpus.page_count and corpus.get_page(doc_id).url == url and self.is_visible[doc_id]:
            return doc_id
        tagged_doc_ids, _ = corpus.lookups.tags.get_postings(hash_texts([make_url_tag(url)]))
        for tagged_doc_id in tagged_doc_ids.tolist():
            if self.is_visible[tagged_doc_id]:
                return int(tagged_doc_id)
        raise NotFoundError(UNKNOWN_URL_MESSAGE)

    def _apply_rules(self) -> None:
        rules = self.rules
        pages = MappedSequence(self.corpus.get_page, range(self.corpus.page_count))
        if rules.weights:
            self.rule_weights = np.fromiter(map(rules.compute_weight, pages), float, len(pages))
        if rules.hide:
            self.is_visible = ~np.fromiter((rules.is_hidden(page.rule_targets) for page in pages), bool, len(pages))
        if not self.is_visible.all():
            self._remove_hidden_pages(pages)

    def _remove_hidden_pages(self, pages: Sequence[Page]) -> None:
        """Remove the hidden pages from the structures that a search does not filter by `is_visible`."""
        self.summary = summarize_visible_pages(
            self.summary,
            Counter(page.source for page in compress(pages, self.is_visible)),
            self.link_graph.outgoing.count_links(self.is_visible),
            self._iter_visible_facet_counts(pages),
        )
        self.columns = replace(self.columns, facets=FacetColumn.from_pages(pages, self.summary.facets))
        self.term_dictionary = self.term_dictionary.subtract(self._count_hidden_words())
        if embeddings := self.corpus.embeddings:
            visible_section_ids = np.flatnonzero(self.is_visible[self.corpus.section_doc_ids])
            self.corpus = copy(self.corpus)
            self.corpus.embeddings = embeddings.restrict_to_sections(visible_section_ids)

    def _iter_visible_facet_counts(self, pages: Sequence[Page]) -> Iterator[tuple[tuple[str, str], int]]:
        for page in compress(pages, self.is_visible):
            for facet_value in iter_facet_values(page):
                yield facet_value, 1

    def _count_hidden_words(self) -> Counter[bytes]:
        """Return the number of hidden pages that contain each word."""
        word_counts = Counter[bytes]()
        for path, doc_ids in zip(self._segment_paths, self.corpus.iter_segment_doc_id_ranges(), strict=True):
            is_hidden = ~self.is_visible[doc_ids]
            if is_hidden.any():
                dictionary = SegmentTermDictionary.load(path / "term_dictionary")
                word_counts.update(dict(dictionary.iter_masked_word_frequencies(is_hidden)))
        return word_counts


class LocalCandidates(LinkedCandidates):
    """Candidates whose doc_ids are those of the backend's corpus."""

    def __init__(self, backend: LocalBackend, doc_ids: IntArray, filter_mask: BoolArray) -> None:
        """Wrap `doc_ids`. `filter_mask`, of shape (page_count,), marks the visible pages that pass the filters."""
        self.doc_ids = doc_ids
        self.columns = backend.columns
        self.rule_weights = backend.rule_weights
        self._backend = backend
        self._filter_mask = filter_mask

    def filter_doc_ids(self, doc_ids: IntArray) -> IntArray:
        """Return those of `doc_ids` that are visible and pass the query's filters."""
        return doc_ids[self._filter_mask[doc_ids]]

    def load_corpus(self, doc_ids: IntArray) -> tuple[Corpus, IntArray]:
        """Return the corpus of the whole collection, and `doc_ids` unchanged."""
        return self._backend.corpus, doc_ids

    def get_duplicate_urls(self, doc_id: int) -> list[str]:
        """Return the URLs of the duplicates of page `doc_id` that pass the query's filters."""
        group_ids = self.columns.duplicate_group_ids
        members = np.flatnonzero((group_ids == group_ids[doc_id]) & self._filter_mask)
        return [self._backend.corpus.get_page(member).url for member in members.tolist() if member != doc_id]

    def get_pageranks(self, damping: float) -> FloatArray:
        """Return the PageRank of each page for `damping`, of shape (page_count,)."""
        return self._backend.get_pageranks(damping)

    def build_base_set(self, root_doc_ids: IntArray, damping: float) -> tuple[LinkedCandidates, csr_array]:
        """Return the HITS base set of `root_doc_ids`, and its adjacency matrix, of shape (set_size, set_size)."""
        backend = self._backend
        graph = backend.link_graph
        members = [root_doc_ids]
        for doc_id in root_doc_ids.tolist():
            for links in (graph.incoming, graph.outgoing):
                neighbors = backend.get_visible_neighbors(links, doc_id)
                members.append(backend.select_by_pagerank(neighbors, MAX_BASE_SET_NEIGHBORS, damping))
        doc_ids = self.filter_doc_ids(sort_unique_values(np.concatenate(members)))
        return LocalCandidates(backend, doc_ids, self._filter_mask), graph.outgoing.matrix[doc_ids][:, doc_ids]


def _compute_pageranks(graph: LinkGraph, damping: float) -> FloatArray:
    """Return the PageRanks for `damping`, of shape (page_count,). The index stores those for the default."""
    if damping == DEFAULT_DAMPING:
        return graph.pageranks
    return compute_pagerank(graph.outgoing.matrix, damping)
