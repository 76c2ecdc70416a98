"""The OpenSearch client. Every request goes through it, so that no error message reveals a credential."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from http import HTTPStatus
from typing import Any, NamedTuple

from opensearchpy import OpenSearch, exceptions, helpers

from indexer.errors import IndexUnavailableError, InvalidRequestError, MicroGoogleError, OpenSearchUnavailableError

Json = dict[str, Any]

MIN_VERSION = (2, 13)  # the first that returns the scores of named queries
REQUEST_TIMEOUT_SECONDS = 10  # for each node, in requests that serve a search
BUILD_TIMEOUT_SECONDS = 120  # for all other requests
MAX_BULK_BYTES = 8 * 1024 * 1024
MAX_BULK_ACTIONS = 1000
MAX_BULK_RETRIES = 8

_BULK_INITIAL_BACKOFF_SECONDS = 0.5
_BULK_MAX_BACKOFF_SECONDS = 60
_MAX_CONNECTION_RETRIES = 2
_CONNECTION_POOL_SIZE = 32
# A constant preference routes every search to the same shard copies, which keeps the order of hits stable.
_SEARCH_PREFERENCE = "microgoogle"

_WRITE_BLOCK_ERROR_TYPE = "cluster_block_exception"
_WRITE_BLOCK_REASON = "it has blocked writes to the index (cluster_block_exception); free disk space, or lift the block"
_PUBLIC_MESSAGE = "the OpenSearch cluster is not available just now"
# The groups are the scheme, the comma-separated hosts, the path prefix and the index name.
_LOCATION_PATTERN = re.compile(r"(https?)://([^/?#]+)((?:/[^/?#]+)*?)/([a-z0-9][^/?#A-Z\\*\"<>|,:\s]{0,200})/?")

# opensearch-py logs a traceback for each failed request. This module reports failures as exceptions instead.
logging.getLogger("opensearch").setLevel(logging.CRITICAL)


class ResourceNotFoundError(IndexUnavailableError):
    """HTTP 404: the index or the document does not exist."""


class VersionConflictError(MicroGoogleError):
    """HTTP 409: another writer created or changed the document first."""


class RejectedRequestError(IndexUnavailableError):
    """HTTP 400: the cluster rejected the request."""


class BulkFailure(NamedTuple):
    """One failed action of a bulk request."""

    document_id: str
    http_status: int | None
    cause: str  # the type of the cluster's exception, or else the status

    @property
    def is_too_large(self) -> bool:
        """Whether the action alone exceeds the cluster's limit on a request's size."""
        return self.http_status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE


class OpenSearchClient:
    """A connection pool for `location`, a URL of the form SCHEME://HOST[,HOST...][/PREFIX]/INDEX_NAME."""

    def __init__(self, location: str) -> None:
        if "@" in location:
            raise InvalidRequestError(
                "--index must hold no credentials; set MICROGOOGLE_OPENSEARCH_USER and MICROGOOGLE_OPENSEARCH_PASSWORD"
            )
        match = _LOCATION_PATTERN.fullmatch(location)
        if not match:
            raise InvalidRequestError(
                "--index must be a URL that ends in a lower-case index name, such as http://127.0.0.1:9200/pages"
            )
        scheme, hosts, path_prefix, index_name = match.groups()
        self.index_name = index_name
        self.address = f"{scheme}://{hosts}"
        self._exclusion: Json | None = None

        user = os.environ.get("MICROGOOGLE_OPENSEARCH_USER", "")
        password = os.environ.get("MICROGOOGLE_OPENSEARCH_PASSWORD", "")
        node_urls = [f"{scheme}://{host}{path_prefix}" for host in hosts.split(",")]
        self._client = OpenSearch(
            node_urls,
            http_auth=(user, password) if user else None,
            verify_certs=True,
            ca_certs=os.environ.get("MICROGOOGLE_OPENSEARCH_CA"),
            pool_maxsize=_CONNECTION_POOL_SIZE,
            max_retries=_MAX_CONNECTION_RETRIES,
            # An unresponsive node accepts a request and never responds. After a timeout, the client temporarily
            # marks the node as dead and tries another.
            retry_on_timeout=len(node_urls) > 1,
            timeout=BUILD_TIMEOUT_SECONDS,
        )

    def with_exclusion(self, query: Json) -> "OpenSearchClient":
        """Return a client whose `search` and `multi_search` omit the documents that match `query`."""
        client = copy(self)
        client._exclusion = query
        return client

    def request(self, method: str, path: str, body: Any = None, **params: Any) -> Json:
        """Send one request with the query parameters `params`, and return the response's JSON object."""
        with self._translate_errors():
            response: Json = self._client.transport.perform_request(method, path, params=params, body=body)
            if not isinstance(response, dict):
                raise exceptions.SerializationError
            return response

    def require_version(self) -> None:
        """Raise IndexUnavailableError if the cluster reports a version older than MIN_VERSION."""
        try:
            response = self.request("GET", "/", request_timeout=REQUEST_TIMEOUT_SECONDS)
        except OpenSearchUnavailableError:
            raise
        except IndexUnavailableError:
            return  # a search-only user may not be permitted to read the version
        match = re.match(r"(\d+)\.(\d+)", str(response.get("version", {}).get("number", "")))
        if match and (int(match[1]), int(match[2])) < MIN_VERSION:
            min_version = ".".join(map(str, MIN_VERSION))
            raise IndexUnavailableError(
                f"OpenSearch at {self.address} is version {match[0]}, and MicroGoogle needs {min_version} or later",
                f"the OpenSearch cluster is older than version {min_version}",
            )

    def refresh_index(self, index_name: str) -> None:
        """Make all writes to `index_name` visible to searches."""
        self.request("POST", f"/{index_name}/_refresh")

    def search(self, body: Json, **params: Any) -> Json:
        """Search the index of pages, with the query of `with_exclusion` applied and REQUEST_TIMEOUT_SECONDS."""
        return self.request(
            "POST",
            f"/{self.index_name}/_search",
            self._apply_exclusion(body),
            preference=_SEARCH_PREFERENCE,
            request_timeout=REQUEST_TIMEOUT_SECONDS,
            **params,
        )

    def run_aggregation(self, query: Json, aggregation: Json) -> Json:
        """Run `search` for no hits, and return the result of `aggregation` over the pages that match `query`."""
        response = self.search({"query": query, "size": 0, "aggs": {"result": aggregation}})
        result: Json = response["aggregations"]["result"]
        return result

    def multi_search(self, bodies: list[Json]) -> list[Json]:
        """Run `search` for each of `bodies` in one request. The response to a failed search has the key "error"."""
        lines: list[Json] = []
        for body in bodies:
            lines += [{"preference": _SEARCH_PREFERENCE}, self._apply_exclusion(body)]
        with self._translate_errors():
            response = self._client.msearch(body=lines, index=self.index_name, request_timeout=REQUEST_TIMEOUT_SECONDS)
        return list(response["responses"])

    def scan_index(
        self, index_name: str, query: Json, sort_field: str, fields: list[str], batch_size: int = 1000
    ) -> Iterator[Json]:
        """Refresh `index_name`, and yield every hit for `query` with its `fields`, ordered by the unique `sort_field`.

        This reads the primary shards, because under segment replication a refresh does not wait for the replicas.
        """
        self.refresh_index(index_name)
        body = {"query": query, "sort": [sort_field], "size": batch_size, "_source": fields, "track_total_hits": False}
        yield from self.iter_hits(index_name, body, preference="_primary")

    def iter_hits(self, index_name: str, body: Json, **params: Any) -> Iterator[Json]:
        """Yield every hit of the search `body`, which must sort by a unique field, `body["size"]` hits per request.

        The exclusion does not apply. A failed shard raises an error, because a build must not act on partial results.
        """
        path = f"/{index_name}/_search"
        while True:
            hits = self.request("POST", path, body, allow_partial_search_results="false", **params)["hits"]["hits"]
            yield from hits
            if len(hits) < body["size"]:
                return
            body = body | {"search_after": hits[-1]["sort"]}

    def send_bulk(self, actions: Iterable[Json]) -> list[BulkFailure]:
        """Send `actions` in requests of bounded size, and return those that failed.

        A bulk request succeeds even if its items fail, so each item is checked. Deleting a missing document is not a
        failure. Raises IndexUnavailableError if the cluster has blocked writes.
        """
        failures = []
        with self._translate_errors():
            for operation, result in self._iter_failed_items(actions):
                status = result.get("status")
                if operation == "delete" and status == HTTPStatus.NOT_FOUND:
                    continue
                error = result.get("error")
                cause = error.get("type") if isinstance(error, dict) else status
                failures.append(BulkFailure(result.get("_id", ""), status, str(cause)))
        if any(failure.cause == _WRITE_BLOCK_ERROR_TYPE for failure in failures):
            raise self._build_error(_WRITE_BLOCK_REASON)
        return failures

    def send_bulk_or_raise(self, actions: Iterable[Json]) -> set[str]:
        """Send `actions`, and return the ids of those that were too large. Other failures raise an error."""
        failures = self.send_bulk(actions)
        causes = [failure.cause for failure in failures if not failure.is_too_large]
        if causes:
            raise IndexUnavailableError(
                f"OpenSearch refused {len(causes):,} writes ({causes[0]}); run the command again"
            )
        return {failure.document_id for failure in failures}

    def _apply_exclusion(self, body: Json) -> Json:
        if not self._exclusion or "query" not in body:
            return body
        return body | {"query": {"bool": {"must": body["query"], "must_not": self._exclusion}}}

    def _iter_failed_items(self, actions: Iterable[Json]) -> Iterator[tuple[str, Json]]:
        """Yield the operation and the final result of each of `actions` that fails.

        The actions of a request that gets HTTP 413 are resent one at a time, so that only those fail which are too
        large by themselves.
        """
        for operation, result in self._stream_bulk(actions):
            if result.get("status") != HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                yield operation, result
                continue
            action = {"_op_type": operation, "_index": result["_index"], "_id": result["_id"]}
            data = result.get("data", {})
            action |= data if operation == "update" else {"_source": data}
            yield from self._stream_bulk([action])

    def _stream_bulk(self, actions: Iterable[Json]) -> Iterator[tuple[str, Json]]:
        """Yield the operation and the result of each of `actions` that fails. HTTP 429 is retried with backoff."""
        results = helpers.streaming_bulk(
            self._client,
            actions,
            chunk_size=MAX_BULK_ACTIONS,
            max_chunk_bytes=MAX_BULK_BYTES,
            max_retries=MAX_BULK_RETRIES,
            initial_backoff=_BULK_INITIAL_BACKOFF_SECONDS,  # type: ignore[arg-type]
            max_backoff=_BULK_MAX_BACKOFF_SECONDS,
            raise_on_error=False,
            ignore_status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            yield_ok=False,
        )
        for _, item in results:
            yield from item.items()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Replace opensearch-py's exceptions, whose text can echo a credential, with unchained MicroGoogleErrors."""
        try:
            yield
        except exceptions.NotFoundError:
            message = f"there is no index {self.index_name} at {self.address}"
            raise ResourceNotFoundError(message, "the search index is missing") from None
        except exceptions.ConflictError:
            raise VersionConflictError("another writer changed the index") from None
        except exceptions.SSLError:
            reason = "its TLS certificate could not be verified; MICROGOOGLE_OPENSEARCH_CA names a CA file"
            raise self._build_error(reason) from None
        except exceptions.ConnectionError:
            message = f"OpenSearch at {self.address} cannot be reached"
            raise OpenSearchUnavailableError(message, _PUBLIC_MESSAGE) from None
        except exceptions.TransportError as error:
            is_rejected = error.status_code == HTTPStatus.BAD_REQUEST
            error_class = RejectedRequestError if is_rejected else IndexUnavailableError
            raise self._build_error(_describe_http_error(error), error_class) from None
        except (exceptions.SerializationError, exceptions.ImproperlyConfigured):
            raise self._build_error("its response is not a valid OpenSearch response") from None

    def _build_error(
        self, reason: str, error_class: type[IndexUnavailableError] = IndexUnavailableError
    ) -> IndexUnavailableError:
        return error_class(f"OpenSearch at {self.address}: {reason}", _PUBLIC_MESSAGE)


def is_partial_response(response: Json) -> bool:
    """Return whether a search timed out or some shard failed."""
    shards = response["_shards"]
    return bool(response["timed_out"] or shards["successful"] < shards["total"])


def get_hit_sources(response: Json) -> list[Json]:
    """Return the `_source` of each hit in a search response."""
    return [hit["_source"] for hit in response["hits"]["hits"]]


def _describe_http_error(error: exceptions.TransportError) -> str:
    """Return the reason for an HTTP error, quoting nothing of the response but its status and exception type."""
    status = error.status_code
    error_type = error.error if re.fullmatch(r"[a-z_]+", str(error.error)) else "error"
    if error_type == _WRITE_BLOCK_ERROR_TYPE and status in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        return _WRITE_BLOCK_REASON
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return "it refused the credentials in MICROGOOGLE_OPENSEARCH_USER and MICROGOOGLE_OPENSEARCH_PASSWORD"
    return f"it returned HTTP {status} ({error_type})"
