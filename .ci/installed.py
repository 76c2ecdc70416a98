"""Smoke test of the installed MicroGoogle package, run outside the checkout."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import urlopen

from microgoogle import cluster_documents

EMBEDDING_TIMEOUT_SECONDS = 180


def fetch_text(url):
    """Return the body of the response to `url`."""
    with urlopen(url) as response:
        return response.read().decode()


def check_results_page(server_url):
    """Check that a search works, and that its style sheet and a cached page are served."""
    page = fetch_text(f"{server_url}/search?q=parking+-%22zebra+crossing%22")
    assert "Visitor parking" in page
    for path_pattern in (r'/static/style[^"]+', r'/cached[^"&]+'):
        assert fetch_text(server_url + re.search(path_pattern, page)[0])


def wait_for_embeddings(server_url):
    """Return whether scores get a semantic component within EMBEDDING_TIMEOUT_SECONDS."""
    deadline = time.monotonic() + EMBEDDING_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        if "Meaning" in fetch_text(f"{server_url}/api/search?q=parking+fees&explain=true"):
            return True
        time.sleep(0.5)
    return False


def check_server():
    """Serve the sample site, and check its pages, its embeddings and that it prints no warning."""
    command = [Path(sys.executable).with_name("microgoogle"), "serve", "--port", "0"]
    environment = os.environ | {
        # On Python 3.14, Whoosh's own dependency cached-property makes a deprecated call.
        "PYTHONWARNINGS": "default,ignore::DeprecationWarning:cached_property",
        "HF_HUB_ETAG_TIMEOUT": str(10**9),  # As a user of a slow mirror might set it.
    }
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            startup_line = next(line for line in server.stdout if line.startswith("Serving"))
            server_url = startup_line.split()[4].rstrip("/")
            check_results_page(server_url)
            has_embeddings = wait_for_embeddings(server_url)
        finally:
            server.terminate()
        stderr = server.stderr.read()
    assert has_embeddings, f"no embeddings after {EMBEDDING_TIMEOUT_SECONDS} s:\n{stderr}"
    assert re.fullmatch(r"No index here, so this is the sample site.\n(Computing embeddings.*\n)*", stderr), stderr


if __name__ == "__main__":
    check_server()
    assert cluster_documents(["fig plum", "oak elm"], k=2)["clusters"]
    print(f"The installed package works on Python {sys.version.split()[0]}.")
