"""Where a delegation's time went: to the peer's own work, to its waiting on others, or to the caller's lag."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise

from a2atap.model.states import Phase, phase

type Interval = tuple[float, float]

PEER, WAITING, LAG = "peer", "waiting", "lag"


@dataclass(frozen=True)
class Observation:
    """A state, as one call reported it."""

    at: float
    state: str
    call_began: float
    is_poll: bool
    is_turn: bool
    stamp: Callable[[], float | None]
    """The peer's own time for it."""


def lags(sightings: Iterable[Observation]) -> list[Interval]:
    """When the peer had stopped, and the caller had not yet noticed or answered."""
    found = []
    for last, seen in pairwise(sightings):
        if phase(last.state) is Phase.INTERRUPTED and (seen.is_turn or seen.is_poll):
            found.append((last.at, seen.call_began if seen.is_turn else seen.at))
        elif seen.is_poll and phase(last.state) is Phase.ACTIVE and phase(seen.state) is not Phase.ACTIVE:
            # The peer's clock is believed only if it fits. Without it, all of the last pause is taken for lag.
            stamp = seen.stamp()
            found.append((stamp if stamp and last.call_began <= stamp <= seen.at else last.at, seen.call_began))
    return found


def split(whole: Interval, lagging: Iterable[Interval], children: Iterable[Interval]) -> list[tuple[float, float, str]]:
    """`whole`, cut into stretches that each have one cause."""
    began, ended = whole
    edges = [(began, PEER, 0), (ended, PEER, 0)]
    for cause, intervals in ((LAG, lagging), (WAITING, children)):
        for start, end in intervals:
            if (start := max(start, began)) < (end := min(end, ended)):
                edges += (start, cause, 1), (end, cause, -1)
    depth = dict.fromkeys((PEER, WAITING, LAG), 0)
    stretches = []
    for (start, cause, change), (end, _, _) in pairwise(sorted(edges)):
        depth[cause] += change
        if end > start:
            stretches.append((start, end, LAG if depth[LAG] > 0 else WAITING if depth[WAITING] > 0 else PEER))
    return stretches
