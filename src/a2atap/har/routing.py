"""Gives each exchange of a HAR file its kind and its peer, with the classifier and resolver of the forward proxy."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urljoin

from a2atap.har.reader import HarEntry
from a2atap.model.response_stream import ResponseHead
from a2atap.model.traffic import CallKind, Exchange, Peer, RecordedResponse, header
from a2atap.pipeline.record.deferred_capture import a2a_or_http, mcp_or_http
from a2atap.protocol import operations as op
from a2atap.protocol.call_kinds import kind_of
from a2atap.protocol.decode.replies import result_in
from a2atap.protocol.decode.requests import A2ARequest, decode_request
from a2atap.protocol.grpc.methods import says_grpc
from a2atap.protocol.mcp.recognize import may_open_mcp_stream
from a2atap.protocol.routing.classifier import Classification, Endpoints
from a2atap.protocol.routing.peer_resolver import PeerLocation, PeerResolver
from a2atap.protocol.routing.webhooks import webhook_in
from a2atap.util import jsontext
from a2atap.util.urls import Origin, host_port


@dataclass(frozen=True)
class RoutedCall:
    exchange: Exchange
    tenants: frozenset[str] = frozenset()
    is_card: bool = False


class EntryRouter:
    """Takes the entries in the order in which they began, since a card or a call shows where later ones go."""

    def __init__(self, peers: Sequence[Peer]) -> None:
        self._named = {peer.name for peer in peers}
        self._resolver = PeerResolver(peers)
        self._webhook_owners: dict[PeerLocation, str] = {}
        self._renamed: dict[str, str] = {}
        """The user's names for the peers that an export has named otherwise."""

    def route(self, entry: HarEntry) -> RoutedCall | None:
        """Returns None for what is no plain HTTP call, such as a data: URL, a tunnel or a WebSocket."""
        exchange, facts = entry.exchange, entry.facts
        request, origin = exchange.request, Origin.of(exchange.request.url)
        if origin is None or request.verb == "CONNECT" or (exchange.reply and exchange.reply.status < 200):
            return None
        host, exported_peer = host_port(origin.host, origin.port), facts.peer if facts else None
        if request.is_push:
            return RoutedCall(replace(exchange, peer=self._renamed.get(exported_peer or "", exported_peer or host)))
        endpoints = self._resolver.endpoints_at(origin)
        a2a_request = decode_request(request, endpoints.tenants)
        kind = _kind(exchange, a2a_request, endpoints)
        if facts:
            kind = CallKind(facts.kind or CallKind.A2A)
        elif kind is CallKind.HTTP and request.verb in ("POST", "PUT") and (owner := self._webhook_owner(request.url)):
            return RoutedCall(replace(exchange, peer=owner, request=replace(request, is_push=True)))
        if kind is not CallKind.A2A:
            return None if says_grpc(request.headers) else RoutedCall(replace(exchange, peer=host, kind=kind))
        peer = self._resolver.peer_for(request, a2a_request)
        if exported_peer and peer in self._named:
            self._renamed[exported_peer] = peer
        elif exported_peer:
            peer = self._renamed.get(exported_peer, exported_peer)
        exchange = replace(exchange, peer=peer)
        call = RoutedCall(exchange, frozenset(endpoints.tenants), a2a_request.method in op.CARDS)
        self._learn(exchange, a2a_request, endpoints)
        return call

    def _webhook_owner(self, url: str) -> str | None:
        return self._webhook_owners.get(PeerLocation.of(url))

    def _learn(self, exchange: Exchange, a2a_request: A2ARequest, endpoints: Endpoints) -> None:
        peer, reply = exchange.peer, exchange.original or exchange.reply
        self._resolver.learn_call(peer, exchange.request, a2a_request)
        if webhook := webhook_in(a2a_request):
            self._webhook_owners[PeerLocation.of(webhook["url"])] = peer
        if reply is None or a2a_request.method not in op.CARDS:
            return
        with suppress(ValueError):
            if reply.status < 300:
                endpoints.learn_card(card := result_in(a2a_request, jsontext.parse(body_of(reply))))
                self._resolver.learn_card(peer, card)
            elif location := header(reply.headers, "location"):
                self._resolver.learn_card_moved(peer, urljoin(exchange.request.url, location))


def body_of(reply: RecordedResponse) -> bytes:
    return b"".join(frame.data for frame in reply.frames)


def _kind(exchange: Exchange, a2a_request: A2ARequest, endpoints: Endpoints) -> CallKind:
    request, reply = exchange.request, exchange.reply
    if request.verb == "OPTIONS":  # a browser's preflight, which names the URL of the call that follows
        return CallKind.HTTP
    classification = endpoints.judge(request, a2a_request)
    if classification is Classification.A2A:
        return CallKind.A2A
    if (kind := kind_of(request)) is not CallKind.HTTP or reply is None:
        return kind
    head = ResponseHead(reply.status, reply.headers)
    if classification is Classification.ASK_THE_REPLY:
        return a2a_or_http(a2a_request, head, body_of(reply)) or kind
    return (may_open_mcp_stream(request) and mcp_or_http(head, body_of(reply))) or kind
