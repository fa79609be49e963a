"""Learns from agent cards and redirects, and rewrites their URLs so that clients which follow them stay on the tap."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urljoin

from a2atap.http.headers import DIGESTS, VALIDATORS, for_new_body, has_header, with_header, without
from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import header
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.listeners import Listener, ListenerRegistry
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import interfaces
from a2atap.protocol.decode.framers import sole_document
from a2atap.protocol.decode.replies import result_in
from a2atap.protocol.grpc.framing import with_urls
from a2atap.protocol.grpc.protos import Codec
from a2atap.protocol.routing.peer_resolver import PeerResolver
from a2atap.util import jsontext
from a2atap.util.errors import Unavailable
from a2atap.util.urls import Origin, host_port, split_login, target_of
from a2atap.util.values import Json, list_at

# These describe the peer's bytes, or would let a cache keep ports that the next run won't have.
_OUTDATED = (*DIGESTS, *VALIDATORS, "expires", "age")


def is_redirect(head: ResponseHead) -> bool:
    return 300 <= head.status < 400 and has_header(head.headers, "location")


class CardUrlRewriter:
    """Only a listener needs URLs rewritten. A forward proxy sees the client's next call wherever it goes."""

    def __init__(
        self,
        listeners: ListenerRegistry,
        resolver: PeerResolver,
        warn_once: Callable[[str], None],
        *,
        keep_card: bool,
        keeps_caching: bool,
    ) -> None:
        """`keeps_caching` is for a mock, whose card has no URL but the one at which the client has fetched it."""
        self._keeps_caching = keeps_caching
        self._listeners, self._resolver, self._warn_once, self._keep_card = listeners, resolver, warn_once, keep_card

    async def redirect(self, call: CallContext, head: ResponseHead, *, is_recorded: bool) -> ResponseHead:
        """Returns a redirect that points at the tap. Only a recorded call may make the tap open another listener."""
        location = header(head.headers, "location")
        if call.a2a_request and call.a2a_request.method in op.CARDS:
            with suppress(ValueError):
                call.endpoints.learn_card_moved(url := urljoin(call.request.url, location))
                if call.listener is None and is_recorded:
                    self._resolver.learn_card_moved(call.peer, url)
                    if origin := Origin.of(url):
                        await self._listeners.intercept(origin)
        if not (call.listener and call.tap):
            return head
        absolute = f"{call.listener.origin.scheme}:{location}" if location.startswith("//") else location
        routed = await self._route(absolute, call.listener, call.tap, may_listen=is_recorded)
        return head if routed == absolute else replace(head, headers=with_header(head.headers, "location", routed))

    async def card(self, call: CallContext, head: ResponseHead, body: bytes) -> tuple[ResponseHead, bytes]:
        """Learns a card's interfaces, and returns the response with them pointing at the tap."""
        a2a_request = call.a2a_request
        assert a2a_request
        try:
            text, document = sole_document(a2a_request, head.headers, body)
        except ValueError:
            return head, body
        call.endpoints.learn_card(card := result_in(a2a_request, document))
        if call.listener is None:
            self._resolver.learn_card(call.peer, card)
        if call.listener is None or self._keep_card:
            for origin in filter(None, (each.origin for each in interfaces(card))):
                await self._listeners.intercept(origin)
        if self._keep_card or not (call.listener and call.tap):
            return head, body
        if not (moved := await self._move_interfaces(card, call.listener, call.tap)):
            return head, body
        if a2a_request.grpc:
            codec = Codec(a2a_request.grpc, is_request=False)
            return head, with_urls(codec, head.headers, body, lambda url: moved.get(url, url))
        body = jsontext.splice(text, document).encode("utf-8", "surrogateescape")
        uncached = with_header(without(head.headers, _OUTDATED), "cache-control", "no-store")
        return replace(head, headers=for_new_body(head.headers if self._keeps_caching else uncached, body)), body

    async def _move_interfaces(self, card: Json, via: Listener, tap: Origin) -> dict[str, str]:
        """Changes `card` in place, and returns each new URL by the old one. The client reached `via` at `tap`."""
        moved = {}
        for interface in interfaces(card):
            route = self._route_grpc if interface.is_grpc else partial(self._route, may_listen=True)
            if (routed := await route(interface.url, via, tap)) != interface.url:
                interface.holder["url"] = moved[interface.url] = routed
        if moved and list_at(card, "signatures"):
            self._warn_once(
                f"{via.peer.name}'s card is signed, and pointing its URLs at the tap breaks the signature. "
                "The original is in the recording. If your client verifies cards, use --keep-card, "
                "or record through the forward proxy, with no --reverse or --forward URL."
            )
        return moved

    async def _route(self, url: str, via: Listener, tap: Origin, *, may_listen: bool) -> str:
        origin = Origin.of(url)
        if origin is None or origin == tap:
            return url
        listener = await self._listener(via.peer.origin if origin.is_wildcard else origin, via, may_listen=may_listen)
        if listener is None:
            return url
        if listener is not via:
            tap = Origin("http", tap.host, listener.local_origin.port)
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
        return scheme + host_port(tap.host, tap.port if listener is via else listener.local_origin.port)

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
