"""An in-process handle on a running tap, which scenarios use."""

from collections.abc import Awaitable, Callable, Sequence

from a2atap.model.traffic import CallerIdentity, Peer
from a2atap.pipeline.listeners import UpstreamPeer
from a2atap.pipeline.results import RunResults
from a2atap.protocol.routing.classifier import Endpoints
from a2atap.server.config import LOOPBACK, ListenAddress
from a2atap.server.listeners import Listeners
from a2atap.util.urls import Origin, target_of


class ProxyHandle:
    def __init__(
        self,
        run: int,
        peers: Sequence[Peer],
        listeners: Listeners,
        results: RunResults,
        settle: Callable[[], Awaitable[None]],
        add_secrets: Callable[[list[str], list[str]], None],
    ) -> None:
        self.run, self.results, self.settle, self.add_secrets = run, results, settle, add_secrets
        self._peers = {peer.name: (peer.url, Endpoints(peer.url)) for peer in peers}
        self._listeners = listeners
        self._urls: dict[tuple[str, CallerIdentity], str] = {}

    async def url_for(self, peer: str, identity: CallerIdentity) -> str:
        """Returns the URL at which the caller `identity` reaches `peer`. The first use opens a listener for it."""
        if (peer, identity) not in self._urls:
            url, endpoints = self._peers[peer]
            origin = Origin.of(url)
            assert origin
            listener = self._listeners.bind(
                UpstreamPeer(peer, origin, endpoints, identity=identity), origin, ListenAddress(LOOPBACK, 0)
            )
            self._urls[peer, identity] = f"{listener.local_origin}{target_of(url)}"
            await self._listeners.serve()
        return self._urls[peer, identity]
