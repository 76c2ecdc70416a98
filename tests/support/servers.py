"""Runs MicroGoogle's commands, and real servers on loopback: MicroGoogle, nginx and a website to crawl."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import REPOSITORY_ROOT
from tests.support.factories import to_bytes

MICROGOOGLE_COMMAND = [sys.executable, str(REPOSITORY_ROOT / "microgoogle.py")]
COMMAND_TIMEOUT_SECONDS = 120

NGINX_CONFIG = """
daemon off; master_process off; pid {directory}/pid; error_log stderr;
events {{}}
http {{
  access_log off; types {{ text/html html; text/css css; }}
  client_body_temp_path {directory}; proxy_temp_path {directory}; fastcgi_temp_path {directory};
  uwsgi_temp_path {directory}; scgi_temp_path {directory};
  {server_blocks}
}}
"""


def find_free_port():
    """Return a loopback port that nothing listens on."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def run_command(*arguments, **subprocess_options):
    """Run `microgoogle` with `arguments`, and return the completed process with its output as text."""
    command = [*MICROGOOGLE_COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=COMMAND_TIMEOUT_SECONDS, **subprocess_options
    )


@contextmanager
def run_server(*arguments, **subprocess_options):
    """Run `microgoogle serve` with `arguments` on a free port, and yield the URL that it announces."""
    command = [*MICROGOOGLE_COMMAND, "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **subprocess_options) as process:
        try:
            announcement = next(line for line in process.stdout if line.startswith("Serving"))
            url = announcement.partition(" at ")[2].split()[0]
            yield url.rstrip("/")
        finally:
            process.terminate()


@contextmanager
def start_nginx(executable, directory, server_blocks, port):
    """Run nginx with its files in `directory`, and yield once it listens on `port`."""
    config_path = directory / "nginx.conf"
    config_path.write_text(NGINX_CONFIG.format(directory=directory, server_blocks=server_blocks))
    with subprocess.Popen([executable, "-e", "stderr", "-c", config_path]) as process:
        try:
            wait_until(lambda: _is_listening(port))
            yield
        finally:
            process.terminate()


def _is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, timeout=30):
    """Poll `condition`, ignoring OSError, and return its first true result. Raise TimeoutError after `timeout` s."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(OSError):
            result = condition()
            if result:
                return result
        time.sleep(0.1)
    raise TimeoutError(f"the condition was still false after {timeout} s")


class Website:
    """An HTTP server whose responses a test sets.

    `pages` maps a path to a response: HTML, a `(status, headers, body)` tuple, or a function from the request to
    either. `fallback` is the response for other paths. `requests` records each request, with its arrival `time`.
    """

    def __init__(self):
        self.pages = {}
        self.requests = []
        self.fallback = lambda request: (404, {}, "")
        self.server = _WebsiteServer(("127.0.0.1", 0), _WebsiteHandler)
        self.server.website = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    @property
    def paths(self):
        """The requested paths, in order of arrival."""
        return [request.path for request in self.requests]


class _WebsiteServer(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        """Ignore errors, since tests make clients disconnect on purpose."""


class _WebsiteHandler(BaseHTTPRequestHandler):
    def handle_request(self):
        website = self.server.website
        self.time = time.monotonic()
        website.requests.append(self)

        response = website.pages.get(self.path, website.fallback)
        if callable(response):
            response = response(self)
        status, headers, body = response if isinstance(response, tuple) else (200, {}, response)
        body = to_bytes(body)

        self.send_response(status)
        default_headers = {"Content-Type": "text/html", "Content-Length": len(body)}
        for name, value in (default_headers | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = handle_request

    def log_message(self, *_):
        """Write no access log."""
