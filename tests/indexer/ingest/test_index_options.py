"""Tests of the options of `microgoogle index` that control how files are parsed."""

from tests.support.factories import make_zip
from tests.support.in_process_cli import invoke_command


def run_index(collection, *options):
    """Index the source directory with the command-line `options`, and return the standard output."""
    result = invoke_command("index", collection.source_directory, "--index", collection.location, *options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_ambiguous_first_row_is_reported_and_no_header_option_indexes_it(collection):
    collection.write_files({"people.csv": "Ada Okafor,Boston\nBen Miller,Denver\nCy Young,Austin\n"})
    output = run_index(collection)
    assert '"Ada Okafor,Boston", was taken as the header' in output
    assert "--no-header" in output
    assert collection.search_urls("okafor", correct="false") == []

    assert "header" not in run_index(collection, "--no-header")
    assert collection.search_urls("okafor") == ["people.csv:1"]


def test_header_option_confirms_ambiguous_header(collection):
    collection.write_files({"birds.csv": "Species,Habitat\nHeron,Marsh\nPlover,Shore\n"})
    assert "header" not in run_index(collection, "--header")
    assert collection.search_urls("habitat:marsh") == ["birds.csv:2"]


def test_source_code_is_indexed_only_with_text_suffix_option(collection):
    collection.write_files(
        {"a.txt": "heron", "a.py": "egret = 1", "b.zip": make_zip({"b.TOML": "ibis = 1"}), ".env.py": "crane"}
    )
    run_index(collection)
    assert collection.search_urls("egret ibis crane") == []

    run_index(collection, "--text-suffix", ".py", "--text-suffix", "toml")
    assert sorted(collection.search_urls("egret ibis crane")) == ["a.py", "b.zip/b.TOML"]


def test_date_order_option_resolves_ambiguous_column_and_document(collection):
    collection.write_files(
        {"a.csv": "name,date\nheron,03/04/2019\negret,11/12/2019\n", "b.txt": "Date: 05/06/2019\n\nibis"}
    )
    assert run_index(collection).count("--date-order") == 2
    assert collection.search_urls("date:2019-01") == []
    assert collection.search_urls("before:2019-07") == []
    assert len(collection.search_urls("date:2019")) == 3

    assert "--date-order" not in run_index(collection, "--date-order", "dmy")
    dates = [hit["date"] for hit in collection.search_hits("date:2019", sort="oldest")]
    assert dates == ["2019-04-03", "2019-06-05", "2019-12-11"]
