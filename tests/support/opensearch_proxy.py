"""Lets a `Website` act as a proxy in front of an OpenSearch node."""

from urllib.error import HTTPError
from urllib.request import Request, urlopen

JSON_HEADERS = {"Content-Type": "application/json"}


def read_request_body(request):
    """Return the body of a request that a `Website` received."""
    return request.rfile.read(int(request.headers["Content-Length"] or 0))


def forward_request(upstream_url, request, body):
    """Send `request` with `body` to `upstream_url`, and return the response as `(status, headers, body)`."""
    upstream_request = Request(upstream_url + request.path, body or None, JSON_HEADERS, method=request.command)
    try:
        with urlopen(upstream_request) as response:
            return response.status, JSON_HEADERS, response.read()
    except HTTPError as error:
        with error:
            return error.code, JSON_HEADERS, error.read()
