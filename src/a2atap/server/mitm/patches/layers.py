"""Decides what each connection speaks, and how the tap's own are made.

It takes the place of mitmproxy's NextLayer, to add cleartext HTTP/2 and a choice of proxy for each destination.
It leans on mitmproxy's internals, so tests pin both.
"""

import asyncio
import re
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, override

from mitmproxy import connection, ctx, http
from mitmproxy.net.tls import starts_like_tls_record
from mitmproxy.proxy import commands, events, layer, layers
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers import http as http_layer
from mitmproxy.proxy.layers.http import GetHttpConnection, HTTPMode, SendHttp, _events, _hooks
from mitmproxy.proxy.layers.http._upstream_proxy import HttpUpstreamProxy
from mitmproxy.proxy.mode_specs import ReverseMode
from mitmproxy.proxy.tunnel import LayerStack
from mitmproxy.proxy.utils import ReceiveBuffer

from a2atap.protocol.grpc.methods import says_grpc
from a2atap.server.mitm import flows
from a2atap.server.mitm.flows import FlowFlag
from a2atap.server.mitm.patches import backpressure, error_text, http2
from a2atap.server.upstream_proxy import UpstreamProxies, UpstreamProxy
from a2atap.util.hosts import HostList
from a2atap.util.limits import BODY_BYTES
from a2atap.util.urls import Origin

H2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

_REQUEST_LINE = re.compile(rb"[A-Z]{3,20} [/*h]")
_START_OF_ONE = re.compile(rb"[A-Z]{0,20} ?|\x16.?", re.DOTALL)
_GRPC_UNAVAILABLE = ((b"grpc-status", b"14"), (b"grpc-message", b"The connection to the peer was lost."))
_CONNECTIONS_BEFORE_TIDYING = 64
_CONNECTIONS_PER_CLIENT = 10_000
_PIECE_BYTES = 2**20
_AWAITED = frozenset((FlowFlag.OURS, FlowFlag.NEEDED_WHOLE))


class Layers:
    """The addon."""

    def __init__(self, chain: UpstreamProxies, unopened: HostList) -> None:
        self.chain, self.unopened = chain, unopened
        vars(http_layer).update(HttpClient=_HttpClient)

    def client_connected(self, client: connection.Client) -> None:
        """mitmproxy allows five, and an HTTP/2 client needs one for each call that goes on in HTTP/1."""
        handler = ctx.master.addons.get("proxyserver").connections[client.id]
        handler.max_conns.default_factory = partial(asyncio.Semaphore, _CONNECTIONS_PER_CLIENT)

    def next_layer(self, choice: layer.NextLayer) -> None:
        choice.layer = self._choose(choice.context, choice.data_client())

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        for hop in self.chain.hops.values():
            if hop.authorization and hop.origin[1:] == flow.server_conn.address:
                flow.request.headers["Proxy-Authorization"] = hop.authorization

    def tunnel(self, context: Context) -> layer.Layer:
        """Bytes pass unread."""
        assert context.server.address
        if hop := self.chain.hop_to(Origin("https", *context.server.address)):
            context.server.via = _via(hop)
            return (HttpUpstreamProxy.make(context, send_connect=True) / layers.TCPLayer(context, ignore=True))[0]
        return layers.TCPLayer(context, ignore=True)

    def _choose(self, context: Context, data: bytes) -> layer.Layer | None:
        """None until enough has come to tell."""
        client, mode = context.client, context.client.proxy_mode
        if isinstance(context.layers[-1], layers.modes.HttpProxy):
            return Http(context, HTTPMode.regular, self)
        if _START_OF_ONE.fullmatch(data) or (len(data) < len(H2_PREFACE) and H2_PREFACE.startswith(data)):
            return None
        if starts_like_tls_record(data) and not client.tls:
            return layers.ClientTLSLayer(context)
        if data.startswith(H2_PREFACE):
            client.alpn = b"h2"
        if isinstance(mode, ReverseMode):
            context.server.tls, context.server.sni = mode.scheme == "https", mode.address[0]
        elif _REQUEST_LINE.match(data):
            context.server.tls = client.tls
        elif client.tls:
            return self._opened_tunnel(context)
        else:
            return self.tunnel(context)
        return Http(context, HTTPMode.transparent, self)

    def _opened_tunnel(self, context: Context) -> layer.Layer:
        """For TLS that turns out to have no HTTP in it."""
        assert context.server.address
        hop = self.chain.hop_to(Origin("https", *context.server.address))
        context.server.via = hop and _via(hop)
        stack = HttpUpstreamProxy.make(context, send_connect=True) if hop else LayerStack()
        return (stack / layers.ServerTLSLayer(context) / layers.TCPLayer(context, ignore=True))[0]


class Http(layers.HttpLayer):
    def __init__(self, context: Context, mode: HTTPMode, ways: Layers) -> None:
        super().__init__(context, mode)
        self._ways = ways

    @override
    def make_stream(self, stream_id: int) -> layer.CommandGenerator[None]:
        self._forget_closed_connections()
        kind = _PacedStream if self.context.client.alpn == b"h2" else _Stream
        self.streams[stream_id] = stream = kind(self.context.fork(), stream_id, self._ways)
        yield from self.event_to_child(stream, events.Start())

    def _forget_closed_connections(self) -> None:
        """A gRPC channel may last for days, and mitmproxy searches all of them at each call."""
        if len(self.connections) > _CONNECTIONS_BEFORE_TIDYING + 2 * len(self.streams):
            in_use = {stream.context.server for stream in self.streams.values()}
            for closed in [each for each in self.connections if each.timestamp_end and each not in in_use]:
                del self.connections[closed]


class _Stream(http_layer.HttpStream):
    def __init__(self, context: Context, stream_id: int, ways: Layers) -> None:
        super().__init__(context, stream_id)
        self._is_grpc = False
        self._ways = ways

    @override
    def check_invalid(self, request: bool) -> layer.CommandGenerator[bool]:
        """The only place that sees a request as it came, before mitmproxy and the addons have changed it."""
        sent = self.flow.request
        if request and self.mode is HTTPMode.regular and not sent.authority:
            flows.mark(self.flow, FlowFlag.NOT_FOR_A_PROXY)
        self._is_grpc |= request and sent.is_http2 and says_grpc(flows.headers_of(sent))
        return super().check_invalid(request)

    @override
    def state_wait_for_request_headers(self, event: _events.RequestHeaders) -> layer.CommandGenerator[None]:
        yield from super().state_wait_for_request_headers(event)
        if flows.is_marked(self.flow, FlowFlag.ANSWER_AT_ONCE) and self.client_state == self.state_consume_request_body:
            yield from self.client_state(_events.RequestEndOfMessage(self.stream_id))
            self.client_state = self.state_errored  # which drops the rest

    @override
    def state_consume_request_body(self, event: events.Event) -> layer.CommandGenerator[None]:
        """The body of a request that has been refused already is not worth keeping."""
        if not (self.flow.response and isinstance(event, _events.RequestData)):
            yield from super().state_consume_request_body(event)
        if len(self.request_body_buf) > BODY_BYTES and _AWAITED.isdisjoint(self.flow.metadata):
            yield from self._stream_the_rest_of_the_request()

    def _stream_the_rest_of_the_request(self) -> layer.CommandGenerator[None]:
        """The addons are shown all that could be kept of it."""
        request, start = self.flow.request, _taken(self.request_body_buf)
        request.data.content = start
        yield _hooks.HttpRequestHook(self.flow)
        request.data.content, request.stream = None, True
        yield from self.start_request_stream()
        if self.client_state == self.state_stream_request_body:
            for piece in _pieces(start):
                yield from self.client_state(_events.RequestData(self.stream_id, piece))

    @override
    def state_consume_response_body(self, event: events.Event) -> layer.CommandGenerator[None]:
        yield from super().state_consume_response_body(event)
        if len(self.response_body_buf) > BODY_BYTES and flows.overflow(self.flow):
            yield from self.start_response_stream()
            for piece in _pieces(_taken(self.response_body_buf)):
                yield from self.server_state(_events.ResponseData(self.stream_id, piece))

    @override
    def handle_connect_regular(self) -> layer.CommandGenerator[None]:
        is_unopened = self._ways.unopened.covers(self.flow.request.host, self.flow.request.port)
        self.child_layer = self._ways.tunnel(self.context) if is_unopened else layer.NextLayer(self.context)
        yield from self.handle_connect_finish()  # type: ignore[no-untyped-call]

    @override
    def make_server_connection(self) -> layer.CommandGenerator[bool]:
        request, via = self.flow.request, None
        target = Origin(request.scheme, request.host, request.port)
        hop = None if flows.is_marked(self.flow, FlowFlag.DIRECT) else self._ways.chain.hop_to(target)
        if hop and (target.scheme == "https" or request.is_http2):
            via = _via(hop)
        elif hop:  # many proxies allow CONNECT only to port 443
            request.authority, target = target.authority, hop.origin
            if hop.authorization:
                request.headers["Proxy-Authorization"] = hop.authorization
        server, problem = yield _GetConnection(target[1:], target.scheme == "https", via)
        if problem:
            failure = _events.ResponseProtocolError(self.stream_id, problem, _events.ErrorCode.CONNECT_FAILED)
            yield from self.handle_protocol_error(failure)
        else:
            self.context.server = self.flow.server_conn = server
        return not problem

    @override
    def handle_protocol_error(self, event: Any) -> layer.CommandGenerator[None]:
        is_the_peers = isinstance(event, _events.ResponseProtocolError) and not self.flow.error
        if is_the_peers:
            flows.mark(self.flow, FlowFlag.BROKEN_BY_PEER)
        for command in super().handle_protocol_error(event):
            if is_the_peers and isinstance(command, SendHttp) and self._has_an_http2_client:
                yield from (SendHttp(each, command.connection) for each in self._breach(event, command.event))
            else:
                yield command

    @property
    def _has_an_http2_client(self) -> bool:
        return self.flow.request.is_http2 and not flows.is_marked(self.flow, FlowFlag.OURS)

    def _breach(self, met: _events.ResponseProtocolError, ours: Any) -> Iterator[Any]:
        """An HTTP/2 client is told what it would have made of the same failure by itself."""
        if error_text.is_stream_reset(met.message):
            yield met
        elif not self._is_grpc:
            yield ours
        elif self.server_state == self.state_stream_response_body:
            yield _events.ResponseTrailers(self.stream_id, http.Headers(_GRPC_UNAVAILABLE))
        else:
            fields = http.Headers([(b"content-type", b"application/grpc"), *_GRPC_UNAVAILABLE])
            head = http.Response(b"HTTP/2.0", 200, b"", fields, b"", None, time.time(), None)
            yield _events.ResponseHeaders(self.stream_id, head, end_stream=True)


class _PacedStream(_Stream):
    """For a client in HTTP/2."""

    @override
    def state_stream_response_body(self, event: events.Event) -> layer.CommandGenerator[None]:
        yield from super().state_stream_response_body(event)
        if self.context.server.alpn != b"h2" and backpressure.is_behind(self.context.client, self.stream_id):
            backpressure.hold_this_reader(self.stream_id)


class _GetConnection(GetHttpConnection):
    @override
    def connection_spec_matches(self, known: connection.Connection) -> bool:
        return super().connection_spec_matches(known) and known not in http2.leaving


class _HttpClient(http_layer.HttpClient):
    @override
    def _handle_event(self, event: events.Event) -> layer.CommandGenerator[None]:
        server = self.context.server
        if problem := (yield commands.OpenConnection(server)):
            yield http_layer.RegisterHttpConnection(server, problem)
            server.error = None  # or the peer would stay down for as long as the client's connection lasts
            return
        server.timestamp_tcp_setup = server.timestamp_tcp_setup or time.time()  # unset behind another proxy
        if self.context.client.alpn == b"h2" and not (server.tls or server.alpn):
            server.alpn = b"h2"
        yield from super()._handle_event(event)


def _taken(buffer: ReceiveBuffer) -> bytes:
    data = bytes(buffer)
    buffer.clear()
    return data


def _pieces(data: bytes) -> Iterator[bytes]:
    """Each layer below copies what it is given."""
    return (data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES))


def _via(hop: UpstreamProxy) -> Any:
    return hop.origin.scheme, hop.origin[1:]
