"""Pages are loaded into OpenSearch, and are then searched with the same results as in a local index."""

import json
import secrets
import subprocess
from itertools import product
from operator import itemgetter

import pytest

from app.settings import get_resource_path
from indexer.analysis.tokens import Tokens
from indexer.errors import MicroGoogleError
from indexer.index import INDEX_FORMAT
from tests.support.collection import Collection
from tests.support.factories import make_html, make_links, make_random_text
from tests.support.opensearch_nodes import request_json
from tests.support.opensearch_proxy import JSON_HEADERS, forward_request, read_request_body
from tests.support.servers import COMMAND_TIMEOUT_SECONDS, MICROGOOGLE_COMMAND

REMOVE_ANALYZED_TEXT = "ctx._source.remove('analysed')"


def test_hits_topics_and_labels_match_local_backend(remote_collection, sample):
    remote_collection.update(get_resource_path("crawl_data"))
    get_hit_fields = itemgetter("url", "snippet", "duplicates")
    get_cluster_fields = itemgetter("label", "key_terms", "hits")
    for query, rank in product(("parking", "java", "mercury", "student housing"), ("vector", "cosine")):
        expected = sample.search(query, rank=rank)
        actual = remote_collection.search(query, rank=rank)
        assert list(map(get_hit_fields, actual["hits"])) == list(map(get_hit_fields, expected["hits"]))
        assert list(map(get_cluster_fields, actual["clusters"])) == list(map(get_cluster_fields, expected["clusters"]))
        expected_scores = [hit["score"] for hit in expected["hits"]]
        assert [hit["score"] for hit in actual["hits"]] == pytest.approx(expected_scores, 1e-4)
        assert actual["quality"] == pytest.approx(expected["quality"], abs=1e-4)
        assert actual["total"] == expected["total"]


def test_concurrent_loaders_build_one_link_graph(remote_collection, index_url, tmp_path):
    loaders = []
    for name, linked_name in (("a", "b"), ("b", "c"), ("c", "b")):
        site = Collection(tmp_path / name)
        link = make_links(f"http://{linked_name}.test/0.html")
        for number in range(40):
            title = f"{name}{number}"
            site.write_files({f"{number}.html": make_html(title, f"shared {make_random_text(title, 9)} {link}")})
        arguments = ["index", site.source_directory, "--base-url", f"http://{name}.test", "--index", index_url]
        loaders.append(subprocess.Popen([*MICROGOOGLE_COMMAND, *arguments]))
    assert [loader.wait(COMMAND_TIMEOUT_SECONDS) for loader in loaders] == [0, 0, 0]

    hits = remote_collection.search_hits("shared", rank="pagerank", weight=1)
    status = remote_collection.get("/api/status").json
    assert status["pages"] == 120
    assert status["links"] == 120
    assert len(status["sources"]) == 3
    assert [hit["url"] for hit in hits[:2]] == ["http://b.test/0.html", "http://c.test/0.html"]
    assert sum(hit["pagerank"] for hit in hits) == pytest.approx(1, abs=1e-3)


def test_bulk_requests_retry_429_and_report_rejected_pages(opensearch, website, tmp_path):
    pending_faults = [("request", 429), ("first item", 429), ("first item", 400)]

    def forward_with_faults(request):
        body = read_request_body(request)
        is_page_upload = "_bulk" in request.path and b'"fingerprint"' in body
        if not (pending_faults and is_page_upload):
            return forward_request(opensearch, request, body)
        scope, status = pending_faults.pop(0)
        if scope == "request":
            return status, JSON_HEADERS, '{"error": "busy"}'

        items = [{"index": {"status": status, "error": {"type": "mapper_parsing_exception"}}}]
        _action_line, _document_line, remaining_body = body.split(b"\n", 2)
        if remaining_body:
            _, _, response_body = forward_request(opensearch, request, remaining_body)
            items += json.loads(response_body)["items"]
        return 200, JSON_HEADERS, json.dumps({"errors": True, "items": items})

    website.fallback = forward_with_faults
    collection = Collection(tmp_path, f"{website.url}/test-{secrets.token_hex(4)}")
    collection.write_files({f"{number}.txt": f"word {number}" for number in range(5)})
    with pytest.raises(MicroGoogleError, match=r"refused 1 pages \(mapper_parsing_exception\)"):
        collection.update(collection.source_directory)
    assert len(collection.search_urls("word")) == 4
    collection.update()
    assert len(Collection(tmp_path, collection.location).search_urls("word")) == 5


@pytest.mark.parametrize("index_suffix", ["", "-store"])
def test_write_block_is_reported(remote_collection, index_url, index_suffix):
    remote_collection.index_files({"a.txt": "apple"})
    request_json(f"{index_url}{index_suffix}/_settings", {"index.blocks.write": True}, "PUT")
    with pytest.raises(MicroGoogleError, match="blocked writes"):
        remote_collection.index_files({"b.txt": "birch"})
    assert remote_collection.search_urls("apple") == ["a.txt"]


def test_overlong_url_is_skipped(remote_collection, website):
    website.pages = {"/": "home " + make_links("/" + "x" * 40_000, "/a"), "/a": "page"}
    stats = remote_collection.update(website.url)
    assert stats.added_count == 2
    assert stats.skipped_counts.total() == 1
    assert len(remote_collection.search_urls("home page")) == 2


def test_facet_counts_exclude_duplicates(remote_collection):
    remote_collection.index_files({"a.txt": "apple", "b.txt": "apple", "c.txt": "apple pie"})
    assert remote_collection.search("apple")["filters"]["type"] == {"txt": 2}


def test_search_does_not_tokenize_candidates(remote_collection, monkeypatch):
    remote_collection.index_records({"a": f"heron {make_random_text(1, 500)}", "b": "heron egret"})
    monkeypatch.setattr(Tokens, "from_texts", None)
    assert remote_collection.search_urls('"heron egret"', cluster="none") == ["b"]


def test_hit_without_analyzed_text_is_returned_with_empty_snippet(remote_collection, index_url):
    remote_collection.index_records({"a": "heron", "b": "heron egret"})
    update = {"query": {"term": {"url": "a"}}, "script": REMOVE_ANALYZED_TEXT}
    request_json(f"{index_url}/_update_by_query?refresh=true", update)
    hits = remote_collection.search_hits("heron")
    assert [(hit["url"], hit["snippet"]) for hit in hits] == [("b", "heron egret"), ("a", "")]


def test_new_index_format_resends_every_page(remote_collection, index_url, monkeypatch):
    remote_collection.index_records({"a": "heron"})
    request_json(f"{index_url}/_update_by_query?refresh=true", {"script": REMOVE_ANALYZED_TEXT})
    for module in ("base", "opensearch.documents", "opensearch.index", "opensearch.publisher"):
        monkeypatch.setattr(f"indexer.backends.{module}.INDEX_FORMAT", INDEX_FORMAT + 1)
    assert [hit["snippet"] for hit in remote_collection.search_hits("heron")] == ["heron"]
