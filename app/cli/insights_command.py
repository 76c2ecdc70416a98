"""The `insights` command, which reports on a search log."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli.options import model_option
from app.cli.output import format_count, print_json, sanitize_text
from app.cli.progress import fetch_encoder_with_progress
from indexer.ingest.summary import normalize_model_name

if TYPE_CHECKING:
    from app.insights import Insights, QueryStats

MAX_QUERIES_PER_LIST = 20
MAX_QUERIES_PER_GROUP = 6
_SECONDS_PER_DAY = 24 * 3600


@click.command("insights")
@click.option(
    "--log",
    "log_path",
    required=True,
    envvar="MICROGOOGLE_LOG",
    type=click.Path(path_type=Path),
    help="The search log that `serve --log` wrote.",
)
@click.option("--days", type=click.IntRange(1, 36_500), help="Include only this many recent days; by default all.")
@click.option("--json", "as_json", is_flag=True, help="Print every query, as JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Print every query, as CSV.")
@model_option
def show_insights(log_path: Path, days: int | None, as_json: bool, as_csv: bool, model: str | None) -> None:
    """Show the top queries, and those with no hits or no clicks."""
    from app.insights import compute_insights
    from app.search_log import read_log

    events = read_log(log_path)
    if days:
        cutoff_time = time.time() - days * _SECONDS_PER_DAY
        events = [event for event in events if event.time > cutoff_time]
    insights = compute_insights(events, normalize_model_name(model), fetch_encoder_with_progress)
    if as_json:
        print_json(insights)
    elif as_csv:
        _print_csv(insights["top"])
    else:
        _print_report(insights)


def _print_csv(query_stats: "list[QueryStats]") -> None:
    from app.csv_export import format_csv
    from app.insights import QueryStats

    header = list(QueryStats.__annotations__)
    rows = (list(stats.values()) for stats in query_stats)
    click.echo(format_csv(header, rows).rstrip().encode())


def _print_report(insights: "Insights") -> None:
    searches = format_count(insights["searches"], "search", "searches")
    distinct_queries = format_count(len(insights["top"]), "query", "distinct queries")
    click.echo(f"{searches}, for {distinct_queries}")
    _print_query_list("Top queries", insights["top"])
    _print_query_list("No hits", insights["no_hits"])
    _print_query_list("No click", insights["no_click"])
    if insights["groups"]:
        click.secho("\nSimilar queries", bold=True)
    for group in insights["groups"]:
        examples = "; ".join(group["queries"][:MAX_QUERIES_PER_GROUP])
        click.echo(sanitize_text(f"{group['searches']:>7,}  {group['label']}: {examples}"))


def _print_query_list(heading: str, query_stats: "list[QueryStats]") -> None:
    if query_stats:
        click.secho(f"\n{heading}", bold=True)
    for stats in query_stats[:MAX_QUERIES_PER_LIST]:
        click.echo(f"{stats['searches']:>7,}  {sanitize_text(stats['query'])}")
