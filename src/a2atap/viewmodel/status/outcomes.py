"""The words that say how a delegation or a call turned out."""

from collections.abc import Sequence

from a2atap.model.states import Phase, phase
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS
from a2atap.store.read.recording import Recording
from a2atap.util.text import one_line
from a2atap.viewmodel.labels import Label, Tone, state_label
from a2atap.viewmodel.status.failures import call_failure, captured_failure, delegation_failure


def is_in_progress(recording: Recording, row: Row) -> bool:
    """Return whether the row has not ended, and a recorder is still there to see it end."""
    return row.ended is None and any(run.is_live for run in recording.runs if run.number == row["run"])


def delegation_outcomes(recording: Recording, delegations: Sequence[Row]) -> list[Label]:
    last_calls = deciding_calls(recording, delegations)
    return [delegation_outcome(recording, row, last_calls.get(row["id"])) for row in delegations]


def deciding_calls(recording: Recording, delegations: Sequence[Row]) -> dict[str, Row]:
    """Return the last call of each delegation whose outcome that call can change, by the delegation's id."""
    undecided = [row for row in delegations if phase(row["state"]) is Phase.ACTIVE and not row["error"]]
    # A delegation without a task has only the call that started it.
    calls = recording.numbered(CALLS, [row.columns["_call"] for row in undecided if not row["task_id"]])
    calls += recording.last_calls([row for row in undecided if row["task_id"]])
    return {call["delegation"]: call for call in calls}


def delegation_outcome(recording: Recording, delegation: Row, last_call: Row | None) -> Label:
    """Return the delegation's failure, or else its task's state, or else whether it was answered without a task."""
    if failure := delegation_failure(delegation, call_failure(last_call) if last_call else None):
        return Label(one_line(failure), Tone.BAD)
    if delegation["state"]:
        return state_label(delegation["state"])
    if is_in_progress(recording, delegation):
        return Label("waiting", Tone.FAINT)
    # A message may have no text, only data or files.
    if delegation["reply"] or (last_call and any(each["kind"] == "message" for each in recording.events_of(last_call))):
        return Label("answered", Tone.GOOD)
    return Label("no answer", Tone.WARNING)


def call_outcome(call: Row) -> Label:
    """Return the call's failure, or else how it ended."""
    failure = call_failure(call)
    return Label(one_line(failure), Tone.BAD) if failure else Label(call["ended"])


def captured_outcome(recording: Recording, call: Row) -> Label:
    """Return the failure of a model, tool or HTTP call, or else whether it has been answered."""
    if failure := captured_failure(call):
        return Label(failure, Tone.BAD)
    if call.ended is not None:
        return Label("ok", Tone.GOOD)
    return Label("waiting", Tone.FAINT) if is_in_progress(recording, call) else Label("no answer", Tone.WARNING)
