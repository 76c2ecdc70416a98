"""The contract of every clustering method, and each method against a naive reference in term space."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.sparse import csr_array

from clustering.agglomerative import cluster_agglomerative
from clustering.api import DocumentSet, cluster_documents
from clustering.base import OTHER, ClusteringParams, Partition
from clustering.bisecting import cluster_bisecting
from clustering.buckshot import compute_sample_size
from clustering.kmeans import run_kmeans
from clustering.labeling.candidates import PhraseTable
from clustering.labeling.filters import LabelContext
from clustering.metrics import ClusterMetrics, compute_adjusted_rand_index
from clustering.similarity import ClusteringFeatures, compute_similarity_matrix

LINKAGES = ("average", "centroid", "single", "complete")
METHOD_VARIANTS = [
    ClusteringParams("auto"),
    ClusteringParams("kmeans"),
    ClusteringParams("kmeans", update_interval=1),
    *(ClusteringParams("buckshot", linkage=linkage_name) for linkage_name in LINKAGES),
    ClusteringParams("buckshot", sample_size=1000, update_interval=3),
    ClusteringParams("bisecting"),
    ClusteringParams("bisecting", bisecting_strategy="largest"),
]
UNASSIGNED = -1
seeds = st.integers(0, 10_000)


def normalize_rows(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def make_random_vectors(seed, n_documents, n_terms=30):
    return normalize_rows(np.random.default_rng(seed).random((n_documents, n_terms)) ** 6)


def make_document_set(vectors):
    """Return documents in which each term of `vectors`, of shape (n_documents, n_terms), is also a phrase."""
    matrix = csr_array(vectors)
    n_documents, n_terms = vectors.shape
    features = ClusteringFeatures(
        matrix, matrix, np.ones(n_documents), np.zeros(n_documents), None, np.zeros(n_documents, bool), None
    )
    phrase_ids, doc_ids = vectors.T.nonzero()
    salience = vectors[doc_ids, phrase_ids]
    phrases = PhraseTable(
        doc_ids,
        phrase_ids,
        salience,
        salience > 0,
        np.ones(n_terms),
        None,
        lambda phrase_id, _: [f"t{phrase_id}"],
        lambda phrase_id: frozenset([f"t{phrase_id}"]),
    )
    return DocumentSet(matrix, features, phrases, LabelContext())


def to_member_sets(assignments):
    return {frozenset(np.flatnonzero(assignments == cluster_id)) for cluster_id in set(assignments)}


def compute_centroids(vectors, assignments, n_clusters):
    means = [vectors[assignments == cluster_id].mean(axis=0) for cluster_id in range(n_clusters)]
    return normalize_rows(np.array(means))


@pytest.mark.parametrize("params", METHOD_VARIANTS, ids=str)
class TestContract:
    @given(seed=seeds, n_documents=st.integers(1, 40), n_clusters=st.integers(1, 12))
    def test_returns_k_clusters_deterministically(self, params, seed, n_documents, n_clusters):
        params = replace(params, n_clusters=n_clusters, random_state=seed)
        partition = cluster_documents(make_document_set(make_random_vectors(seed, n_documents)), params)
        repeated = cluster_documents(make_document_set(make_random_vectors(seed, n_documents)), params)
        assert partition.n_clusters == min(n_clusters, n_documents)
        assert set(partition.assignments) == set(range(partition.n_clusters))
        assert len(partition.assignments) == n_documents
        assert partition.assignments.tolist() == repeated.assignments.tolist()

    @pytest.mark.parametrize("n_clusters", [None, 3])
    @pytest.mark.parametrize(
        "vectors",
        [np.zeros((0, 4)), np.eye(1, 4), normalize_rows(np.ones((9, 4))), np.zeros((9, 4)), np.eye(9, 4), np.eye(9)],
        ids=["none", "one", "identical", "empty", "some empty", "unrelated"],
    )
    def test_degenerate_input_gives_valid_partition_and_finite_metrics(self, params, vectors, n_clusters):
        documents = make_document_set(vectors)
        partition = cluster_documents(documents, replace(params, n_clusters=n_clusters))
        metrics = documents.compute_metrics(partition)
        assert set(partition.assignments) == set(range(partition.n_clusters))
        if n_clusters is not None:
            assert partition.n_clusters == min(n_clusters, len(vectors))
        assert np.isfinite(metrics.average_intra_similarity)
        assert np.isfinite(metrics.average_inter_similarity)
        assert np.isfinite(metrics.aggregate_dissimilarity)

    def test_recovers_well_separated_clusters(self, params):
        expected = np.arange(30) % 3
        vectors = normalize_rows(np.eye(3).repeat(10, axis=1)[expected] + 0.1 * make_random_vectors(0, 30))
        partition = cluster_documents(make_document_set(vectors), replace(params, n_clusters=3, n_init=30))
        assert to_member_sets(partition.assignments) == to_member_sets(expected)


def run_naive_kmeans(vectors, assignments, n_clusters, update_interval):
    """Return `(assignments, n_iter)`."""
    n_iter = 0
    while True:
        n_iter += 1
        move_count = 0
        centroids = compute_centroids(vectors, assignments, n_clusters)
        for doc_id, vector in enumerate(vectors):
            current_cluster = assignments[doc_id]
            best_cluster = (centroids @ vector).argmax()
            is_only_member = current_cluster != UNASSIGNED and (assignments == current_cluster).sum() == 1
            if best_cluster == current_cluster or (update_interval and is_only_member):
                continue
            assignments[doc_id] = best_cluster
            move_count += 1
            if update_interval and move_count % update_interval == 0:
                centroids = compute_centroids(vectors, assignments, n_clusters)
        if move_count == 0:
            return assignments.tolist(), n_iter


@given(seeds, st.integers(2, 5), st.sampled_from([0, 1, 3]))
def test_kmeans_agrees_with_naive_reference(seed, n_clusters, update_interval):
    vectors = make_random_vectors(seed, 40)
    initial_assignments = np.array([*range(n_clusters), *[UNASSIGNED] * (40 - n_clusters)])
    partition = run_kmeans(vectors @ vectors.T, initial_assignments.copy(), n_clusters, update_interval)
    expected_assignments, expected_n_iter = run_naive_kmeans(vectors, initial_assignments, n_clusters, update_interval)
    assert partition.assignments.tolist() == expected_assignments
    assert partition.n_iter == expected_n_iter


def run_naive_hac(vectors, n_clusters, linkage_name):
    def compute_similarity(cluster_pair):
        first, second = (vectors[list(members)] for members in cluster_pair)
        if linkage_name == "centroid":
            return normalize_rows(first.mean(axis=0)) @ normalize_rows(second.mean(axis=0))
        aggregate = {"average": np.mean, "single": np.max, "complete": np.min}[linkage_name]
        return aggregate(first @ second.T)

    clusters = {frozenset([doc_id]) for doc_id in range(len(vectors))}
    while len(clusters) > n_clusters:
        first, second = max(combinations(clusters, 2), key=compute_similarity)
        clusters -= {first, second}
        clusters.add(first | second)
    return clusters


@given(seeds, st.integers(1, 6), st.sampled_from(LINKAGES))
def test_hac_agrees_with_naive_reference_and_scipy(seed, n_clusters, linkage_name):
    vectors = make_random_vectors(seed, 12)
    actual = to_member_sets(cluster_agglomerative(vectors @ vectors.T, n_clusters, linkage_name))
    assert actual == run_naive_hac(vectors, n_clusters, linkage_name)
    if linkage_name != "centroid":
        assert actual == to_member_sets(cut_tree(linkage(vectors, linkage_name, "cosine"), n_clusters).ravel())


@given(seeds, st.integers(2, 5))
def test_metrics_agree_with_naive_reference(seed, n_clusters):
    vectors = make_random_vectors(seed, 30)
    assignments = np.arange(30) % (n_clusters + 1) + OTHER
    centroids = compute_centroids(vectors, assignments, n_clusters)
    member_cosines = [vectors[assignments == cluster_id] @ centroid for cluster_id, centroid in enumerate(centroids)]
    expected_intra = np.mean([cosines.mean() for cosines in member_cosines])
    expected_inter = np.mean([first @ second for first, second in combinations(centroids, 2)])
    expected_dissimilarity = sum(((1 - cosines) ** 2).sum() for cosines in member_cosines)

    partition = Partition(assignments, n_clusters)
    for metrics in (
        ClusterMetrics.from_similarity(vectors @ vectors.T, partition),
        ClusterMetrics.from_vectors(csr_array(vectors), partition),
    ):
        assert metrics.average_intra_similarity == pytest.approx(expected_intra)
        assert metrics.average_inter_similarity == pytest.approx(expected_inter)
        assert metrics.aggregate_dissimilarity == pytest.approx(expected_dissimilarity)


@pytest.mark.parametrize("n_documents", [3, 90, 400])
def test_similarity_matrix_is_exact_for_rare_and_frequent_terms(n_documents):
    rng = np.random.default_rng(n_documents)
    weights = rng.random((n_documents, 500))
    has_term = rng.random((n_documents, 500)) < 1 / np.arange(1, 501) ** 0.8
    vectors = normalize_rows(weights * has_term)
    assert compute_similarity_matrix(csr_array(vectors)) == pytest.approx(vectors @ vectors.T, abs=1e-6)


@pytest.mark.parametrize(("strategy", "unsplit_members"), [("looser", range(8)), ("largest", range(8, 12))])
def test_bisecting_strategy_selects_the_cluster_to_split(strategy, unsplit_members):
    large_tight_cluster = np.tile([1, 0.02, 0, 0], (8, 1)) + 0.01 * make_random_vectors(0, 8, 4)
    small_loose_cluster = [[0, 1, 0.6, 0]] * 2 + [[0, 1, 0, 0.6]] * 2
    vectors = normalize_rows(np.vstack([large_tight_cluster, small_loose_cluster]))
    params = ClusteringParams(bisecting_strategy=strategy, n_init=20)
    partition = cluster_bisecting(vectors @ vectors.T, 3, params, np.random.default_rng(0))
    assert frozenset(unsplit_members) in to_member_sets(partition.assignments)


def test_more_restarts_never_increase_dissimilarity():
    documents = make_document_set(make_random_vectors(2, 80))
    dissimilarities = []
    for n_init in (1, 5, 25):
        partition = cluster_documents(documents, ClusteringParams("kmeans", 6, n_init))
        dissimilarities.append(documents.compute_metrics(partition).aggregate_dissimilarity)
    assert dissimilarities == sorted(dissimilarities, reverse=True)
    assert dissimilarities[-1] < dissimilarities[0]


@pytest.mark.parametrize(
    ("n_documents", "n_clusters", "requested_size", "expected_size"),
    [(100, 3, None, 10), (100, 8, None, 16), (10, 8, None, 10), (100, 8, 2, 8), (100, 3, 999, 100)],
)
def test_buckshot_sample_size_stays_between_k_and_n(n_documents, n_clusters, requested_size, expected_size):
    assert compute_sample_size(n_documents, n_clusters, requested_size) == expected_size


def test_adjusted_rand_index_matches_worked_examples():
    assert compute_adjusted_rand_index(np.array([0, 0, 1, 1]), np.array([1, 1, 0, 0])) == 1
    assert compute_adjusted_rand_index(np.array([0, 0, 1, 2]), np.array([0, 0, 1, 1])) == pytest.approx(4 / 7)
