"""Adds to mitmproxy's HTTP/2: graceful GOAWAY, lower-case trailers, a header size limit, and backpressure.

Load balancers send GOAWAY routinely, and without this patch it breaks every call in flight. A request whose headers are
too large gets a 431, where h2 would close the whole connection.
"""

from collections import Counter
from typing import Any, override
from weakref import WeakSet

import h2.events
from hyperframe.frame import GoAwayFrame
from mitmproxy import connection, ctx, http
from mitmproxy.proxy import commands, events, layer
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers import http as http_layer
from mitmproxy.proxy.layers.http import _base, _events, _http2

from a2atap.server.mitm.patches import backpressure
from a2atap.server.mitm.patches.http1 import HEADERS_TOO_LARGE
from a2atap.util.limits import REQUEST_HEADER_BYTES

_GOAWAY_REASON = "the peer took no more calls"
_POLL_SECONDS = 0.02
_DECODED_HEADER_BYTES = 16 * REQUEST_HEADER_BYTES
"""Headers must be decoded even to refuse them, since compression spans the connection. Past this, h2 closes it."""
_WINDOW_BYTES = 4 * 2**20
"""How far a peer's stream may run ahead of its client."""

draining: WeakSet[connection.Connection] = WeakSet()
"""The connections to peers that have sent GOAWAY, and so accept no new calls."""


class _Goaway(h2.events.Event):
    def __init__(self, last_stream: int) -> None:
        self.last_stream = last_stream


class _GracefulGoaway(_http2.Http2Connection):
    """Mixin that lets open streams finish after a GOAWAY with no error code. It also lower-cases trailer names."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)  # type: ignore[call-arg]
        handlers: dict[Any, Any] = self.h2_conn._frame_dispatch_table
        close = handlers[GoAwayFrame]
        handlers[GoAwayFrame] = lambda frame: (
            close(frame) if frame.error_code else ([], [_Goaway(frame.last_stream_id)])
        )

    @override
    def _handle_event(self, event: events.Event) -> layer.CommandGenerator[None]:
        if isinstance(event, _events.RequestTrailers | _events.ResponseTrailers):
            event.trailers = http.Headers([(name.lower(), value) for name, value in event.trailers.fields])
        return super()._handle_event(event)


class _Http2Server(_GracefulGoaway, _http2.Http2Server):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.h2_conn.local_settings.max_header_list_size = REQUEST_HEADER_BYTES
        self.h2_conn.local_settings.acknowledge()  # or h2 sends the old value
        self.h2_conn.decoder.max_header_list_size = _DECODED_HEADER_BYTES
        # A call that the tap makes itself has no handler here.
        if handler := ctx.master.addons.get("proxyserver").connections.get(context.client.id):
            backpressure.clients[context.client] = self.h2_conn
            backpressure.enable_pausing(handler)

    @override
    def handle_h2_event(self, event: h2.events.Event) -> layer.CommandGenerator[bool]:
        """Refuses oversized headers. Ignores a client's GOAWAY, since the client closes the connection itself."""
        if isinstance(event, h2.events.RequestReceived) and _has_too_large_headers(event):
            self._refuse(event.stream_id)
            return False
        return not isinstance(event, _Goaway) and (yield from super().handle_h2_event(event))

    def _refuse(self, stream: int) -> None:
        if self.is_open_for_us(stream):
            self.h2_conn.send_headers(stream, [(b":status", b"431"), (b"content-type", b"text/plain; charset=utf-8")])
            self.h2_conn.send_data(stream, HEADERS_TOO_LARGE.encode(), end_stream=True)


class _Http2Client(_GracefulGoaway, _http2.Http2Client):
    """Withholds a stream's window updates while its client is behind. The connection's other streams carry on."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._unacknowledged: Counter[int] = Counter()
        self._has_wakeup = False
        if context.client in backpressure.clients:
            self.h2_conn.local_settings.initial_window_size = _WINDOW_BYTES
            self.h2_conn.local_settings.acknowledge()  # or h2 sends the old value
            self._acknowledge = self.h2_conn.acknowledge_received_data
            vars(self.h2_conn).update(acknowledge_received_data=self._acknowledge_or_defer)

    @override
    def _handle_event(self, event: events.Event) -> layer.CommandGenerator[None]:
        if isinstance(event, events.Wakeup):  # only ever ours, since the tap sends no pings
            self._has_wakeup = False
            deferred, self._unacknowledged = self._unacknowledged, Counter()
            for stream, size in deferred.items():
                self._acknowledge_or_defer(size, stream)
            yield commands.SendData(self.conn, self.h2_conn.data_to_send())
        else:
            yield from super()._handle_event(event)
        if self._unacknowledged and not self._has_wakeup:
            self._has_wakeup = True
            yield commands.RequestWakeup(_POLL_SECONDS)

    def _acknowledge_or_defer(self, size: int, stream: int) -> None:
        if stream in self.streams and backpressure.is_behind(self.context.client, self.their_stream_id[stream]):
            self._unacknowledged[stream] += size
        else:
            self._acknowledge(size, stream)

    @override
    def handle_h2_event(self, event: h2.events.Event) -> layer.CommandGenerator[bool]:
        if isinstance(event, _Goaway):
            draining.add(self.conn)
            for refused in [stream for stream in self.streams if stream > event.last_stream]:
                del self.streams[refused]
                error = _events.ResponseProtocolError(refused, _GOAWAY_REASON, _events.ErrorCode.GENERIC_SERVER_ERROR)
                yield _base.ReceiveHttp(error)
        elif (yield from super().handle_h2_event(event)):
            return True
        if self.conn in draining and not (self.streams or self.stream_queue):
            yield from self.close_connection(_GOAWAY_REASON)
            return True
        return False


def _has_too_large_headers(request: h2.events.RequestReceived) -> bool:
    return sum(len(name) + len(value) for name, value in request.headers) > REQUEST_HEADER_BYTES


def install() -> None:
    vars(http_layer).update(Http2Server=_Http2Server, Http2Client=_Http2Client)
