"""Makes a peer wait for an HTTP/2 client that reads slowly.

mitmproxy waits for a full socket, but keeps without limit whatever does not fit a stream's flow-control window.
It leans on mitmproxy's internals, so tests pin it.
"""

import asyncio
from weakref import WeakKeyDictionary

from mitmproxy import connection
from mitmproxy.proxy.layers.http._http_h2 import BufferedH2Connection
from mitmproxy.proxy.server import ConnectionHandler

clients: WeakKeyDictionary[connection.Client, BufferedH2Connection] = WeakKeyDictionary()
"""Those that speak HTTP/2."""

_held: WeakKeyDictionary[object, int] = WeakKeyDictionary()


def is_behind(client: connection.Client, stream: int) -> bool:
    return client.connected and (line := clients.get(client)) is not None and bool(line.stream_buffers.get(stream))


def hold_this_reader(stream: int) -> None:
    """For a peer in HTTP/1, whose connection serves one stream, and is read by the task that is running."""
    _held[asyncio.current_task()] = stream


def let_readers_be_held(handler: ConnectionHandler) -> None:
    drain, news = handler.drain_writers, asyncio.Event()

    async def drain_writers() -> None:
        """It follows each read, and so also each word from the client that it has room, or has left a stream."""
        news.set()
        await drain()  # type: ignore[no-untyped-call]
        if stream := _held.pop(asyncio.current_task(), None):
            while is_behind(handler.client, stream):
                news.clear()
                await news.wait()

    vars(handler).update(drain_writers=drain_writers)
