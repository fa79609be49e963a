"""Sees each request that an HTTP client of this process is about to send, and where it will connect for it.

A client that was made before the proxy variables were set, or that ignores them, goes around the tap. Only its own
process can notice that. The hooks are in the libraries under httpx, requests, urllib, boto3 and aiohttp.
"""

import http.client
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import pytest

from a2atap.http.headers import decode_fields
from a2atap.model.traffic import Request
from a2atap.util.urls import Origin, host_port


class OutgoingRequest(NamedTuple):
    request: Request
    """It has no body, and may lack its headers."""
    first_hop: str
    """The URL of the client's proxy or, if it has none, of the server."""


type _Describe = Callable[..., OutgoingRequest | None]


def watch_clients(patch: pytest.MonkeyPatch, on_request: Callable[[Request, Origin, Origin], None]) -> None:
    """Calls `on_request(request, server, first hop)` until `patch` is undone. It may raise, to stop the request."""

    def hook(owner: type, method: str, describe: _Describe) -> None:
        original = getattr(owner, method)

        @wraps(original)
        def watched(*args: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            if outgoing := describe(*args, **keywords):
                server, first_hop = Origin.of(outgoing.request.url), Origin.of(outgoing.first_hop)
                if server and first_hop:
                    on_request(outgoing.request, server, first_hop)
            return original(*args, **keywords)

        patch.setattr(owner, method, watched)

    hook(http.client.HTTPConnection, "putrequest", _of_http_client)
    for library in map(import_module, filter(find_spec, ("httpcore", "httpcore2"))):
        hook(library.ConnectionPool, "handle_request", _of_httpcore)
        hook(library.AsyncConnectionPool, "handle_async_request", _of_httpcore)
    if aiohttp := sys.modules.get("aiohttp"):  # not imported here, since that fixes the roots that it trusts
        hook(aiohttp.TCPConnector, "connect", _of_aiohttp)


def _of_http_client(connection: Any, method: str, url: str, *_: Any, **__: Any) -> OutgoingRequest | None:
    if "unix" in type(connection).__name__.lower():  # as Docker's client has; a proxy can't stand in for its socket
        return None
    scheme = "https" if connection.default_port == http.client.HTTPS_PORT else "http"
    server = first_hop = f"{scheme}://{host_port(connection.host, connection.port or connection.default_port)}"
    if connection._tunnel_host:
        first_hop = first_hop.replace("https:", "http:", 1)  # the TLS is inside the tunnel
        server = f"{scheme}://{host_port(connection._tunnel_host.strip('[]'), connection._tunnel_port)}"
    return OutgoingRequest(Request(method, url if Origin.of(url) else server + url), first_hop)


def _of_httpcore(pool: Any, request: Any) -> OutgoingRequest | None:
    if pool._uds:
        return None
    proxy = getattr(pool, "_proxy_url", None) or getattr(getattr(pool, "_proxy", None), "url", None)
    url, first_hop = (bytes(each).decode("latin-1") for each in (request.url, proxy or request.url))
    return OutgoingRequest(Request(request.method.decode(), url, decode_fields(request.headers)), first_hop)


def _of_aiohttp(_: Any, req: Any, *__: Any, **___: Any) -> OutgoingRequest:
    return OutgoingRequest(Request(req.method, str(req.url), tuple(req.headers.items())), str(req.proxy or req.url))
