"""The search service, which turns a request into `Results`. The pages, the API and the command line all call it."""

import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from app.models import Facets, PageLayout, Results
from app.request_schemas import BrowseRequest, HitsRequest, SearchRequest, SimilarRequest
from app.topics.collection_topics import CollectionTopicsCache
from app.topics.drilldown import DrillDown, Grouper, group_and_drill_down
from app.topics.features import TopicContext, build_document_set
from app.topics.grouping import Grouping, check_clustering_cost, group_documents, make_clustering_params
from clustering.cost import compute_clustering_work
from indexer.analysis.fields import make_value_tag, normalize_field_name
from indexer.index.link_graph import DEFAULT_DAMPING
from indexer.search.as_you_type import CompletedQuery, complete_last_word
from indexer.search.backend import Backend, RankingParams, Window, has_known_match
from indexer.search.facets import build_facet_lists
from indexer.search.highlighter import Highlighter
from indexer.search.hit_features import HitSet
from indexer.search.hits import Hits
from indexer.search.interpretation import has_field, interpret_query
from indexer.search.parser import BUILT_IN_FILTERS, build_filter
from indexer.search.pipeline import PreparedSearch, list_all_pages
from indexer.search.query import And, FilterTerm, Node, Query
from indexer.search.ranking.rankers import RANKERS
from indexer.search.snippets import Snippet, build_snippet
from indexer.search.spellcheck import correct_spelling, strip_quoted_values

MAX_RECOUNTED_FACET_VALUES = 12  # of each facet, under a ranker that uses a base set
UNKNOWN_FILTER_FIELD_NOTE = "No page here has a field called {}."

_FACETS_WITH_DEDICATED_PARAMETER = ("site", "type")  # any other facet is filtered through `filter`


class SearchOutcome(NamedTuple):
    """The hits of a request, after spelling correction."""

    hits: Hits
    prepared_search: PreparedSearch  # the search that produced `hits`
    suggested_query: str | None = None
    corrected_query: str | None = None


def search(
    backend: Backend,
    request: SearchRequest | SimilarRequest,
    window: Window | None = None,
    *,
    include_facets: bool = True,
) -> Results:
    """Rank the hits of `request`, group them into topics, and build the snippets of those that are displayed.

    `window` overrides the paging of `request`. Without `include_facets`, the results have no facets.
    """
    start_time = time.perf_counter()
    outcome = find_hits(backend, request, window or get_window(request))
    hits = outcome.hits
    field_notes = _list_unknown_field_notes(backend, request)
    facets = count_facets(request, outcome) if include_facets else {}
    reference_page = backend.get_page(request.url) if isinstance(request, SimilarRequest) else None

    highlighter = build_highlighter(backend, hits)
    if request.is_flat_list:
        drilldown = DrillDown(hits)
    else:
        context = build_topic_context(backend, hits)
        drilldown = group_and_drill_down(request, hits, highlighter, context, _make_grouper(request))
    layout = PageLayout.from_drilldown(request, drilldown)
    snippets = build_snippets(drilldown.hits.take(layout.displayed_indices), highlighter)
    return Results(
        request=request,
        drilldown=drilldown,
        layout=layout,
        highlighter=highlighter,
        snippets=snippets,
        notes=[*hits.notes, *field_notes, *drilldown.notes],
        took_ms=get_elapsed_ms(start_time),
        facets=facets,
        suggested_query=outcome.suggested_query,
        corrected_query=outcome.corrected_query,
        reference_page=reference_page,
    )


def browse(backend: Backend, request: BrowseRequest, topics_cache: CollectionTopicsCache) -> Results:
    """Return the whole collection's pages, grouped into topics."""
    start_time = time.perf_counter()
    hits_request = HitsRequest(**request.model_dump(), order="centroid")
    hits = list_all_pages(backend)
    highlighter = build_highlighter(backend, hits)
    grouper = partial(topics_cache.get_grouping, (backend.summary.built_at, backend.rules))
    drilldown = group_and_drill_down(hits_request, hits, highlighter, build_topic_context(backend, hits), grouper)
    layout = PageLayout.from_drilldown(hits_request, drilldown)
    snippets = build_snippets(drilldown.hits.take(layout.displayed_indices), highlighter)
    notes = [*hits.notes, *drilldown.notes]
    return Results(hits_request, drilldown, layout, highlighter, snippets, notes, get_elapsed_ms(start_time))


def find_hits(backend: Backend, request: SearchRequest | SimilarRequest, window: Window) -> SearchOutcome:
    """Return the hits of `request` in `window`. If a term is misspelled, the query is corrected and run again."""
    filters = _build_filters(backend, request)
    ranking = build_ranking_params(request)
    if isinstance(request, SimilarRequest):
        prepared = PreparedSearch.from_url(backend, request.url, ranking)
        return SearchOutcome(prepared.run(window, filters), prepared)

    query = _build_query(backend, request, request.q)
    prepared = PreparedSearch.from_query(backend, query, ranking)
    hits = prepared.run(window, filters)
    has_no_hits = hits.total_count == 0
    correction = correct_spelling(backend, request.q, prepared.rewritten.unknown_words, has_no_hits=has_no_hits)
    corrected_text = correction.confident_query
    if not corrected_text and has_no_hits:
        corrected_text = strip_quoted_values(request.q, query)

    # A query that has a pinned page is never corrected.
    if request.correct and corrected_text and not backend.rules.get_pinned_urls(query, backend.analyzer):
        corrected_search = PreparedSearch.from_query(backend, _build_query(backend, request, corrected_text), ranking)
        corrected_hits = corrected_search.run(window, filters)
        if corrected_hits.total_count > 0:
            return SearchOutcome(corrected_hits, corrected_search, correction.suggested_query, corrected_text)
    return SearchOutcome(hits, prepared, correction.suggested_query)


def count_facets(request: HitsRequest, outcome: SearchOutcome) -> Facets:
    """Return the number of hits that each facet value would leave, if it were added to `request` as a filter."""
    facet_lists = build_facet_lists(outcome.hits.count_facets())
    prepared = outcome.prepared_search
    if not prepared.ranker.uses_base_set:
        return facet_lists

    # A filter changes the root set, and so the base set, which must be built again for each value.
    facets: dict[str, dict[str, int | None]] = {}
    for name, counts in facet_lists.items():
        facets[name] = dict.fromkeys(counts)
        for value in list(counts)[:MAX_RECOUNTED_FACET_VALUES]:
            filters = _build_filters(prepared.backend, _add_facet_filter(request, name, value))
            facets[name][value] = prepared.count_hits(filters)
    return facets


def build_ranking_params(request: HitsRequest) -> RankingParams:
    """Return the ranking parameters of `request`.

    Its `damping` changes the order only under a ranker that takes it, though each hit's reported PageRank uses it.
    """
    damping = request.damping if "damping" in RANKERS[request.rank].parameters else DEFAULT_DAMPING
    return RankingParams(
        name=request.rank,
        pagerank_weight=request.weight,
        damping=damping,
        root_set_size=request.root,
        use_semantic=request.meaning,
        sort=request.sort,
    )


def get_window(request: HitsRequest) -> Window:
    """Return the part of the ranked list that `request` needs: one page of a flat list, or the hits to cluster."""
    if request.is_flat_list:
        return Window((request.page - 1) * request.per_page, request.per_page)
    return Window(0, request.top_n)


def build_topic_context(backend: Backend, hits: Hits) -> TopicContext:
    """Return the query terms and site names that must neither group `hits` nor label a topic."""
    scored_terms = [matches.term for matches in hits.matches.term_matches]
    return TopicContext.from_query(
        backend.analyzer, backend.summary.site_names, hits.matches.query.terms, scored_terms, backend.rules
    )


def build_highlighter(backend: Backend, hits: Hits) -> Highlighter:
    """Return a highlighter for the terms, phrases and synonyms that matched `hits`."""
    terms = [matches.term for matches in hits.matches.term_matches]
    phrases = hits.matches.query.get_highlighted_phrases()
    for term in terms:
        phrases += term.synonym_phrases
    return Highlighter(terms, backend.analyzer, phrases)


def build_snippets(hits: Hits, highlighter: Highlighter) -> dict[int, Snippet]:
    """Return the snippet of each of `hits`, by doc_id."""
    return {
        doc_id: build_snippet(hits.texts, doc_id, section_ids[0], highlighter)
        for doc_id, section_ids in zip(hits.doc_ids.tolist(), hits.find_best_sections(), strict=True)
    }


def get_elapsed_ms(start_time: float) -> float:
    """Return the milliseconds since `start_time`, a value of `time.perf_counter`."""
    return (time.perf_counter() - start_time) * 1000


def _build_query(backend: Backend, request: SearchRequest, text: str) -> Query:
    """Parse `text` with the options of `request`."""
    completed = complete_last_word(backend, text) if request.prefix else CompletedQuery(text)
    query = interpret_query(backend, completed.text, operators=request.operators)
    query = replace(query, completion_terms=completed.completion_terms)
    if completed.semantic_text and query.condition is None:
        query = replace(query, text=completed.semantic_text)
    if request.has_field_filters and not text.strip():
        query = replace(query, condition=And(()))  # matches every page, so the filters alone decide
    return query


def _build_filters(backend: Backend, request: HitsRequest) -> list[Node]:
    """Return the conditions for the filter parameters of `request`."""
    parameters = {"site": request.site, "type": request.type, "after": request.after, "before": request.before}
    filters = [build_filter(name, value, name) for name, value in parameters.items() if value and value.strip()]
    for field_filter in request.filter:
        name, _, value = field_filter.partition(":")
        field = normalize_field_name(name)
        # Match the field's whole value if any page has it, so that the filter gives the count that its facet showed.
        whole_value = FilterTerm(make_value_tag(name, value))
        if field not in _FACETS_WITH_DEDICATED_PARAMETER and has_known_match(backend, whole_value):
            filters.append(whole_value)
        else:
            filters.append(build_filter(field, value, "filter"))
    return filters


def _add_facet_filter(request: HitsRequest, name: str, value: str) -> HitsRequest:
    """Return `request` as it would be after a click on `value` of the facet `name`."""
    if name in _FACETS_WITH_DEDICATED_PARAMETER:
        return request.model_copy(update={name: value})
    return request.model_copy(update={"filter": (*request.filter, f"{normalize_field_name(name)}:{value}")})


def _list_unknown_field_notes(backend: Backend, request: HitsRequest) -> list[str]:
    """Return a note for each field in `request.filter` that no page has."""
    fields = {normalize_field_name(field_filter.partition(":")[0]) for field_filter in request.filter}
    custom_fields = sorted(fields.difference(BUILT_IN_FILTERS))
    return [UNKNOWN_FILTER_FIELD_NOTE.format(field) for field in custom_fields if not has_field(backend, field)]


def _make_grouper(request: HitsRequest) -> Grouper:
    """Return a grouper with the clustering options of `request`. All its calls share one cost limit."""
    params = make_clustering_params(request)
    grouped_hit_counts = []

    def group_hits(hit_set: HitSet, context: TopicContext, _path: tuple[int, ...]) -> Grouping:
        grouped_hit_counts.append(len(hit_set.doc_ids))
        total_work = sum(compute_clustering_work(hit_count, params) for hit_count in grouped_hit_counts)
        check_clustering_cost(total_work, params, "top_n")
        grouping = group_documents(build_document_set(hit_set, context, params), params)
        if request.order == "centroid":
            grouping.sort_members_by_centroid()
        return grouping

    return group_hits
