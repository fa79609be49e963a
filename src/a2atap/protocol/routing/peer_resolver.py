"""Works out which peer a request is for, when the tap is an HTTP proxy and no listener identifies the peer."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from a2atap.model.traffic import Peer, Request
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import interfaces
from a2atap.protocol.decode.requests import A2ARequest, path_and_query
from a2atap.protocol.routing.classifier import Endpoints
from a2atap.util.urls import Origin, host_port
from a2atap.util.values import Json

# Only these parameters tell agents apart. Any other may be a credential, or change with every call.
_AGENT_PARAMETER = re.compile(r"(agent|assistant|tenant)[-_]?(id|name)?|id|name", re.IGNORECASE)
_CARD_FILE = re.compile(r"(/\.well-known)?/(agent[-_]?card|agent|card)(\.json)?$", re.IGNORECASE)
_GRPC = "/(grpc)"
_MAX_LOCATIONS = 10_000


class PeerLocation(NamedTuple):
    host: str
    """The host and port. gRPC addresses have no scheme, so schemes are not compared."""
    path: str
    agent: str = ""
    """The query parameters that select an agent, sorted and URL-encoded."""
    tenant: str | None = None

    @classmethod
    def of(cls, url: str, tenant: str | None = None) -> "PeerLocation":
        origin, (path, query) = Origin.of(url), path_and_query(url)
        agent = urlencode(sorted(pair for pair in parse_qsl(query) if _AGENT_PARAMETER.fullmatch(pair[0])))
        return cls(host_port(origin.host, origin.port) if origin else "", path.rstrip("/"), agent, tenant)

    @classmethod
    def of_request(cls, request: Request, decoded: A2ARequest) -> "PeerLocation":
        location = cls.of(request.url, decoded.tenant)
        if decoded.method == op.GET_CARD:
            return location._replace(path=_CARD_FILE.sub("", location.path), tenant=None)
        if decoded.route:
            return location._replace(path=decoded.base_path, agent="")
        return location._replace(path=_GRPC) if decoded.grpc else location

    def with_parents(self) -> Iterator["PeerLocation"]:
        """Yields this location, and then each broader one that contains it."""
        path = self.path
        while True:
            for agent, tenant in ((self.agent, self.tenant), (self.agent, None), ("", self.tenant), ("", None)):
                yield PeerLocation(self.host, path, agent, tenant)
            if not path:
                return
            path = path.rpartition("/")[0]

    def __str__(self) -> str:
        query = f"?{self.agent}" if self.agent else ""
        return f"{self.host}{self.path}{query}"


def home_of(request: Request, decoded: A2ARequest) -> str:
    """The URL of a peer that was discovered by this request."""
    return f"{Origin.of(request.url)}{PeerLocation.of_request(request, decoded).path.removeprefix(_GRPC)}"


class PeerResolver:
    """Maps locations to peers. A location keeps the first peer that it was given, so a replay resolves it alike."""

    def __init__(self, peers: Iterable[Peer] = ()) -> None:
        self._peer_urls = {PeerLocation.of(peer.url): peer.name for peer in peers}
        self._named = {
            location: name for location, name in self._peer_urls.items() if not name.startswith(location.host)
        }
        self._cards: dict[PeerLocation, str] = {}
        self._calls: dict[PeerLocation, str] = {}
        self._endpoints: dict[tuple[str, int], Endpoints] = {}

    def endpoints_at(self, origin: Origin) -> Endpoints:
        if (key := (origin.host, origin.port)) not in self._endpoints:
            if len(self._endpoints) >= _MAX_LOCATIONS:
                return Endpoints()
            self._endpoints[key] = Endpoints()
        return self._endpoints[key]

    def peer_for(self, request: Request, decoded: A2ARequest) -> str:
        location = PeerLocation.of_request(request, decoded)
        if decoded.method == op.GET_CARD:
            return self._cards.get(location) or _nearest(self._named, location) or str(location)
        known = self._calls.get(location) or self._calls.get(location._replace(tenant=None))
        if not known and decoded.method not in op.BY_NAME:  # a malformed call may be anywhere under an interface
            known = _nearest(self._named, location) or _nearest(self._calls, location)
        return known or _nearest(self._named, location) or _nearest(self._cards, location) or location.host

    def owner_of(self, url: str) -> str | None:
        """Returns the peer that has this URL or one above it, or None."""
        location = PeerLocation.of(url)
        return _nearest(self._peer_urls, location) or _nearest(self._calls, location) or _nearest(self._cards, location)

    def learn_call(self, peer: str, request: Request, decoded: A2ARequest) -> None:
        locations = self._cards if decoded.method == op.GET_CARD else self._calls
        if len(locations) < _MAX_LOCATIONS:
            locations.setdefault(PeerLocation.of_request(request, decoded), peer)

    def learn_card(self, peer: str, card: Json) -> None:
        for interface in interfaces(card):
            if (origin := interface.origin) and len(self._calls) < _MAX_LOCATIONS:
                url = f"http://{host_port(origin.host, origin.port)}{_GRPC}" if interface.is_grpc else interface.url
                location = PeerLocation.of(url, interface.tenant)
                is_named = peer in self._named.values()
                self._calls.setdefault(location, peer if is_named else _nearest(self._named, location) or peer)
                self.endpoints_at(origin).learn_interface(interface)

    def learn_card_moved(self, peer: str, url: str) -> None:
        if (origin := Origin.of(url)) and len(self._cards) < _MAX_LOCATIONS:
            location = PeerLocation.of(url)
            self._cards.setdefault(location._replace(path=_CARD_FILE.sub("", location.path)), peer)
            self.endpoints_at(origin).learn_card_moved(url)


def _nearest(peers: Mapping[PeerLocation, str], location: PeerLocation) -> str | None:
    return next((peers[each] for each in location.with_parents() if each in peers), None) if peers else None
