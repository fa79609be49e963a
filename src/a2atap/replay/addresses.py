"""Which of a peer's agents a request is for. One origin may serve several, at different paths."""

from urllib.parse import parse_qsl, urlencode

from a2atap.model.fingerprints import MARK
from a2atap.model.traffic import Request
from a2atap.model.urls import Origin
from a2atap.model.values import string_at
from a2atap.replay.script import Script
from a2atap.wire import operations as op
from a2atap.wire.cards import interfaces
from a2atap.wire.requests import Invocation, path_and_query


def _address(origin: Origin | None, path: str, query: str) -> str:
    pairs = (
        sorted(pair for pair in parse_qsl(query, keep_blank_values=True) if not MARK.fullmatch(pair[1]))
        if query
        else ()
    )
    return f"{origin}{path.rstrip('/')}{'?' * bool(pairs)}{urlencode(pairs)}"


class Addresses:
    """The interfaces on one card all count as one address, so that a client may use another than it did."""

    def __init__(self, script: Script) -> None:
        self._agents: dict[str, str] = {}
        for take, card in script.cards():
            found = []
            for interface in interfaces(card):
                origin = Origin.of(interface.url)
                origin = Origin.of(take.exchange.request.url) if origin is None or origin.is_wildcard else origin
                found.append(_address(origin, *path_and_query(interface.url)))
            known = (self._agents[address] for address in found if address in self._agents)
            name = next(known, f"the agent {string_at(card, 'name')} at {found[0]}" if found else "")
            self._agents = dict.fromkeys(found, name) | self._agents

    def of(self, request: Request, invocation: Invocation) -> str:
        path, query = path_and_query(request.url)
        if route := invocation.route:
            query = ""  # it is among the parameters
            if invocation.method != op.GET_CARD:
                path = route.base.removesuffix("/v1" if invocation.dialect.is_old_proto else f"/{invocation.tenant}")
        address = _address(Origin.of(request.url), path, query)
        return address if invocation.method == op.GET_CARD else self._agents.get(address, address)
