"""The interface between the query pipeline and a backend, and the types that it uses.

Every backend implements `Backend` and returns `Candidates`. `TermLookup`, `LinkResolver` and `LinkedCandidates` are
optional capabilities, which callers detect with `isinstance`. An external OpenSearch index has none of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from scipy.sparse import csr_array

from indexer.analysis.analyzer import Analyzer
from indexer.arrays import FloatArray, IntArray
from indexer.index.columns import Columns
from indexer.index.corpus import Corpus
from indexer.ingest.summary import Summary
from indexer.models import Page, Section
from indexer.search.query import Node, Query, QueryTerm
from indexer.search.rules import Rules

MAX_LISTED_LINKS = 200  # in each direction, in a StoredPage
MAX_BASE_SET_NEIGHBORS = 50  # of each root page, in each direction


@dataclass(frozen=True, slots=True)
class RankingParams:
    """The ranking options of one request."""

    name: str = "vector"  # the ranker: vector, cosine, pagerank, authorities or hubs
    pagerank_weight: float = 0.2  # the fraction of a blended score that comes from PageRank
    damping: float = 0.85  # PageRank's damping factor
    root_set_size: int = 10  # the number of top hits from which HITS builds its base set
    use_semantic: bool = True  # whether embeddings contribute to scores and candidates
    sort: Literal["relevance", "newest", "oldest"] = "relevance"


class Window(NamedTuple):
    """The requested slice of the ranked list: `size` hits from the zero-based rank `start`."""

    start: int
    size: int


class ScoredTerm(NamedTuple):
    """A query term that contributes to the score."""

    term: QueryTerm
    query_position: int  # of its first occurrence in the query
    query_frequency: int  # the number of its occurrences in the query
    document_frequency: int | None  # in the collection, or None to count it in the candidates' corpus


class RewrittenQuery(NamedTuple):
    """A query whose terms are expanded to the terms of the index."""

    query: Query
    condition: Node  # what a page must match, in addition to `query.filters`
    scored_terms: list[ScoredTerm]  # distinct
    unknown_words: list[str]  # the query's words that occur in no page
    pinned_urls: tuple[str, ...] = ()  # pages that are candidates even if they do not match `condition`


class FacetCounts(NamedTuple):
    """The number of hits, in total and for each filter value. A group of duplicates counts once."""

    hit_count: int
    roots: dict[str, int]
    directories: dict[str, int]
    kinds: dict[str, int]
    fields: dict[str, int]  # keyed by the facet's name, a newline and its value


class Candidates(Protocol):
    """The pages that a backend retrieved for one search.

    A doc_id here indexes `columns` and the other per-page arrays, and doc_ids are in ascending order of URL.
    `load_corpus` maps them to the doc_ids of a corpus.
    """

    doc_ids: IntArray  # shape (candidate_count,), sorted
    columns: Columns
    # The counts over all matching pages, if the candidates are only a subset of those.
    facet_counts: FacetCounts | None = None
    # The number of hits that rank before the window and were not retrieved.
    skipped_count: int = 0
    # Scores by doc_id, from a backend whose matching the pipeline cannot reproduce.
    backend_scores: FloatArray | None = None
    # Score multipliers by doc_id, if the rules set any.
    rule_weights: FloatArray | None = None

    def get_notes(self) -> list[str]:
        """Return notes for the visitor on how these results may differ from exact ones."""
        return []

    def is_partial(self) -> bool:
        """Return whether part of the index failed to respond, so that matching pages may be missing."""
        return False

    def filter_doc_ids(self, doc_ids: IntArray) -> IntArray:
        """Return those of the corpus's `doc_ids` that pass the query's filters, and so may become candidates.

        Only a backend whose candidate doc_ids are the same as its corpus's doc_ids may return any.
        """
        return doc_ids[:0]

    def load_corpus(self, doc_ids: IntArray) -> tuple[Corpus, IntArray]:
        """Return a corpus that contains the pages `doc_ids`, and their doc_ids in that corpus, in the same order."""

    def get_duplicate_urls(self, doc_id: int) -> list[str]:
        """Return the URLs of the duplicates of page `doc_id` that pass the query's filters."""


@runtime_checkable
class LinkedCandidates(Candidates, Protocol):
    """Optional capability: candidates from an index that has a link graph."""

    def get_pageranks(self, damping: float) -> FloatArray:
        """Return the PageRank of each page for the damping factor `damping`, indexed by doc_id."""

    def build_base_set(self, root_doc_ids: IntArray, damping: float) -> tuple["LinkedCandidates", csr_array]:
        """Return the HITS base set of `root_doc_ids`, and its adjacency matrix, of shape (base_count, base_count).

        The base set is the root pages and their neighbors of highest PageRank.
        """


class StoredPage(NamedTuple):
    """A page with its original bytes, its text and its links."""

    page: Page
    body: bytes
    sections: list[Section]
    incoming_links: list[Page]  # at most MAX_LISTED_LINKS, by descending PageRank
    outgoing_links: list[Page]  # with the same limit and order
    link_counts: tuple[int, int]  # the total numbers of incoming and outgoing links

    @property
    def text(self) -> str:
        """The text of all sections, concatenated."""
        return "".join([section.text for section in self.sections]).rstrip()


class Backend(Protocol):
    """An immutable snapshot of a collection. A method that takes a URL raises NotFoundError if no page has it."""

    summary: Summary
    analyzer: Analyzer
    rules: Rules
    max_exported_hits: int

    def with_rules(self, rules: Rules) -> "Backend":
        """Return a view of the same collection in which no method returns a page that `rules` hide."""

    def retrieve(self, rewritten: RewrittenQuery, ranking: RankingParams, window: Window) -> Candidates:
        """Return the pages that match `rewritten`: all of them, or at least those that `ranking` puts in `window`."""

    def retrieve_similar(
        self, url: str, filters: list[Node], ranking: RankingParams, window: Window
    ) -> tuple[Candidates, int]:
        """Return the pages that pass `filters` and may be similar to the page at `url`, and that page's doc_id.

        `load_corpus` accepts that doc_id, although it is not among the candidates' `doc_ids`.
        """

    def retrieve_all(self) -> Candidates:
        """Return every page, or a sample of the collection where that would be slow."""

    def get_page(self, url: str) -> Page:
        """Return the metadata of the page at `url`."""

    def get_stored_page(self, url: str) -> StoredPage:
        """Return the page at `url` with its body, text and links."""


@runtime_checkable
class TermLookup(Protocol):
    """Optional capability: a backend whose index holds the terms and filter terms of MicroGoogle's analyzer."""

    def expand_prefix(self, prefix: str) -> list[str]:
        """Return the terms of the words that start with `prefix`. Matching on stems would miss `universit*`."""

    def expand_infix(self, infix: str) -> list[str]:
        """Return the terms of the words that contain `infix` after their first few letters."""

    def get_document_frequencies(self, terms: Sequence[QueryTerm]) -> list[int | None]:
        """Return the document frequency of each of `terms`, or of its variants if no page has the term itself.

        None stands for a nonzero frequency that the caller can count in the candidates' corpus.
        """

    def has_match(self, condition: Node) -> bool:
        """Return whether any page matches `condition`."""

    def complete_prefix(self, prefix: str, limit: int) -> list[str]:
        """Return up to `limit` words that start with `prefix`, most frequent first."""

    def find_spelling_candidates(self, word: str) -> dict[str, int]:
        """Return the words within one or two edits of `word`, each with its document frequency."""


@runtime_checkable
class LinkResolver(Protocol):
    """Optional capability: a backend that can resolve a link to its target page."""

    def resolve_links(self, source: str, links: Sequence[str]) -> dict[str, str]:
        """Map each of `links`, found in the source labeled `source`, to its target page's URL, if that is indexed."""


def has_known_match(backend: Backend, condition: Node) -> bool:
    """Return whether some page is known to match `condition`. Without `TermLookup`, none is."""
    return isinstance(backend, TermLookup) and backend.has_match(condition)


def resolve_known_links(backend: Backend, source: str, links: Sequence[str]) -> dict[str, str]:
    """Return the result of `LinkResolver.resolve_links`, or no links if `backend` lacks that capability."""
    return backend.resolve_links(source, links) if isinstance(backend, LinkResolver) else {}
