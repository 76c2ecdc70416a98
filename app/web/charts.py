"""The geometry of the comparison page's charts. chart.html draws them as SVG."""

import math
from typing import Literal, NamedTuple

from app.comparison import METHODS
from app.response_schemas import Spread, Trial
from app.web.forms import CHOICE_LABELS

MetricName = Literal[
    "intra_similarity", "inter_similarity", "aggregate_dissimilarity", "single_page_clusters", "stability"
]

# The edges of the plot area, in the coordinates of chart.html's viewBox.
PLOT_LEFT = 46
PLOT_RIGHT = 348
PLOT_TOP = 10
PLOT_BOTTOM = 172
X_PADDING = 26  # between each side of the plot area and the nearest point
MIN_Y_RANGE = 0.004
TARGET_Y_INTERVAL_COUNT = 4

METRIC_TITLES: dict[MetricName, str] = {
    "intra_similarity": "Intra-cluster similarity",
    "inter_similarity": "Inter-cluster similarity",
    "aggregate_dissimilarity": "Aggregate dissimilarity",
    "stability": "Stability between seeds",
    "single_page_clusters": "Single-page clusters",
}
_QUALITY_METRICS: tuple[MetricName, ...] = ("intra_similarity", "inter_similarity", "aggregate_dissimilarity")
_OPTION_METRICS: tuple[MetricName, ...] = ("intra_similarity", "aggregate_dissimilarity", "stability")


class _Study(NamedTuple):
    """The charts for the trials that vary one parameter."""

    parameter: str
    heading: str
    x_label: str
    metrics: tuple[MetricName, ...]


_STUDIES = (
    _Study("k", "As K grows", "K", tuple(METRIC_TITLES)),
    _Study("top_n", "As TopN grows", "TopN", _QUALITY_METRICS),
    _Study("restarts", "The effect of restarts", "Restarts", _OPTION_METRICS),
    _Study("linkage", "The effect of linkage on buckshot", "Linkage", _OPTION_METRICS),
    _Study("recompute", "The effect of recompute on k-means", "Recompute", _OPTION_METRICS),
)


class Point(NamedTuple):
    """The coordinates of a mean, and of the ends of its error bar."""

    x: float
    y: float
    y_low: float
    y_high: float


class Series(NamedTuple):
    """One clustering method's points, and the values that they plot."""

    method: str
    label: str
    points: list[Point]
    values: list[Spread]


class Chart(NamedTuple):
    """One metric plotted against one parameter."""

    title: str
    x_label: str
    x_ticks: list[tuple[float, int | str]]  # (coordinate, label)
    y_ticks: list[tuple[float, str]]
    series: list[Series]
    has_lines: bool  # points are connected only if the parameter is numeric


def build_study_charts(trials: list[Trial]) -> list[tuple[str, list[Chart]]]:
    """Return `(heading, charts)` for each study that occurs in `trials`."""
    sections = []
    for study in _STUDIES:
        study_trials = [trial for trial in trials if trial["study"] == study.parameter]
        if study_trials:
            charts = [_build_chart(study_trials, metric, study.x_label) for metric in study.metrics]
            sections.append((study.heading, charts))
    return sections


def _build_chart(trials: list[Trial], metric: MetricName, x_label: str) -> Chart:
    parameter_values = list(dict.fromkeys(trial["value"] for trial in trials))
    x_coordinates = _compute_x_coordinates(parameter_values)
    all_values = [_get_metric(trial, metric) for trial in trials]
    tick_values = _compute_tick_values(
        min(value["mean"] - value["spread"] for value in all_values),
        max(value["mean"] + value["spread"] for value in all_values),
    )
    y_range = tick_values[-1] - tick_values[0]

    def compute_y_coordinate(number: float) -> float:
        return round(PLOT_BOTTOM - (PLOT_BOTTOM - PLOT_TOP) * (number - tick_values[0]) / y_range, 1)

    series = []
    for method in METHODS:
        values = [_get_metric(trial, metric) for trial in trials if trial["method"] == method]
        if not values:
            continue
        points = []
        for x, value in zip(x_coordinates, values, strict=True):
            mean = value["mean"]
            points.append(
                Point(
                    x,
                    compute_y_coordinate(mean),
                    compute_y_coordinate(mean - value["spread"]),
                    compute_y_coordinate(mean + value["spread"]),
                )
            )
        series.append(Series(method, CHOICE_LABELS[method], points, values))
    return Chart(
        title=METRIC_TITLES[metric],
        x_label=x_label,
        x_ticks=list(zip(x_coordinates, parameter_values, strict=True)),
        y_ticks=[(compute_y_coordinate(tick_value), f"{tick_value:.4g}") for tick_value in tick_values],
        series=series,
        has_lines=isinstance(parameter_values[0], int),
    )


def _get_metric(trial: Trial, metric: MetricName) -> Spread:
    if metric == "stability":  # one number for all seeds
        return {"mean": trial["stability"], "spread": 0}
    return trial[metric]


def _compute_x_coordinates(parameter_values: list[int | str]) -> list[float]:
    """Return a coordinate for each value: on a linear scale for numbers, and evenly spaced for categories."""
    positions = [value if isinstance(value, int) else index for index, value in enumerate(parameter_values)]
    position_range = (positions[-1] - positions[0]) or 1
    width = PLOT_RIGHT - PLOT_LEFT - 2 * X_PADDING
    return [
        round(PLOT_LEFT + X_PADDING + width * (position - positions[0]) / position_range, 1) for position in positions
    ]


def _compute_tick_values(low: float, high: float) -> list[float]:
    """Return at least two ticks that cover `low` to `high`, spaced by 1, 2 or 5 times a power of ten."""
    min_step = max(high - low, MIN_Y_RANGE) / TARGET_Y_INTERVAL_COUNT
    magnitude = 10 ** math.floor(math.log10(min_step))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_step)
    first_multiple = math.floor(low / step)
    last_multiple = max(math.ceil(high / step), first_multiple + 1)
    return [multiple * step for multiple in range(first_multiple, last_multiple + 1)]
