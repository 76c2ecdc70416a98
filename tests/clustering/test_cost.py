"""The bound on clustering work, against the server's limit."""

import pytest

from app.limits import MAX_CLUSTERING_WORK
from clustering.base import ClusteringParams
from clustering.cost import compute_clustering_work


@pytest.mark.parametrize(
    ("n_documents", "params"),
    [
        (0, ClusteringParams("buckshot")),
        (1000, ClusteringParams("auto", n_clusters=100, n_init=50)),
        (1000, ClusteringParams("kmeans", n_clusters=8, n_init=50)),
        (1000, ClusteringParams("bisecting", n_clusters=100)),
        (1000, ClusteringParams("buckshot", sample_size=1000, linkage="centroid")),
        (5000, ClusteringParams("kmeans", n_clusters=8)),
    ],
)
def test_work_is_within_limit(n_documents, params):
    assert compute_clustering_work(n_documents, params) <= MAX_CLUSTERING_WORK


@pytest.mark.parametrize(
    ("n_documents", "params"),
    [
        (1000, ClusteringParams("kmeans", n_clusters=100, n_init=50)),
        (1000, ClusteringParams("kmeans", n_clusters=100, update_interval=1)),
        (1000, ClusteringParams("bisecting", n_clusters=100, update_interval=1)),
        (1000, ClusteringParams("buckshot", n_init=10, sample_size=999, linkage="centroid")),
        (5000, ClusteringParams("kmeans", n_clusters=2, n_init=50)),
    ],
)
def test_work_exceeds_limit(n_documents, params):
    assert compute_clustering_work(n_documents, params) > MAX_CLUSTERING_WORK
