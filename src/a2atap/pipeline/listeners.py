"""The pipeline's view of the tap's listeners. A listener is a reverse proxy for one origin of one peer."""

from dataclasses import dataclass, field
from typing import Protocol

from a2atap.model.traffic import CallerIdentity
from a2atap.protocol.routing.classifier import Endpoints
from a2atap.util.urls import Origin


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
    local_origin: Origin
    """Where a client on this machine reaches the listener."""


class ListenerRegistry(Protocol):
    takes_grpc: bool

    def at_port(self, port: int) -> Listener | None: ...

    def is_ours(self, origin: Origin) -> bool:
        """Whether `origin` leads to one of the tap's own ports."""

    async def intercept(self, origin: Origin) -> None:
        """Under --isolate, makes the port of a loopback origin lead to the tap."""

    async def add_origin(self, known: Listener, origin: Origin) -> Listener:
        """Opens a listener for another origin of `known`'s peer. Raises Unavailable if it can't."""
