"""A loopback server inside the tap, for responses that take time or break off.

mitmproxy sends an addon's own response in one piece, and can't sleep or cut in a stream. Such flows come here.
"""

import asyncio
import secrets
import socket

from mitmproxy import http

from a2atap.http.raw_request import RawRequest
from a2atap.model.response_stream import ResponseStream
from a2atap.pipeline.context import Connection
from a2atap.server.mitm import flows
from a2atap.server.plain.http_server import HttpServerProtocol, Responder


class StreamingServer:
    def __init__(self, listening: socket.socket) -> None:
        self._registered: dict[str, ResponseStream] = {}
        self._socket = listening
        self.address = self._socket.getsockname()
        self._serving = asyncio.create_task(self._serve_forever())

    def close(self) -> None:
        self._serving.cancel()

    def register(self, flow: http.HTTPFlow, parts: ResponseStream) -> None:
        """Redirects the flow to this server, at a random one-time path where `parts` will be served."""
        flows.mark(flow, flows.FlowFlag.DIRECT)
        request, path = flow.request, f"/{secrets.token_urlsafe(16)}"
        self._registered[path] = parts
        closes = [(b"Connection", b"close")] if request.headers.get("connection", "").lower() == "close" else []
        request.headers = http.Headers([(b"Host", b"a2atap"), (b"Content-Length", b"0"), *closes])
        request.scheme, request.path, request.raw_content, request.trailers = "http", path, b"", None
        request.data.host, request.data.port = self.address

    def forget(self, flow: http.HTTPFlow) -> None:
        """Drops the response of a flow whose client left before it was asked for."""
        self._registered.pop(flow.request.path, None)

    async def _serve_forever(self) -> None:
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: HttpServerProtocol(self._serve), sock=self._socket, backlog=1024)
        try:
            await loop.create_future()
        finally:
            server.close()

    async def _serve(self, request: RawRequest, _: Connection, responder: Responder) -> None:
        if parts := self._registered.pop(request.target, None):
            await responder.send(parts)
