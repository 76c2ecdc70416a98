"""Topics (labeled clusters of hits): their construction and JSON form, and the limit on clustering cost."""

import math
from dataclasses import dataclass, field

from app import limits, response_schemas
from app.request_schemas import LABEL_SEPARATOR, ClusteringOptions
from clustering.api import DocumentSet, cluster_and_label
from clustering.base import OTHER, ClusteringParams, Partition
from clustering.labeling.filters import TermSet
from clustering.labeling.selection import Label
from clustering.metrics import ClusterMetrics
from indexer.errors import InvalidRequestError

_METRIC_DECIMALS = 6


@dataclass(slots=True)
class Topic:
    """A cluster with its label.

    Attributes:
        label: The text that is displayed.
        key_terms: Further phrases that describe the topic.
        members: Indices into the documents that were clustered, in display order.
        cluster_id: The cluster in the partition, or OTHER.
        terms: The terms of the label. They are empty for a placeholder such as "Topic 2".
    """

    label: str
    key_terms: list[str]
    members: list[int]
    cluster_id: int
    terms: TermSet = frozenset()

    @property
    def is_other(self) -> bool:
        """Whether this is the group of outliers."""
        return self.cluster_id == OTHER


@dataclass(slots=True)
class Grouping:
    """The topics of some documents, in display order, and their quality metrics."""

    metrics: ClusterMetrics
    topics: list[Topic] = field(default_factory=list)

    def _round_centroid_similarities(self) -> list[float]:
        similarities: list[float] = self.metrics.centroid_similarities.round(_METRIC_DECIMALS).tolist()
        return similarities

    def sort_members_by_centroid(self) -> None:
        """Sort each topic's members in place, by decreasing similarity to its centroid."""
        similarities = self._round_centroid_similarities()
        for topic in self.topics:
            topic.members.sort(key=lambda member: -similarities[member])

    def to_json(self, listed_members: list[int] | None = None) -> response_schemas.Clusters:
        """Return the `clusters` and `quality` of a response.

        If the response lists only some documents, `listed_members` gives them in order, and each cluster's
        `hits` are indices into that list.
        """
        metrics = self.metrics
        similarities = self._round_centroid_similarities()
        if listed_members is None:
            listed_members = list(range(len(similarities)))
        index_by_member = {member: index for index, member in enumerate(listed_members)}
        clusters: list[response_schemas.Cluster] = []
        for topic in self.topics:
            members = [member for member in topic.members if member in index_by_member]
            cluster: response_schemas.Cluster = {
                "label": topic.label,
                "key_terms": topic.key_terms,
                "other": topic.is_other,
                "size": len(topic.members),
                "hits": [index_by_member[member] for member in members],
                "centroid_similarity": [similarities[member] for member in members],
                "intra_similarity": round(float(metrics.intra_similarities[topic.cluster_id]), _METRIC_DECIMALS),
                "dissimilarity": round(float(metrics.dissimilarities[topic.cluster_id]), _METRIC_DECIMALS),
            }
            clusters.append(cluster)
        quality: response_schemas.Quality = {
            "iterations": metrics.partition.n_iter,
            "avg_intra_similarity": round(metrics.average_intra_similarity, _METRIC_DECIMALS),
            "avg_inter_similarity": round(metrics.average_inter_similarity, _METRIC_DECIMALS),
            "aggregate_dissimilarity": round(metrics.aggregate_dissimilarity, _METRIC_DECIMALS),
        }
        return {"clusters": clusters, "quality": quality}


def make_empty_clusters_json() -> response_schemas.Clusters:
    """Return the `clusters` and `quality` of a response in which nothing was clustered."""
    return {
        "clusters": [],
        "quality": {
            "iterations": 0,
            "avg_intra_similarity": 0,
            "avg_inter_similarity": 0,
            "aggregate_dissimilarity": 0,
        },
    }


def make_clustering_params(request: ClusteringOptions) -> ClusteringParams:
    """Translate the parameters of `request` into those of the clustering package."""
    return ClusteringParams(
        method="auto" if request.cluster == "none" else request.cluster,
        n_clusters=None if request.k == "auto" else request.k,
        n_init=request.restarts,
        update_interval=request.recompute,
        linkage=request.linkage,
        sample_size=request.sample,
        bisecting_strategy=request.split,
        random_state=request.seed,
    )


def check_clustering_cost(work: int, params: ClusteringParams, *other_parameter_names: str) -> None:
    """Raise InvalidRequestError if `work`, from `compute_clustering_work`, exceeds MAX_CLUSTERING_WORK.

    The message advises lowering `other_parameter_names`, and the request parameters behind `params`.
    """
    if work <= limits.MAX_CLUSTERING_WORK:
        return
    parameter_names = [*other_parameter_names, "restarts", "k"]
    if params.sample_size:
        parameter_names.append("sample")
    advice = f"lower {', '.join(parameter_names[:-1])} or {parameter_names[-1]}"
    if params.update_interval:
        advice += ", or set recompute to 0"
    percentage = math.ceil(100 * work / limits.MAX_CLUSTERING_WORK)
    raise InvalidRequestError(f"these settings need {percentage}% of one request's limit on clustering work; {advice}")


def group_documents(documents: DocumentSet, params: ClusteringParams) -> Grouping:
    """Cluster and label `documents`."""
    partition, labels = cluster_and_label(documents, params)
    return Grouping(documents.compute_metrics(partition), build_topics(partition, labels))


def build_topics(partition: Partition, labels: list[Label], *, largest_first: bool = False) -> list[Topic]:
    """Return a topic for each nonempty cluster, ordered by first member unless `largest_first`. "Other" is last."""
    members_by_cluster: dict[int, list[int]] = {}
    for member, cluster_id in enumerate(partition.assignments.tolist()):
        members_by_cluster.setdefault(cluster_id, []).append(member)
    outliers = members_by_cluster.pop(OTHER, None)
    cluster_ids = list(members_by_cluster)
    if largest_first:
        cluster_ids.sort(key=lambda cluster_id: (-len(members_by_cluster[cluster_id]), cluster_id))

    topics = []
    for topic_number, cluster_id in enumerate(cluster_ids, 1):
        label = labels[cluster_id]
        text = label.text.replace(LABEL_SEPARATOR, " / ")  # the `label` parameter separates nested topics with it
        if not text:
            text = f"Topic {topic_number}" if partition.n_clusters > 1 else "All results"
        topics.append(Topic(text, list(label.key_terms), members_by_cluster[cluster_id], cluster_id, label.terms))
    if outliers:
        topics.append(Topic("Other", [], outliers, OTHER))
    return topics
