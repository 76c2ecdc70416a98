"""The results of a request, before they are rendered as HTML, JSON or CSV."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from app.request_schemas import TOP_HIT_COUNT, HitsRequest
from app.topics.drilldown import DrillDown
from indexer.models import Page
from indexer.search.highlighter import Highlighter
from indexer.search.hits import Hit, Hits
from indexer.search.snippets import SectionLink, Snippet, build_section_links

# By facet and then by value: the number of hits that the filter would give, or None if it was not counted.
Facets = Mapping[str, Mapping[str, int | None]]


@dataclass(frozen=True)
class PageLayout:
    """Which hits a results page displays, as indices in the hits in view."""

    is_flat_list: bool
    main_indices: Sequence[int]  # one page of the flat list, or the top hits that precede the topics
    topic_indices: Sequence[Sequence[int]]  # for each topic, the hits under its label; none in a flat list

    @classmethod
    def from_drilldown(cls, request: HitsRequest, drilldown: DrillDown) -> "PageLayout":
        """Lay out the hits by topic, unless `request` asks for a list, a topic is open or there are too few topics."""
        hit_count = len(drilldown.hits)
        no_topic_indices: list[list[int]] = [[] for _ in drilldown.topics]
        if request.is_flat_list:
            return cls(True, range(hit_count), no_topic_indices)  # the window is already the requested page

        labeled_topic_count = sum(not topic.is_other for topic in drilldown.topics)
        has_too_few_topics = labeled_topic_count < 2 and request.cluster == "auto" and request.k == "auto"
        if drilldown.breadcrumbs or has_too_few_topics or hit_count == 0:
            start = (request.page - 1) * request.per_page
            return cls(True, drilldown.get_list_order()[start : start + request.per_page], no_topic_indices)

        topic_indices = []
        for topic in drilldown.topics:
            members_below_top = [member for member in topic.members if member >= TOP_HIT_COUNT]
            topic_indices.append(members_below_top[: request.display])
        return cls(False, range(min(TOP_HIT_COUNT, hit_count)), topic_indices)

    @property
    def displayed_indices(self) -> list[int]:
        """The indices of all displayed hits."""
        return [*self.main_indices, *chain.from_iterable(self.topic_indices)]


@dataclass(frozen=True)
class Results:
    """The data of a response to a search, a search for similar pages or a browse request."""

    request: HitsRequest
    drilldown: DrillDown
    layout: PageLayout
    highlighter: Highlighter
    snippets: Mapping[int, Snippet]  # of the displayed hits, by doc_id
    notes: Sequence[str]  # for the visitor
    took_ms: float
    facets: Facets = field(default_factory=dict)
    suggested_query: str | None = None  # "Did you mean"
    corrected_query: str | None = None  # the query that was run in place of the request's
    reference_page: Page | None = None  # in a search for similar pages

    @property
    def hits(self) -> Hits:
        """The hits in view, in rank order."""
        return self.drilldown.hits


class HitDetails(NamedTuple):
    """The attributes of a hit that the results page and the JSON API share, apart from its snippet."""

    hit: Hit
    page: Page
    best_section: SectionLink  # the target of the hit's link
    other_sections: list[SectionLink]  # other sections that score nearly as high
    cosine: float
    is_semantic_only: bool
    duplicate_urls: list[str]


def load_hit_details(hits: Hits) -> list[HitDetails]:
    """Return the details of each of `hits`. One call for many hits is much faster than a call for each."""
    section_ids = hits.find_best_sections()
    cosines = hits.compute_cosines().tolist()
    is_semantic_only = hits.compute_semantic_only_mask().tolist()
    duplicate_urls = hits.get_duplicate_urls()
    details = []
    for index, hit in enumerate(hits):
        page = hits.texts.get_page(hit.doc_id)
        best_section, *other_sections = build_section_links(hits.texts, hit.doc_id, section_ids[index])
        details.append(
            HitDetails(
                hit, page, best_section, other_sections, cosines[index], is_semantic_only[index], duplicate_urls[index]
            )
        )
    return details
