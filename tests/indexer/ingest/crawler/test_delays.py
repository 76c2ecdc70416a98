"""A slow or throttling server neither stalls the crawl nor loses pages.

Tests of long pauses run a subprocess, so that its timeout ends a crawl that does wait.
"""

import time

import pytest

from indexer import limits
from tests.support.crawling import make_site
from tests.support.factories import make_links
from tests.support.servers import run_command

ONE_DAY_CRAWL_DELAY = "User-agent: *\nCrawl-delay: 86400\n"


def test_waiting_for_connection_does_not_count_toward_timeout(collection, website, monkeypatch):
    def respond_slowly(request):
        time.sleep(2)
        return f"slow {request.path}"

    # There are more pages than connections, so the last responses arrive after 4 s.
    monkeypatch.setattr(limits, "DOCUMENT_TIMEOUT_SECONDS", 3)
    website.pages = {f"/{number}": respond_slowly for number in range(8)}
    website.pages["/"] = make_links(*range(8))
    collection.update(website.url)
    assert len(collection.search_urls("slow")) == 8


@pytest.mark.parametrize(
    ("path", "response", "expected_message"),
    [
        ("/", (503, {"Retry-After": "Fri, 31 Dec 99999999999 23:59:59 GMT"}, ""), "Retry-After exceeds 120 s"),
        ("/robots.txt", ONE_DAY_CRAWL_DELAY, "Crawl-delay: 86400, past the limit"),
    ],
    ids=["Retry-After", "Crawl-delay"],
)
def test_excessive_pause_aborts_crawl_with_message(collection, website, path, response, expected_message):
    website.pages = make_site(3) | {path: response}
    result = run_command("index", website.url, "--index", collection.location)
    assert result.returncode == 1
    assert expected_message in result.stderr


def test_delay_option_overrides_excessive_crawl_delay(collection, website):
    website.pages = make_site(3) | {"/robots.txt": ONE_DAY_CRAWL_DELAY}
    assert run_command("index", website.url, "--index", collection.location, "--delay", "0").returncode == 0
    assert len(collection.search_urls("heron")) == 3
