"""One task's states in order, merged from calls that overlap and overtake each other."""

from bisect import bisect_right
from dataclasses import dataclass, field
from datetime import UTC, datetime

from a2atap.model.states import Phase, phase


@dataclass(slots=True)
class TimelineCursor:
    """One call's position in one task's timeline."""

    began: float
    is_turn: bool = False
    """True if the call sent a message, so it can be trusted when it reports that the task has stopped."""
    position: int | None = None
    """The index of the state that the call reported last."""


@dataclass(slots=True)
class Timeline:
    states: list[str] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    """When the tap first saw each state."""
    stamp: float | None = None
    """The peer's timestamp for the current state."""

    @property
    def state(self) -> str | None:
        return self.states[-1] if self.states else None

    def report(self, cursor: TimelineCursor, state: str, timestamp: str | None, at: float) -> bool:
        """Records a state that a call reported. Returns False if the report is stale."""
        stamp = read_stamp(timestamp)
        if state != self.state:
            if self.states and self._is_stale(cursor, state, stamp):
                return False
            self.states.append(state)
            self.times.append(at)
            self.stamp = stamp
        elif stamp is not None:
            self.stamp = max(stamp, self.stamp or stamp)
        cursor.position = len(self.states) - 1
        return True

    def _is_stale(self, cursor: TimelineCursor, state: str, stamp: float | None) -> bool:
        """Whether a state that differs from the current one is older than it. May advance a lagging cursor."""
        last = len(self.states) - 1
        if cursor.position == last and cursor.began <= self.times[last]:
            return False  # this call reported the current state, and its own events are in order
        overtaken = cursor.began < self.times[last]
        has_ended, ends = phase(self.state) is Phase.TERMINAL, phase(state) is Phase.TERMINAL
        if ends != has_ended and (ends or overtaken):
            return has_ended
        if stamp is not None and self.stamp is not None and stamp != self.stamp:
            # Replicas' clocks and precision differ, so a later call's unseen state counts despite an older stamp.
            return stamp < self.stamp and (overtaken or has_ended or state in (*self.states, "submitted"))
        if not overtaken or (cursor.is_turn and phase(state) is not Phase.ACTIVE):
            return False
        # Without timestamps, assume that a call that is behind is going through the same states.
        since = cursor.position if cursor.position is not None else bisect_right(self.times, cursor.began) - 1
        if state in self.states[max(since, 0) :]:
            cursor.position = self.states.index(state, max(since, 0))
            return True
        return state == "submitted"


def read_stamp(timestamp: str | None) -> float | None:
    try:
        parsed = datetime.fromisoformat(timestamp or "")
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None
