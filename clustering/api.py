"""The entry points of the package: cluster a set of documents by any method, and label the clusters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from clustering.auto import (
    COLLECTION_CUT_RATIO,
    CUT_RATIO,
    MAX_TOPICS,
    MIN_DOCUMENTS,
    cluster_auto,
    get_min_cluster_size,
)
from clustering.base import Array, ClusteringParams, Partition
from clustering.bisecting import cluster_bisecting
from clustering.buckshot import cluster_buckshot
from clustering.kmeans import cluster_kmeans
from clustering.labeling.candidates import PhraseTable
from clustering.labeling.filters import LabelContext
from clustering.labeling.fitting import TopicConstraints, fit_clusters_to_labels
from clustering.labeling.selection import Label, label_clusters
from clustering.metrics import ClusterMetrics
from clustering.similarity import (
    ClusteringFeatures,
    CombinedSimilarity,
    compute_combined_similarity,
    compute_similarity_matrix,
)

# Every method but `auto`. Each returns exactly the requested number of clusters, and no outliers.
CLASSIC_METHODS = {"kmeans": cluster_kmeans, "buckshot": cluster_buckshot, "bisecting": cluster_bisecting}


@dataclass(frozen=True)
class DocumentSet:
    """The documents to cluster. It caches their similarity matrices, so that several runs can share them.

    Attributes:
        vectors: Shape (n_documents, n_terms). Rows of unit length or empty, for the classic methods and all metrics.
        features: The input of the `auto` method.
        phrases: The candidates for labels.
        label_context: The terms and names that restrict the choice of labels.
    """

    vectors: csr_array
    features: ClusteringFeatures
    phrases: PhraseTable
    label_context: LabelContext

    def __len__(self) -> int:
        return int(self.vectors.shape[0])

    @cached_property
    def similarity(self) -> Array:
        """The cosines of `vectors`, of shape (n_documents, n_documents)."""
        return compute_similarity_matrix(self.vectors)

    @cached_property
    def combined_similarity(self) -> CombinedSimilarity:
        """The similarity that `auto` uses."""
        return compute_combined_similarity(self.features)

    @cached_property
    def default_n_clusters(self) -> int:
        """The number of clusters for a classic method if none is requested: that of `auto`, and at least 2."""
        partition, _ = cluster_and_label(self, ClusteringParams())
        return max(2, partition.n_clusters)

    def compute_metrics(self, partition: Partition) -> ClusterMetrics:
        """Return the quality metrics of `partition`."""
        if "similarity" in self.__dict__:  # the cached matrix is faster to use, but not worth computing for this
            return ClusterMetrics.from_similarity(self.similarity, partition)
        return ClusterMetrics.from_vectors(self.vectors, partition)


def is_fitted_to_labels(n_documents: int, params: ClusteringParams) -> bool:
    """Return whether clusters will be adjusted to fit their labels, as they are when `auto` chooses their number.

    A label must then be a phrase of at least two documents.
    """
    return params.method == "auto" and not params.n_clusters and n_documents >= MIN_DOCUMENTS


def cluster_and_label(documents: DocumentSet, params: ClusteringParams) -> tuple[Partition, list[Label]]:
    """Cluster `documents`, and return the partition with a label for each cluster."""
    partition = cluster_documents(documents, params)
    if not is_fitted_to_labels(len(documents), params):
        return partition, label_clusters(documents.phrases, partition, documents.label_context)
    constraints = TopicConstraints(
        max_topics=MAX_TOPICS,
        min_cluster_size=get_min_cluster_size(len(documents)),
        requires_single_phrase=params.is_whole_collection,
    )
    fitted_partition, labels = fit_clusters_to_labels(
        documents.combined_similarity.matrix,
        partition,
        documents.phrases,
        documents.label_context,
        documents.features,
        constraints,
    )
    if not fitted_partition.n_clusters:
        return cluster_and_label(documents, ClusteringParams(n_clusters=1))
    return fitted_partition, labels


def cluster_documents(documents: DocumentSet, params: ClusteringParams) -> Partition:
    """Cluster `documents` by `params.method`, without labeling the clusters."""
    if params.method == "auto":
        cut_ratio = COLLECTION_CUT_RATIO if params.is_whole_collection else CUT_RATIO
        return cluster_auto(documents.combined_similarity, documents.features.is_weak, params.n_clusters, cut_ratio)
    if not len(documents):
        return Partition(np.zeros(0, np.intp), 0)
    n_clusters = min(params.n_clusters or documents.default_n_clusters, len(documents))
    rng = np.random.default_rng(params.random_state)
    return CLASSIC_METHODS[params.method](documents.similarity, n_clusters, params, rng)
