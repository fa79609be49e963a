"""Says how long the peer was silent in a delegation that hung."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from a2atap.model.states import Phase, phase
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS
from a2atap.store.read.recording import Recording
from a2atap.util.text import elapsed
from a2atap.viewmodel.labels import Label, Tone
from a2atap.viewmodel.related import grouped_by

_ENDINGS = {
    EndReason.CLIENT_CLOSED: "until the client gave up",
    EndReason.PEER_CLOSED: "and then closed the connection",
    EndReason.INTERRUPTED: "until the run ended",
}
_SHORTEST_SILENCE = 0.25  # a client that has what it needs leaves sooner
_SHORTEST_WAIT = 1.0


class Silence(NamedTuple):
    call: str
    """The id of the call that waited last."""
    seconds: float
    brief: Label
    """Such as "silent 30s", for a list."""
    sentence: Label


def silences(recording: Recording, delegations: Sequence[Row]) -> dict[str, Silence]:
    """Return the silence of each delegation that hung, by its id. A client may have canceled the task afterwards."""
    unfinished = [row for row in delegations if phase(row["state"]) is Phase.ACTIVE or row["state"] == "canceled"]
    # A delegation without a task has only the call that started it.
    calls = recording.numbered(CALLS, [row.columns["_call"] for row in unfinished if not row["task_id"]])
    if with_tasks := [row for row in unfinished if row["task_id"]]:
        since = min(row.columns["_call"] for row in with_tasks)
        calls += recording.of_delegations(CALLS, [row.number for row in with_tasks], since=since)
    waits = grouped_by(
        (call for call in calls if call["method"] in (*op.SENDS, *op.STREAMS, op.GET_TASK)), "delegation"
    )
    found = {row["id"]: _silence(recording, row, waits[row["id"],]) for row in unfinished if waits[row["id"],]}
    return {handle: silence for handle, silence in found.items() if silence}


def _silence(recording: Recording, delegation: Row, calls: Sequence[Row]) -> Silence | None:
    call = max(calls, key=lambda each: each.ended or float("inf"))
    if call["error"] or (not delegation["task_id"] and call["first_event"] is not None):
        return None
    if call["ended"] == EndReason.OK:
        is_polled = call["method"] == op.GET_TASK and phase(delegation["state"]) is Phase.ACTIVE
        return _unchanged(recording, delegation, call) if is_polled else None
    run = next(run for run in recording.runs if run.number == call["run"])
    is_open = call["ended"] == EndReason.OPEN
    end = time.time() if is_open else call.ended or run.ended_at
    if end is None or not (is_open or call["ended"] in _ENDINGS):
        return None
    seconds = end - (recording.last_event_at(call) or call.began)
    if seconds < (_SHORTEST_WAIT if is_open else _SHORTEST_SILENCE):
        return None
    if recording.exchange(call).held_until:
        return _worded(
            call, seconds, "held", "a breakpoint held the call, and the client got nothing for {}", Tone.FAINT
        )
    if is_open:
        return _worded(
            call, seconds, "silent", "the peer has been silent for {}, and the call is still open", Tone.FAINT
        )
    return _worded(call, seconds, "silent", f"the peer was silent for {{}}, {_ENDINGS[call['ended']]}", Tone.WARNING)


def _unchanged(recording: Recording, delegation: Row, last_poll: Row) -> Silence | None:
    seconds = last_poll.began - (recording.last_change_at(delegation) or last_poll.began)
    if seconds < _SHORTEST_WAIT:
        return None
    tone = Tone.FAINT if any(run.is_live for run in recording.runs if run.number == last_poll["run"]) else Tone.WARNING
    return _worded(last_poll, seconds, "no news", "the last {} of polling brought no new state or text", tone)


def _worded(call: Row, seconds: float, word: str, sentence: str, tone: Tone) -> Silence:
    return Silence(
        call["id"], seconds, Label(f"{word} {elapsed(seconds)}", tone), Label(sentence.format(elapsed(seconds)), tone)
    )
