"""Buckshot: agglomerative clustering of a random sample gives k-means its initial centroids."""

import math

import numpy as np

from clustering.agglomerative import cluster_agglomerative
from clustering.base import Array, ClusteringParams, Partition
from clustering.kmeans import UNASSIGNED, run_kmeans, select_best_partition


def compute_sample_size(n_documents: int, n_clusters: int, requested_size: int | None) -> int:
    """Return `requested_size`, by default `max(ceil(sqrt(N)), 2K)`, clipped to between K and N."""
    default_size = max(math.ceil(math.sqrt(n_documents)), 2 * n_clusters)
    return min(n_documents, max(n_clusters, requested_size or default_size))


def count_buckshot_runs(n_documents: int, sample_size: int, n_init: int) -> int:
    """Return `n_init`, or 1 if the sample is all the documents, since every run would then be the same."""
    return n_init if sample_size < n_documents else 1


def cluster_buckshot(
    similarity: Array, n_clusters: int, params: ClusteringParams, rng: np.random.Generator
) -> Partition:
    """Return the best of `params.n_init` runs, each with a new sample.

    `similarity` has shape (n_documents, n_documents).
    """
    n_documents = len(similarity)
    sample_size = compute_sample_size(n_documents, n_clusters, params.sample_size)
    partitions = []
    for _ in range(count_buckshot_runs(n_documents, sample_size, params.n_init)):
        sample = np.sort(rng.permutation(n_documents)[:sample_size])
        initial_assignments = np.full(n_documents, UNASSIGNED)
        initial_assignments[sample] = cluster_agglomerative(similarity[sample][:, sample], n_clusters, params.linkage)
        partitions.append(run_kmeans(similarity, initial_assignments, n_clusters, params.update_interval))
    return select_best_partition(similarity, partitions)
