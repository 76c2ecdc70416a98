"""The OpenAPI specification, generated from the request and response models."""

from functools import cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from app import response_schemas
from app.request_schemas import (
    BrowseRequest,
    ClusterRequest,
    CompareRequest,
    Request,
    SearchRequest,
    SimilarRequest,
    SuggestRequest,
)

JsonObject = dict[str, Any]


class _Endpoint(NamedTuple):
    path: str
    summary: str
    request_model: type[Request]
    response_model: Any
    method: str = "get"


_ENDPOINTS = (
    _Endpoint("/api/search", "Hits and their topics", SearchRequest, response_schemas.Search),
    _Endpoint("/api/similar", "The pages most like one page", SimilarRequest, response_schemas.Search),
    _Endpoint("/api/browse", "The topics of the whole collection", BrowseRequest, response_schemas.Search),
    _Endpoint("/api/compare", "The clustering methods side by side", CompareRequest, response_schemas.Comparison),
    _Endpoint("/api/suggest", "Completions of a query's last word", SuggestRequest, response_schemas.Suggestions),
    _Endpoint("/api/status", "Counts and sources", Request, response_schemas.Status),
    _Endpoint("/api/cluster", "Topics of your own documents", ClusterRequest, response_schemas.Clusters, "post"),
)
_ERROR_DESCRIPTIONS = {
    "400": "A bad parameter, or settings past a limit",
    "404": "No such page or topic",
    "413": "The body is too large",
    "503": "The index cannot be reached, or the server is busy",
}
_REF_TEMPLATE = "#/components/schemas/{model}"
_ANNOTATION_KEYWORDS = ("title", "description", "default")


@cache
def build_specification(url_prefix: str) -> JsonObject:
    """Return the OpenAPI 3.1 document for a server that is mounted at `url_prefix`."""
    components: JsonObject = {}
    error_content = _wrap_json_content(_generate_schema(response_schemas.Error, components))
    error_responses = {
        status: {"description": description, **error_content} for status, description in _ERROR_DESCRIPTIONS.items()
    }
    error_responses["414"] = {"description": "The URL is longer than the server reads"}

    paths = {}
    for endpoint in _ENDPOINTS:
        response_content = _wrap_json_content(_generate_schema(endpoint.response_model, components))
        operation = {
            "operationId": endpoint.path.rpartition("/")[2],
            "summary": endpoint.summary,
            "responses": {"200": {"description": endpoint.summary, **response_content}, **error_responses},
            **_describe_request(endpoint, components),
        }
        paths[endpoint.path] = {endpoint.method: operation}
    return {
        "openapi": "3.1.0",
        "info": {"title": "MicroGoogle", "version": "1", "description": "An empty value means the default."},
        "servers": [{"url": url_prefix or "/"}],
        "paths": paths,
        "components": {"schemas": components},
    }


def _generate_schema(model: Any, components: JsonObject) -> JsonObject:
    """Return the JSON Schema of `model`, and add the schemas that it references to `components`."""
    schema = TypeAdapter(model).json_schema(ref_template=_REF_TEMPLATE)
    components.update(schema.pop("$defs", {}))
    return schema


def _wrap_json_content(schema: JsonObject) -> JsonObject:
    return {"content": {"application/json": {"schema": schema}}}


def _describe_request(endpoint: _Endpoint, components: JsonObject) -> JsonObject:
    """Return the operation's `requestBody` entry for a POST, or its `parameters` entry for a GET."""
    schema = _generate_schema(endpoint.request_model, components)
    has_body = endpoint.method == "post"
    required_names = schema.get("required", ())
    properties = {
        name: property_schema if name in required_names else _allow_empty_value(property_schema, nullable=has_body)
        for name, property_schema in schema["properties"].items()
    }
    if has_body:
        return {"requestBody": {"required": True, **_wrap_json_content(schema | {"properties": properties})}}
    parameters = [
        {"name": name, "in": "query", "required": name in required_names, "schema": property_schema}
        for name, property_schema in properties.items()
    ]
    return {"parameters": parameters}


def _allow_empty_value(schema: JsonObject, *, nullable: bool) -> JsonObject:
    """Return `schema` extended to accept "", and also null if `nullable`. A query string cannot express null."""
    constraints = {key: value for key, value in schema.items() if key not in _ANNOTATION_KEYWORDS}
    variants = [variant for variant in constraints.get("anyOf", [constraints]) if variant.get("type") != "null"]
    variants.append({"type": "string", "maxLength": 0})
    if nullable:
        variants.append({"type": "null"})
    annotations = {key: schema[key] for key in _ANNOTATION_KEYWORDS if schema.get(key) is not None}
    return annotations | {"anyOf": variants}
