"""Detection of soft 404s: "not found" pages that a server sends with status 200."""

import asyncio
from contextlib import suppress
from itertools import zip_longest
from typing import NamedTuple

from indexer.errors import SourceUnreachableError
from indexer.ingest.crawler.fingerprints import compute_content_fingerprint, has_not_found_message, list_ignored_tokens
from indexer.ingest.crawler.traps import PageSnapshot, ProbeFunction

_NONEXISTENT_NAME = "microgoogle-no-such-page"


class _CrawledPage(NamedTuple):
    """A page's URL, and the tokens that its fingerprint ignores."""

    url: str
    ignored_tokens: list[str]


class Soft404Detector:
    """Probes a URL that cannot exist when a page may be a soft 404, and compares crawled pages with the response.

    The response may be one of the site's real pages, and pages that differ from it only in their numbers may be other
    real pages. So a number is ignored only if the page says that it was not found, or if it differs between two probes.
    """

    def __init__(self, scope_url: str, probe: ProbeFunction) -> None:
        self._scope_url = scope_url
        self._probe = probe
        self._probes_by_url: dict[str, asyncio.Future[PageSnapshot | None]] = {}
        # The next three mappings are keyed by content fingerprint.
        self._first_pages_by_fingerprint: dict[str, _CrawledPage] = {}
        # The ignored tokens of each probe response, with None for each token that changes between requests.
        self._probe_tokens: dict[str, list[str | None]] = {}
        # The first URL that matched each probe response. `is_soft_404` returns False for it.
        self._deferred_urls: dict[str, str] = {}
        # Fingerprints that a probe response shares with pages that have other numbers: a series of real pages.
        self._series_fingerprints: set[str] = set()

    async def probe_directory(self, directory_url: str) -> None:
        """Record the server's response to a nonexistent name under `directory_url`."""
        await self._record_probe(f"{directory_url}{_NONEXISTENT_NAME}")

    async def is_soft_404(self, url: str, page: PageSnapshot) -> bool:
        """Return whether `page` is a soft 404.

        This probes the server if `page` has a "not found" message or duplicates another page.
        """
        title, *blocks = page.lines
        fingerprint = compute_content_fingerprint(url, title, blocks)
        ignored_tokens = _list_page_tokens(url, page)
        first_page = self._first_pages_by_fingerprint.setdefault(fingerprint, _CrawledPage(url, ignored_tokens))
        has_error_message = has_not_found_message(title, blocks)
        if fingerprint not in self._probe_tokens:
            if has_error_message:
                # A directory or a script may have its own error page.
                await self._record_probe(_make_nonexistent_sibling_url(url))
            elif first_page.url != url:
                await self.probe_directory(self._scope_url)
        if fingerprint not in self._probe_tokens or self._is_home_url(url):
            return False
        if not self._has_probe_tokens(fingerprint, ignored_tokens):
            self._series_fingerprints.add(fingerprint)
            return False
        if has_error_message:
            return True
        # The first match may be the real page that the server repeats, so the crawl must follow its links.
        deferred_url = self._deferred_urls.setdefault(fingerprint, url)
        return deferred_url != url

    def list_soft_404_urls(self) -> list[str]:
        """Return the URLs that match a probe response, including those for which `is_soft_404` returned False."""
        fingerprints = (self._probe_tokens.keys() & self._first_pages_by_fingerprint.keys()) - self._series_fingerprints
        urls = []
        for fingerprint in fingerprints:
            first_page = self._first_pages_by_fingerprint[fingerprint]
            if self._has_probe_tokens(fingerprint, first_page.ignored_tokens):
                urls += [first_page.url, self._deferred_urls.get(fingerprint, first_page.url)]
        return [url for url in urls if not self._is_home_url(url)]

    async def _probe_once(self, url: str) -> PageSnapshot | None:
        """Fetch `url`, sharing one request among all callers."""
        if url not in self._probes_by_url:
            self._probes_by_url[url] = asyncio.ensure_future(self._probe(url))
        return await self._probes_by_url[url]

    async def _record_probe(self, url: str) -> None:
        """Record any page at the nonexistent `url`. A second probe shows which of its tokens change."""
        with suppress(SourceUnreachableError):
            page = await self._probe_once(url)
            if not page:
                return
            tokens: list[str | None] = list(_list_page_tokens(url, page))
            second_url = f"{url}-either"
            second_page = await self._probe_once(second_url) if tokens else None
            if second_page:
                second_tokens = _list_page_tokens(second_url, second_page)[: len(tokens)]
                tokens = [first if first == second else None for first, second in zip_longest(tokens, second_tokens)]
            title, *blocks = page.lines
            self._probe_tokens[compute_content_fingerprint(url, title, blocks)] = tokens

    def _has_probe_tokens(self, fingerprint: str, tokens: list[str]) -> bool:
        """Return whether `tokens` equal those of the probe response with `fingerprint`, wherever those are stable."""
        expected_tokens = self._probe_tokens[fingerprint]
        if len(tokens) != len(expected_tokens):
            return False
        return all(expected in (None, token) for token, expected in zip(tokens, expected_tokens, strict=True))

    def _is_home_url(self, url: str) -> bool:
        """Return whether `url` is the home page, which many servers also send for any unknown URL."""
        return url.removesuffix("index.html").rstrip("/") == self._scope_url.rstrip("/")


def _make_nonexistent_sibling_url(url: str) -> str:
    """Return `url` with a nonexistent name as its first query parameter's value, or else as its last segment."""
    base_url, question_mark, query = url.partition("?")
    if question_mark:
        parameter_name = query.partition("=")[0]
        return f"{base_url}?{parameter_name}={_NONEXISTENT_NAME}"
    parent_url = base_url.rstrip("/").rpartition("/")[0]
    return f"{parent_url}/{_NONEXISTENT_NAME}"


def _list_page_tokens(url: str, page: PageSnapshot) -> list[str]:
    """Return the tokens that distinguish `page` from others with its fingerprint. A "not found" page has none."""
    title, *blocks = page.lines
    return [] if has_not_found_message(title, blocks) else list_ignored_tokens(url, blocks)
