"""The search form and the filter chips. The controls' limits and help text come from the request models."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from flask import current_app
from jinja2 import Template
from markupsafe import Markup

from app.request_schemas import CompareRequest, get_parameter_schemas
from app.web.urls import build_query_string, expand_params
from indexer.search.ranking.rankers import RANKERS


def _list_rankers_using(parameter: str) -> tuple[str, ...]:
    """Return the names of the rankers that use `parameter`."""
    return tuple(name for name, ranker in RANKERS.items() if parameter in ranker.parameters)


MAX_SETTING_LENGTH = 2000  # longer values are truncated, which bounds the size of the cache of rendered controls
_CONTROLS_CACHE_SIZE = 256
CHOICE_LABELS = {
    "auto": "Automatic",
    "kmeans": "K-means",
    "buckshot": "Buckshot",
    "bisecting": "Bisecting k-means",
    "none": "Plain list",
    **{name: ranker.title for name, ranker in RANKERS.items()},
    "centroid": "By centroid",
    "rank": "By rank",
    "looser": "The looser half",
    "largest": "The largest",
}
_FILTER_TITLES = {"site": "Section", "type": "File type", "lang": "Language"}
# The filters that have a dedicated parameter. Any other filter is a value of `filter`.
_FILTER_PARAM_TITLES = {
    "site": _FILTER_TITLES["site"],
    "type": _FILTER_TITLES["type"],
    "after": "From",
    "before": "Before",
}

_SEEDED_METHODS = ("kmeans", "buckshot", "bisecting")
_CLUSTERING_METHODS = ("auto", *_SEEDED_METHODS)
_MAIN_CONTROLS = ("cluster", "k", "top_n", "display")
# Each control under "More options", with the values of `cluster` or `rank` for which style.css shows it.
# An empty tuple means that it is always shown.
_ADVANCED_CONTROLS: dict[str, tuple[str, ...]] = {
    "sort": (),
    "after": (),
    "before": (),
    "rank": (),
    "meaning": (),
    "weight": _list_rankers_using("weight"),
    "damping": _list_rankers_using("damping"),
    "root": _list_rankers_using("root"),
    "order": _CLUSTERING_METHODS,
    "restarts": _SEEDED_METHODS,
    "recompute": _SEEDED_METHODS,
    "linkage": ("buckshot",),
    "sample": ("buckshot",),
    "split": ("bisecting",),
    "seed": _SEEDED_METHODS,
    "per_page": (),
    "details": _CLUSTERING_METHODS,
}
_RANKER_CONTROLS = ("weight", "damping", "root")
_HIT_LIST_CONTROLS = ("order", "per_page", "details")
_COMPARE_MAIN_CONTROLS = ("k", "top_n", "seeds")
# The comparison lists no hits and runs every method, so only the choice of ranker hides a control.
_COMPARE_ADVANCED_CONTROLS = {
    name: visible_for if name in _RANKER_CONTROLS else ()
    for name, visible_for in _ADVANCED_CONTROLS.items()
    if name not in _HIT_LIST_CONTROLS
}
_HIDDEN_SETTINGS = ("site", "type", "filter", "operators")
_SETTINGS = frozenset((*_MAIN_CONTROLS, *_COMPARE_MAIN_CONTROLS, *_ADVANCED_CONTROLS, *_HIDDEN_SETTINGS))


class FormControl(NamedTuple):
    """One input of the search form."""

    name: str
    value: str  # as submitted, even if it is invalid
    schema: dict[str, Any]  # the parameter's JSON Schema
    visible_for: tuple[str, ...]  # see _ADVANCED_CONTROLS
    is_invalid: bool


class SearchForm(NamedTuple):
    """The form in the header of every page."""

    action: str
    query: str
    controls: Markup
    settings: list[tuple[str, str]]  # for the hidden inputs of a page that omits the controls


def build_search_form(path: str, params: Mapping[str, str], invalid_parameter: str = "") -> SearchForm:
    """Return the form for the route `path`, filled in from `params`, with `invalid_parameter` marked.

    The form of /similar also submits to /search, which shows the pages similar to `url` if the query is empty.
    """
    settings = [(name, value[:MAX_SETTING_LENGTH]) for name, value in params.items() if name in _SETTINGS]
    # These identify the current view, which the "Apply" button preserves.
    view_param_names = ("url", "topic", "label") if path == "/similar" else ("topic", "label")
    view_params = [(name, params[name]) for name in view_param_names if params.get(name)]
    action = "/compare" if path == "/compare" else "/search"
    template = current_app.jinja_env.get_template("controls.html")
    controls = _render_controls(template, action, (*settings, *view_params), invalid_parameter)
    return SearchForm(action, params.get("q", ""), controls, expand_params(settings))


@lru_cache(maxsize=_CONTROLS_CACHE_SIZE)
def _render_controls(
    template: Template, action: str, param_pairs: tuple[tuple[str, str], ...], invalid_parameter: str
) -> Markup:
    """Render the form's controls. The result is cached, because most requests have the same settings."""
    params = dict(param_pairs)
    is_comparison = action == "/compare"
    main_names = _COMPARE_MAIN_CONTROLS if is_comparison else _MAIN_CONTROLS
    advanced_visibility = _COMPARE_ADVANCED_CONTROLS if is_comparison else _ADVANCED_CONTROLS
    hidden_names = [name for name in (*_HIDDEN_SETTINGS, "url", "label") if name != invalid_parameter]
    html = template.render(
        main_controls=[_build_control(name, (), params, invalid_parameter) for name in main_names],
        advanced_controls=[
            _build_control(name, visible_for, params, invalid_parameter)
            for name, visible_for in advanced_visibility.items()
        ],
        hidden_params=expand_params((name, params.get(name, "")) for name in hidden_names),
        topic=params.get("topic") if invalid_parameter != "topic" else None,
        choice_labels=CHOICE_LABELS,
    )
    return Markup(html)


def _build_control(
    name: str, visible_for: tuple[str, ...], params: Mapping[str, str], invalid_parameter: str
) -> FormControl:
    schema = get_parameter_schemas(CompareRequest)[name]
    # A default of None becomes the empty string.
    default_value = str(schema["default"]).lower().removeprefix("none")
    # A union, such as a number or "auto", has its bounds in the numeric variant.
    numeric_variant: dict[str, Any] = next((variant for variant in schema.get("anyOf", ()) if "maximum" in variant), {})
    is_invalid = name == invalid_parameter
    return FormControl(
        name=name,
        value=params.get(name, "").strip() or default_value,
        schema=schema | numeric_variant,
        visible_for=() if is_invalid else visible_for,
        is_invalid=is_invalid,
    )


def build_filter_chips(url_prefix: str, path: str, params: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return `(label, link)` for each active filter in `params`. The link removes that filter."""

    def build_url(name: str, new_value: str) -> str:
        new_params = {**params, name: new_value, "topic": "", "label": "", "page": ""}
        return f"{url_prefix}{path}?{build_query_string(new_params)}"

    chips = []
    for name, title in _FILTER_PARAM_TITLES.items():
        if params.get(name, "").strip():
            chips.append((f"{title}: {params[name]}", build_url(name, "")))
    field_filters = params["filter"].split("\n") if params.get("filter") else []
    for field_filter in field_filters:
        name, _, value = field_filter.partition(":")
        remaining_filters = "\n".join(other for other in field_filters if other != field_filter)
        chips.append((f"{get_filter_title(name)}: {value}", build_url("filter", remaining_filters)))
    return chips


def get_filter_title(name: str) -> str:
    """Return the title that visitors see for the facet or field `name`."""
    return _FILTER_TITLES.get(name, name.replace("_", " ").capitalize())
