"""The commands that print hits and topics: `search`, `similar` and `cluster`."""

import re
from itertools import chain
from pathlib import Path
from typing import Any

import click

from app import limits
from app.cli import result_printer
from app.cli.options import (
    csv_option,
    encoding_option,
    fields_option,
    index_option,
    json_option,
    model_option,
    open_backend_with_rules,
    request_options,
    rules_option,
    validate_encoding,
)
from app.cli.output import print_error, print_json
from app.cli.progress import fetch_encoder_with_progress
from app.request_schemas import ClusterRequest, SearchRequest, SimilarRequest
from indexer.errors import MicroGoogleError, ParseError
from indexer.ingest.sources.source import Options
from indexer.ingest.summary import normalize_model_name

# A query may start with an exclusion, as in `search -coffee java` or `search -hot java`, so unknown options
# become query terms and there is no -h.
_QUERY_CONTEXT_SETTINGS = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
_LONG_OPTION = re.compile(r"--[^\W\d]\S*")


class _QueryCommand(click.Command):
    """A command that accepts `-term` in its query, and still rejects a misspelled `--option`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        literal_args = args[args.index("--") + 1 :] if "--" in args else []
        remaining_args = super().parse_args(ctx, args)
        for arg in ctx.params["query"]:
            if _LONG_OPTION.fullmatch(arg) and arg not in literal_args:
                raise click.UsageError(f"No such option: {arg}. To search for it, put -- before the query")
        return remaining_args


@click.command("search", cls=_QueryCommand, context_settings=_QUERY_CONTEXT_SETTINGS)
@click.argument("query", nargs=-1)
@index_option
@fields_option
@rules_option
@json_option
@csv_option
@request_options(SearchRequest, exclude=["q"])
def search_index(
    query: tuple[str, ...], location: str | None, fields: str, rules: str, as_json: bool, as_csv: bool, **params: Any
) -> None:
    """Search the index, and print the topics and hits."""
    # Bytes of sys.argv that are not valid UTF-8 arrive as lone surrogates.
    query_text = " ".join(query).encode(errors="replace").decode()
    request = SearchRequest.from_params(params | {"q": query_text})
    if not (query or request.has_field_filters):
        raise click.UsageError("Missing argument 'QUERY...'.")
    _run_search(request, location, fields, rules, as_json=as_json, as_csv=as_csv)


@click.command("similar")
@click.argument("url")
@index_option
@fields_option
@rules_option
@json_option
@csv_option
@request_options(SimilarRequest, exclude=["url"])
def find_similar_pages(
    url: str, location: str | None, fields: str, rules: str, as_json: bool, as_csv: bool, **params: Any
) -> None:
    """Print the pages that are most similar to the page at URL."""
    request = SimilarRequest.from_params(params | {"url": url})
    _run_search(request, location, fields, rules, as_json=as_json, as_csv=as_csv)


def _run_search(
    request: SearchRequest | SimilarRequest,
    location: str | None,
    fields: str,
    rules_path: str,
    *,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Run `request`, and print its results as CSV, JSON or text."""
    from app import csv_export, serializers, service
    from app.rules_file import RulesFile

    backend = open_backend_with_rules(location, fields).with_rules(RulesFile(rules_path).get_rules())
    if as_csv:
        export = csv_export.export_hits(backend, request)
        click.echo(export.text.encode(), nl=False)
        if export.is_truncated:
            print_error(f"these are the first {export.row_count:,} of {export.hit_count:,} hits")
        return
    response = serializers.serialize_results(service.search(backend, request, include_facets=as_json))
    if as_json:
        print_json(response)
    else:
        result_printer.print_search_response(response, show_details=request.details)


@click.command("cluster")
@click.argument("file", type=click.Path(path_type=Path))
@encoding_option
@model_option
@json_option
@request_options(ClusterRequest, exclude=["documents"])
def cluster_file(file: Path, encoding: str | None, model: str | None, as_json: bool, **params: Any) -> None:
    """Cluster the records of a CSV, JSON Lines or JSON file, with no index."""
    from app.document_clustering import cluster_request_documents

    validate_encoding(encoding)
    try:
        documents = _read_documents(file, encoding)
    except ParseError as error:
        raise MicroGoogleError(f"{file}: {error}") from None
    request = ClusterRequest.from_params(params | {"documents": documents})
    response = cluster_request_documents(request, normalize_model_name(model), fetch_encoder_with_progress)
    if as_json:
        print_json(response)
    else:
        result_printer.print_document_clusters(response["clusters"], documents)


def _read_documents(path: Path, encoding: str | None) -> list[dict[str, str]]:
    """Return the records in `path` as the documents of a ClusterRequest.

    Raise ParseError if a record is invalid, or if the file is empty or exceeds a limit.
    """
    from indexer.ingest.sources.records import RecordReader

    documents = []
    total_length = 0
    for line_number, record in RecordReader(path, Options(encoding=encoding)):
        if isinstance(record, str):  # an error message
            raise ParseError(f"line {line_number}: {record}")
        text = record.text or "\n".join(chain.from_iterable(record.fields.values()))
        documents.append({"title": record.title, "text": text, "url": record.id})
        total_length += len(record.title) + len(text)
        if len(documents) > limits.MAX_CLUSTER_DOCUMENTS or total_length > limits.MAX_CLUSTER_BODY_BYTES:
            max_megabytes = limits.MAX_CLUSTER_BODY_BYTES >> 20
            raise ParseError(f"exceeds the limit of {limits.MAX_CLUSTER_DOCUMENTS:,} documents or {max_megabytes} MB")
    if not documents:
        raise ParseError("contains no records")
    return documents
