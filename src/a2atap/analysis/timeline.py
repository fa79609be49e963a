"""One task's states in order, merged from calls that overlap and overtake each other."""

from bisect import bisect_right
from dataclasses import dataclass, field
from datetime import UTC, datetime

from a2atap.model.states import Phase, phase


@dataclass(slots=True)
class TimelineCursor:
    """A call, as one source of news about one task."""

    began: float
    is_turn: bool = False
    """It sent a message, so it is the one to hear that the task has stopped."""
    position: int | None = None
    """The step of the timeline that it reported last."""


@dataclass(slots=True)
class Timeline:
    states: list[str] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    """When the tap first saw each state."""
    stamp: float | None = None
    """The peer's own time for the current state."""

    @property
    def state(self) -> str | None:
        return self.states[-1] if self.states else None

    def report(self, witness: TimelineCursor, state: str, timestamp: str | None, at: float) -> bool:
        """Takes in a reported state. False if it is old news."""
        stamp = read_stamp(timestamp)
        if state != self.state:
            if self.states and self._is_stale(witness, state, stamp):
                return False
            self.states.append(state)
            self.times.append(at)
            self.stamp = stamp
        elif stamp is not None:
            self.stamp = max(stamp, self.stamp or stamp)
        witness.position = len(self.states) - 1
        return True

    def _is_stale(self, witness: TimelineCursor, state: str, stamp: float | None) -> bool:
        last = len(self.states) - 1
        if witness.position == last and witness.began <= self.times[last]:
            return False  # it told us the current state itself, and one call's order is beyond doubt
        overtaken = witness.began < self.times[last]
        has_ended, ends = phase(self.state) is Phase.TERMINAL, phase(state) is Phase.TERMINAL
        if ends != has_ended and (ends or overtaken):
            return has_ended
        if stamp is not None and self.stamp is not None and stamp != self.stamp:
            # Clocks of replicas differ, and so does precision. A new state from a later call is news all the same.
            return stamp < self.stamp and (overtaken or has_ended or state in (*self.states, "submitted"))
        if not overtaken or (witness.is_turn and phase(state) is not Phase.ACTIVE):
            return False
        # With no clock to go by, a call that is behind is taken to be going through the same steps.
        since = witness.position if witness.position is not None else bisect_right(self.times, witness.began) - 1
        if state in self.states[max(since, 0) :]:
            witness.position = self.states.index(state, max(since, 0))
            return True
        return state == "submitted"


def read_stamp(timestamp: str | None) -> float | None:
    try:
        moment = datetime.fromisoformat(timestamp or "")
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None
