"""What the tap knows of a flow on its way through."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from a2atap.model.response_stream import ResponseStream
from a2atap.model.traffic import CallerIdentity, Headers, RecordedResponse, Request
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.routing.classifier import Endpoints
from a2atap.server.calls.deferred_capture import DeferredCapture
from a2atap.server.mitm.listeners import Listener
from a2atap.store.write.recorder import CallWriter
from a2atap.util.urls import Origin


@dataclass(slots=True)
class CallContext:
    peer: str
    """For a proxy, only the host until the request has been read."""
    origin: Origin
    endpoints: Endpoints
    listener: Listener | None = None
    """None when the tap is the client's proxy. Then nothing needs rerouting."""
    tap: Origin | None = None
    sent_headers: Headers | None = None
    """The request's headers with the hop-by-hop ones, if it had any. The peer doesn't get those."""
    request: Request | None = None
    """Not redacted."""
    a2a_request: A2ARequest | None = None
    """None unless it is, or may be, A2A."""
    call_writer: CallWriter | None = None
    caller_lookup: asyncio.Event | None = None
    """Set once the recorder has looked up the process behind a new connection."""
    deferred: DeferredCapture | None = None
    head: tuple[int, Headers] | None = None
    """Set if the reply is held until it is whole, and has yet to go to the tape."""
    original: RecordedResponse | None = None
    """What the peer has sent so far, where a rewrite is giving the client something else. Not redacted."""
    unreachable: str | None = None
    """Set if the reply is only the tap's own word that the peer can't be reached."""
    why_unreachable: list[str] = field(default_factory=list)
    hold: Callable[[ResponseStream], ResponseStream] | None = None
    """A policy's last look at the reply, before the client gets any of it."""
    on_call_writer: Callable[[CallWriter], None] | None = None
    """For a call on probation, should it turn out to be A2A."""

    def admit(self) -> None:
        """It is A2A, whatever its reply may look like."""
        if self.deferred:
            self.call_writer, self.deferred = self.deferred.admit(), None

    @property
    def identity(self) -> CallerIdentity | None:
        return self.listener.remote.identity if self.listener else None
