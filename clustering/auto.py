"""The `auto` method: an average-linkage dendrogram, cut relative to the mean similarity and refined like k-means.

Because the cut is relative, it suits short snippets and whole pages alike. The method is deterministic.
Every `similarity` here has shape (n_documents, n_documents) and a zero diagonal.
"""

import numpy as np

from clustering.agglomerative import compute_linkage_matrix, cut_dendrogram
from clustering.base import FLOAT32_EPSILON, OTHER, Array, Partition, build_membership_matrix
from clustering.similarity import CombinedSimilarity

MAX_TOPICS = 12  # labeling can add one more, for the query itself
MIN_DOCUMENTS = 6  # fewer form a single cluster
LARGE_SET_SIZE = 60  # from this many documents, a cluster needs three members
MAX_ITER = 4

# The dendrogram is cut at this multiple of the mean similarity.
CUT_RATIO = 1.2
COLLECTION_CUT_RATIO = 3.0  # with no query in common, the mean is very low

# Two clusters are merged if their similarity exceeds this multiple of the median pair's,
MERGE_MEDIAN_RATIO = 4
# and is at least this fraction of the similarity within them.
MERGE_INTRA_FRACTION = 0.2
MIN_MEAN_CLUSTER_SIZE = 4  # below this the cut is too fine, and MERGE_INTRA_FRACTION is ignored
# If `n_clusters` is given, a cluster is large if its size is at least the mean size divided by this.
LARGE_CLUSTER_DIVISOR = 4

# This is added to a centroid's squared norm for each member, so that a small cluster does not attract every document.
CENTROID_REGULARIZATION = 5.0
# An outlier's similarity to its nearest cluster is at most `t * (OUTLIER_FRACTION + OUTLIER_SLOPE * t)`, where t is
# that of the typical document. The tighter the clusters, the larger the fraction.
OUTLIER_FRACTION = 0.08
OUTLIER_SLOPE = 0.25
TYPICAL_QUANTILE = 0.6

# The documents have a single topic if inter-cluster similarity is at least this fraction of intra-cluster similarity,
SINGLE_TOPIC_FRACTION = 0.7
# unless the difference is this many standard deviations.
SIGNIFICANT_DEVIATIONS = 3
_TOL = 1e-6


def cluster_auto(
    combined_similarity: CombinedSimilarity, is_weak: Array, n_clusters: int | None, cut_ratio: float
) -> Partition:
    """Cluster the documents. Only those not in `is_weak`, of shape (n_documents,), define the clusters.

    If `n_clusters` is None, the dendrogram is cut at `cut_ratio` times the mean similarity, and outliers are
    assigned to OTHER.
    """
    similarity = combined_similarity.matrix
    n_documents = len(is_weak)
    single_cluster = Partition(np.zeros(n_documents, np.intp), min(n_documents, 1))
    min_documents = 2 if n_clusters else MIN_DOCUMENTS
    if n_clusters == 1 or n_documents < min_documents:
        return single_cluster

    is_core = ~is_weak
    if is_core.sum() < max(MIN_DOCUMENTS, n_clusters or 0):
        is_core = np.ones(n_documents, bool)
    core_similarity = similarity[np.ix_(is_core, is_core)]
    if n_clusters:
        linkage_matrix = compute_linkage_matrix(core_similarity, "average")
        core_partition = _cut_at_n_clusters(linkage_matrix, min(n_clusters, n_documents))
    else:
        core_partition = _cut_at_threshold(core_similarity, cut_ratio)
    if not core_partition.n_clusters:
        return single_cluster

    assignments = np.full(n_documents, OTHER)
    assignments[is_core] = core_partition.assignments
    initial_partition = Partition(assignments, core_partition.n_clusters)
    partition = _refine_partition(combined_similarity, initial_partition, is_core, allow_outliers=not n_clusters)
    if n_clusters or partition.n_clusters == 1:
        return partition
    if not partition.n_clusters or _is_single_topic(similarity, partition):
        return single_cluster
    return partition


def _cut_at_threshold(similarity: Array, cut_ratio: float) -> Partition:
    """Cut the dendrogram at `cut_ratio` times the mean similarity, then merge the clusters that are very close."""
    n_documents = len(similarity)
    linkage_matrix = compute_linkage_matrix(similarity, "average")
    min_similarity = cut_ratio * float(similarity.sum()) / (n_documents * (n_documents - 1))
    n_merges = int((linkage_matrix[:, 2] < 1 - min_similarity).sum())
    assignments = cut_dendrogram(linkage_matrix, n_merges)
    partition = _keep_largest_clusters(assignments, MAX_TOPICS, get_min_cluster_size(n_documents))
    while partition.n_clusters > 2:
        merged_partition = _merge_closest_pair(similarity, partition)
        if merged_partition is None:
            break
        partition = merged_partition
    return partition


def get_min_cluster_size(n_documents: int) -> int:
    """Return the minimum size of a cluster. Among many documents, two can share a few terms by chance."""
    return 2 if n_documents < LARGE_SET_SIZE else 3


def _keep_largest_clusters(assignments: Array, max_clusters: int, min_cluster_size: int) -> Partition:
    """Renumber the largest clusters by decreasing size, and assign the documents of the rest to OTHER."""
    cluster_sizes = np.bincount(assignments + 1)[1:]
    largest_clusters = (-cluster_sizes).argsort(kind="stable")[:max_clusters]
    largest_clusters = largest_clusters[cluster_sizes[largest_clusters] >= min_cluster_size]
    new_ids = np.full(len(cluster_sizes) + 1, OTHER)  # the last item maps OTHER to itself
    new_ids[largest_clusters] = np.arange(len(largest_clusters))
    return Partition(new_ids[assignments], len(largest_clusters))


def _merge_closest_pair(similarity: Array, partition: Partition) -> Partition | None:
    """Merge the two most similar clusters if they are far closer than the other pairs. Otherwise return None."""
    membership = build_membership_matrix(partition.assignments, partition.n_clusters, np.float32)
    cluster_sizes = membership.sum(axis=1)
    pair_counts = np.outer(cluster_sizes, cluster_sizes) - np.diag(cluster_sizes)
    mean_similarities = membership @ similarity @ membership.T / pair_counts
    rows, columns = np.triu_indices(partition.n_clusters, 1)
    pair_similarities = mean_similarities[rows, columns]
    closest_pair = pair_similarities.argmax()
    target = rows[closest_pair]
    source = columns[closest_pair]

    inter_similarity = pair_similarities[closest_pair]
    intra_similarity = np.sqrt(mean_similarities[target, target] * mean_similarities[source, source])
    if inter_similarity <= MERGE_MEDIAN_RATIO * np.median(np.delete(pair_similarities, closest_pair)):
        return None
    is_too_fine = len(similarity) < MIN_MEAN_CLUSTER_SIZE * partition.n_clusters
    if not (is_too_fine or inter_similarity >= MERGE_INTRA_FRACTION * intra_similarity):
        return None
    assignments = np.where(partition.assignments == source, target, partition.assignments)
    return _keep_largest_clusters(assignments, partition.n_clusters, 1)


def _cut_at_n_clusters(linkage_matrix: Array, n_clusters: int) -> Partition:
    """Take the highest cut with `n_clusters` large clusters. Most clusters of a plain cut would be single outliers."""
    n_documents = len(linkage_matrix) + 1
    node_sizes = np.concatenate([np.ones(n_documents), linkage_matrix[:, 3]])
    children = linkage_matrix[:, :2].astype(np.intp)
    preferred_size = max(2, n_documents // (LARGE_CLUSTER_DIVISOR * n_clusters))
    for min_cluster_size in (preferred_size, 2):
        is_large = (node_sizes >= min_cluster_size).astype(int)
        # The number of large clusters after each merge, which adds the new cluster and removes its two children.
        large_counts = (is_large[n_documents:] - is_large[children].sum(axis=1)).cumsum()
        matching_merges = np.flatnonzero(large_counts == n_clusters)
        if len(matching_merges):
            assignments = cut_dendrogram(linkage_matrix, int(matching_merges[-1]) + 1)
            return _keep_largest_clusters(assignments, n_clusters, min_cluster_size)
    return Partition(cut_dendrogram(linkage_matrix, n_documents - n_clusters), n_clusters)


def _refine_partition(
    combined_similarity: CombinedSimilarity, initial_partition: Partition, is_core: Array, *, allow_outliers: bool
) -> Partition:
    """Repeatedly assign each document to the nearest centroid of the `is_core` documents.

    With `allow_outliers`, distant documents are assigned to OTHER, and clusters can disappear.
    """
    assignments = initial_partition.assignments
    n_clusters = initial_partition.n_clusters
    n_iter = 0
    while n_iter < MAX_ITER:
        n_iter += 1
        membership = build_membership_matrix(assignments, n_clusters, np.float32) * is_core
        cosines = membership @ combined_similarity.matrix
        squared_norms = np.vecdot(cosines, membership) + CENTROID_REGULARIZATION * membership.sum(axis=1)
        cosines /= np.sqrt(squared_norms + FLOAT32_EPSILON)[:, None]
        nearest_clusters = cosines.argmax(axis=0)
        if allow_outliers:
            best_cosines = cosines.max(axis=0)
            best_cosines *= combined_similarity.shared_term_fraction  # penalize terms that no other document has
            typical_cosine = np.sort(best_cosines)[int(len(best_cosines) * TYPICAL_QUANTILE)]
            outlier_threshold = typical_cosine * (OUTLIER_FRACTION + OUTLIER_SLOPE * typical_cosine)
            nearest_clusters[best_cosines <= outlier_threshold] = OTHER
        elif not np.bincount(nearest_clusters[is_core], minlength=n_clusters).all():
            # A cluster would become empty, so only the unassigned documents move, and `n_clusters` remain.
            return Partition(np.where(assignments == OTHER, nearest_clusters, assignments), n_clusters, n_iter)
        if np.array_equal(nearest_clusters, assignments):
            break
        assignments = nearest_clusters
    min_cluster_size = get_min_cluster_size(len(assignments)) if allow_outliers else 1
    partition = _keep_largest_clusters(assignments, n_clusters, min_cluster_size)
    return Partition(partition.assignments, partition.n_clusters, n_iter)


def _is_single_topic(similarity: Array, partition: Partition) -> bool:
    """Return whether the clusters of `partition` are too poorly separated to be different topics."""
    assignments = partition.assignments
    membership = build_membership_matrix(assignments, partition.n_clusters, np.float32)
    similarity_sums = membership @ similarity @ membership.T
    cluster_sizes = membership.sum(axis=1)
    intra_sum = float(similarity_sums.trace())
    inter_sum = float(similarity_sums.sum()) - intra_sum
    intra_similarity = intra_sum / float(cluster_sizes @ (cluster_sizes - 1))
    inter_similarity = inter_sum / float(cluster_sizes.sum() ** 2 - cluster_sizes @ cluster_sizes)
    if inter_similarity < SINGLE_TOPIC_FRACTION * intra_similarity:
        return False
    # Text that all the documents share raises every similarity equally, so the difference can still be significant.
    is_assigned = assignments != OTHER
    is_inter_pair = (assignments[:, None] != assignments) & np.outer(is_assigned, is_assigned)
    standard_deviation = float(similarity[is_inter_pair].std())
    return intra_similarity - inter_similarity < SIGNIFICANT_DEVIATIONS * standard_deviation + _TOL
