"""Serves a scripted agent on a port of its own, so that the tap reaches it as it does any other peer."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from a2atap.http.raw_request import RawRequest
from a2atap.mock.agent import MockAgent
from a2atap.pipeline.context import Connection, read_request
from a2atap.pipeline.encode import framed
from a2atap.server.plain.http_server import HttpServerProtocol, Responder
from a2atap.util.urls import Origin


@asynccontextmanager
async def hosting(agent: MockAgent, listening: socket.socket) -> AsyncIterator[None]:
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio does this only for its own sockets
    protocol = partial(HttpServerProtocol, partial(_serve, agent))
    server = await asyncio.get_running_loop().create_server(protocol, sock=listening)
    try:
        yield
    finally:
        server.close()


async def _serve(agent: MockAgent, raw: RawRequest, connection: Connection, responder: Responder) -> None:
    request = read_request(Origin("http", *connection.local), raw, raw.headers)
    await responder.send(framed(await agent.answer(request, connection.client[0]), raw))
