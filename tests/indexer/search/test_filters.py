"""Field and date filters, facet counts, sorting and the CSV export, on both backends."""

import csv
import io
import json
from collections import Counter

import pytest

from tests.support.council_minutes import MINUTES, RECORD_COUNT, select_ids
from tests.support.servers import run_command


@pytest.fixture(scope="module")
def minutes(new_collection):
    return new_collection().index_records(list(MINUTES.values()))


@pytest.mark.parametrize(
    ("query", "parameters", "predicate"),
    [
        ("budget author:okafor", {}, lambda record: "Okafor" in record["author"]),
        ('budget Author:"Ada Okafor"', {}, lambda record: record["author"] == "Ada Okafor"),
        ("budget -author:wei", {}, lambda record: "wei" not in record["author"].lower()),
        ("budget", {"filter": "author:Okafor"}, lambda record: record["author"] == "Okafor"),
        ("budget", {"filter": "author:ada"}, lambda record: record["author"] == "Ada Okafor"),
        ("budget", {"filter": ["tags:draft", "tags:final"]}, lambda record: {"draft", "final"} <= set(record["tags"])),
        ("budget cost_centre:north", {}, lambda record: record["Cost Centre"] == "North"),
        ("", {"filter": "Cost Centre:South"}, lambda record: record["Cost Centre"] == "South"),
        ("budget after:2019-06 before:2020", {}, lambda record: "2019-06" <= record["date"] < "2020"),
        ("budget", {"before": "2018-03-15"}, lambda record: "" < record["date"] < "2018-03-15"),
        ("budget", {"after": "2021", "rank": "cosine"}, lambda record: record["date"] >= "2021"),
        ("budget after:2020/3/5", {}, lambda record: record["date"] >= "2020-03-05"),
        ("date:2019-03", {}, lambda record: record["date"].startswith("2019-03")),
        ("cost.centre:north type:csv", {}, lambda record: record["Cost Centre"] == "North"),
        ("year:2018", {"rank": "pagerank"}, lambda record: record["date"].startswith("2018")),
        ("south", {}, lambda record: record["Cost Centre"] == "South"),
    ],
)
def test_filter_returns_exactly_the_matching_records(minutes, query, parameters, predicate):
    expected_ids = select_ids(predicate)
    assert expected_ids
    assert sorted(minutes.search_urls(query, **parameters)) == expected_ids


@pytest.mark.parametrize("rank", ["vector", "authorities"])
def test_facet_count_equals_total_under_that_filter(minutes, rank):
    facets = minutes.search("harbour", rank=rank)["filters"]
    assert {"year", "author", "tags", "cost centre"} <= facets.keys()
    assert "date" not in facets
    assert len(facets["author"]) == 3
    for name in ("year", "author", "tags", "cost centre"):
        for value, count in facets[name].items():
            assert minutes.search("harbour", rank=rank, filter=f"{name}:{value}", cluster="none")["total"] == count


@pytest.mark.parametrize("rank", ["vector", "cosine", "pagerank"])
@pytest.mark.parametrize("sort", ["newest", "oldest"])
def test_date_order_continues_across_pages(minutes, rank, sort):
    hits = []
    for page in (1, 2, 3):
        hits += minutes.search_hits("budget", sort=sort, rank=rank, per_page=50, page=page)
    dates = sorted((record["date"] for record in MINUTES.values() if record["date"]), reverse=sort == "newest")
    assert [hit["date"] for hit in hits] == dates + [None] * 13
    assert len({hit["url"] for hit in hits}) == RECORD_COUNT


@pytest.mark.parametrize("rank", ["authorities", "hubs"])
@pytest.mark.parametrize("method", ["auto", "kmeans", "buckshot", "bisecting"])
def test_base_set_obeys_filters(minutes, rank, method):
    response = minutes.search("budget after:2019", rank=rank, cluster=method, sort="oldest")
    dates = [hit["date"] for hit in response["hits"]]
    assert len(dates) > 10
    assert dates == sorted(dates)
    assert dates[0] >= "2019"


def test_similar_pages_obey_filters(minutes):
    hits = minutes.get("/api/similar", url="m1", filter="tags:final", after="2019").json["hits"]
    assert hits
    for hit in hits:
        assert "final" in hit["fields"]["tags"]
        assert hit["date"] >= "2019"


def test_unknown_field_in_query_is_searched_as_text(minutes):
    response = minutes.search("editor:harbour", cluster="none")
    assert response["total"] == 44
    assert "field called editor" in response["notes"][0]


def test_other_colons_get_no_unknown_field_note(minutes):
    assert minutes.search("std::harbour http://harbour note: harbour after:lunch")["notes"] == []


def test_unknown_field_in_filter_matches_nothing(minutes):
    response = minutes.search("budget", filter="editor:x")
    assert response["total"] == 0
    assert "field called editor" in response["notes"][0]


@pytest.mark.parametrize(
    ("name", "value"), [("after", "June"), ("before", "2019-13"), ("filter", "Okafor"), ("sort", "date")]
)
def test_invalid_value_error_names_the_parameter(minutes, name, value):
    error = minutes.get("/api/search", 400, q="budget", **{name: value}).json["error"]
    assert error.startswith(f"{name} must be")


@pytest.mark.parametrize("date", ["03/01/2019", "2019-13"])
def test_ambiguous_or_invalid_date_in_query_is_rejected(minutes, date):
    assert "a date such as" in minutes.get("/api/search", 400, q=f"budget after:{date}").json["error"]


def test_nonexistent_day_error_names_the_parameter(minutes):
    assert minutes.get("/api/search", 400, q="a", after="2019-02-31").json["error"].startswith("after must be a date")


def test_csv_has_every_hit_with_topic_date_and_fields(minutes):
    csv_text = minutes.get("/search.csv", q="budget", top_n=40).text.lstrip("\ufeff")
    rows = list(csv.DictReader(io.StringIO(csv_text)))
    assert sorted(row["url"] for row in rows) == sorted(MINUTES)
    assert [row["rank"] for row in rows] == [str(rank) for rank in range(1, RECORD_COUNT + 1)]
    for row in rows:
        record = MINUTES[row["url"]]
        assert row["date"] == record["date"]
        assert row["author"] == record["author"]
        assert row["text"] == record["text"]
        assert row["tags"] == "; ".join(record["tags"])
        assert row["cost centre"] == record["Cost Centre"]

    # Most hits past TopN are assigned to a topic, and each topic gets hits of one subject only.
    assigned_rows = [row for row in rows[40:] if row["topic"] != "Other"]
    topic_subject_counts = Counter((row["topic"], row["title"].split()[0]) for row in assigned_rows)
    assert len(assigned_rows) > 45
    assert len({row["topic"] for row in assigned_rows}) == len(topic_subject_counts)


@pytest.mark.slow
def test_search_command_applies_filters_in_each_output_format(minutes):
    command = ("search", "--index", minutes.location, "--filter", "tags:draft", "--filter", "author:Li Wei")
    expected_ids = select_ids(
        lambda record: "draft" in record["tags"] and record["author"].lower() == "li wei" and record["date"] >= "2018"
    )
    hits = json.loads(run_command(*command, "--after", "2018", "--sort", "newest", "--json").stdout)["hits"]
    assert sorted(hit["url"] for hit in hits) == expected_ids

    rows = csv.DictReader(io.StringIO(run_command(*command, "--after", "2018", "--csv").stdout))
    assert sorted(row["url"] for row in rows) == expected_ids

    text_output = run_command(*command, "--sort", "newest").stdout
    assert f"{hits[0]['date']}, {hits[0]['fields']['author']}" in text_output


@pytest.mark.parametrize("date_filter", ["date:2019", "after:2019", "Before:2020"])
def test_date_in_filter_parameter_is_not_an_unknown_field(minutes, date_filter):
    response = minutes.search("harbour", filter=date_filter)
    assert response["total"] > 0
    assert response["notes"] == []


def test_facet_lists_most_frequent_values_with_case_insensitive_counts(collection):
    authors = [f"Writer {number}" for number in range(70) for _ in range(3)] + ["Zed", "zed", "ZED", "zeD"]
    records = [{"id": number, "text": f"note {number}", "author": author} for number, author in enumerate(authors)]
    author_counts = collection.index_records(records).search("note", cluster="none")["filters"]["author"]
    assert len(author_counts) == 50
    assert list(author_counts.items())[:2] == [("ZED", 4), ("Writer 0", 3)]


def test_field_value_may_be_spelled_like_an_operator(collection):
    collection.index_files({"parks.csv": "id,text,state\na,parks,OR\nb,parks,WA\n"})
    assert collection.search_urls("parks state:OR") == ["a"]
