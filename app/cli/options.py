"""The click options that several commands share, the parsing of their values, and opening the index that they name."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec

from app.settings import DEFAULT_INDEX_DIRECTORY
from indexer.analysis import languages
from indexer.errors import InvalidRequestError
from indexer.ingest.sources.source import Options
from indexer.ingest.summary import normalize_model_name
from indexer.urls import is_web_url, normalize_url

if TYPE_CHECKING:
    from app.request_schemas import Request
    from indexer.search.backend import Backend

CommandFunction = TypeVar("CommandFunction", bound=Callable[..., Any])

index_option = click.option(
    "--index",
    "location",
    envvar="MICROGOOGLE_INDEX",
    metavar="DIR",
    help=(
        "The index directory, or the URL of an OpenSearch index; "
        f"by default {DEFAULT_INDEX_DIRECTORY}, or the index that is being served."
    ),
)
fields_option = click.option(
    "--fields",
    envvar="MICROGOOGLE_FIELDS",
    default="",
    metavar="url=F,title=F,text=F",
    help="Search an external OpenSearch index, read-only, with this field mapping.",
)
encoding_option = click.option(
    "--encoding", metavar="NAME", help="The character encoding of text and record files; by default it is detected."
)
model_option = click.option(
    "--model",
    envvar="MICROGOOGLE_MODEL",
    metavar="NAME",
    help=("The embedding model: a Hugging Face id, a directory, or none. The default for English is all-MiniLM-L6-v2."),
)
rules_option = click.option(
    "--rules",
    envvar="MICROGOOGLE_RULES",
    default="",
    metavar="FILE",
    help="A TOML file of synonyms, pins, weights and hidden pages.",
)
csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print every hit as CSV, with its topic and fields.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, as the API does.")


def source_options(command: CommandFunction) -> CommandFunction:
    """Decorate `command` with an option for each field of `Options`. `parse_source_options` reads their values."""
    options = [
        click.option("--base-url", metavar="URL", help="The URL at which the directory's files are published."),
        click.option(
            "--language", metavar="CODE", help="The language for stemming and stop words; by default that of each page."
        ),
        model_option,
        encoding_option,
        click.option("--ocr/--no-ocr", default=None, help="Run Tesseract OCR on scanned pages and images."),
        click.option(
            "--date-order",
            type=click.Choice(["dmy", "mdy"], case_sensitive=False),
            help="How to parse a date such as 03/04/2019, if its whole column is ambiguous.",
        ),
        click.option(
            "--header/--no-header",
            default=None,
            help="Whether tables start with a header row, where that is ambiguous.",
        ),
        click.option(
            "--text-suffix",
            multiple=True,
            metavar="SUFFIX",
            help="Also index files with this suffix, as plain text. Repeatable.",
        ),
        click.option("--include", multiple=True, metavar="GLOB", help="Index only paths that match. Repeatable."),
        click.option("--exclude", multiple=True, metavar="GLOB", help="Skip paths that match. Repeatable."),
        click.option("--max-pages", type=click.IntRange(1), help="The maximum pages to crawl; by default 100,000."),
        click.option("--depth", type=click.IntRange(0), help="The maximum link depth from the start URL."),
        click.option("--delay", type=click.FloatRange(0, 3600), help="Seconds between requests; by default 0.2."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def parse_source_options(params: dict[str, Any]) -> Options:
    """Validate and normalize the values of `source_options`.

    An omitted option becomes None, which keeps the source's saved value. A repeatable option that is given only an
    empty string becomes an empty list, which clears the saved value.
    """
    if params["base_url"]:
        _validate_base_url(params["base_url"])
    validate_encoding(params["encoding"])
    if params["ocr"]:
        from indexer.ingest.readers.ocr import require_tesseract

        require_tesseract()
    normalized_params = {
        "include": _parse_globs(params["include"]),
        "exclude": _parse_globs(params["exclude"]),
        "text_suffix": _parse_suffixes(params["text_suffix"]),
        "language": languages.validate_language(params["language"]) if params["language"] else None,
        "model": normalize_model_name(params["model"]),
    }
    return msgspec.convert(params | normalized_params, Options)


def _parse_globs(globs: Sequence[str]) -> list[str] | None:
    if not globs:
        return None
    return [glob for glob in globs if glob]


def _parse_suffixes(suffixes: Sequence[str]) -> list[str] | None:
    """Normalize each suffix, so that "LOG", ".log" and "*.log" all become ".log"."""
    if not suffixes:
        return None
    extensions = [suffix.lower().lstrip("*.") for suffix in suffixes]
    return [f".{extension}" for extension in extensions if extension]


def _validate_base_url(base_url: str) -> None:
    """Raise InvalidRequestError if `base_url` is invalid. The messages omit the URL, which may contain a password."""
    normalized_url = normalize_url(base_url) if is_web_url(base_url) else None
    if not normalized_url:
        raise InvalidRequestError("--base-url must be an absolute URL, such as https://example.edu/")
    authority = normalized_url.split("/")[2]
    if "@" in authority:
        raise InvalidRequestError("--base-url cannot contain a user name or password, since every link would show it")


def validate_encoding(name: str | None) -> None:
    """Raise InvalidRequestError if `name` is given and is not a supported character encoding."""
    if not name:
        return
    from indexer.ingest.readers.charsets import find_codec

    if not (re.fullmatch(r"[\w:.-]+", name) and find_codec(name)):
        raise InvalidRequestError(f"--encoding must name an encoding such as utf-8 or windows-1252, got {name!r}")


def open_backend_with_rules(location: str | None, fields: str) -> "Backend":
    """Return the search backend that the values of `--index` and `--fields` select."""
    from app.cli.index_locator import locate_search_index
    from app.cli.progress import open_index_with_progress

    with open_index_with_progress(locate_search_index(location), fields) as index:
        return index.get_backend()


class _RequestOption(click.Option):
    """An option for one field of a request model. Its help is built on demand, since that needs the JSON Schema."""

    def __init__(self, *args: Any, model: "type[Request]", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._model = model

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        self.help = self._build_help(self.name or "")
        return super().get_help_record(ctx)

    def _build_help(self, name: str) -> str | None:
        from app.request_schemas import describe_valid_values

        field = self._model.model_fields[name]
        if self.is_flag:
            return field.description
        valid_values = describe_valid_values(self._model, name)
        help_text = f"{field.description} {valid_values[0].upper()}{valid_values[1:]}."
        if field.default not in (None, "", ()):
            help_text += f" Default: {str(field.default).lower()}."
        return help_text


def request_options(
    model: "type[Request]", names: Sequence[str] = (), exclude: Sequence[str] = ()
) -> Callable[[CommandFunction], CommandFunction]:
    """Return a decorator that adds an option for each field of `model`, except those in `exclude`.

    If `names` is given, only those fields get an option. The model validates the values, and click does not.
    """
    field_names = [name for name in names or model.model_fields if name not in exclude]

    def add_options(command: CommandFunction) -> CommandFunction:
        for name in reversed(field_names):
            attributes: dict[str, Any] = {"multiple": name == "filter"}
            if model.model_fields[name].default is False:
                attributes["is_flag"] = True
            flag = f"--{name.replace('_', '-')}"
            command = click.option(flag, cls=_RequestOption, model=model, metavar="VALUE", **attributes)(command)
        return command

    return add_options
