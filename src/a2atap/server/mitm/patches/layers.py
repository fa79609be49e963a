"""Chooses the protocol layers for each connection, and how connections to peers are opened.

This replaces mitmproxy's NextLayer addon, to add cleartext HTTP/2 and a choice of upstream proxy per destination. It
also extends mitmproxy's HTTP streams to cap buffered bodies and to report a peer's failure faithfully.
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
_INCOMPLETE_START = re.compile(rb"[A-Z]{0,20} ?|\x16.?", re.DOTALL)
_GRPC_UNAVAILABLE = ((b"grpc-status", b"14"), (b"grpc-message", b"The connection to the peer was lost."))
_PRUNE_THRESHOLD = 64
_CONNECTIONS_PER_CLIENT = 10_000
_PIECE_BYTES = 2**20
_NEVER_STREAMED = frozenset((FlowFlag.OURS, FlowFlag.NEEDED_WHOLE))


class LayerChooser:
    """The addon that picks each connection's layers. `ignore_hosts` are tunnelled without being decrypted."""

    name = "layers"  # for `addons.get`

    def __init__(self, proxies: UpstreamProxies, ignore_hosts: HostList) -> None:
        self.proxies, self.ignore_hosts = proxies, ignore_hosts
        self.may_tunnel = True
        """False under --offline, where nothing may leave that the tap hasn't read."""
        vars(http_layer).update(HttpClient=_HttpClient)

    def client_connected(self, client: connection.Client) -> None:
        """Lifts mitmproxy's limit of five connections per peer: an HTTP/2 client needs one per HTTP/1 call."""
        handler = ctx.master.addons.get("proxyserver").connections[client.id]
        handler.max_conns.default_factory = partial(asyncio.Semaphore, _CONNECTIONS_PER_CLIENT)

    def next_layer(self, choice: layer.NextLayer) -> None:
        choice.layer = self._choose(choice.context, choice.data_client())

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        for proxy in self.proxies.by_scheme.values():
            if proxy.authorization and proxy.origin[1:] == flow.server_conn.address:
                flow.request.headers["Proxy-Authorization"] = proxy.authorization

    def tunnel(self, context: Context) -> layer.Layer:
        """Returns layers that pass bytes through unread, by way of the upstream proxy if there is one."""
        assert context.server.address
        if not self.may_tunnel:
            context.server.error = "--offline opens no tunnel"
        elif proxy := self.proxies.proxy_for(Origin("https", *context.server.address)):
            context.server.via = _via(proxy)
            return (HttpUpstreamProxy.make(context, send_connect=True) / layers.TCPLayer(context, ignore=True))[0]
        return layers.TCPLayer(context, ignore=True)

    def _choose(self, context: Context, data: bytes) -> layer.Layer | None:
        """Returns the next layer, or None until enough bytes have arrived to tell the protocol."""
        client, mode = context.client, context.client.proxy_mode
        if isinstance(context.layers[-1], layers.modes.HttpProxy):
            return TapHttpLayer(context, HTTPMode.regular, self)
        if _INCOMPLETE_START.fullmatch(data) or (len(data) < len(H2_PREFACE) and H2_PREFACE.startswith(data)):
            return None
        if starts_like_tls_record(data) and not client.tls:
            return layers.ClientTLSLayer(context)
        if data.startswith(H2_PREFACE):
            client.alpn = b"h2"
        if isinstance(mode, ReverseMode):
            context.server.tls, context.server.sni = mode.scheme == "https", mode.address[0]
        elif _REQUEST_LINE.match(data):
            context.server.tls = client.tls
        elif client.tls and self.may_tunnel:
            return self._decrypted_tunnel(context)
        else:
            return self.tunnel(context)
        return TapHttpLayer(context, HTTPMode.transparent, self)

    def _decrypted_tunnel(self, context: Context) -> layer.Layer:
        """Returns a tunnel for a decrypted TLS connection that turns out not to carry HTTP."""
        assert context.server.address
        proxy = self.proxies.proxy_for(Origin("https", *context.server.address))
        context.server.via = proxy and _via(proxy)
        stack = HttpUpstreamProxy.make(context, send_connect=True) if proxy else LayerStack()
        return (stack / layers.ServerTLSLayer(context) / layers.TCPLayer(context, ignore=True))[0]


class TapHttpLayer(layers.HttpLayer):
    def __init__(self, context: Context, mode: HTTPMode, chooser: LayerChooser) -> None:
        super().__init__(context, mode)
        self._chooser = chooser

    @override
    def make_stream(self, stream_id: int) -> layer.CommandGenerator[None]:
        self._forget_closed_connections()
        stream_class = _BackpressureStream if self.context.client.alpn == b"h2" else _Stream
        self.streams[stream_id] = stream = stream_class(self.context.fork(), stream_id, self._chooser)
        yield from self.event_to_child(stream, events.Start())

    @override
    def event_to_child(self, child: layer.Layer, event: events.Event) -> layer.CommandGenerator[None]:
        if isinstance(event, _events.RequestProtocolError) and (flow := getattr(child, "flow", None)):
            flows.depart(flow)
        return super().event_to_child(child, event)

    def _forget_closed_connections(self) -> None:
        """Drops closed connections: mitmproxy searches them all on each call, and a gRPC channel may last for days."""
        if len(self.connections) > _PRUNE_THRESHOLD + 2 * len(self.streams):
            in_use = {stream.context.server for stream in self.streams.values()}
            for closed in [each for each in self.connections if each.timestamp_end and each not in in_use]:
                del self.connections[closed]


class _Stream(http_layer.HttpStream):
    def __init__(self, context: Context, stream_id: int, chooser: LayerChooser) -> None:
        super().__init__(context, stream_id)
        self._is_grpc = False
        self._chooser = chooser

    @override
    def check_invalid(self, request: bool) -> layer.CommandGenerator[bool]:
        """Notes facts about the request as it arrived. No later step sees it before mitmproxy has changed it."""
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
        """Discards the body of a request that is already refused, and streams one that outgrows the limit."""
        if not (self.flow.response and isinstance(event, _events.RequestData)):
            yield from super().state_consume_request_body(event)
        if len(self.request_body_buf) > BODY_BYTES and _NEVER_STREAMED.isdisjoint(self.flow.metadata):
            yield from self._stream_the_rest_of_the_request()

    def _stream_the_rest_of_the_request(self) -> layer.CommandGenerator[None]:
        """Runs the `request` hook on the part that is buffered, then forwards that part and streams the rest."""
        request, start = self.flow.request, _drain(self.request_body_buf)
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
            for piece in _pieces(_drain(self.response_body_buf)):
                yield from self.server_state(_events.ResponseData(self.stream_id, piece))

    @override
    def handle_connect_regular(self) -> layer.CommandGenerator[None]:
        is_ignored = self._chooser.ignore_hosts.covers(self.flow.request.host, self.flow.request.port)
        self.child_layer = self._chooser.tunnel(self.context) if is_ignored else layer.NextLayer(self.context)
        yield from self.handle_connect_finish()  # type: ignore[no-untyped-call]

    @override
    def make_server_connection(self) -> layer.CommandGenerator[bool]:
        request, via = self.flow.request, None
        target = Origin(request.scheme, request.host, request.port)
        proxy = None if flows.is_marked(self.flow, FlowFlag.DIRECT) else self._chooser.proxies.proxy_for(target)
        if proxy and (target.scheme == "https" or request.is_http2):
            via = _via(proxy)
        elif proxy:  # many proxies allow CONNECT only to port 443
            request.authority, target = target.authority, proxy.origin
            if proxy.authorization:
                request.headers["Proxy-Authorization"] = proxy.authorization
        server, problem = yield _GetConnection(target[1:], target.scheme == "https", via)
        if problem:
            failure = _events.ResponseProtocolError(self.stream_id, problem, _events.ErrorCode.CONNECT_FAILED)
            yield from self.handle_protocol_error(failure)
        else:
            self.context.server = self.flow.server_conn = server
        return not problem

    @override
    def handle_protocol_error(self, event: Any) -> layer.CommandGenerator[None]:
        is_peer_error = isinstance(event, _events.ResponseProtocolError) and not self.flow.error
        if is_peer_error:
            flows.mark(self.flow, FlowFlag.BROKEN_BY_PEER)
        for command in super().handle_protocol_error(event):
            if is_peer_error and isinstance(command, SendHttp) and self._has_an_http2_client:
                yield from (SendHttp(each, command.connection) for each in self._translate_error(event, command.event))
            else:
                yield command

    @property
    def _has_an_http2_client(self) -> bool:
        return self.flow.request.is_http2 and not flows.is_marked(self.flow, FlowFlag.OURS)

    def _translate_error(self, error: _events.ResponseProtocolError, default: Any) -> Iterator[Any]:
        """Yields the events that show an HTTP/2 client a peer's failure as it would have seen it without the tap."""
        if error_text.is_stream_reset(error.message):
            yield error
        elif not self._is_grpc:
            yield default
        elif self.server_state == self.state_stream_response_body:
            yield _events.ResponseTrailers(self.stream_id, http.Headers(_GRPC_UNAVAILABLE))
        else:
            fields = http.Headers([(b"content-type", b"application/grpc"), *_GRPC_UNAVAILABLE])
            head = http.Response(b"HTTP/2.0", 200, b"", fields, b"", None, time.time(), None)
            yield _events.ResponseHeaders(self.stream_id, head, end_stream=True)


class _BackpressureStream(_Stream):
    """A stream of an HTTP/2 client, which pauses an HTTP/1 peer while the client is behind."""

    @override
    def state_stream_response_body(self, event: events.Event) -> layer.CommandGenerator[None]:
        yield from super().state_stream_response_body(event)
        if self.context.server.alpn != b"h2" and backpressure.is_behind(self.context.client, self.stream_id):
            backpressure.pause_current_reader(self.stream_id)


class _GetConnection(GetHttpConnection):
    """Asks for a connection to a peer, and never reuses one that has had a GOAWAY."""

    @override
    def connection_spec_matches(self, known: connection.Connection) -> bool:
        return super().connection_spec_matches(known) and known not in http2.draining


class _HttpClient(http_layer.HttpClient):
    """Opens a connection to a peer. It forgets a failed attempt, and adds cleartext HTTP/2."""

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


def _drain(buffer: ReceiveBuffer) -> bytes:
    data = bytes(buffer)
    buffer.clear()
    return data


def _pieces(data: bytes) -> Iterator[bytes]:
    """Splits a large body, because each layer below copies what it is given."""
    return (data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES))


def _via(proxy: UpstreamProxy) -> Any:
    return proxy.origin.scheme, proxy.origin[1:]
