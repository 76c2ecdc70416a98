"""The views of the JSON API."""

import json
from typing import Any

import msgspec
from flask import Blueprint, Response, request
from werkzeug.exceptions import RequestEntityTooLarge

from app import limits, serializers
from app.models import Results
from app.request_schemas import ClusterRequest, SuggestRequest
from app.web import request_handling
from app.web.state import get_app_state
from indexer.errors import InvalidRequestError
from indexer.search.autocomplete import suggest_completions

blueprint = Blueprint("api", __name__)


def make_json_response(value: object, status: int = 200) -> Response:
    """Return a response with `value` encoded as JSON and the HTTP `status`."""
    return Response(msgspec.json.encode(value), status, content_type="application/json")


def _make_results_response(results: Results) -> Response:
    return make_json_response(serializers.serialize_results(results, get_app_state().url_prefix))


@blueprint.get("/api/search")
def search_pages() -> Response:
    """Return the hits and topics of the query `q`."""
    return _make_results_response(request_handling.run_search(get_app_state()))


@blueprint.get("/api/similar")
def find_similar_pages() -> Response:
    """Return the pages most similar to the page at `url`."""
    return _make_results_response(request_handling.run_search(get_app_state(), similar=True))


@blueprint.get("/api/browse")
def browse_collection() -> Response:
    """Return the topics of the whole collection."""
    return _make_results_response(request_handling.browse_collection(get_app_state(), request.args))


@blueprint.get("/api/compare")
def compare_methods() -> Response:
    """Return the comparison of the clustering methods on the hits of `q`."""
    return make_json_response(request_handling.run_comparison(get_app_state()))


@blueprint.post("/api/cluster")
def cluster_documents() -> Response:
    """Return the topics of the documents in the request body, whose keys override the URL's parameters."""
    state = get_app_state()
    body = state.upload_limiter.read_body(request.stream, request.remote_addr or "")
    # A chunked body has no Content-Length, and werkzeug silently truncates it at MAX_CONTENT_LENGTH.
    if len(body) > limits.MAX_CLUSTER_BODY_BYTES:
        raise RequestEntityTooLarge
    with state.limit_expensive_requests():
        cluster_request = ClusterRequest.from_params(request.args.to_dict() | _parse_json_object(body))
        return make_json_response(request_handling.cluster_documents(state, cluster_request))


def _parse_json_object(body: bytes) -> dict[str, Any]:
    try:
        # Unlike msgspec, json accepts the lone surrogates that JavaScript's slice() can produce.
        value = json.loads(body)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InvalidRequestError("the body must be a JSON object with documents")
    return value


@blueprint.get("/api/suggest")
def get_suggestions() -> Response:
    """Return `[q, completions]`, the format of OpenSearch suggestions."""
    query = SuggestRequest.from_params(request.args).q
    return make_json_response((query, suggest_completions(get_app_state().get_backend(), query)))


@blueprint.post("/api/click")
def record_click() -> Response:
    """Record in the search log, if it is enabled, that a visitor opened a hit of the query `q`."""
    if search_log := get_app_state().search_log:
        search_log.record_event("click", SuggestRequest.from_params(request.args).q)
    return Response(status=204)


@blueprint.get("/api/status")
def get_status() -> Response:
    """Return the index's counts and sources."""
    return make_json_response(request_handling.get_status(get_app_state()))


@blueprint.get("/api/openapi.json")
def get_openapi_specification() -> Response:
    """Return the OpenAPI specification."""
    from app.web.openapi import build_specification

    return make_json_response(build_specification(get_app_state().url_prefix))


@blueprint.get("/healthz")
def check_health() -> Response:
    """Return the page count. The status is 503 if the index cannot be opened."""
    return make_json_response({"status": "ok", "pages": get_app_state().get_backend().summary.page_count})
