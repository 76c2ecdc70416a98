"""Hierarchical agglomerative clustering (HAC)."""

import numpy as np
from scipy.cluster.hierarchy import linkage as scipy_linkage
from scipy.spatial.distance import squareform

from clustering.base import EPSILON, Array, Linkage

_EXCLUDED_COSINE = -1  # below every real cosine, since term weights are not negative


def cluster_agglomerative(similarity: Array, n_clusters: int, linkage: Linkage) -> Array:
    """Merge clusters until `n_clusters` remain, and return the assignments, of shape (n_documents,).

    `similarity` has shape (n_documents, n_documents).
    """
    n_documents = len(similarity)
    if n_clusters >= n_documents:
        return np.arange(n_documents)
    if linkage == "centroid":
        return _cluster_by_centroid_cosine(similarity, n_clusters)
    return cut_dendrogram(compute_linkage_matrix(similarity, linkage), n_documents - n_clusters)


def compute_linkage_matrix(similarity: Array, linkage: Linkage) -> Array:
    """Return SciPy's linkage matrix for `similarity`, of shape (n_documents - 1, 4).

    Each row is a merge, in order: the ids of the two clusters, one minus their similarity, and the merged size.
    """
    distances = np.maximum(1 - squareform(similarity, checks=False), 0)
    linkage_matrix: Array = scipy_linkage(distances, linkage)
    return linkage_matrix


def cut_dendrogram(linkage_matrix: Array, n_merges: int) -> Array:
    """Return the assignments after the first `n_merges` of `linkage_matrix`, with clusters numbered from 0."""
    n_documents = len(linkage_matrix) + 1
    node_ids = np.arange(n_documents + n_merges)
    children = linkage_matrix[:n_merges, :2].astype(np.intp)
    parents = node_ids.copy()
    parents[children] = node_ids[n_documents:, None]
    root_cluster_ids = (parents == node_ids).cumsum() - 1
    # Pointer jumping: each step halves every node's distance from its root.
    for _ in range(n_merges.bit_length()):
        parents = parents[parents]
    assignments: Array = root_cluster_ids[parents[:n_documents]]
    return assignments


def _cluster_by_centroid_cosine(similarity: Array, n_clusters: int) -> Array:
    """Run centroid linkage by cosine, which SciPy does not support: its centroid linkage uses Euclidean distance."""
    n_documents = len(similarity)
    assignments = np.arange(n_documents)
    is_active = np.ones(n_documents, bool)
    dot_products = similarity.copy()  # of the clusters' vector sums
    norms = np.sqrt(dot_products.diagonal() + EPSILON)
    cosines = dot_products / np.outer(norms, norms)
    np.fill_diagonal(cosines, _EXCLUDED_COSINE)
    for _ in range(n_documents - n_clusters):
        target, source = divmod(int(cosines.argmax()), n_documents)
        dot_products[target] += dot_products[source]
        dot_products[:, target] += dot_products[:, source]
        assignments[assignments == source] = target
        is_active[source] = False
        norms[target] = np.sqrt(dot_products[target, target] + EPSILON)

        target_cosines = np.where(is_active, dot_products[target] / (norms * norms[target]), _EXCLUDED_COSINE)
        target_cosines[target] = _EXCLUDED_COSINE
        cosines[target] = target_cosines
        cosines[:, target] = target_cosines
        cosines[source] = _EXCLUDED_COSINE
        cosines[:, source] = _EXCLUDED_COSINE
    consecutive_assignments: Array = (is_active.cumsum() - 1)[assignments]
    return consecutive_assignments
