"""Defers recording a request such as GET /tasks/7 or GET /sse, where only the response shows the call's kind."""

from collections.abc import Callable

from a2atap.http.framing import plain_body, says_event_stream
from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import CallKind, Frame, Headers
from a2atap.protocol.decode.replies import decode_event
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.mcp.recognize import opens_mcp_stream
from a2atap.protocol.routing.classifier import looks_like_a2a
from a2atap.util.limits import BODY_BYTES

_NO_SUCH_ROUTE = (404, 405, 501)


class DeferredCapture:
    """Keeps a copy of a response until it shows the call's kind."""

    def __init__(
        self, decide: Callable[[ResponseHead, bytes], CallKind | None], *, decides_early: bool = False
    ) -> None:
        """With `decides_early`, `decide` is also shown a body that is not complete, and returns None to see more."""
        self._decide, self.decides_early = decide, decides_early
        self.response_head: ResponseHead | None = None
        self.body = bytearray()

    def head(self, status: int, headers: Headers) -> None:
        self.response_head = ResponseHead(status, headers)

    def data(self, chunk: bytes) -> None:
        if len(self.body) <= BODY_BYTES:
            self.body += chunk

    def kind(self) -> CallKind | None:
        return self._decide(self.response_head, bytes(self.body)) if self.response_head else None


def a2a_or_http(a2a_request: A2ARequest, head: ResponseHead, body: bytes) -> CallKind:
    if a2a_request.route is None:  # an unknown path under an interface: a bad call, unless another API has it
        return CallKind.A2A if head.status in _NO_SUCH_ROUTE else CallKind.HTTP
    event = decode_event(a2a_request, head.status, Frame(0, plain_body(head.headers, body)[0]))
    return CallKind.A2A if event and looks_like_a2a(event) else CallKind.HTTP


def mcp_or_http(head: ResponseHead, body: bytes) -> CallKind | None:
    is_mcp = says_event_stream(head.headers) and opens_mcp_stream(body)
    if is_mcp is None:
        return None
    return CallKind.MCP if is_mcp else CallKind.HTTP
