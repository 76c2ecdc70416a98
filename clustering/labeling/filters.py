"""Predicates that reject or prefer label candidates. Each compares sets of terms."""

from collections.abc import Iterable
from dataclasses import dataclass

from clustering.labeling.candidates import LabelCandidate

TermSet = frozenset[str]
# A phrase is a fragment of a longer phrase that occurs in at least this fraction of its documents.
MIN_FRAGMENT_FRACTION = 0.6


@dataclass(frozen=True)
class LabelContext:
    """The terms that a label need not repeat, and the labels that are not allowed.

    Attributes:
        context_terms: The terms of the query, and of the labels of the topics that were drilled into.
        site_names: The terms of each site name.
        query_terms: The query's terms, if the query itself can label the cluster that is about nothing more specific.
        banned_labels: The terms of each label that the rules file bans.
    """

    context_terms: TermSet = frozenset()
    site_names: tuple[TermSet, ...] = ()
    query_terms: TermSet = frozenset()
    banned_labels: tuple[TermSet, ...] = ()

    def get_novel_terms(self, terms: TermSet) -> TermSet:
        """Return those of `terms` that are neither context terms nor in a site name."""
        return terms.difference(self.context_terms, *self.site_names)


def is_uninformative(terms: TermSet, context: LabelContext) -> bool:
    """Return whether a phrase has no novel term, and is not the query itself."""
    return not context.get_novel_terms(terms) and terms != context.query_terms


def has_site_name(terms: TermSet, context: LabelContext) -> bool:
    """Return whether `terms` include all the terms of a site name."""
    return any(site_name <= terms for site_name in context.site_names)


def is_redundant_label(novel_terms: TermSet, used_labels: Iterable[TermSet]) -> bool:
    """Return whether `novel_terms` are a subset or a superset of the novel terms of any of `used_labels`.

    The query itself has no novel terms, and is redundant only with itself.
    """
    for label_terms in used_labels:
        if novel_terms == label_terms:
            return True
        if novel_terms and label_terms and (novel_terms < label_terms or label_terms < novel_terms):
            return True
    return False


def is_query_refinement(terms: TermSet, context: LabelContext) -> bool:
    """Return whether a phrase has both a context term and a novel term, as "advisory locks" does for "locks"."""
    return bool(terms & context.context_terms and context.get_novel_terms(terms))


def is_fragment_of(shorter: LabelCandidate, longer: LabelCandidate) -> bool:
    """Return whether `longer` contains `shorter`, and covers nearly as many documents."""
    min_member_count = max(2, MIN_FRAGMENT_FRACTION * len(shorter.members))
    return shorter.terms < longer.terms and len(longer.members) >= min_member_count
