"""Clients go where cards and redirects say, so those are made to lead back through the tap."""

from collections.abc import Callable
from urllib.parse import urlsplit

from mitmproxy import http

from a2atap.model.errors import Unavailable
from a2atap.model.urls import Origin, target_of
from a2atap.model.values import Json, list_at
from a2atap.proxy.listeners import Listener, Listeners
from a2atap.wire import jsontext
from a2atap.wire.cards import interfaces

_CONDITIONS = ("if-none-match", "if-modified-since")
# These describe the peer's bytes, or would let a cache keep ports that the next run won't have.
_OUTDATED = (
    *("content-encoding", "content-md5", "digest", "content-digest", "repr-digest"),
    *("etag", "last-modified", "expires", "age"),
)


def ask_afresh(request: http.Request) -> None:
    """A 304 would leave the client with a card from another run, or with the peer's own."""
    for name in _CONDITIONS:
        request.headers.pop(name, None)


class Rerouter:
    def __init__(self, listeners: Listeners, say_once: Callable[[str], None]) -> None:
        self._listeners = listeners
        self._say_once = say_once

    async def redirect(self, response: http.Response, via: Listener, tap: Origin, *, may_listen: bool) -> None:
        """`tap` is the address by which the client reached `via`."""
        location = response.headers["location"]
        absolute = f"{via.origin.scheme}:{location}" if location.startswith("//") else location
        if (routed := await self._route(absolute, via, tap, may_listen=may_listen)) != absolute:
            response.headers["location"] = routed

    async def card(
        self, response: http.Response, text: str, document: Json, card: Json, via: Listener, tap: Origin
    ) -> None:
        """`card` is inside `document`, which was parsed from `text`."""
        changed = False
        for interface in interfaces(card):
            if interface.binding.upper() == "GRPC":
                self._say_once(f"{via.remote.name} offers gRPC, which is not recorded: those calls go around the tap.")
            elif (routed := await self._route(interface.url, via, tap, may_listen=True)) != interface.url:
                interface.holder["url"], changed = routed, True
        if not changed:
            return
        if list_at(card, "signatures"):
            self._say_once(
                f"{via.remote.name}'s card is signed, and pointing its URLs at the tap breaks the signature. "
                "The original is in the recording. If your client verifies cards, use --keep-card."
            )
        for name in _OUTDATED:
            response.headers.pop(name, None)
        response.headers["cache-control"] = "no-store"
        response.content = jsontext.splice(text, document).encode("utf-8", "surrogateescape")

    async def _route(self, url: str, via: Listener, tap: Origin, *, may_listen: bool) -> str:
        origin, remote = Origin.of(url), via.remote
        if origin is None or origin == tap:
            return url
        listener = remote.listeners.get(remote.origin if origin.is_wildcard else origin)
        if listener is None:
            if not may_listen or self._listeners.is_ours(origin):
                return url
            try:
                listener = await self._listeners.add_beside(via, origin)
            except Unavailable as error:
                self._say_once(f"some calls to {remote.name} will go around the tap: {str(error).splitlines()[0]}")
                return url
            self._say_once(f"{remote.name} is also at {origin}, for which the tap listens at {listener.local_origin}")
        if listener is not via:
            tap = Origin("http", tap.host, listener.address.port)
        user, at, _ = urlsplit(url).netloc.rpartition("@")
        return f"{tap.scheme}://{user}{at}{tap.authority}{target_of(url)}"
