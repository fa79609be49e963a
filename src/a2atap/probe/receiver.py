"""A small HTTP server that receives the push notifications that the probe asks for."""

import asyncio
import os
import secrets
from collections.abc import Callable
from contextlib import closing, suppress

import h11

from a2atap.model.traffic import Request
from a2atap.util.errors import Unavailable
from a2atap.util.urls import Origin, host_port

_MAX_BYTES = 2**20
_MAX_PUSHES = 1000
_READ_TIMEOUT_SECONDS = 10


class Receiver:
    def __init__(self, on_push: Callable[[Request], None]) -> None:
        self._on_push = on_push
        self._webhooks: dict[bytes, tuple[str, asyncio.Event]] = {}
        self._pushes = 0
        self._server: asyncio.Server | None = None
        self.url = ""

    async def open(self, host: str, port: int) -> None:
        try:
            self._server = await asyncio.start_server(self._serve, host, port)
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
        self._webhooks[name.encode()] = url, arrived
        return url, arrived

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(h11.ProtocolError, OSError, asyncio.CancelledError):
            async with asyncio.timeout(_READ_TIMEOUT_SECONDS):
                head, body = await _read(reader)
            webhook = head and self._webhooks.get(head.target.partition(b"?")[0].rpartition(b"/")[2])
            if head and webhook and self._pushes < _MAX_PUSHES:
                self._pushes += 1
                headers = tuple((name.decode(), value.decode("latin-1")) for name, value in head.headers.raw_items())
                url, arrived = webhook
                self._on_push(Request(head.method.decode(), url, headers, body, len(body) > _MAX_BYTES, True))
                arrived.set()
            status = b"200 OK" if webhook else b"404 Not Found"
            writer.write(b"HTTP/1.1 %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)


async def _read(reader: asyncio.StreamReader) -> tuple[h11.Request | None, bytes]:
    connection, head, body = h11.Connection(h11.SERVER), None, b""
    while len(body) <= _MAX_BYTES:
        event = connection.next_event()
        if event is h11.NEED_DATA:
            connection.receive_data(await reader.read(2**16))
        elif isinstance(event, h11.Request):
            head = event
        elif isinstance(event, h11.Data):
            body += event.data
        else:
            break
    return head, body
