"""--isolate: the wrapped command's network namespace, and the ways between it and the tap.

The tap stays outside. It listens inside with sockets that were made there: on the numbers of its own ports, and on the
loopback ports of peers. Its connections to a server that the command runs, such as a webhook, are made inside too.
"""

import asyncio
import errno
import socket
from collections.abc import Iterator
from ipaddress import ip_address
from typing import Any, override

from a2atap.util.errors import Unavailable
from a2atap.util.process.network_namespace import NetworkNamespace
from a2atap.util.urls import Origin

_LOOPBACKS = ("127.0.0.1", "::1")
_FIXES = {
    errno.ENOSPC: "Raise the sysctls user.max_user_namespaces and user.max_net_namespaces",
    errno.ENOSYS: "Run it on Linux",
}
_USUAL_FIX = (
    "Allow user namespaces: Ubuntu needs `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`, "
    "and Docker `--security-opt seccomp=unconfined`"
)


class Isolation:
    def __init__(self) -> None:
        try:
            self._namespace = NetworkNamespace()
        except OSError as error:
            fix = _FIXES.get(error.errno or 0, _USUAL_FIX)
            raise Unavailable(
                f"--isolate can't make a network namespace: {error.strerror}.\n{fix}. Or leave out --isolate."
            ) from None
        self.enter, self.close = self._namespace.enter, self._namespace.close
        self.peer_hosts: dict[tuple[str, int], list[str]] = {}
        """Each address inside at which the tap takes a peer's place, with the hosts that it stands for."""
        self._taps: set[tuple[str, int]] = set()
        self._commands: dict[tuple[str, int], str] = {}

    def listen(self, ip: str, port: int, backlog: int) -> socket.socket:
        """Returns a socket that listens inside the namespace. Raises OSError if the address can't be had."""
        bound = self._socket_for(ip)
        try:
            bound.bind((ip, port))
            bound.listen(backlog)
        except OSError:
            bound.close()
            raise
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._taps.add((ip, port))
        return bound

    def listen_for(self, origin: Origin, backlog: int) -> Iterator[socket.socket]:
        """Yields the new sockets that take a local peer's place. An address that the command has is left to it."""
        for ip in _LOOPBACKS if origin.host in _LOOPBACKS else addresses_of(origin.host):
            if (ip, origin.port) not in self.peer_hosts:
                try:
                    yield self.listen(ip, origin.port, backlog)
                except OSError:  # or there is no IPv6
                    continue
            if origin.host not in (hosts := self.peer_hosts.setdefault((ip, origin.port), [])):
                hosts.append(origin.host)

    def host_dialled(self, address: tuple[str, int], host_header: str = "") -> str | None:
        """Returns the host of the peer that a connection to `address` is for. None if that is no peer's address."""
        hosts, named = self.peer_hosts.get(address, []), Origin.of(f"http://{host_header}")
        return next((host for host in (named and named.host, address[0], *hosts) if host in hosts), None)

    def command_address(self, host: str, port: int) -> str | None:
        """Returns the IP address inside the namespace at which the command itself serves `host` and `port`, if it does.

        The answer is kept, so that a call which is let through to a server that then stops can't go outside instead.
        """
        if (host, port) not in self._commands and Origin("http", host, port).is_local:
            servers = [each.ip for each in self._namespace.listening() if each.port == port]
            found = (
                ip
                for ip in addresses_of(host)
                for server in servers
                if (server, port) not in self._taps and server in (ip, "::", "0.0.0.0" if "." in ip else ip)
            )
            if ip := next(found, None):
                self._commands[host, port] = ip
        return self._commands.get((host, port))

    def new_event_loop(self) -> asyncio.AbstractEventLoop:
        return _IsolationLoop(self)

    async def connect(self, ip: str, port: int) -> socket.socket:
        connection = self._socket_for(ip)
        try:
            connection.setblocking(False)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().sock_connect(connection, (ip, port))
        except BaseException:
            connection.close()
            raise
        return connection

    def _socket_for(self, ip: str) -> socket.socket:
        return self._namespace.new_socket(socket.AF_INET6 if ":" in ip else socket.AF_INET)


class _IsolationLoop(asyncio.SelectorEventLoop):
    """Makes connections to the command's own servers inside the namespace. mitmproxy has no hook for the socket."""

    def __init__(self, isolation: Isolation) -> None:
        super().__init__()
        self._isolation = isolation

    @override
    async def create_connection(self, protocol_factory: Any, host: Any = None, port: Any = None, **options: Any) -> Any:
        if host and (ip := self._isolation.command_address(host, port)):
            connection = await self._isolation.connect(ip, port)
            return await super().create_connection(protocol_factory, sock=connection, **options)
        return await super().create_connection(protocol_factory, host, port, **options)


def addresses_of(host: str) -> tuple[str, ...]:
    """Returns the IP addresses that a client may dial for a local host."""
    try:
        address = ip_address(host)
    except ValueError:
        return _LOOPBACKS
    return _LOOPBACKS if address.is_unspecified else (str(address),)
