"""The topics of a whole collection: a sample is clustered, and every other page joins its nearest topic, if any."""

import threading
from itertools import islice
from typing import NamedTuple

import numpy as np

from app.topics.features import TopicContext, build_document_set
from app.topics.grouping import Grouping, build_topics
from clustering.api import cluster_and_label
from clustering.base import OTHER, ClusteringParams, Partition
from clustering.labeling.selection import Label
from clustering.metrics import ClusterMetrics
from clustering.prediction import predict_clusters
from indexer.arrays import IntArray
from indexer.index.corpus import Corpus
from indexer.search.hit_features import HitSet, build_unit_top_term_vectors

CLUSTERING_SAMPLE_SIZE = 600
MAX_CACHED_GROUPINGS = 64  # besides the newest


class _CacheKey(NamedTuple):
    version: object
    uses_embeddings: bool
    topic_path: tuple[int, ...]


class CollectionTopicsCache:
    """A thread-safe cache of a collection's groupings. Every request for the home page needs the top-level one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._groupings: dict[_CacheKey, Grouping] = {}

    def get_grouping(
        self, version: object, hit_set: HitSet, context: TopicContext, topic_path: tuple[int, ...]
    ) -> Grouping:
        """Return the grouping of `hit_set`, the pages in the topic at `topic_path`, computing it if necessary.

        `version` identifies the index and its rules. A cache miss evicts the entries of all other versions.
        """
        key = _CacheKey(version, hit_set.get_embeddings is not None, topic_path)
        with self._lock:
            if key not in self._groupings:
                grouping = _group_collection(hit_set, context)
                current_entries = (entry for entry in self._groupings.items() if entry[0].version == version)
                self._groupings = dict(islice(current_entries, MAX_CACHED_GROUPINGS))
                self._groupings[key] = grouping
            return self._groupings[key]


def _group_collection(hit_set: HitSet, context: TopicContext) -> Grouping:
    """Cluster a sample of `hit_set`, and extend its topics to the rest."""
    sample_indices = hit_set.select_even_sample(CLUSTERING_SAMPLE_SIZE)
    documents = build_document_set(hit_set.take(sample_indices), context)
    sample_partition, labels = cluster_and_label(documents, ClusteringParams(is_whole_collection=True))
    assignments = sample_partition.assignments
    if len(sample_indices) < len(hit_set.doc_ids):
        assignments = assign_to_nearest_topics(hit_set.corpus, hit_set.doc_ids, sample_indices, sample_partition)
        assignments[sample_indices] = sample_partition.assignments
    assignments = _assign_chapters(hit_set, sample_indices, assignments, labels)

    partition = Partition(assignments, sample_partition.n_clusters, sample_partition.n_iter)
    metrics = ClusterMetrics.from_vectors(hit_set.corpus.tfidf_matrix[hit_set.doc_ids], partition).detach_vectors()
    grouping = Grouping(metrics, build_topics(partition, labels, largest_first=True))
    grouping.sort_members_by_centroid()
    return grouping


def _assign_chapters(hit_set: HitSet, sample_indices: IntArray, assignments: IntArray, labels: list[Label]) -> IntArray:
    """Return `assignments`, changed so that a topic labeled with a chapter title has exactly that chapter's pages."""

    def get_chapters(doc_ids: IntArray) -> list[str]:
        return [hit_set.corpus.get_page(doc_id).chapter for doc_id in doc_ids.tolist()]

    # Labels come from the sample, so unless one is a chapter of the sample, the other pages need not be decoded.
    sample_chapters = set(get_chapters(hit_set.doc_ids[sample_indices])) - {""}
    if not any(label.text in sample_chapters for label in labels):
        return assignments
    chapters = np.array(get_chapters(hit_set.doc_ids), object)
    assignments = assignments.copy()
    for cluster_id, label in enumerate(labels):
        if label.text in sample_chapters:
            assignments[assignments == cluster_id] = OTHER
            assignments[chapters == label.text] = cluster_id
    return assignments


def assign_to_nearest_topics(
    corpus: Corpus, doc_ids: IntArray, sample_indices: IntArray, sample_partition: Partition
) -> IntArray:
    """Return the cluster of each of `doc_ids`, or OTHER, by its top terms.

    `sample_partition` clusters the pages `doc_ids[sample_indices]`.
    """
    return predict_clusters(build_unit_top_term_vectors(corpus, doc_ids), sample_indices, sample_partition)
