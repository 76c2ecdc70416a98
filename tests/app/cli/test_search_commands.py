"""The output of the `search` and `similar` commands."""

import json

import pytest

from tests.support.factories import make_html, make_json_lines
from tests.support.in_process_cli import invoke_command
from tests.support.servers import run_command

CONTROL_CHARACTERS = "\x1b\x07\x9b"


@pytest.mark.slow
def test_search_json_equals_api_response(sample):
    options = ["--top-n", 9, "--cluster", "buckshot", "--k", 2, "--json"]
    result = run_command("search", "java", "-coffee", "--index", sample.location, *options)

    expected = sample.search("java -coffee", top_n=9, cluster="buckshot", k=2)
    assert json.loads(result.stdout) | {"took_ms": 0} == expected | {"took_ms": 0}
    assert result.stderr == ""


def test_search_prints_topics_from_index_in_environment(sample, monkeypatch):
    monkeypatch.setenv("MICROGOOGLE_INDEX", sample.location)
    assert "Java coffee (6)" in invoke_command("search", "java", "--details", "--explain").stdout


def test_similar_prints_the_nearest_page(sample, monkeypatch):
    monkeypatch.setenv("MICROGOOGLE_INDEX", sample.location)
    url = "crawl_data/index.html"
    nearest_url = sample.get("/api/similar", url=url).json["hits"][0]["url"]
    assert nearest_url in invoke_command("similar", url).stdout


def test_text_output_has_no_control_characters(collection):
    page = make_html("T\x1b]0;x\x07&#27;[31m", "word \x9b31m")
    collection.index_files({"a\x1b[2J.html": page, "b\x1b[2J.bin": "x"})

    output = invoke_command("search", "word", "--index", collection.location).stdout
    output += invoke_command("status", "--index", collection.location).stdout

    assert "word" in output
    assert ".bin" in output
    assert set(output).isdisjoint(CONTROL_CHARACTERS)


@pytest.mark.parametrize("format_option", ["--csv", "--json"])
def test_structured_output_has_no_control_characters(collection, tmp_path, format_option):
    text = "heron\x1b]0;title\x07\x9b"
    log_path = tmp_path / "searches.jsonl"
    log_path.write_text(make_json_lines([{"format": 1, "time": 1, "kind": "search", "q": text, "hits": 1}]))
    collection.index_files({"a.csv": f"id,name,{text}\n{text},heron,5\n"})

    output = invoke_command("insights", "--log", log_path, format_option).stdout
    output += invoke_command("search", "heron", "--index", collection.location, format_option).stdout

    assert output.count("heron") > 3
    assert set(output).isdisjoint(CONTROL_CHARACTERS)
