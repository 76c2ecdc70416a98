"""The validated parameters of each request, shared by the pages, the JSON API and the command line.

Each field's title and description are shown in the search form, in `--help` and in /api/openapi.json. Pydantic also
publishes the name and docstring of a request body's model there, so those two models are described in comments.
"""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from app import limits
from indexer.analysis.languages import SNOWBALL_STEMMERS
from indexer.dates import DATE_FORMAT_HINT, ISO_DATE_PATTERN, normalize_date
from indexer.errors import InvalidRequestError

TOP_HIT_COUNT = 5  # the number of hits that are listed above the topics
LABEL_SEPARATOR = " › "  # joins the labels of nested topics in the `label` parameter

# The values of all other parameters are stripped and lowercased.
_VERBATIM_PARAMETERS = frozenset(("q", "query", "url", "site", "label", "filter"))
# The valid values of the parameters whose JSON Schema is a regular expression.
_PATTERN_DESCRIPTIONS = {
    "topic": "a topic's number, such as 2 or 2.1",
    "filter": f"a field and its value, such as author:Okafor, up to {limits.MAX_FILTERS} times",
    "after": DATE_FORMAT_HINT,
    "before": DATE_FORMAT_HINT,
}


def _define_field(default: Any, title: str, description: str, **constraints: Any) -> Any:
    return Field(default, title=title, description=description, **constraints)


def _validate_date(date: str) -> str:
    """Return `date`, or raise ValueError if it does not exist, like 2019-02-31."""
    if not normalize_date(date):
        raise ValueError(f"no such date: {date!r}")
    return date


def _remove_lone_surrogates(value: Any) -> Any:
    """Remove the unpaired surrogates that JavaScript's `slice()` can leave in a JSON string."""
    return value.encode(errors="ignore").decode() if isinstance(value, str) else value


BoundedCount = Annotated[int, Field(ge=1, le=1000)]
BoundedText = Annotated[str, Field(max_length=limits.MAX_QUERY_LENGTH)]
FieldFilter = Annotated[BoundedText, Field(pattern=r"^[^:\n]+:[^\n]+$")]
Language = Annotated[str, Field(json_schema_extra={"enum": [*sorted(SNOWBALL_STEMMERS)]})]
DateString = Annotated[str, Field(pattern=f"^{ISO_DATE_PATTERN}$"), AfterValidator(_validate_date)]
TopicNumber = Annotated[
    Annotated[str, Field(pattern=r"^[1-9][0-9]{0,2}(\.[1-9][0-9]{0,2}){0,15}$")] | None,
    Field(title="Topic", description="The number of the topic or subtopic to open."),
]
TopicLabel = Annotated[
    BoundedText | None,
    Field(title="Label", description="The label of `topic`, which identifies it if the topic numbers have changed."),
]
SemanticFlag = Annotated[
    bool, Field(title="Meaning", description="Whether the index's sentence model is used, if it has one.")
]


class Request(BaseModel):
    """The base class of the immutable request models."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Self:
        """Validate `params`, in which None or an empty string selects the default.

        Raise InvalidRequestError for the first invalid parameter, with a description of its valid values.
        """
        values = _normalize_params(params)
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            error_path = error.errors()[0]["loc"] or ("the request",)
        name = str(error_path[0])
        if name not in values:
            raise InvalidRequestError.for_parameter(name, "is required")
        if name == "documents" and len(error_path) > 1:
            raise InvalidRequestError(
                f"documents[{error_path[1]}] must be an object whose title, text and url are text"
            )
        raise InvalidRequestError.for_parameter(name, f"must be {describe_valid_values(cls, name)}")


def _normalize_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Drop empty values, lowercase keywords, and split a newline-separated `filter` into a list."""
    values = {}
    for name, value in params.items():
        if value is None or value == "":
            continue
        if isinstance(value, str) and name == "filter":
            value = value.split("\n")
        elif isinstance(value, str) and name not in _VERBATIM_PARAMETERS:
            value = value.strip().lower()
        values[name] = value
    return values


@cache
def get_parameter_schemas(model: type[Request]) -> dict[str, Any]:
    """Return the JSON Schema of each parameter of `model`, by name."""
    properties: dict[str, Any] = model.model_json_schema()["properties"]
    return properties


def describe_valid_values(model: type[Request], name: str) -> str:
    """Return a phrase for the valid values of the parameter `name`, such as "a number from 0 to 1"."""
    if name in _PATTERN_DESCRIPTIONS:
        return _PATTERN_DESCRIPTIONS[name]
    return _describe_schema(get_parameter_schemas(model).get(name, {}))


def _describe_schema(schema: dict[str, Any]) -> str:
    """Return a phrase for the values that the JSON Schema `schema` accepts."""
    if "anyOf" in schema:
        return " or ".join(_describe_schema(option) for option in schema["anyOf"] if option.get("type") != "null")
    if "const" in schema:
        return str(schema["const"])
    if "enum" in schema:
        return f"one of {', '.join(schema['enum'])}"
    if "maximum" in schema:
        number_type = "whole number" if schema["type"] == "integer" else "number"
        return f"a {number_type} from {schema['minimum']:g} to {schema['maximum']:.10g}"
    if "maxItems" in schema:
        return f"a list of at most {schema['maxItems']:,} documents"
    if schema.get("type") == "boolean":
        return "true or false"
    return f"text of at most {schema.get('maxLength', 0):,} characters"


class ClusteringOptions(Request):
    """The clustering method and its parameters."""

    cluster: Literal["auto", "kmeans", "buckshot", "bisecting", "none"] = _define_field(
        "auto", "Method", "How hits are grouped."
    )
    k: Literal["auto"] | Annotated[int, Field(ge=1, le=100)] = _define_field("auto", "K", "The number of clusters.")
    meaning: SemanticFlag = True
    order: Literal["rank", "centroid"] = _define_field("rank", "Order", "The order of hits within a cluster.")
    restarts: int = _define_field(5, "Restarts", "Runs to take the best of.", ge=1, le=50)
    recompute: int = _define_field(
        0, "Recompute", "Moves between centroid updates; 0 updates after each pass.", ge=0, le=1000
    )
    linkage: Literal["average", "centroid", "single", "complete"] = _define_field(
        "average", "Linkage", "Which two clusters HAC merges next."
    )
    sample: BoundedCount | None = _define_field(
        None, "Sample", "Hits that buckshot gives to HAC; by default the larger of √N and 2K."
    )
    split: Literal["looser", "largest"] = _define_field(
        "looser", "Split", "Which cluster bisecting k-means splits next."
    )
    seed: int = _define_field(0, "Seed", "Fixes the random choices.", ge=0, le=2**32 - 1)


class HitsRequest(ClusteringOptions):
    """The ranking, filtering and paging parameters shared by a search and a request for similar pages."""

    rank: Literal["vector", "cosine", "pagerank", "authorities", "hubs"] = _define_field(
        "vector", "Ranking", "How hits are scored."
    )
    weight: float = _define_field(0.2, "Weight W", "PageRank's share of the score.", ge=0, le=1)
    damping: float = _define_field(0.85, "Damping C", "The chance of following a link.", ge=0, le=0.99)
    root: int = _define_field(10, "Root set", "Top hits whose links are followed.", ge=1, le=200)
    top_n: BoundedCount = _define_field(100, "TopN", "Hits to cluster.")
    display: BoundedCount = _define_field(3, "Display", "Hits shown in each cluster.")
    topic: TopicNumber = None
    label: TopicLabel = None
    all: bool = _define_field(
        False, "All", "List every hit, as `cluster=none` does, and keep the method for the next search."
    )
    site: BoundedText | None = _define_field(None, "Site", "Only pages on this host or under this path.")
    type: BoundedText | None = _define_field(
        None, "Type", "Only one kind of file, such as html, pdf, xlsx, eml or record."
    )
    filter: tuple[FieldFilter, ...] = _define_field(
        (), "Filter", "Only pages that have this field value.", max_length=limits.MAX_FILTERS
    )
    after: DateString | None = _define_field(None, "After", "Only pages from the start of this year, month or day.")
    before: DateString | None = _define_field(
        None, "Before", "Only pages from before the start of this year, month or day."
    )
    sort: Literal["relevance", "newest", "oldest"] = _define_field("relevance", "Sort", "Pages with no date come last.")
    page: int = _define_field(1, "Page", "The page number, in a flat list or within one topic.", ge=1, le=1_000_000)
    per_page: BoundedCount = _define_field(10, "Per page", "Hits on each page of a list.")
    details: bool = _define_field(
        False, "Details", "Show each cluster's measures and each hit's similarity to its centroid."
    )
    explain: bool = _define_field(False, "Explain", "Show the components of each displayed hit's score.")

    @property
    def is_flat_list(self) -> bool:
        """Whether the hits are returned as one ranked list, without clustering."""
        return self.all or self.cluster == "none"

    @property
    def has_field_filters(self) -> bool:
        """Whether a field or date filter is set. Such a request is a valid search even with an empty query."""
        return bool(self.filter or self.after or self.before)


class BrowseRequest(Request):
    """A request for the topics of the whole collection."""

    topic: TopicNumber = None
    label: TopicLabel = None
    meaning: SemanticFlag = True
    page: int = _define_field(1, "Page", "The page number within one topic.", ge=1, le=1_000_000)
    per_page: BoundedCount = _define_field(10, "Per page", "The number of hits per page.")


class SearchRequest(HitsRequest):
    """A request for the hits of a query."""

    q: BoundedText = _define_field("", "Query", "The query text.")
    operators: bool = _define_field(True, "Operators", "If false, the whole query is parsed as plain words.")
    correct: bool = _define_field(True, "Correct", "Whether spelling correction is applied to the query.")
    prefix: bool = _define_field(False, "Prefix", "Treat the last word as a prefix, for search-as-you-type.")


class SimilarRequest(HitsRequest):
    """A request for the pages that are most similar to one page."""

    url: BoundedText = _define_field(..., "URL", "The URL of the reference page.", min_length=1)


class CompareRequest(SearchRequest):
    """A request to compare the clustering methods on the hits of a query."""

    seeds: int = _define_field(5, "Seeds", "Runs of each method, from `seed` upwards.", ge=2, le=20)


class PageRequest(Request):
    """A request for the stored copy of one page."""

    url: BoundedText = _define_field(..., "URL", "The URL of an indexed page.", min_length=1)
    q: BoundedText = _define_field("", "Query", "The query whose terms are highlighted.")
    operators: bool = _define_field(True, "Operators", "If false, `q` is parsed as plain words.")
    page: int | None = _define_field(
        None,
        "Page",
        "The part of a long document; by default the first that matches `q`.",
        ge=1,
        le=limits.MAX_CACHED_PARTS,
    )


class SuggestRequest(Request):
    """A request for the completions of a partial query."""

    q: BoundedText = _define_field("", "Query", "The query prefix to complete.")


class OwnDocument(BaseModel):
    """One document of a ClusterRequest."""

    model_config = ConfigDict(defer_build=True)

    title: str | None = None
    text: str | None = None
    url: str | None = None


class ClusterRequest(ClusteringOptions):
    """A request to cluster documents that the caller supplies, with no index."""

    documents: list[OwnDocument] = _define_field(
        ..., "Documents", "The documents to cluster.", max_length=limits.MAX_CLUSTER_DOCUMENTS
    )
    query: Annotated[BoundedText, BeforeValidator(_remove_lone_surrogates)] = _define_field(
        "", "Query", "The query that retrieved the documents. It is not used as a label."
    )
    language: Language | None = _define_field(
        None, "Language", "The language for stemming and stop words; by default it is detected."
    )
