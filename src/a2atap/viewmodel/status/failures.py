"""Decides which calls and delegations are shown as failed."""

from typing import NamedTuple

from a2atap.model.failures import failure_name
from a2atap.model.states import BAD_STATES, Phase, phase
from a2atap.model.traffic import EndReason
from a2atap.query.rows import Row


def call_failure(call: Row) -> str | None:
    """Return the name of the call's failure, or None if it did not fail."""
    error, has_event = call.content("error"), call["first_event"] is not None
    return failure_name(error.value, call["ended"], has_event=has_event, is_unreadable=bool(error.gap))


def captured_failure(call: Row) -> str | None:
    """Return a short name for the failure of a model, tool or HTTP call. Its `error` field has the server's words."""
    if not call["error"]:
        return call.ending if call.ending == EndReason.INTERRUPTED and call.ended is None else None
    if (call["status"] or 0) >= 400:
        return f"HTTP {call['status']}"
    return call.ending if call["error"] == call.ending or call["status"] is None else "error"


def delegation_failure(delegation: Row, last_call_failure: str | None) -> str | None:
    """Return the name of the delegation's failure. A failed last call counts only if the task had not stopped."""
    state = delegation["state"]
    if state in BAD_STATES:
        return str(state)
    return delegation["error"] or (last_call_failure if phase(state) is Phase.ACTIVE else None)


class LastCall(NamedTuple):
    """The time of a delegation's latest call, and that call's failure, if any."""

    at: float
    failure: str | None


def note_call(last_calls: dict[int, LastCall], call: Row) -> None:
    """Put `call` in `last_calls` if it is the latest call of its delegation."""
    if number := call.columns["_delegation"]:
        this = LastCall(call.ended or call.began, call_failure(call))
        last_calls[number] = max(this, last_calls.get(number, this), key=lambda each: each.at)
