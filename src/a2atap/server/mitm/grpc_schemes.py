"""Finds out whether a peer's gRPC port uses TLS. A card gives only host:port, so the tap probes it."""

import asyncio
from collections.abc import Container
from contextlib import closing, suppress

from mitmproxy import http

from a2atap.pipeline.listeners import Listener
from a2atap.server.listeners import Listeners
from a2atap.server.mitm.patches.layers import H2_PREFACE
from a2atap.server.upstream_proxy import UpstreamProxies
from a2atap.util.urls import GRPC, Origin

_SETTINGS = b"\0\0\0\x04\0\0\0\0\0"
_PROBE_SECONDS = 3


class GrpcSchemes:
    def __init__(self, listeners: Listeners, proxies: UpstreamProxies, offline: Container[str]) -> None:
        """`offline` names the peers that are replayed, and so must not be probed."""
        self._listeners, self._proxies, self._offline = listeners, proxies, offline
        self._known: dict[Origin, str] = {}

    async def requestheaders(self, flow: http.HTTPFlow) -> None:
        listener = self._listeners.at_port(flow.client_conn.sockname[1])
        if listener and listener.origin.scheme == GRPC and listener.peer.name not in self._offline:
            # What a client sends under TLS is never passed on in the clear.
            needs_tls = flow.client_conn.tls or listener.origin.port == 443
            flow.request.scheme = "https" if needs_tls else await self._scheme(listener)

    async def _scheme(self, listener: Listener) -> str:
        origin = listener.origin
        is_proxied = any(self._proxies.proxy_for(origin._replace(scheme=scheme)) for scheme in ("http", "https"))
        if origin not in self._known and not is_proxied:
            with suppress(OSError):
                self._known[origin] = "http" if await _speaks_cleartext(origin) else "https"
        return self._known.get(origin, listener.peer.origin.scheme)


async def _speaks_cleartext(origin: Origin) -> bool:
    """Whether the port answers an HTTP/2 preface sent without TLS. Raises OSError if it can't be reached."""
    async with asyncio.timeout(_PROBE_SECONDS):
        reader, writer = await asyncio.open_connection(origin.host, origin.port)
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            writer.write(H2_PREFACE + _SETTINGS)
            return (await reader.readexactly(len(_SETTINGS)))[3:5] == _SETTINGS[3:5]
    return False
