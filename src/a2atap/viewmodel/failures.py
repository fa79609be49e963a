"""What every export marks as having gone wrong."""

from typing import NamedTuple

from a2atap.model.states import BAD_STATES, Phase, phase
from a2atap.model.traffic import EndReason
from a2atap.query.rows import Row

_UNREADABLE = "unreadable reply"


def call_failure(call: Row) -> str | None:
    error, ended = call.content("error"), call["ended"]
    # Clients leave a stream once they have what they need. One that leaves before any event gave up.
    is_content = ended == EndReason.CLIENT_CLOSED and call["first_event"] is not None
    broke = None if is_content or ended in (EndReason.OK, EndReason.OPEN) else ended
    return error.value or broke or (_UNREADABLE if error.gap else None)


def delegation_failure(delegation: Row, of_last_call: str | None) -> str | None:
    """A broken call counts only if it left the task's outcome unknown."""
    state = delegation["state"]
    if state in BAD_STATES:
        return str(state)
    return delegation["error"] or (of_last_call if phase(state) is Phase.ACTIVE else None)


class LastCall(NamedTuple):
    """When a delegation's calls were last heard of, and how that one went."""

    at: float
    failure: str | None


def note_call(last_calls: dict[int, LastCall], call: Row) -> None:
    if number := call.columns["_delegation"]:
        this = LastCall(call.ended or call.began, call_failure(call))
        last_calls[number] = max(this, last_calls.get(number, this), key=lambda each: each.at)
