"""Defers recording a request such as GET /tasks/7, where only the reply shows whether it is A2A."""

from collections.abc import Callable

from a2atap.http.framing import plain_body
from a2atap.model.traffic import Frame, Headers
from a2atap.protocol.decode.replies import decode_event
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.routing.classifier import looks_like_a2a
from a2atap.store.write.recorder import CallWriter
from a2atap.util.limits import BODY_BYTES

_NO_SUCH_ROUTE = (404, 405, 501)


class DeferredCapture:
    """Buffers a copy of the reply, and starts recording the call only if it turns out to be A2A."""

    def __init__(self, a2a_request: A2ARequest, begin: Callable[[], CallWriter]) -> None:
        self._a2a_request = a2a_request
        self._begin = begin
        self._head: tuple[int, Headers] = 0, ()
        self._body = bytearray()

    def head(self, status: int, headers: Headers) -> None:
        self._head = status, headers

    def data(self, chunk: bytes) -> None:
        if len(self._body) <= BODY_BYTES:
            self._body += chunk

    def confirm(self) -> CallWriter:
        """Starts recording now, because something other than the reply has shown that the call is A2A."""
        return self._begin()

    def resolve(self, held_head: tuple[int, Headers] | None, held_body: bytes) -> CallWriter | None:
        """If the reply is A2A, starts recording and returns the writer. Otherwise returns None.

        The buffered copy is written here. A reply that mitmproxy held instead is left for the caller to write.
        """
        (status, headers), body = held_head or self._head, held_body or bytes(self._body)
        if not self._is_a2a(status, headers, body):
            return None
        writer = self._begin()
        if not held_head:
            writer.head(status, headers)
            writer.data(body)
        return writer

    def _is_a2a(self, status: int, headers: Headers, body: bytes) -> bool:
        if self._a2a_request.route is None:  # an unknown path under an interface: a bad call, unless another API has it
            return status in _NO_SUCH_ROUTE
        event = decode_event(self._a2a_request, status, Frame(0, plain_body(headers, body)[0]))
        return bool(event and looks_like_a2a(event))
