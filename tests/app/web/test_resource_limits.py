"""The largest permitted requests complete within 1,500 MB of memory and 60 seconds of CPU."""

import subprocess
import sys

import pytest

from tests.support import REPOSITORY_ROOT
from tests.support.factories import make_random_text

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA on mappings"),
]

SCRIPT_PREAMBLE = """
import json, os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from app import create_app
from tests.support.factories import make_random_text
client = create_app({"INDEX": sys.argv[1]}).test_client()
"""

LARGEST_CLUSTER_REQUEST_SCRIPT = """
texts = [make_random_text(seed, 700) for seed in range(10)]
documents = []
for n in range(5000):
    text = texts[n % 10][n % 900 :][:5400] + texts[n % 7][:1100]
    documents.append({"title": make_random_text(n + 10, 2), "text": text})
body = json.dumps({"documents": documents})
clusters = client.post("/api/cluster", data=body).json["clusters"]
print(len(body) >> 20)
print(sum(cluster["size"] for cluster in clusters))
"""

EXPENSIVE_PAGES_SCRIPT = """
for path in (
    "/search?q=word&top_n=1000&display=1000&explain=true&details=true&k=100",
    "/search?q=word&top_n=1000&cluster=buckshot&sample=1000&linkage=centroid&rank=hubs&root=200&damping=0.99",
    "/search.csv?q=" + "word " * 800,
    "/compare?q=word&top_n=250",
):
    print(client.get(path).status_code)
print("Parts of this document" in client.get("/cached?url=site/long.txt&q=word").text)
"""


def run_with_resource_limits(collection, script):
    """Run `script` in a child process, with a test client for `collection`, and return its lines of output."""
    command = [sys.executable, "-c", SCRIPT_PREAMBLE + script, collection.location]
    result = subprocess.run(command, capture_output=True, text=True, cwd=REPOSITORY_ROOT)
    assert result.returncode == 0, result.stderr[-1000:]
    return result.stdout.splitlines()


def test_largest_cluster_request_stays_within_limits(sample):
    body_megabytes, clustered_count = run_with_resource_limits(sample, LARGEST_CLUSTER_REQUEST_SCRIPT)
    assert body_megabytes == "31"
    assert clustered_count == "5000"


def test_most_expensive_searches_and_longest_cached_copy_stay_within_limits(collection):
    collection.write_files({"long.txt": f"word {make_random_text(0, 1000)}\n\n" * 1000})
    records = {}
    for n in range(1000):
        text = f"word {make_random_text(n % 50, 200)} {make_random_text(n + 50, 200)}"
        records[str(n)] = {"text": text, "links": [str(n // 2)]}
    collection.index_records(records)

    *statuses, is_copy_truncated = run_with_resource_limits(collection, EXPENSIVE_PAGES_SCRIPT)

    assert statuses == ["200", "200", "200", "200"]
    assert is_copy_truncated == "True"
