"""The commands that measure quality: `compare` for clustering methods, and `evaluate` for ranking."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import click

from app.cli import EXIT_FAILURE, EXIT_SUCCESS
from app.cli.options import fields_option, index_option, json_option, open_backend_with_rules, request_options
from app.cli.output import print_error, sanitize_text
from app.cli.progress import ConsoleProgress
from app.request_schemas import CompareRequest, SearchRequest
from app.response_schemas import Trial
from indexer.errors import MicroGoogleError

if TYPE_CHECKING:
    from app.evaluation import Judgments
    from indexer.search.backend import Backend

# The metrics of a Trial that have a mean and a standard deviation.
_SpreadMetric = Literal["intra_similarity", "inter_similarity", "aggregate_dissimilarity", "single_page_clusters"]
_SPREAD_METRICS: tuple[_SpreadMetric, ...] = get_args(_SpreadMetric)
_COMPARE_EXCLUDED_PARAMS = ("q", "cluster", "order", "display", "topic", "page", "per_page", "details", "explain")
_RANKING_PARAMS = ("rank", "meaning", "weight", "damping", "root")


class _QueryTrial(NamedTuple):
    """A trial, with the query whose hits it clustered."""

    query: str
    trial: Trial


@click.command("compare")
@click.argument("queries", nargs=-1, required=True, metavar="QUERY...")
@index_option
@fields_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with a row for each query, study, method and value.")
@request_options(CompareRequest, exclude=_COMPARE_EXCLUDED_PARAMS)
def compare_methods(queries: tuple[str, ...], location: str | None, fields: str, as_csv: bool, **params: Any) -> int:
    """Compare the clustering methods on one or more queries.

    The table gives means over the queries; ± is the standard deviation between seeds.
    """
    requests = [CompareRequest.from_params(params | {"q": query}) for query in queries]
    query_trials = _run_trials(open_backend_with_rules(location, fields), requests)
    if not query_trials:
        return EXIT_FAILURE
    if as_csv:
        _print_trials_csv(query_trials)
    else:
        _print_studies([trial for _, trial in query_trials])
    return EXIT_SUCCESS


def _run_trials(backend: "Backend", requests: list[CompareRequest]) -> list[_QueryTrial]:
    """Return the trials of all `requests`, with no cost limit. A query that has too few hits is reported."""
    from app import comparison

    query_trials: list[_QueryTrial] = []
    with ConsoleProgress() as progress:
        progress.start_step("Comparing", len(requests))
        for request in requests:
            trials = comparison.compare_methods(backend, request, enforce_cost_limit=False)["trials"]
            if not trials:
                print_error(f"{request.q} has too few hits to cluster")
            query_trials.extend(_QueryTrial(request.q, trial) for trial in trials)
            progress.advance()
    return query_trials


def _flatten_metrics(trial: Trial) -> dict[str, float]:
    """Return the numbers in `trial`, by their CSV column names."""
    metrics: dict[str, float] = {}
    for name in _SPREAD_METRICS:
        metrics[name] = trial[name]["mean"]
        metrics[f"{name}_spread"] = trial[name]["spread"]
    metrics["stability"] = trial["stability"]
    metrics["took_ms"] = trial["took_ms"]
    return metrics


def _print_trials_csv(query_trials: list[_QueryTrial]) -> None:
    from app.csv_export import format_csv

    header = ["query", "study", "method", "value", *_flatten_metrics(query_trials[0].trial)]
    rows = [
        [sanitize_text(query), trial["study"], trial["method"], trial["value"], *_flatten_metrics(trial).values()]
        for query, trial in query_trials
    ]
    click.echo(format_csv(header, rows), nl=False)


def _print_studies(trials: list[Trial]) -> None:
    """Print a table for each study. A study is named after the parameter that it varies."""
    trials_by_study: dict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        trials_by_study[trial["study"]].append(trial)
    for study, study_trials in trials_by_study.items():
        _print_study_table(study, study_trials)


def _print_study_table(study: str, trials: list[Trial]) -> None:
    """Print a row for each method and parameter value, with the means of its metrics over the queries."""
    metrics_by_row: dict[tuple[str, int | str], list[dict[str, float]]] = defaultdict(list)
    for trial in trials:
        metrics_by_row[trial["method"], trial["value"]].append(_flatten_metrics(trial))
    # The "method" study varies nothing else, so its value column is blank.
    has_value_column = study != "method"
    click.echo(
        f"\n{'method':10}{study if has_value_column else '':>9}{'intra':>15}{'inter':>15}"
        f"{'dissimilarity':>16}{'singles':>9}{'stability':>11}{'ms':>8}{'queries':>9}"
    )
    for (method, value), query_metrics in metrics_by_row.items():
        means = {}
        for name in query_metrics[0]:
            means[name] = fmean(metrics[name] for metrics in query_metrics)
        click.echo(
            f"{method:10}{value if has_value_column else '':>9}"
            f"{means['intra_similarity']:8.3f} ±{means['intra_similarity_spread']:.3f}"
            f"{means['inter_similarity']:8.3f} ±{means['inter_similarity_spread']:.3f}"
            f"{means['aggregate_dissimilarity']:9.2f} ±{means['aggregate_dissimilarity_spread']:5.2f}"
            f"{means['single_page_clusters']:9.1f}{means['stability']:11.2f}{means['took_ms']:8.2f}"
            f"{len(query_metrics):9}"
        )


@click.command("evaluate")
@click.option(
    "--queries",
    "queries_path",
    required=True,
    type=click.Path(path_type=Path),
    help="The queries, as BEIR JSON Lines, TREC topics, or `id<TAB>text` lines.",
)
@click.option(
    "--qrels",
    "qrels_path",
    required=True,
    type=click.Path(path_type=Path),
    help="The relevance judgments, in BEIR or TREC format.",
)
@click.option("--run", "run_path", type=click.Path(path_type=Path), help="Write the rankings to this TREC run file.")
@index_option
@fields_option
@json_option
@request_options(SearchRequest, _RANKING_PARAMS)
def evaluate_ranking(
    queries_path: Path,
    qrels_path: Path,
    run_path: Path | None,
    location: str | None,
    fields: str,
    as_json: bool,
    **params: Any,
) -> None:
    """Score a ranking against relevance judgments."""
    from app import evaluation, service

    ranking = service.build_ranking_params(SearchRequest.from_params(params))
    queries, judgments = _read_judged_queries(queries_path, qrels_path)
    backend = open_backend_with_rules(location, fields)
    _validate_judged_urls(backend, judgments, qrels_path)
    run = {}
    with ConsoleProgress() as progress:
        progress.start_step("Searching", len(queries))
        for query_id, query_text in queries.items():
            run[query_id] = evaluation.rank_urls(backend, query_text, ranking)
            progress.advance()
    if run_path:
        run_path.write_text("".join(evaluation.format_trec_run(run)), "utf-8")
    metrics = evaluation.compute_metrics(run, judgments)
    if as_json:
        click.echo(json.dumps(metrics))
    else:
        for name, value in metrics.items():
            click.echo(f"{name}\t{value:.4f}")


def _read_judged_queries(queries_path: Path, qrels_path: Path) -> "tuple[dict[str, str], Judgments]":
    """Return `(queries, judgments)`, both by query id. Queries with no judgment are omitted."""
    from app import evaluation

    queries = evaluation.read_queries(queries_path)
    judgments = evaluation.align_query_ids(queries, evaluation.read_judgments(qrels_path))
    missing_ids = judgments.keys() - queries.keys()
    if missing_ids:
        if len(missing_ids) == len(judgments):
            raise MicroGoogleError(f"no query in {queries_path} has a judgment in {qrels_path}; their ids differ")
        print_error(f"{len(missing_ids)} judged queries are not in {queries_path}, and score 0")
    judged_queries = {query_id: text for query_id, text in queries.items() if query_id in judgments}
    return judged_queries, judgments


def _validate_judged_urls(backend: "Backend", judgments: "Judgments", qrels_path: Path) -> None:
    """Raise MicroGoogleError if no document id in `judgments` is the URL of an indexed page."""
    from app import evaluation
    from indexer.search import pipeline

    if evaluation.has_indexed_judgment(backend, judgments):
        return
    first_query_grades = next(iter(judgments.values()))
    example_id = next(iter(first_query_grades))
    message = f"{qrels_path} names no indexed page: it has {example_id}, and pages are named by their url"
    all_hits = pipeline.list_all_pages(backend)
    if len(all_hits):
        message += f", such as {all_hits.take([0]).get_pages()[0].url}"
    raise MicroGoogleError(message)
