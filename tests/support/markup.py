"""Parses the HTML pages that the test client returns."""

import turbohtml


def parse_html(response):
    """Return the root element of the HTML in `response`."""
    return turbohtml.parse(response.text).root
