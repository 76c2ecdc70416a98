"""Tests of parsing records from CSV, TSV, JSON and JSON Lines files."""

import json

import pytest
from msgspec.structs import replace

from indexer.ingest.readers.document import Record
from tests.support.collection import read_records

UNCLOSED_QUOTE_MESSAGE = "has a quote that is never closed"

MENU_RECORDS = [Record("1", "Café, noir", "naïve text", []), Record("2", "Tea", "two\nlines", ["1"])]
MENU_CSV = 'id,title,text,links\n1,"Café, noir",naïve text,\n2,Tea,"two\nlines",1\n'
MENU_SEMICOLON_CSV = 'ID;Title;Body;Links\n1;Café, noir;naïve text;\n;;;\n\n2;Tea;"two\nlines";1\n'
MENU_JSON_LINES = (
    '{"_id": 1, "Title": "Café, noir", "abstract": "naïve text"}\r\n'
    '{"id": "2", "title": "Tea", "text": "two\\nlines", "links": [1]}'
)

BIRDS = [{"name": "Heron", "size": {"cm": 94}, "rare": False}, {"name": "Egret", "size": {"cm": 60}, "rare": True}]
BIRD_COLUMNS = {name: {0: BIRDS[0][name], 1: BIRDS[1][name]} for name in BIRDS[0]}


def parse_records(path, text):
    """Write `text` to `path`, and return a dict that maps each line number to a record or an error message."""
    path.write_text(text)
    return dict(read_records(path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", MENU_CSV),
        ("a.CSV", "Our menu\n\n" + MENU_SEMICOLON_CSV),
        ("a.csv", "sep=;\n" + MENU_SEMICOLON_CSV),
        ("a.tsv", MENU_SEMICOLON_CSV.replace(";", "\t")),
        ("a.jsonl", MENU_JSON_LINES),
    ],
    ids=["commas", "title line", "sep line", "tabs", "JSON Lines"],
)
def test_dialect_and_encoding_are_detected(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert [replace(record, keywords="") for _, record in read_records(tmp_path / name)] == MENU_RECORDS


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(BIRDS, indent=1),
        json.dumps({"count": 2, "birds": BIRDS}),
        "\n".join(map(json.dumps, BIRDS)),
        json.dumps(BIRD_COLUMNS),
    ],
    ids=["array", "nested array", "lines", "columns"],
)
def test_json_layout_is_detected(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    records = [record for _, record in read_records(tmp_path / "a.json")]
    assert [record.title for record in records] == ["Heron", "Egret"]
    assert [record.fields["size.cm"] for record in records] == [["94"], ["60"]]
    assert [record.fields["rare"] for record in records] == [["false"], ["true"]]


@pytest.mark.parametrize("last_cell", ['a 5" disk', 'a disk of 5"'])
def test_unbalanced_quote_in_tsv_does_not_merge_records(tmp_path, last_cell):
    (tmp_path / "a.tsv").write_text(f'id\ttext\n1\t"Big one\n2\tmiddle\n3\t{last_cell}\n')
    assert [record.text for _, record in read_records(tmp_path / "a.tsv")] == ['"Big one', "middle", last_cell]


def test_unclosed_quote_in_csv_is_reported(tmp_path):
    (tmp_path / "a.csv").write_text('id,title,text\n1,A,"open mole\n2,B,newt\n')
    assert list(read_records(tmp_path / "a.csv")) == [(2, UNCLOSED_QUOTE_MESSAGE), (3, Record("2", "B", "newt", []))]


def test_inch_mark_inside_cell_does_not_close_quote(tmp_path):
    (tmp_path / "a.csv").write_text('id,text\n1,"Big one\n2,middle\n3,a 5" disk\n')
    actual = [(line, getattr(record, "text", record)) for line, record in read_records(tmp_path / "a.csv")]
    assert actual == [(2, UNCLOSED_QUOTE_MESSAGE), (3, "middle"), (4, 'a 5" disk')]


def test_inch_mark_at_end_of_cell_does_not_close_quote(tmp_path):
    (tmp_path / "a.csv").write_text('id,text\n1,"Big one\n2,middle\n3,disk 5"\n')
    assert [line for line, _ in read_records(tmp_path / "a.csv")] == [2, 3, 4]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("csv", "name,town\nHeron,Oslo\nEgret,Bergen"),
        ("csv", "name\nHeron\nEgret"),
        ("jsonl", '{"name": "Heron"}\n{"name": "Egret"}'),
        ("json", '[{"name": "Heron"},\n{"name": "Egret"}]'),
    ],
)
def test_code_fence_around_records_is_ignored(tmp_path, suffix, text):
    path = tmp_path / f"a.{suffix}"
    expected = parse_records(path, f"\n{text}\n")
    actual = parse_records(path, f"```{suffix}\n{text}\n```\n")
    assert actual == expected
    assert len(actual) == 2


def test_code_fence_inside_cell_is_preserved(tmp_path):
    text = "Run it:\n```sh\nmake\n```\nand wait"
    records_by_line = parse_records(tmp_path / "a.csv", f'id,text\n1,"{text}"\n')
    assert records_by_line[2].text == text


@pytest.mark.parametrize("text", ["name,weight\nHeron,n/a\nEgret,7\nCrane,3", "title,weight\nEmma,\n1984,7\n2001,3"])
def test_first_record_without_numbers_is_not_units_row(tmp_path, text):
    assert list(parse_records(tmp_path / "a.csv", text)) == [2, 3, 4]


def test_units_row_joins_header_and_total_row_is_record(collection):
    collection.index_files({"a.csv": "name,weight,price\n,kg,$\nHeron,1.5,300\nEgret,,-45\nTotal,1.5,255\n"})
    assert collection.ingest_stats.added_count == 3
    assert [hit["title"] for hit in collection.search_hits("kg")] == ["Heron"]
    assert [hit["title"] for hit in collection.search_hits("255")] == ["Total"]


def test_invalid_records_are_reported_with_line_and_reason(collection):
    collection.index_files(
        {
            "a.jsonl": '{"id": "x", "text": "good"}\n{oops\n{"id": "y"}\n{"id": "x", "text": "good twin"}',
            "b.csv": "A few words",
            "c.csv": "id,text\nz,one, two",
        }
    )
    assert sorted(collection.search_urls("good")) == ["a.jsonl/x", "x"]
    assert "not valid JSON" in collection.explain_status("site/a.jsonl:2")
    assert "nothing but an id" in collection.explain_status("site/a.jsonl:3")
    assert "contains no table" in collection.explain_status("site/b.csv")
    assert "more cells" in collection.explain_status("site/c.csv:2")


def test_valid_record_is_indexed_with_all_text_fields(collection):
    collection.index_records({"1": {"abstract": "cheetah", "body": "dolphin"}})
    assert not collection.ingest_stats.skipped_counts
    assert collection.search_urls("cheetah AND dolphin") == ["1"]
