"""Leases: locks that hosts share through the page store. A lease expires unless its holder renews it."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from indexer.backends.opensearch.client import Json, VersionConflictError
from indexer.backends.opensearch.store import OpenSearchStore
from indexer.errors import MicroGoogleError

LEASE_SECONDS = 60
_RENEWALS_PER_LEASE = 4
_POLL_INTERVAL_SECONDS = 0.3


def list_active_leases(store: OpenSearchStore) -> set[str]:
    """Return the names of the leases that some process holds."""
    leases = store.iter_documents("lease", "machine", "namespace", "process", "until")
    return {lease["key"] for lease in leases if _is_active(lease)}


@contextmanager
def hold_lease(store: OpenSearchStore, name: str, *, wait: bool = False) -> Iterator[None]:
    """Hold the lease `name`, renewing it in a background thread.

    If another process holds it, this blocks if `wait` is true, and otherwise raises MicroGoogleError. It also raises
    MicroGoogleError on exit if the lease expired and another process took it.
    """
    lease = _Lease(store, name)
    lease.acquire(wait=wait)
    released = threading.Event()
    renewal_thread = threading.Thread(target=lease.renew_until_released, args=(released,), daemon=True)
    renewal_thread.start()
    try:
        yield
    finally:
        released.set()
        renewal_thread.join()
        lease.release()
    if lease.is_lost:
        raise MicroGoogleError("this build's lease expired, and another build took it over; run `microgoogle check`")


class _Lease:
    """One lease document. Every write is conditional on the version that this process last saw."""

    def __init__(self, store: OpenSearchStore, name: str) -> None:
        self.is_lost = False
        self._store = store
        self._name = name
        self._version_conditions: Json = {}

    def acquire(self, *, wait: bool) -> None:
        while True:
            document = self._store.get_document("lease", self._name)
            if document and _is_active(document["_source"]):
                if not wait:
                    hostname = document["_source"]["machine"]
                    raise MicroGoogleError(
                        f"another build, on {hostname}, is reading this source; try again when it ends"
                    )
            else:
                with suppress(VersionConflictError):
                    self._write(_get_version_conditions(document) if document else {"op_type": "create"})
                    return
            time.sleep(_POLL_INTERVAL_SECONDS)

    def renew_until_released(self, released: threading.Event) -> None:
        while not released.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            try:
                self._write(self._version_conditions)
            except VersionConflictError:
                self.is_lost = True
                return
            except MicroGoogleError:
                continue  # the cluster may recover before the lease expires

    def release(self) -> None:
        # If the deletion fails, the lease expires after LEASE_SECONDS.
        with suppress(MicroGoogleError):
            self._store.delete_document("lease", self._name, **self._version_conditions)

    def _write(self, conditions: Json) -> None:
        holder = {
            "machine": socket.gethostname(),
            "namespace": _get_pid_namespace(),
            "process": os.getpid(),
            "until": time.time() + LEASE_SECONDS,
        }
        response = self._store.put_document("lease", self._name, holder, **conditions)
        self._version_conditions = _get_version_conditions(response)


def _get_version_conditions(document: Json) -> Json:
    """Return the parameters that make a write fail if `document` has changed since it was read or written."""
    return {"if_seq_no": document["_seq_no"], "if_primary_term": document["_primary_term"]}


def _get_pid_namespace() -> str:
    """Return the id of this PID namespace. Containers can share a hostname without seeing each other's processes."""
    return os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]


def _is_active(lease: Json) -> bool:
    """Return whether `lease` has not expired, and its holder is not known to have exited."""
    is_local = lease["machine"] == socket.gethostname() and lease["namespace"] == _get_pid_namespace()
    if is_local and os.name == "posix":
        try:
            os.kill(lease["process"], 0)  # signal 0 only tests whether the process exists
        except ProcessLookupError:
            return False
        except PermissionError:
            pass  # it exists, and belongs to another user
    return bool(lease["until"] > time.time())
