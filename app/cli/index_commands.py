"""The commands that build, modify and inspect an index: `index`, `remove`, `status` and `check`."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from app.cli import EXIT_FAILURE, EXIT_SUCCESS, index_locator
from app.cli.options import index_option, parse_source_options, source_options
from app.cli.output import format_count, print_error, sanitize_text
from app.cli.progress import open_index_with_progress
from indexer import collection
from indexer.errors import IndexUnavailableError, MicroGoogleError
from indexer.ingest.reasons import SkipReason
from indexer.ingest.sources.source import Options, Source
from indexer.ingest.summary import NO_MODEL, Summary

if TYPE_CHECKING:
    from indexer.ingest.source_updater import IngestStats
    from indexer.ingest.store.entries import Entry

MAX_ENTRIES_PER_SKIP_REASON = 20


@click.command("index")
@click.argument("sources", nargs=-1)
@index_option
@click.option("--force", is_flag=True, help="Apply an update that was rejected as a probable outage of the source.")
@source_options
def index_sources(sources: tuple[str, ...], location: str | None, force: bool, **params: Any) -> int:
    """Add or update directories, files or URLs.

    With no SOURCES, updates every source in the index. Each source's options are saved for later runs.
    """
    options = parse_source_options(params)
    if sources:
        sources_by_index = index_locator.assign_sources_to_indexes(location, sources)
    else:
        sources_by_index = {
            target_location: [] for target_location in index_locator.locate_maintenance_indexes(location)
        }
    exit_code = EXIT_SUCCESS
    for target_location, target_sources in sources_by_index.items():
        index_locator.print_index_heading(target_location, len(sources_by_index))
        if not update_sources(target_location, target_sources, options, force=force):
            exit_code = EXIT_FAILURE
    for target_location in sources_by_index:
        compute_embeddings(target_location)
    return exit_code


def update_sources(location: str, sources: Sequence[str], options: Options, *, force: bool = False) -> bool:
    """Index `sources` into the index at `location`, print a report on each, and return whether all succeeded."""
    start_time = time.monotonic()
    with open_index_with_progress(location) as index:
        source_stats = collection.update_index(index, sources, options, force=force)
    failure_count = 0
    for stats in source_stats:
        if stats.error_message:
            _print_ingest_failure(stats)
            failure_count += 1
        else:
            _print_ingest_stats(stats)
    if failure_count < len(source_stats):
        page_count_text = format_count(index.get_summary().page_count)
        click.echo(f"The index has {page_count_text} ({time.monotonic() - start_time:.1f} s).")
    return failure_count == 0


def compute_embeddings(location: str) -> None:
    """Add the missing embeddings to the index at `location`, which stays searchable meanwhile."""
    with open_index_with_progress(location) as index:
        try:
            summary = index.get_summary()
        except IndexUnavailableError:  # the first build failed, and its error was already reported
            return
        if summary.get_effective_model_name() != NO_MODEL:
            from indexer import embedding

            embedding.embed_sections(index)


def _print_ingest_failure(stats: "IngestStats") -> None:
    message = f"{stats.source.location}: {stats.error_message}"
    if stats.retained_count:
        message += f"; the index keeps its {format_count(stats.retained_count)}"
    if stats.removed_count:
        message += f", and drops the {stats.removed_count:,} that were withdrawn"
    print_error(message)


def _print_ingest_stats(stats: "IngestStats") -> None:
    count_by_outcome = {
        "new": stats.added_count,
        "changed": stats.changed_count,
        "unchanged": stats.unchanged_count,
        "removed": stats.removed_count,
        "kept after failing to load": stats.retained_count,
        "skipped": stats.skipped_counts.total(),
    }
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in count_by_outcome.items() if count)
    click.echo(f"{sanitize_text(stats.source.label)}: {outcomes or 'no pages'}")
    count_by_reason: Counter[str] = Counter()
    for problem, count in stats.skipped_counts.items():
        count_by_reason[problem.summary] += count
    for reason, count in count_by_reason.most_common():
        click.echo(f"  {count:,} skipped: {sanitize_text(reason)}")
    for note in stats.notes:
        click.echo(f"  {sanitize_text(note)}")


@click.command("remove")
@click.argument("source")
@index_option
def remove_source(source: str, location: str | None) -> None:
    """Remove a source and its pages from the index."""
    for target_location in index_locator.locate_removal_indexes(location, source):
        index_locator.print_index_heading(target_location)
        with open_index_with_progress(target_location) as index:
            removed_source = collection.remove_source(index, source)
        click.echo(f"Removed {sanitize_text(removed_source.location)}.")


@click.command("status")
@click.argument("page", required=False, metavar="[URL_OR_FILE]")
@click.option(
    "--all",
    "list_all",
    is_flag=True,
    help=f"List every skipped document; by default {MAX_ENTRIES_PER_SKIP_REASON} for each reason.",
)
@index_option
def show_status(page: str | None, list_all: bool, location: str | None) -> None:
    """Show the sources, and why any page is not indexed."""
    if page:
        target_locations = index_locator.locate_page_indexes(location, page)
    else:
        target_locations = index_locator.locate_maintenance_indexes(location)
    for target_location in target_locations:
        index_locator.print_index_heading(target_location, len(target_locations))
        if page:
            _print_page_status(target_location, page)
        else:
            _print_index_status(target_location, list_all)


def _print_page_status(location: str, page: str) -> None:
    with open_index_with_progress(location) as index:
        status = collection.explain_document_status(index, page)
    click.echo(sanitize_text(f"{page}: {status}"))


def _print_index_status(location: str, list_all: bool) -> None:
    with open_index_with_progress(location) as index:
        summary = index.get_summary()
    _print_summary(summary)
    page_counts = {source_summary.source.label: source_summary.page_count for source_summary in summary.sources}
    with index.open_for_reading() as store:
        for source in store.list_sources():
            _print_source(source, page_counts.get(source.label, 0))
            _print_skipped_entries(store.iter_entries(source.label), list_all)


def _print_summary(summary: Summary) -> None:
    click.echo(
        f"{format_count(summary.page_count)}, {format_count(summary.link_count, 'link')}, "
        f"language {summary.language}, {summary.size_bytes / 1e6:.1f} MB, built {_format_timestamp(summary.built_at)}"
    )
    model_name = summary.model.name if summary.model else "none, so semantic search is disabled"
    click.echo(f"Embedding model: {sanitize_text(model_name)}")


def _print_source(source: Source, page_count: int) -> None:
    crawl_note = "; its last crawl did not finish" if source.crawl_started_at else ""
    click.echo(f"\n{sanitize_text(source.location)}: {format_count(page_count)}{crawl_note}")
    if source.error_message:
        failure_time = _format_timestamp(source.failed_at)
        click.echo(f"  The last run failed, at {failure_time}: {sanitize_text(source.error_message)}")


def _print_skipped_entries(entries: "Iterable[Entry]", list_all: bool) -> None:
    """Print the entries that have a skip reason: up to MAX_ENTRIES_PER_SKIP_REASON for each, unless `list_all`."""
    count_by_reason: Counter[str] = Counter()
    for entry in entries:
        if not entry.problem:
            continue
        reason = entry.problem.summary
        count_by_reason[reason] += 1
        if list_all or count_by_reason[reason] <= MAX_ENTRIES_PER_SKIP_REASON:
            is_retained = entry.indexed or entry.problem.reason is SkipReason.AMBIGUOUS
            outcome = "kept" if is_retained else "skipped"
            click.echo(sanitize_text(f"  {outcome} {entry.key}: {entry.problem}"))
    if list_all:
        return
    for reason, count in count_by_reason.items():
        omitted_count = count - MAX_ENTRIES_PER_SKIP_REASON
        if omitted_count > 0:
            click.echo(f"  and {omitted_count:,} more (--all lists them): {sanitize_text(reason)}")


def _format_timestamp(unix_time: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(unix_time))


@click.command("check")
@click.option("--repair", is_flag=True, help="Rebuild the index from the page store.")
@index_option
def check_index(repair: bool, location: str | None) -> None:
    """Verify the index, and optionally rebuild it."""
    location = index_locator.locate_search_index(location)
    index_locator.print_index_heading(location)
    with open_index_with_progress(location) as index:
        repair_notes = index.repair() if repair else []
        errors = index.check()
    for line in (*repair_notes, *errors):
        click.echo(sanitize_text(line))
    if errors:
        advice = "" if repair else "; `microgoogle check --repair` rebuilds it"
        raise MicroGoogleError(f"the index is damaged{advice}")
    state = "rebuilt and valid" if repair else "valid"
    click.echo(f"The index is {state}: {format_count(index.get_summary().page_count)}.")
    if repair:
        compute_embeddings(location)
