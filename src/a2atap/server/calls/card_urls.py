"""Rewrites the URLs in agent cards and redirects, so that clients which follow them stay on the tap."""

import re
from collections.abc import Callable
from functools import partial

from mitmproxy import http

from a2atap.http.headers import CONDITIONS, DIGESTS, VALIDATORS
from a2atap.protocol.cards.fields import interfaces
from a2atap.protocol.decode.replies import result_in
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.grpc.framing import with_urls
from a2atap.protocol.grpc.protos import Codec
from a2atap.server.mitm import flows
from a2atap.server.mitm.listeners import Listener, Listeners
from a2atap.util import jsontext
from a2atap.util.errors import Unavailable
from a2atap.util.urls import Origin, host_port, split_login, target_of
from a2atap.util.values import Json, list_at

# These describe the peer's bytes, or would let a cache keep ports that the next run won't have.
_OUTDATED = ("content-encoding", *DIGESTS, *VALIDATORS, "expires", "age")


def remove_conditional_headers(request: http.Request) -> None:
    """Removes conditional headers. A 304 would leave the client with a cached card whose URLs aren't this run's."""
    for name in CONDITIONS:
        request.headers.pop(name, None)


class CardUrlRewriter:
    def __init__(self, listeners: Listeners, warn_once: Callable[[str], None]) -> None:
        self._listeners = listeners
        self._warn_once = warn_once

    async def redirect(self, response: http.Response, via: Listener, tap: Origin, *, may_listen: bool) -> None:
        """Points a redirect at the tap. `tap` is the address by which the client reached the listener `via`."""
        location = response.headers["location"]
        absolute = f"{via.origin.scheme}:{location}" if location.startswith("//") else location
        if (routed := await self._route(absolute, via, tap, may_listen=may_listen)) != absolute:
            response.headers["location"] = routed

    async def card(
        self, response: http.Response, a2a_request: A2ARequest, text: str, document: Json, via: Listener, tap: Origin
    ) -> None:
        """Points a card's interfaces at the tap. `document` holds the card, and was parsed from `text`."""
        card, moved = result_in(a2a_request, document), {}
        for interface in interfaces(card):
            route = self._route_grpc if interface.is_grpc else partial(self._route, may_listen=True)
            if (routed := await route(interface.url, via, tap)) != interface.url:
                interface.holder["url"] = moved[interface.url] = routed
        if not moved:
            return
        if list_at(card, "signatures"):
            self._warn_once(
                f"{via.peer.name}'s card is signed, and pointing its URLs at the tap breaks the signature. "
                "The original is in the recording. If your client verifies cards, record without --forward, "
                "or use --keep-card."
            )
        if a2a_request.grpc:
            codec, body = Codec(a2a_request.grpc, is_request=False), response.raw_content or b""
            response.raw_content = with_urls(codec, flows.headers_of(response), body, lambda url: moved.get(url, url))
            return
        for name in _OUTDATED:
            response.headers.pop(name, None)
        response.headers["cache-control"] = "no-store"
        response.content = jsontext.splice(text, document).encode("utf-8", "surrogateescape")

    async def _route(self, url: str, via: Listener, tap: Origin, *, may_listen: bool) -> str:
        origin = Origin.of(url)
        if origin is None or origin == tap:
            return url
        listener = await self._listener(via.peer.origin if origin.is_wildcard else origin, via, may_listen=may_listen)
        if listener is None:
            return url
        if listener is not via:
            tap = Origin("http", tap.host, listener.address.port)
        return f"{tap.scheme}://{split_login(url)[0]}{tap.authority}{target_of(url)}"

    async def _route_grpc(self, target: str, via: Listener, tap: Origin) -> str:
        origin, peer = Origin.of_grpc(target), via.peer
        if origin is None or not self._listeners.takes_grpc:
            self._warn_once(f"can't proxy the gRPC address in {peer.name}'s card, so that traffic is not recorded.")
            return target
        origin = origin._replace(host=peer.origin.host) if origin.is_wildcard else origin
        shared = (known for known in peer.listeners if known[1:] == origin[1:])  # one port may serve every binding
        if (listener := await self._listener(next(shared, origin), via, may_listen=True)) is None:
            return target
        scheme = ""
        if named := re.match("(http|grpc)s?://", target):
            scheme = f"{named[1]}s://" if listener is via and tap.scheme == "https" else f"{named[1]}://"
        return scheme + host_port(tap.host, tap.port if listener is via else listener.address.port)

    async def _listener(self, origin: Origin, via: Listener, *, may_listen: bool) -> Listener | None:
        peer = via.peer
        if origin not in peer.listeners and may_listen and not self._listeners.is_ours(origin):
            try:
                listener = await self._listeners.add_origin(via, origin)
            except Unavailable as error:
                self._warn_once(f"some calls to {peer.name} will go around the tap: {str(error).splitlines()[0]}")
            else:
                self._warn_once(
                    f"{peer.name} is also at {origin}, for which the tap listens at {listener.local_origin}"
                )
        return peer.listeners.get(origin)
