"""What the pipeline knows about one call."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from a2atap.http.framing import plain_body
from a2atap.http.raw_request import RawRequest, quoted
from a2atap.model.traffic import CallerIdentity, CallKind, Headers, Request
from a2atap.pipeline.departure import Departure
from a2atap.pipeline.listeners import Listener
from a2atap.protocol.decode.requests import A2ARequest, decode_request
from a2atap.protocol.grpc.framing import request_as_json
from a2atap.protocol.grpc.methods import method_at
from a2atap.protocol.routing.classifier import Endpoints
from a2atap.util.urls import Origin

if TYPE_CHECKING:
    from a2atap.pipeline.record.call_recorder import CallRecorder
    from a2atap.rewrite.rules import RewriteRule


@dataclass(slots=True)
class Connection:
    """A client's connection to the tap."""

    id: str
    client: tuple[str, int]
    local: tuple[str, int]
    opened_at: float
    is_tls: bool = False
    is_looked_up: bool = False
    """Whether the recorder has been asked which process is behind it."""


@dataclass(frozen=True, slots=True)
class CallContext:
    """One call. It is immutable: a middleware that changes something passes a copy to the next handler."""

    peer: str
    """The peer's name. In a forward proxy, it is just the host unless the call is A2A."""
    origin: Origin
    endpoints: Endpoints
    at: float
    raw: RawRequest
    """The request that the peer would get."""
    request: Request
    """The request as the client sent it, decompressed and not redacted."""
    recorder: "CallRecorder"
    connection: Connection | None = None
    """None for a push notification."""
    listener: Listener | None = None
    """None in a forward proxy, where no URLs need rewriting."""
    tap: Origin | None = None
    """The listener's address as the client knows it."""
    a2a_request: A2ARequest | None = None
    """The decoded request. None unless the call is, or may be, A2A."""
    kind: CallKind | None = None
    """None until the call is classified, and for one that can't be captured, such as a WebSocket."""
    departure: Departure = field(default_factory=Departure)
    fault: "RewriteRule | None" = None
    """The rewrite that the user chose at a breakpoint, in place of any rule."""
    is_released: bool = False
    """True if the user has let the whole call go, so that no breakpoint holds its reply."""

    @property
    def identity(self) -> CallerIdentity | None:
        return self.listener.peer.identity if self.listener else None

    def asks_for(self, methods: Container[str]) -> bool:
        """Whether the request is, or may be, A2A with one of these methods."""
        return self.a2a_request is not None and self.a2a_request.method in methods

    def with_body(self, body: bytes, trailers: Headers = ()) -> Self:
        """Returns the call once the client has sent the rest of its request."""
        raw = replace(self.raw, body=body, trailers=trailers)
        return replace(self, raw=raw, request=read_request(self.origin, raw, self.request.headers))

    def with_request(self, raw: RawRequest) -> Self:
        """Returns the call as if the client had sent `raw`."""
        request = read_request(self.origin, raw, raw.headers)
        a2a_request = self.a2a_request and decode_request(request, self.endpoints.tenants)
        return replace(self, raw=raw, request=request, a2a_request=a2a_request)

    def forwarding(self, headers: Headers) -> Self:
        """Returns the call with other headers for the peer. What the client sent stays as it is."""
        return replace(self, raw=replace(self.raw, headers=headers))


def read_request(origin: Origin, raw: RawRequest, headers: Headers) -> Request:
    """Returns a request with its body decompressed, or converted from gRPC to JSON."""
    url = f"{origin}{quoted(raw.target)}"
    if raw.is_http2 and (method := method_at(raw.target, headers)):
        document = request_as_json(method, headers, raw.body)
        return Request(raw.method, url, headers, document or b"", truncated=document is None)
    return Request(raw.method, url, headers, *plain_body(headers, raw.body))
