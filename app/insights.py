"""Statistics of a search log: the top queries, those with no hits or no clicks, and groups of similar queries."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypedDict

from app.document_clustering import EncoderLoader, cluster_request_documents
from app.request_schemas import ClusterRequest
from app.response_schemas import Cluster
from app.search_log import LogEvent
from indexer.analysis import languages
from indexer.analysis.analyzer import get_analyzer, normalize_text
from indexer.analysis.language_detection import detect_text_language
from indexer.search.query import Query, analyze_terms

MAX_CLUSTERED_QUERIES = 500
MAX_LANGUAGE_SAMPLE_QUERIES = 500


@dataclass(frozen=True)
class QueryGroupingConfig:
    """Thresholds for reporting a cluster of queries as a group.

    Attributes:
        prefix_length: Two words match if their first `prefix_length` characters are equal.
        min_group_size: A group with fewer queries is not reported.
    """

    prefix_length: int = 4
    min_group_size: int = 2


QUERY_GROUPING_CONFIG = QueryGroupingConfig()


class QueryStats(TypedDict):
    """The counts for one query and its equivalent spellings. The keys are also the columns of `insights --csv`."""

    query: str  # the most frequent spelling
    searches: int
    hits: int  # of the most recent search
    clicks: int
    group: str | None  # the label of its QueryGroup


class QueryGroup(TypedDict):
    """A labeled cluster of similar queries, with their total number of searches."""

    label: str
    searches: int
    queries: list[str]


class Insights(TypedDict):
    """The report that `insights --json` prints. Each list is in descending order of search count."""

    searches: int
    top: list[QueryStats]
    no_hits: list[QueryStats]
    no_click: list[QueryStats]
    groups: list[QueryGroup]


def compute_insights(events: Sequence[LogEvent], model_name: str | None, load_encoder: EncoderLoader) -> Insights:
    """Return the report for `events`, which are in time order. Queries are clustered with the model `model_name`."""
    query_stats = _count_queries(events)
    query_stats.sort(key=lambda stats: (-stats["searches"], stats["query"]))
    groups = _group_queries(query_stats[:MAX_CLUSTERED_QUERIES], model_name, load_encoder)
    return {
        "searches": sum(stats["searches"] for stats in query_stats),
        "top": query_stats,
        "no_hits": [stats for stats in query_stats if not stats["hits"]],
        "no_click": [stats for stats in query_stats if stats["hits"] and not stats["clicks"]],
        "groups": sorted(groups, key=lambda group: -group["searches"]),
    }


def _count_queries(events: Sequence[LogEvent]) -> list[QueryStats]:
    """Return the search and click counts of each distinct query, with no group assigned."""
    key_by_query = _compute_query_keys({event.query for event in events})
    searches_by_key: dict[Hashable, list[LogEvent]] = defaultdict(list)
    click_counts: Counter[Hashable] = Counter()
    for event in events:
        key = key_by_query[event.query]
        if event.kind == "click":
            click_counts[key] += 1
        else:
            searches_by_key[key].append(event)

    query_stats = []
    for key, searches in searches_by_key.items():
        spelling, _ = Counter(event.query for event in searches).most_common(1)[0]
        query_stats.append(
            QueryStats(
                query=spelling,
                searches=len(searches),
                hits=searches[-1].hit_count,
                clicks=click_counts[key],
                group=None,
            )
        )
    return query_stats


def _compute_query_keys(queries: set[str]) -> dict[str, Hashable]:
    """Map each query to a key that is equal for queries that differ only in inflection or stop words."""
    sample = " ".join(sorted(queries)[:MAX_LANGUAGE_SAMPLE_QUERIES])
    analyzer = get_analyzer(detect_text_language(sample) or languages.DEFAULT_LANGUAGE)
    key_by_query: dict[str, Hashable] = {}
    for query in queries:
        scoring_terms = Query(analyze_terms(query, analyzer)).get_scoring_terms()
        index_terms = tuple(term.index_terms for term in scoring_terms.values())
        key_by_query[query] = index_terms or query
    return key_by_query


def _group_queries(
    query_stats: list[QueryStats], model_name: str | None, load_encoder: EncoderLoader
) -> list[QueryGroup]:
    """Cluster the queries and return the groups. Sets `group` in each member of `query_stats` that is in one."""
    request = ClusterRequest.from_params({"documents": [{"title": stats["query"]} for stats in query_stats]})
    clusters = cluster_request_documents(request, model_name, load_encoder)["clusters"]
    if len(clusters) <= 1:
        return []
    groups = []
    for cluster in clusters:
        if cluster["other"]:
            continue
        members = _select_members(cluster, query_stats)
        if len(members) < QUERY_GROUPING_CONFIG.min_group_size:
            continue
        for member in members:
            member["group"] = cluster["label"]
        search_count = sum(member["searches"] for member in members)
        queries = [member["query"] for member in members]
        groups.append(QueryGroup(label=cluster["label"], searches=search_count, queries=queries))
    return groups


def _select_members(cluster: Cluster, query_stats: list[QueryStats]) -> list[QueryStats]:
    """Return the queries of `cluster` that share a word with its label or key terms.

    A query of one or two words can be assigned to a cluster by chance.
    """
    label_prefixes = _get_word_prefixes(" ".join([cluster["label"], *cluster["key_terms"]]))
    candidates = [query_stats[index] for index in cluster["hits"]]
    return [stats for stats in candidates if label_prefixes & _get_word_prefixes(stats["query"])]


def _get_word_prefixes(text: str) -> set[str]:
    return {word[: QUERY_GROUPING_CONFIG.prefix_length] for word in normalize_text(text).split()}
