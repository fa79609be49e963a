"""The tap's listening ports.

A listener is a reverse proxy for one origin of one peer. The forward proxy's port and the port for pushes belong to no
peer.
"""

import asyncio
import errno
import os
import re
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from a2atap.pipeline.listeners import Listener, UpstreamPeer
from a2atap.server.config import LOOPBACK, ListenAddress
from a2atap.util.errors import Unavailable
from a2atap.util.limits import LISTENERS_PER_PEER
from a2atap.util.urls import Origin, host_port, is_loopback

if TYPE_CHECKING:
    from a2atap.server.isolation import Isolation

type ProtocolFactory = Callable[[], asyncio.Protocol]

_BACKLOG = 1024
_OPEN_FILES = 65536
_HOST_NAME = re.compile(rb"[\w.:%-]{1,255}")
_PORTS_TO_TRY = 100
_MAX_INTERCEPTED = 1000


class Listeners:
    """Binds the sockets and hands their connections to a server, so a free port can't be lost after it is picked."""

    def __init__(self, *, takes_grpc: bool = True, isolation: "Isolation | None" = None) -> None:
        """With `isolation`, each port is opened inside the command's namespace too."""
        self._isolation = isolation
        self.takes_grpc = takes_grpc
        self.server: Callable[[Origin | None], ProtocolFactory]
        """Gives the protocol for the listener of an origin, or for a shared port. Set it before `serve`."""
        self.transparent_server: Callable[[tuple[str, int]], asyncio.Protocol]
        """Gives the protocol for a connection that an isolated command made straight to a host and port."""
        self._fixed_ports: set[int] = set()
        self._by_port: dict[int, Listener] = {}
        self._addresses: dict[int, ListenAddress] = {}
        self._unserved: list[tuple[Origin | None, socket.socket]] = []
        self._reserved: list[socket.socket] = []
        self._servers: list[asyncio.Server] = []

    def at_port(self, port: int) -> Listener | None:
        return self._by_port.get(port)

    def is_ours(self, origin: Origin) -> bool:
        """Whether `origin` leads to one of the tap's own ports."""
        address = self._addresses.get(origin.port)
        if address is None:
            return False
        if origin.is_local:
            return is_loopback(address.local_origin.host)
        return origin.host == address.host or _reaches(origin.host, address)

    def bind(self, peer: UpstreamPeer, origin: Origin, address: ListenAddress) -> Listener:
        """Opens a listener for one origin of a peer. Its connections wait until `serve` is called."""
        bound = self._bind(address, origin, f"for {peer.name}", "--listen")
        return self.adopt(peer, origin, bound, has_fixed_port=address.port != 0)

    def bind_shared(self, address: ListenAddress, purpose: str, flag: str) -> ListenAddress:
        """Opens a port that belongs to no peer. `purpose` and `flag` go into the error if that fails."""
        return self._bind(address, None, purpose, flag)

    def _bind(self, address: ListenAddress, origin: Origin | None, purpose: str, flag: str) -> ListenAddress:
        with _explaining_failure(address, purpose, flag):
            if address.port in self._addresses:
                raise OSError("it is given twice")
            if origin and not _HOST_NAME.fullmatch(origin.host.encode("idna")):
                raise ValueError(f"{origin.host} is not a valid host name")
            sockets = self._open(address, purpose, flag)
        address = address._replace(port=sockets[0].getsockname()[1])
        self._unserved += [(origin, each) for each in sockets]
        self._addresses[address.port] = address
        return address

    def bind_private(self) -> socket.socket:
        """Returns a loopback socket that only the tap connects to. An isolated command can't take its port's number."""
        outside, *inside = self._open(ListenAddress(LOOPBACK, 0), "for the tap's own use", "--listen")
        self._reserved += inside
        return outside

    def _open(self, address: ListenAddress, purpose: str, flag: str) -> list[socket.socket]:
        """Returns a listening socket, and under --isolate another with the same port in the command's namespace."""
        while True:
            outside = bind_socket(address, purpose, flag)
            if not self._isolation:
                return [outside]
            try:
                return [outside, self._isolation.listen(address.local_origin.host, outside.getsockname()[1], _BACKLOG)]
            except OSError as error:
                outside.close()
                if address.port or error.errno != errno.EADDRINUSE:  # a port that is free outside may be taken inside
                    raise

    async def intercept(self, origin: Origin) -> None:
        """Under --isolate, makes the port of a loopback origin lead to the tap.

        The port leads to the origin's listener if it has exactly one. Otherwise it is served as the proxy is.
        """
        isolation, loop = self._isolation, asyncio.get_running_loop()
        if not (isolation and origin.is_local) or origin.port in self._addresses:
            return
        if len(isolation.peer_hosts) >= _MAX_INTERCEPTED:
            return
        listeners = {
            each for each in self._by_port.values() if each.origin.is_local and each.origin.port == origin.port
        }
        for bound in list(isolation.listen_for(origin, _BACKLOG)):
            if len(listeners) == 1:
                [self._by_port[origin.port]] = listeners
                factory = self.server(self._by_port[origin.port].origin)
            else:
                factory = partial(self._serve_transparently, isolation, bound.getsockname()[:2])
            self._servers.append(await loop.create_server(factory, sock=bound, backlog=_BACKLOG))

    def _serve_transparently(self, isolation: "Isolation", address: tuple[str, int]) -> asyncio.Protocol:
        return self.transparent_server((isolation.host_dialled(address) or address[0], address[1]))

    def adopt(self, peer: UpstreamPeer, origin: Origin, address: ListenAddress, *, has_fixed_port: bool) -> Listener:
        """Registers a listener. If the user chose its port, the peer's further listeners take the next free numbers."""
        self._by_port[address.port] = peer.listeners[origin] = listener = Listener(peer, origin, address.local_origin)
        self._addresses[address.port] = address
        if has_fixed_port:
            self._fixed_ports.add(address.port)
        return listener

    async def add_origin(self, known: Listener, origin: Origin) -> Listener:
        """Opens and serves a listener for another origin of `known`'s peer. Raises Unavailable if it can't."""
        peer, (host, port) = known.peer, self._addresses[known.local_origin.port]
        if len(peer.listeners) > LISTENERS_PER_PEER:
            raise Unavailable(f"{peer.name} has {LISTENERS_PER_PEER} further listeners already")
        for candidate in range(port + 1, port + _PORTS_TO_TRY) if port in self._fixed_ports else ():
            with suppress(Unavailable):
                listener = self.bind(peer, origin, ListenAddress(host, candidate))
                break
        else:
            listener = self.bind(peer, origin, ListenAddress(host, 0))
        await self.serve()
        return listener

    async def serve(self) -> None:
        while self._unserved:
            origin, bound = self._unserved.pop()
            loop = asyncio.get_running_loop()
            self._servers.append(await loop.create_server(self.server(origin), sock=bound, backlog=_BACKLOG))

    def close(self) -> None:
        for server in self._servers:
            server.close()
        for bound in (*self._reserved, *(bound for _, bound in self._unserved)):
            bound.close()


def bind_socket(address: ListenAddress, purpose: str, flag: str) -> socket.socket:
    """Returns a listening socket. `purpose` and `flag` go into the error if that fails."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    with _explaining_failure(address, purpose, flag):
        bound = socket.create_server(address, family=family, backlog=_BACKLOG)
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio does this only for its own sockets
    return bound


@contextmanager
def _explaining_failure(address: ListenAddress, purpose: str, flag: str) -> Iterator[None]:
    try:
        yield
    except (OSError, OverflowError, ValueError) as error:
        number = getattr(error, "errno", None) or 0
        raise Unavailable(
            f"cannot listen on {host_port(*address)} {purpose}: {os.strerror(number) if number > 0 else error}.\n"
            f"Choose another port with {flag} PORT, or let a2atap pick with {flag} 0."
        ) from None


def allow_many_sockets() -> None:
    """Raises the limit on open files. Each stream needs two sockets, and some systems default to 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (_OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES), 10240):
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
                return


def _reaches(host: str, address: ListenAddress) -> bool:
    """Whether a name, such as this machine's own, leads to an address that is bound here."""
    with suppress(OSError, UnicodeError):
        for family, _, _, _, (found, *_) in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM):
            if found == address.host:
                return True
            if Origin("http", *address).is_wildcard:
                with suppress(OSError), socket.socket(family) as probe:
                    probe.bind((found, 0))
                    return True
    return False
