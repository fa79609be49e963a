"""One call that the web page makes, and its reply so far."""

from dataclasses import dataclass
from itertools import groupby
from typing import Protocol

from a2atap.analysis.task_result import TaskResult
from a2atap.model.findings import Finding, grouped
from a2atap.model.states import Phase, phase
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.util import jsontext
from a2atap.util.text import elapsed, escape_controls, one_line
from a2atap.util.values import Json, get_in, list_at, string_at
from a2atap.viewmodel.content.parts import ShownPart, show_parts
from a2atap.viewmodel.labels import Label, Line, Tone, states_line
from a2atap.viewmodel.peer_labels import PeerLabels
from a2atap.viewmodel.status.findings import FindingList, list_findings

_MOST_MESSAGES = 200
_MOST_STATES = 8
_LONGEST_BODY = 200_000


class Mask(Protocol):
    def __call__(self, text: str) -> str: ...

    def document(self, json_text: str) -> str: ...


@dataclass(frozen=True)
class Progress:
    """What is known about a call, not redacted."""

    run: int
    request: A2ARequest | None
    """None for a model, MCP or HTTP call, whose reply is in `body` and not in `events`."""
    call: str | None = None
    status: int = 0
    events: tuple[Event, ...] = ()
    body: bytes = b""
    findings: tuple[Finding, ...] = ()
    is_done: bool = False
    problem: str | None = None
    duration: float | None = None


@dataclass(frozen=True)
class Content:
    title: str
    """An artifact's name. Empty for the agent's messages."""
    parts: list[ShownPart]


@dataclass(frozen=True)
class Turn:
    run: int
    call: str | None
    """The call's id in the recording, once it is there."""
    is_done: bool
    outcome: Line
    duration: str | None
    problem: str | None
    task_id: str | None
    context_id: str | None
    is_waiting: bool
    """Whether the task waits for input, so that the next message belongs to it."""
    contents: list[Content]
    body: str | None
    """The reply as text, if it has no messages or artifacts to show."""
    findings: FindingList


def show_turn(progress: Progress, mask: Mask) -> Turn:
    events = progress.events
    states = [state for state, _ in groupby(event.state for event in events if event.state)]
    problem = progress.problem and escape_controls(mask(f"The call got {progress.problem}."))
    failed = {each.call for each in progress.findings if each.call and problem}
    return Turn(
        run=progress.run,
        call=progress.call,
        is_done=progress.is_done,
        outcome=states_line(map(mask, states[-_MOST_STATES:])) or _outcome_without_a_task(progress),
        duration=None if progress.duration is None else elapsed(progress.duration),
        problem=problem,
        task_id=next((event.task_id for event in events if event.kind != "message" and event.task_id), None),
        context_id=next((event.context_id for event in events if event.context_id), None),
        is_waiting=bool(states) and phase(states[-1]) is Phase.INTERRUPTED,
        contents=_contents(progress, mask),
        body=_body(progress, mask),
        findings=list_findings(grouped(progress.findings), PeerLabels({}), failed),
    )


def _outcome_without_a_task(progress: Progress) -> Line:
    if progress.problem:
        return (Label("failed", Tone.BAD),)
    if any(event.kind == "message" for event in progress.events):
        return (Label("answered", Tone.GOOD),)
    if progress.status:
        return (Label(f"HTTP {progress.status}", Tone.GOOD if progress.status < 300 else Tone.BAD),)
    return (Label("waiting", Tone.FAINT),)


def _contents(progress: Progress, mask: Mask) -> list[Content]:
    task = TaskResult.of_one_call(progress.events).task
    shown = {"task": {"artifacts": list_at(task, "artifacts"), "history": _agent_messages(progress, task)}}
    masked = jsontext.parse(mask.document(jsontext.dump(shown)), depth=1000)["task"]
    said = [part for message in masked["history"] for part in show_parts(list_at(message, "parts"))]
    artifacts = [
        Content(one_line(string_at(each, "name") or "Artifact"), show_parts(list_at(each, "parts"), are_chunks=True))
        for each in masked["artifacts"]
    ]
    return [Content("", said), *artifacts] if said else artifacts


def _agent_messages(progress: Progress, task: Json) -> list[Json]:
    events, request = progress.events, progress.request
    if request and request.method == op.SEND_STREAMING and request.task_id and len(events) > 1:
        events = events[events[0].kind == "task" :]  # its status is that of the turn before
    messages = [event.agent_message for event in events if event.agent_message]
    if not (messages or list_at(task, "artifacts")):
        messages = list_at(task, "history")[-1:]
    from_agent = (each for each in messages if get_in(each, "role") not in ("ROLE_USER", "user"))
    return [message for message, _ in groupby(from_agent)][-_MOST_MESSAGES:]


def _body(progress: Progress, mask: Mask) -> str | None:
    others = [event.body for event in progress.events if event.kind in ("other", "error") and event.body is not None]
    text = jsontext.dump(others[-1]) if others else progress.body.decode("utf-8", "replace")
    shown = mask(text[: 2 * _LONGEST_BODY])  # more than is shown, so that the cut splits no secret
    return (f"{shown[:_LONGEST_BODY]}…" if len(shown) > _LONGEST_BODY else shown) or None
