"""The state of one call, which the addons share while it passes through the tap."""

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
    """The peer's name. In a forward proxy, it is just the host until the request has been read."""
    origin: Origin
    endpoints: Endpoints
    listener: Listener | None = None
    """None in a forward proxy, where no URLs need rewriting."""
    tap: Origin | None = None
    sent_headers: Headers | None = None
    """The request's headers with the hop-by-hop ones, if it had any. The peer doesn't get those."""
    request: Request | None = None
    """The request as the client sent it, not redacted."""
    a2a_request: A2ARequest | None = None
    """The decoded request. None unless the call is, or may be, A2A."""
    writer: CallWriter | None = None
    caller_lookup: asyncio.Event | None = None
    """Set once the recorder has looked up the process behind a new connection."""
    deferred: DeferredCapture | None = None
    head: tuple[int, Headers] | None = None
    """The status and headers of a reply that is being buffered, and has yet to be recorded."""
    original: RecordedResponse | None = None
    """What the peer has sent so far, where a rewrite is giving the client something else. Not redacted."""
    unreachable: str | None = None
    """Why the peer can't be reached, if the reply is the tap's own 502."""
    why_unreachable: list[str] = field(default_factory=list)
    hold: Callable[[ResponseStream], ResponseStream] | None = None
    """Wraps the reply so that an enforced policy can judge it before the client gets any of it."""
    on_writer: Callable[[CallWriter], None] | None = None
    """Called when recording starts, which for a deferred call is once it turns out to be A2A."""

    def confirm(self) -> None:
        """Starts recording a deferred call as A2A, whatever its reply looks like."""
        if self.deferred:
            self.writer, self.deferred = self.deferred.confirm(), None

    @property
    def identity(self) -> CallerIdentity | None:
        return self.listener.peer.identity if self.listener else None
