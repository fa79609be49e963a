"""A server and clients made with the official MCP SDK, on each transport."""

import asyncio
import contextlib
import itertools
import socket
import threading
import time
from typing import Annotated, NamedTuple

import httpx2
import mcp_types as types
import uvicorn
from mcp.client import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.mcpserver import Context, Elicit, ListRoots, MCPServer, Resolve, Sample
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.streamable_http import EventMessage, EventStore
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.routing import Mount

from a2atap.http.framing import Framer
from a2atap.model.traffic import CallKind, EndReason, Exchange, RecordedResponse, Request


class Transport(NamedTuple):
    path: str
    mode: str = "legacy"


TRANSPORTS = {
    "events": Transport("/events/mcp"),
    "json": Transport("/json/mcp"),
    "stateless": Transport("/stateless/mcp"),
    "resumable": Transport("/resumable/mcp"),
    "newest": Transport("/events/mcp", "auto"),
    "sse": Transport("/old/sse"),
    "sse-absolute": Transport("/absolute/sse"),
}
WITH_SESSIONS = ["events", "json", "sse"]
WITH_QUESTIONS = ["events", "newest", "sse"]


class Seat(BaseModel):
    seat: str


def ask_seat():
    return Elicit("Which seat?", Seat)


def ask_model():
    question = types.SamplingMessage(role="user", content=types.TextContent(text="Name a city"))
    return Sample([question], max_tokens=9)


def ask_roots():
    return ListRoots()


def travel_server():
    server, tickets, users = MCPServer("travel", log_level="CRITICAL"), itertools.count(1), {}

    def session(ctx):
        return ctx.headers.get("mcp-session-id") or ctx.request_context.request.url.query

    @server.tool()
    async def rate(of: str) -> str:
        if of not in ("EUR", "GBP"):
            raise ToolError(f"no rate for {of}")
        await asyncio.sleep(0.02 if of == "EUR" else 0)  # so that answers overtake each other
        return {"EUR": "1.10", "GBP": "1.30"}[of]

    @server.tool()
    async def ticket() -> str:
        return f"ticket {next(tickets)}"

    @server.tool()
    async def search(ctx: Context) -> str:
        await ctx.report_progress(1, 2)
        await ctx.close_sse_stream()  # only where the stream can be resumed
        await ctx.report_progress(2, 2)
        return "found"

    @server.tool()
    async def login(user: str, ctx: Context) -> str:
        users[session(ctx)] = user
        return "welcome"

    @server.tool()
    async def whoami(ctx: Context) -> str:
        return users[session(ctx)]

    @server.tool()
    async def book(
        seat: Annotated[Seat, Resolve(ask_seat)],
        city: Annotated[types.CreateMessageResult, Resolve(ask_model)],
        roots: Annotated[types.ListRootsResult, Resolve(ask_roots)],
    ) -> str:
        return f"{seat.seat} to {city.content.text}, saved in {roots.roots[0].uri}"

    @server.tool()
    async def announce(ctx: Context) -> str:
        """Speaks outside the call, so on the GET stream or to a subscription."""
        if ctx.protocol_version < "2026":
            await ctx.session.send_ping()
            await ctx.session.send_tool_list_changed()
        await ctx.notify_tools_changed()
        return "announced"

    return server


class _Events(EventStore):
    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        stream = self.events[int(last_event_id) - 1][0]
        for number, (stream_id, message) in enumerate(self.events, 1):
            if number > int(last_event_id) and stream_id == stream and message:
                await send_callback(EventMessage(message, str(number)))
        return stream


def _app():
    apps = {
        "/events": travel_server().streamable_http_app(),
        "/json": travel_server().streamable_http_app(json_response=True),
        "/stateless": travel_server().streamable_http_app(stateless_http=True),
        "/resumable": travel_server().streamable_http_app(event_store=_Events(), retry_interval=10),
        "/old": travel_server().sse_app(),
    }

    @contextlib.asynccontextmanager
    async def lifespan(_):
        async with contextlib.AsyncExitStack() as stack:
            for app in apps.values():
                await stack.enter_async_context(app.router.lifespan_context(app))
            yield

    routes = [Mount(path, app) for path, app in apps.items()]
    absolute = Mount("/absolute", _with_absolute_endpoint(travel_server().sse_app()))
    return Starlette(routes=[*routes, absolute], lifespan=lifespan)


def _with_absolute_endpoint(app):
    """The servers of some other SDKs name their origin in the `endpoint` event."""

    async def wrapped(scope, receive, send):
        async def changed(message):
            start = "data: http://{}:{}/".format(*scope["server"]).encode()
            await send(message | {"body": message["body"].replace(b"data: /", start)} if "body" in message else message)

        await app(scope, receive, changed)

    return wrapped


@contextlib.contextmanager
def running_server():
    """Yields the origin of a server that has every transport."""
    server = uvicorn.Server(uvicorn.Config(_app(), log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(10)


@contextlib.asynccontextmanager
async def connected(origin, transport, http=httpx2.AsyncHTTPTransport, headers=None, seat="12A", **options):
    """Yields a client. `http` makes its HTTP transport."""

    def http_client(**_):
        return httpx2.AsyncClient(transport=http(), headers=headers, trust_env=False)

    async def elicit(*_):
        return types.ElicitResult(action="accept", content={"seat": seat})

    async def sample(*_):
        return types.CreateMessageResult(role="assistant", content=types.TextContent(text="Porto"), model="tiny-1")

    async def roots(*_):
        return types.ListRootsResult(roots=[types.Root(uri="file:///trips")])

    path, mode = TRANSPORTS[transport]
    options = {"mode": mode, "read_timeout_seconds": 10, "cache": None} | options
    options |= {"elicitation_callback": elicit, "sampling_callback": sample, "list_roots_callback": roots}
    async with contextlib.AsyncExitStack() as stack:
        if transport.startswith("sse"):
            link = sse_client(origin + path, httpx_client_factory=http_client)
        else:
            link = streamable_http_client(origin + path, http_client=await stack.enter_async_context(http_client()))
        yield await stack.enter_async_context(Client(link, **options))


async def said(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


class Observer(httpx2.AsyncHTTPTransport):
    """An HTTP transport that adds each of its calls to `exchanges`."""

    def __init__(self, exchanges):
        super().__init__()
        self._exchanges = exchanges

    async def handle_async_request(self, request):
        exchange = Exchange("travel", time.time(), as_request(request), kind=CallKind.MCP)
        exchange.ended, exchange.ended_at = EndReason.CLIENT_CLOSED, exchange.at
        self._exchanges.append(exchange)
        response = await super().handle_async_request(request)
        exchange.reply = RecordedResponse(time.time(), response.status_code, tuple(response.headers.multi_items()))
        exchange.ended_at = exchange.reply.at
        if "content-length" in response.headers:
            exchange.ended = EndReason.OK
        response.stream = _ObservedBody(response.stream, exchange)
        return response


class _ObservedBody(httpx2.AsyncByteStream):
    def __init__(self, stream, exchange):
        self._stream, self._exchange = stream, exchange

    async def __aiter__(self):
        reply, framer = self._exchange.reply, Framer(self._exchange.reply.headers)
        async for chunk in self._stream:
            reply.frames += framer.feed(chunk, time.time())
            yield chunk
        reply.frames += framer.close()
        self._exchange.ended = EndReason.OK

    async def aclose(self):
        self._exchange.ended_at = time.time()
        await self._stream.aclose()


def as_request(request):
    return Request(request.method, str(request.url), tuple(request.headers.multi_items()), request.content)
