"""Protects peers from DNS rebinding.

A web page can point its own host name at 127.0.0.1 and then call a local port as its own origin. Servers defend
themselves by checking `Host`. A listener replaces that header, so it has to make the check for them.
"""

import ipaddress
from collections.abc import Callable, Collection

from a2atap.http.headers import has_header
from a2atap.http.raw_request import RawRequest
from a2atap.model.traffic import header
from a2atap.pipeline.context import Connection
from a2atap.util.urls import Origin, is_loopback


class BrowserHostCheck:
    """Checks `Host` on listeners. The forward proxy needs no check, since it leaves `Host` for the peer to see."""

    def __init__(self, allowed: Collection[str], flag: str, warn: Callable[[str], None]) -> None:
        """`flag` is what the user types in front of a name to allow it."""
        self._allowed, self._flag, self._warn = allowed, flag, warn
        self._has_warned = False

    def reason_to_refuse(self, request: RawRequest, connection: Connection) -> str | None:
        if not (_is_from_a_browser(request) and request.host and is_loopback(connection.local[0])):
            return None
        origin = Origin.of(f"http://{request.host}")
        host = origin and origin.host.removesuffix(".")
        if host and not may_be_rebound(host, self._allowed):
            return None
        reason = (
            f"refused a browser's request for {host or 'an invalid host name'}, which may be DNS rebinding. "
            f"If the name is yours, allow it with {self._flag}{host or 'NAME'}."
        )
        if not self._has_warned:  # a page can make up any number of names
            self._has_warned = True
            self._warn(reason)
        return reason


def may_be_rebound(host: str, allowed: Collection[str]) -> bool:
    """Whether somebody else could point this host name at our address."""
    return not (host in allowed or is_loopback(host) or _is_ip_address(host))


def _is_from_a_browser(request: RawRequest) -> bool:
    """Also goes by `User-Agent`, because a page's GET to its own origin has no `Origin` header."""
    return has_header(request.headers, "origin") or header(request.headers, "user-agent").startswith("Mozilla/")


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
