"""Which of a peer's agents a request is for. One origin may serve several, at different paths."""

from urllib.parse import parse_qsl, urlencode

from a2atap.model.fingerprints import MARK
from a2atap.model.traffic import Request
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import Interface, interfaces
from a2atap.protocol.decode.requests import A2ARequest, is_version_parameter, path_and_query
from a2atap.replay.tasks.recorded_tasks import CassetteIndex
from a2atap.util.urls import Origin, host_port
from a2atap.util.values import string_at


def _address(origin: Origin | None, path: str, query: str) -> str:
    given = parse_qsl(query, keep_blank_values=True) if query else ()
    pairs = sorted((name, value) for name, value in given if not (MARK.fullmatch(value) or is_version_parameter(name)))
    address = f"{origin}{path.rstrip('/')}"
    return f"{address}?{urlencode(pairs)}" if pairs else address


def _grpc_address(origin: Origin | None) -> str:
    """Returns an address with no scheme: a card doesn't say whether gRPC uses TLS, and a replay can't find out."""
    return f"gRPC at {host_port(origin.host, origin.port)}" if origin else ""


def _address_of(interface: Interface, card_came_from: Origin | None) -> str:
    origin = interface.origin
    if interface.is_grpc:
        if origin and origin.is_wildcard and card_came_from:
            origin = origin._replace(host=card_came_from.host)
        return _grpc_address(origin)
    return _address(card_came_from if origin is None or origin.is_wildcard else origin, *path_and_query(interface.url))


class Addresses:
    """Gives all the interfaces on one card the same address, so that a client may switch between them."""

    def __init__(self, cassette: CassetteIndex) -> None:
        self._agents: dict[str, str] = {}
        self._paths: dict[str, str] = {}
        for call, card in cassette.cards():
            found = [_address_of(interface, Origin.of(call.exchange.request.url)) for interface in interfaces(card)]
            known = (self._agents[address] for address in found if address in self._agents)
            name = next(known, f"the agent {string_at(card, 'name')} at {found[0]}" if found else "")
            self._agents = dict.fromkeys(found, name) | self._agents
            for interface in interfaces(card):
                if not interface.is_grpc:
                    self._paths.setdefault(name, path_and_query(interface.url)[0].rstrip("/"))

    def of(self, request: Request, decoded: A2ARequest) -> str:
        """Returns the address of the agent that a request is for, or for a card fetch, of the card."""
        path, query = path_and_query(request.url)
        if decoded.route:  # its query is among the parameters
            query = ""
            if decoded.method != op.GET_CARD:
                path = decoded.base_path
        origin = Origin.of(request.url)
        address = _grpc_address(origin) if decoded.grpc else _address(origin, path, query)
        return address if decoded.method == op.GET_CARD else self._agents.get(address, address)

    def path_of(self, request: Request, decoded: A2ARequest) -> str:
        """Returns the path of the agent that a request is for, which doesn't depend on the binding or the host."""
        own = decoded.base_path if decoded.route else path_and_query(request.url)[0].rstrip("/")
        return self._paths.get(self.of(request, decoded), "" if decoded.grpc else own)
