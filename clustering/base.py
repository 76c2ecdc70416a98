"""The types that all clustering methods share.

The methods work on the documents' similarity matrix, and never compute a centroid in term space.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Method = Literal["auto", "kmeans", "buckshot", "bisecting"]
Linkage = Literal["average", "centroid", "single", "complete"]
BisectingStrategy = Literal["looser", "largest"]

OTHER = -1  # the assignment of an outlier, which is displayed under "Other"
# These are added to denominators that can be 0.
EPSILON = 1e-12
FLOAT32_EPSILON = 1e-9


@dataclass(frozen=True, slots=True)
class ClusteringParams:
    """A clustering method and its parameters.

    Attributes:
        method: The algorithm.
        n_clusters: The number of clusters, or None for the number that `auto` chooses.
        n_init: The number of k-means runs from random initializations, of which the best is returned.
        update_interval: The number of reassignments between centroid updates, or 0 to update only after each iteration.
        linkage: The criterion of buckshot's agglomerative step.
        sample_size: The number of documents in buckshot's sample, or None for the default.
        bisecting_strategy: Which cluster bisecting k-means splits next.
        random_state: The seed of all random choices.
        is_whole_collection: Whether the documents are a whole collection, with no query in common.
    """

    method: Method = "auto"
    n_clusters: int | None = None
    n_init: int = 5
    update_interval: int = 0
    linkage: Linkage = "average"
    sample_size: int | None = None
    bisecting_strategy: BisectingStrategy = "looser"
    random_state: int = 0
    is_whole_collection: bool = False


@dataclass(frozen=True, slots=True)
class Partition:
    """The result of clustering.

    Attributes:
        assignments: Shape (n_documents,). Each document's cluster, from 0 to `n_clusters - 1`, or OTHER.
        n_clusters: The number of clusters, not counting OTHER.
        n_iter: The number of iterations that the method ran.
    """

    assignments: Array
    n_clusters: int
    n_iter: int = 0


def build_membership_matrix(assignments: Array, n_clusters: int, dtype: DTypeLike = np.float64) -> Array:
    """Return a matrix of shape (n_clusters, n_documents), with 1 where the document is assigned to the cluster."""
    membership: Array = (assignments == np.arange(n_clusters)[:, None]).astype(dtype)
    return membership
