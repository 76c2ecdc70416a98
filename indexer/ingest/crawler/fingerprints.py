"""Content fingerprints that identify one error page ("not found", "back soon", "sign in") at different URLs."""

import re
from urllib.parse import unquote

from xxhash import xxh3_64_hexdigest

# The store keeps the fingerprints of noindex pages, so these limits and patterns are part of its format.
MAX_ERROR_PAGE_LENGTH = 10_000  # In characters. A longer page is hashed verbatim.
MAX_HEADLINE_LENGTH = 60
MAX_HEADLINE_BLOCKS = 3

# Times, durations and request ids, which differ between two responses with the same page.
VOLATILE_TOKEN = re.compile(r"\d\d?:\d\d[\d:.]*|[\d.]{1,12} ?m?s(?:ec\w*)?\b|\b[0-9a-fA-F][0-9a-fA-F.-]{9,}\b")
# The same, and also words that have a digit or are very long, which may be ids.
_IGNORED_TOKEN = re.compile(rf"{VOLATILE_TOKEN.pattern}|\b(?=\w{{,40}}\d)\w{{5,}}\b|\b[A-Za-z]{{20,}}\b")
_NOT_FOUND_MESSAGE = re.compile(
    r"\b404\b|not (?:be )?found|n.t (?:be )?f(?:ou|i)nd|no such|does(?: not|n.t) exist", re.IGNORECASE
)
_WORD = re.compile(r"\w+")
_TOKEN_WITH_SLASH = re.compile(r"(?<!\S)\S*/\S*")


def has_not_found_message(title: str, blocks: list[str]) -> bool:
    """Return whether `title`, or the start of one of the first text `blocks`, says that the page was not found."""
    headlines = (title, *blocks[:MAX_HEADLINE_BLOCKS])
    return any(_NOT_FOUND_MESSAGE.search(headline[:MAX_HEADLINE_LENGTH]) for headline in headlines)


def compute_content_fingerprint(url: str, title: str, blocks: list[str]) -> str:
    """Return a hash that is the same for one error page at any `url`, even if the page quotes its URL or the time."""
    body = "\n".join(blocks)
    if not body or len(body) > MAX_ERROR_PAGE_LENGTH:
        text = f"{title}\n{body}"
    elif has_not_found_message(title, blocks):
        text = remove_url_words(url, _IGNORED_TOKEN.sub("", f"{title}\n{body}"))
    else:
        # An error page may have the requested page's title, or quote its URL. A page that does both is a real one,
        # so the title counts only if the URL is quoted.
        body_without_url = _remove_url_path(url, body)
        text = body if body_without_url == body else f"{title}\n{body_without_url}"
        text = _IGNORED_TOKEN.sub("", text)
    return xxh3_64_hexdigest(text.encode())


def list_ignored_tokens(url: str, blocks: list[str]) -> list[str]:
    """Return the times, numbers and ids that the fingerprint ignores in a page that has no "not found" message."""
    body = "\n".join(blocks)
    if len(body) > MAX_ERROR_PAGE_LENGTH:
        return []
    return _IGNORED_TOKEN.findall(_remove_url_path(url, body))


def _remove_url_path(url: str, text: str) -> str:
    """Return `text` without the path of `url`, whether it is percent-encoded or not, and has its query or not."""
    path_and_query = url.split("/", 3)[-1]
    for variant in (path_and_query, unquote(path_and_query), path_and_query.partition("?")[0]):
        text = text.replace(f"/{variant}", "/")
    return text


def remove_url_words(url: str, text: str) -> str:
    """Return the words of `text`, except those that occur in the path of `url` or in a token that has a slash."""
    url_words = set(_WORD.findall(f"{url} {unquote(url)}".split("/", 3)[-1]))
    words = _WORD.findall(_TOKEN_WITH_SLASH.sub("", text))
    return " ".join(word for word in words if word not in url_words)
