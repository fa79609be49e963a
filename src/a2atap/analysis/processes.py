"""Finds the local process that owns a connection. This is slow, so it runs on the recorder's thread, and rarely."""

import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache

import psutil

from a2atap.model.traffic import ClientConnection
from a2atap.util.process.network_namespace import sockets_with_owners
from a2atap.util.urls import Origin, is_loopback

# Look-ups get a fixed share of the time. Under a flood of new connections, links are lost but speed is not.
_SHARE_OF_TIME = 0.1
_BURST_SECONDS = 2.0


class Processes:
    def __init__(self) -> None:
        self._owners: dict[tuple[str, int], int] = {}
        self._listeners: dict[int, list[tuple[str, int]]] = {}
        self._scanned_at = 0.0
        self._credit, self._credited_at = _BURST_SECONDS, time.monotonic()
        self.lineage = lru_cache(4096)(self._lineage)

    def distance(self, client: ClientConnection, server: Origin) -> int | None:
        """Returns 0 if the client's process listens at `server`, 1 if its parent does, and so on; None if none does."""
        lineage, is_here = self.lineage(client), is_loopback(server.host) or server.host == socket.gethostname()
        listening = {pid for ip, pid in self._listeners.get(server.port, ()) if is_here or ip == server.host}
        return next((distance for distance, pid in enumerate(lineage) if pid in listening), None)

    def started_the_tap(self, server: Origin) -> bool:
        """Whether the process that listens at `server` is the tap or an ancestor of it, as a test runner is."""
        return any(pid in self._own_lineage for _, pid in self._listeners.get(server.port, ()))

    def pid_of(self, client: ClientConnection) -> int | None:
        return next(iter(self.lineage(client)), None)

    def is_same_process(self, one: ClientConnection, other: ClientConnection) -> bool:
        """Whether two connections come from the same process."""
        if one.host == other.host and not is_loopback(one.host):
            return True  # from a container or another machine, the address is all there is to go by
        return one == other or (bool(self.lineage(one)) and self.lineage(one) == self.lineage(other))

    @cached_property
    def _own_lineage(self) -> tuple[int, ...]:
        return _with_ancestors(os.getpid())

    def _lineage(self, client: ClientConnection) -> tuple[int, ...]:
        """Returns the pids of the client's process and its ancestors, or () if they are unknown."""
        began = time.monotonic()
        self._credit = min(self._credit + (began - self._credited_at) * _SHARE_OF_TIME, _BURST_SECONDS)
        self._credited_at = began
        if self._credit <= 0:
            return ()
        try:
            if self._scanned_at <= client.connected_at:
                self._scan()
            pid = self._owners.get((client.host, client.port))
            return _with_ancestors(pid) if pid else ()
        except (psutil.Error, OSError):
            return ()
        finally:
            self._credit -= time.monotonic() - began

    def _scan(self) -> None:
        self._owners, self._listeners, self._scanned_at = {}, {}, time.time()
        for pid, status, ip, port in _sockets():
            if status == psutil.CONN_LISTEN:
                self._listeners.setdefault(port, []).append((ip, pid))
            else:
                self._owners[ip.removeprefix("::ffff:"), port] = pid


def _with_ancestors(pid: int) -> tuple[int, ...]:
    return (pid, *(parent.pid for parent in psutil.Process(pid).parents()))


def _sockets() -> Iterator[tuple[int, str, str, int]]:
    if sys.platform == "linux":  # where a command under --isolate has a namespace of its own
        for pid, each in sockets_with_owners():
            yield pid, psutil.CONN_LISTEN if each.is_listening else psutil.CONN_ESTABLISHED, each.ip, each.port
    else:
        yield from _sockets_from_psutil()


def _sockets_from_psutil() -> Iterator[tuple[int, str, str, int]]:
    try:
        yield from (
            (each.pid, each.status, *each.laddr) for each in psutil.net_connections("tcp") if each.pid and each.laddr
        )
    except psutil.AccessDenied:  # macOS shows a user only their own processes, one at a time
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                yield from (
                    (process.pid, each.status, *each.laddr) for each in process.net_connections("tcp") if each.laddr
                )
