"""Groups the hits of a request into topics, and drills down into the topic that the request names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from app.request_schemas import LABEL_SEPARATOR, HitsRequest
from app.topics.features import TopicContext
from app.topics.grouping import Grouping, Topic
from indexer.errors import NotFoundError
from indexer.search.highlighter import Highlighter
from indexer.search.hit_features import HitSet
from indexer.search.hits import Hits

TOPICS_CHANGED_NOTE = "The topics have changed since this link was made, and “{}” is no longer among them."

# A function that clusters hits. Its last argument is the topic path: the numbers of the enclosing topics.
Grouper = Callable[[HitSet, TopicContext, tuple[int, ...]], Grouping]


@dataclass(frozen=True)
class Breadcrumb:
    """A topic that was drilled into."""

    topic: Topic
    number: int  # among its siblings, from 1
    parent_grouping: Grouping  # which has the topic and its siblings


@dataclass(frozen=True)
class DrillDown:
    """The hits in view, and their topics. A topic's members are indices in `hits`."""

    hits: Hits  # in rank order: the whole window, or the members of the last breadcrumb's topic
    grouping: Grouping | None = None  # None if the hits are not grouped
    breadcrumbs: tuple[Breadcrumb, ...] = ()  # outermost first
    notes: tuple[str, ...] = ()  # for the visitor

    @property
    def topics(self) -> list[Topic]:
        """The topics of the hits in view."""
        return self.grouping.topics if self.grouping else []

    def get_list_order(self) -> Sequence[int]:
        """Return the indices of all `hits` in the order of a flat list: by rank, or as the open topic orders them."""
        if not self.breadcrumbs:
            return range(len(self.hits))
        members = self.breadcrumbs[-1].topic.members
        indices: list[int] = np.sort(members).searchsorted(members).tolist()
        return indices


def build_hit_set(hits: Hits, highlighter: Highlighter, *, use_embeddings: bool) -> HitSet:
    """Return `hits` with the best section of each, as the input of feature extraction."""
    if hits.matches.query.terms:
        section_ids = np.array([sections[0] for sections in hits.find_best_sections()], int)
    else:
        section_ids = hits.corpus.page_section_offsets[hits.doc_ids]
    embeddings = hits.corpus.embeddings if use_embeddings else None
    get_embeddings = embeddings.get_vectors if embeddings else None
    # A low score marks a hit as weak, so scores that depend on links are replaced with a constant.
    scores = np.ones(len(hits)) if hits.breakdown.uses_links else hits.scores
    return HitSet(hits.corpus, hits.doc_ids, section_ids, scores, get_embeddings, hits.texts, highlighter)


def group_and_drill_down(
    request: HitsRequest, hits: Hits, highlighter: Highlighter, context: TopicContext, grouper: Grouper
) -> DrillDown:
    """Group `hits`. For a `request.topic` such as 2.1, open each topic on that path in turn and group its members."""
    if len(hits) == 0:
        return DrillDown(hits)
    numbers = [int(number) for number in request.topic.split(".")] if request.topic else []
    labels = request.label.split(LABEL_SEPARATOR) if request.label else []
    hit_set = build_hit_set(hits, highlighter, use_embeddings=request.meaning)
    grouping = grouper(hit_set, context, ())
    breadcrumbs: tuple[Breadcrumb, ...] = ()
    for depth, requested_number in enumerate(numbers):
        label = labels[depth] if depth < len(labels) else None
        number = _find_topic_number(grouping.topics, requested_number, label)
        if number is None:
            if label is None:
                raise NotFoundError(f"topic {request.topic} is not among these topics; the index may have changed")
            return DrillDown(hits, grouping, breadcrumbs, (TOPICS_CHANGED_NOTE.format(label),))
        topic = grouping.topics[number - 1]
        breadcrumbs += (Breadcrumb(topic, number, grouping),)
        member_indices = np.sort(topic.members)
        hits = hits.take(member_indices)
        hit_set = hit_set.take(member_indices)
        context = _narrow_context(context, topic)
        grouping = grouper(hit_set, context, tuple(breadcrumb.number for breadcrumb in breadcrumbs))
    return DrillDown(hits, grouping, breadcrumbs)


def _find_topic_number(topics: list[Topic], number: int, label: str | None) -> int | None:
    """Return `number` if that topic has `label` or none is given, else the number of the topic that has it, if any."""
    if number <= len(topics) and label in (None, topics[number - 1].label):
        return number
    return next((number for number, topic in enumerate(topics, 1) if topic.label == label), None)


def _narrow_context(context: TopicContext, topic: Topic) -> TopicContext:
    """Return the context inside `topic`, whose label's terms cannot label a subtopic."""
    label_context = replace(
        context.label_context,
        context_terms=context.label_context.context_terms | topic.terms,
        query_terms=frozenset(),
    )
    return replace(context, label_context=label_context)
