"""Reads --peer and --header: which of a cassette's peers may be called, where, and with whose credentials."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from a2atap.client.a2a_client import parse_headers
from a2atap.client.discovery import AgentAddress
from a2atap.client.output_masker import secret_headers
from a2atap.client.resend import has_placeholder
from a2atap.lint.fetched_card import FetchedCard
from a2atap.model.cassettes import Cassette
from a2atap.model.traffic import Headers
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import overridden
from a2atap.replay.tasks.recorded_tasks import CassetteIndex
from a2atap.util.errors import BadInput
from a2atap.util.hosts import HostList
from a2atap.util.text import did_you_mean
from a2atap.util.urls import is_loopback
from a2atap.util.values import string_at

_EVERY_PEER = "*"
# A peer's name may be host:port, or have spaces in it.
_SCOPED_HEADER = re.compile(r"([^:=]+(?::[0-9]+)?|\[[0-9a-f:]+\]:[0-9]+)=(.*)", re.DOTALL)


@dataclass(frozen=True)
class RecordedPeer:
    name: str
    url: str
    card: FetchedCard | None
    """The last public card that the cassette has of it."""
    card_call: int | None

    @property
    def agent(self) -> str | None:
        return string_at(self.card.body, "name") if self.card else None


def recorded_peers(cassette: Cassette, index: CassetteIndex) -> dict[str, RecordedPeer]:
    urls = {peer.name: peer.url for peer in cassette.setup.peers}
    peers = {each.peer: RecordedPeer(each.peer, urls.get(each.peer, ""), None, None) for each in cassette.exchanges}
    for call, card in index.cards():
        if call.a2a_request.method == op.GET_CARD:
            name = call.exchange.peer
            peers[name] = replace(peers[name], card=FetchedCard(card), card_call=call.number)
    return peers


def named_addresses(
    peers: Mapping[str, RecordedPeer], peer_words: Sequence[str], header_words: Sequence[str], allowed: HostList
) -> dict[str, AgentAddress]:
    """Returns the address of each peer that the user has named, with that peer's own headers. Raises BadInput."""
    if not peer_words:
        raise BadInput(
            "no peer is named, and messages go only to the peers that you name.\n"
            f"Give --peer NAME=URL for any of: {', '.join(peers)}."
        )
    addresses: dict[str, AgentAddress] = {}
    for word in peer_words:
        name, has_url, url = word.partition("=")
        if "://" in name:  # not quoted, since it may have a password
            raise BadInput(f"--peer takes NAME=URL, and not only a URL.\nThe names are: {', '.join(peers)}.")
        if (peer := _peer_called(name, peers)) is None:
            names = [*peers, *filter(None, (each.agent for each in peers.values()))]
            raise BadInput(f"the cassette has no A2A call to a peer named {name}. {did_you_mean(name, names)}")
        if peer.name in addresses:
            raise BadInput(f"--peer names {peer.name} twice.")
        if has_url and not url.strip():
            raise BadInput(f"--peer {name}= has no URL. Is a shell variable unset?")
        addresses[peer.name] = AgentAddress.parse(url) if has_url else _recorded_address(peer, allowed)
    headers = _headers_by_peer(header_words, peers, list(addresses))
    return {name: replace(each, headers=overridden(each.headers, headers[name])) for name, each in addresses.items()}


def _peer_called(name: str, peers: Mapping[str, RecordedPeer]) -> RecordedPeer | None:
    if name in peers:
        return peers[name]
    alike = [peer for peer in peers.values() if peer.agent == name]
    if len(alike) > 1:
        raise BadInput(f"several peers have a card named {name}.\nName one of: {', '.join(p.name for p in alike)}.")
    return alike[0] if alike else None


def _recorded_address(peer: RecordedPeer, allowed: HostList) -> AgentAddress:
    if not peer.url or has_placeholder(peer.url):
        raise BadInput(f"the cassette does not have the whole address of {peer.name}.\nGive --peer {peer.name}=URL.")
    address = AgentAddress.parse(peer.url)
    if not (is_loopback(address.origin.host) or allowed.covers(address.origin.host, address.origin.port)):
        raise BadInput(
            f"{peer.name} was recorded at {address.origin}, which is not on this machine.\n"
            f"Give --peer {peer.name}=URL, or allow that address with --allow-host {address.origin.host}."
        )
    return address


def _headers_by_peer(words: Sequence[str], peers: Mapping[str, RecordedPeer], named: list[str]) -> dict[str, Headers]:
    """The errors don't quote a header, which may hold a secret."""
    scoped = [_SCOPED_HEADER.fullmatch(word) for word in words]
    parsed = parse_headers(match[2] if match else word for match, word in zip(scoped, words, strict=True))
    shared: Headers = ()
    own: dict[str, Headers] = dict.fromkeys(named, ())
    for number, (match, pair) in enumerate(zip(scoped, parsed, strict=True), start=1):
        if match and match[1] != _EVERY_PEER:
            if (peer := _peer_called(match[1], peers)) is None or peer.name not in own:
                raise BadInput(f"--header number {number} is for a peer that no --peer names.")
            own[peer.name] += (pair,)
        elif not match and len(named) > 1 and secret_headers((pair,)):
            raise BadInput(
                f"--header number {number} may be a credential, and {len(named)} peers are named.\n"
                f"Say whose it is, as in --header '{named[0]}={pair[0]}: …', or give it to all with '*={pair[0]}: …'."
            )
        else:
            shared += (pair,)
    return {name: overridden(shared, headers) for name, headers in own.items()}
