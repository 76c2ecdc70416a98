"""`Site`, which defines the scope of a crawl, the fetching of robots.txt and sitemaps, and helpers to split URLs."""

import ipaddress
from collections import deque
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from protego import Protego

from indexer import limits
from indexer.errors import SourceUnreachableError
from indexer.ingest.crawler.fetcher import Fetcher, Request
from indexer.ingest.crawler.sitemaps import parse_sitemap
from indexer.ingest.readers import media_types
from indexer.ingest.readers.directives import ROBOT_NAME
from indexer.ingest.reasons import TOO_MANY_REDIRECTS, Problem
from indexer.ingest.sources.source import Item
from indexer.urls import resolve_link, strip_scheme

DEFAULT_DELAY_SECONDS = 0.2
MAX_CRAWL_DELAY_SECONDS = 120
MAX_SITEMAPS = 50_000  # The protocol's limit for one sitemap index.


def get_url_origin(url: str) -> str:
    """Return `scheme://host[:port]` of a normalized `url`."""
    return "/".join(url.split("/", 3)[:3])


def get_url_path(url: str) -> str:
    """Return the path of a normalized `url`, without its query string."""
    return url[len(get_url_origin(url)) :].partition("?")[0]


def _get_url_host(url: str) -> str:
    return url.split("/", 3)[2]


def get_default_delay_seconds(url: str) -> float:
    """Return the seconds between requests to `url` when --delay is not set. A loopback host needs no delay."""
    host = urlsplit(url).hostname or ""
    try:
        is_loopback = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = False
    return 0.0 if is_loopback else DEFAULT_DELAY_SECONDS


def parse_robots(data: bytes) -> Protego:
    """Parse the bytes of a robots.txt file."""
    # A truncated byte order mark decodes to U+FFFD.
    return Protego.parse(data.decode(errors="replace").lstrip("\ufeff\ufffd"))


async def _fetch_following_redirects(fetcher: Fetcher, url: str) -> Item:
    """Fetch robots.txt or a sitemap, following redirects to any host (RFC 9309)."""
    for _ in range(limits.MAX_REDIRECTS + 1):
        item = await fetcher.fetch(Request(url, ignores_content_type=True, max_bytes=limits.MAX_SITEMAP_BYTES))
        if not item.redirect:
            return item
        url = item.redirect
    return Item(url, problem=TOO_MANY_REDIRECTS)


async def fetch_robots(fetcher: Fetcher, url: str, *, has_delay_override: bool = False) -> Protego:
    """Return the robots.txt rules for the origin of `url`, and apply their Crawl-delay to `fetcher`.

    A missing robots.txt allows everything, and one that fails to load allows nothing (RFC 9309).

    Raises:
        SourceUnreachableError: If robots.txt fails to load, or if its Crawl-delay is over MAX_CRAWL_DELAY_SECONDS.
            Such a Crawl-delay is ignored if `has_delay_override` is true, which means that --delay is set.
    """
    item = await _fetch_following_redirects(fetcher, f"{get_url_origin(url)}/robots.txt")
    if item.failed:
        summary = "the site cannot be reached"
        raise SourceUnreachableError(f"{summary} (robots.txt: {item.problem})", summary)
    robots = parse_robots(item.data)
    crawl_delay = robots.crawl_delay(ROBOT_NAME) or 0
    if crawl_delay <= MAX_CRAWL_DELAY_SECONDS:
        fetcher.delay_seconds = max(fetcher.delay_seconds, crawl_delay)
    elif not has_delay_override:
        summary = f"robots.txt has Crawl-delay: {crawl_delay:g}, past the limit of {MAX_CRAWL_DELAY_SECONDS} s"
        advice = "lower it, or if the site is yours, replace it with --delay SECONDS"
        raise SourceUnreachableError(f"{summary}; {advice}", summary)
    return robots


@dataclass
class SitemapListing:
    """The combined contents of a site's sitemaps.

    Attributes:
        page_urls: The absolute URLs that the sitemaps list, whether or not they are in scope.
        failed_sitemaps: The problem of each sitemap that did not load, by URL.
        has_html_response: Whether a sitemap's URL returned HTML, which suggests that the server sends soft 404s.
    """

    page_urls: list[str] = field(default_factory=list)
    failed_sitemaps: dict[str, Problem] = field(default_factory=dict)
    has_html_response: bool = False


@dataclass(frozen=True)
class Site:
    """The part of a website that a crawl may visit.

    Attributes:
        scope_url: The URL of the directory under which the crawl stays. It ends with a slash.
        robots: The rules of the site's robots.txt.
    """

    scope_url: str
    robots: Protego

    @classmethod
    def from_start_url(cls, start_url: str, final_url: str, robots: Protego) -> "Site":
        """Return the site for a crawl whose `start_url` led, through any redirects, to `final_url`.

        The scope is the first of these that contains the final path: the start path taken as a directory, the
        directory of the start path, and the directory of the final path.
        """
        start_path = get_url_path(start_url)
        final_path = get_url_path(final_url)
        directories = (
            start_path.rstrip("/") + "/",
            start_path.rpartition("/")[0] + "/",
            final_path.rpartition("/")[0] + "/",
        )
        scope_path = next(directory for directory in directories if final_path.startswith(directory))
        return cls(get_url_origin(final_url) + scope_path, robots)

    def get_in_scope_url(self, url: str) -> str | None:
        """Return `url` with the site's scheme, or None if it is out of scope under either scheme."""
        schemeless_url = strip_scheme(url)
        schemeless_scope = strip_scheme(self.scope_url)
        if schemeless_url.startswith(schemeless_scope) or schemeless_url == schemeless_scope[:-1]:
            scheme = self.scope_url.partition(":")[0]
            return f"{scheme}://{schemeless_url}"
        return None

    def is_allowed(self, url: str) -> bool:
        """Return whether robots.txt lets the crawler fetch `url`."""
        return self.robots.can_fetch(url, ROBOT_NAME)

    async def fetch_sitemaps(self, fetcher: Fetcher) -> SitemapListing:
        """Fetch the sitemaps that robots.txt declares, or else sitemap.xml, and any sitemaps that those list."""
        default_urls = [f"{get_url_origin(self.scope_url)}/sitemap.xml", f"{self.scope_url}sitemap.xml"]
        declared_urls = _resolve_links(self.scope_url, list(self.robots.sitemaps))
        # By declaring a sitemap on another host, robots.txt marks that host as trusted.
        trusted_hosts = {_get_url_host(url) for url in (self.scope_url, *declared_urls)}
        queue = deque(declared_urls or default_urls)
        fetched_urls: set[str] = set()
        listing = SitemapListing()
        while queue and len(fetched_urls) < MAX_SITEMAPS:
            url = queue.popleft()
            if url in fetched_urls:
                continue
            if url not in declared_urls and not self._is_sitemap_allowed(url, trusted_hosts):
                continue
            fetched_urls.add(url)
            item = await _fetch_following_redirects(fetcher, url)
            is_optional = not declared_urls and url in default_urls
            if item.problem and (item.failed or not is_optional):
                listing.failed_sitemaps[url] = item.problem
            if media_types.detect_media_type_by_signature(item.data[: media_types.SNIFF_BYTES]) == media_types.HTML:
                listing.has_html_response = True
            page_links, sitemap_links = parse_sitemap(item.data)
            listing.page_urls += _resolve_links(url, [link for link in page_links if link.startswith(("http", "/"))])
            queue += _resolve_links(url, sitemap_links)
        return listing

    def _is_sitemap_allowed(self, url: str, trusted_hosts: set[str]) -> bool:
        host = _get_url_host(url)
        if host == _get_url_host(self.scope_url):
            return self.is_allowed(url)
        return host in trusted_hosts


def _resolve_links(base_url: str, links: list[str]) -> list[str]:
    """Return the absolute URL of each of `links` that is valid."""
    urls = (resolve_link(base_url, link) for link in links)
    return [url for url in urls if url]
