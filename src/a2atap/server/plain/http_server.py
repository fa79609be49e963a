"""One HTTP/1 connection: reads requests with h11, and sends each response part by part.

Responses are written without h11, which would refuse some headers that a recorded peer may have sent.
"""

import asyncio
import logging
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from http import HTTPStatus
from typing import cast, override

import h11

from a2atap.http.headers import allows_body, decode_fields, has_header
from a2atap.http.hop_by_hop import connection_options
from a2atap.http.raw_request import RawRequest
from a2atap.model.response_stream import Response, ResponseHead, ResponsePart, ResponseStream
from a2atap.model.traffic import EndReason, Frame, FrameKind
from a2atap.pipeline.context import Connection
from a2atap.util.limits import REQUEST_HEADER_BYTES

type App = Callable[[RawRequest, Connection, "Responder"], Awaitable[None]]
"""Answers one request. It is cancelled if the client leaves."""

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_READ_AHEAD_BYTES = 2**20


class HttpServerProtocol(asyncio.Protocol):
    def __init__(
        self, app: App, fallback: Callable[[], asyncio.Protocol] | None = None, max_body: float = float("inf")
    ) -> None:
        """`fallback` takes over a connection that has anything but plain HTTP/1, such as TLS or HTTP/2.

        The app gets at most a little more than `max_body` bytes of a body.
        """
        self._app, self._fallback, self._max_body = app, fallback, max_body
        self._parser = _new_parser()
        self._head: RawRequest | None = None
        self._unanswered = bytearray()
        """The bytes of the next request, for as long as its head has not been accepted."""
        self._body = bytearray()
        self._answering: asyncio.Task[None] | None = None
        self._is_busy = False
        self._can_write = asyncio.Event()
        self._can_write.set()

    @override
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        client, local = ((transport.get_extra_info(name) or ("", 0))[:2] for name in ("peername", "sockname"))
        self._connection = Connection(str(uuid.uuid4()), client, local, time.time())

    @override
    def connection_lost(self, error: Exception | None) -> None:
        if self._answering:
            self._answering.cancel()

    @override
    def pause_writing(self) -> None:
        self._can_write.clear()

    @override
    def resume_writing(self) -> None:
        self._can_write.set()

    @override
    def data_received(self, data: bytes) -> None:
        if self._head is None:
            self._unanswered += data
        if self._is_busy:  # the client has sent its next request early
            if len(self._unanswered) > _READ_AHEAD_BYTES:
                self._transport.pause_reading()
            return
        self._parser.receive_data(data)
        try:
            self._parse()
        except h11.RemoteProtocolError:
            self._give_up()

    def _parse(self) -> None:
        while (event := self._parser.next_event()) is not h11.NEED_DATA:
            if isinstance(event, h11.Request):
                self._accept(event)
            elif isinstance(event, h11.Data):
                if len(self._body) <= self._max_body:
                    self._body += event.data
            elif isinstance(event, h11.EndOfMessage):
                assert self._head
                request = replace(self._head, body=bytes(self._body), trailers=decode_fields(event.headers.raw_items()))
                self._unanswered = bytearray(self._parser.trailing_data[0])
                self._parser, self._head, self._body, self._is_busy = _new_parser(), None, bytearray(), True
                loop = asyncio.get_running_loop()
                self._answering = asyncio.Task(self._answer(request), loop=loop, eager_start=True)
                return

    def _accept(self, head: h11.Request) -> None:
        fields = head.headers.raw_items()
        size = len(head.target) + sum(len(name) + len(value) + len(b": \r\n") for name, value in fields)
        if size > REQUEST_HEADER_BYTES or not (head.target.startswith(b"/") and head.http_version.startswith(b"1.")):
            raise h11.RemoteProtocolError("not a plain HTTP/1 request")
        version = f"HTTP/{head.http_version.decode()}"
        self._head = RawRequest(head.method.decode(), head.target.decode(), decode_fields(fields), http_version=version)
        if self._parser.they_are_waiting_for_100_continue:
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _give_up(self) -> None:
        if self._head or not self._fallback:
            self._transport.write(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            self._transport.close()
            return
        self._transport.set_protocol(other := self._fallback())
        other.connection_made(self._transport)
        other.data_received(bytes(self._unanswered))

    async def _answer(self, request: RawRequest) -> None:
        responder = Responder(request, self._transport, self._can_write)
        try:
            await self._app(request, self._connection, responder)
        except Exception:
            logging.getLogger(__name__).exception("plain server")
        if not responder.keeps_alive:
            self._transport.close()
        elif self._unanswered:
            asyncio.get_running_loop().call_soon(self._read_next)
        else:
            self._is_busy = False

    def _read_next(self) -> None:
        early, self._unanswered, self._is_busy = bytes(self._unanswered), bytearray(), False
        if not self._transport.is_closing():
            self._transport.resume_reading()
            self.data_received(early)


class Responder:
    """Sends the response to one request. The response's own headers say how its body is framed."""

    def __init__(self, request: RawRequest, transport: asyncio.WriteTransport, can_write: asyncio.Event) -> None:
        self._request, self._transport, self._can_write = request, transport, can_write
        self._has_body = self._is_chunked = self._is_framed = False
        self._trailers = b""
        self.keeps_alive = False
        """Whether the response was completed, and the connection can take another request."""

    async def send(self, response: Response) -> None:
        if isinstance(response, list):
            self._transport.write(b"".join([self._encode(part) for part in response]))
            await self._can_write.wait()
        else:
            await self._send_stream(response)

    async def _send_stream(self, parts: ResponseStream) -> None:
        async with aclosing(parts):
            async for part in parts:
                self._transport.write(self._encode(part))
                if isinstance(part, EndReason):
                    return
                await self._can_write.wait()
                await asyncio.sleep(0)  # so that each event goes out by itself, and a long stream holds up no other

    def _encode(self, part: ResponsePart) -> bytes:
        if isinstance(part, ResponseHead):
            return self._encode_head(part)
        if isinstance(part, Frame) and part.form is FrameKind.TRAILERS:
            self._trailers += part.data
        elif isinstance(part, Frame) and part.data and self._has_body:
            return b"%x\r\n%s\r\n" % (len(part.data), part.data) if self._is_chunked else part.data
        elif part is EndReason.OK:
            is_persistent = self._request.http_version == "HTTP/1.1"
            wants_to_close = "close" in connection_options(self._request.headers)
            self.keeps_alive = self._is_framed and is_persistent and not wants_to_close
            if self._is_chunked and self._has_body:
                return b"0\r\n%s\r\n" % self._trailers
        return b""

    def _encode_head(self, head: ResponseHead) -> bytes:
        headers = (*head.headers, ("Content-Length", "0")) if head.is_trailers_only else head.headers
        self._has_body = allows_body(head.status) and self._request.method != "HEAD"
        self._is_chunked = has_header(headers, "transfer-encoding")
        self._is_framed = self._is_chunked or not self._has_body or has_header(headers, "content-length")
        fields = "".join([f"{name}: {value}\r\n" for name, value in headers])
        return f"HTTP/1.1 {head.status} {_PHRASES.get(head.status, '')}\r\n{fields}\r\n".encode(
            "utf-8", "surrogateescape"
        )


def _new_parser() -> h11.Connection:
    return h11.Connection(h11.SERVER, max_incomplete_event_size=REQUEST_HEADER_BYTES)
