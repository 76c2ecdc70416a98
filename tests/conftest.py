"""Fixtures and settings that all tests share."""

import os
import secrets

import pytest
from hypothesis import HealthCheck, settings

from app.settings import get_resource_path
from indexer.analysis import model_loader
from indexer.errors import ModelUnavailableError
from indexer.ingest.summary import DEFAULT_MODEL
from indexer.workers import WorkerPool
from tests.support import opensearch_nodes, servers
from tests.support.collection import Collection
from tests.support.requirements import skip_or_fail

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ["MICROGOOGLE_MODEL"] = "none"  # Only the tests of semantic search load a model.

# The modules that start worker processes for builds, and for a local index's upgrades and repairs.
WORKER_POOL_MODULES = (
    "indexer.collection",
    "indexer.backends.base",
    "indexer.backends.local.index",
)
# A test that uses one of these needs a browser, a server, a model or child processes.
SLOW_FIXTURES = {"browser", "model", "opensearch", "sample_url", "website", "worker_processes"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark as `slow` each test that uses one of SLOW_FIXTURES, so that `make test-fast` leaves it out."""
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _isolate_environment(monkeypatch, tmp_path):
    """Keep the user's cache directory, settings and proxy out of the test."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    for name in list(os.environ):
        if name.startswith("MICROGOOGLE_") and name != "MICROGOOGLE_MODEL":
            monkeypatch.delenv(name)


@pytest.fixture(scope="session", autouse=True)
def _build_in_process():
    """Make builds in the test process skip worker processes and fsync, which are most of a small build's time."""
    with pytest.MonkeyPatch.context() as patch:
        for module in WORKER_POOL_MODULES:
            patch.setattr(f"{module}.WorkerPool", lambda **_: WorkerPool(use_processes=False))
        patch.setattr(os, "fsync", lambda descriptor: None)
        yield


@pytest.fixture
def worker_processes(monkeypatch):
    """Make builds use real worker processes, as the commands do."""
    for module in WORKER_POOL_MODULES:
        monkeypatch.setattr(f"{module}.WorkerPool", WorkerPool)


@pytest.fixture(scope="session")
def model():
    """The default embedding model's directory."""
    try:
        return str(model_loader.load_encoder(DEFAULT_MODEL, download=True).directory)
    except ModelUnavailableError as error:
        skip_or_fail(str(error))


@pytest.fixture
def collection(tmp_path):
    """An empty local collection."""
    return Collection(tmp_path)


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The sample site's index, without embeddings. Tests must not change it."""
    sample_collection = Collection(tmp_path_factory.mktemp("sample"))
    sample_collection.update(get_resource_path("crawl_data"))
    return sample_collection


@pytest.fixture(scope="session")
def sample_with_embeddings(tmp_path_factory, model):
    """The sample site's index, with embeddings. Tests must not change it."""
    sample_collection = Collection(tmp_path_factory.mktemp("embeddings"))
    sample_collection.update(get_resource_path("crawl_data"))
    return sample_collection.add_embeddings()


@pytest.fixture(scope="session")
def sample_url(sample):
    """The URL of a real server over the sample site's index."""
    with servers.run_server("--index", sample.location) as url:
        yield url


@pytest.fixture
def website():
    """An empty website to crawl."""
    with servers.Website() as running_website:
        yield running_website


@pytest.fixture(scope="session")
def opensearch():
    """The URL of a one-node OpenSearch cluster."""
    if not opensearch_nodes.OPENSEARCH_PREFIX:
        skip_or_fail("OPENSEARCH_PREFIX does not name a conda prefix with opensearch; see CONTRIBUTING.md")
    with opensearch_nodes.start_opensearch_nodes() as ((url, _),):
        yield url


@pytest.fixture(scope="module", params=["local", pytest.param("opensearch", marks=pytest.mark.slow)])
def new_collection(request, tmp_path_factory):
    """A function that returns an empty collection. A test that uses it runs once on each backend."""
    cluster_url = request.getfixturevalue("opensearch") if request.param == "opensearch" else None

    def create_collection():
        location = f"{cluster_url}/test-{secrets.token_hex(4)}" if cluster_url else None
        return Collection(tmp_path_factory.mktemp("collection"), location)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("indexer.backends.opensearch.index.REFRESH_INTERVAL_SECONDS", 0)
        yield create_collection
