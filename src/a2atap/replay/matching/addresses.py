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
    return f"{origin}{path.rstrip('/')}{'?' * bool(pairs)}{urlencode(pairs)}"


def _grpc_address(origin: Origin | None) -> str:
    """A card doesn't say whether it has TLS, and a replay can't ask."""
    return f"gRPC at {host_port(origin.host, origin.port)}" if origin else ""


def _address_of(interface: Interface, card_came_from: Origin | None) -> str:
    origin = interface.origin
    if interface.is_grpc:
        if origin and origin.is_wildcard and card_came_from:
            origin = origin._replace(host=card_came_from.host)
        return _grpc_address(origin)
    return _address(card_came_from if origin is None or origin.is_wildcard else origin, *path_and_query(interface.url))


class Addresses:
    """The interfaces on one card all count as one address, so that a client may use another than it did."""

    def __init__(self, script: CassetteIndex) -> None:
        self._agents: dict[str, str] = {}
        self._paths: dict[str, str] = {}
        for take, card in script.cards():
            found = [_address_of(interface, Origin.of(take.exchange.request.url)) for interface in interfaces(card)]
            known = (self._agents[address] for address in found if address in self._agents)
            name = next(known, f"the agent {string_at(card, 'name')} at {found[0]}" if found else "")
            self._agents = dict.fromkeys(found, name) | self._agents
            for interface in interfaces(card):
                if not interface.is_grpc:
                    self._paths.setdefault(name, path_and_query(interface.url)[0].rstrip("/"))

    def of(self, request: Request, a2a_request: A2ARequest) -> str:
        path, query = path_and_query(request.url)
        if a2a_request.route:  # its query is among the parameters
            path, query = path if a2a_request.method == op.GET_CARD else a2a_request.base_path, ""
        origin = Origin.of(request.url)
        address = _grpc_address(origin) if a2a_request.grpc else _address(origin, path, query)
        return address if a2a_request.method == op.GET_CARD else self._agents.get(address, address)

    def path_of(self, request: Request, a2a_request: A2ARequest) -> str:
        """The same for all the bindings of one agent, and on any host."""
        own = a2a_request.base_path if a2a_request.route else path_and_query(request.url)[0].rstrip("/")
        return self._paths.get(self.of(request, a2a_request), "" if a2a_request.grpc else own)
