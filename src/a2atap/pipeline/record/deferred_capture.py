"""Defers recording a request such as GET /tasks/7 or GET /sse, where only the response shows the call's kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import override

from a2atap.http.framing import plain_body, says_event_stream
from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import CallKind, Frame
from a2atap.pipeline.context import CallContext
from a2atap.protocol.decode.replies import decode_event
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.mcp.recognize import opens_mcp_stream
from a2atap.protocol.routing.classifier import looks_like_a2a
from a2atap.util.limits import BODY_BYTES

_NO_SUCH_ROUTE = (404, 405, 501)


class DeferredCapture(ABC):
    """Keeps a copy of a response until it shows the call's kind."""

    def __init__(self, as_other: CallContext) -> None:
        self.as_other = as_other
        """The call as it is unless the response shows it to be A2A or MCP. Its kind is None if it can't be captured."""
        self.head: ResponseHead | None = None
        self.body = bytearray()
        self.on_kind: Callable[[CallKind], None] = lambda kind: None

    def feed(self, chunk: bytes) -> None:
        if len(self.body) <= BODY_BYTES:
            self.body += chunk

    @abstractmethod
    def kind(self, *, is_complete: bool) -> CallKind | None:
        """Returns the kind that the response has shown so far, or None if it hasn't shown one."""


class A2AOrHttp(DeferredCapture):
    def __init__(self, as_other: CallContext, a2a_request: A2ARequest) -> None:
        super().__init__(as_other)
        self._a2a_request = a2a_request

    @override
    def kind(self, *, is_complete: bool) -> CallKind | None:
        if self.head is None:
            return None
        return a2a_or_http(self._a2a_request, self.head, bytes(self.body) if is_complete else None)


class McpOrHttp(DeferredCapture):
    @override
    def kind(self, *, is_complete: bool) -> CallKind | None:
        return mcp_or_http(self.head, bytes(self.body)) if self.head else None


def a2a_or_http(a2a_request: A2ARequest, head: ResponseHead, body: bytes | None) -> CallKind | None:
    """Returns the kind that a response shows. `body` is None until it is complete, and the kind may then be None."""
    if a2a_request.route is None:  # an unknown path under an interface: a bad call, unless another API has it
        return CallKind.A2A if head.status in _NO_SUCH_ROUTE else CallKind.HTTP
    if says_event_stream(head.headers):  # the routes that A2A shares with other APIs don't stream
        return CallKind.HTTP
    if body is None:
        return None
    event = decode_event(a2a_request, head.status, Frame(0, plain_body(head.headers, body)[0]))
    return CallKind.A2A if event and looks_like_a2a(event) else CallKind.HTTP


def mcp_or_http(head: ResponseHead, body_so_far: bytes) -> CallKind | None:
    is_mcp = says_event_stream(head.headers) and opens_mcp_stream(body_so_far)
    if is_mcp is None:
        return None
    return CallKind.MCP if is_mcp else CallKind.HTTP
