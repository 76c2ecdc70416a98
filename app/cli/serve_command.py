"""The `serve` command, which validates the settings, indexes any sources and starts the server."""

import ipaddress
import logging
import multiprocessing
import os
import threading
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from app import create_app, server
from app.cli import EXIT_FAILURE, EXIT_SUCCESS, index_locator
from app.cli.index_commands import compute_embeddings, update_sources
from app.cli.options import fields_option, index_option, parse_source_options, rules_option, source_options
from app.cli.output import format_count, sanitize_text
from app.cli.progress import open_index_with_progress
from app.rules_file import RulesFile
from app.search_log import SearchLog
from app.settings import DEFAULT_INDEX_DIRECTORY, Settings, get_resource_path
from indexer.errors import MicroGoogleError, NotFoundError, OpenSearchUnavailableError

if TYPE_CHECKING:
    from indexer.search.backend import Backend
    from indexer.search.rules import Rules

logger = logging.getLogger(__name__)

# The options that are fields of Settings.
_SETTING_NAMES = ("fields", "public_url", "name", "theme", "plain", "allow_origin", "rules", "log", "every")
_EMBEDDING_NICENESS = 10


@click.command("serve")
@click.argument("sources", nargs=-1)
@index_option
@fields_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    default=8080,
    show_default=True,
    type=click.IntRange(0, 65535),
    help="The port to listen on; 0 selects a free port.",
)
@click.option(
    "--workers",
    "worker_count",
    default=1,
    show_default=True,
    type=click.IntRange(1, 256),
    help="The number of worker processes, which share the index's memory.",
)
@click.option("--public-url", metavar="URL", help="The URL that visitors use, behind a reverse proxy.")
@click.option("--name", help="The site name that every page shows.")
@click.option("--theme", metavar="DIR", help="A directory with a logo, theme.css or templates.")
@click.option("--plain", is_flag=True, help="Collapse the clustering controls and hide the metrics, for a public site.")
@click.option(
    "--allow-origin", multiple=True, metavar="ORIGIN", help="Allow API requests from this origin (CORS). Repeatable."
)
@rules_option
@click.option("--log", metavar="FILE", help="Append searches to this file, for `insights`.")
@click.option("--every", metavar="TIME", help="Refresh the sources at this interval, such as 30m.")
@source_options
def serve_index(
    sources: tuple[str, ...], location: str | None, host: str, port: int, worker_count: int, **params: Any
) -> int:
    """Serve the search page, after indexing any SOURCES.

    Without --index, the sources get a separate index in your cache directory. With no source and no index, serves
    the sample site.
    """
    server.configure_logging()
    config = _pop_config(params)
    options = parse_source_options(params)
    address, port = server.resolve_bind_address(host, port)
    if not ipaddress.ip_address(address).is_loopback:
        config["ANY_HOST"] = True

    if not (location or sources or Path(DEFAULT_INDEX_DIRECTORY).exists()):
        click.echo("No index here, so this is the sample site.", err=True)
        sources = (str(get_resource_path("crawl_data")),)
    uses_cached_index = bool(sources) and not location
    if uses_cached_index:
        location = index_locator.get_cached_index_location(sources, options)
    config["INDEX"] = location or DEFAULT_INDEX_DIRECTORY

    # Configuration errors are raised here, before the slow indexing step.
    settings = _build_settings(config)
    rules = RulesFile(settings.rules, settings.rules_snapshot).get_rules()
    if settings.log:
        SearchLog(settings.log)  # raises if the file is not writable
    if sources and settings.fields:
        raise MicroGoogleError("SOURCES cannot be used with --fields: MicroGoogle never writes to an external index")

    update_succeeded = update_sources(settings.index, sources, options) if sources else True
    try:
        page_count_text = _probe_index(settings, rules)
    except MicroGoogleError:
        if update_succeeded:
            raise
        return EXIT_FAILURE  # the update has already reported why there is no index
    if settings.theme:
        create_app(config | {"EVERY": ""})  # raises if a template of the theme is invalid

    def handle_ready() -> None:
        click.echo(f"Serving {page_count_text} at {_format_url(host, port, settings.url_prefix)} (Ctrl+C stops)")
        if sources:
            context = multiprocessing.get_context("spawn")
            context.Process(target=_run_embedding_process, args=[settings.index], daemon=True).start()

    with index_locator.mark_as_served(settings.index) if uses_cached_index else nullcontext():
        server.run_server(settings, address, port, worker_count, handle_ready)
    return EXIT_SUCCESS


def _pop_config(params: dict[str, Any]) -> dict[str, Any]:
    """Remove the settings from `params`, and return those that were given, as a config for `create_app`."""
    config = {}
    for name in _SETTING_NAMES:
        value = params.pop(name)
        if value:
            config[name.upper()] = value
    return config


def _build_settings(config: dict[str, Any]) -> Settings:
    """Return the settings for `config`, with a rules snapshot in a directory that is deleted when the command ends."""
    settings = Settings.from_config(config)
    snapshot_directory = click.get_current_context().with_resource(TemporaryDirectory())
    return replace(settings, rules_snapshot=str(Path(snapshot_directory, "rules.toml")))


def _probe_index(settings: Settings, rules: "Rules") -> str:
    """Open the index, check the pinned pages, and return the page count as text for the startup message.

    An unreachable OpenSearch cluster is logged and does not stop the server, since it may recover.
    """
    try:
        with open_index_with_progress(settings.index, settings.fields) as index:
            page_count = index.get_summary().page_count
            if settings.rules:
                _log_missing_pins(index.get_backend().with_rules(rules))
    except OpenSearchUnavailableError as error:
        logger.warning("%s; searches return HTTP 503 until it is available", error)
        return "no pages yet"
    return format_count(page_count)


def _log_missing_pins(backend: "Backend") -> None:
    """Log a warning for each pinned URL that is hidden or not indexed."""
    pinned_urls: list[str] = []
    for _, urls in backend.rules.pins:
        pinned_urls.extend(urls)
    for url in dict.fromkeys(pinned_urls):
        try:
            backend.get_page(url)
        except NotFoundError:
            logger.warning("the pinned page %s is hidden, or not in the index", sanitize_text(url))


def _format_url(host: str, port: int, url_prefix: str) -> str:
    if ":" in host:  # an IPv6 address
        host = f"[{host}]"
    return f"http://{host}:{port}{url_prefix}/"


def _run_embedding_process(location: str) -> None:
    """Compute embeddings in a low-priority child process. The server loads them when they are published."""
    server.configure_logging()
    threading.Thread(target=server.exit_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(_EMBEDDING_NICENESS)
    try:
        with suppress(KeyboardInterrupt):
            compute_embeddings(location)
    except (MicroGoogleError, OSError) as error:
        logger.warning("semantic search is disabled: %s", sanitize_text(error))
