"""Runs the application in Granian, a production WSGI server, and configures the server's logging."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from wsgiref.types import WSGIApplication

from app import create_app
from app.settings import Settings
from app.web import uploads
from app.web.time_slicing import TimeSliceMiddleware
from indexer.errors import MicroGoogleError
from indexer.index.array_record import raise_open_file_limit
from indexer.urls import is_web_url

# Large enough that pending uploads and queued expensive requests never occupy every thread.
# Granian starts threads on demand.
MAX_WORKER_THREADS = uploads.MAX_TOTAL_UNITS + 64
_WORKER_KILL_TIMEOUT_SECONDS = 3
_READINESS_POLL_SECONDS = 0.02
# While an expensive request runs, a cheap one waits this long for the GIL after each numpy call that releases it.
# Python's default is 5 ms. The `load` benchmark measures that latency.
_GIL_SWITCH_INTERVAL_SECONDS = 0.0005
_LOOPBACK_BY_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def configure_logging() -> None:
    """Send the records of the `app` loggers, Flask's included, to standard error as `microgoogle: MESSAGE`.

    Each process of `serve` calls this. `create_app` does not, so other WSGI servers keep their own configuration.
    """
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("microgoogle: %(message)s"))
    package_logger = logging.getLogger("app")
    package_logger.handlers = [handler]  # a forked worker has inherited its parent's handler
    package_logger.propagate = False


def resolve_bind_address(host: str, port: int) -> tuple[str, int]:
    """Return the `(ip_address, port)` to bind, preferring IPv4. A `port` of 0 is replaced with a free port.

    This binds the port once as a test, because Granian would silently share a port that is in use.
    """
    try:
        candidates = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, socket_address = min(candidates, key=lambda candidate: candidate[0] != socket.AF_INET)
        ip_address = str(socket_address[0])
        with socket.create_server((ip_address, port), family=family) as test_socket:
            return ip_address, test_socket.getsockname()[1]
    except (socket.gaierror, UnicodeError):
        raise MicroGoogleError(f"--host {host} is not an address of this machine") from None
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise MicroGoogleError(f"cannot listen on {host} port {port}: {reason}; choose another with --port") from None


def run_server(settings: Settings, address: str, port: int, worker_count: int, on_ready: Callable[[], None]) -> None:
    """Serve until interrupted. `on_ready` is called from another thread once the port accepts connections.

    A worker that dies is replaced. Raise MicroGoogleError if a worker cannot start.
    """
    from granian import Granian
    from granian.constants import HTTPModes, Interfaces
    from granian.log import LogLevels

    raise_open_file_limit()
    threading.Thread(target=_notify_when_listening, args=(address, port, on_ready), daemon=True).start()
    error_receiver, error_sender = multiprocessing.Pipe(duplex=False)
    threading.Thread(target=_stop_on_startup_error, args=(error_receiver.poll,), daemon=True).start()
    server = Granian(
        "app",
        address,
        port,
        interface=Interfaces.WSGI,
        workers=worker_count,
        blocking_threads=MAX_WORKER_THREADS,
        http=HTTPModes.http1,
        log_level=LogLevels.error,
        respawn_failed_workers=True,
        workers_kill_timeout=_WORKER_KILL_TIMEOUT_SECONDS,
    )
    server.serve(target_loader=partial(_load_worker_app, settings, error_sender.send), wrap_loader=False)
    if error_receiver.poll():
        raise MicroGoogleError(f"a worker cannot start: {error_receiver.recv()}")


def _stop_on_startup_error(poll_for_error: Callable[[None], bool]) -> None:
    """Wait until a worker reports that it cannot start, and then stop the server.

    Granian stops by itself only if the worker fails within 5.5 s, so on a busy machine it would restart it forever.
    """
    poll_for_error(None)
    signal.raise_signal(signal.SIGTERM)


def _notify_when_listening(address: str, port: int, on_ready: Callable[[], None]) -> None:
    """Poll `address` and `port` until a connection succeeds, and then call `on_ready`."""
    connect_address = _LOOPBACK_BY_WILDCARD.get(address, address)
    while True:
        try:
            socket.create_connection((connect_address, port)).close()
            break
        except OSError:
            time.sleep(_READINESS_POLL_SECONDS)
    on_ready()


def _load_worker_app(settings: Settings, report_error: Callable[[str], None]) -> WSGIApplication:
    """Initialize a worker process, and return its WSGI application. Pass any error's message to `report_error`."""
    configure_logging()
    threading.Thread(target=exit_with_parent, daemon=True).start()
    sys.setswitchinterval(_GIL_SWITCH_INTERVAL_SECONDS)
    try:
        application = create_app({name.upper(): value for name, value in asdict(settings).items()})
    except MicroGoogleError as error:
        report_error(str(error))
        raise
    if is_web_url(settings.index):
        # Requests to OpenSearch are I/O-bound, so they can all run concurrently.
        return application
    return TimeSliceMiddleware(application)


def exit_with_parent() -> None:
    """Block until the parent process exits, and then exit this process. Run it in a daemon thread."""
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os._exit(0)
