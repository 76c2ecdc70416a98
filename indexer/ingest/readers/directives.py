"""Robots and refresh directives, which a page gives in a <meta> tag or an HTTP header."""

import re
from collections.abc import Iterable, Iterator

from indexer.ingest.readers.document import Document
from indexer.ingest.reasons import NOINDEX
from indexer.urls import resolve_link

ROBOT_NAME = "MicroGoogle"
MAX_REDIRECT_DELAY_SECONDS = 5  # a page that refreshes later than this is meant to be read

_MATCHING_USER_AGENTS = ("*", "robots", ROBOT_NAME.lower())
# As in "googlebot: noindex". The directives max-* and unavailable_after also contain a colon.
_USER_AGENT_PREFIX = re.compile(r"\s*(?!max-|unavailable_after)([a-z*][\w.-]*)\s*:(.*)")
_REFRESH = re.compile(r"""\s*(?P<delay>\d{1,9})(?:\.\d*)?\s*[;,]\s*(?:url\s*=\s*)?['"]?(?P<url>[^'"]+)""", re.I)


def select_robots_directives(headers: Iterable[str]) -> str:
    """Return the directives in the X-Robots-Tag `headers` that apply to this crawler, separated by commas."""
    directives: list[str] = []
    for header in headers:
        directives.extend(_iter_matching_directives(header))
    return ",".join(filter(None, directives))


def _iter_matching_directives(header: str) -> Iterator[str]:
    """Yield the directives of `header` for this crawler. A user agent prefix applies until the next such prefix."""
    user_agent = "*"
    for directive in header.lower().split(","):
        if match := _USER_AGENT_PREFIX.match(directive):
            user_agent, directive = match.groups()
        if user_agent in _MATCHING_USER_AGENTS:
            yield directive.strip()


def apply_robots_directives(directives: str, document: Document) -> None:
    """Apply a robots <meta> tag or an X-Robots-Tag header to `document`, whose links must have been read already."""
    normalized_directives = re.sub(r":\s+", ":", directives.lower())
    names = set(re.split(r"[\s,;]+", normalized_directives))
    if names & {"noindex", "none"}:
        document.skip_reason = NOINDEX
    if names & {"nofollow", "none"}:
        document.nofollow_links = document.nofollow_links + document.links
        document.links = []
        document.link_texts = []
    if names & {"noarchive", "nocache"}:
        document.no_archive = True


def apply_refresh_directive(value: str, base_url: str, document: Document) -> None:
    """Apply a refresh <meta> tag or a Refresh header: its URL is a link, and also a redirect if the delay is short."""
    match = _REFRESH.match(value)
    if not match:
        return
    target_url = resolve_link(base_url, match["url"])
    if not target_url:
        return
    document.links.append(target_url)
    if int(match["delay"]) <= MAX_REDIRECT_DELAY_SECONDS:
        document.redirect = target_url
