"""The aggregations that count a search's hits, in total and by filter value. A group of duplicates counts once."""

from indexer.analysis.fields import MAX_FACET_VALUES
from indexer.backends.opensearch.client import Json
from indexer.backends.opensearch.query_builder import escape_regexp
from indexer.search.backend import FacetCounts

_BUILT_IN_FIELDS = ("root", "section", "kind")
_MAX_BUILT_IN_VALUES = 50
_FACET_PREFIX = "field "  # starts the name of each facet's aggregation
# The default and the maximum of `precision_threshold`, below which a cardinality aggregation is accurate.
_DEFAULT_PRECISION = 3000
_MAX_PRECISION = 40_000


def build_facet_aggregations(facets: list[str], duplicate_group_count: int) -> Json:
    """Return the aggregations for the built-in filters and `facets`, given the index's `duplicate_group_count`."""
    # Every bucket allocates memory in proportion to the precision. Too high a value doubles a search's latency.
    precision = min(max(duplicate_group_count, _DEFAULT_PRECISION), _MAX_PRECISION)
    group_count = {"cardinality": {"field": "group", "precision_threshold": precision}}
    duplicates = {"duplicates": {"filter": {"term": {"copied": True}}, "aggs": {"groups": group_count}}}

    aggregations: Json = dict(duplicates)
    for field in _BUILT_IN_FIELDS:
        aggregations[field] = {"terms": {"field": field, "size": _MAX_BUILT_IN_VALUES}, "aggs": duplicates}
    for facet_index, name in enumerate(facets):
        # Twice as many values as are listed, because those that differ only in case are merged later.
        terms = {"field": "facets", "include": f"{escape_regexp(name)}\n.*", "size": 2 * MAX_FACET_VALUES}
        aggregations[f"{_FACET_PREFIX}{facet_index}"] = {"terms": terms, "aggs": duplicates}
    return aggregations


def parse_facet_counts(response: Json) -> FacetCounts:
    """Return the counts in the `response` to a search with `build_facet_aggregations`."""
    aggregations = response["aggregations"]
    field_counts: dict[str, int] = {}
    for name, aggregation in aggregations.items():
        if name.startswith(_FACET_PREFIX):
            field_counts.update(_parse_buckets(aggregation))
    return FacetCounts(
        hit_count=_count_collapsed_hits(response["hits"]["total"]["value"], aggregations["duplicates"]),
        roots=_parse_buckets(aggregations["root"]),
        directories=_parse_buckets(aggregations["section"]),
        kinds=_parse_buckets(aggregations["kind"]),
        fields=field_counts,
    )


def _parse_buckets(aggregation: Json) -> dict[str, int]:
    buckets = aggregation["buckets"]
    return {bucket["key"]: _count_collapsed_hits(bucket["doc_count"], bucket["duplicates"]) for bucket in buckets}


def _count_collapsed_hits(page_count: int, duplicates: Json) -> int:
    """Return `page_count` with the pages that have duplicates replaced by the number of their groups."""
    return int(page_count - duplicates["doc_count"] + duplicates["groups"]["value"])
