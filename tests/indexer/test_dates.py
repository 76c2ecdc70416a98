"""Parsing dates in the spellings that people use."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.dates import infer_date_format, is_ambiguous_date, normalize_date


@pytest.mark.parametrize(
    "text",
    [
        *("2019-03-21", "2019/3/21", "20190321", "2019-03-21T23:30:00-08:00", "2019-03-21 10:00", "2019年3月21日"),
        *("21/03/2019", "3/21/2019", "3/21/19 4:05 PM", "21.3.2019", "21-03-19", "21-Mar-19", "Thu 21/03/2019"),
        *("March 21, 2019", "21st March 2019", "Thu, 21 Mar 2019 10:00:00 GMT", "21. März 2019", "21 mars 2019"),
        *("21 de marzo de 2019", "D:20190321120000+01'00'", "43545", "1553169600", "1553169600000"),
    ],
)
def test_date_spellings_normalize_to_iso(text):
    assert normalize_date(text) == "2019-03-21"


@pytest.mark.parametrize(
    ("text", "expected"),
    [("2019", "2019"), ("2019-03", "2019-03"), ("March 2019", "2019-03"), ("03/2019", "2019-03")]
    + [(text, "") for text in ("", "n/a", "May", "12", "2019-02-30", "13/13/2019", "Tuesday", "1.5", "21 March")],
)
def test_partial_date_stays_partial_and_invalid_date_is_empty(text, expected):
    assert normalize_date(text) == expected


def test_ambiguous_date_keeps_only_its_year_unless_column_gives_order():
    assert is_ambiguous_date("03/04/2019")
    assert not is_ambiguous_date("04/04/2019")
    assert not is_ambiguous_date("03.04.2019")
    assert normalize_date("03/04/2019") == "2019"
    assert normalize_date("03/04/2019", infer_date_format(["03/04/2019", "25/04/2019"])) == "2019-04-03"
    assert normalize_date("03/04/2019", infer_date_format(["03/04/2019", "04/25/2019"])) == "2019-03-04"


@given(st.dates(date(1900, 1, 1), date(2099, 1, 1)), st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%b %d, %Y", "%d %B %Y"]))
def test_strftime_output_round_trips(day, pattern):
    assert normalize_date(day.strftime(pattern)) == day.isoformat()


@given(st.text(max_size=30) | st.text("0123456789/-.: TZMar", max_size=22))
def test_any_text_gives_a_valid_date_or_empty_string(text):
    iso_date = normalize_date(text)
    assert not iso_date or date.fromisoformat(f"{iso_date}-01-01"[:10])


def test_huge_minute_count_is_not_a_date():
    assert normalize_date("9" * 40 + "m") == ""
