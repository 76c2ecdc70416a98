"""Tests of deciding whether a table's first row is a header or a record."""

import pytest


@pytest.mark.parametrize(
    ("table", "query", "expected_line"),
    [
        ("country,0-14,15-64\nChad,47.5,50.1\nPeru,25.2,66.4\n", "country:peru", 3),
        ("Land,0-14,65+,2019\nChad,47,3,12\nPeru,25,8,31\n", "land:peru", 3),
        (
            "Bird,,Site,,Ring,,Sex,,Mass,Wing\nHeron,a,Weir,b,R1,c,M,d,1500,450\nIbis,e,Mere,f,R2,g,F,h,700,280\n",
            "site:mere bird:ibis",
            3,
        ),
        ("Ada Okafor,Boston\nBen Miller,Boston\nCy Young,Austin\n", "okafor", 1),
        ("Ada Okafor,,9,\nBen Miller,Sales,12,Denver\nCy Young,Legal,14,Austin\n", "okafor", 1),
        ("Ada Okafor,ada@a.test\nBen Miller,ben@a.test\n", "okafor", 1),
    ],
    ids=["ranges", "ranges and a year", "blank names", "repeated value", "sparse record", "addresses"],
)
def test_header_is_detected_by_comparison_with_later_rows(collection, table, query, expected_line):
    collection.index_files({"t.csv": table})
    assert collection.search_urls(query) == [f"t.csv:{expected_line}"]
