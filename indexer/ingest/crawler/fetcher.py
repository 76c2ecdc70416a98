"""The crawler's HTTP client, with rate limiting, retries, size limits and a guard against private addresses."""

import asyncio
import ipaddress
import math
import os
import re
import socket
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp.abc import ResolveResult
from msgspec.structs import replace
from yarl import URL

from indexer import limits
from indexer.errors import MicroGoogleError
from indexer.ingest import reasons
from indexer.ingest.readers import media_types
from indexer.ingest.readers.directives import ROBOT_NAME
from indexer.ingest.reasons import Problem, SkipReason
from indexer.ingest.sources.responses import Headers, create_response_item
from indexer.ingest.sources.source import CRAWL_HEADER_ENV_VAR, Item

USER_AGENT = f"{ROBOT_NAME}/1.0 (self-hosted site search)"
MAX_CONNECTIONS = 6
MAX_ATTEMPTS = 3
RETRY_STATUSES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
INITIAL_BACKOFF_SECONDS = 0.5  # Doubles with each attempt.
MAX_RETRY_AFTER_SECONDS = 120
MAX_HEADER_BYTES = 65536
MAX_ERROR_DETAIL_LENGTH = 200
READ_CHUNK_BYTES = 65536

NOT_MODIFIED = Problem(SkipReason.NOT_MODIFIED, "HTTP 304", http_status=304)
RETRY_AFTER_TOO_LONG = Problem(SkipReason.FETCH_FAILED, f"the server's Retry-After exceeds {MAX_RETRY_AFTER_SECONDS} s")


class AddressGuard(aiohttp.ThreadedResolver):
    """A DNS resolver that rejects new private addresses once the crawl has resolved a public one.

    It checks the same addresses that the connection then uses, so DNS rebinding cannot bypass it.
    """

    def __init__(self) -> None:
        super().__init__()
        # All addresses of the first host that had a public one. Any private ones among them stay allowed.
        self._first_public_host_addresses: set[str] = set()

    def check_addresses(self, addresses: Iterable[str]) -> None:
        """Raise OSError if the IP `addresses` of one host would lead the crawl from a public site to a private one."""
        host_addresses = set(addresses)
        private_addresses = {address for address in host_addresses if not _is_public_address(address)}
        if self._first_public_host_addresses:
            if private_addresses - self._first_public_host_addresses:
                raise OSError("leads from a public site to a private address")
        elif host_addresses - private_addresses:
            self._first_public_host_addresses = host_addresses

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        """Resolve `host`, and check its addresses with `check_addresses`."""
        results = await super().resolve(host, port, family)
        self.check_addresses(result["host"] for result in results)
        return results


def _is_public_address(address: str) -> bool:
    ip_address = ipaddress.ip_address(address)
    if isinstance(ip_address, ipaddress.IPv6Address) and ip_address.ipv4_mapped:
        return ip_address.ipv4_mapped.is_global
    return ip_address.is_global


@dataclass(frozen=True)
class Request:
    """The parameters of one GET request.

    Attributes:
        url: The URL, already percent-encoded.
        change_token: The ETag and Last-Modified of the stored copy, separated by a newline. It makes the request
            conditional.
        ignores_content_type: Whether to download the body whatever its type, as for robots.txt and sitemaps.
        max_bytes: The limit on the size of the decompressed body.
        accepts_cookies: Whether to store the response's cookies. A cookie could change the language of every later
            page, so this is set only to exit a redirect loop.
        text_suffixes: The file suffixes that --text-suffix marks as plain text.
    """

    url: str
    change_token: str = ""
    ignores_content_type: bool = False
    max_bytes: int = limits.MAX_RESPONSE_BYTES
    accepts_cookies: bool = False
    text_suffixes: Sequence[str] = ()


class AuthHeader(NamedTuple):
    """A secret header, such as a cookie or a token, and the only origin to which it may be sent."""

    origin: URL
    header: dict[str, str]

    @classmethod
    def from_environment(cls, start_url: str) -> "AuthHeader | None":
        """Return the header in CRAWL_HEADER_ENV_VAR, bound to the origin of `start_url`, or None if it is unset."""
        header_line = os.environ.get(CRAWL_HEADER_ENV_VAR, "").strip()
        if not header_line:
            return None
        match = re.fullmatch(r"([\w-]+) ?: *([ -~]+)", header_line, re.ASCII)
        if not match:
            # The value is a secret, so the message must not quote it.
            raise MicroGoogleError(
                f"{CRAWL_HEADER_ENV_VAR} must be one header with its name, such as Authorization: Bearer TOKEN"
            )
        name, value = match.groups()
        return cls(URL(start_url, encoded=True).origin(), {name: value})


class Fetcher:
    """The HTTP client of one crawl. It must be created inside a running event loop, and closed after use.

    Attributes:
        delay_seconds: The minimum interval between the starts of two requests.
    """

    def __init__(self, delay_seconds: float, auth_header: AuthHeader | None = None) -> None:
        self.delay_seconds = delay_seconds
        self._auth_header = auth_header
        self._address_guard = AddressGuard()
        self._proxies = getproxies()
        self._checked_proxied_hosts: set[str] = set()
        self._direct_session = _create_session(self._address_guard)
        # A proxy's address is usually private and is unrelated to the site's, so this session has no guard.
        self._proxied_session = _create_session(aiohttp.ThreadedResolver())
        self._cookie_jar = aiohttp.CookieJar(unsafe=True)  # `unsafe` admits hosts that are IP addresses.
        # aiohttp has its own connection limit, but counts the wait for a connection against a request's timeout.
        self._connection_semaphore = asyncio.Semaphore(MAX_CONNECTIONS)
        self._rate_limit_lock = asyncio.Lock()
        self._last_request_at = 0.0
        self._paused_until = 0.0
        self._is_aborted = False  # Set for the rest of the crawl by a Retry-After over MAX_RETRY_AFTER_SECONDS.

    async def close(self) -> None:
        """Close all connections."""
        await self._direct_session.close()
        await self._proxied_session.close()

    async def fetch(self, request: Request) -> Item:
        """Send `request`, without following redirects. Any error is returned as the item's `problem`."""
        async with self._connection_semaphore:
            return await self._fetch_with_retries(request)

    async def _fetch_with_retries(self, request: Request) -> Item:
        """Send `request` up to MAX_ATTEMPTS times, for as long as the status is in RETRY_STATUSES."""
        item = Item(request.url, problem=RETRY_AFTER_TOO_LONG, failed=True)
        for attempt in range(MAX_ATTEMPTS):
            await self._wait_for_rate_limit()
            if self._is_aborted:
                break
            try:
                item, retry_after = await self._send_request(request)
            except (aiohttp.ClientError, OSError, ValueError) as error:
                return Item(request.url, problem=_describe_fetch_error(error), failed=True)
            if retry_after is None:
                return item
            if retry_after > MAX_RETRY_AFTER_SECONDS:
                self._is_aborted = True
                return replace(item, problem=RETRY_AFTER_TOO_LONG)
            if retry_after:
                self._pause_requests(retry_after)
            elif attempt + 1 < MAX_ATTEMPTS:
                self._pause_requests(INITIAL_BACKOFF_SECONDS * 2**attempt)
        return item

    def _pause_requests(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    async def _wait_for_rate_limit(self) -> None:
        """Wait until `delay_seconds` have passed since the last request started, and any pause has ended."""
        async with self._rate_limit_lock:
            # A response that arrives during the sleep may extend the pause.
            while not self._is_aborted:
                next_request_at = max(self._last_request_at + self.delay_seconds, self._paused_until)
                wait_seconds = next_request_at - time.monotonic()
                if wait_seconds <= 0:
                    break
                await asyncio.sleep(wait_seconds)
            self._last_request_at = time.monotonic()

    async def _select_proxy(self, url: URL) -> str | None:
        """Return the URL of the proxy for `url`, if any, after checking the target host with the address guard."""
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not proxy or proxy_bypass(url.host_port_subcomponent or ""):
            return None
        host = url.host or ""
        if host not in self._checked_proxied_hosts:
            with suppress(socket.gaierror):  # The proxy may be able to resolve a name that this machine cannot.
                await self._address_guard.resolve(host, family=socket.AF_UNSPEC)
            self._checked_proxied_hosts.add(host)
        return proxy if "://" in proxy else f"http://{proxy}"

    async def _send_request(self, request: Request) -> tuple[Item, float | None]:
        """Send `request` once, and return `(item, retry_after)`.

        `retry_after` is None unless the status is in RETRY_STATUSES. It is then the Retry-After in seconds, or 0.
        """
        url = URL(request.url, encoded=True)
        if aiohttp.helpers.is_ip_address(url.host):
            # aiohttp does not call the resolver for a literal address.
            self._address_guard.check_addresses([url.host or ""])
        conditional_headers = _build_conditional_headers(request.change_token)
        request_headers = dict(conditional_headers)
        if self._auth_header and url.origin() == self._auth_header.origin:
            request_headers |= self._auth_header.header
        cookies = self._cookie_jar.filter_cookies(url)
        proxy = await self._select_proxy(url)
        session = self._proxied_session if proxy else self._direct_session

        async with session.get(
            url, headers=request_headers, cookies=cookies, allow_redirects=False, proxy=proxy
        ) as response:
            if request.accepts_cookies:
                self._cookie_jar.update_cookies(response.cookies, url)
            headers = _decode_headers(response)
            if response.status == HTTPStatus.NOT_MODIFIED and conditional_headers:
                return Item(request.url, robots=headers["x-robots-tag"], problem=NOT_MODIFIED), None
            if request.ignores_content_type:
                headers["content-type"] = "text/plain"
            item = create_response_item(request.url, response.status, headers, request.text_suffixes)
            if response.status in RETRY_STATUSES:
                return item, _parse_retry_after(headers["retry-after"])
            if not item.problem:
                item.change_token = f"{headers['etag']}\n{headers['last-modified']}"
                item = await _read_body(item, response, request.max_bytes)
            return item, None


def _create_session(resolver: aiohttp.ThreadedResolver) -> aiohttp.ClientSession:
    """Return a session without `trust_env`, which would find proxies but also send the logins in ~/.netrc."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=MAX_CONNECTIONS, resolver=resolver),
        headers={"User-Agent": USER_AGENT},
        timeout=aiohttp.ClientTimeout(total=limits.DOCUMENT_TIMEOUT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        max_field_size=MAX_HEADER_BYTES,
    )


def _build_conditional_headers(change_token: str) -> dict[str, str]:
    validators = zip(("If-None-Match", "If-Modified-Since"), change_token.split("\n"), strict=False)
    return {name: value for name, value in validators if value}


def _decode_headers(response: aiohttp.ClientResponse) -> Headers:
    """Return the headers of `response`, with U+FFFD in place of any bytes that are not UTF-8."""
    return Headers(
        (name, value.encode(errors="surrogateescape").decode(errors="replace"))
        for name, value in response.headers.items()
    )


def _parse_retry_after(value: str) -> float:
    """Return the seconds to wait for a Retry-After `value`, which is a number or a date. Any other value gives 0."""
    if value.strip().isdecimal():
        return float(value)
    date = parsedate_tz(value)
    if not date:
        return 0.0
    try:
        return max(0.0, mktime_tz(date) - time.time())
    except (OverflowError, ValueError):  # The year is out of range.
        return math.inf


def _describe_fetch_error(error: Exception) -> Problem:
    """Return the problem for a failed request, with no credentials in its text."""
    if isinstance(error, TimeoutError):
        return Problem(SkipReason.FETCH_FAILED, f"timed out after {limits.DOCUMENT_TIMEOUT_SECONDS:g} s")
    # The full text of an error may quote the request with its headers, or a proxy's URL with its password.
    message = error.message if isinstance(error, aiohttp.ClientResponseError) else error
    cause = str(getattr(error, "os_error", None) or message)
    cause = re.sub(r"//[^/\s]*@", "//", cause)
    detail = " ".join(cause.split())[:MAX_ERROR_DETAIL_LENGTH]
    return Problem(SkipReason.FETCH_FAILED, "could not be fetched", f"({detail})")


async def _read_body(item: Item, response: aiohttp.ClientResponse, max_bytes: int) -> Item:
    """Return `item` with the body of `response`, or a problem as soon as the body is too large or of unknown format."""
    body = bytearray()
    # The chunks are already decompressed, so `max_bytes` also stops a decompression bomb.
    async for chunk in response.content.iter_chunked(READ_CHUNK_BYTES):
        body += chunk
        if len(body) > max_bytes:
            return Item(item.key, problem=Problem.from_size_limit(max_bytes))
        if not item.media_type and len(body) >= media_types.SNIFF_BYTES:
            item.media_type = media_types.detect_media_type_by_signature(bytes(body[: media_types.SNIFF_BYTES]))
            if not item.media_type:
                return Item(item.key, problem=reasons.UNKNOWN_FORMAT)
    item.data = bytes(body)
    return item
