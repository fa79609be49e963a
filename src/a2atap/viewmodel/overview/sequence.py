"""Turns a run into the arrows of a sequence diagram."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched
from typing import Literal

from a2atap.model.states import BAD_STATES, Phase, phase
from a2atap.model.traffic import CallKind, EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, DELEGATIONS, EVENTS, HTTP_CALLS, TRANSITIONS
from a2atap.store.read.recording import Recording
from a2atap.util.text import one_line
from a2atap.viewmodel.captured.phrases import is_optional_mcp_request
from a2atap.viewmodel.captured.summaries import asked, callee_of, in_time_order, server_of, tools_asked_for
from a2atap.viewmodel.content.delivery import Delivery
from a2atap.viewmodel.content.passages import request_gist
from a2atap.viewmodel.detail.conversation import event_text
from a2atap.viewmodel.status.failures import call_failure, captured_failure
from a2atap.viewmodel.status.silences import silences

type ArrowKind = Literal["request", "reply", "failure"]

_LONGEST_LABEL = 80
_ROWS_PER_QUERY = 5000
_ROUTINE_METHODS = (op.GET_TASK, op.PUSH, *op.CARDS)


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


class CallerNames:
    """Names callers in a diagram. The names for the client and an unknown caller never clash with a peer's."""

    def __init__(self, recording: Recording) -> None:
        self._peers = {name for run in recording.runs for name in recording.peer_names(run)}
        self.client, self.unknown = self._unused("client"), self._unused("unknown caller")

    def of(self, row: Row) -> str:
        """Return the name of the caller of a call or a delegation."""
        caller = row.content("caller")
        return self.unknown if caller.alternatives else caller.value or self.client

    def callee(self, row: Row) -> str:
        """Return the name of whom a row asked. A model never shares its name with a peer or a caller."""
        name = callee_of(row)
        while name != server_of(row) and name in (*self._peers, self.client, self.unknown):
            name += "'"
        return name

    def _unused(self, name: str) -> str:
        return self._unused(f"{name}'") if name in self._peers else name


def arrows(recording: Recording) -> list[Arrow]:
    """Return the arrows in time order. Card fetches, polls with no news and MCP's setup show only if they failed."""
    sequence = _Sequence(recording)
    found = (*sequence.requests(), *sequence.replies(), *sequence.failures(), *_captured_arrows(recording))
    return sorted(found, key=lambda arrow: arrow.at)


def _captured_arrows(recording: Recording) -> Iterator[Arrow]:
    names = CallerNames(recording)
    for call in in_time_order(recording, CAPTURED_SOURCES):
        failure = captured_failure(call)
        if call.source is HTTP_CALLS:
            exchange = recording.exchange(call)
            if is_optional_mcp_request(exchange) or (exchange.kind is CallKind.MCP and not failure):
                continue
        caller, callee, ids = names.of(call), names.callee(call), (call["run"], call["parent"], call["id"], None)
        yield Arrow(call.began, caller, callee, one_line(asked(recording, call), _LONGEST_LABEL), "request", *ids)
        if failure or call.ended is not None:
            label = one_line(_captured_answer(call, failure), _LONGEST_LABEL)
            yield Arrow(call.ended or call.began, callee, caller, label, "failure" if failure else "reply", *ids)


def _captured_answer(call: Row, failure: str | None) -> str:
    if failure:
        return _label(failure, None if call["error"] in (failure, HTTP_ERROR) else call["error"])
    if call.source is HTTP_CALLS:
        return f"HTTP {call['status']}"
    return tools_asked_for(call) or call["reply"] or "ok"


class _Sequence:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._callers = CallerNames(recording)
        self._delegations = {row["id"]: row for row in recording.rows(DELEGATIONS)}
        self._calls = {row["id"]: row for row in recording.rows(CALLS)}
        self._transitions = list(recording.rows(TRANSITIONS))
        self._events = [row for row in recording.rows(EVENTS) if row["kind"] != "artifact"]

    def requests(self) -> Iterator[Arrow]:
        for call in self._calls.values():
            if call["method"] not in _ROUTINE_METHODS or call_failure(call):
                text = request_gist(call["request"]) if call["method"] in op.SENDS else None
                yield self._arrow(call.began, call, text or call["method"], "request")

    def replies(self) -> Iterator[Arrow]:
        for event in self._events:
            if event["kind"] == "message":
                yield self._arrow(
                    event.began, self._calls[event["call"]], event_text(event) or "a message", "reply", event
                )
        reports = {(event["call"], event.began, event["state"]): event for event in self._events}
        last_steps = {self._calls[step["call"]]["delegation"]: step for step in self._transitions}
        for step in self._transitions:
            call, state = self._calls[step["call"]], step["to"]
            report, delegation = reports.get((call["id"], step.began, state)), self._delegations.get(call["delegation"])
            text = event_text(report) if report and phase(state) is not Phase.ACTIVE else None
            if state == "completed" and delegation and last_steps[delegation["id"]] is step:
                text = Delivery.of(self._recording, delegation).answer
            kind: ArrowKind = "failure" if state in BAD_STATES else "reply"
            yield self._arrow(step.began, call, _label(state, text), kind, report)

    def failures(self) -> Iterator[Arrow]:
        errors = {event["call"]: event for event in self._events if event["kind"] == "error"}
        hung = {
            silence.call: silence.brief.text
            for batch in batched(self._delegations.values(), _ROWS_PER_QUERY)
            for silence in silences(self._recording, batch).values()
        }
        for call in self._calls.values():
            at, error = call.ended or call.began, errors.get(call["id"])
            delegation = self._delegations.get(call["delegation"])
            if failure := call_failure(call):
                name = f"HTTP {call['status']}" if failure == "HttpError" else failure
                yield self._arrow(
                    at, call, _label(name, error["text"] if error else hung.get(call["id"])), "failure", error
                )
            elif call["ended"] == EndReason.CLIENT_CLOSED and delegation and delegation.ended is None:
                yield self._arrow(at, call, _label("stopped listening", hung.get(call["id"])), "request")

    def _arrow(self, at: float, call: Row, label: str, kind: ArrowKind, event: Row | None = None) -> Arrow:
        caller = self._callers.of(call)
        sender, receiver = (caller, call["peer"]) if kind == "request" else (call["peer"], caller)
        ids = call["run"], call["delegation"], call["id"], event["id"] if event else None
        return Arrow(at, sender, receiver, one_line(label, _LONGEST_LABEL), kind, *ids)


def _label(name: str, text: str | None) -> str:
    return f"{name}: {text}" if text else name
