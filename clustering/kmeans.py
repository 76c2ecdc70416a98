"""K-means by cosine similarity.

A cluster is represented by the sum of its members' vectors, which has the direction of its centroid. The dot
products of that sum with every document are the sum of the members' rows of the similarity matrix.
"""

from collections.abc import Sequence

import numpy as np

from clustering.base import EPSILON, Array, ClusteringParams, Partition, build_membership_matrix
from clustering.metrics import compute_aggregate_dissimilarity

UNASSIGNED = -1
MAX_ITER = 100
# A document moves only if its cosine improves by more than this, so that rounding errors cannot make it oscillate.
_TOLERANCE = 1e-7


def cluster_kmeans(similarity: Array, n_clusters: int, params: ClusteringParams, rng: np.random.Generator) -> Partition:
    """Return the best of `params.n_init` runs, each starting from `n_clusters` random documents.

    `similarity` has shape (n_documents, n_documents).
    """
    partitions = []
    for _ in range(params.n_init):
        permutation = rng.permutation(len(similarity))
        initial_assignments = np.where(permutation < n_clusters, permutation, UNASSIGNED)
        partitions.append(run_kmeans(similarity, initial_assignments, n_clusters, params.update_interval))
    return select_best_partition(similarity, partitions)


def select_best_partition(similarity: Array, partitions: Sequence[Partition]) -> Partition:
    """Return the first of `partitions` with the lowest aggregate dissimilarity."""
    if len(partitions) == 1:
        return partitions[0]
    return min(partitions, key=lambda partition: compute_aggregate_dissimilarity(similarity, partition))


def run_kmeans(similarity: Array, assignments: Array, n_clusters: int, update_interval: int) -> Partition:
    """Iterate until no document moves, or MAX_ITER times.

    `assignments`, of shape (n_documents,), is updated in place. Its items other than UNASSIGNED define the
    initial centroids. See `ClusteringParams` for `update_interval`.
    """
    n_iter = 0
    has_moved = True
    while has_moved and n_iter < MAX_ITER:
        n_iter += 1
        if update_interval:
            has_moved = _run_online_iteration(similarity, assignments, n_clusters, update_interval)
        else:
            has_moved = _run_batch_iteration(similarity, assignments, n_clusters)
    return Partition(assignments, n_clusters, n_iter)


def _compute_centroid_cosines(dot_products: Array, squared_norms: Array, membership: Array) -> Array:
    """Return each centroid's cosine with each document, plus _TOLERANCE where the document is its member.

    `dot_products`, `membership` and the result have shape (n_clusters, n_documents), and `squared_norms` (n_clusters,).
    """
    cosines: Array = dot_products / np.sqrt(np.abs(squared_norms) + EPSILON)[:, None]
    cosines += _TOLERANCE * membership
    return cosines


def _run_batch_iteration(similarity: Array, assignments: Array, n_clusters: int) -> bool:
    """Assign every document to its nearest centroid, in place, and return whether any moved."""
    membership = build_membership_matrix(assignments, n_clusters)
    dot_products = membership @ similarity
    cosines = _compute_centroid_cosines(dot_products, np.vecdot(dot_products, membership), membership)
    new_assignments = cosines.argmax(axis=0)
    _fill_empty_clusters(new_assignments, cosines)
    has_moved = bool((new_assignments != assignments).any())
    assignments[:] = new_assignments
    return has_moved


def _fill_empty_clusters(assignments: Array, cosines: Array) -> None:
    """Move into each empty cluster, in place, the document that is least similar to its centroid."""
    cluster_sizes = np.bincount(assignments, minlength=len(cosines))
    if cluster_sizes.all():
        return
    assigned_cosines = cosines[assignments, np.arange(len(assignments))]
    for empty_cluster in np.flatnonzero(cluster_sizes == 0):
        is_movable = cluster_sizes[assignments] > 1
        document = np.where(is_movable, assigned_cosines, np.inf).argmin()
        cluster_sizes[assignments[document]] -= 1
        cluster_sizes[empty_cluster] = 1
        assignments[document] = empty_cluster


def _run_online_iteration(similarity: Array, assignments: Array, n_clusters: int, update_interval: int) -> bool:
    """Reassign the documents in order, in place, updating the centroids after every `update_interval` moves.

    Return whether any document moved. The last member of a cluster never moves.
    """
    n_documents = len(assignments)
    membership = build_membership_matrix(assignments, n_clusters)
    dot_products = membership @ similarity
    squared_norms = np.vecdot(dot_products, membership)
    cluster_sizes = membership.sum(axis=1).tolist()
    has_moved = False
    start = 0
    while start < n_documents:
        # The centroids are fixed until the next update, so the candidates for the next moves can be found at once.
        cosines = _compute_centroid_cosines(dot_products[:, start:], squared_norms, membership[:, start:])
        nearest_clusters = cosines.argmax(axis=0)
        next_start = n_documents
        n_moves = 0
        for offset in (nearest_clusters != assignments[start:]).nonzero()[0].tolist():
            document = start + offset
            source = assignments[document]
            target = nearest_clusters[offset]
            similarities = similarity[document]
            if source != UNASSIGNED:
                if cluster_sizes[source] == 1:
                    continue
                squared_norms[source] += similarities[document] - 2 * dot_products[source, document]
                dot_products[source] -= similarities
                cluster_sizes[source] -= 1
            squared_norms[target] += similarities[document] + 2 * dot_products[target, document]
            dot_products[target] += similarities
            cluster_sizes[target] += 1
            assignments[document] = target
            has_moved = True
            n_moves += 1
            if n_moves == update_interval:
                next_start = document + 1
                break
        start = next_start
    return has_moved
