"""View models for the main column of the results page: hits, topics, breadcrumbs and pagination."""

import math
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from app.models import HitDetails, Results, load_hit_details
from app.serializers import build_page_link
from app.topics.grouping import Topic
from app.web.urls import ResultsUrlBuilder
from clustering.metrics import ClusterMetrics
from indexer.models import Page
from indexer.search.hits import Explanation

TOPIC_COLOR_COUNT = 13  # classes c0 to c12 in style.css: the most topics that `auto` produces
PAGINATION_RADIUS = 2  # the number of pages linked on each side of the current one


class HitView(NamedTuple):
    """One displayed hit."""

    rank: int
    page: Page
    link: str
    section_heading: str | None
    section_links: list[tuple[str | None, str]]  # (heading, link) of each other matching section
    is_semantic_only: bool
    is_pinned: bool
    quoted_url: str
    snippet_fragments: list[str]  # plain text at even indices, matches at odd indices
    score: float
    cosine: float
    centroid_similarity: float | None
    duplicate_urls: list[str]
    explanation: list[Explanation] | None


class TopicView(NamedTuple):
    """One topic, with its drill-down link and the hits displayed under its label."""

    topic: Topic
    link: str
    color_class: str
    hits: list[HitView]


@dataclass(frozen=True)
class ResultsView:
    """The hits and topics of a results page, computed so that the template only does layout."""

    main_hits: list[HitView]  # one page of the flat list, or the top hits that precede the topics
    main_hit_topics: list[TopicView | None]  # the topic of each main hit; empty for a flat list
    topics: list[TopicView]  # without `other_topic`
    other_topic: TopicView | None  # the hits that are in no labeled topic
    metrics: ClusterMetrics | None  # None if the hits were not clustered
    breadcrumb_links: list[tuple[str, str]]  # (label, link), outermost topic first
    page_links: list[tuple[int, str]]  # (page number, link); empty unless a flat list has several pages

    @classmethod
    def from_results(cls, results: Results, urls: ResultsUrlBuilder) -> "ResultsView":
        """Build the view of `results`, with links from `urls`."""
        layout = results.layout
        drilldown = results.drilldown
        hit_views = _build_hit_views(results, urls)
        topic_views = _build_topic_views(results, urls, hit_views)
        labeled_topics = [view for view in topic_views if not view.topic.is_other]

        main_hit_topics = []
        page_links = []
        if layout.is_flat_list:
            page_links = _build_page_links(results, urls)
            if len(labeled_topics) < 2:
                labeled_topics = []
        else:
            main_hit_topics = [_find_topic(labeled_topics, hit_index) for hit_index in layout.main_indices]

        return cls(
            main_hits=[hit_views[hit_index] for hit_index in layout.main_indices],
            main_hit_topics=main_hit_topics,
            topics=labeled_topics,
            other_topic=next((view for view in topic_views if view.topic.is_other), None),
            metrics=drilldown.grouping.metrics if drilldown.grouping else None,
            breadcrumb_links=[
                (breadcrumb.topic.label, urls.build_breadcrumb_url(depth))
                for depth, breadcrumb in enumerate(drilldown.breadcrumbs, 1)
            ],
            page_links=page_links,
        )


def _find_topic(topic_views: list[TopicView], hit_index: int) -> TopicView | None:
    return next((view for view in topic_views if hit_index in view.topic.members), None)


def _build_topic_views(results: Results, urls: ResultsUrlBuilder, hit_views: dict[int, HitView]) -> list[TopicView]:
    return [
        TopicView(
            topic=topic,
            link=urls.build_topic_url(topic_index + 1, topic.label),
            color_class=f"c{topic_index % TOPIC_COLOR_COUNT}",
            hits=[hit_views[hit_index] for hit_index in results.layout.topic_indices[topic_index]],
        )
        for topic_index, topic in enumerate(results.drilldown.topics)
    ]


def _build_hit_views(results: Results, urls: ResultsUrlBuilder) -> dict[int, HitView]:
    """Return the views of the displayed hits, by index in `results.hits`."""
    hit_indices = results.layout.displayed_indices
    similarities = _get_centroid_similarities(results) if results.request.details else None
    hit_details = load_hit_details(results.hits.take(hit_indices))
    return {
        index: _build_hit_view(results, urls, details, similarities[index] if similarities else None)
        for index, details in zip(hit_indices, hit_details, strict=True)
    }


def _get_centroid_similarities(results: Results) -> list[float] | None:
    """Return each hit's similarity to its topic's centroid, or after a drill-down to the selected topic's."""
    drilldown = results.drilldown
    similarities: list[float] | None = None
    if drilldown.breadcrumbs:
        breadcrumb = drilldown.breadcrumbs[-1]
        members = sorted(breadcrumb.topic.members)
        similarities = breadcrumb.parent_grouping.metrics.centroid_similarities[members].tolist()
    elif drilldown.grouping:
        similarities = drilldown.grouping.metrics.centroid_similarities.tolist()
    return similarities


def _build_hit_view(
    results: Results, urls: ResultsUrlBuilder, details: HitDetails, centroid_similarity: float | None
) -> HitView:
    hit = details.hit
    page = details.page
    section_links = []
    for section in details.other_sections:
        link = build_page_link(page, urls.url_prefix, section.anchor, urls.highlight_suffix, opens_at_match=False)
        section_links.append((section.heading, link))
    return HitView(
        rank=hit.rank,
        page=page,
        link=build_page_link(page, urls.url_prefix, details.best_section.anchor, urls.highlight_suffix),
        section_heading=details.best_section.heading,
        section_links=section_links,
        is_semantic_only=details.is_semantic_only,
        is_pinned=hit.is_pinned,
        quoted_url=quote(page.url),
        snippet_fragments=[_join_lines(fragment) for fragment in results.snippets[hit.doc_id].fragments],
        score=hit.score,
        cosine=details.cosine,
        centroid_similarity=centroid_similarity,
        duplicate_urls=details.duplicate_urls,
        explanation=results.hits.explain_score(hit.doc_id) if results.request.explain else None,
    )


def _join_lines(text: str) -> str:
    """Return `text` on one line, with a middle dot at each line break that does not follow . or :."""
    return text.replace(".\n", ". ").replace(":\n", ": ").replace("\n", " · ")


def _build_page_links(results: Results, urls: ResultsUrlBuilder) -> list[tuple[int, str]]:
    """Return `(page_number, link)` for the first page, the last page, and the pages near the current one."""
    request = results.request
    hit_count = results.hits.total_count if request.is_flat_list else len(results.hits)
    page_count = math.ceil(hit_count / request.per_page)
    if page_count == 0 or page_count == request.page == 1:
        return []
    first_nearby = max(1, request.page - PAGINATION_RADIUS)
    last_nearby = min(page_count, request.page + PAGINATION_RADIUS)
    page_numbers = sorted({1, page_count, *range(first_nearby, last_nearby + 1)})
    return [(number, urls.build_url(keep=("topic",), page=number if number > 1 else "")) for number in page_numbers]
