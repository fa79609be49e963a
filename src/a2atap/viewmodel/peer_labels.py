"""What to call a peer that has only its address for a name: the name on its card."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Self

from a2atap.util.text import one_line

if TYPE_CHECKING:  # the live log starts without it
    from a2atap.store.read.recording import Recording

_ADDRESS = re.compile(r"[^/\s]+:[0-9]+([/?].*)?")
_HOLDS_AN_ADDRESS = re.compile(r"\S:[0-9]")
_CALLERS = ("client", "unknown caller")
_LONGEST_NAME = 32


class PeerLabels:
    """No two peers get the same label, so a card can't pass its agent off as another."""

    def __init__(self, agents: Mapping[str, str], peers: Iterable[str] = ()) -> None:
        """`agents` has the name on each peer's card, and `peers` the names of the run's peers."""
        names = {peer: one_line(name, _LONGEST_NAME).strip() for peer, name in agents.items()}
        self._names = {peer: name for peer, name in names.items() if name and _ADDRESS.fullmatch(peer)}
        self._uses = Counter([*self._names.values(), *peers, *_CALLERS])

    @classmethod
    def of(cls, recording: "Recording") -> Self:
        return cls(recording.agent_names(), (peer.name for run in recording.runs for peer in run.setup.peers))

    def short(self, peer: str) -> str:
        """Return the card's name, with the address only if the name alone could be taken for another peer's."""
        name = self._names.get(peer)
        is_distinct = name and self._uses[name] == 1 and not _HOLDS_AN_ADDRESS.search(name)
        return name if name and is_distinct else self.full(peer)

    def full(self, peer: str) -> str:
        return f"{self._names[peer]} ({peer})" if peer in self._names else peer
