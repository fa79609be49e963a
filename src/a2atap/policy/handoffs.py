"""A call and its reply, as a policy is shown them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from a2atap.analysis.task_result import TaskResult
from a2atap.model.response_stream import ResponseHead, ResponsePart
from a2atap.model.traffic import EndReason, Frame, FrameKind
from a2atap.policy.builtin import Unevaluable
from a2atap.protocol import operations as op
from a2atap.protocol.decode.framers import framer_for
from a2atap.protocol.decode.replies import Event, decode_event
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.routing.classifier import looks_like_a2a
from a2atap.util.limits import BODY_BYTES
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at, text_of

HANDOFFS = (*op.SENDS, op.BATCH, op.UNDECODABLE)
"""The last two might be hiding a message."""
READINGS = (op.GET_TASK, op.SUBSCRIBE, op.CANCEL_TASK, op.LIST_TASKS)
"""These can bring the answer to a handoff too."""

ASKED = ("receiver", "caller", "text", "request", "input", "tool_call")
ANSWERED = (*ASKED, "response", "output", "reply")
"""The keys of a snapshot, before dispatch and after."""


def is_handoff(a2a_request: A2ARequest) -> bool:
    """A lenient peer, or an extension, may take a message under a method that A2A doesn't have."""
    if a2a_request.method in op.METHODS:
        return a2a_request.method in HANDOFFS
    return object_at(a2a_request.params, "message") != {}


class Handoff:
    def __init__(self, peer: str, caller: str | None, a2a_request: A2ARequest) -> None:
        self.peer, self.a2a_request, self._caller = peer, a2a_request, caller
        self._framer, self._status = framer_for(a2a_request, ()), 0
        self._events: list[Event] = []
        self._size = 0

    @property
    def is_too_large(self) -> bool:
        return self._size > BODY_BYTES

    @property
    def has_a_reply_to_judge(self) -> bool:
        """A poll that only says `working` has none."""
        if is_handoff(self.a2a_request) or self.is_too_large:
            return bool(self._events) or self.is_too_large
        return any(event.kind in ("undecodable", "error") or any(_spoken(event.body)) for event in self._events)

    @property
    def looks_like_a2a(self) -> bool:
        return any(map(looks_like_a2a, self._events[:1]))

    def take(self, part: ResponsePart) -> None:
        if isinstance(part, ResponseHead):
            self._framer, self._status = framer_for(self.a2a_request, part.headers), part.status
        elif not self.is_too_large:
            frames = (
                self._framer.reframe(part)
                if isinstance(part, Frame)
                else self._framer.close(complete=part is EndReason.OK)
            )
            self._size += max(len(part.data) if isinstance(part, Frame) else 0, sum(len(each.data) for each in frames))
            # Some clients deliver a last event that lacks its blank line.
            frames = [
                replace(each, form=FrameKind.SSE) if each.form is FrameKind.UNFINISHED else each for each in frames
            ]
            self._events += filter(None, (decode_event(self.a2a_request, self._status, frame) for frame in frames))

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
        """One result, whether it came whole or as a stream; and all the text that the peer has in it."""
        if self.is_too_large or any(event.kind == "undecodable" for event in self._events):
            raise Unevaluable("the reply is unreadable, or too large")
        answer = TaskResult.of_one_call(self._events)
        errors = [event for event in self._events if event.error]
        complaints = [event.text for event in errors]
        if not (task := answer.task):
            result = self._events[-1].body
            listed = [each for its in list_at(result, "tasks") for each in list_at(its, "artifacts")]
            said = "".join(map(text_of, [*self._messages(), *listed]))
            return result, "\n".join(filter(None, (said, *complaints)))
        last_word, kept = get_in(task, "status", "message"), [_whole(each) for each in answer.artifacts]
        history = [each for each in self._messages() if each != last_word or each in list_at(task, "history")]
        dropped = [each for each in self._drafts() if not _is_part_of(each, kept)]
        task |= {key: value for key, value in (("history", history), ("artifacts", kept + dropped)) if value}
        own = "".join(text_of(each) for each in (*history, last_word) if get_in(each, "role") != "ROLE_USER")
        texts = (answer.text, *map(text_of, dropped), own, *complaints)
        return {"task": task, **(errors[0].body if errors else {})}, "\n".join(filter(None, texts))

    def _stray_texts(self) -> Iterator[str]:
        """A lenient client also takes words from a result of the wrong shape, or in the wrong role."""
        holders = (each for event in self._events if event.kind != "artifact" for each in _spoken(event.body))
        return (text for text in dict.fromkeys(map(text_of, holders)) if text != self.a2a_request.text)

    def _messages(self) -> list[Json]:
        """Also those that a later snapshot no longer has: the client gets them all the same."""
        found = (each for event in self._events for each in (*list_at(event.subject, "history"), event.agent_message))
        return list({json.dumps(each, sort_keys=True): each for each in found if each}.values())

    def _drafts(self) -> list[Object]:
        """Each artifact as it stood before it was replaced, or at the end."""
        drafts: list[Object] = []
        latest: dict[str | None, Object] = {}
        for event in self._events:
            for artifact in (get_in(event.subject, "artifact"), *list_at(event.subject, "artifacts")):
                key, parts = string_at(artifact, "artifactId"), list_at(artifact, "parts")
                if get_in(event.subject, "append") is True and key in latest:
                    latest[key]["parts"] += parts
                elif isinstance(artifact, dict):
                    latest[key] = artifact | {"parts": [*parts]}
                    drafts.append(latest[key])
        return [_whole(each) for each in drafts]


def _spoken(value: Json) -> Iterator[Object]:
    """Each message and artifact, wherever it stands, but for the client's own in a history."""
    if list_at(value, "parts"):
        yield value
    elif isinstance(value, dict):
        history = [each for each in list_at(value, "history") if get_in(each, "role") != "ROLE_USER"]
        yield from _spoken([*(value | {"history": history, "metadata": None}).values()])
    elif isinstance(value, list):
        for member in value:
            yield from _spoken(member)


def _is_part_of(draft: Object, artifacts: list[Object]) -> bool:
    text, others = text_of(draft), [part for part in draft["parts"] if string_at(part, "text") is None]
    return any(text in text_of(each) and all(part in each["parts"] for part in others) for each in artifacts)


def _whole(artifact: Object) -> Object:
    return artifact | {"parts": _joined(artifact["parts"])}


def _joined(parts: list[Json]) -> list[Json]:
    """A rule about a word must hold wherever the chunks were cut."""
    joined = []
    for is_text, run in groupby(parts, lambda part: string_at(part, "text") is not None):
        alike = list(run)
        joined += [alike[0] | {"text": text_of({"parts": alike})}] if is_text else alike
    return joined
