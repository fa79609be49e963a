"""One run's graph and sequence as the page asks for them: the graph whole, and the sequence a slice at a time."""

from dataclasses import dataclass
from math import inf

from a2atap.store.read.recording import Recording
from a2atap.util.errors import BadInput
from a2atap.viewmodel.diagrams.agent_graph import AgentGraph, Graph
from a2atap.viewmodel.diagrams.arrow_order import ArrowKey, ArrowOrder, Cause
from a2atap.viewmodel.diagrams.arrows import Arrow, ArrowKind, describe_arrows
from a2atap.viewmodel.related import find

_NEARBY = 20
"""How many arrows from a row's start are searched for the row's own."""


@dataclass(frozen=True)
class Step:
    id: str
    """The event or the call that the arrow shows."""
    at: float
    """Seconds since the run's first call."""
    sender: str
    receiver: str
    label: str
    kind: ArrowKind
    call: str
    delegation: str | None


@dataclass(frozen=True)
class Steps:
    total: int
    rows: tuple[Step, ...]
    failures: int
    is_complete: bool


class RunDiagrams:
    """Each method takes a snapshot of the one run that is no older than the snapshot before."""

    def __init__(self, seconds: float = inf) -> None:
        """A call reads for about `seconds`. If that is not enough, it says so, and the next call reads on."""
        self._seconds = seconds
        self._agents, self._order = AgentGraph(), ArrowOrder()
        self._transitions: dict[ArrowKey, Arrow] = {}
        """Those of the last slice. An answer's label takes decoding every event of its task."""

    def graph(self, recording: Recording) -> Graph:
        self._agents.update(recording, self._seconds)
        return self._agents.graph(recording)

    def steps(self, recording: Recording, first: int = 0, count: int | None = None) -> Steps:
        self._agents.update(recording, self._seconds / 2)
        self._order.update(recording, self._seconds)
        keys = self._order.keys[first : None if count is None else first + count]
        known = {key: self._transitions[key] for key in keys if key in self._transitions}
        found = known | self._described(recording, [key for key in keys if key not in known])
        self._transitions = {key: arrow for key, arrow in found.items() if key.cause is Cause.TRANSITION}
        began = self._agents.began
        rows = tuple(_step(found[key], began or self._order.keys[0].at) for key in keys if key in found)
        is_complete = self._order.is_complete and self._agents.is_complete
        return Steps(len(self._order.keys), rows, len(self._order.failures), is_complete)

    def index_of(self, recording: Recording, handle: str) -> int | None:
        """Return the index of the first step of a delegation, a call or an event, among those read so far."""
        try:
            first = self._order.index_at(find(recording, handle)[-1].began)
        except BadInput:
            return None
        nearby = self._described(recording, self._order.keys[first : first + _NEARBY])
        for index, arrow in enumerate(nearby.values(), first):
            if handle in (arrow.event, arrow.call, arrow.delegation):
                return index
        return None

    def next_failure(self, after: int) -> int | None:
        return self._order.next_failure(after)

    def _described(self, recording: Recording, keys: list[ArrowKey]) -> dict[ArrowKey, Arrow]:
        return describe_arrows(recording, self._agents.names(recording), keys)


def _step(arrow: Arrow, began: float) -> Step:
    at, parties = round(arrow.at - began, 6), (arrow.sender, arrow.receiver)
    return Step(arrow.event or arrow.call, at, *parties, arrow.label, arrow.kind, arrow.call, arrow.delegation)
