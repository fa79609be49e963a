"""The tap's listening ports.

A listener is a reverse proxy for one origin of one peer. The forward proxy's port and the port for pushes belong to no
peer.
"""

import asyncio
import os
import socket
from contextlib import suppress
from dataclasses import dataclass, field

from mitmproxy.proxy.mode_specs import RegularMode, ReverseMode

from a2atap.model.traffic import CallerIdentity
from a2atap.protocol.routing.classifier import Endpoints
from a2atap.server.config import ListenAddress
from a2atap.server.mitm.patches.embedding import connection_callback
from a2atap.util.errors import Unavailable
from a2atap.util.limits import LISTENERS_PER_PEER
from a2atap.util.urls import GRPC, Origin, host_port, is_loopback

_BACKLOG = 1024
_PORTS_TO_TRY = 100


@dataclass(eq=False)
class UpstreamPeer:
    """A peer, with a listener for each origin at which it is known."""

    name: str
    origin: Origin
    endpoints: Endpoints
    listeners: dict[Origin, "Listener"] = field(default_factory=dict)
    identity: CallerIdentity | None = None


@dataclass(frozen=True, eq=False)
class Listener:
    peer: UpstreamPeer
    origin: Origin
    address: ListenAddress
    has_fixed_port: bool
    """True if the user chose the port. The peer's further listeners then take the next free numbers."""

    @property
    def local_origin(self) -> Origin:
        return self.address.local_origin


class Listeners:
    """Binds the sockets and hands their connections to mitmproxy, so a free port can't be lost after it is picked."""

    def __init__(self, *, takes_grpc: bool = True) -> None:
        self.takes_grpc = takes_grpc
        self._by_port: dict[int, Listener] = {}
        self._addresses: dict[int, ListenAddress] = {}
        self._unserved: list[tuple[ReverseMode | RegularMode, socket.socket]] = []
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
        self.adopt(listener := Listener(peer, origin, bound, address.port != 0))
        return listener

    def bind_shared(self, address: ListenAddress, purpose: str, flag: str) -> ListenAddress:
        """Opens a port that belongs to no peer. `purpose` and `flag` go into the error if that fails."""
        return self._bind(address, None, purpose, flag)

    def _bind(self, address: ListenAddress, origin: Origin | None, purpose: str, flag: str) -> ListenAddress:
        try:
            if address.port in self._addresses:
                raise OSError("it is given twice")
            mode = _mode(origin) if origin else RegularMode.parse("regular")
            family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
            bound = socket.create_server(address, family=family, backlog=_BACKLOG)
        except (OSError, OverflowError, ValueError) as error:
            number = getattr(error, "errno", None) or 0
            raise Unavailable(
                f"cannot listen on {host_port(*address)} {purpose}: {os.strerror(number) if number > 0 else error}.\n"
                f"Choose another port with {flag} PORT, or let a2atap pick with {flag} 0."
            ) from None
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio does this only for its own sockets
        self._unserved.append((mode, bound))
        address = address._replace(port=bound.getsockname()[1])
        self._addresses[address.port] = address
        return address

    def adopt(self, listener: Listener) -> None:
        self._by_port[listener.address.port] = listener.peer.listeners[listener.origin] = listener
        self._addresses[listener.address.port] = listener.address

    async def add_origin(self, known: Listener, origin: Origin) -> Listener:
        """Opens and serves a listener for another origin of `known`'s peer. Raises Unavailable if it can't."""
        peer, (host, port) = known.peer, known.address
        if len(peer.listeners) > LISTENERS_PER_PEER:
            raise Unavailable(f"{peer.name} has {LISTENERS_PER_PEER} further listeners already")
        for candidate in range(port + 1, port + _PORTS_TO_TRY) if known.has_fixed_port else ():
            with suppress(Unavailable):
                listener = self.bind(peer, origin, ListenAddress(host, candidate))
                break
        else:
            listener = self.bind(peer, origin, ListenAddress(host, 0))
        await self.serve()
        return listener

    async def serve(self) -> None:
        while self._unserved:
            mode, bound = self._unserved.pop()
            self._servers.append(await asyncio.start_server(connection_callback(mode), sock=bound, backlog=_BACKLOG))

    def close(self) -> None:
        for server in self._servers:
            server.close()
        for _, bound in self._unserved:
            bound.close()


def _mode(origin: Origin) -> ReverseMode:
    """Raises ValueError for a host that mitmproxy could not call."""
    scheme = "http" if origin.scheme == GRPC else origin.scheme
    return ReverseMode.parse(f"reverse:{scheme}://{host_port(origin.host, origin.port)}")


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
