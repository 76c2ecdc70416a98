"""Fixtures for the tests of the local backend."""

import pytest

from tests.support.factories import make_html, make_links


@pytest.fixture
def indexed_collection(collection):
    """A collection with a.html, which says "old words" and links to b.html, which says "steady"."""
    files = {"a.html": make_html("A", "old words " + make_links("b.html")), "b.html": make_html("B", "steady")}
    return collection.index_files(files)
