"""View models for the sidebar of the results page: the treemap, the timeline and the facets."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from app.models import Results
from app.web.forms import get_filter_title
from app.web.results_view import TopicView
from app.web.timeline import MAX_YEAR, Bar, build_bars
from app.web.treemap import Tile, build_tiles
from app.web.urls import ResultsUrlBuilder
from indexer.analysis.fields import normalize_field_name
from indexer.dates import ISO_DATE_PATTERN


class FacetLink(NamedTuple):
    """A link that filters the search by one facet value."""

    label: str
    hit_count: int | None  # None if it was not counted
    link: str


@dataclass(frozen=True)
class SidebarView:
    """The contents of the sidebar. An empty list hides its part."""

    tiles: list[tuple[TopicView, Tile]]
    timeline_bars: list[tuple[Bar, str]]  # each with the link that filters by its period
    facets: list[tuple[str, list[FacetLink]]]  # (title, links)

    @classmethod
    def from_results(
        cls, results: Results, topics: list[TopicView], urls: ResultsUrlBuilder, *, has_timeline: bool
    ) -> "SidebarView":
        """Build the sidebar for `results`, whose labeled topics are `topics`."""
        return cls(
            tiles=_build_treemap(topics) if len(topics) > 1 else [],
            timeline_bars=_build_timeline(results, topics, urls) if has_timeline else [],
            facets=_build_facets(results, urls),
        )


def _build_treemap(topics: list[TopicView]) -> list[tuple[TopicView, Tile]]:
    largest_first = sorted(topics, key=lambda view: -len(view.topic.members))
    tiles = build_tiles([(view.topic.label, len(view.topic.members)) for view in largest_first])
    return list(zip(largest_first, tiles, strict=True))


def _build_timeline(results: Results, topics: list[TopicView], urls: ResultsUrlBuilder) -> list[tuple[Bar, str]]:
    """Return each bar with a link to the intersection of its period and the request's date range."""
    after = results.request.after or ""
    before = results.request.before or str(MAX_YEAR)
    return [
        (bar, urls.build_url(after=max(bar.after, after), before=min(bar.before, before)))
        for bar in build_bars(_count_hits_by_date(results, topics))
    ]


def _count_hits_by_date(results: Results, topics: list[TopicView]) -> dict[tuple[str, str], int]:
    """Return hit counts by `(date, color_class)`. A flat list loads only one page, so it uses the year facet."""
    if results.request.is_flat_list:
        year_counts = results.facets.get("year", {})
        return {
            (year, ""): count for year, count in year_counts.items() if count and re.fullmatch(ISO_DATE_PATTERN, year)
        }
    color_by_hit_index: dict[int, str] = {}
    for view in topics:
        color_by_hit_index |= dict.fromkeys(view.topic.members, view.color_class)
    pages = results.hits.get_pages()
    return Counter((page.date, color_by_hit_index.get(index, "")) for index, page in enumerate(pages) if page.date)


def _build_facets(results: Results, urls: ResultsUrlBuilder) -> list[tuple[str, list[FacetLink]]]:
    """Return the facets that can narrow the search. Their links apply to all hits, and clear any selected topic."""
    facets = []
    for name, counts in results.facets.items():
        narrows_search = any(count != results.hits.total_count for count in counts.values())
        if narrows_search or (name == "site" and len(counts) > 1):
            values = sorted(counts, reverse=True) if name == "year" else list(counts)
            links = [_build_facet_link(results, urls, name, value) for value in values]
            facets.append((get_filter_title(name), links))
    return facets


def _build_facet_link(results: Results, urls: ResultsUrlBuilder, name: str, value: str) -> FacetLink:
    hit_count = results.facets[name][value]
    if name == "site":
        return FacetLink(value.rpartition("/")[2], hit_count, urls.build_url(site=value))
    if name == "type":
        return FacetLink(value, hit_count, urls.build_url(type=value))
    filters = [*results.request.filter, f"{normalize_field_name(name)}:{value}"]
    return FacetLink(value, hit_count, urls.build_url(filter="\n".join(filters)))
