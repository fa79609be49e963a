"""Finds the peers that were working on a delegation at a given time: the possible callers of an unattributed call."""

import sqlite3
from bisect import bisect_left
from collections import defaultdict
from math import inf

from a2atap.model.traffic import EndReason

# A peer may go on working after its caller has stopped waiting for the first event.
_PERIODS = """
    SELECT delegations.peer, delegations.at,
        CASE WHEN calls.ended != ? OR calls.first_event_at IS NOT NULL THEN delegations.ended_at END AS until
    FROM delegations JOIN calls ON calls.id = delegations.call
    WHERE delegations.run = ? AND delegations.at < ? AND (until IS NULL OR until > ?) ORDER BY delegations.at
"""


class BusyPeers:
    """An index of one run's delegations by peer and time."""

    def __init__(self, db: sqlite3.Connection, run: int, earliest: float = -inf, latest: float = inf) -> None:
        """Only times from `earliest` to `latest` may be asked about. A short period is quicker to index."""
        self._starts: defaultdict[str, list[float]] = defaultdict(list)
        self._latest_ends: defaultdict[str, list[float]] = defaultdict(list)
        """For each start, the latest end among the peer's delegations that had begun by then."""
        for peer, start, end in db.execute(_PERIODS, (EndReason.CLIENT_CLOSED.value, run, latest, earliest)):
            self._starts[peer].append(start)
            ends = self._latest_ends[peer]
            ends.append(max([inf if end is None else end, *ends[-1:]]))

    def at(self, time: float) -> tuple[str, ...]:
        begun = {peer: bisect_left(starts, time) for peer, starts in self._starts.items()}
        return tuple(peer for peer, count in begun.items() if count and self._latest_ends[peer][count - 1] > time)
