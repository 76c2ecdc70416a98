"""The geometry of the timeline: a stacked bar for each period, colored by topic. sidebar.html draws it as SVG."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from datetime import date
from typing import NamedTuple

WIDTH = 280
HEIGHT = 64
MIN_BAR_HEIGHT = 1.5
MAX_BARS = 31
MAX_YEAR = 9999


class BarSegment(NamedTuple):
    """The part of a bar that represents one topic's hits."""

    color_class: str  # empty for hits that are in no topic
    y: float
    height: float


class Bar(NamedTuple):
    """The bar of the period from `after` (inclusive) to `before` (exclusive)."""

    label: str
    after: str
    before: str
    hit_count: int
    x: float
    width: float
    segments: list[BarSegment]


class _TimeScale(NamedTuple):
    """A division of time into consecutively numbered periods. Dates are YYYY, YYYY-MM or YYYY-MM-DD."""

    min_date_length: int  # a shorter date spans several periods
    get_period: Callable[[str], int]
    get_start_date: Callable[[int], str]


def _make_year_scale(years_per_period: int) -> _TimeScale:
    return _TimeScale(
        min_date_length=len("YYYY"),
        get_period=lambda iso_date: int(iso_date[:4]) // years_per_period,
        get_start_date=lambda period: f"{min(period * years_per_period, MAX_YEAR):04}",
    )


_MONTH_SCALE = _TimeScale(
    min_date_length=len("YYYY-MM"),
    get_period=lambda iso_date: int(iso_date[:4]) * 12 + int(iso_date[5:7]) - 1,
    get_start_date=lambda period: f"{period // 12:04}-{period % 12 + 1:02}",
)
_DAY_SCALE = _TimeScale(
    min_date_length=len("YYYY-MM-DD"),
    get_period=lambda iso_date: date.fromisoformat(iso_date).toordinal(),
    get_start_date=lambda period: date.fromordinal(period).isoformat(),
)
_SCALES = (*map(_make_year_scale, (1000, 100, 20, 5, 1)), _MONTH_SCALE, _DAY_SCALE)  # coarsest first


def build_bars(hit_counts: Mapping[tuple[str, str], int]) -> list[Bar]:
    """Return the bars for `hit_counts`, keyed by `(date, color_class)`, or none if there is only one period."""
    scale = _select_scale([iso_date for iso_date, _ in hit_counts])
    if scale is None:
        return []
    counts_by_period: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for (iso_date, color_class), hit_count in hit_counts.items():
        counts_by_period[scale.get_period(iso_date)][color_class] += hit_count
    if len(counts_by_period) < 2:
        return []

    first_period = min(counts_by_period)
    bar_width = WIDTH / (max(counts_by_period) - first_period + 1)
    height_per_hit = HEIGHT / max(counts.total() for counts in counts_by_period.values())
    bars = []
    for period, counts_by_color in sorted(counts_by_period.items()):
        after = scale.get_start_date(period)
        before = scale.get_start_date(period + 1)
        bar = Bar(
            label=_format_period(after, before),
            after=after,
            before=before,
            hit_count=counts_by_color.total(),
            x=round((period - first_period) * bar_width, 1),
            width=round(bar_width, 1),
            segments=_stack_segments(counts_by_color, height_per_hit),
        )
        bars.append(bar)
    return bars


def _select_scale(dates: list[str]) -> _TimeScale | None:
    """Return the finest scale that the precision of `dates` allows and that spans them in at most MAX_BARS periods."""
    if not dates or max(dates) >= str(MAX_YEAR):  # the next period would have no valid start date
        return None
    shortest_length = min(map(len, dates))
    selected_scale = None
    for scale in _SCALES:
        if shortest_length < scale.min_date_length:
            break
        if scale.get_period(max(dates)) - scale.get_period(min(dates)) >= MAX_BARS:
            break
        selected_scale = scale
    return selected_scale


def _format_period(after: str, before: str) -> str:
    """Return a label such as "1950 to 1954" for a period of several years, and otherwise its start date."""
    if len(after) == len("YYYY") and int(before) - int(after) > 1:
        return f"{after} to {int(before) - 1}"
    return after


def _stack_segments(counts_by_color: Counter[str], height_per_hit: float) -> list[BarSegment]:
    """Return a bar's segments from the bottom up. Every bar has its colors in the same order."""
    segments = []
    y = float(HEIGHT)
    for color_class, hit_count in sorted(counts_by_color.items()):
        height = max(hit_count * height_per_hit, MIN_BAR_HEIGHT / len(counts_by_color))
        y -= height
        segments.append(BarSegment(color_class, round(y, 1), round(height, 1)))
    return segments
