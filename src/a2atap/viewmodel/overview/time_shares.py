"""The three parts into which a delegation's duration is split."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from a2atap.analysis.timing import LAG, PEER, WAITING
from a2atap.query.rows import STRETCHES, Row

CAUSE_LABELS = {PEER: "own work", WAITING: "waiting on others", LAG: "caller's lag"}
MODEL, TOOL = "model", "tool"
CALL_LABELS = {MODEL: "model call", TOOL: "tool call"}
"""The causes of the bars of captured calls, each of which has one stretch."""
_FIELDS = {PEER: "peer_time", WAITING: "waiting_time", LAG: "lag"}


@dataclass(frozen=True)
class TimeShare:
    """The total time that one cause took."""

    cause: str
    label: str
    seconds: float


class Stretch(NamedTuple):
    """One piece of a bar in the waterfall."""

    start: float
    end: float
    cause: str


def time_shares(delegation: Row) -> tuple[TimeShare, ...]:
    seconds = {cause: delegation[field] for cause, field in _FIELDS.items()}
    return tuple(TimeShare(cause, label, seconds[cause]) for cause, label in CAUSE_LABELS.items() if seconds[cause])


def stretches(delegation: Row, *, until_now: bool) -> tuple[Stretch, ...]:
    """Return a delegation's bar. With `until_now`, the time since its last news counts as the peer's own work."""
    found = tuple(map(Stretch._make, delegation.content(STRETCHES).value))
    if until_now:
        return *found, Stretch(found[-1].end if found else delegation.began, time.time(), PEER)
    return found
