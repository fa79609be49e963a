"""Binds a tap's ports, and publishes their URLs in environment variables and the ready file."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from a2atap.model.traffic import MOCK_URL, Peer
from a2atap.pipeline.listeners import Listener, UpstreamPeer
from a2atap.protocol.routing.classifier import Endpoints
from a2atap.server import environment, trust
from a2atap.server.config import ListenAddress, TapConfig
from a2atap.server.listeners import Listeners
from a2atap.server.upstream_proxy import UpstreamProxies
from a2atap.util.errors import BadInput
from a2atap.util.files import check_target, write_atomically
from a2atap.util.urls import Origin, is_loopback, target_of
from a2atap.util.values import Object


class BoundAddresses:
    def __init__(
        self, config: TapConfig, ports: Listeners, proxies: UpstreamProxies, warn_once: Callable[[str], None]
    ) -> None:
        self._config, self._ports, self._warn_once = config, ports, warn_once
        self.listeners = {peer.name: self._open_for(peer, address) for peer, address in config.peers.items()}
        self.proxy = self.push_origin = self.ca_path = None
        if config.proxy:
            self._warn_if_exposed(
                config.proxy.address, "whoever can reach it, and has the password, can call any host."
            )
            self.proxy = ports.bind_shared(config.proxy.address, "as a proxy", "--listen").local_origin
            self.ca_path = environment.ca_path()
        if config.push:
            self._warn_if_exposed(config.push.address, "whoever learns one of its URLs can call your webhook.")
            self.push_origin = ports.bind_shared(config.push.address, "for pushes", "--push-listen").local_origin
        self._refuse_loops(proxies)

    def url_for(self, peer: Peer) -> str:
        return f"{self.listeners[peer.name].local_origin}{target_of(peer.url)}"

    def as_json(self) -> Object:
        return {
            "peers": self._urls(),
            "proxy": self.proxy and str(self.proxy),
            "ca": self.ca_path and str(self.ca_path),
        }

    def variables(self, *, is_isolated: bool = False) -> dict[str, str]:
        """Returns the environment variables that point a wrapped command at the tap."""
        if self._config.proxy and self.proxy and self.ca_path:
            return environment.for_proxy(
                environment.proxy_url(self.proxy, self._config.proxy.credentials), self.ca_path
            )
        has_tls_peers = any(listener.origin.scheme == "https" for listener in self.listeners.values())
        variables = environment.for_listeners(self._urls(), has_tls_peers=has_tls_peers)
        if is_isolated and has_tls_peers:  # a client that dials such a peer itself meets the tap
            variables |= trust.trusting(environment.ca_path())
        return variables

    def _urls(self) -> dict[str, str]:
        return {peer.name: self.url_for(peer) for peer in self._config.peers}

    def _open_for(self, peer: Peer, address: ListenAddress) -> Listener:
        origin = Origin.of(peer.url)
        assert origin
        exposed = "the mock" if peer.url == MOCK_URL else "your peers through it"
        self._warn_if_exposed(address, f"whoever can reach it can call {exposed}.")
        return self._ports.bind(UpstreamPeer(peer.name, origin, Endpoints(peer.url)), origin, address)

    def _warn_if_exposed(self, address: ListenAddress, risk: str) -> None:
        if not is_loopback(address.host):
            self._warn_once(f"listening on {address.host}: {risk}")

    def _refuse_loops(self, proxies: UpstreamProxies) -> None:
        for listener in self.listeners.values():
            if self._ports.is_ours(listener.origin):
                raise BadInput(
                    f"the peer's URL {listener.origin} points at a2atap itself.\n"
                    "Give the peer's own address, or move the tap with --listen."
                )
        # In a shell that was set up by hand, the variables name this very tap.
        proxies.by_scheme = {
            scheme: proxy for scheme, proxy in proxies.by_scheme.items() if not self._ports.is_ours(proxy.origin)
        }


def write_ready_file(path: Path | None, urls: Object) -> None:
    if path:
        text = json.dumps(urls)
        may_hold_a_key = "?" in text
        write_atomically(path, [text, "\n"], 0o600 if may_hold_a_key else 0o666, make_folder=True)


def clear_ready_file(path: Path | None, db: Path) -> None:
    """Deletes an earlier run's ready file, which would send a waiting script to the wrong ports."""
    if path:
        check_target(path, unless=db)
    if path and path.is_file():
        with suppress(OSError):
            path.unlink()
