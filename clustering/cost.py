"""A cost model of clustering, with which a caller can reject expensive parameters before a run.

The cost, or *work*, is about `n_documents ** 2 * n_clusters * n_init`: the number of multiplications in one
iteration of every k-means run. It depends only on the parameters, and not on the machine.
"""

import math

from clustering.auto import MAX_TOPICS
from clustering.base import ClusteringParams
from clustering.buckshot import compute_sample_size, count_buckshot_runs

# These express fixed costs in the same unit.
_MIN_DOCUMENTS = 150  # a smaller run costs no less, since call overhead dominates
_MATRIX_SCAN_WORK = 10  # for each cell of the similarity matrix, to read it
_LINKAGE_WORK = 50  # for each cell of the similarity matrix, in SciPy's linkage
_UPDATE_CALL_WORK = 50_000  # for each centroid update within an iteration
_UPDATE_CELL_WORK = 5  # for each cosine that such an update recomputes


def compute_clustering_work(n_documents: int, params: ClusteringParams) -> int:
    """Return the work of clustering `n_documents` with `params`, excluding the similarity matrix and the labels."""
    if params.method == "auto":  # it costs about as much as k-means with the default parameters
        params = ClusteringParams("kmeans")
    n_clusters = min(params.n_clusters or MAX_TOPICS, max(n_documents, 1))
    if params.method == "kmeans":
        return params.n_init * _compute_run_work(n_documents, n_clusters, params.update_interval)
    if params.method == "bisecting":
        split_sizes = [n_documents // math.isqrt(split) for split in range(1, n_clusters)]  # the clusters shrink
        return params.n_init * sum(_compute_run_work(size, 2, params.update_interval) for size in split_sizes)
    sample_size = compute_sample_size(n_documents, n_clusters, params.sample_size)
    linkage_work = sample_size**3 if params.linkage == "centroid" else sample_size**2 * _LINKAGE_WORK
    n_runs = count_buckshot_runs(n_documents, sample_size, params.n_init)
    return n_runs * (linkage_work + _compute_run_work(n_documents, n_clusters, params.update_interval))


def _compute_run_work(n_documents: int, n_clusters: int, update_interval: int) -> int:
    """Return the work of one k-means run."""
    work = max(n_documents, _MIN_DOCUMENTS) ** 2 * (n_clusters + _MATRIX_SCAN_WORK)
    if update_interval:
        work_per_update = _UPDATE_CALL_WORK + _UPDATE_CELL_WORK * n_documents * n_clusters
        work += n_documents * work_per_update // update_interval
    return work
