"""The crawler's HTTP client limits its request rate and rejects private addresses."""

import asyncio

import pytest

from indexer.ingest.crawler.fetcher import AddressGuard
from indexer.ingest.crawler.site import get_default_delay_seconds
from tests.support.crawling import make_page, search_paths
from tests.support.factories import make_links


def test_private_address_is_rejected_after_public_address():
    async def check_guard():
        """Only compare addresses, and open no connection."""
        guard = AddressGuard()
        guard.check_addresses(["127.0.0.1"])
        guard.check_addresses(["1.2.3.4"])
        for private_address in ("127.0.0.1", "10.0.0.1", "::1", "::ffff:127.0.0.1", "100.64.0.1"):
            with pytest.raises(OSError, match="private address"):
                guard.check_addresses(["1.2.3.4", private_address])
        with pytest.raises(OSError, match="private address"):
            await guard.resolve("localhost")

    asyncio.run(check_guard())


def test_request_is_retried_after_retry_after_interval(collection, website):
    responses = iter([(429, {"Retry-After": "1"}, ""), make_page("a")])
    website.pages = {"/": make_links("a"), "/a": lambda request: next(responses)}
    collection.update(website.url)
    assert search_paths(collection) == ["/a"]
    assert website.requests[-1].time - website.requests[-2].time >= 1


def test_default_delay_is_zero_only_for_loopback():
    for host in ("[::1]", "[::1]:81", "localhost:81"):
        assert get_default_delay_seconds(f"http://{host}/") == 0
    assert get_default_delay_seconds("http://a.test/") > 0
