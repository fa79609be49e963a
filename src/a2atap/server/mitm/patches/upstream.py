"""The tap's own outbound calls: to a peer, for a rewrite that may wait between events, or to a webhook.

They go through mitmproxy's core, so they use the same TLS trust, upstream proxy and protocols as proxied calls.
"""

import asyncio
import time
from typing import override

from mitmproxy import connection, ctx, http
from mitmproxy.proxy import commands, events, layer
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers.http import HTTPMode, _events
from mitmproxy.proxy.layers.http._base import HttpConnection, ReceiveHttp
from mitmproxy.proxy.server import ConnectionHandler

from a2atap.http import trailers
from a2atap.http.headers import decode_fields
from a2atap.model.response_stream import ResponsePart, ResponseStream
from a2atap.model.traffic import EndReason, Frame
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.record.call_recorder import CallRecorder
from a2atap.server.mitm import flows
from a2atap.server.mitm.patches.layers import TapHttpLayer

_SHARED_HOOKS = ("tls_start_server", "http_connect_upstream")
_STREAM = 1


async def send(call: CallContext) -> ResponseStream:
    """Sends a call's request and yields the response, in raw chunks."""
    handler = _UpstreamHandler(call)
    try:
        await handler.server_event(events.Start())
        while not isinstance(part := await handler.parts.get(), EndReason):
            yield part
            handler.parts.task_done()
        yield part
    finally:
        handler.disconnect()


class _UpstreamHandler(ConnectionHandler):
    """Runs one call on a connection of its own. Rewrites often leave a reply half read, so none is reused."""

    def __init__(self, call: CallContext) -> None:
        origin, request = call.origin, flows.as_request(call.origin, call.raw)
        client = connection.Client(peername=("", 0), sockname=("", 0), state=connection.ConnectionState.OPEN)
        client.alpn = b"h2" if request.is_http2 else None
        context = Context(client, ctx.options)
        context.server = connection.Server(address=origin[1:], tls=origin.scheme == "https")
        super().__init__(context)
        flow = http.HTTPFlow(client, context.server)
        flow.request = request
        flows.mark(flow, flows.FlowFlag.OURS)
        if call.request.is_push and origin.is_local:
            flows.mark(flow, flows.FlowFlag.DIRECT)
        self.parts: asyncio.Queue[ResponsePart] = asyncio.Queue()
        self.layer = top = TapHttpLayer(context, HTTPMode.transparent, ctx.master.addons.get("layers"))
        top.connections[client] = _VirtualClient(context.fork(), flow, self.parts, call.recorder)

    @override
    async def handle_hook(self, hook: commands.StartHook) -> None:
        if hook.name == "responseheaders":
            hook.args()[0].response.stream = True
        elif hook.name in _SHARED_HOOKS:
            await ctx.master.addons.handle_lifecycle(hook)

    @override
    async def drain_writers(self) -> None:
        """Stops reading from the peer until the caller has consumed the queued parts."""
        await self.parts.join()

    def disconnect(self) -> None:
        for transport in list(self.transports.values()):
            if transport.writer:
                transport.writer.close()
            if transport.handler:
                transport.handler.cancel()


class _VirtualClient(HttpConnection):
    """Takes the place of a client connection: it sends one request and queues the parts of the reply."""

    def __init__(
        self, context: Context, flow: http.HTTPFlow, parts: asyncio.Queue[ResponsePart], recorder: CallRecorder
    ) -> None:
        super().__init__(context, context.client)
        self._flow, self._parts, self._recorder = flow, parts, recorder

    @override
    def _handle_event(self, event: events.Event) -> layer.CommandGenerator[None]:
        if isinstance(event, events.Start):
            body = self._flow.request.raw_content
            yield ReceiveHttp(_events.RequestHeaders(_STREAM, self._flow.request, not body, self._flow))
            yield ReceiveHttp(_events.RequestData(_STREAM, body or b""))
            yield ReceiveHttp(_events.RequestEndOfMessage(_STREAM))
        else:
            self._parts.put_nowait(self._part(event))

    def _part(self, event: events.Event) -> ResponsePart:
        match event:
            case _events.ResponseHeaders():
                return flows.response_head_of(event.response)
            case _events.ResponseData():
                return Frame(time.time(), event.data)
            case _events.ResponseTrailers():
                return trailers.as_frame(decode_fields(event.trailers.fields), time.time())
            case _events.ResponseProtocolError(code=_events.ErrorCode.CONNECT_FAILED):
                self._recorder.network_error = event.message
                return EndReason.UNREACHABLE
            case _events.ResponseProtocolError():
                return EndReason.PEER_CLOSED
        return EndReason.OK
