"""Calls a peer for a rewrite, which must be able to wait between events. Untouched calls go through mitmproxy."""

import ssl
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import cast

import httpx
from mitmproxy import http

from a2atap.model.beats import Beats, Head
from a2atap.model.traffic import Ended, Frame
from a2atap.model.urls import Origin


class Upstream:
    def __init__(self, tls: ssl.SSLContext) -> None:
        # A connection for each call: a rewrite leaves many of them half read.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        self._transport = httpx.AsyncHTTPTransport(verify=tls, limits=limits)

    async def call(self, origin: Origin, sent: http.Request, why_not: list[str]) -> Beats:
        """The frames are raw chunks. If the peer can't be reached, the reason is added to `why_not`."""
        request = httpx.Request(
            sent.method,
            str(origin),
            headers=list(sent.headers.fields),
            stream=httpx.ByteStream(sent.raw_content or b""),
            extensions={"target": sent.data.path},
        )
        try:
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                pairs = ((part.decode("utf-8", "surrogateescape") for part in pair) for pair in response.headers.raw)
                yield Head(response.status_code, tuple((name, value) for name, value in pairs))
                async for chunk in cast(AsyncIterator[bytes], response.stream):
                    yield Frame(time.time(), chunk)
        except httpx.ConnectError as error:
            why_not.append(str(error))
            yield Ended.UNREACHABLE
        except (httpx.TransportError, OSError):
            yield Ended.PEER_CLOSED
        else:
            yield Ended.OK
