"""Adds to mitmproxy's HTTP/1: interim replies, trailers, header size limits, and removal of hop-by-hop headers.

Without this, a 103 Early Hints is mistaken for the reply and the client hangs, a trailer crashes the connection, and
endless headers fill the memory.
"""

import re
from typing import Any, override

import h11
from h11._receivebuffer import ReceiveBuffer
from mitmproxy import http
from mitmproxy.net.http.http1 import assemble_response
from mitmproxy.proxy import commands, events, layer
from mitmproxy.proxy.layers import http as http_layer
from mitmproxy.proxy.layers.http import _base, _events, _http1

from a2atap.http import hop_by_hop, responses
from a2atap.server.mitm import flows
from a2atap.util.limits import REQUEST_HEADER_BYTES, RESPONSE_HEADER_BYTES

HEADERS_TOO_LARGE = f"a2atap: the request's headers are larger than the limit of {REQUEST_HEADER_BYTES // 2**10} KiB.\n"
PAST_THE_LIMIT = f"larger than the limit of {RESPONSE_HEADER_BYTES // 2**20} MiB"

_INTERIM = re.compile(rb"HTTP/1\.[01] 1(?!01)\d\d")
_LAST_CHUNK = b"0\r\n\r\n"
_BLANK_LINE = re.compile(rb"\n\r?\n")
_BLANK_LINES = re.compile(rb"(?:\r?\n)++")
_LINGER_SECONDS = 1


class _TrailerReader:
    """Wraps a body reader, and moves the trailers from its last event to the message."""

    def __init__(self, reader: Any, message: http.Message) -> None:
        self._reader, self._message, self.read_eof = reader, message, reader.read_eof

    def __call__(self, buffer: Any) -> Any:
        event = self._reader(buffer)
        if event is None and len(buffer) > RESPONSE_HEADER_BYTES:
            raise h11.RemoteProtocolError(f"trailers or a chunk header are {PAST_THE_LIMIT}")
        if isinstance(event, h11.EndOfMessage) and event.headers:
            self._message.trailers = http.Headers(event.headers.raw_items())
            return h11.EndOfMessage()
        return event


class _TrailerSupport(_http1.Http1Connection):
    """Mixin that reads and writes trailers in chunked bodies."""

    _trailers: http.Headers | None = None

    @override
    def read_body(self, event: events.Event) -> layer.CommandGenerator[None]:
        if isinstance(self.body_reader, _http1.ChunkedReader):  # type: ignore[attr-defined]
            message = self.request if isinstance(self, _http1.Http1Server) else self.response
            self.body_reader = _TrailerReader(self.body_reader, message)  # type: ignore[assignment, arg-type]
        return super().read_body(event)

    @override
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


class _Http1Server(_TrailerSupport, _http1.Http1Server):
    @override
    def read_headers(self, event: events.ConnectionEvent) -> layer.CommandGenerator[None]:
        if blank_lines := _BLANK_LINES.match(bytes(self.buf)):  # some clients send one after a body (RFC 9112, 2.2)
            self.buf.maybe_extract_at_most(blank_lines.end())
        if _is_head_too_large(self.buf, REQUEST_HEADER_BYTES):
            return self._refuse()
        return super().read_headers(event)

    def _refuse(self) -> layer.CommandGenerator[None]:
        response = flows.as_response(responses.text(431, HEADERS_TOO_LARGE))
        response.headers["Connection"] = "close"
        self.state = self._linger
        yield commands.SendData(self.conn, assemble_response(response))
        yield commands.RequestWakeup(_LINGER_SECONDS)

    def _linger(self, event: events.Event) -> layer.CommandGenerator[None]:
        """Discards input briefly. Closing on a client that is still sending would reset it before it reads the 431."""
        self.buf = ReceiveBuffer()
        if not isinstance(event, events.DataReceived):
            self.state = self.done
            yield commands.CloseConnection(self.conn)


class _Http1Client(_TrailerSupport, _http1.Http1Client):
    @override
    def send(self, event: Any) -> layer.CommandGenerator[None]:
        has_body = isinstance(event, _events.RequestHeaders) and not event.end_stream
        if has_body and event.request.is_http2 and "content-length" not in event.request.headers:
            event.request = event.request.copy()
            event.request.headers["transfer-encoding"] = "chunked"  # HTTP/1 needs a length or chunking
        return super().send(event)

    @override
    def read_headers(self, event: events.ConnectionEvent) -> layer.CommandGenerator[None]:
        while self.request and isinstance(event, events.DataReceived) and _INTERIM.match(bytes(self.buf)):
            if (lines := self.buf.maybe_extract_lines()) is None:
                break
            if self.request.is_http11:
                yield commands.SendData(self.context.client, b"\r\n".join([*lines, b"", b""]))
        if self.stream_id and _is_head_too_large(self.buf, RESPONSE_HEADER_BYTES):
            yield from self._reject_large_headers(self.stream_id)
            return
        for command in super().read_headers(event):
            if isinstance(command, _base.ReceiveHttp) and isinstance(command.event, _events.ResponseHeaders):
                _strip_hop_by_hop(command.event.response)  # here, to cover the tap's own calls too
            yield command

    def _reject_large_headers(self, stream_id: int) -> layer.CommandGenerator[None]:
        self.state = self.done
        yield commands.CloseConnection(self.conn)
        reason = f"the response headers are {PAST_THE_LIMIT}"
        yield _base.ReceiveHttp(
            _events.ResponseProtocolError(stream_id, reason, _events.ErrorCode.GENERIC_SERVER_ERROR)
        )


def _strip_hop_by_hop(response: http.Response) -> None:
    if "connection" in response.headers:
        response.headers = flows.fields_of(hop_by_hop.strip_response(response.status_code, flows.headers_of(response)))


def _is_head_too_large(buffer: ReceiveBuffer, limit: int) -> bool:
    return len(buffer) > limit and not _BLANK_LINE.search(bytes(buffer)[:limit].lstrip())


def install() -> None:
    vars(http_layer).update(Http1Server=_Http1Server, Http1Client=_Http1Client)
