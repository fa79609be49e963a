"""Teaches mitmproxy's HTTP/2 that a graceful GOAWAY lets open streams finish, and that trailers are in lower case.

Load balancers send GOAWAY routinely, and without this it breaks every call in flight.
It leans on the internals of mitmproxy and h2, so tests pin both.
"""

from typing import Any
from weakref import WeakSet

import h2.events
from hyperframe.frame import GoAwayFrame
from mitmproxy import connection, http
from mitmproxy.proxy import events, layer
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers import http as http_layer
from mitmproxy.proxy.layers.http import _base, _events, _http2

_NO_MORE = "the peer took no more calls"

leaving: WeakSet[connection.Connection] = WeakSet()
"""The connections that take no new calls."""


class _Leaving(h2.events.Event):
    def __init__(self, last_stream: int) -> None:
        self.last_stream = last_stream


class _Patient(_http2.Http2Connection):
    def __init__(self, context: Context) -> None:
        super().__init__(context)  # type: ignore[call-arg]
        handlers: dict[Any, Any] = self.h2_conn._frame_dispatch_table
        close = handlers[GoAwayFrame]
        handlers[GoAwayFrame] = lambda frame: (
            close(frame) if frame.error_code else ([], [_Leaving(frame.last_stream_id)])
        )

    def _handle_event(self, event: events.Event) -> layer.CommandGenerator[None]:
        if isinstance(event, _events.RequestTrailers | _events.ResponseTrailers):
            event.trailers = http.Headers([(name.lower(), value) for name, value in event.trailers.fields])
        return super()._handle_event(event)


class _FromClient(_Patient, _http2.Http2Server):
    def handle_h2_event(self, event: h2.events.Event) -> layer.CommandGenerator[bool]:
        """A client that is leaving closes the connection itself."""
        return not isinstance(event, _Leaving) and (yield from super().handle_h2_event(event))


class _ToPeer(_Patient, _http2.Http2Client):
    def handle_h2_event(self, event: h2.events.Event) -> layer.CommandGenerator[bool]:
        if isinstance(event, _Leaving):
            leaving.add(self.conn)
            for refused in [stream for stream in self.streams if stream > event.last_stream]:
                del self.streams[refused]
                error = _events.ResponseProtocolError(refused, _NO_MORE, _events.ErrorCode.GENERIC_SERVER_ERROR)
                yield _base.ReceiveHttp(error)
        elif (yield from super().handle_h2_event(event)):
            return True
        if self.conn in leaving and not (self.streams or self.stream_queue):
            yield from self.close_connection(_NO_MORE)
            return True
        return False


def install() -> None:
    vars(http_layer).update(Http2Server=_FromClient, Http2Client=_ToPeer)
