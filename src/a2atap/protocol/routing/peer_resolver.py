"""Which peer a request is for, when the tap is a proxy and has no listener to go by."""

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
_NAMES_AN_AGENT = re.compile(r"(agent|assistant|tenant)[-_]?(id|name)?|id|name", re.IGNORECASE)
_CARD_FILE = re.compile(r"(/\.well-known)?/(agent[-_]?card|agent|card)(\.json)?$", re.IGNORECASE)
_GRPC = "/(grpc)"
_MOST_PLACES = 10_000


class PeerLocation(NamedTuple):
    host: str
    """With its port. gRPC addresses have no scheme, so none is compared."""
    path: str
    agent: str = ""
    tenant: str | None = None

    @classmethod
    def of(cls, url: str, tenant: str | None = None) -> "PeerLocation":
        origin, (path, query) = Origin.of(url), path_and_query(url)
        agent = urlencode(sorted(pair for pair in parse_qsl(query) if _NAMES_AN_AGENT.fullmatch(pair[0])))
        return cls(host_port(origin.host, origin.port) if origin else "", path.rstrip("/"), agent, tenant)

    @classmethod
    def asked_by(cls, request: Request, a2a_request: A2ARequest) -> "PeerLocation":
        place = cls.of(request.url, a2a_request.tenant)
        if a2a_request.method == op.GET_CARD:
            return place._replace(path=_CARD_FILE.sub("", place.path), tenant=None)
        if a2a_request.route:
            return place._replace(path=a2a_request.base_path, agent="")
        return place._replace(path=_GRPC) if a2a_request.grpc else place

    def and_wider(self) -> Iterator["PeerLocation"]:
        """Itself, and then the places that it is inside of."""
        path = self.path
        while True:
            for agent, tenant in ((self.agent, self.tenant), (self.agent, None), ("", self.tenant), ("", None)):
                yield PeerLocation(self.host, path, agent, tenant)
            if not path:
                return
            path = path.rpartition("/")[0]

    def __str__(self) -> str:
        return f"{self.host}{self.path}{'?' * bool(self.agent)}{self.agent}"


def home_of(request: Request, a2a_request: A2ARequest) -> str:
    """The URL of a peer that was discovered by this request."""
    return f"{Origin.of(request.url)}{PeerLocation.asked_by(request, a2a_request).path.removeprefix(_GRPC)}"


class PeerResolver:
    """A place stays with the first peer that it was given to, so that a replay can find the same."""

    def __init__(self, peers: Iterable[Peer] = ()) -> None:
        self._homes = {PeerLocation.of(peer.url): peer.name for peer in peers}
        self._named = {place: name for place, name in self._homes.items() if not name.startswith(place.host)}
        self._cards: dict[PeerLocation, str] = {}
        self._calls: dict[PeerLocation, str] = {}
        self._endpoints: dict[tuple[str, int], Endpoints] = {}

    def endpoints_at(self, origin: Origin) -> Endpoints:
        if (key := (origin.host, origin.port)) not in self._endpoints:
            if len(self._endpoints) >= _MOST_PLACES:
                return Endpoints()
            self._endpoints[key] = Endpoints()
        return self._endpoints[key]

    def peer_for(self, request: Request, a2a_request: A2ARequest) -> str:
        place = PeerLocation.asked_by(request, a2a_request)
        if a2a_request.method == op.GET_CARD:
            return self._cards.get(place) or _nearest(self._named, place) or str(place)
        known = self._calls.get(place) or self._calls.get(place._replace(tenant=None))
        if not known and a2a_request.method not in op.BY_NAME:  # a malformed call may be anywhere under an interface
            known = _nearest(self._named, place) or _nearest(self._calls, place)
        return known or _nearest(self._named, place) or _nearest(self._cards, place) or place.host

    def owner_of(self, url: str) -> str | None:
        """The peer under whose URLs this one is."""
        place = PeerLocation.of(url)
        return _nearest(self._homes, place) or _nearest(self._calls, place) or _nearest(self._cards, place)

    def learn_call(self, peer: str, request: Request, a2a_request: A2ARequest) -> None:
        places = self._cards if a2a_request.method == op.GET_CARD else self._calls
        if len(places) < _MOST_PLACES:
            places.setdefault(PeerLocation.asked_by(request, a2a_request), peer)

    def learn_card(self, peer: str, card: Json) -> None:
        for interface in interfaces(card):
            if (origin := interface.origin) and len(self._calls) < _MOST_PLACES:
                url = f"http://{host_port(origin.host, origin.port)}{_GRPC}" if interface.is_grpc else interface.url
                place = PeerLocation.of(url, interface.tenant)
                is_named = peer in self._named.values()
                self._calls.setdefault(place, peer if is_named else _nearest(self._named, place) or peer)
                self.endpoints_at(origin).learn_interface(interface)

    def learn_card_moved(self, peer: str, url: str) -> None:
        if (origin := Origin.of(url)) and len(self._cards) < _MOST_PLACES:
            place = PeerLocation.of(url)
            self._cards.setdefault(place._replace(path=_CARD_FILE.sub("", place.path)), peer)
            self.endpoints_at(origin).learn_card_moved(url)


def _nearest(peers: Mapping[PeerLocation, str], place: PeerLocation) -> str | None:
    return next((peers[each] for each in place.and_wider() if each in peers), None) if peers else None
