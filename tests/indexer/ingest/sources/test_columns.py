"""Tests of how a table's columns become titles, fields and dates."""

import pytest

from tests.support.collection import read_records
from tests.support.factories import make_json_lines, make_random_text


@pytest.mark.parametrize(
    ("table", "expected_title", "expected_fields"),
    [
        ("Title,Author,Description\nQuay,Okafor,A heron stood on it all day\n", "Quay", {"author": "Okafor"}),
        ("sku,name,price\nZX-81,Heron kite,4.50\n", "Heron kite", {"sku": "ZX-81", "price": "4.50"}),
        ("Date,From,Subject,Message\n21/3/2019,Okafor,Quay,Saw a heron\n", "Quay", {"author": "Okafor"}),
        ("Stock list\n\n;;\nArt;Preis;Ort\nheron;4,50;Köln\n", "heron", {"preis": "4,50", "ort": "Köln"}),
        ("bird,2019-01,2019-02\nheron,31,47\n", "heron", {"2019-01": "31"}),
        ("Opened,Kind\n06/19/2021 09:05:00 AM,heron\n", "heron", {"kind": "heron"}),
        ("17,heron,2019-03-21\n", "heron", {"column 1": "17"}),
    ],
)
def test_every_column_is_searchable_displayed_and_exported(collection, table, expected_title, expected_fields):
    collection.index_files({"a.csv": table})
    (hit,) = collection.search_hits("heron")
    assert hit["title"] == expected_title
    assert expected_fields.items() <= hit["fields"].items()

    cached_page = collection.get("/cached", url=hit["url"]).text
    exported_csv = collection.get("/search.csv", q="heron").text
    last_row = table.splitlines()[-1]
    delimiter = ";" if ";" in last_row else ","
    for cell in last_row.split(delimiter):
        assert collection.search_urls(f'"{cell}"') == [hit["url"].removeprefix("site/")]
        assert cell in cached_page
        assert cell in exported_csv


def test_additional_and_nested_text_fields_are_indexed(collection):
    records = {"a": {"text": "ineligible", "abstract": "eligible"}, "b": {"content": {"rendered": "nested"}}}
    collection.index_files({"a.jsonl": make_json_lines(records), "b.csv": "id,text,Text\nc,former,latter"})
    assert collection.search_urls("eligible") == ["a"]
    assert collection.search_urls("nested") == ["b"]
    assert collection.search_urls("former") == ["c"]
    assert collection.search_urls("latter") == ["c"]


def test_row_without_id_links_to_cached_page(collection):
    text = make_random_text(1, 3)
    collection.index_files({"faq.csv": f"title,text\nHerons,{text}\n"}, base_url="https://a.test/")
    (hit,) = collection.search_hits("herons")
    assert hit["link"].startswith("/cached?")
    assert text in collection.client.get(hit["link"]).text


def test_column_names_and_values_are_escaped_in_csv_and_html(collection):
    collection.index_files({"a.csv": "title,=cmd(),<b>x</b>,balance\nHeron,=1+1,<i>y</i>,-4.50\n"})
    exported_csv = collection.get("/search.csv", q="heron").text
    assert ",'=cmd()," in exported_csv
    assert ",'=1+1," in exported_csv
    assert ",-4.50" in exported_csv
    assert "&lt;b&gt;x&lt;/b&gt;: &lt;i&gt;y" in collection.get("/search", q="heron").text


def test_date_order_is_inferred_per_column_or_reported_as_ambiguous(collection):
    files = {"a.csv": "text,Sent\nheron,03/04/2019\nx,25/04/2019", "b.csv": "text,Sent\negret,03/04/2019\ny,05/06/2019"}
    collection.index_files(files)
    assert collection.search_hits("heron")[0]["date"] == "2019-04-03"
    assert collection.search_hits("egret")[0]["date"] == "2019"
    (note,) = collection.ingest_stats.notes
    assert "b.csv" in note
    assert '"sent" are ambiguous' in note
    assert not collection.ingest_stats.skipped_counts
    assert "ambiguous" in collection.explain_status(collection.source_directory / "b.csv")


def test_amounts_are_not_dates_and_column_may_be_named_before(collection):
    table = "text,overtime,candidate_votes,year,updated,before\nheron,25000.5,45000,2019,2022-01-01,x"
    collection.index_files({"a.csv": table})
    assert [hit["date"] for hit in collection.search_hits("heron before:x")] == ["2019"]
    assert collection.search_urls("heron", filter="after:2019/06") == []
    assert collection.search_urls("heron site:site/a.csv") == ["a.csv:2"]


@pytest.mark.parametrize(
    ("other_dates", "expected"),
    [
        (["5/20/62", "7/17/85"], "1949-03-21"),
        (["6/21/15", "2/22/19"], "1949-03-21"),
        (["1/31/2090", "1/31/2095"], "2049-03-21"),
    ],
)
def test_century_of_two_digit_year_is_inferred_from_column(collection, other_dates, expected):
    table = "name,date\nheron,3/21/49\n" + "".join(f"egret,{date}\n" for date in other_dates)
    collection.index_files({"a.csv": table})
    assert collection.search_hits("heron")[0]["date"] == expected


@pytest.mark.parametrize("date_text", ["2019-03-21", "2019/03/21", "2019/3/21", "21.03.2019", "March 21, 2019"])
def test_full_date_is_detected_under_any_column_name(tmp_path, date_text):
    (tmp_path / "people.csv").write_text(f'name,joined\nAda Okafor,"{date_text}"\n')
    assert [record.date for _, record in read_records(tmp_path / "people.csv")] == ["2019-03-21"]
