"""Lets a client call `localhost`, `127.0.0.1` or `::1` where the cassette has another of the three."""

from collections import defaultdict
from collections.abc import Iterable

from a2atap.model.traffic import Exchange
from a2atap.protocol.cards.fields import interfaces
from a2atap.protocol.decode.requests import path_and_query
from a2atap.util.urls import Origin
from a2atap.util.values import Json

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")


class LoopbackAliases:
    """The three hosts are interchangeable on a port, unless the cassette has different peers at them."""

    def __init__(self, exchanges: Iterable[Exchange], cards: Iterable[tuple[str, Json]]) -> None:
        self._paths: defaultdict[int, dict[str, set[str]]] = defaultdict(dict)
        """The recorded paths, by port and host."""
        peers: defaultdict[int, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for exchange in exchanges:
            origin = Origin.of(exchange.request.url)
            if origin and origin.host in LOOPBACK_HOSTS and not exchange.request.is_push:
                self._paths[origin.port].setdefault(origin.host, set()).add(path_and_query(exchange.request.url)[0])
                peers[origin.port][origin.host].add(exchange.peer)
        for peer, card in cards:
            for origin in (each.origin for each in interfaces(card)):
                if origin and origin.host in LOOPBACK_HOSTS:
                    peers[origin.port][origin.host].add(peer)
        for port, by_host in peers.items():
            if not _are_one_server(by_host.values()):
                self._paths.pop(port, None)

    def recorded_origin(self, origin: Origin, target: str) -> Origin:
        """Returns `origin` with the host under which the cassette has the path, or else has the port."""
        hosts = self._paths.get(origin.port)
        if not hosts or origin.host not in LOOPBACK_HOSTS:
            return origin
        path = path_and_query(target)[0]
        return origin._replace(host=max(hosts, key=lambda host: (path in hosts[host], host == origin.host)))


def _are_one_server(peers_by_host: Iterable[set[str]]) -> bool:
    """Whether some peer was at every one of the hosts."""
    return bool(set.intersection(*peers_by_host))
