"""Backpressure for HTTP/2 clients: a peer has to wait while its client reads slowly.

mitmproxy waits when a socket is full, but buffers without limit whatever doesn't fit a stream's flow-control window.
This module pauses HTTP/1 peers. `http2` pauses HTTP/2 peers, by withholding window updates.
"""

import asyncio
from weakref import WeakKeyDictionary

from mitmproxy import connection
from mitmproxy.proxy.layers.http._http_h2 import BufferedH2Connection
from mitmproxy.proxy.server import ConnectionHandler

clients: WeakKeyDictionary[connection.Client, BufferedH2Connection] = WeakKeyDictionary()
"""The h2 state of each client that speaks HTTP/2."""

_paused: WeakKeyDictionary[object, int] = WeakKeyDictionary()


def is_behind(client: connection.Client, stream: int) -> bool:
    """Whether data for this stream is queued until the client opens its flow-control window."""
    return (
        client.connected and (h2_state := clients.get(client)) is not None and bool(h2_state.stream_buffers.get(stream))
    )


def pause_current_reader(stream: int) -> None:
    """Stops the current task from reading its HTTP/1 peer until the client has caught up on `stream`."""
    _paused[asyncio.current_task()] = stream


def enable_pausing(handler: ConnectionHandler) -> None:
    """Wraps the handler's `drain_writers` so that `pause_current_reader` takes effect."""
    drain, activity = handler.drain_writers, asyncio.Event()

    async def drain_writers() -> None:
        """mitmproxy calls this after each read, including a client's window update or stream reset."""
        activity.set()
        await drain()  # type: ignore[no-untyped-call]
        if stream := _paused.pop(asyncio.current_task(), None):
            while is_behind(handler.client, stream):
                activity.clear()
                await activity.wait()

    vars(handler).update(drain_writers=drain_writers)
