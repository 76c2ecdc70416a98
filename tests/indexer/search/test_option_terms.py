"""Tests of queries that mix command-line options, exclusions and phrases."""

import pytest

from tests.support.factories import make_random_text
from tests.support.in_process_cli import invoke_command


@pytest.fixture(scope="module")
def manual(new_collection):
    """An index of short manual pages."""
    return new_collection().index_records(
        {
            "pg_dump": "pg_dump -t picks a table, as does --table",
            "psql": "psql -c runs one command",
            "venv": "python -m venv makes an environment",
            "sqlite3": "sqlite3 has a context manager",
            "connect": "sqlite3 connects",
            "open": "a file is a context manager",
            "locks": "a lock is a context manager in c++",
        }
    )


@pytest.mark.parametrize(
    ("query", "expected_url"),
    [("pg_dump -t", "pg_dump"), ("psql -c", "psql"), ("python -m venv", "venv"), ("pg_dump --table", "pg_dump")],
)
def test_option_is_not_parsed_as_exclusion(manual, query, expected_url):
    assert manual.search_urls(query)[0] == expected_url


def test_option_after_phrase_is_not_parsed_as_exclusion(manual):
    assert manual.search_urls('"runs one" -c') == ["psql"]


def test_multicharacter_term_after_hyphen_is_excluded(manual):
    assert manual.search_urls("manager -c++ -file") == ["sqlite3"]


def test_search_command_accepts_option_as_query(manual):
    assert "pg_dump" in invoke_command("search", "--index", manual.location, "--", "--table").stdout


def test_adding_phrase_never_adds_hits(manual):
    assert manual.search_urls('sqlite3 "context manager"') == ["sqlite3"]
    assert sorted(manual.search_urls('sqlite3 lock "context manager"')) == ["locks", "sqlite3"]


def test_too_many_quoted_phrases_are_rejected(manual):
    exclusions = " ".join(f'-"a {make_random_text(n, 1)}"' for n in range(30))
    assert "24 phrases" in manual.get("/api/search", 400, q=f"psql {exclusions}").json["error"]


def test_many_compound_terms_are_accepted(manual):
    compound_terms = " ".join(f"x{n}.y" for n in range(30))
    assert manual.search_urls(f"psql -file {compound_terms}") == ["psql"]
