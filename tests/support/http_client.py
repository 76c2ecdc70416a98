"""Sends requests to the servers that tests start."""

import json
from urllib.request import Request, urlopen

REQUEST_TIMEOUT_SECONDS = 30


def fetch_text(url, headers=None):
    """Return the body of a GET request to `url`. Raise HTTPError for an error status."""
    with urlopen(Request(url, headers=headers or {}), timeout=REQUEST_TIMEOUT_SECONDS) as response:
        return response.read().decode()


def fetch_hit_count(server_url, query):
    """Return the total number of hits for `query` on the MicroGoogle server at `server_url`."""
    return json.loads(fetch_text(f"{server_url}/api/search?q={query}"))["total"]
