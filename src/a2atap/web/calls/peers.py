"""Lists the peers that Chat offers: the running tap's, and then those of the latest runs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from a2atap.protocol.cards.fields import CARD_PATH, LEGACY_CARD_PATH
from a2atap.query.sources import CALLS, CARDS
from a2atap.store.read.recording import Recording
from a2atap.util.errors import TapError
from a2atap.util.urls import Origin
from a2atap.viewmodel.peer_labels import PeerLabels
from a2atap.web.context import WebContext

_MOST_RUNS = 20
_MOST_CARDS = 50
_MOST_PEERS = 50


@dataclass(frozen=True)
class KnownPeer:
    name: str
    label: str
    url: str
    run: int
    is_live: bool
    """Whether it is a peer of the running tap."""


def known_peers(context: WebContext) -> list[KnownPeer]:
    live = (context.tap_status() or {}).get("run")
    found: dict[str, KnownPeer] = {}
    with suppress(TapError):  # there may be no recording yet
        with context.recording("all") as recording:
            latest = [run.number for run in reversed(recording.runs[-_MOST_RUNS:])]
        for run in dict.fromkeys(filter(None, (live, *latest))):
            with context.recording(run) as recording:
                labels = PeerLabels.of(recording)
                for name, url in _peers_of(recording).items():
                    found.setdefault(url.rstrip("/"), KnownPeer(name, labels.short(name), url, run, run == live))
    return list(found.values())[:_MOST_PEERS]


def _peers_of(recording: Recording) -> dict[str, str]:
    """Returns each peer's URL: the one that was declared, or else the one at which its card was fetched."""
    declared = {peer.name: peer.url for peer in recording.runs[0].setup.peers if Origin.of(peer.url)}
    return declared | {name: url for name, url in _card_urls(recording) if name not in declared}


def _card_urls(recording: Recording) -> Iterator[tuple[str, str]]:
    cards = recording.numbered(CARDS, [number for number, *_ in recording.numbers(CARDS, limit=_MOST_CARDS)])
    for call in recording.numbered(CALLS, [card.columns["_call"] for card in cards]):
        if (url := recording.exchange(call).request.url).partition("?")[0].endswith(".json"):
            yield call["peer"], url.removesuffix(CARD_PATH).removesuffix(LEGACY_CARD_PATH)
