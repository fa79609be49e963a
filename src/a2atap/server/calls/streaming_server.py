"""A loopback server inside the tap, for replies that take time or break off.

mitmproxy sends an addon's own reply in one piece, and can't sleep or cut in a stream. So those flows are pointed here.
"""

import asyncio
import logging
import secrets
from contextlib import aclosing, suppress
from http import HTTPStatus

from mitmproxy import http

from a2atap.http.headers import allows_body, allows_content_length
from a2atap.model.response_stream import ResponseHead, ResponseStream, without_framing
from a2atap.model.traffic import EndReason, Frame, FrameKind
from a2atap.server.config import LOOPBACK
from a2atap.server.mitm import flows


class StreamingServer:
    def __init__(self) -> None:
        self._registered: dict[bytes, ResponseStream] = {}
        self._server: asyncio.Server | None = None
        self.address = LOOPBACK, 0

    async def open(self) -> None:
        self._server = await asyncio.start_server(self._serve_connection, LOOPBACK, 0, backlog=1024)
        self.address = self._server.sockets[0].getsockname()

    def close(self) -> None:
        if self._server:
            self._server.close()

    def register(self, flow: http.HTTPFlow, parts: ResponseStream) -> None:
        """Redirects the flow to this server, at a random one-time path where `parts` will be served."""
        flows.mark(flow, flows.FlowFlag.DIRECT)
        request = flow.request
        path = f"/{secrets.token_urlsafe(16)}"
        self._registered[path.encode()] = parts
        closes = [(b"Connection", b"close")] if request.headers.get("connection", "").lower() == "close" else []
        request.headers, request.trailers = http.Headers([(b"Content-Length", b"0"), *closes]), None
        request.scheme, request.path, request.raw_content = "http", path, b""
        request.data.host, request.data.port = self.address

    async def _serve_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        sending: asyncio.Task[None] | None = None
        # mitmproxy sends nothing while it awaits a reply, so this read also notices a client that leaves.
        with suppress(
            asyncio.IncompleteReadError, asyncio.LimitOverrunError, OSError, IndexError, asyncio.CancelledError
        ):
            while head := await reader.readuntil(b"\r\n\r\n"):
                if (parts := self._registered.pop(head.split()[1], None)) is None:
                    break
                can_chunk, wants_body = b" HTTP/1.0\r\n" not in head, not head.startswith(b"HEAD ")
                sending = asyncio.create_task(_send(parts, writer, can_chunk=can_chunk, wants_body=wants_body))
        if sending:
            sending.cancel()
        writer.close()


async def _send(parts: ResponseStream, writer: asyncio.StreamWriter, *, can_chunk: bool, wants_body: bool) -> None:
    has_body, trailers = False, b""
    try:
        async with aclosing(parts):
            async for part in parts:
                if isinstance(part, ResponseHead):
                    has_body = wants_body and not _is_empty(part)
                    writer.write(_head(part, is_chunked=has_body and can_chunk))
                elif isinstance(part, Frame) and part.form is FrameKind.TRAILERS:
                    trailers += part.data
                elif isinstance(part, Frame):
                    if part.data and has_body:
                        writer.write(b"%x\r\n%s\r\n" % (len(part.data), part.data) if can_chunk else part.data)
                elif part is EndReason.OK and can_chunk:
                    writer.write(b"0\r\n%s\r\n" % trailers if has_body else b"")
                    return
                else:
                    break
                await writer.drain()
                await asyncio.sleep(0)  # so that each event goes out by itself, and a long stream holds up no other
    except OSError:
        pass  # the client has left
    except Exception:
        logging.getLogger(__name__).exception("streaming server")
    writer.close()


def _is_empty(head: ResponseHead) -> bool:
    return head.is_trailers_only or not allows_body(head.status)


def _head(head: ResponseHead, *, is_chunked: bool) -> bytes:
    phrase = HTTPStatus(head.status).phrase if head.status in HTTPStatus else "Unknown"
    encoding = [pair for pair in head.headers if pair[0].lower() == "content-encoding"]
    headers = [*without_framing(head.headers), *encoding]
    if is_chunked:
        headers.append(("Transfer-Encoding", "chunked"))
    elif _is_empty(head) and allows_content_length(head.status):
        headers.append(("Content-Length", "0"))
    lines = [f"HTTP/1.1 {head.status} {phrase}", *(f"{name}: {value}" for name, value in headers), "", ""]
    return "\r\n".join(lines).encode("utf-8", "surrogateescape")
