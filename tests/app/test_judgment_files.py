"""Tests of the query and relevance judgment files that `microgoogle evaluate` reads."""

import json

import pytest

from app.evaluation import read_judgments
from tests.support.factories import make_json_lines, make_random_text
from tests.support.in_process_cli import invoke_command


def run_evaluate(collection, queries, qrels):
    """Index two records, and evaluate them with files whose contents are `queries` and `qrels`."""
    collection.index_files({"a.jsonl": make_json_lines({"d1": "otter", "d2": make_random_text(1, 2)})})
    (collection.root / "queries").write_text(queries)
    (collection.root / "qrels").write_text(qrels)
    options = ["--queries", "queries", "--qrels", "qrels", "--json", "--index", collection.location]
    return invoke_command("evaluate", *options, cwd=collection.root)


@pytest.mark.parametrize(
    ("queries", "qrels"),
    [
        ("<top><num> Number: 051 <title> otter </top>", "51 0 d1 1"),
        ('"id","query"\n"q1","otter"', '"q1","d1","1"'),
        ("'q1'\totter", "q1\t'd1'\t1"),
    ],
)
def test_ids_match_despite_zero_padding_and_quotes(collection, queries, qrels):
    result = run_evaluate(collection, queries, qrels)
    assert json.loads(result.stdout)["MAP"] == 1


def test_judgments_without_indexed_document_are_rejected(collection):
    result = run_evaluate(collection, "q1\totter", "q1 0 DOC-1 1")
    assert result.returncode == 1
    assert "names no indexed page: it has DOC-1" in result.stderr


def test_judged_url_may_contain_spaces_or_commas(tmp_path):
    (tmp_path / "qrels").write_text("1,my big file.txt,1\n2 0 a,b.txt 2\n3, c, 1\n")
    assert read_judgments(tmp_path / "qrels") == {"1": {"my big file.txt": 1}, "2": {"a,b.txt": 2}, "3": {"c": 1}}
