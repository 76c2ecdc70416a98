"""The phrases that can label a cluster, ranked by how well they cover it and distinguish it from other documents."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clustering.base import Array

COVERAGE_EXPONENT = 0.7  # of coverage and of exclusivity, relative to a phrase's quality
SINGLETON_COVERAGE = 0.01  # of a phrase in only one document, so that such phrases can still be ranked
CHAPTER_QUALITY = 1.5  # a chapter's title is always accurate, but says less about the query than a good phrase does


@dataclass(frozen=True)
class PhraseTable:
    """Which documents contain which phrases. There is an entry for each such pair, sorted by phrase id.

    Attributes:
        document_indices: Shape (n_entries,). The document of each entry.
        phrase_ids: Shape (n_entries,). The phrase of each entry.
        salience: Shape (n_entries,). From 0 to 1, how prominent the phrase is in the document: highest in a heading.
        is_subject: Shape (n_entries,). Whether the document is about the phrase, and does not merely mention it.
        qualities: Shape (n_phrases,). How good a label each phrase is, whatever the cluster.
        query_phrase_id: The phrase that equals the query, if any.
        get_surface_forms: Returns how a phrase is written in the documents of a mask of shape (n_documents,).
        get_terms: Returns a phrase's terms, without stop words.
        chapter_phrase_ids: The phrases that are chapter titles.
    """

    document_indices: Array
    phrase_ids: Array
    salience: Array
    is_subject: Array
    qualities: Array
    query_phrase_id: int | None
    get_surface_forms: Callable[[int, Array], list[str]]
    get_terms: Callable[[int], frozenset[str]]
    chapter_phrase_ids: range = range(0)

    @cached_property
    def subjects(self) -> "PhraseTable":
        """The table of only the `is_subject` entries."""
        return replace(
            self,
            document_indices=self.document_indices[self.is_subject],
            phrase_ids=self.phrase_ids[self.is_subject],
            salience=self.salience[self.is_subject],
            is_subject=self.is_subject[self.is_subject],
        )

    @cached_property
    def totals(self) -> tuple[Array, Array]:
        """The document frequency and the total salience of each phrase, by phrase id."""
        return np.bincount(self.phrase_ids), np.bincount(self.phrase_ids, self.salience)

    def with_chapters(
        self, chapters: Sequence[str], is_on_topic: Array, get_title_terms: Callable[[str], frozenset[str]]
    ) -> "PhraseTable":
        """Return a table that also has each document's chapter title as a phrase.

        `chapters` has a title for each document, or "" if it has none. The title is a subject of the documents in
        `is_on_topic`, of shape (n_documents,), which are those about the query's topic.
        """
        titles = sorted(set(chapters) - {""})
        first_id = len(self.qualities)
        entries = sorted((first_id + titles.index(title), index) for index, title in enumerate(chapters) if title)
        phrase_ids, document_indices = np.array(entries, np.intp).reshape(-1, 2).T

        def get_surface_forms(phrase_id: int, is_member: Array) -> list[str]:
            if phrase_id < first_id:
                return self.get_surface_forms(phrase_id, is_member)
            return [titles[phrase_id - first_id]]

        def get_terms(phrase_id: int) -> frozenset[str]:
            if phrase_id < first_id:
                return self.get_terms(phrase_id)
            return get_title_terms(titles[phrase_id - first_id])

        return PhraseTable(
            document_indices=np.append(self.document_indices, document_indices),
            phrase_ids=np.append(self.phrase_ids, phrase_ids),
            salience=np.append(self.salience, np.ones(len(entries))),
            is_subject=np.append(self.is_subject, is_on_topic[document_indices]),
            qualities=np.append(self.qualities, np.full(len(titles), CHAPTER_QUALITY)),
            query_phrase_id=self.query_phrase_id,
            get_surface_forms=get_surface_forms,
            get_terms=get_terms,
            chapter_phrase_ids=range(first_id, first_id + len(titles)),
        )

    def compute_chapter_fraction(self, is_member: Array) -> float:
        """Return the fraction of the documents in `is_member` that have a chapter."""
        start, end = self.phrase_ids.searchsorted([self.chapter_phrase_ids.start, self.chapter_phrase_ids.stop])
        return float(is_member[self.document_indices[start:end]].sum() / max(is_member.sum(), 1))

    def get_documents(self, phrase_id: int) -> Array:
        """Return the indices of the documents that contain the phrase `phrase_id`."""
        start, end = self.phrase_ids.searchsorted([phrase_id, phrase_id + 1])
        return self.document_indices[start:end]


class LabelCandidate(NamedTuple):
    """A phrase, scored as the label of one cluster."""

    phrase_id: int
    terms: frozenset[str]
    members: frozenset[int]  # the cluster's documents that contain the phrase
    score: float


def rank_candidates(phrases: PhraseTable, is_member: Array) -> Iterator[LabelCandidate]:
    """Yield the phrases of the cluster `is_member`, best first. A phrase needs two members, if there are two."""
    cluster_size = int(is_member.sum())
    entry_mask = is_member[phrases.document_indices]
    entry_documents = phrases.document_indices[entry_mask]
    entry_phrase_ids = phrases.phrase_ids[entry_mask]
    member_counts = np.bincount(entry_phrase_ids)
    entry_ends = member_counts.cumsum()
    min_member_count = 2 if cluster_size > 1 else 1
    phrase_ids = np.flatnonzero(member_counts >= min_member_count)

    document_frequencies, total_salience = phrases.totals
    salience = np.bincount(entry_phrase_ids, phrases.salience[entry_mask])[phrase_ids]
    coverage = np.maximum(member_counts[phrase_ids] - 1, SINGLETON_COVERAGE)
    exclusivity = salience / total_salience[phrase_ids]
    nonmember_counts = document_frequencies[phrase_ids] - member_counts[phrase_ids]
    nonmember_fractions = nonmember_counts / max(len(is_member) - cluster_size, 1)
    scores = np.sqrt(salience) * (coverage * exclusivity) ** COVERAGE_EXPONENT
    scores = scores * (1 - nonmember_fractions) * phrases.qualities[phrase_ids]

    for index in np.argsort(-scores.astype(np.float32), kind="stable"):
        phrase_id = int(phrase_ids[index])
        end = entry_ends[phrase_id]
        members = frozenset(entry_documents[end - member_counts[phrase_id] : end].tolist())
        yield LabelCandidate(phrase_id, phrases.get_terms(phrase_id), members, float(scores[index]))
