"""Puts words to the arrows of a sequence diagram."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Literal

from a2atap.model.states import Phase, phase
from a2atap.protocol import operations as op
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, DELEGATIONS, EVENTS, HTTP_CALLS, SOURCES, TRANSITIONS
from a2atap.store.read.feed import BATCH
from a2atap.store.read.recording import Recording
from a2atap.util.text import one_line
from a2atap.viewmodel.captured.summaries import asked, tools_asked_for
from a2atap.viewmodel.content.delivery import Delivery
from a2atap.viewmodel.content.passages import request_gist
from a2atap.viewmodel.detail.conversation import event_text
from a2atap.viewmodel.diagrams.arrow_order import ArrowKey, ArrowOrder, Cause
from a2atap.viewmodel.diagrams.summary import CallerNames
from a2atap.viewmodel.status.failures import call_failure, captured_failure
from a2atap.viewmodel.status.silences import silences

type ArrowKind = Literal["request", "reply", "failure"]

_LONGEST_LABEL = 80
_REPORTS = {"task", "status", "message"}


@dataclass(frozen=True)
class Arrow:
    at: float
    sender: str
    receiver: str
    label: str
    kind: ArrowKind
    run: int
    delegation: str | None
    call: str
    event: str | None
    """The id of the event of the call's reply that the arrow shows, if any."""


def arrows(recording: Recording) -> list[Arrow]:
    """Return all the arrows, in time order."""
    order = ArrowOrder()
    order.update(recording)
    return list(describe_arrows(recording, CallerNames(recording), order.keys).values())


def describe_arrows(recording: Recording, names: CallerNames, keys: Sequence[ArrowKey]) -> dict[ArrowKey, Arrow]:
    """Return an arrow for each key, reading only the rows that those need."""
    return dict(each for batch in batched(keys, BATCH) for each in _Batch(recording, names, batch).arrows())


class _Batch:
    def __init__(self, recording: Recording, names: CallerNames, keys: Sequence[ArrowKey]) -> None:
        self._recording, self._names, self._keys = recording, names, keys
        self._rows = {
            (source, row.number): row
            for source in {key.source for key in keys}
            for row in recording.picked(SOURCES[source], _id={key.number for key in keys if key.source == source})
        }
        steps = self._rows_for(Cause.TRANSITION)
        completed = {step.columns["_task"] for step in steps if step["to"] == "completed"}
        all_steps = recording.picked(TRANSITIONS, ("call",), _task=completed)
        numbers = {row.columns["_call"] for row in (*steps, *all_steps, *self._rows_for(Cause.MESSAGE))}
        calls = (*recording.picked(CALLS, _id=numbers), *self._rows_for(Cause.REQUEST, Cause.ENDING))
        self._calls = {call["id"]: call for call in calls}
        made = [*self._calls.values(), *self._rows_for(Cause.CAPTURED)]
        self._callers = dict(zip((row["id"] for row in made), names.of_each(made), strict=True))

        found = recording.picked(DELEGATIONS, _id={call.columns["_delegation"] for call in calls})
        self._delegations = {row["id"]: row for row in found}
        self._last_steps = {self._calls[step["call"]]["delegation"]: step.number for step in all_steps}
        tasks, times = {step.columns["_task"] for step in steps}, {step.began for step in steps}
        reports = recording.picked(EVENTS, _task=tasks, at=times, kind=_REPORTS)
        self._reports = {(event["call"], event.began, event["state"]): event for event in reports}
        ended = {call["delegation"] for call in self._rows_for(Cause.ENDING)}
        hung = silences(recording, [row for row in found if row["id"] in ended])
        self._silences = {silence.call: silence.brief.text for silence in hung.values()}

    def arrows(self) -> Iterator[tuple[ArrowKey, Arrow]]:
        describers = {
            Cause.REQUEST: self._request,
            Cause.MESSAGE: self._message,
            Cause.TRANSITION: self._transition,
            Cause.ENDING: self._ending,
            Cause.CAPTURED: self._captured,
        }
        # A model call that turns out to be a redirect is deleted.
        return ((key, describers[key.cause](key, row)) for key in self._keys if (row := self._row(key)))

    def _row(self, key: ArrowKey) -> Row | None:
        return self._rows.get((key.source, key.number))

    def _rows_for(self, *causes: Cause) -> list[Row]:
        return [row for key in self._keys if key.cause in causes and (row := self._row(key))]

    def _request(self, key: ArrowKey, call: Row) -> Arrow:
        text = request_gist(call["request"]) if call["method"] in op.SENDS else None
        return self._arrow(key, call, text or call["method"], "request")

    def _message(self, key: ArrowKey, event: Row) -> Arrow:
        return self._arrow(key, self._calls[event["call"]], event_text(event) or "a message", "reply", event)

    def _transition(self, key: ArrowKey, step: Row) -> Arrow:
        call, state = self._calls[step["call"]], step["to"]
        report = self._reports.get((call["id"], step.began, state))
        text = event_text(report) if report and phase(state) is not Phase.ACTIVE else None
        delegation = self._delegations.get(call["delegation"])
        if state == "completed" and delegation and self._last_steps[delegation["id"]] == step.number:
            text = Delivery.of(self._recording, delegation).answer
        return self._arrow(key, call, _label(state, text), "failure" if key.is_failure else "reply", report)

    def _ending(self, key: ArrowKey, call: Row) -> Arrow:
        silence = self._silences.get(call["id"])
        if not (failure := call_failure(call)):
            return self._arrow(key, call, _label("stopped listening", silence), "request")
        *_, error = None, *self._recording.events_of(call, kind="error")
        name = f"HTTP {call['status']}" if failure == HTTP_ERROR else failure
        return self._arrow(key, call, _label(name, error["text"] if error else silence), "failure", error)

    def _captured(self, key: ArrowKey, call: Row) -> Arrow:
        caller, callee = self._callers[call["id"]], self._names.callee(call)
        ids = call["run"], call.columns.get("parent"), call["id"], None
        if not key.is_answer:
            label = one_line(asked(self._recording, call), _LONGEST_LABEL)
            return Arrow(key.at, caller, callee, label, "request", *ids)
        label = one_line(_captured_answer(call), _LONGEST_LABEL)
        return Arrow(key.at, callee, caller, label, "failure" if key.is_failure else "reply", *ids)

    def _arrow(self, key: ArrowKey, call: Row, label: str, kind: ArrowKind, event: Row | None = None) -> Arrow:
        caller = self._callers[call["id"]]
        sender, receiver = (caller, call["peer"]) if kind == "request" else (call["peer"], caller)
        ids = call["run"], call["delegation"], call["id"], event["id"] if event else None
        return Arrow(key.at, sender, receiver, one_line(label, _LONGEST_LABEL), kind, *ids)


def _captured_answer(call: Row) -> str:
    if failure := captured_failure(call):
        return _label(failure, None if call["error"] in (failure, HTTP_ERROR) else call["error"])
    if call.source is HTTP_CALLS:
        return f"HTTP {call['status']}"
    return tools_asked_for(call) or call["reply"] or "ok"


def _label(name: str, text: str | None) -> str:
    return f"{name}: {text}" if text else name
