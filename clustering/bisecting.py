"""Bisecting k-means: one cluster at a time is split in two."""

import numpy as np

from clustering.base import Array, ClusteringParams, Partition
from clustering.kmeans import cluster_kmeans
from clustering.metrics import ClusterMetrics


def cluster_bisecting(
    similarity: Array, n_clusters: int, params: ClusteringParams, rng: np.random.Generator
) -> Partition:
    """Split clusters by 2-means until there are `n_clusters`. `similarity` has shape (n_documents, n_documents).

    The `looser` strategy next splits the half with the lower intra-cluster similarity, unless that is a single
    document. Otherwise the largest cluster is split. The result's `n_iter` is the sum over all splits.
    """
    assignments = np.zeros(len(similarity), np.intp)
    looser_cluster = 0
    n_iter = 0
    for new_cluster in range(1, n_clusters):
        cluster_sizes = np.bincount(assignments)
        if params.bisecting_strategy == "looser" and cluster_sizes[looser_cluster] > 1:
            split_cluster = looser_cluster
        else:
            split_cluster = int(cluster_sizes.argmax())
        members = np.flatnonzero(assignments == split_cluster)
        member_similarity = similarity[members][:, members]
        halves = cluster_kmeans(member_similarity, 2, params, rng)
        assignments[members[halves.assignments == 1]] = new_cluster
        intra_similarities = ClusterMetrics.from_similarity(member_similarity, halves).intra_similarities
        looser_cluster = split_cluster if intra_similarities[0] <= intra_similarities[1] else new_cluster
        n_iter += halves.n_iter
    return Partition(assignments, n_clusters, n_iter)
