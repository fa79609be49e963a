"""Teaches mitmproxy's HTTP/1 two things that real servers send: interim replies, and trailers.

Without this, a 103 Early Hints is taken for the reply and the client hangs, and a trailer crashes the connection.
It leans on mitmproxy's internals, so tests pin both.
"""

import re
from typing import Any

import h11
from mitmproxy import http
from mitmproxy.proxy import commands, events, layer
from mitmproxy.proxy.layers import http as http_layer
from mitmproxy.proxy.layers.http import _events, _http1

_INTERIM = re.compile(rb"HTTP/1\.[01] 1(?!01)\d\d")
_LAST_CHUNK = b"0\r\n\r\n"


class _KeepsTrailers:
    """Wraps a body reader, and moves the trailers from its last event to the message."""

    def __init__(self, reader: Any, message: http.Message) -> None:
        self._reader, self._message, self.read_eof = reader, message, reader.read_eof

    def __call__(self, buffer: Any) -> Any:
        event = self._reader(buffer)
        if isinstance(event, h11.EndOfMessage) and event.headers:
            self._message.trailers = http.Headers(event.headers.raw_items())
            return h11.EndOfMessage()
        return event


class _Trailers(_http1.Http1Connection):
    _trailers: http.Headers | None = None

    def read_body(self, event: events.Event) -> layer.CommandGenerator[None]:
        if isinstance(self.body_reader, _http1.ChunkedReader):  # type: ignore[attr-defined]
            message = self.request if isinstance(self, _http1.Http1Server) else self.response
            self.body_reader = _KeepsTrailers(self.body_reader, message)  # type: ignore[assignment, arg-type]
        return super().read_body(event)

    def send(self, event: Any) -> layer.CommandGenerator[None]:
        if isinstance(event, _events.RequestTrailers | _events.ResponseTrailers):
            self._trailers = event.trailers
            return
        trailers, self._trailers = self._trailers, None
        if trailers is None:
            yield from super().send(event)
            return
        for command in super().send(event):
            if isinstance(command, commands.SendData) and command.data == _LAST_CHUNK:
                command.data = b"0\r\n%s\r\n" % bytes(trailers)
            yield command


class _FromClient(_Trailers, _http1.Http1Server):
    pass


class _ToPeer(_Trailers, _http1.Http1Client):
    def send(self, event: Any) -> layer.CommandGenerator[None]:
        has_body = isinstance(event, _events.RequestHeaders) and not event.end_stream
        if has_body and event.request.is_http2 and "content-length" not in event.request.headers:
            event.request = event.request.copy()
            event.request.headers["transfer-encoding"] = "chunked"  # HTTP/2 needs no word on where a body ends
        return super().send(event)

    def read_headers(self, event: events.ConnectionEvent) -> layer.CommandGenerator[None]:
        while self.request and isinstance(event, events.DataReceived) and _INTERIM.match(bytes(self.buf)):
            if (lines := self.buf.maybe_extract_lines()) is None:
                return
            if self.request.is_http11:
                yield commands.SendData(self.context.client, b"\r\n".join([*lines, b"", b""]))
        yield from super().read_headers(event)


def install() -> None:
    vars(http_layer).update(Http1Server=_FromClient, Http1Client=_ToPeer)
