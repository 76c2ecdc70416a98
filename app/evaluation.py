"""Evaluation of a ranking against relevance judgments, with the metrics of trec_eval and ir-measures."""

import json
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from indexer.errors import MicroGoogleError, NotFoundError
from indexer.ingest.readers.charsets import decode_bytes
from indexer.search import pipeline
from indexer.search.backend import Backend, RankingParams, Window
from indexer.search.parser import parse_query

RUN_DEPTH = 1000
METRIC_CUTOFF = 10

Judgments = dict[str, dict[str, int]]  # relevance grades, by query id and then by URL
Run = dict[str, list[str]]  # ranked URLs, by query id

_TREC_TOPIC = re.compile(r"<num>\s*(?:Number:)?\s*([^\s<]+).*?<title>\s*(?:Topic:)?([^<]*)", re.DOTALL | re.IGNORECASE)
_QUOTES = "\"'"
_ID_COLUMN_NAMES = ("id", "_id", "qid", "query-id", "query_id")
_CELL_SEPARATORS = ("\t", r"\s+", "[,;]")  # tried in this order
_INTEGER_GRADE = re.compile(r"-?\d+(\.0*)?")


class _Judgment(NamedTuple):
    query_id: str
    url: str
    grade: int


def read_queries(path: Path) -> dict[str, str]:
    """Return query texts by id, from BEIR's JSON Lines, TREC topics, or lines that each have an id and a text."""
    lines = _read_lines(path)
    if topics := _TREC_TOPIC.findall("\n".join(lines.values())):
        return {query_id: " ".join(text.split()) for query_id, text in topics}
    queries = {}
    for line_number, line in lines.items():
        try:
            query_id, text = _parse_query_line(line)
        except (ValueError, KeyError):
            raise MicroGoogleError(f"{path}, line {line_number}: expected a query's id and text") from None
        if query_id.lower() not in _ID_COLUMN_NAMES:
            queries[query_id] = text
    return queries


def read_judgments(path: Path) -> Judgments:
    """Read lines of BEIR's `query document grade`, or of TREC's `query 0 document grade`."""
    judgments: Judgments = {}
    for line_number, line in _read_lines(path).items():
        if judgment := _parse_judgment(line):
            judgments.setdefault(judgment.query_id, {})[judgment.url] = judgment.grade
        elif judgments:  # a title or a header may precede the first judgment
            raise MicroGoogleError(
                f"{path}, line {line_number}: expected a query's id, a page's url and an integer grade"
            )
    if not judgments:
        raise MicroGoogleError(f"{path} contains no judgments: each line needs a query's id, a page's url and a grade")
    return judgments


def align_query_ids(queries: dict[str, str], judgments: Judgments) -> Judgments:
    """Return `judgments` under the ids that `queries` use. TREC's topics have 051 where its judgments have 51."""
    ids_by_unpadded_id = {query_id.lstrip("0"): query_id for query_id in queries}
    aligned: Judgments = {}
    for judged_id, grades in judgments.items():
        query_id = judged_id if judged_id in queries else ids_by_unpadded_id.get(judged_id.lstrip("0"), judged_id)
        aligned.setdefault(query_id, {}).update(grades)
    return aligned


def has_indexed_judgment(backend: Backend, judgments: Judgments) -> bool:
    """Return whether any URL in `judgments` is that of an indexed page."""
    urls: dict[str, None] = {}
    for grades in judgments.values():
        for url in grades:
            urls.update(dict.fromkeys((url, url.replace("%20", " "))))
    for url in urls:
        with suppress(NotFoundError):
            backend.get_page(url)
            return True
    return False


def rank_urls(backend: Backend, text: str, ranking: RankingParams) -> list[str]:
    """Return the ranked URLs for the query `text`. Duplicates follow their hit, since a judgment may name any."""
    query = parse_query(text, backend.analyzer, operators=False)
    hits = pipeline.search(backend, query, ranking, Window(0, RUN_DEPTH))
    urls = []
    for page, duplicate_urls in zip(hits.get_pages(), hits.get_duplicate_urls(), strict=True):
        urls += [page.url, *duplicate_urls]
    return urls[:RUN_DEPTH]


def format_trec_run(run: Run) -> Iterable[str]:
    """Yield the lines of a TREC run file. Scores count down by rank, because other tools would reorder ties."""
    for query_id, urls in run.items():
        for rank, url in enumerate(urls, 1):
            yield f"{query_id} Q0 {_escape_spaces(url)} {rank} {RUN_DEPTH + 1 - rank} microgoogle\n"


def compute_metrics(run: Run, judgments: Judgments) -> dict[str, float]:
    """Return each metric's mean over the judged queries. A query that was not run, or has no hits, scores 0."""
    query_metrics = [_compute_query_metrics(run.get(query_id, []), grades) for query_id, grades in judgments.items()]
    return {name: fmean(metrics[name] for metrics in query_metrics) for name in query_metrics[0]}


def _read_lines(path: Path) -> dict[int, str]:
    """Return the stripped lines of `path` that have more than separators, by line number."""
    lines = re.split(r"\r\n?|\n", decode_bytes(path.read_bytes()))
    return {line_number: line.strip() for line_number, line in enumerate(lines, 1) if line.strip(" \t,;")}


def _parse_query_line(line: str) -> tuple[str, str]:
    """Return `(query_id, text)`. Raises ValueError or KeyError if `line` lacks either."""
    if line.startswith("{"):
        fields = {name.lower(): value for name, value in json.loads(line).items()}
        query_id = fields["_id" if "_id" in fields else "id"]
        text = fields["text" if "text" in fields else "query"]
    else:
        query_id, text = re.split(r"\s*[\s,;]\s*", line, maxsplit=1)
    return str(query_id).strip(_QUOTES), str(text)


def _parse_judgment(line: str) -> _Judgment | None:
    """Return the judgment in `line`, split by the first separator that gives one, or None."""
    for separator in _CELL_SEPARATORS:
        cells = [cell.strip(f" ,;{_QUOTES}") for cell in re.split(separator, line)]
        if len(cells) in (3, 4) and _INTEGER_GRADE.fullmatch(cells[-1]):
            return _Judgment(cells[0], cells[-2], int(float(cells[-1])))
    return None


def _escape_spaces(url: str) -> str:
    """Return `url` with whitespace percent-encoded, since spaces separate the columns of a TREC file."""
    return "%20".join(url.split())


def _compute_query_metrics(urls: list[str], grades_by_url: dict[str, int]) -> dict[str, float]:
    """Return the metrics of one query's ranked `urls`."""
    grades = [grades_by_url.get(url, grades_by_url.get(_escape_spaces(url), 0)) for url in urls]
    relevant_ranks = [rank for rank, grade in enumerate(grades, 1) if grade > 0]
    relevant_count = sum(grade > 0 for grade in grades_by_url.values())
    ideal_dcg = _compute_dcg(sorted(grades_by_url.values(), reverse=True))
    precision_sum = sum(retrieved_count / rank for retrieved_count, rank in enumerate(relevant_ranks, 1))
    return {
        "nDCG@10": _compute_dcg(grades) / ideal_dcg if ideal_dcg else 0.0,
        "MAP": precision_sum / relevant_count if relevant_count else 0.0,
        "P@10": sum(rank <= METRIC_CUTOFF for rank in relevant_ranks) / METRIC_CUTOFF,
    }


def _compute_dcg(grades: list[int]) -> float:
    """Return the discounted cumulative gain of `grades`, which are in rank order, at METRIC_CUTOFF."""
    return sum(max(grade, 0) / math.log2(rank + 1) for rank, grade in enumerate(grades[:METRIC_CUTOFF], 1))
