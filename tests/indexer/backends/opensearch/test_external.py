"""An OpenSearch index that another program wrote can be searched, and is never modified."""

import pytest

from app import create_app
from indexer.errors import MicroGoogleError
from tests.support.factories import make_random_text
from tests.support.opensearch_nodes import request_json

FIELD_MAPPING = "url=link,title=meta.heading,text=body"
WORDS_BY_THEME = {"pups": "beach colony tide", "stamps": "wax letter brass"}


def count_index_operations(index_url):
    return request_json(f"{index_url}/_stats/indexing")["_all"]["primaries"]["indexing"]["index_total"]


def test_external_index_is_searchable_and_never_written(remote_collection, index_url):
    for number, (theme, words) in enumerate(list(WORDS_BY_THEME.items()) * 5):
        document = {
            "link": f"https://a.test/{theme}/{number}",
            "meta": {"heading": make_random_text(number, 1)},
            "body": [f"The seal {theme} by the {words}.", make_random_text(number + 20, 2)],
        }
        request_json(f"{index_url}/_doc?refresh=true", document)
    initial_operation_count = count_index_operations(index_url)
    assert "--fields" in remote_collection.get("/api/search", 503, q="seal").json["error"]

    remote_collection.client = create_app({"INDEX": index_url, "FIELDS": FIELD_MAPPING}).test_client()
    response = remote_collection.search("seal")
    hit_themes = [hit["url"].split("/")[3] for hit in response["hits"]]
    cluster_themes = [{hit_themes[hit_index] for hit_index in cluster["hits"]} for cluster in response["clusters"]]
    assert sorted(map(list, cluster_themes)) == [["pups"], ["stamps"]]
    expected_counts = {'"seal pups"': 5, "seal -wax": 5, "sta*": 5, "seal site:a.test/pups": 5, "nothing": 0}
    assert {query: len(remote_collection.search_urls(query)) for query in expected_counts} == expected_counts
    assert "/pups/" in remote_collection.get("/api/similar", url="https://a.test/pups/0").json["hits"][0]["url"]
    assert "colony" in remote_collection.get("/cached", url="https://a.test/pups/0").text
    for path in ("/", "/search?q=seal&rank=cosine&explain=true", "/compare?q=seal", "/status"):
        remote_collection.get(path)
    assert "pagerank" in remote_collection.get("/api/search", 400, q="seal", rank="pagerank").json["error"]
    assert "type" in remote_collection.get("/api/search", 400, q="seal type:pdf").json["error"]

    with pytest.raises(MicroGoogleError, match="never writes"):
        remote_collection.index_files({"a.txt": "a"})
    assert count_index_operations(index_url) == initial_operation_count
    assert list(request_json(f"{index_url}*")) == [index_url.rpartition("/")[2]]
