"""Creates MicroGoogle's indexes on a cluster, and distinguishes them from indexes that it must not write to."""

import os
from enum import Enum, auto

from indexer.backends.opensearch.client import (
    REQUEST_TIMEOUT_SECONDS,
    Json,
    OpenSearchClient,
    RejectedRequestError,
    ResourceNotFoundError,
)
from indexer.errors import IndexUnavailableError, NewerFormatError
from indexer.ingest.store.entries import STORE_FORMAT

_FORMAT_KEY = "microgoogle_format"  # in the `_meta` of an index's mapping
_SHARDS_PER_NODE = 2
_MAX_REPLICAS = 5  # enough for six availability zones


class Ownership(Enum):
    """What an index name on the cluster refers to."""

    MISSING = auto()
    MANAGED = auto()  # an index that MicroGoogle created
    EXTERNAL = auto()  # any other index, or any alias


def get_ownership(client: OpenSearchClient, index_name: str) -> Ownership:
    """Return what `index_name` refers to. Raises NewerFormatError if a newer release has written to it."""
    try:
        response = client.request("GET", f"/{index_name}/_mapping", request_timeout=REQUEST_TIMEOUT_SECONDS)
    except ResourceNotFoundError:
        return Ownership.MISSING
    store_format = response.get(index_name, {}).get("mappings", {}).get("_meta", {}).get(_FORMAT_KEY)
    if not store_format:
        return Ownership.EXTERNAL
    if store_format > STORE_FORMAT:
        raise NewerFormatError("the page store", store_format)
    return Ownership.MANAGED


def write_store_format(client: OpenSearchClient, index_name: str) -> None:
    """Mark `index_name` as having STORE_FORMAT, so that earlier releases refuse to read it."""
    client.request("PUT", f"/{index_name}/_mapping", {"_meta": {_FORMAT_KEY: STORE_FORMAT}})


def create_index(client: OpenSearchClient, index_name: str, mapping: Json, settings: Json) -> None:
    """Create `index_name` unless another host does so first, and wait until its shards have started."""
    mapping = mapping | {"_meta": {_FORMAT_KEY: STORE_FORMAT}}
    settings = settings | {"number_of_shards": _choose_shard_count(client)}
    # A cluster that enforces zone awareness rejects a shard copy count that is not a multiple of its zone count.
    for max_replicas in range(1, _MAX_REPLICAS + 1):
        settings["auto_expand_replicas"] = f"0-{max_replicas}"
        try:
            client.request("PUT", f"/{index_name}", {"mappings": mapping, "settings": settings})
            break
        except IndexUnavailableError as error:
            if get_ownership(client, index_name) is Ownership.MANAGED:
                break
            if not isinstance(error, RejectedRequestError) or max_replicas == _MAX_REPLICAS:
                raise
    client.request(
        "GET", f"/_cluster/health/{index_name}", wait_for_status="yellow", wait_for_no_initializing_shards="true"
    )


def _choose_shard_count(client: OpenSearchClient) -> int | str:
    """Return MICROGOOGLE_OPENSEARCH_SHARDS, which OpenSearch validates, or else _SHARDS_PER_NODE for each data node."""
    if configured_count := os.environ.get("MICROGOOGLE_OPENSEARCH_SHARDS"):
        return configured_count
    node_count: int = client.request("GET", "/_cluster/health")["number_of_data_nodes"]
    return _SHARDS_PER_NODE * node_count
