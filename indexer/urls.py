"""URL resolution and normalization (WHATWG), approximate URL matching, and version detection in URL paths."""

import re
from functools import lru_cache
from urllib.parse import unquote

from ada_url import join_url

# The base URL of a local directory that has no public URL, so that its links resolve as they do on the web.
PLACEHOLDER_BASE_URL = "http://folder.invalid/"

_WEB_URL = re.compile(r"https?://[^\s/]", re.IGNORECASE)
_OPTIONAL_PATH_SUFFIX = re.compile(r"(?:/(?:index|default))?\.(?:html?|php|aspx?)$|/+$")
_VERSION_SEGMENT = re.compile(
    r"/(?:(?P<latest>latest|stable|current)|v?(?P<number>\d{1,4}(?:\.\d{1,4})*)(?:\.x)?|dev|devel|nightly)(?=/)",
    re.IGNORECASE,
)
_MAILDIR_MESSAGE = re.compile(
    r"(?<![^/])(?:cur|new)/(\d{9,}\.\w+\.[^/:;!*]+|[^/:;!*]+(?=[:;!]2,))(?:[:;!]2,[A-Za-z]*)?"
)

# The first item of a version's sort key. An unreleased version sorts as the oldest, since it is the least relevant.
_UNRELEASED_VERSION_RANK = 0
_NUMBERED_VERSION_RANK = 1
_LATEST_VERSION_RANK = 2


def is_web_url(url: str) -> bool:
    """Return whether `url` is an absolute HTTP or HTTPS URL."""
    return _WEB_URL.match(url) is not None


def resolve_link(base_url: str, link: str) -> str | None:
    """Return the absolute URL of `link` without its fragment, or None if that is not a valid HTTP(S) URL."""
    link = link.strip()
    if link and link[0] not in "?#" and base_url.count("/") > 2:
        # Only the directory affects the result, so all the pages in it share one cache entry per menu link.
        base_url = base_url.partition("?")[0].rpartition("/")[0] + "/"
    return _join_url_cached(base_url, link)


def normalize_url(url: str) -> str | None:
    """Return the canonical form of `url` without its fragment, or None if it is not a valid HTTP(S) URL."""
    return _join_url_cached(url, url)


@lru_cache(maxsize=50_000)
def _join_url_cached(base_url: str, link: str) -> str | None:
    """Resolve `link` against `base_url`, and drop the fragment. Return None unless the result is an HTTP(S) URL."""
    try:
        url: str = join_url(base_url, link)
    except ValueError:
        return None
    return url.partition("#")[0] if is_web_url(url) else None


def strip_scheme(url: str) -> str:
    """Return `url` without a leading "http://" or "https://"."""
    return url.partition("://")[2] if is_web_url(url) else url


def make_fuzzy_url_key(url: str) -> str:
    """Return a key that is equal for a link in a saved site and for the file that its target was saved as.

    It ignores the scheme, percent-encoding, "@" in place of "?", and suffixes such as "/index.html".
    """
    decoded_url = unquote(strip_scheme(url)).replace("?", "@")
    return _OPTIONAL_PATH_SUFFIX.sub("", decoded_url)


def generalize_maildir_pattern(pattern: str) -> str:
    """Return a glob that still matches a Maildir message after it is read or flagged, which moves and renames it."""
    return _MAILDIR_MESSAGE.sub(r"*/\1*", pattern)


def strip_url_version(url: str) -> str:
    """Return `url` without its scheme, and without the path segment that `parse_url_version` reads."""
    return _VERSION_SEGMENT.sub("", strip_scheme(url), count=1)


def parse_url_version(url: str) -> tuple[int, ...]:
    """Return a key that sorts the versions of a manual from oldest to newest, or () if `url` has no version.

    The version is a path segment such as `2.0`, `latest` or `dev`.
    """
    match = _VERSION_SEGMENT.search(strip_scheme(url))
    if match is None:
        return ()
    if match["latest"]:
        return (_LATEST_VERSION_RANK,)
    if match["number"]:
        return (_NUMBERED_VERSION_RANK, *map(int, match["number"].split(".")))
    return (_UNRELEASED_VERSION_RANK,)
