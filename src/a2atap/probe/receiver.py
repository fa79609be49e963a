"""A small HTTP server that receives the push notifications that the probe asks for."""

import asyncio
import os
import secrets
from collections.abc import Callable

from a2atap.http.raw_request import RawRequest
from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import EndReason, Request
from a2atap.pipeline.context import Connection
from a2atap.server.plain.http_server import HttpServerProtocol, Responder
from a2atap.util.errors import Unavailable
from a2atap.util.urls import Origin, host_port

_MAX_BYTES = 2**20
_MAX_PUSHES = 1000
_NO_BODY = (("Content-Length", "0"),)


class Receiver:
    def __init__(self, on_push: Callable[[Request], None]) -> None:
        self._on_push = on_push
        self._webhooks: dict[str, tuple[str, asyncio.Event]] = {}
        self._pushes = 0
        self._server: asyncio.Server | None = None
        self.url = ""

    async def open(self, host: str, port: int) -> None:
        try:
            self._server = await asyncio.get_running_loop().create_server(
                lambda: HttpServerProtocol(self._serve, max_body=_MAX_BYTES), host, port
            )
        except OSError as error:
            why = os.strerror(error.errno) if error.errno and error.errno > 0 else error
            raise Unavailable(
                f"cannot listen on {host_port(host, port)}: {why}.\nChoose another with --push-listen."
            ) from None
        origin = Origin("http", host, self._server.sockets[0].getsockname()[1])
        self.url = str(origin._replace(host="127.0.0.1") if origin.is_wildcard else origin)

    def close(self) -> None:
        if self._server:
            self._server.close()

    def new_webhook(self, base: str) -> tuple[str, asyncio.Event]:
        """Returns an unguessable URL under `base`, and an event that is set when a push arrives there."""
        name = secrets.token_hex(8)
        path, separator, query = base.partition("?")
        url, arrived = f"{path.rstrip('/')}/{name}{separator}{query}", asyncio.Event()
        self._webhooks[name] = url, arrived
        return url, arrived

    async def _serve(self, request: RawRequest, _: Connection, responder: Responder) -> None:
        webhook = self._webhooks.get(request.target.partition("?")[0].rpartition("/")[2])
        if webhook and self._pushes < _MAX_PUSHES:
            self._pushes += 1
            url, arrived = webhook
            is_truncated = len(request.body) > _MAX_BYTES
            self._on_push(Request(request.method, url, request.headers, request.body, is_truncated, is_push=True))
            arrived.set()
        await responder.send([ResponseHead(200 if webhook else 404, _NO_BODY), EndReason.OK])
