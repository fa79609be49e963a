"""Sends the page's calls through the running tap, so that its replay, rewrites and breakpoints apply to them."""

from dataclasses import dataclass
from pathlib import Path

from a2atap.model.traffic import CallKind
from a2atap.server.environment import proxy_url
from a2atap.util.errors import BadInput
from a2atap.util.urls import Origin, target_of
from a2atap.web.context import WebContext
from a2atap.web.parent_tap import ParentTap


@dataclass(frozen=True)
class TapRoute:
    tap: ParentTap
    run: int
    peer: str | None = None
    listener: tuple[Origin, Origin] | None = None
    """The peer's own origin, and that of its listener."""
    proxy: str | None = None
    ca_file: Path | None = None

    def url_for(self, url: str, *, is_grpc: bool = False) -> str:
        """Returns the URL to call in place of `url`. Raises BadInput if the tap would not see that call."""
        origin = Origin.of(url)
        if self.listener and origin == self.listener[0]:
            return f"{self.listener[1]}{target_of(url)}"
        if (self.proxy and not is_grpc) or self.tap.order(is_listener=origin):
            return url
        raise BadInput(f"the page cannot reach {origin} through the tap. Call it from `a2atap web` instead.")


def find_route(context: WebContext, url: str, kind: CallKind = CallKind.A2A) -> TapRoute | None:
    """Returns the way to `url` through the tap, or None if the tap doesn't stand before it or wouldn't record it."""
    if not (context.tap and (status := context.tap_status()) and (origin := Origin.of(url))):
        return None
    with context.recording(status["run"]) as recording:
        setup = recording.runs[0].setup
    if kind not in (CallKind.A2A, *setup.capture):
        return None
    # Peers may share an origin, so those whose URL begins this one come first, the longest before the others.
    for peer in sorted(setup.peers, key=lambda peer: -len(peer.url) * url.startswith(peer.url)):
        own, listener = Origin.of(peer.url), Origin.of(status["peers"].get(peer.name, ""))
        if own and listener and origin in (own, listener):
            return TapRoute(context.tap, status["run"], peer.name, (own, listener))
    if context.tap.order(is_listener=origin):
        return TapRoute(context.tap, status["run"])
    if proxy := Origin.of(status["proxy"] or ""):
        address = proxy_url(proxy, context.config.proxy_credentials)
        return TapRoute(context.tap, status["run"], proxy=address, ca_file=Path(status["ca"]))
    return None
