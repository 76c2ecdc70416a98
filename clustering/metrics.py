"""Metrics of cluster quality: cohesion, separation, and the agreement of two partitions."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from clustering.base import EPSILON, Array, Partition, build_membership_matrix


class ClusterMetrics:
    """The metrics of a partition, which all follow from the sum of each cluster's unit vectors.

    Arrays by cluster have `n_clusters + 1` items. The last is for the outliers, so OTHER (-1) is a valid index.
    No average or aggregate includes the outliers.
    """

    def __init__(self, partition: Partition, sum_products: Array, get_document_products: Callable[[], Array]) -> None:
        """Store `sum_products`, the dot products of the sums, of shape (n_clusters + 1, n_clusters + 1).

        `get_document_products` returns the dot product of each sum with each document, of shape
        (n_clusters + 1, n_documents). It is called lazily, since those are more expensive and often unused.
        """
        self.partition = partition
        self._sum_products = sum_products.astype(np.float64)
        self._get_document_products = get_document_products
        self._assignments = _renumber_outliers(partition)
        self._sum_norms = np.sqrt(self._sum_products.diagonal() + EPSILON)

    @classmethod
    def from_similarity(cls, similarity: Array, partition: Partition) -> "ClusterMetrics":
        """Compute the metrics from `similarity`, of shape (n_documents, n_documents)."""
        membership = build_membership_matrix(_renumber_outliers(partition), partition.n_clusters + 1)
        document_products = membership @ similarity
        return cls(partition, document_products @ membership.T, lambda: document_products)

    @classmethod
    def from_vectors(cls, vectors: csr_array, partition: Partition) -> "ClusterMetrics":
        """Compute the metrics from `vectors`, of shape (n_documents, n_terms).

        This takes time linear in the number of documents, where a similarity matrix takes quadratic time.
        """
        compact_vectors = _drop_empty_columns(vectors)  # since the sums are dense
        membership = build_membership_matrix(_renumber_outliers(partition), partition.n_clusters + 1, np.float32)
        sums = compact_vectors.T @ membership.T
        return cls(partition, sums.T @ sums, lambda: (compact_vectors @ sums).T)

    def detach_vectors(self) -> "ClusterMetrics":
        """Return the same metrics with no reference to the documents' vectors, so that they are cheap to cache."""
        document_products = self._get_document_products()
        return ClusterMetrics(self.partition, self._sum_products, lambda: document_products)

    @cached_property
    def centroid_similarities(self) -> Array:
        """Each document's cosine with the centroid of its cluster, of shape (n_documents,)."""
        dot_products = self._get_document_products()[self._assignments, np.arange(len(self._assignments))]
        cosines: Array = np.minimum(dot_products / self._sum_norms[self._assignments], 1)
        return cosines

    @cached_property
    def intra_similarities(self) -> Array:
        """The mean cosine of each cluster's members with its centroid, of shape (n_clusters + 1,)."""
        # For unit vectors, that mean equals the norm of the centroid.
        cluster_sizes = np.bincount(self._assignments, minlength=len(self._sum_norms))
        centroid_norms: Array = np.minimum(np.sqrt(self._sum_products.diagonal()) / np.maximum(cluster_sizes, 1), 1)
        return centroid_norms

    @cached_property
    def dissimilarities(self) -> Array:
        """The sum of `(1 - centroid_similarity) ** 2` over each cluster's members, of shape (n_clusters + 1,)."""
        return np.bincount(self._assignments, (1 - self.centroid_similarities) ** 2, len(self._sum_norms))

    @property
    def average_intra_similarity(self) -> float:
        """The mean of the clusters' intra-cluster similarities."""
        return float(self.intra_similarities[:-1].sum()) / max(self.partition.n_clusters, 1)

    @property
    def average_inter_similarity(self) -> float:
        """The mean cosine over all pairs of centroids, or 0 if there is no pair."""
        if self.partition.n_clusters < 2:
            return 0.0
        cosines = self._sum_products / np.outer(self._sum_norms, self._sum_norms)
        pair_cosines = cosines[np.triu_indices(self.partition.n_clusters, 1)]
        return float(np.clip(pair_cosines.mean(), 0, 1))

    @property
    def aggregate_dissimilarity(self) -> float:
        """The sum of the clusters' dissimilarities."""
        return float(self.dissimilarities[:-1].sum())


def _renumber_outliers(partition: Partition) -> Array:
    """Return the assignments with OTHER replaced by `n_clusters`."""
    return partition.assignments % (partition.n_clusters + 1)


def _drop_empty_columns(vectors: csr_array) -> csr_array:
    """Return `vectors` without its all-zero columns, of shape (n_documents, n_used_terms)."""
    is_used = np.zeros(vectors.shape[1], bool)
    is_used[vectors.indices] = True
    used_columns = np.flatnonzero(is_used)
    new_columns = np.empty(len(is_used), np.int32)
    new_columns[used_columns] = np.arange(len(used_columns))
    shape = (vectors.shape[0], len(used_columns))
    return csr_array((vectors.data, new_columns[vectors.indices], vectors.indptr), shape)


def compute_aggregate_dissimilarity(similarity: Array, partition: Partition) -> float:
    """Return the objective that k-means restarts are compared by. See `ClusterMetrics.dissimilarities`."""
    return ClusterMetrics.from_similarity(similarity, partition).aggregate_dissimilarity


def compute_adjusted_rand_index(first_assignments: Array, second_assignments: Array) -> float:
    """Return the agreement of two assignments of shape (n_documents,): 1 if equivalent, and about 0 by chance."""
    # Adding 1 makes OTHER a cluster like any other.
    first_ids = first_assignments + 1
    second_ids = second_assignments + 1
    first_pairs = _count_pairs_within_clusters(first_ids)
    second_pairs = _count_pairs_within_clusters(second_ids)
    common_pairs = _count_pairs_within_clusters(first_ids * (second_ids.max() + 1) + second_ids)
    all_pairs = len(first_ids) * (len(first_ids) - 1) // 2
    expected_pairs = first_pairs * second_pairs / max(all_pairs, 1)
    max_pairs = (first_pairs + second_pairs) / 2
    if max_pairs == expected_pairs:
        return 1.0
    return (common_pairs - expected_pairs) / (max_pairs - expected_pairs)


def _count_pairs_within_clusters(cluster_ids: Array) -> int:
    """Return the number of unordered pairs of documents with equal `cluster_ids`, of shape (n_documents,)."""
    cluster_sizes = np.bincount(cluster_ids)
    return int(cluster_sizes @ (cluster_sizes - 1)) // 2
