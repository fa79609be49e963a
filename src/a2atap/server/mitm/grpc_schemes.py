"""A card gives a gRPC address as host:port, and doesn't say whether it has TLS. This addon finds out."""

import asyncio
from collections.abc import Container
from contextlib import closing, suppress

from mitmproxy import http

from a2atap.server.mitm.listeners import Listener, Listeners
from a2atap.server.mitm.patches.layers import H2_PREFACE
from a2atap.server.upstream_proxy import UpstreamProxies
from a2atap.util.urls import GRPC, Origin

_SETTINGS = b"\0\0\0\x04\0\0\0\0\0"
_PROBE_SECONDS = 3


class GrpcSchemes:
    def __init__(self, listeners: Listeners, chain: UpstreamProxies, offline: Container[str]) -> None:
        """`offline` are the peers that must not be called."""
        self._listeners, self._chain, self._offline = listeners, chain, offline
        self._known: dict[Origin, str] = {}

    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        listener = self._listeners.at_port(flow.client_conn.sockname[1])
        if listener and listener.origin.scheme == GRPC and listener.remote.name not in self._offline:
            # What a client sends under TLS is never passed on in the clear.
            needs_tls = flow.client_conn.tls or listener.origin.port == 443
            flow.request.scheme = "https" if needs_tls else await self._scheme(listener)

    async def _scheme(self, listener: Listener) -> str:
        origin = listener.origin
        is_chained = any(self._chain.hop_to(origin._replace(scheme=scheme)) for scheme in ("http", "https"))
        if origin not in self._known and not is_chained:
            with suppress(OSError):
                self._known[origin] = "http" if await _speaks_cleartext(origin) else "https"
        return self._known.get(origin, listener.remote.origin.scheme)


async def _speaks_cleartext(origin: Origin) -> bool:
    """Raises OSError if that can't be told now."""
    async with asyncio.timeout(_PROBE_SECONDS):
        reader, writer = await asyncio.open_connection(origin.host, origin.port)
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            writer.write(H2_PREFACE + _SETTINGS)
            return (await reader.readexactly(len(_SETTINGS)))[3:5] == _SETTINGS[3:5]
    return False
