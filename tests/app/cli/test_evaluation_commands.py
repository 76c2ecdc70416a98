"""The `compare` and `evaluate` commands."""

import csv
import io
import json

import ir_measures
import pytest

from tests.support.factories import make_json_lines, make_random_text
from tests.support.in_process_cli import invoke_command

MEASURES = {"nDCG@10": ir_measures.nDCG @ 10, "MAP": ir_measures.AP, "P@10": ir_measures.P @ 10}


def format_beir_files(queries, qrels):
    """Return the text of the queries file and of the qrels file in BEIR's format."""
    queries_text = make_json_lines([{"_id": query_id, "text": text} for query_id, text in queries.items()])
    qrels_text = "query-id\tcorpus-id\tscore\n"
    for query_id, grades in qrels.items():
        qrels_text += "".join(f"{query_id}\t{doc_id}\t{grade}\n" for doc_id, grade in grades.items())
    return queries_text, qrels_text


def format_trec_files(queries, qrels):
    """Return the text of the topics file and of the qrels file in TREC's format."""
    queries_text = "".join(
        f"<top>\n<num> Number: {query_id}\n<title> {text}\n<desc> Description:\nno\n</top>\n"
        for query_id, text in queries.items()
    )
    qrels_text = ""
    for query_id, grades in qrels.items():
        qrels_text += "".join(f"{query_id} 0 {doc_id} {grade}\n" for doc_id, grade in grades.items())
    return queries_text, qrels_text


@pytest.mark.slow
def test_compare_csv_covers_every_query_and_study(sample):
    result = invoke_command("compare", "java", "court", "--seeds", 2, "--csv", "--index", sample.location)

    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert {row["query"] for row in rows} == {"java", "court"}
    assert {row["study"] for row in rows} == {"method", "k", "top_n", "restarts", "linkage", "recompute"}


@pytest.mark.slow
def test_compare_prints_method_names(sample):
    assert "bisecting" in invoke_command("compare", "java", "--index", sample.location).stdout


@pytest.mark.parametrize("format_files", [format_beir_files, format_trec_files], ids=["beir", "trec"])
def test_evaluate_agrees_with_ir_measures(collection, tmp_path, format_files):
    collection.index_records(
        {f"d{n}": f"{make_random_text(n % 3, 2)} {make_random_text(n % 5 + 10, n % 4 + 1)} n{n}" for n in range(60)}
    )
    queries = {str(n): f'{make_random_text(n, 1)} NOT "{make_random_text(n + 10, 2)}' for n in range(3)}
    queries["3"] = "nothing"
    qrels = {}
    for query_id in queries:
        qrels[query_id] = {f"d{n}": (n + int(query_id)) % 3 for n in range(0, 70, 2)}
    queries_text, qrels_text = format_files(queries, qrels)
    (tmp_path / "queries").write_text(queries_text)
    (tmp_path / "qrels").write_text(qrels_text)

    options = ["--queries", "queries", "--qrels", "qrels", "--run", "run", "--json"]
    result = invoke_command("evaluate", "--index", collection.location, *options, cwd=tmp_path)

    run = ir_measures.read_trec_run(io.StringIO((tmp_path / "run").read_text()))
    reference_scores = ir_measures.calc_aggregate(MEASURES.values(), qrels, run)
    expected = {name: reference_scores[measure] for name, measure in MEASURES.items()}
    assert min(expected.values()) > 0
    assert json.loads(result.stdout) == pytest.approx(expected)
