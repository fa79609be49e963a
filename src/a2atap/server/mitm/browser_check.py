"""Protects peers from DNS rebinding.

A web page can point its own host name at 127.0.0.1 and then call a local port as its own origin. Servers defend
themselves by checking `Host`. A listener replaces that header, so it has to make the check for them.
"""

import ipaddress
from collections.abc import Callable, Collection

from mitmproxy import http

from a2atap.server.mitm import flows, responses
from a2atap.server.mitm.listeners import Listeners
from a2atap.util.urls import Origin, is_loopback


class BrowserHostCheck:
    """Checks `Host` on listeners. The forward proxy needs no check, since it leaves `Host` for the peer to see."""

    def __init__(self, listeners: Listeners, allowed: Collection[str], warn: Callable[[str], None], flag: str) -> None:
        """`flag` is what the user types in front of a name to allow it."""
        self._listeners, self._allowed, self._warn, self._flag = listeners, allowed, warn, flag
        self._has_warned = False

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request, listener = flow.request, self._listeners.at_port(flow.client_conn.sockname[1])
        if not (listener and _is_from_a_browser(request)) or flows.is_marked(flow, flows.FlowFlag.OURS):
            return
        if not (is_loopback(flow.client_conn.sockname[0]) and request.host_header):
            return
        origin = Origin.of(f"http://{request.host_header}")
        host = origin and origin.host.removesuffix(".")
        if host and (host in self._allowed or is_loopback(host) or _is_ip_address(host)):
            return
        reason = (
            f"refused a browser's request for {host or 'an invalid host name'}, which may be DNS rebinding. "
            f"If the name is yours, allow it with {self._flag}{host or 'NAME'}."
        )
        responses.reject(flow, 403, reason)
        if not self._has_warned:  # a page can make up any number of names
            self._has_warned = True
            self._warn(reason)


def _is_from_a_browser(request: http.Request) -> bool:
    """Also goes by `User-Agent`, because a page's GET to its own origin has no `Origin` header."""
    return "origin" in request.headers or request.headers.get("user-agent", "").startswith("Mozilla/")


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
