"""The tap's ports. Each stands for one origin of one peer."""

import asyncio
import os
import socket
from contextlib import suppress
from dataclasses import dataclass, field

from mitmproxy import ctx
from mitmproxy.proxy.mode_servers import ReverseInstance
from mitmproxy.proxy.mode_specs import ReverseMode

from a2atap.model.errors import Unavailable
from a2atap.model.limits import LISTENERS_PER_PEER
from a2atap.model.urls import Origin, host_port, is_loopback
from a2atap.proxy.config import LOOPBACK, Address
from a2atap.wire.endpoints import Endpoints

_BACKLOG = 1024
_PORTS_TO_TRY = 100


@dataclass(eq=False)
class Remote:
    """A peer, as the proxy knows it."""

    name: str
    origin: Origin
    endpoints: Endpoints
    listeners: dict[Origin, "Listener"] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Listener:
    remote: Remote
    origin: Origin
    address: Address
    is_numbered: bool
    """Its port was asked for, so any that follow should be predictable too."""

    @property
    def local_origin(self) -> Origin:
        """How a client on this machine reaches it."""
        origin = Origin("http", *self.address)
        return origin._replace(host="::1" if ":" in origin.host else LOOPBACK) if origin.is_wildcard else origin


class Listeners:
    """Binds the sockets itself and hands their connections to mitmproxy, so that no port is picked and then lost."""

    def __init__(self) -> None:
        self._by_port: dict[int, Listener] = {}
        self._unserved: list[tuple[Listener, socket.socket]] = []
        self._servers: list[asyncio.Server] = []

    def at_port(self, port: int) -> Listener | None:
        return self._by_port.get(port)

    def is_ours(self, origin: Origin) -> bool:
        listener = self._by_port.get(origin.port)
        if listener is None:
            return False
        is_local = is_loopback(origin.host) or origin.is_wildcard
        return origin.host == listener.address.host or (is_local and is_loopback(listener.local_origin.host))

    def bind(self, remote: Remote, origin: Origin, address: Address) -> Listener:
        """Connections wait until `serve`."""
        try:
            if address.port in self._by_port:
                raise OSError("it is given to two peers")
            _mode(origin)
            family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
            bound = socket.create_server(address, family=family, backlog=_BACKLOG)
        except (OSError, OverflowError, ValueError) as error:
            number = getattr(error, "errno", None) or 0
            raise Unavailable(
                f"cannot listen on {host_port(*address)} for {remote.name}: "
                f"{os.strerror(number) if number > 0 else error}.\n"
                "Choose another port with --listen PORT, or let a2atap pick with --listen 0."
            ) from None
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio does this only for its own sockets
        listener = Listener(remote, origin, address._replace(port=bound.getsockname()[1]), address.port != 0)
        self.adopt(listener)
        self._unserved.append((listener, bound))
        return listener

    def adopt(self, listener: Listener) -> None:
        self._by_port[listener.address.port] = listener.remote.listeners[listener.origin] = listener

    async def add_beside(self, known: Listener, origin: Origin) -> Listener:
        """A listener for another origin of the same peer."""
        remote, (host, port) = known.remote, known.address
        if len(remote.listeners) > LISTENERS_PER_PEER:
            raise Unavailable(f"{remote.name} has {LISTENERS_PER_PEER} further listeners already")
        for candidate in range(port + 1, port + _PORTS_TO_TRY) if known.is_numbered else ():
            with suppress(Unavailable):
                listener = self.bind(remote, origin, Address(host, candidate))
                break
        else:
            listener = self.bind(remote, origin, Address(host, 0))
        await self.serve()
        return listener

    async def serve(self) -> None:
        while self._unserved:
            listener, bound = self._unserved.pop()
            instance = ReverseInstance(_mode(listener.origin), ctx.master.addons.get("proxyserver"))
            self._servers.append(await asyncio.start_server(instance.handle_stream, sock=bound, backlog=_BACKLOG))

    def close(self) -> None:
        for server in self._servers:
            server.close()
        for _, bound in self._unserved:
            bound.close()


def _mode(origin: Origin) -> ReverseMode:
    """Raises ValueError for a host that mitmproxy could not call."""
    return ReverseMode.parse(f"reverse:{origin.scheme}://{host_port(origin.host, origin.port)}")
