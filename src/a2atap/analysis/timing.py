"""Splits a delegation's time into the peer's own work, its waiting on other peers, and the caller's lag."""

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
    """Returns the peer's timestamp for the state, if it gave one."""


def lags(observations: Iterable[Observation]) -> list[Interval]:
    """Returns the intervals in which the peer had stopped and the caller had not yet noticed or answered."""
    found = []
    for last, seen in pairwise(observations):
        if phase(last.state) is Phase.INTERRUPTED and (seen.is_turn or seen.is_poll):
            found.append((last.at, seen.call_began if seen.is_turn else seen.at))
        elif seen.is_poll and phase(last.state) is Phase.ACTIVE and phase(seen.state) is not Phase.ACTIVE:
            # Trust the peer's timestamp only if it falls between the calls. Otherwise the whole gap counts as lag.
            stamp = seen.stamp()
            found.append((stamp if stamp and last.call_began <= stamp <= seen.at else last.at, seen.call_began))
    return found


def split(whole: Interval, lagging: Iterable[Interval], children: Iterable[Interval]) -> list[tuple[float, float, str]]:
    """Cuts `whole` into (start, end, cause) stretches. Where causes overlap, LAG wins over WAITING."""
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
            winner = next((each for each in (LAG, WAITING) if depth[each] > 0), PEER)
            stretches.append((start, end, winner))
    return stretches
