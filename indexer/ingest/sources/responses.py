"""Converts the status and headers of an HTTP response, live or archived, to an item."""

from collections.abc import Iterable, Sequence
from email.message import Message
from http import HTTPStatus

from msgspec.structs import replace

from indexer.dates import normalize_date
from indexer.ingest.readers import media_types
from indexer.ingest.readers.directives import select_robots_directives
from indexer.ingest.reasons import UNKNOWN_FORMAT, Problem, SkipReason
from indexer.ingest.sources.source import Item
from indexer.urls import resolve_link

SUCCESS_STATUSES = (200, 203)
REDIRECT_STATUSES = (301, 302, 303, 307, 308)
# Like a 5xx status, these do not indicate whether the page still exists.
TRANSIENT_ERROR_STATUSES = (408, 425, 429)


class Headers(dict[str, str]):
    """Header values by lowercase name. A missing header gives an empty string.

    `x-robots-tag` combines the directives that apply to this crawler, from all headers of that name.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        lowercase_pairs = [(name.lower(), value) for name, value in pairs]
        super().__init__(lowercase_pairs)
        robots_values = (value for name, value in lowercase_pairs if name == "x-robots-tag")
        self["x-robots-tag"] = select_robots_directives(robots_values)

    def __missing__(self, name: str) -> str:
        return ""

    def get_filename(self) -> str:
        """Return the filename in Content-Disposition, or an empty string."""
        message = Message()
        message["content-disposition"] = " ".join(self["content-disposition"].split())
        return message.get_filename("")


def create_response_item(url: str, status: int, headers: Headers, text_suffixes: Sequence[str] = ()) -> Item:
    """Return the item for a response from `url`. Unless it has a `problem`, the caller must fill in its `data`."""
    target_url = resolve_link(url, headers["location"]) if status in REDIRECT_STATUSES else None
    if target_url:
        problem = Problem(SkipReason.REDIRECT, "redirects", f"to {target_url}")
        return Item(url, address=url, redirect=target_url, problem=problem)
    if status not in SUCCESS_STATUSES:
        is_transient = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in TRANSIENT_ERROR_STATUSES
        return Item(url, problem=Problem.from_http_status(status), failed=is_transient)

    media_type = media_types.detect_media_type_by_response(
        headers["content-type"], headers.get_filename(), url.partition("?")[0], text_suffixes=text_suffixes
    )
    if media_type and media_types.get_kind(media_type) in media_types.UNCRAWLED_KINDS:
        return Item(url, problem=replace(UNKNOWN_FORMAT, detail=f"({media_type.partition(';')[0]})"))
    return Item(
        url,
        address=url,
        media_type=media_type,
        robots=headers["x-robots-tag"],
        refresh=headers["refresh"],
        modified=normalize_date(headers["last-modified"]),
    )
