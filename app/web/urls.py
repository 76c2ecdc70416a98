"""Query-string parameters, and the URLs that a results page links to.

Parameters are held as a mapping from name to string. `filter` is the only one that can repeat in a URL, and its values
are joined with newlines.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from urllib.parse import quote, urlencode

from flask import request

from app.models import Results
from app.request_schemas import LABEL_SEPARATOR, SearchRequest, SimilarRequest

# Links omit these by default, and so target page 1 of the top level.
_NAVIGATION_PARAMS = ("topic", "label", "page", "explain")
# These belong to one search, so the links to a hit's cached copy and similar pages omit them.
_SEARCH_SPECIFIC_PARAMS = ("q", "url", "correct", "prefix", "all", *_NAVIGATION_PARAMS)


def get_request_params() -> dict[str, str]:
    """Return the current request's query parameters, with the distinct, nonblank `filter` values joined."""
    filters = dict.fromkeys(value for value in request.args.getlist("filter") if value.strip())
    return request.args.to_dict() | {"filter": "\n".join(filters)}


def expand_params(params: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return the nonempty `(name, value)` pairs of `params`, with a separate pair for each `filter` value."""
    pairs: list[tuple[str, str]] = []
    for name, value in params:
        if not value:
            continue
        if name == "filter":
            pairs.extend((name, line) for line in value.split("\n"))
        else:
            pairs.append((name, value))
    return pairs


def build_query_string(params: Mapping[str, str]) -> str:
    """Return the nonempty `params`, URL-encoded."""
    return urlencode(expand_params(params.items()), safe="/", quote_via=quote)


@cache
def _get_default_params() -> dict[str, str]:
    """Return each search parameter's default as it is written in a URL, or "" if it has none."""
    fields = SearchRequest.model_fields | SimilarRequest.model_fields
    return {
        name: "" if field.default is None or field.is_required() else str(field.default).lower()
        for name, field in fields.items()
    }


def _make_topic_params(topic_path: Sequence[tuple[int, str]]) -> dict[str, str]:
    """Return the `topic` and `label` parameters for `topic_path`, a `(number, label)` pair for each level."""
    return {
        "topic": ".".join(str(number) for number, _ in topic_path),
        "label": LABEL_SEPARATOR.join(label for _, label in topic_path),
    }


class ResultsUrlBuilder:
    """Builds URLs that differ from a results page's URL in a few parameters. They omit values that are defaults.

    Attributes:
        url_prefix: The path under which the application is mounted.
        path: The page's route, such as "/search".
        params: The request's parameters, with `topic` and `label` set to the selected topic.
        settings_suffix: "&name=value" for each setting that a hit's links propagate.
        highlight_suffix: `settings_suffix`, preceded by the query that a cached copy highlights.
    """

    def __init__(self, url_prefix: str, path: str, params: Mapping[str, str], results: Results) -> None:
        self.url_prefix = url_prefix
        self.path = path
        self._topic_path = [(breadcrumb.number, breadcrumb.topic.label) for breadcrumb in results.drilldown.breadcrumbs]
        # The request's topic number can be stale, in which case the topic was resolved by its label.
        self.params = {**params, **_make_topic_params(self._topic_path)}
        defaults = _get_default_params()
        self._non_default_params = {
            name: value for name, value in self.params.items() if value and name in defaults and value != defaults[name]
        }

        settings = self._non_default_params | dict.fromkeys(_SEARCH_SPECIFIC_PARAMS, "")
        self.settings_suffix = f"&{build_query_string(settings)}".rstrip("&")
        self.highlight_suffix = self.settings_suffix
        if query := params.get("q"):
            self.highlight_suffix = f"&q={quote(results.corrected_query or query)}{self.settings_suffix}"

    def build_url(self, path: str = "", keep: tuple[str, ...] = (), **overrides: object) -> str:
        """Return the page's URL with `overrides` applied, on the route `path` if one is given.

        An empty override removes its parameter. `topic`, `page` and `explain` are removed unless `keep` names them.
        """
        if "topic" in keep:
            keep = (*keep, "label")
        params = {
            name: value
            for name, value in self._non_default_params.items()
            if name not in _NAVIGATION_PARAMS or name in keep
        }
        params |= {name: str(value) for name, value in overrides.items()}
        return f"{self.url_prefix}{path or self.path}?{build_query_string(params)}"

    def build_breadcrumb_url(self, depth: int) -> str:
        """Return the URL of the selected topic's ancestor at `depth`, where 1 is the top level."""
        return self._build_url_for_topic_path(self._topic_path[:depth])

    def build_topic_url(self, number: int, label: str) -> str:
        """Return the URL that drills down into the displayed topic with the 1-based `number` and `label`."""
        return self._build_url_for_topic_path([*self._topic_path, (number, label)])

    def _build_url_for_topic_path(self, topic_path: Sequence[tuple[int, str]]) -> str:
        params = _make_topic_params(topic_path)
        return self.build_url(topic=params["topic"], label=params["label"])
