"""Defers recording a request such as GET /tasks/7, where only the reply shows whether it is A2A."""

from a2atap.http.framing import plain_body
from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import Frame, Headers
from a2atap.protocol.decode.replies import decode_event
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.routing.classifier import looks_like_a2a
from a2atap.util.limits import BODY_BYTES

_NO_SUCH_ROUTE = (404, 405, 501)


class DeferredCapture:
    """Keeps a copy of a streamed reply, to record if it turns out to be A2A."""

    def __init__(self, a2a_request: A2ARequest) -> None:
        self._a2a_request = a2a_request
        self._head: ResponseHead | None = None
        self._body = bytearray()

    def head(self, status: int, headers: Headers) -> None:
        self._head = ResponseHead(status, headers)

    def data(self, chunk: bytes) -> None:
        if len(self._body) <= BODY_BYTES:
            self._body += chunk

    def copy_if_a2a(self) -> tuple[ResponseHead, bytes] | None:
        body = bytes(self._body)
        return (self._head, body) if self._head and self.is_a2a(self._head, body) else None

    def is_a2a(self, head: ResponseHead, body: bytes) -> bool:
        if self._a2a_request.route is None:  # an unknown path under an interface: a bad call, unless another API has it
            return head.status in _NO_SUCH_ROUTE
        event = decode_event(self._a2a_request, head.status, Frame(0, plain_body(head.headers, body)[0]))
        return bool(event and looks_like_a2a(event))
