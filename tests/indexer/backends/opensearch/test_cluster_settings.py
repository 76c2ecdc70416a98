"""Indexing works in a cluster with a small request limit, forced zones and segment replication."""

import secrets

import pytest

from indexer.backends.opensearch.client import OpenSearchClient
from tests.support.factories import make_html, make_random_text
from tests.support.opensearch_nodes import OPENSEARCH_PREFIX, request_json, start_opensearch_nodes
from tests.support.requirements import skip_or_fail

NODE_SETTINGS = {
    "http.max_content_length": "300kb",
    "node.attr.zone": "a",
    "cluster.routing.allocation.awareness.attributes": "zone",
    "cluster.routing.allocation.awareness.force.zone.values": ["a", "b", "c"],
    "cluster.indices.replication.strategy": "SEGMENT",
}


@pytest.fixture(scope="module")
def opensearch():
    """The URL of a one-node cluster with NODE_SETTINGS, which replaces the shared cluster in this module."""
    if not OPENSEARCH_PREFIX:
        skip_or_fail("OPENSEARCH_PREFIX does not name a conda prefix with opensearch; see CONTRIBUTING.md")
    with start_opensearch_nodes(settings=NODE_SETTINGS) as ((url, _),):
        yield url


def set_zone_balance(cluster_url, value):
    settings = {"persistent": {"cluster.routing.allocation.awareness.balance": value}}
    request_json(f"{cluster_url}/_cluster/settings", settings, "PUT")


def test_document_over_request_limit_is_skipped_with_reason(remote_collection):
    files = {f"{seed}.html": make_html(f"Page {seed}", f"heron {make_random_text(seed, 400)}") for seed in range(20)}
    files["body.txt"] = secrets.token_urlsafe(400_000)  # Too large to store.
    files["terms.txt"] = make_random_text(99, 12_000)  # Small enough to store, but too large once analyzed.
    remote_collection.index_files(files)
    assert len(remote_collection.search_urls("heron")) == 20
    assert "too large for one OpenSearch request" in remote_collection.explain_status("site/body.txt")
    assert "too large for one OpenSearch request" in remote_collection.explain_status("site/terms.txt")
    assert remote_collection.ingest_stats.added_count == 20
    assert remote_collection.ingest_stats.skipped_counts.total() == 2
    assert remote_collection.index.check() == []


def test_index_is_created_when_three_zones_must_be_balanced(remote_collection, opensearch):
    set_zone_balance(opensearch, True)
    try:
        assert remote_collection.index_files({"a.txt": "heron"}).search_urls("heron") == ["a.txt"]
    finally:
        set_zone_balance(opensearch, None)


def test_build_reads_store_from_primary_shards(remote_collection, monkeypatch):
    """Under segment replication, a replica may lack a new entry, whose body would then be deleted as an orphan."""
    original_request = OpenSearchClient.request
    preferences = set()

    def record_preference(self, method, path, body=None, **parameters):
        if path.endswith("-store/_search"):
            preferences.add(parameters.get("preference"))
        return original_request(self, method, path, body, **parameters)

    monkeypatch.setattr(OpenSearchClient, "request", record_preference)
    remote_collection.index_files({"a.txt": "heron"})
    assert preferences == {"_primary"}
    assert "heron" in remote_collection.get("/cached", url="site/a.txt").text
