"""Serves the scripted agents, each on its own port, from one background thread."""

import asyncio
import logging
import socket
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import uvicorn
from a2a import types
from a2a.compat.v0_3.conversions import to_compat_agent_card
from a2a.server import routes
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from google.protobuf.json_format import ParseDict, ParseError
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from a2atap.protocol.cards.fields import CARD_PATH
from a2atap.scenario.agents.cards import is_0_3, served_card
from a2atap.scenario.agents.scripted import Delegate, ScriptedExecutor
from a2atap.scenario.clock import Clock
from a2atap.scenario.spec.agents import Agent, Scripted
from a2atap.util.errors import BadInput
from a2atap.util.text import one_line

_CACHING = {"Cache-Control": "max-age=60"}


class _Server(uvicorn.Server):
    """A uvicorn server that leaves signal handling to the tap."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


class AgentServer:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._apps: dict[int, ASGIApp] = {}
        self._sockets: list[socket.socket] = []
        self._loop: Future[asyncio.AbstractEventLoop] = Future()
        config = uvicorn.Config(self._dispatch, interface="asgi3", lifespan="off", log_config=None, ws="none")
        self._server = _Server(config)
        for name in ("a2a", "uvicorn"):  # they log every refused call, and steps cause those on purpose
            logging.getLogger(name).setLevel(logging.CRITICAL)

    def add(self, agent: Agent, listening: socket.socket, delegate: Delegate) -> None:
        assert isinstance(agent.runtime, Scripted)
        host, port = listening.getsockname()
        try:
            card = ParseDict(served_card(agent.id, agent.card, f"http://{host}:{port}"), types.AgentCard(), True)
            old = to_compat_agent_card(card).model_dump(exclude_none=True, mode="json")
        except (ParseError, ValueError) as error:
            raise BadInput(f"the card of {agent.id} is not valid: {one_line(str(error), 300)}") from None
        body = old if is_0_3(agent.card) else agent_card_to_dict(card)
        handler = ScriptedExecutor(agent.id, card, agent.runtime.replies, self._clock, delegate).handler
        app = Starlette(
            routes=[
                Route(CARD_PATH, lambda request: JSONResponse(body, headers=_CACHING)),
                *routes.create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True),
                Mount("/rest", routes=routes.create_rest_routes(handler, enable_v0_3_compat=True)),
            ]
        )
        self._apps[port] = _without_version_header(app) if is_0_3(agent.card) else app
        self._sockets.append(listening)

    def start(self) -> None:
        threading.Thread(target=lambda: asyncio.run(self._serve()), name="a2atap-agents", daemon=True).start()

    def stop(self) -> None:
        self._server.should_exit = self._server.force_exit = True

    async def run_on_loop(self, work: Coroutine[Any, Any, None]) -> None:
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, await asyncio.wrap_future(self._loop)))

    async def _serve(self) -> None:
        self._loop.set_result(asyncio.get_running_loop())
        await self._server.serve(self._sockets)

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._apps[scope["server"][1]](scope, receive, send)


def _without_version_header(app: ASGIApp) -> ASGIApp:
    """Wraps an app to drop A2A-Version. It then reads every request as 0.3, and refuses those in 1.0."""

    async def old(scope: Scope, receive: Receive, send: Send) -> None:
        headers = [pair for pair in scope["headers"] if pair[0] != b"a2a-version"]
        await app({**scope, "headers": headers}, receive, send)

    return old
