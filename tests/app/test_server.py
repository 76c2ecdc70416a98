"""The real server: index updates, a reverse proxy, a password and worker crashes."""

import json
import os
import signal
import subprocess
import sys
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError

import pytest
import turbohtml

from tests.support.factories import make_html
from tests.support.http_client import fetch_hit_count, fetch_text
from tests.support.requirements import find_program
from tests.support.servers import MICROGOOGLE_COMMAND, find_free_port, run_server, start_nginx, wait_until

pytestmark = pytest.mark.slow
requires_procfs = pytest.mark.skipif(sys.platform != "linux", reason="reads the workers' ids from /proc")

FILES = {"a.txt": "heron one", "drafts/b.txt": "heron two", "old/c.txt": "heron three"}
PUBLIC_HOST = "search.example.edu"


def make_basic_auth_headers(password):
    """Return the headers that log in with `password`."""
    credentials = b64encode(f"anyone:{password}".encode()).decode()
    return {"Authorization": f"Basic {credentials}"}


def extract_urls(html):
    """Return the URLs that `html` links to, loads or submits to, except the skip link."""
    document = turbohtml.parse(html)
    urls = set()
    for attribute in ("href", "src", "action", "data-suggest"):
        urls.update(element.attr(attribute) for element in document.select(f"[{attribute}]"))
    return urls - {"#mg-content"}


@contextmanager
def start_server_process(*arguments):
    """Run `microgoogle serve` with `arguments` on a free port, and yield its process and its URL."""
    command = [*MICROGOOGLE_COMMAND, "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().partition(" at ")[2].split()[0]
            yield process, url.rstrip("/")
        finally:
            process.kill()


def kill_worker(server):
    """Send SIGKILL to the only worker of the process `server`."""
    child_pids = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
    (worker_pid,) = [pid for pid in child_pids if b"resource_tracker" not in Path(f"/proc/{pid}/cmdline").read_bytes()]
    os.kill(int(worker_pid), signal.SIGKILL)


@pytest.fixture(scope="module")
def upstream_url(sample):
    """The origin of a server whose public URL has the path prefix /find/."""
    with run_server("--index", sample.location, "--public-url", f"https://{PUBLIC_HOST}/find/") as url:
        yield url.removesuffix("/find")


def test_searches_during_updates_never_see_an_older_version(collection):
    final_version = 5

    def poll_versions(url):
        versions = [0]
        deadline = time.monotonic() + 60
        while versions[-1] < final_version and time.monotonic() < deadline:
            result = json.loads(fetch_text(f"{url}/api/search?q=edition"))
            versions.append(int(result["hits"][0]["title"]))
            assert "edition" in fetch_text(f"{url}/cached?url=site/a.html")
        return versions

    collection.index_files({"a.html": make_html("0", "edition 0")})
    with run_server("--index", collection.location, "--workers", 2) as url, ThreadPoolExecutor() as executor:
        # Requests must overlap the updates, so the server has to be responsive before they start.
        fetch_hit_count(url, "edition")
        pollers = [executor.submit(poll_versions, url) for _ in range(3)]
        for version in range(1, final_version + 1):
            collection.index_files({"a.html": make_html(version, f"edition {version}")})

        for poller in pollers:
            versions = poller.result()
            assert versions == sorted(versions)
            assert versions[-1] == final_version


def test_every_option_refreshes_the_index(collection):
    collection.write_files({"a.txt": "heron"})
    options = ["--index", collection.location, "--every", "1s", "--workers", 2]
    with run_server(collection.source_directory, *options) as url:
        collection.write_files({"b.txt": "egret"})
        wait_until(lambda: fetch_hit_count(url, "egret"))
        collection.write_files({"b.txt": "curlew"})
        wait_until(lambda: fetch_hit_count(url, "curlew"))


@pytest.mark.parametrize("upstream_path", ["/", ""], ids=["prefix stripped", "prefix forwarded"])
def test_links_have_the_public_prefix_behind_nginx(upstream_url, tmp_path, upstream_path):
    port = find_free_port()
    proxy_url = f"http://127.0.0.1:{port}"
    location = f"location /find/ {{ proxy_pass {upstream_url}{upstream_path}; proxy_set_header Host $host; }}"

    with start_nginx(find_program("nginx"), tmp_path, f"server {{ listen 127.0.0.1:{port}; {location} }}", port):
        urls = set()
        for path in ("", "search?q=java", "compare?q=java", "cached?url=crawl_data/index.html"):
            urls |= extract_urls(fetch_text(f"{proxy_url}/find/{path}", {"Host": PUBLIC_HOST}))

        for url in urls:
            assert url.startswith("/find/")
            assert url.count("/find/") == 1
            assert fetch_text(proxy_url + url)
        assert f"https://{PUBLIC_HOST}/find/search?q=" in fetch_text(f"{proxy_url}/find/opensearch.xml")


def test_password_protects_every_path_except_the_health_check(sample):
    password = "sé:cret"
    invalid_headers = [{}, make_basic_auth_headers(""), make_basic_auth_headers("sé"), {"Authorization": "Basic ???"}]

    with run_server("--index", sample.location, env=os.environ | {"MICROGOOGLE_PASSWORD": password}) as url:
        assert "ok" in fetch_text(f"{url}/healthz")
        for path in ("/", "/api/search?q=java", "/cached?url=crawl_data/index.html", "/embed.js", "/static/style.css"):
            for headers in invalid_headers:
                with pytest.raises(HTTPError, match="401") as error_info:
                    fetch_text(url + path, headers)
                with error_info.value as response:
                    assert response.headers["WWW-Authenticate"].startswith("Basic ")
            assert fetch_text(url + path, make_basic_auth_headers(password))


@requires_procfs
def test_replacement_worker_uses_the_last_valid_rules(collection, tmp_path):
    collection.index_files(FILES)
    rules_path = tmp_path / "rules.toml"
    rules_path.write_text('hide = ["*/drafts/*"]')

    with start_server_process("--index", collection.location, "--rules", rules_path) as (server, url):
        assert fetch_hit_count(url, "heron") == 2
        rules_path.write_text('hide = ["*/drafts/*", "*/old/*"]')
        assert fetch_hit_count(url, "heron") == 1

        rules_path.write_text("hide = [")
        kill_worker(server)
        assert wait_until(lambda: fetch_hit_count(url, "heron")) == 1


@requires_procfs
def test_server_exits_if_replacement_worker_cannot_start(collection, tmp_path):
    collection.index_files(FILES)
    theme_directory = tmp_path / "theme"
    theme_directory.mkdir()

    with start_server_process("--index", collection.location, "--theme", theme_directory) as (server, url):
        assert fetch_hit_count(url, "heron") == 3

        theme_directory.rmdir()
        kill_worker(server)
        assert server.wait(timeout=30) == 1
