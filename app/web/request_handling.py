"""Request handling that the views share: parameter parsing, limits on expensive requests, and search logging.

An HTML page and its JSON equivalent call the same function here.
"""

import logging
import os
from collections.abc import Mapping
from contextlib import nullcontext

from app import csv_export, limits, response_schemas, serializers, service
from app.comparison import compare_methods
from app.models import Results
from app.request_schemas import (
    BrowseRequest,
    ClusterRequest,
    CompareRequest,
    HitsRequest,
    SearchRequest,
    SimilarRequest,
)
from app.topics.grouping import make_clustering_params
from app.web.state import AppState
from app.web.urls import get_request_params
from clustering.cost import compute_clustering_work
from indexer.analysis import model_loader
from indexer.analysis.encoder import Encoder
from indexer.errors import IndexUnavailableError, MicroGoogleError, NotFoundError
from indexer.ingest.summary import normalize_model_name
from indexer.search.backend import Backend, StoredPage
from indexer.search.ranking.rankers import RANKERS
from indexer.search.semantic import load_index_encoder

logger = logging.getLogger(__name__)

EXPENSIVE_REQUEST_WORK = 60_000_000  # in the unit of `clustering.cost`; about 30 ms


def run_search(state: AppState, *, similar: bool = False) -> Results:
    """Run the current request as a search, or as a search for similar pages if `similar` is true."""
    search_request = _parse_search_request(similar=similar)
    with state.limit_expensive_requests() if _is_expensive(search_request) else nullcontext():
        results = service.search(state.get_backend(), search_request)
    if state.search_log and isinstance(search_request, SearchRequest) and _is_new_search(search_request):
        hit_count = results.hits.total_count
        state.search_log.record_event("typing" if search_request.prefix else "search", search_request.q, hit_count)
    return results


def _parse_search_request(*, similar: bool) -> SearchRequest | SimilarRequest:
    request_class = SimilarRequest if similar else SearchRequest
    return request_class.from_params(get_request_params())


def _is_expensive(request: HitsRequest) -> bool:
    if RANKERS[request.rank].uses_base_set:  # counting each facet value needs a separate base set
        return True
    if request.is_flat_list:
        return False
    return compute_clustering_work(request.top_n, make_clustering_params(request)) > EXPENSIVE_REQUEST_WORK


def _is_new_search(request: SearchRequest) -> bool:
    """Return whether `request` starts a search, as opposed to refining or paging through a previous one."""
    is_refined = request.topic or request.type or request.has_field_filters or request.sort != "relevance"
    is_other_view = request.page > 1 or request.all or request.explain or request.details
    return not (is_refined or is_other_view)


def run_export(state: AppState, *, similar: bool) -> csv_export.CsvExport:
    """Export the hits of the current request as CSV. With `similar`, export the similar pages."""
    search_request = _parse_search_request(similar=similar)
    with state.limit_expensive_requests():
        return csv_export.export_hits(state.get_backend(), search_request, limits.MAX_EXPORTED_HITS)


def run_comparison(state: AppState) -> response_schemas.Comparison:
    """Compare the clustering methods on the hits of the current request."""
    compare_request = CompareRequest.from_params(get_request_params())
    with state.limit_expensive_requests():
        return compare_methods(state.get_backend(), compare_request)


def browse_collection(state: AppState, params: Mapping[str, str]) -> Results:
    """Return the topics of the whole collection, or the topic that `params` select."""
    return service.browse(state.get_backend(), BrowseRequest.from_params(params), state.topics_cache)


def cluster_documents(state: AppState, cluster_request: ClusterRequest) -> response_schemas.Clusters:
    """Cluster the documents of `cluster_request`, with the index's model if it has one. No index is required."""
    from app.document_clustering import cluster_request_documents

    index_model = None
    model_name = None
    try:
        summary = state.index.get_backend().summary
        index_model = summary.model
        model_name = summary.get_configured_model_name()
    except MicroGoogleError as error:
        logger.debug("clustering without the index's model: %s", error)
    if not model_name:
        model_name = normalize_model_name(os.environ.get("MICROGOOGLE_MODEL"))

    def load_encoder(name: str) -> Encoder | None:
        try:
            if index_model and index_model.name == name:
                return load_index_encoder(index_model)
            return model_loader.load_encoder(name)
        except MicroGoogleError as error:
            logger.debug("cannot load model %r: %s", name, error)
            return None

    rules = state.rules_file.get_rules()
    return cluster_request_documents(cluster_request, model_name, load_encoder, rules, enforce_cost_limit=True)


def load_stored_page(state: AppState, url: str) -> tuple[Backend, StoredPage]:
    """Return the stored page at `url` and the backend that it was read from.

    Raises NotFoundError if the page is not indexed or is marked noarchive.
    """
    while True:
        backend = state.get_backend()
        try:
            if backend.get_page(url).no_archive:
                raise NotFoundError("this page asks that no stored copy of it be shown (noarchive)")
            return backend, backend.get_stored_page(url)
        except IndexUnavailableError:
            # A build that just finished may have deleted this version of the page. If so, retry on the new generation.
            if state.index.get_backend().summary.built_at == backend.summary.built_at:
                raise


def get_status(state: AppState) -> response_schemas.Status:
    """Return the index's status. The sources come from the store, because a failed update builds no index."""
    summary = state.get_backend().summary
    try:
        with state.index.open_for_reading() as store:
            sources = store.list_sources()
    except MicroGoogleError as error:
        logger.debug("cannot list the store's sources: %s", error)
        sources = []
    return serializers.serialize_status(summary, sources)
