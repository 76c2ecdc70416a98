"""The JSON API's responses, validation and limits."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app import limits
from app.request_schemas import SearchRequest
from app.service import build_ranking_params
from app.topics.grouping import make_clustering_params
from clustering.base import ClusteringParams
from indexer.index.link_graph import DEFAULT_DAMPING
from indexer.search.backend import RankingParams
from tests.support.factories import make_html, make_random_text
from tests.support.markup import parse_html

TOP_HIT_COUNT = 5
QUERY_FRAGMENTS = [
    *'"()*:-~ \\^[]{}',
    *("AND ", "OR ", "NOT ", "title:", "site:", "type:"),
    *("park", "java ", "图书", "\0", "\u202e"),
]
DOCUMENTS = [
    {"title": "Fig", "text": "fig plum"},
    {"text": "oak elm", "url": "x"},
    {"text": "fig pear"},
    {"text": "oak ash \ud83d"},
]


@pytest.fixture(scope="module")
def search_result(sample):
    """The JSON of a search for 20 hits in three clusters, with two hits displayed in each."""
    return sample.search("parking", top_n=20, display=2, cluster="kmeans", k=3, order="centroid")


def post_cluster_request(collection, body, status=200):
    """Post `body`, a dict or bytes, to /api/cluster, assert that the HTTP status is `status`, and return the JSON."""
    data = body if isinstance(body, bytes) else json.dumps(body)
    response = collection.client.post("/api/cluster", data=data)
    assert response.status_code == status
    return response.json


def test_search_returns_top_n_hits_by_descending_score(search_result):
    scores = [hit["score"] for hit in search_result["hits"]]
    assert len(scores) == 20
    assert search_result["total"] > 20
    assert scores == sorted(scores, reverse=True)


def test_clusters_partition_the_hits(search_result):
    hit_indices = [index for cluster in search_result["clusters"] for index in cluster["hits"]]
    assert sorted(hit_indices) == list(range(20))


def test_only_displayed_hits_have_snippets(search_result):
    expected = set(range(TOP_HIT_COUNT))
    for cluster in search_result["clusters"]:
        remaining_indices = [index for index in cluster["hits"] if index >= TOP_HIT_COUNT]
        expected.update(remaining_indices[:2])

    actual = {index for index, hit in enumerate(search_result["hits"]) if hit["snippet"] is not None}
    assert actual == expected


def test_centroid_similarities_are_sorted_and_average_to_intra_similarity(search_result):
    for cluster in search_result["clusters"]:
        similarities = cluster["centroid_similarity"]
        assert similarities == sorted(similarities, reverse=True)
        assert cluster["intra_similarity"] == pytest.approx(sum(similarities) / cluster["size"], abs=1e-5)


def test_pages_concatenate_to_the_full_ranking(sample):
    paginated_urls = []
    for page_number in range(1, 30):
        paginated_urls.extend(sample.search_urls("campus", page=page_number, per_page=7))
    assert paginated_urls == sample.search_urls("campus")


def test_cluster_none_returns_no_clusters(sample):
    assert sample.search("campus", cluster="none")["clusters"] == []


@pytest.mark.parametrize(
    ("name", "value", "accepted_values"),
    [
        ("k", "0", "auto or a whole number from 1 to 100"),
        ("top_n", "1001", "a whole number from 1 to 1000"),
        ("damping", "1", "a number from 0 to 0.99"),
        ("weight", "nan", "a number from 0 to 1"),
        ("rank", "best", "one of vector, cosine, pagerank, authorities, hubs"),
        ("topic", "1.x", "a topic's number, such as 2 or 2.1"),
        ("operators", "maybe", "true or false"),
        pytest.param("q", "x" * 4001, "text of at most 4,000 characters", id="q-too-long"),
    ],
)
def test_invalid_parameter_error_lists_accepted_values(sample, name, value, accepted_values):
    parameters = {"q": "my words", name: value}

    assert sample.get("/api/search", 400, **parameters).json == {"error": f"{name} must be {accepted_values}"}

    page = parse_html(sample.get("/search", 400, **parameters))
    assert accepted_values in page.select_one(".error").text
    assert page.select_one("[name=q]").attr("value") == parameters["q"]


def test_empty_parameter_takes_its_default(sample):
    assert sample.search("java", k="", top_n="", rank="", topic="")["clusters"] == sample.search("java")["clusters"]


def test_request_defaults_equal_algorithm_defaults():
    request = SearchRequest()
    assert make_clustering_params(request) == ClusteringParams()
    assert build_ranking_params(request) == RankingParams()
    assert request.damping == DEFAULT_DAMPING


@pytest.mark.slow
def test_request_over_the_cost_limit_is_rejected(collection):
    collection.index_records(
        {str(n): f"word {make_random_text(n % 50, 5)} {make_random_text(n + 50, 5)}" for n in range(1000)}
    )

    response = collection.get(
        "/api/search", 400, q="word", top_n=1000, cluster="kmeans", k=100, restarts=50, recompute=1
    )
    assert "lower top_n" in response.json["error"]

    response = collection.get("/api/compare", 400, q="word", top_n=1000, seeds=20)
    assert "seeds" in response.json["error"]

    assert len(collection.search("word", top_n=1000, cluster="bisecting", k=100)["clusters"]) == 100


@pytest.mark.slow
@settings(max_examples=300)
@given(st.one_of(st.text(), st.lists(st.sampled_from(QUERY_FRAGMENTS), max_size=12).map("".join)))
def test_arbitrary_query_returns_200(sample, query):
    sample.get("/search", q=query)
    sample.get("/api/suggest", q=query)
    sample.get("/cached", url="crawl_data/index.html", q=query)


@pytest.mark.parametrize("fragment", ["(", "a* ", '"the of" ', "NOT ", "-(", "x OR ", "title:", "é"])
def test_query_of_maximum_length_returns_200(sample, fragment):
    query = (fragment * 4000)[:3995] + " java"
    assert sample.search(query)["total"] >= 0


def test_cluster_endpoint_groups_all_posted_documents(sample):
    result = post_cluster_request(sample, {"documents": DOCUMENTS, "cluster": "buckshot", "k": 2, "top_n": 1})
    assert sorted(cluster["hits"] for cluster in result["clusters"]) == [[0, 2], [1, 3]]


def test_cluster_endpoint_ignores_lone_surrogate_in_query(sample):
    expected = post_cluster_request(sample, {"documents": DOCUMENTS, "query": "oak"})
    assert post_cluster_request(sample, {"documents": DOCUMENTS, "query": "oak \ud83d"}) == expected


@pytest.mark.parametrize(
    ("body", "expected_message"),
    [
        ({"documents": [{}] * 5001}, "5,000"),
        ({"documents": [{}, {"text": 3}]}, "documents[1]"),
        (b"[", "JSON object"),
    ],
)
def test_cluster_endpoint_rejects_invalid_body(sample, body, expected_message):
    assert expected_message in post_cluster_request(sample, body, 400)["error"]


def test_cluster_endpoint_rejects_oversized_body(sample):
    body = b" " * (limits.MAX_CLUSTER_BODY_BYTES + 1)
    assert "32 MB" in post_cluster_request(sample, body, 413)["error"]


@pytest.mark.slow
def test_compare_runs_each_method_and_averages_over_seeds(sample):
    result = sample.get("/api/compare", q="parking", k=4, seeds=3).json

    assert [entry["method"] for entry in result["methods"]] == ["auto", "kmeans", "buckshot", "bisecting"]
    assert [len(entry["clusters"]) for entry in result["methods"]] == [4, 4, 4, 4]

    k_trials = [trial for trial in result["trials"] if trial["study"] == "k" and trial["method"] == "kmeans"]
    (trial,) = [trial for trial in k_trials if trial["value"] == 6]
    similarities = [
        sample.search("parking", cluster="kmeans", k=6, seed=seed)["quality"]["avg_intra_similarity"]
        for seed in range(3)
    ]
    assert trial["intra_similarity"]["mean"] == pytest.approx(sum(similarities) / 3, abs=1e-5)


@pytest.mark.slow
def test_compare_corrects_a_misspelled_query(sample):
    def get_clusters_by_method(query):
        return [entry["clusters"] for entry in sample.get("/api/compare", q=query, seeds=2).json["methods"]]

    assert sample.search("parkng")["corrected"] == "parking"
    expected = get_clusters_by_method("parking")
    assert expected != []
    assert get_clusters_by_method("parkng") == expected


def test_site_suggestions_respect_preceding_filters(collection):
    collection.index_files({"notes/a.txt": "heron", "pages/b.html": make_html("Egret", "egret")})
    assert "pages" not in collection.get("/api/suggest", q="type:txt site:").text
