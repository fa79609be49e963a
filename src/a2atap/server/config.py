"""The tap's configuration, and the parsers that build it from command-line values."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from a2atap.model.traffic import Peer
from a2atap.util.errors import BadInput
from a2atap.util.hosts import HostList
from a2atap.util.text import did_you_mean
from a2atap.util.urls import Origin, host_port, is_loopback

LOOPBACK = "127.0.0.1"
FIRST_PORT = 8700

_NAMED = re.compile(r"(?:([^=/?]*)=)?(.*)", re.DOTALL)
_ADDRESS = re.compile(r"(?:(?:\[([^]]+)\]|([^:]+)):)?([0-9]{1,5})")


class ListenAddress(NamedTuple):
    host: str
    port: int
    """0 picks any free port."""

    @property
    def local_origin(self) -> Origin:
        """The origin by which a client on this machine reaches the address."""
        origin = Origin("http", *self)
        return origin._replace(host="::1" if ":" in origin.host else LOOPBACK) if origin.is_wildcard else origin


@dataclass(frozen=True)
class UpstreamTls:
    ca_file: Path | None = None
    client_cert: Path | None = None
    insecure: bool = False


@dataclass(frozen=True)
class ProxyConfig:
    address: ListenAddress
    credentials: str | None
    """USER:PASSWORD."""
    unopened: HostList
    """The hosts of --ignore-host, which are tunnelled without being decrypted."""


@dataclass(frozen=True)
class PushConfig:
    address: ListenAddress
    public_url: str | None


@dataclass(frozen=True)
class WebConfig:
    db: Path
    address: ListenAddress
    opens_browser: bool = False
    browser_hosts: tuple[str, ...] = ()
    tls: UpstreamTls = UpstreamTls()
    """For the calls that the page makes, which are recorded under the rules of `redact` and `secret_env`."""
    redact: tuple[str, ...] = ()
    secret_env: tuple[str, ...] = ()
    title: str | None = None
    """What to call the recording, if not by its file's name."""
    run: int | None = None
    scenarios: tuple[Path, ...] = ()
    proxy_credentials: str | None = None
    """The USER:PASSWORD with which the page's calls go through the tap, if that is a proxy."""


@dataclass(frozen=True)
class TapConfig:
    peers: dict[Peer, ListenAddress]
    """Each peer and the address of its listener. Empty if the tap is a forward proxy."""
    tls: UpstreamTls
    ready_file: Path | None = None
    command: tuple[str, ...] = ()
    is_controlled: bool = False
    proxy: ProxyConfig | None = None
    push: PushConfig | None = None


def url_variable(peer_name: str) -> str:
    return "A2ATAP_URL_" + re.sub(r"[^A-Z0-9]", "_", peer_name.upper())


def _split_name(value: str) -> tuple[str | None, str]:
    match = _NAMED.fullmatch(value)
    assert match
    return match[1], match[2]


def parse_peers(values: Sequence[str], flag: str = "--forward") -> list[Peer]:
    peers: dict[str, Peer] = {}
    for peer in (_parse_peer(value, flag) for value in values):
        if clash := peers.get(url_variable(peer.name)):
            raise BadInput(
                f"two peers cannot be told apart by name: {clash.name} and {peer.name}.\n"
                f"Give each its own, as in {flag} NAME=URL."
            )
        peers[url_variable(peer.name)] = peer
    return list(peers.values())


def _parse_peer(value: str, flag: str) -> Peer:
    name, url = _split_name(value)
    if re.match(r"[^/?#]*(//[^/?#]*)?@", url):
        raise BadInput(
            f"a {flag} URL has a user name or password in it.\n"
            "Leave that out, and have your client send it: a2atap passes credentials on."
        )
    origin = Origin.of(url)
    if origin is None or re.search(r"\s", url):
        raise BadInput(
            f"{flag} {value.partition('?')[0]} is not an http or https URL.\n"
            f"Write it as in {flag} flights=http://localhost:9000."
        )
    if (name is not None or flag == "--name") and not (name and name.strip() and name.isprintable()):
        raise BadInput(f"{flag} needs a name before the = in {value.partition('?')[0]}.")
    return Peer(name or host_port(origin.host, origin.port), url.partition("#")[0])


def assign_addresses(peers: Sequence[Peer], listens: Sequence[str], *, any_port: bool) -> dict[Peer, ListenAddress]:
    """Returns the address for each peer's listener. With `any_port`, those not in `listens` get any free port."""
    names = [peer.name for peer in peers]
    given: dict[str | None, ListenAddress] = {}
    for value in listens:
        name, address = _split_name(value)
        if name is not None and name not in names:
            raise BadInput(f"--listen {value} names no peer. {did_you_mean(name, names)}")
        if name in given:
            raise BadInput(f"--listen is given twice for {name or 'the first port'}.\nPin others with NAME=PORT.")
        given[name] = _parse_address(value, address)
    host, first = given.pop(None, ListenAddress(LOOPBACK, 0 if any_port else FIRST_PORT))
    pinned = {address.port for address in given.values()}
    ports = (port for port in count(first) if port not in pinned)
    return {peer: given.get(peer.name) or ListenAddress(host, next(ports) if first else 0) for peer in peers}


def _parse_address(value: str, address: str, usage: str = "--listen {} is not [NAME=][HOST:]PORT") -> ListenAddress:
    match = _ADDRESS.fullmatch(address)
    if not match or int(match[3]) > 65535:
        raise BadInput(f"{usage.format(value)}, with a port from 0 to 65535.")
    return ListenAddress(match[1] or match[2] or LOOPBACK, int(match[3]))


def parse_proxy(
    listens: Sequence[str], credentials: str | None, ignored: Sequence[str], *, any_port: bool
) -> ProxyConfig:
    if len(listens) > 1 or any("=" in value for value in listens):
        raise BadInput("as a proxy, a2atap has one port for all peers.\nGive --listen [HOST:]PORT, once.")
    address = (
        _parse_address(listens[0], listens[0]) if listens else ListenAddress(LOOPBACK, 0 if any_port else FIRST_PORT)
    )
    if credentials is not None and not re.fullmatch(r"[^:]+:.+", credentials):
        raise BadInput("--proxy-auth takes USER:PASSWORD.")
    if credentials is None and not is_loopback(address.host):
        raise BadInput(
            f"a proxy on {address.host} would let whoever can reach it call any host in your name.\n"
            "Add --proxy-auth USER:PASSWORD, or listen on 127.0.0.1."
        )
    ignore_hosts = HostList(ignored)
    if unreadable := ignore_hosts.unreadable:
        raise BadInput(
            f"--ignore-host {unreadable[0]} is not a host, host:port or network.\n"
            "Write it as in --ignore-host example.com, which covers its subdomains too."
        )
    return ProxyConfig(address, credentials, ignore_hosts)


def parse_browser_hosts(values: Sequence[str], flag: str = "--browser-host") -> frozenset[str]:
    """Returns the host names in `values`. A scheme or a port may be given, and is ignored."""
    hosts = set()
    for value in values:
        if (origin := Origin.of(value if "://" in value else f"http://{value}")) is None:
            raise BadInput(f"{flag} {value} is not a host name.\nGive each name in full, such as agents.example.com.")
        hosts.add(origin.host.removesuffix("."))
    return frozenset(hosts)


def parse_web_address(listen: str | None, flag: str, warn: Callable[[str], None]) -> ListenAddress:
    address = (
        _parse_address(listen, listen, f"{flag} {{}} is not [HOST:]PORT") if listen else ListenAddress(LOOPBACK, 0)
    )
    if not is_loopback(address.host):
        warn(
            f"the web page is on {address.host}, without TLS: "
            "whoever learns its link can read the recording, and send calls from this machine."
        )
    return address


def parse_push(peers: Sequence[Peer], listen: str | None, public_url: str | None) -> PushConfig:
    if public_url is not None and (Origin.of(public_url) is None or re.search(r"[\s?#@]", public_url)):
        raise BadInput("--public-url takes an http or https URL, with no query, as in https://tap.example.com.")
    for peer in peers:
        if not public_url and (origin := Origin.of(peer.url)) and not origin.is_local:
            raise BadInput(
                f"{peer.name} is not on this machine, so its pushes could not reach the tap.\n"
                "Give --public-url URL, an address that it can call and that leads to --push-listen."
            )
    address = (
        _parse_address(listen, listen, "--push-listen {} is not [HOST:]PORT") if listen else ListenAddress(LOOPBACK, 0)
    )
    return PushConfig(address, public_url and public_url.rstrip("/"))
