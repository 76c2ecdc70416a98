"""The OpenSearch client authenticates, verifies TLS and the version, and fails over between nodes."""

import ssl
import subprocess
import time
from base64 import b64encode

import pytest

from tests.support.collection import Collection
from tests.support.in_process_cli import invoke_command
from tests.support.opensearch_nodes import request_json, start_opensearch_nodes
from tests.support.opensearch_proxy import JSON_HEADERS, forward_request, read_request_body
from tests.support.requirements import find_program
from tests.support.servers import Website, find_free_port, wait_until


def test_credentials_are_sent_and_never_printed(website, monkeypatch):
    website.fallback = lambda request: (401, {}, f"no: {request.headers['Authorization']}")
    monkeypatch.setenv("MICROGOOGLE_OPENSEARCH_USER", "reader")
    monkeypatch.setenv("MICROGOOGLE_OPENSEARCH_PASSWORD", "hunter2")
    result = invoke_command("search", "x", "--index", f"{website.url}/pages")
    token = b64encode(b"reader:hunter2").decode()
    assert website.requests[0].headers["Authorization"] == f"Basic {token}"
    assert "refused the credentials" in result.stderr
    assert token not in result.stderr
    assert "hunter2" not in result.stderr


def test_credentials_in_index_url_are_rejected_and_not_echoed(website):
    result = invoke_command("search", "x", "--index", website.url.replace("//", "//reader:hunter2@") + "/pages")
    assert result.returncode == 2
    assert "hunter2" not in result.stderr


@pytest.mark.slow
def test_tls_certificate_is_verified(tmp_path, monkeypatch):
    key_path = tmp_path / "key.pem"
    certificate_path = tmp_path / "certificate.pem"
    openssl_arguments = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split()
    command = [find_program("openssl"), *openssl_arguments, "-keyout", key_path, "-out", certificate_path]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate_path, key_path)
    site = Website()
    site.server.socket = context.wrap_socket(site.server.socket, server_side=True)

    with site:
        arguments = ("search", "x", "--index", site.url.replace("http", "https") + "/pages")
        assert "TLS certificate" in invoke_command(*arguments).stderr
        assert site.paths == []
        monkeypatch.setenv("MICROGOOGLE_OPENSEARCH_CA", str(certificate_path))
        assert "there is no index" in invoke_command(*arguments).stderr


def test_unsupported_version_is_reported_in_one_line(website, tmp_path):
    website.pages = {"/": (200, JSON_HEADERS, '{"version": {"number": "2.11.1"}}')}
    for arguments in (("search", "x"), ("index", tmp_path)):
        result = invoke_command(*arguments, "--index", f"{website.url}/pages")
        assert result.returncode == 1
        assert result.stderr.count("\n") == 1
        assert "needs 2.13 or later" in result.stderr


@pytest.mark.slow
def test_unreachable_cluster_gives_503(tmp_path):
    collection = Collection(tmp_path, f"http://127.0.0.1:{find_free_port()}/pages")
    for path in ("/search?q=x", "/api/search?q=x", "/healthz"):
        assert "cluster is not available" in collection.get(path, 503).text


def test_search_fails_over_when_node_stops_responding(
    opensearch, website, remote_collection, index_url, tmp_path, monkeypatch
):
    def respond_after_timeout(request):
        time.sleep(5)
        return ""

    remote_collection.index_records({"1": "word"})
    for module in ("client", "store", "provisioning"):
        monkeypatch.setattr(f"indexer.backends.opensearch.{module}.REQUEST_TIMEOUT_SECONDS", 1)
    proxy_host = website.url.removeprefix("http://")
    two_node_collection = Collection(tmp_path, index_url.replace("//", f"//{proxy_host},"))
    website.fallback = lambda request: forward_request(opensearch, request, read_request_body(request))
    assert two_node_collection.search_urls("word") == ["1"]
    assert website.requests

    website.fallback = respond_after_timeout
    for _ in range(6):
        assert two_node_collection.search_urls("word") == ["1"]


@pytest.mark.usefixtures("opensearch")  # Skips the test if OpenSearch is not installed.
def test_search_continues_when_node_is_killed(tmp_path):
    with start_opensearch_nodes(2) as ((first_url, _), (second_url, second_process)):

        def are_shards_balanced():
            shards = request_json(f"{first_url}/_cat/shards?format=json")
            locations = [(shard["index"], shard["node"]) for shard in shards]
            are_all_started = all(shard["state"] == "STARTED" for shard in shards)
            return are_all_started and locations.count(("unreplicated", "node1")) == 2

        hosts = f"{second_url},{first_url.removeprefix('http://')}"
        records = {str(number): f"word {number}" for number in range(60)}
        replicated_collection = Collection(tmp_path, f"{hosts}/replicated").index_records(records)
        unreplicated_collection = Collection(tmp_path, f"{hosts}/unreplicated").index_records(records)
        settings = {
            "auto_expand_replicas": "false",
            "number_of_replicas": 0,
            "routing.allocation.total_shards_per_node": 2,
        }
        request_json(f"{first_url}/unreplicated/_settings", settings, "PUT")
        wait_until(are_shards_balanced, timeout=120)

        second_process.kill()
        for _ in range(20):  # The searches span the time in which the cluster detects the failure.
            response = replicated_collection.search("word")
            assert response["total"] == 60
            assert response["partial"] is False
            time.sleep(0.1)
        response = unreplicated_collection.search("word")
        assert response["partial"]
        assert 0 < response["total"] < 60
        assert "partial" in unreplicated_collection.get("/search", q="word").text
