"""`replay --name NAME=URL`: gives a cassette's peer a new address."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from a2atap.model.cassettes import Cassette
from a2atap.model.traffic import Exchange, Frame, Peer
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import interfaces
from a2atap.protocol.decode.replies import sent_result
from a2atap.protocol.decode.requests import decode_request, path_and_query
from a2atap.protocol.routing.peer_resolver import PeerLocation
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean, one_line
from a2atap.util.urls import Origin, host_port, split_login, target_of
from a2atap.util.values import Json, string_at

_THIS_MACHINE = ("127.0.0.1", "localhost", "::1", "0.0.0.0", "::")


@dataclass(frozen=True)
class Move:
    """Replaces one origin with another in a peer's URLs, and one path prefix with another."""

    peer: str
    old: Origin
    old_path: str
    new: Origin
    new_path: str

    @classmethod
    def of(cls, peer: Peer, url: str) -> Self:
        old, new = Origin.of(peer.url), Origin.of(url)
        assert old and new
        old_path, new_path = (path_and_query(each)[0].rstrip("/") for each in (peer.url, url))
        if peer.name == host_port(old.host, old.port) and not new_path:
            old_path = ""  # the peer is the whole host, and its path is only that of its first call
        return cls(peer.name, old, old_path, new, new_path)

    @property
    def changes_nothing(self) -> bool:
        return (self.old, self.old_path) == (self.new, self.new_path)

    def reversed(self) -> "Move":
        return Move(self.peer, self.new, self.new_path, self.old, self.old_path)

    def url(self, url: str) -> str:
        if not self._is_old(Origin.of(url)):
            return url
        target = target_of(url)
        if f"{path_and_query(url)[0]}/".startswith(f"{self.old_path}/"):
            target = self.new_path + target.removeprefix(self.old_path)
        return f"{self.new.scheme}://{split_login(url)[0]}{self.new.authority}{target}"

    def exchange(self, exchange: Exchange) -> Exchange:
        request, reply = exchange.request, exchange.reply
        if exchange.peer != self.peer or request.is_push:
            return exchange
        if reply:
            headers = tuple((name, self.url(to) if name.lower() == "location" else to) for name, to in reply.headers)
            reply = replace(reply, headers=headers, frames=[self._frame(exchange, each) for each in reply.frames])
        is_grpc = decode_request(request).grpc  # whose paths are fixed
        url = (replace(self, old_path="", new_path="") if is_grpc else self).url(request.url)
        return replace(exchange, request=replace(request, url=url), reply=reply)

    def _frame(self, exchange: Exchange, frame: Frame) -> Frame:
        urls = {
            each.url: self._grpc_target(each.url) if each.is_grpc else self.url(each.url)
            for each in interfaces(_card_in(exchange, frame))
            if self._is_old(each.origin)
        }
        if not urls:
            return frame
        return replace(frame, data=jsontext.map_strings_in_bytes(frame.data, lambda text: urls.get(text, text)))

    def _grpc_target(self, target: str) -> str:
        scheme, separator, _ = target.rpartition("://")
        return f"{scheme}{separator}{host_port(self.new.host, self.new.port)}"

    def _is_old(self, origin: Origin | None) -> bool:
        if origin is None or origin.port != self.old.port:
            return False
        return origin.is_wildcard or _host_key(origin.host) == _host_key(self.old.host)


def find_moves(cassette: Cassette, names: Iterable[Peer]) -> list[Move]:
    """Returns the moves that --name asks for. The last one for a peer wins, so a flag beats a setting."""
    moves: dict[str, Move] = {}
    for given in names:
        candidates = _peers_called(cassette, given.name)
        if not candidates and any(Move.of(peer, given.url).changes_nothing for peer in cassette.setup.peers):
            continue  # the peer had no name when it was recorded
        peer = _only(candidates, given.name, cassette)
        moves[peer.name] = Move.of(peer, given.url)
    moves = {name: move for name, move in moves.items() if not move.changes_nothing}
    after = moved(cassette, list(moves.values()))
    for name in moves:
        _check_is_alone(name, after)
    return list(moves.values())


def has_peer(cassette: Cassette, name: str) -> bool:
    """Returns whether `name` is that of a peer, or on a peer's card."""
    return bool(_peers_called(cassette, name))


def moved(cassette: Cassette, moves: Sequence[Move]) -> Cassette:
    for move in moves:
        peers = tuple(
            replace(peer, url=move.url(peer.url)) if peer.name == move.peer else peer for peer in cassette.setup.peers
        )
        cassette = replace(
            cassette,
            setup=replace(cassette.setup, peers=peers),
            exchanges=[*map(move.exchange, cassette.exchanges)],
            captured=[*map(move.exchange, cassette.captured)],
        )
    return cassette


def _check_is_alone(name: str, cassette: Cassette) -> None:
    urls = [(peer.name, peer.url) for peer in cassette.setup.peers]
    urls += [(each.peer, each.request.url) for each in cassette.exchanges if not each.request.is_push]
    own = {_place(url) for peer, url in urls if peer == name}
    if other := next((peer for peer, url in urls if peer != name and _place(url) in own), None):
        raise BadInput(f"--name would put {name} where {other} is.\nChoose another address, or move {other} too.")


def _place(url: str) -> tuple[object, ...]:
    origin, location = Origin.of(url), PeerLocation.of(url)
    return origin and (_host_key(origin.host), origin.port), location.path, location.agent


def _host_key(host: str) -> str:
    return "localhost" if host in _THIS_MACHINE else host


def _peers_called(cassette: Cassette, name: str) -> list[Peer]:
    peers = cassette.setup.peers
    if named := [peer for peer in peers if peer.name == name]:
        return named
    agents = _agents(cassette)
    return [peer for peer in peers if (peer.name, name) in agents]


def _only(candidates: Sequence[Peer], name: str, cassette: Cassette) -> Peer:
    if not candidates:
        known = [*(peer.name for peer in cassette.setup.peers), *(one_line(agent) for _, agent in _agents(cassette))]
        hint = did_you_mean(name, list(dict.fromkeys(known)))
        raise BadInput(f"--name {name} is neither a peer nor the name on a card in {cassette.name}. {hint}".strip())
    if len(candidates) > 1:
        raise BadInput(
            f"--name {name} is the name on the cards of {', '.join(peer.name for peer in candidates)}.\n"
            f"Name one of those peers, as in --name {candidates[0].name}=URL."
        )
    return candidates[0]


def _agents(cassette: Cassette) -> list[tuple[str, str]]:
    """Returns each peer with each name on its cards."""
    cards = (
        (each.peer, _card_in(each, frame)) for each in cassette.exchanges if each.reply for frame in each.reply.frames
    )
    return [(peer, name) for peer, card in cards if (name := string_at(card, "name"))]


def _card_in(exchange: Exchange, frame: Frame) -> Json:
    decoded = decode_request(exchange.request)
    return sent_result(decoded, frame) if decoded.method in op.CARDS else None
