"""Assignment of documents to the clusters that were found in a sample of them."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from clustering.base import OTHER, Array, Partition, build_membership_matrix

_TOLERANCE = 1e-5  # so that rounding errors do not exclude a document that is at the threshold


@dataclass(frozen=True, slots=True)
class PredictionConfig:
    """The threshold for assigning a document to a cluster."""

    # The document's similarity to the cluster must reach this quantile of the sampled members' similarities.
    membership_quantile: float = 0.1


PREDICTION_CONFIG = PredictionConfig()


def predict_clusters(vectors: csr_array, sample_indices: Array, sample_partition: Partition) -> Array:
    """Return each document's most similar cluster, or OTHER if it is close to none, of shape (n_documents,).

    `vectors` has shape (n_documents, n_terms), with rows of unit length. `sample_partition` clusters the
    rows `sample_indices`. Similarity to a cluster is the mean cosine with its sampled members.
    """
    n_documents = vectors.shape[0]
    n_clusters = sample_partition.n_clusters
    if not n_clusters:
        return np.full(n_documents, OTHER)
    membership = build_membership_matrix(sample_partition.assignments, n_clusters, np.float32)
    cluster_sums = csr_array(membership) @ vectors[sample_indices]
    cosine_sums = (vectors @ cluster_sums.T).toarray()
    cluster_sizes = membership.sum(axis=1)
    scores = np.zeros((n_documents, n_clusters))
    for cluster in np.flatnonzero(cluster_sizes > 1):
        members = sample_indices[sample_partition.assignments == cluster]
        # Each member's cosine of 1 with itself is excluded.
        member_similarities = (cosine_sums[members, cluster] - 1) / (cluster_sizes[cluster] - 1)
        threshold = np.quantile(member_similarities, PREDICTION_CONFIG.membership_quantile) - _TOLERANCE
        similarities = cosine_sums[:, cluster] / cluster_sizes[cluster]
        scores[:, cluster] = similarities * (similarities >= threshold)
    return np.where(scores.max(axis=1) > 0, scores.argmax(axis=1), OTHER)
