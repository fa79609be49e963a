"""Builds the snapshot that a policy evaluates, from a handoff: a message to a peer, and the peer's reply."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from a2atap.analysis.task_result import TaskResult
from a2atap.model.response_stream import ResponsePart
from a2atap.model.traffic import Frame, FrameKind
from a2atap.policy.builtin import Unevaluable
from a2atap.protocol import operations as op
from a2atap.protocol.decode.framers import ResponseDecoder
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.routing.classifier import looks_like_a2a
from a2atap.util.limits import BODY_BYTES
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at, text_of

HANDOFFS = (*op.SENDS, op.BATCH, op.UNDECODABLE)
"""The methods that send a message. A batch or an undecodable request might contain one."""
READINGS = (op.GET_TASK, op.SUBSCRIBE, op.CANCEL_TASK, op.LIST_TASKS)
"""The methods whose replies can also carry the answer to a handoff."""

REQUEST_KEYS = ("receiver", "caller", "text", "request", "input", "tool_call")
REPLY_KEYS = (*REQUEST_KEYS, "response", "output", "reply")
"""The keys of a snapshot before the message is sent, and after the reply."""


def is_handoff(a2a_request: A2ARequest) -> bool:
    """Whether a request may send a message. A lenient peer or an extension may accept one under an unknown method."""
    if a2a_request.method in op.METHODS:
        return a2a_request.method in HANDOFFS
    return object_at(a2a_request.params, "message") != {}


class Handoff:
    def __init__(self, peer: str, caller: str | None, a2a_request: A2ARequest) -> None:
        self.peer, self.a2a_request, self._caller = peer, a2a_request, caller
        self._decoder = ResponseDecoder(a2a_request)
        self._events: list[Event] = []
        self._size = 0

    @property
    def is_too_large(self) -> bool:
        return self._size > BODY_BYTES

    @property
    def has_a_reply_to_judge(self) -> bool:
        """Whether the reply has content for a policy to evaluate. A poll that only says `working` has none."""
        if is_handoff(self.a2a_request) or self.is_too_large:
            return bool(self._events) or self.is_too_large
        return any(event.kind in ("undecodable", "error") or any(_part_holders(event.body)) for event in self._events)

    @property
    def looks_like_a2a(self) -> bool:
        return bool(self._events) and looks_like_a2a(self._events[0])

    def take(self, part: ResponsePart) -> None:
        """Adds one part of the reply."""
        if self.is_too_large:
            return
        frames = self._decoder.frames(part)
        self._size += max(len(part.data) if isinstance(part, Frame) else 0, sum(len(each.data) for each in frames))
        # Some clients deliver a last event that lacks its blank line.
        frames = [replace(each, form=FrameKind.SSE) if each.form is FrameKind.UNFINISHED else each for each in frames]
        self._events += filter(None, map(self._decoder.event_of, frames))

    def snapshot(self, *, with_reply: bool) -> Object:
        method, params = self.a2a_request.method, self.a2a_request.params
        if self.a2a_request.problem or method == op.BATCH or (method in op.SENDS and not object_at(params, "message")):
            raise Unevaluable("the request is unreadable, has no message, or is a batch")
        text = text_of(get_in(params, "message")) if is_handoff(self.a2a_request) else ""
        request = {"method": method, "params": params}
        call = {"name": self.peer, "method": method, "args": params}
        snapshot: Object = {"receiver": self.peer, "caller": self._caller, "text": text}
        snapshot |= {"request": request, "input": request, "tool_call": call}
        if with_reply:
            result, reply = self._assembled()
            reply = "\n".join(filter(None, (reply, *(each for each in self._stray_texts() if each not in reply))))
            response = result if get_in(result, "error") else {"result": result}
            snapshot |= {"response": response, "output": result, "reply": reply, "tool_call": call | {"result": result}}
        return snapshot

    def _assembled(self) -> tuple[Json, str]:
        """Returns the reply as one result, even if it was streamed, and all of the peer's text in it."""
        if self.is_too_large or any(event.kind == "undecodable" for event in self._events):
            raise Unevaluable("the reply is unreadable, or too large")
        assembled = TaskResult.of_one_call(self._events)
        errors = [event for event in self._events if event.error]
        error_texts = [event.text for event in errors]
        if not (task := assembled.task):
            result = self._events[-1].body
            listed = [each for listed_task in list_at(result, "tasks") for each in list_at(listed_task, "artifacts")]
            text = "".join(map(text_of, [*self._messages(), *listed]))
            return result, "\n".join(filter(None, (text, *error_texts)))
        status_message = get_in(task, "status", "message")
        kept = [_with_joined_text(each) for each in assembled.artifacts]
        history = [each for each in self._messages() if each != status_message or each in list_at(task, "history")]
        dropped = [each for each in self._artifact_versions() if not _is_part_of(each, kept)]
        task |= {key: value for key, value in (("history", history), ("artifacts", kept + dropped)) if value}
        peer_text = "".join(text_of(each) for each in (*history, status_message) if get_in(each, "role") != "ROLE_USER")
        texts = (assembled.text, *map(text_of, dropped), peer_text, *error_texts)
        return {"task": task, **(errors[0].body if errors else {})}, "\n".join(filter(None, texts))

    def _stray_texts(self) -> Iterator[str]:
        """Yields the text that a lenient client might also read: in a result of the wrong shape, or the wrong role."""
        holders = (each for event in self._events if event.kind != "artifact" for each in _part_holders(event.body))
        return (text for text in dict.fromkeys(map(text_of, holders)) if text != self.a2a_request.text)

    def _messages(self) -> list[Json]:
        """Returns every distinct message that the client got, even one that a later snapshot drops."""
        found = (each for event in self._events for each in (*list_at(event.subject, "history"), event.agent_message))
        return list({json.dumps(each, sort_keys=True): each for each in found if each}.values())

    def _artifact_versions(self) -> list[Object]:
        """Returns every version of each artifact: as it was just before each replacement, and at the end."""
        versions: list[Object] = []
        latest: dict[str | None, Object] = {}
        for event in self._events:
            for artifact in (get_in(event.subject, "artifact"), *list_at(event.subject, "artifacts")):
                key, parts = string_at(artifact, "artifactId"), list_at(artifact, "parts")
                if get_in(event.subject, "append") is True and key in latest:
                    latest[key]["parts"] += parts
                elif isinstance(artifact, dict):
                    latest[key] = artifact | {"parts": [*parts]}
                    versions.append(latest[key])
        return [_with_joined_text(each) for each in versions]


def _part_holders(value: Json) -> Iterator[Object]:
    """Yields each message and artifact at any depth, except the client's own messages in a history."""
    if list_at(value, "parts"):
        yield value
    elif isinstance(value, dict):
        history = [each for each in list_at(value, "history") if get_in(each, "role") != "ROLE_USER"]
        yield from _part_holders([*(value | {"history": history, "metadata": None}).values()])
    elif isinstance(value, list):
        for member in value:
            yield from _part_holders(member)


def _is_part_of(version: Object, artifacts: list[Object]) -> bool:
    text, others = text_of(version), [part for part in version["parts"] if string_at(part, "text") is None]
    return any(text in text_of(each) and all(part in each["parts"] for part in others) for each in artifacts)


def _with_joined_text(artifact: Object) -> Object:
    return artifact | {"parts": _joined(artifact["parts"])}


def _joined(parts: list[Json]) -> list[Json]:
    """Merges adjacent text parts, so that a rule about a word matches wherever the chunks were cut."""
    joined = []
    for is_text, run in groupby(parts, lambda part: string_at(part, "text") is not None):
        alike = list(run)
        joined += [alike[0] | {"text": text_of({"parts": alike})}] if is_text else alike
    return joined
