"""How the tap is to be set up, read from the words that users give it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from a2atap.model.errors import BadInput
from a2atap.model.text import did_you_mean
from a2atap.model.traffic import Peer
from a2atap.model.urls import Origin, host_port

LOOPBACK = "127.0.0.1"
FIRST_PORT = 8700

_NAMED = re.compile(r"(?:([^=/?]*)=)?(.*)", re.DOTALL)
_ADDRESS = re.compile(r"(?:(?:\[([^]]+)\]|([^:]+)):)?([0-9]{1,5})")


class Address(NamedTuple):
    host: str
    port: int
    """0 for any free one."""


@dataclass(frozen=True)
class UpstreamTls:
    ca_file: Path | None = None
    client_cert: Path | None = None
    insecure: bool = False


@dataclass(frozen=True)
class TapConfig:
    peers: dict[Peer, Address]
    tls: UpstreamTls
    keep_card: bool = False
    ready_file: Path | None = None
    command: tuple[str, ...] = ()
    is_controlled: bool = False


def url_variable(peer_name: str) -> str:
    return "A2ATAP_URL_" + re.sub(r"[^A-Z0-9]", "_", peer_name.upper())


def _split_name(word: str) -> tuple[str | None, str]:
    match = _NAMED.fullmatch(word)
    assert match
    return match[1], match[2]


def parse_peers(forwards: Sequence[str]) -> list[Peer]:
    peers: dict[str, Peer] = {}
    for peer in map(_parse_peer, forwards):
        if twin := peers.get(url_variable(peer.name)):
            raise BadInput(
                f"two peers cannot be told apart by name: {twin.name} and {peer.name}.\n"
                "Give each its own, as in --forward NAME=URL."
            )
        peers[url_variable(peer.name)] = peer
    return list(peers.values())


def _parse_peer(word: str) -> Peer:
    name, url = _split_name(word)
    if re.match(r"[^/?#]*(//[^/?#]*)?@", url):
        raise BadInput(
            "a --forward URL has a user name or password in it.\n"
            "Leave that out, and have your client send it: a2atap passes credentials on."
        )
    origin = Origin.of(url)
    if origin is None or re.search(r"\s", url):
        raise BadInput(
            f"--forward {word.partition('?')[0]} is not an http or https URL.\n"
            "Write it as in --forward flights=http://localhost:9000."
        )
    if name is not None and not (name.strip() and name.isprintable()):
        raise BadInput(f"--forward needs a name before the = in {word.partition('?')[0]}.")
    return Peer(name or host_port(origin.host, origin.port), url.partition("#")[0])


def assign_addresses(peers: Sequence[Peer], listens: Sequence[str], *, any_port: bool) -> dict[Peer, Address]:
    """Where each peer's listener goes. With `any_port`, those that `listens` leaves open get free ports."""
    names = [peer.name for peer in peers]
    given: dict[str | None, Address] = {}
    for word in listens:
        name, address = _split_name(word)
        if name is not None and name not in names:
            raise BadInput(f"--listen {word} names no peer. {did_you_mean(name, names)}")
        if name in given:
            raise BadInput(f"--listen is given twice for {name or 'the first port'}.\nPin others with NAME=PORT.")
        given[name] = _parse_address(word, address)
    host, first = given.pop(None, Address(LOOPBACK, 0 if any_port else FIRST_PORT))
    pinned = {address.port for address in given.values()}
    ports = (port for port in count(first) if port not in pinned)
    return {peer: given.get(peer.name) or Address(host, first and next(ports)) for peer in peers}


def _parse_address(word: str, address: str) -> Address:
    match = _ADDRESS.fullmatch(address)
    if not match or int(match[3]) > 65535:
        raise BadInput(f"--listen {word} is not [NAME=][HOST:]PORT, with a port from 0 to 65535.")
    return Address(match[1] or match[2] or LOOPBACK, int(match[3]))
