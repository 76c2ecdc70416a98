"""The selection of a label and a few key terms for each cluster.

Every `used_labels` here has the novel terms of each phrase that already labels a cluster.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from clustering.base import Array, Partition
from clustering.labeling import filters
from clustering.labeling.candidates import LabelCandidate, PhraseTable, rank_candidates
from clustering.labeling.filters import LabelContext, TermSet
from clustering.labeling.surface_forms import capitalize_label, select_surface_form

MAX_KEY_TERMS = 3
MAX_CANDIDATES = 12
# A label that covers less than this fraction of its cluster can take a second phrase,
SUFFICIENT_COVERAGE = 0.85
# if that covers at least this fraction more, and the two have at most this many terms.
MIN_ADDED_COVERAGE = 0.15
MAX_TWO_PHRASE_TERMS = 5


class Label(NamedTuple):
    """What is displayed for a cluster."""

    text: str = ""  # empty if no phrase qualifies
    key_terms: tuple[str, ...] = ()
    terms: TermSet = frozenset()  # the terms of `text`


class LabelChoice(NamedTuple):
    """The phrases chosen for a cluster's label."""

    phrases: list[LabelCandidate]  # zero, one or two
    alternatives: list[LabelCandidate]  # every candidate that was considered, best first

    @property
    def members(self) -> frozenset[int]:
        """The cluster's documents that contain any of the chosen phrases."""
        return frozenset().union(*(phrase.members for phrase in self.phrases))


def label_clusters(phrases: PhraseTable, partition: Partition, context: LabelContext) -> list[Label]:
    """Return a label for each cluster of `partition`, by cluster id. Larger clusters are labeled first."""
    labels = [Label()] * partition.n_clusters
    used_labels: list[TermSet] = []
    for cluster in order_clusters_by_size(partition):
        is_member = partition.assignments == cluster
        choice = choose_label(phrases, is_member, context, used_labels)
        choice = add_second_phrase(choice, phrases.subjects, is_member, context, used_labels)
        used_labels += [context.get_novel_terms(phrase.terms) for phrase in choice.phrases]
        labels[cluster] = build_label(choice, phrases, is_member, context)
    return labels


def order_clusters_by_size(partition: Partition) -> list[int]:
    """Return the cluster ids of `partition`, largest first."""
    cluster_sizes = np.bincount(partition.assignments[partition.assignments >= 0], minlength=partition.n_clusters)
    return [int(cluster) for cluster in np.argsort(-cluster_sizes, kind="stable")]


def iter_allowed_candidates(
    phrases: PhraseTable, is_member: Array, context: LabelContext, used_labels: list[TermSet]
) -> Iterator[LabelCandidate]:
    """Yield the candidates for the cluster `is_member` that pass every filter, best first."""
    for candidate in rank_candidates(phrases, is_member):
        is_rejected = (
            filters.is_uninformative(candidate.terms, context)
            or candidate.terms in context.banned_labels
            or filters.has_site_name(candidate.terms, context)
            or filters.is_redundant_label(context.get_novel_terms(candidate.terms), used_labels)
        )
        if not is_rejected:
            yield candidate


def choose_label(
    phrases: PhraseTable, is_member: Array, context: LabelContext, used_labels: list[TermSet]
) -> LabelChoice:
    """Choose the best allowed phrase for the cluster `is_member`, or the longer phrase that it is a fragment of."""
    candidates = list(islice(iter_allowed_candidates(phrases, is_member, context, used_labels), MAX_CANDIDATES))
    if not candidates:
        return LabelChoice([], [])
    return LabelChoice([_expand_fragment(candidates[0], candidates)], candidates)


def add_second_phrase(
    choice: LabelChoice,
    phrases: PhraseTable,
    is_member: Array,
    context: LabelContext,
    used_labels: list[TermSet],
    min_score: float = 0,
) -> LabelChoice:
    """Return `choice` with a second phrase from `phrases`, if its first does not cover the cluster `is_member`.

    A chapter title is never combined with another phrase, and the query itself takes no second phrase.
    """
    cluster_size = int(is_member.sum())
    if not choice.phrases or len(choice.members) >= SUFFICIENT_COVERAGE * cluster_size:
        return choice
    first = choice.phrases[0]
    if not context.get_novel_terms(first.terms) or first.phrase_id in phrases.chapter_phrase_ids:
        return choice
    alternatives = choose_label(phrases, is_member, context, used_labels).alternatives
    candidates = [candidate for candidate in alternatives if candidate.phrase_id not in phrases.chapter_phrase_ids]
    for candidate in candidates:
        if candidate.score < min_score:
            continue
        second = _expand_fragment(candidate, candidates)
        novel_terms = context.get_novel_terms(second.terms)
        is_distinct = bool(novel_terms) and novel_terms.isdisjoint(first.terms)
        is_short = len(first.terms) + len(second.terms) <= MAX_TWO_PHRASE_TERMS
        adds_coverage = len(second.members - first.members) >= MIN_ADDED_COVERAGE * cluster_size
        if is_distinct and is_short and adds_coverage:
            return choice._replace(phrases=[first, second])
    return choice


def _expand_fragment(phrase: LabelCandidate, candidates: list[LabelCandidate]) -> LabelCandidate:
    """Return `phrase`, or the longer one of `candidates` that it is a fragment of."""
    for candidate in candidates:
        if filters.is_fragment_of(phrase, candidate):
            phrase = candidate
    return phrase


def build_label(choice: LabelChoice, phrases: PhraseTable, is_member: Array, context: LabelContext) -> Label:
    """Build the Label of `choice` for the cluster `is_member`. Key terms are the next best phrases with new terms."""

    def get_surface_form(candidate: LabelCandidate) -> str:
        surface_forms = phrases.get_surface_forms(candidate.phrase_id, is_member)
        if not surface_forms:
            surface_forms = phrases.get_surface_forms(candidate.phrase_id, ~is_member)
        return select_surface_form(surface_forms)

    if not choice.phrases:
        return Label()
    label_terms = frozenset[str]().union(*(phrase.terms for phrase in choice.phrases))
    used_terms = context.get_novel_terms(label_terms)
    key_phrases = []
    for candidate in choice.alternatives:
        novel_terms = context.get_novel_terms(candidate.terms)
        if novel_terms and used_terms.isdisjoint(novel_terms) and is_member[list(candidate.members)].all():
            key_phrases.append(candidate)
            used_terms |= novel_terms
    text = ", ".join(map(get_surface_form, choice.phrases))
    if choice.phrases[0].phrase_id not in phrases.chapter_phrase_ids:
        text = capitalize_label(text)
    return Label(text, tuple(map(get_surface_form, key_phrases[:MAX_KEY_TERMS])), label_terms)
