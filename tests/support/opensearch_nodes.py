"""Starts real OpenSearch nodes on loopback, from the conda prefix that OPENSEARCH_PREFIX names."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.request import Request, urlopen

from tests.support.servers import find_free_port, wait_until

OPENSEARCH_PREFIX = os.environ.get("OPENSEARCH_PREFIX")
NOBODY_UID = 65534
STARTUP_TIMEOUT_SECONDS = 180
WRITABLE_DIRECTORIES = ("plugins", "logs", "data", "tmp")


def request_json(url, body=None, method=None):
    """Send `body` to `url` as JSON, and return the decoded response."""
    data = None if body is None else json.dumps(body).encode()
    request = Request(url, data, {"Content-Type": "application/json"}, method=method)
    with urlopen(request, timeout=60) as response:
        return json.load(response)


@contextmanager
def start_opensearch_nodes(node_count=1, heap="512m", settings=None):
    """Run a cluster of `node_count` nodes with extra `settings`, and yield each node's `(url, process)`."""
    http_ports = [find_free_port() for _ in range(node_count)]
    transport_ports = [find_free_port() for _ in range(node_count)]
    urls = [f"http://127.0.0.1:{port}" for port in http_ports]
    processes = []
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        homes = [Path(directory, str(node_index)) for node_index in range(node_count)]
        try:
            for node_index, home in enumerate(homes):
                node_settings = _make_settings(node_index, http_ports[node_index], transport_ports)
                _create_home(home, node_settings | (settings or {}))
                processes.append(_start_node(home, heap))
            for url, process, home in zip(urls, processes, homes, strict=True):
                _wait_for_cluster(url, process, home, node_count)
            yield list(zip(urls, processes, strict=True))
        finally:
            for process in processes:
                process.kill()
                process.wait()


def _make_settings(node_index, http_port, transport_ports):
    # Only the first node votes: with two voters, losing either would lose the quorum.
    manager_roles = ["cluster_manager"] if node_index == 0 else []
    return {
        "node.name": f"node{node_index}",
        "network.host": "127.0.0.1",
        "http.port": http_port,
        "transport.port": transport_ports[node_index],
        "discovery.seed_hosts": [f"127.0.0.1:{port}" for port in transport_ports],
        "cluster.initial_cluster_manager_nodes": ["node0"],
        "node.roles": ["data", "ingest", *manager_roles],
        "cluster.routing.allocation.disk.threshold_enabled": False,
    }


def _create_home(home, settings):
    """Give a node its own copy of the installation, since OpenSearch writes into it."""
    installation = Path(OPENSEARCH_PREFIX, "libexec", "opensearch")
    for name in ("bin", "config"):
        shutil.copytree(installation / name, home / name)
    for name in ("lib", "agent", "modules"):
        shutil.copytree(installation / name, home / name, copy_function=_link_or_copy)
    for name in WRITABLE_DIRECTORIES:
        (home / name).mkdir()
    (home / "config" / "opensearch.yml").write_text(json.dumps(settings, indent=1))


def _link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def _start_node(home, heap):
    user_options = {}
    if os.geteuid() == 0:  # OpenSearch refuses to run as root.
        user_options = {"user": NOBODY_UID, "group": NOBODY_UID}
        directories = [home / name for name in (*WRITABLE_DIRECTORIES, "config")]
        for path in (home, *directories, *home.glob("config/**/*")):
            os.chown(path, NOBODY_UID, NOBODY_UID)
    environment = {
        "PATH": "/usr/bin:/bin",
        "OPENSEARCH_JAVA_HOME": f"{OPENSEARCH_PREFIX}/lib/jvm",
        "OPENSEARCH_JAVA_OPTS": f"-Xms{heap} -Xmx{heap}",
        "OPENSEARCH_TMPDIR": str(home / "tmp"),
    }
    with (home / "output").open("w") as output:
        return subprocess.Popen(
            [home / "bin" / "opensearch"], env=environment, cwd=home, stdout=output, stderr=output, **user_options
        )


def _wait_for_cluster(url, process, home, node_count):
    def is_cluster_formed():
        assert process.poll() is None, (home / "output").read_text()[-3000:]
        return request_json(f"{url}/_cluster/health")["number_of_nodes"] == node_count

    wait_until(is_cluster_formed, STARTUP_TIMEOUT_SECONDS)
