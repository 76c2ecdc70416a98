"""The response bodies of the JSON API. docs/searching.md describes their keys.

/api/openapi.json is generated from these classes and includes their names and docstrings.
"""

from typing import NotRequired

from typing_extensions import TypedDict


class Error(TypedDict):
    """The body of a 4xx or 5xx response."""

    error: str


class ScorePart(TypedDict):
    """One additive component of a hit's score. `tf` and `idf` are set only for a query term."""

    name: str
    share: float
    tf: int | None
    idf: float | None


class SectionLink(TypedDict):
    """A link to a matching section of a hit."""

    heading: str
    link: str


class Hit(TypedDict):
    """One ranked page. `snippet` is None unless the hit is displayed."""

    url: str
    title: str
    short_title: str
    score: float
    cosine: float
    pagerank: float
    snippet: str | None
    duplicates: list[str]
    link: str
    section: str | None
    sections: list[SectionLink]
    by_meaning: bool
    pinned: bool
    date: str | None
    fields: dict[str, str]
    explanation: NotRequired[list[ScorePart]]


class Cluster(TypedDict):
    """One topic. `hits` holds indices into the list of hits, and `centroid_similarity` is parallel to it."""

    label: str
    key_terms: list[str]
    other: bool
    size: int
    hits: list[int]
    centroid_similarity: list[float]
    intra_similarity: float
    dissimilarity: float


class Quality(TypedDict):
    """The metrics of a whole clustering."""

    iterations: int
    avg_intra_similarity: float
    avg_inter_similarity: float
    aggregate_dissimilarity: float


class Clusters(TypedDict):
    """The response of /api/cluster."""

    clusters: list[Cluster]
    quality: Quality


class Search(Clusters):
    """The response of /api/search, /api/similar and /api/browse."""

    query: str
    total: int
    took_ms: float
    suggestion: str | None
    corrected: str | None
    alternative: str | None
    hits: list[Hit]
    filters: dict[str, dict[str, int]]
    notes: list[str]
    partial: bool


class Spread(TypedDict):
    """The mean and standard deviation of a metric over several seeds."""

    mean: float
    spread: float


class Trial(TypedDict):
    """One method at one setting, over several seeds."""

    study: str
    method: str
    value: int | str
    intra_similarity: Spread
    inter_similarity: Spread
    aggregate_dissimilarity: Spread
    single_page_clusters: Spread
    stability: float
    took_ms: float


class MethodResult(Clusters):
    """The clusters that one method produces."""

    method: str
    took_ms: float


class Comparison(TypedDict):
    """The response of /api/compare."""

    query: str
    total: int
    top_n: int
    k: int
    seeds: int
    seed: int  # the seed of the runs in `methods`
    notes: list[str]
    took_ms: float
    methods: list[MethodResult]
    trials: list[Trial]


class SourceStatus(TypedDict):
    """One source's page count, its skipped documents by reason, and the error of its last update."""

    name: str
    pages: int
    skipped: dict[str, int]
    failure: str | None


class Status(TypedDict):
    """The response of /api/status."""

    pages: int
    links: int
    language: str
    built: str
    size_bytes: int
    sources: list[SourceStatus]


# The response of /api/suggest: `[query, completions]`, in the OpenSearch Suggestions format.
Suggestions = list[str | list[str]]
