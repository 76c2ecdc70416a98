"""The rankers of docs/algorithms.md, on both backends, against worked examples and networkx."""

import networkx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from indexer.index.link_graph import compute_pagerank
from indexer.search.ranking.kleinberg import compute_authorities_and_hubs

UNLINKED_RECORDS = {"A": "fig fig plum", "B": "fig plum pear", "C": "oak elm plum", "D": "oak oak elm pear"}
LINKED_RECORDS = {
    "P": {"text": "web one", "links": ["Q", "R", "R", "P"]},
    "Q": {"text": "web two", "links": ["R"]},
    "R": {"text": "web three"},
    "S": {"text": "web web four", "links": ["R", "nowhere"]},
}


@pytest.fixture(scope="module")
def unlinked_collection(new_collection):
    return new_collection().index_records(UNLINKED_RECORDS)


@pytest.fixture(scope="module")
def linked_collection(new_collection):
    return new_collection().index_records(LINKED_RECORDS)


def get_values_by_url(hits, key):
    return {hit["url"]: hit[key] for hit in hits}


def assert_values(hits, key, **expected_by_url):
    assert get_values_by_url(hits, key) == pytest.approx(expected_by_url, abs=1e-4)


@pytest.mark.parametrize(
    ("query", "expected_cosines"),
    [
        ("fig", {"A": 0.9100, "B": 0.6208}),
        ("plum pear", {"B": 0.7840, "D": 0.3589, "C": 0.2924, "A": 0.2532}),
    ],
)
def test_cosine_scores_match_worked_example(unlinked_collection, query, expected_cosines):
    hits = unlinked_collection.search_hits(query, rank="cosine")
    assert [hit["url"] for hit in hits] == list(expected_cosines)
    assert_values(hits, "score", **expected_cosines)
    assert_values(unlinked_collection.search_hits(query), "cosine", **expected_cosines)


def test_similar_page_scores_match_worked_example(unlinked_collection):
    hits = unlinked_collection.get("/api/similar", url="B").json["hits"]
    assert [hit["url"] for hit in hits] == ["A", "D", "C"]
    assert_values(hits, "score", A=0.7634, D=0.2814, C=0.2292)
    unlinked_collection.get("/api/similar", 404, url="Z")


@pytest.mark.parametrize("method", ["kmeans", "buckshot", "bisecting", "auto"])
def test_cluster_metrics_match_worked_example(unlinked_collection, method):
    response = unlinked_collection.search("plum pear", cluster=method, k=2, restarts=20)
    urls = [hit["url"] for hit in response["hits"]]
    cluster_urls = [sorted(urls[index] for index in cluster["hits"]) for cluster in response["clusters"]]
    assert cluster_urls == [["A", "B"], ["C", "D"]]
    assert response["quality"]["avg_intra_similarity"] == pytest.approx(0.9383, abs=1e-4)
    assert response["quality"]["avg_inter_similarity"] == pytest.approx(0.2014, abs=1e-4)
    assert response["quality"]["aggregate_dissimilarity"] == pytest.approx(0.01525, abs=1e-5)


def test_pagerank_follows_the_damping_parameter(linked_collection):
    assert_values(linked_collection.search_hits("web"), "pagerank", P=0.1447, Q=0.2062, R=0.5044, S=0.1447)
    assert_values(linked_collection.search_hits("web", damping=0.5), "pagerank", P=0.1778, Q=0.2222, R=0.4222, S=0.1778)


def test_pagerank_ranker_blends_normalized_scores(linked_collection):
    text_scores = get_values_by_url(linked_collection.search_hits("web"), "score")
    hits = linked_collection.search_hits("web", rank="pagerank", weight=0.3)
    pageranks = get_values_by_url(hits, "pagerank")
    expected_scores = {
        url: 0.3 * pageranks[url] / pageranks["R"] + 0.7 * text_score / max(text_scores.values())
        for url, text_score in text_scores.items()
    }
    assert_values(hits, "score", **expected_scores)
    assert linked_collection.search_urls("web", rank="pagerank", weight=1) == ["R", "Q", "P", "S"]


def test_authority_and_hub_scores_match_worked_example(linked_collection):
    assert_values(linked_collection.search_hits("web", rank="authorities"), "score", P=0, Q=0.3827, R=0.9239, S=0)
    assert_values(linked_collection.search_hits("web", rank="hubs"), "score", P=0.7071, Q=0.5, R=0, S=0.5)
    assert linked_collection.search_urls("web", rank="hubs") == ["P", "Q", "S", "R"]


def test_base_set_includes_neighbors_of_root_set(linked_collection):
    assert sorted(linked_collection.search_urls("two", rank="authorities")) == ["P", "Q", "R"]


def test_hub_ranker_without_links_adds_note_and_ranks_by_text(unlinked_collection):
    assert "No links" in unlinked_collection.search("plum", rank="hubs")["notes"][0]
    assert unlinked_collection.search_urls("plum", rank="hubs") == unlinked_collection.search_urls("plum")


@pytest.mark.parametrize("site_filter", ["site:/law", "(site:/law OR site:/nowhere)"])
def test_filter_in_query_applies_to_base_set(sample, site_filter):
    urls = sample.search_urls(f"court {site_filter}", rank="hubs")
    assert urls
    assert urls == sample.search_urls("court", site="/law", rank="hubs")


@pytest.mark.parametrize("rank", ["vector", "cosine", "pagerank", "authorities"])
@pytest.mark.parametrize("query", ["web", "web four", "one two three four web", "tw* OR web"])
def test_explanation_sums_to_score(linked_collection, rank, query):
    hits = linked_collection.search_hits(query, rank=rank, explain="true")
    assert len(hits) == 4
    for hit in hits:
        assert sum(component["share"] for component in hit["explanation"]) == pytest.approx(hit["score"], abs=1e-4)


def test_explanation_reports_tf_and_idf(unlinked_collection):
    (component,) = unlinked_collection.search_hits("fig", rank="cosine", explain="true")[0]["explanation"]
    assert component["name"] == "fig"
    assert component["tf"] == 2
    assert component["idf"] == pytest.approx(np.log(3))


def make_graph(node_count, edges):
    graph = networkx.empty_graph(node_count, networkx.DiGraph)
    graph.add_edges_from((source, target) for source, target in edges if source != target)
    return graph


def to_adjacency_matrix(graph):
    return csr_array(networkx.to_numpy_array(graph))


@st.composite
def draw_graph(draw):
    node_count = draw(st.integers(2, 25))
    nodes = st.integers(0, node_count - 1)
    return make_graph(node_count, draw(st.sets(st.tuples(nodes, nodes))))


@given(draw_graph(), st.floats(0, 0.99))
def test_pagerank_agrees_with_networkx(graph, damping):
    expected = list(networkx.pagerank(graph, damping, tol=1e-12, max_iter=10_000).values())
    assert compute_pagerank(to_adjacency_matrix(graph), damping) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("edge_count", [600, 599], ids=["ring", "chain"])
def test_pagerank_converges_on_long_ring_or_chain(edge_count):
    graph = make_graph(600, [(node, (node + 1) % 600) for node in range(edge_count)])
    expected = list(networkx.pagerank(graph, 0.99, tol=1e-13, max_iter=10_000).values())
    assert compute_pagerank(to_adjacency_matrix(graph), 0.99) == pytest.approx(expected, abs=1e-8)


@given(draw_graph())
def test_authorities_and_hubs_agree_with_networkx(graph):
    adjacency = to_adjacency_matrix(graph)
    singular_values = np.linalg.svd(adjacency.toarray())[1]
    if singular_values[0] <= 1.01 * singular_values[1]:
        return  # The result depends on the starting vector.
    authorities, hubs = compute_authorities_and_hubs(adjacency)
    expected_hubs, expected_authorities = networkx.hits(graph, 10_000, 1e-12)
    assert authorities / authorities.sum() == pytest.approx(list(expected_authorities.values()), abs=1e-5)
    assert hubs / hubs.sum() == pytest.approx(list(expected_hubs.values()), abs=1e-5)
