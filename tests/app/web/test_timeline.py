"""The periods of the timeline's bars."""

import pytest

from app.web.timeline import build_bars


@pytest.mark.parametrize(
    ("dates", "expected_periods"),
    [
        (["2019-06-01", "2019-06-01"], []),
        (["2019-06-30", "2019-07-02"], [("2019-06-30", "2019-07-01"), ("2019-07-02", "2019-07-03")]),
        (["2019-12-31", "2020-06-02"], [("2019-12", "2020-01"), ("2020-06", "2020-07")]),
        (["2019", "2020-06-02"], [("2019", "2020"), ("2020", "2021")]),
        (["1951-01-01", "2020-06-02"], [("1950", "1955"), ("2020", "2025")]),
    ],
)
def test_period_length_scales_with_date_range(dates, expected_periods):
    bars = build_bars({(date, ""): 1 for date in dates})
    assert [(bar.after, bar.before) for bar in bars] == expected_periods
