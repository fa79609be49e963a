"""A run as the arrows of a sequence diagram."""

from collections.abc import Iterator
from dataclasses import dataclass

from a2atap.model.text import one_line
from a2atap.query.sources import CALLS, DELEGATIONS, EVENTS, TRANSITIONS
from a2atap.store.recording import Recording
from a2atap.wire import operations as op

CLIENT = "client"


@dataclass(frozen=True)
class Arrow:
    at: float
    sender: str
    receiver: str
    label: str
    kind: str
    """request, reply or failure."""
    call: str
    delegation: str | None


def client_name(recording: Recording) -> str:
    """For whoever made the calls that no known peer made."""
    peers = {name for run in recording.runs for name in recording.peer_names(run)}
    return next(name for name in (CLIENT + "'" * n for n in range(len(peers) + 1)) if name not in peers)


def arrows(recording: Recording) -> list[Arrow]:
    """Cards, and polls that brought no news, are left out."""
    return sorted(_arrows(recording), key=lambda arrow: arrow.at)


def _arrows(recording: Recording) -> Iterator[Arrow]:
    client = client_name(recording)
    delegations = {row["id"]: row for row in recording.rows(DELEGATIONS)}
    calls: dict[str, tuple[str, str | None]] = {}

    def arrow(at: float, call: str, label: str, kind: str) -> Arrow:
        peer, delegation = calls[call]
        caller = (delegations[delegation]["caller"] if delegation else None) or client
        sender, receiver = (caller, peer) if kind == "request" else (peer, caller)
        return Arrow(at, sender, receiver, one_line(label, 80), kind, call, delegation)

    for call in recording.rows(CALLS):
        calls[call["id"]] = call["peer"], call["delegation"]
        trouble = call["error"] or (call["ended"] if call["ended"] not in ("ok", "open") else None)
        if trouble or call["method"] not in (op.GET_TASK, *op.CARDS):
            yield arrow(call.began, call["id"], call["text"] or call["method"], "request")
        if trouble:
            yield arrow(call.ended or call.began, call["id"], trouble, "failure")
    for event in recording.rows(EVENTS, kind="message"):
        yield arrow(event.began, event["call"], event["text"] or "a message", "reply")
    for step in recording.rows(TRANSITIONS):
        delegation, state = delegations.get(calls[step["call"]][1]), step["to"]
        reply = delegation["reply"] if delegation and delegation.ended and state == delegation["state"] else None
        kind = "failure" if state in ("failed", "rejected") else "reply"
        yield arrow(step.began, step["call"], f"{state}: {reply}" if reply else state, kind)
