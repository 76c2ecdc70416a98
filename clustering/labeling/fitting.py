"""Adjustment of the `auto` method's clusters, so that each topic's label is accurate for its members.

A well-separated cluster, such as one sense of an ambiguous word, has one subject, and is kept whole under its best
label. Any other is split into the documents that are about each of its labels. The rest are assigned to OTHER.
"""

from itertools import islice
from statistics import median
from typing import NamedTuple

import numpy as np

from clustering.base import FLOAT32_EPSILON, OTHER, Array, Partition
from clustering.labeling.candidates import LabelCandidate, PhraseTable
from clustering.labeling.filters import LabelContext, TermSet, is_query_refinement
from clustering.labeling.selection import (
    Label,
    LabelChoice,
    add_second_phrase,
    build_label,
    choose_label,
    iter_allowed_candidates,
    order_clusters_by_size,
)
from clustering.similarity import ClusteringFeatures

# A cluster's separation is its members' mean similarity to each other, divided by that to the other documents.
# It is kept whole under a good label if it has this separation, and the label covers this fraction of it.
MIN_SEPARATION = 2.5
MIN_COVERAGE = 0.7
MIN_COLLECTION_COVERAGE = 0.5
MIN_COVERED_DOCUMENTS = 3  # two long pages can share a phrase by chance
# A cluster of this separation and size is a topic even if no single phrase covers it.
HIGH_SEPARATION = 5.0
LARGE_CLUSTER_SIZE = 6
# Below this score, a model graded more labels as incorrect than as correct.
MIN_LABEL_SCORE = 2.0
MIN_SECOND_PHRASE_SCORE = 2.0
# A document is short if less than this fraction of it is outside its excerpt. Each of its phrases is a subject.
SHORT_DOCUMENT_FRACTION = 0.3
MIN_SHORT_SEPARATION = 2.0
# The relative similarity to a label's documents that another needs to join them, with and without the label's phrase.
MIN_SIMILARITY_WITH_PHRASE = 0.5
MIN_SIMILARITY_WITHOUT_PHRASE = 0.8
MAX_UNCOVERED_RATIO = 0.4  # members without the phrase, for each member that is about it
MAX_REFINEMENT_CANDIDATES = 40


class TopicConstraints(NamedTuple):
    """Limits on the topics that `fit_clusters_to_labels` creates."""

    max_topics: int
    min_cluster_size: int
    # In a whole collection, a mix of two subjects is well separated too, so one phrase must cover a cluster.
    requires_single_phrase: bool = False


def fit_clusters_to_labels(
    similarity: Array,
    partition: Partition,
    phrases: PhraseTable,
    context: LabelContext,
    features: ClusteringFeatures,
    constraints: TopicConstraints,
) -> tuple[Partition, list[Label]]:
    """Return the topics derived from `partition`, of which there can be none, with a label for each.

    `similarity` has shape (n_documents, n_documents) and a zero diagonal.
    """
    builder = _TopicBuilder(similarity, phrases, context, features, constraints)
    rejected_clusters = []
    for cluster in order_clusters_by_size(partition):
        is_member = partition.assignments == cluster
        if not builder.try_add_whole_cluster(is_member):
            rejected_clusters.append(is_member)
    has_short_documents = builder.has_short_documents(slice(None))
    if partition.n_clusters > 1 or not has_short_documents:
        builder.split_clusters(rejected_clusters)
    if not has_short_documents:
        builder.add_refinement_topics()
    for is_member in rejected_clusters:
        builder.merge_remainder(is_member)
    builder.add_query_topic()
    labels = [
        build_label(choice, phrases, builder.assignments == topic, context)
        for topic, choice in enumerate(builder.choices)
    ]
    return Partition(builder.assignments, len(labels), partition.n_iter), labels


class _TopicBuilder:
    """The topics created so far: each document's topic in `assignments`, and each topic's label in `choices`."""

    def __init__(
        self,
        similarity: Array,
        phrases: PhraseTable,
        context: LabelContext,
        features: ClusteringFeatures,
        constraints: TopicConstraints,
    ) -> None:
        self.assignments = np.full(len(similarity), OTHER)
        self.choices: list[LabelChoice] = []
        self._similarity = similarity
        self._phrases = phrases
        self._context = context
        self._features = features
        self._constraints = constraints
        self._is_core = ~features.is_weak
        self._used_labels: list[TermSet] = []
        self._is_confirmed = np.zeros(len(similarity), bool)  # whether a document's label is certainly accurate for it

    def has_short_documents(self, documents: Array | slice) -> bool:
        """Return whether the median of `documents`, a mask or a slice, is a short document."""
        return bool(median(self._features.fraction_outside_excerpt[documents].tolist()) < SHORT_DOCUMENT_FRACTION)

    def _add_topic(self, choice: LabelChoice, members: Array, confirmed_members: Array) -> None:
        """Create a topic. `members` and `confirmed_members` are masks or indices."""
        self.assignments[members] = len(self.choices)
        self._is_confirmed[confirmed_members] = True
        self.choices.append(choice)
        self._used_labels += [self._context.get_novel_terms(phrase.terms) for phrase in choice.phrases]

    def try_add_whole_cluster(self, is_member: Array) -> bool:
        """Make a topic of a cluster if it is well separated and has an accurate label, and return whether it did."""
        is_core_member = is_member & self._is_core
        is_short = self.has_short_documents(is_member)
        separation = self._compute_separation(is_member)
        choice = self._choose_whole_cluster_label(is_core_member, separation, is_short=is_short)
        if choice is None:
            return False

        has_label = np.zeros(len(is_member), bool)
        for phrase in choice.phrases:
            has_label[self._phrases.get_documents(phrase.phrase_id)] = True
        is_similar = self._compute_relative_similarity(np.flatnonzero(is_core_member)) >= MIN_SIMILARITY_WITH_PHRASE
        members = is_member & (self._is_core | has_label | is_similar)
        self._add_topic(choice, members, members)
        best_hit = self._features.best_hit_index
        if not is_short and best_hit is not None and members[best_hit]:
            is_subject = best_hit in self._phrases.subjects.get_documents(choice.phrases[0].phrase_id)
            self._is_confirmed[best_hit] = is_subject or (has_label[best_hit] and separation >= HIGH_SEPARATION)
        return True

    def _compute_separation(self, is_member: Array) -> float:
        """Return the members' mean similarity to each other, divided by their mean similarity to other documents."""
        cluster_size = is_member.sum()
        member_rows = self._similarity[is_member]
        intra_similarity = member_rows[:, is_member].sum() / (cluster_size * (cluster_size - 1))
        inter_similarity = member_rows[:, ~is_member].mean() if cluster_size < len(is_member) else np.inf
        return float(intra_similarity / (inter_similarity + FLOAT32_EPSILON))

    def _choose_whole_cluster_label(
        self, is_core_member: Array, separation: float, *, is_short: bool
    ) -> LabelChoice | None:
        """Return a label that is accurate for a whole cluster, or None if there is none."""
        phrases = self._phrases
        context = self._context
        core_size = is_core_member.sum()
        choice = choose_label(phrases, is_core_member, context, self._used_labels)
        if not choice.phrases or choice.phrases[0].phrase_id in phrases.chapter_phrase_ids:
            return None  # a chapter title is accurate only for that chapter's pages
        if self._constraints.requires_single_phrase:
            is_accurate = self._is_good_label(choice) and len(choice.members) >= MIN_COLLECTION_COVERAGE * core_size
        elif is_short:
            choice = add_second_phrase(choice, phrases, is_core_member, context, self._used_labels)
            is_accurate = len(choice.members) > 1 and separation >= MIN_SHORT_SEPARATION
        else:
            # With chapter titles as a fallback, no cluster need be kept whole under a label that covers only a part.
            has_chapters = phrases.compute_chapter_fraction(is_core_member) >= MIN_COVERAGE
            if not has_chapters or is_query_refinement(choice.phrases[0].terms, context):
                choice = add_second_phrase(
                    choice, phrases.subjects, is_core_member, context, self._used_labels, MIN_SECOND_PHRASE_SCORE
                )
            min_covered_count = max(MIN_COVERAGE * core_size, MIN_COVERED_DOCUMENTS)
            is_covered = self._is_good_label(choice) and len(choice.members) >= min_covered_count
            is_isolated = len(choice.members) > 1 and separation >= HIGH_SEPARATION and core_size >= LARGE_CLUSTER_SIZE
            is_accurate = (is_covered and separation >= MIN_SEPARATION) or (is_isolated and not has_chapters)
        return choice if is_accurate else None

    def _is_good_label(self, choice: LabelChoice) -> bool:
        """Return whether `choice` covers two documents, and either scores well or is the query itself."""
        if len(choice.members) < 2:
            return False
        first = choice.phrases[0]
        return first.score >= MIN_LABEL_SCORE or not self._context.get_novel_terms(first.terms)

    def _compute_relative_similarity(self, document_indices: Array) -> Array:
        """Return every document's mean similarity to `document_indices`, scaled so that 1 is that among themselves."""
        mean_similarities: Array = self._similarity[document_indices].mean(axis=0)
        intra_similarity = float(mean_similarities[document_indices].sum()) / (len(document_indices) - 1)
        return mean_similarities / (intra_similarity + FLOAT32_EPSILON)

    def split_clusters(self, cluster_masks: list[Array]) -> None:
        """Repeatedly make a topic of the best subject of the largest cluster, and requeue the rest of that cluster."""
        queue = cluster_masks.copy()
        while queue and len(self.choices) < self._constraints.max_topics:
            largest_index = int(np.argmax([mask.sum() for mask in queue]))
            is_member = queue.pop(largest_index) & self._is_core & (self.assignments == OTHER)
            choice = choose_label(self._phrases.subjects, is_member, self._context, self._used_labels)
            if self._is_good_label(choice) or (len(choice.members) > 1 and self.has_short_documents(is_member)):
                matched_documents = self._add_topic_if_large(choice, is_member, MAX_UNCOVERED_RATIO)
                is_member[matched_documents] = False
                queue.append(is_member)

    def add_refinement_topics(self) -> None:
        """Make a topic of each query refinement, such as "advisory locks", even if its documents are dissimilar."""
        is_unassigned = self._is_core & (self.assignments == OTHER)
        candidates = iter_allowed_candidates(self._phrases.subjects, is_unassigned, self._context, self._used_labels)
        for candidate in islice(candidates, MAX_REFINEMENT_CANDIDATES):
            members = frozenset(member for member in candidate.members if self.assignments[member] == OTHER)
            if len(self.choices) >= self._constraints.max_topics or len(members) < self._constraints.min_cluster_size:
                continue
            if candidate.score >= MIN_LABEL_SCORE and is_query_refinement(candidate.terms, self._context):
                choice = LabelChoice([candidate._replace(members=members)], [])
                self._add_topic_if_large(choice, is_unassigned & (self.assignments == OTHER), max_uncovered_ratio=0)

    def _add_topic_if_large(self, choice: LabelChoice, is_member: Array, max_uncovered_ratio: float) -> Array:
        """Return the indices of the documents that `choice` fits, and make a topic of them if there are enough.

        They come from the cluster `is_member`, and from the unassigned documents outside it.
        """
        phrase = choice.phrases[0]
        is_chapter = phrase.phrase_id in self._phrases.chapter_phrase_ids
        covered_documents = np.array(sorted(choice.members))
        relative_similarity = self._compute_relative_similarity(covered_documents)
        is_similar = relative_similarity >= MIN_SIMILARITY_WITH_PHRASE
        if is_chapter:
            max_uncovered_ratio = 0
            is_similar |= self._constraints.requires_single_phrase

        has_phrase = np.zeros(len(is_member), bool)
        has_phrase[self._phrases.get_documents(phrase.phrase_id)] = True
        is_about = np.zeros(len(is_member), bool)
        is_about[self._phrases.subjects.get_documents(phrase.phrase_id)] = True
        is_eligible = self._is_core | is_query_refinement(phrase.terms, self._context)
        is_about &= is_similar & is_eligible & (self.assignments == OTHER)
        is_about[covered_documents] = True

        uncovered = np.flatnonzero(is_member & ~has_phrase & (relative_similarity >= MIN_SIMILARITY_WITHOUT_PHRASE))
        max_uncovered_count = int(max_uncovered_ratio * is_about.sum())
        uncovered = uncovered[np.argsort(-relative_similarity[uncovered], kind="stable")[:max_uncovered_count]]
        members = np.union1d(np.flatnonzero(is_about | (is_member & has_phrase & is_similar)), uncovered)
        if len(members) >= self._constraints.min_cluster_size:
            self._add_topic(choice, members, is_about)
            # The query itself describes the best hit better than a chapter title without a query term does.
            best_hit = self._features.best_hit_index
            if is_chapter and phrase.terms.isdisjoint(self._context.query_terms) and best_hit in members:
                self._is_confirmed[best_hit] = False
        return members

    def merge_remainder(self, is_member: Array) -> None:
        """Add a cluster's unassigned documents to a similar topic, if most of them contain that topic's label."""
        for topic, choice in enumerate(self.choices):
            phrase = choice.phrases[0]
            is_unassigned = is_member & (self.assignments == OTHER)
            phrase_documents = self._phrases.get_documents(phrase.phrase_id)
            covered_documents = phrase_documents[is_unassigned[phrase_documents]]
            is_covered = len(covered_documents) > 1 and len(covered_documents) >= MIN_COVERAGE * is_unassigned.sum()
            if is_covered and self._context.get_novel_terms(phrase.terms):
                relative_similarity = self._compute_relative_similarity(np.flatnonzero(self.assignments == topic))
                is_similar = relative_similarity[covered_documents] >= MIN_SIMILARITY_WITH_PHRASE
                self.assignments[covered_documents[is_similar]] = topic

    def add_query_topic(self) -> None:
        """Label with the query the best hit and the hits that have it in a heading, unless their label is confirmed."""
        phrase_id = self._phrases.query_phrase_id
        best_hit = self._features.best_hit_index
        if phrase_id is None or best_hit is None:
            return
        members = np.union1d(self._phrases.subjects.get_documents(phrase_id), [best_hit])
        is_eligible = self._is_core[members] | (members == best_hit)
        members = members[is_eligible & ~self._is_confirmed[members]]
        for topic, choice in enumerate(self.choices):
            if not self._context.get_novel_terms(choice.phrases[0].terms):  # the query already labels this topic
                self.assignments[members] = topic
                return
        if len(members) > 1 or best_hit in members:
            phrase = LabelCandidate(phrase_id, self._phrases.get_terms(phrase_id), frozenset(members.tolist()), 0)
            self._add_topic(LabelChoice([phrase], []), members, members)
