"""Fixtures for the tests of what only the OpenSearch backend does."""

import secrets

import pytest

from tests.support.collection import Collection


@pytest.fixture
def index_url(opensearch):
    """The URL of an index that does not exist yet, in the shared one-node cluster."""
    return f"{opensearch}/test-{secrets.token_hex(4)}"


@pytest.fixture
def remote_collection(index_url, tmp_path):
    """An empty collection at `index_url`."""
    return Collection(tmp_path, index_url)
