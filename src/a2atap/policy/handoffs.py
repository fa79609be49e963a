"""A call and its reply, as a policy is shown them."""

from itertools import groupby

from a2atap.analysis.answers import Answer
from a2atap.model.beats import Beat, Head
from a2atap.model.limits import BODY_BYTES
from a2atap.model.traffic import Ended, Frame
from a2atap.model.values import Json, Object, dig, list_at, string_at, text_of
from a2atap.policy.builtin import Unevaluable
from a2atap.wire import operations as op
from a2atap.wire.framers import framer_for
from a2atap.wire.replies import Event, decode_event
from a2atap.wire.requests import Invocation

HANDOFFS = (*op.SENDS, op.BATCH, op.UNDECODABLE)
"""The last two might be hiding a message."""
READINGS = (op.GET_TASK, op.SUBSCRIBE, op.CANCEL_TASK, op.LIST_TASKS)
"""These can bring the answer to a handoff too."""


class Handoff:
    def __init__(self, peer: str, caller: str | None, invocation: Invocation) -> None:
        self.peer, self.invocation, self._caller = peer, invocation, caller
        self._framer, self._status = framer_for(invocation, ()), 0
        self._events: list[Event] = []
        self._size = 0

    @property
    def is_too_large(self) -> bool:
        return self._size > BODY_BYTES

    @property
    def has_a_reply_to_judge(self) -> bool:
        """A poll that only says `working` has none."""
        if self.invocation.method in HANDOFFS or self.is_too_large:
            return bool(self._events) or self.is_too_large
        tasks = [task for event in self._events for task in list_at(event.body, "tasks")]
        holders = [*(event.subject for event in self._events), *tasks]
        has_content = any(dig(each, key) for each in holders for key in ("artifact", "artifacts", "parts"))
        said = [message for each in holders for message in (dig(each, "status", "message"), *list_at(each, "history"))]
        is_garbled = any(event.kind == "undecodable" for event in self._events)
        return has_content or is_garbled or any(each and dig(each, "role") != "ROLE_USER" for each in said)

    def take(self, beat: Beat) -> None:
        if isinstance(beat, Head):
            self._framer, self._status = framer_for(self.invocation, beat.headers), beat.status
        elif not self.is_too_large:
            frames = (
                self._framer.reframe(beat) if isinstance(beat, Frame) else self._framer.close(complete=beat is Ended.OK)
            )
            self._size += max(len(beat.data) if isinstance(beat, Frame) else 0, sum(len(each.data) for each in frames))
            self._events += filter(None, (decode_event(self.invocation, self._status, frame) for frame in frames))

    def snapshot(self, *, with_reply: bool) -> Object:
        method, params = self.invocation.method, self.invocation.params
        if self.invocation.problem or method == op.BATCH:
            raise Unevaluable("the request is unreadable, or is a batch")
        request = {"method": method, "params": params}
        call = {"name": self.peer, "method": method, "args": params}
        snapshot: Object = {"receiver": self.peer, "caller": self._caller, "text": self.invocation.text or ""}
        snapshot |= {"request": request, "input": request, "tool_call": call}
        if with_reply:
            result, reply = self._assembled()
            response = result if dig(result, "error") else {"result": result}
            snapshot |= {"response": response, "output": result, "reply": reply, "tool_call": call | {"result": result}}
        return snapshot

    def _assembled(self) -> tuple[Json, str]:
        """One result, whether it came whole or as a stream; and all the text that the peer has in it."""
        if self.is_too_large or any(event.kind == "undecodable" for event in self._events):
            raise Unevaluable("the reply is unreadable, or too large")
        answer = Answer()
        for event in self._events:
            answer.add(event, 0, 0, 0)
        said = [event.agent_message for event in self._events if event.agent_message]
        if not (task := answer.task):
            result = self._events[-1].body
            listed = list_at(result, "tasks")
            return result, "".join(
                map(text_of, [*said, *(each for its in listed for each in list_at(its, "artifacts"))])
            )
        history = list_at(task, "history")
        passing = [each for each in said if each not in history and each != dig(task, "status", "message")]
        task |= {"history": history + passing} if passing else {}
        task |= (
            {"artifacts": [each | {"parts": _joined(each["parts"])} for each in answer.artifacts]}
            if answer.artifacts
            else {}
        )
        own = [
            each for each in (*history, *passing, dig(task, "status", "message")) if dig(each, "role") != "ROLE_USER"
        ]
        error: Object = next((event.body for event in self._events if event.error), {})
        return {"task": task, **error}, "\n".join(filter(None, (answer.text, "".join(map(text_of, own)))))


def _joined(parts: list[Json]) -> list[Json]:
    """A rule about a word must hold wherever the chunks were cut."""
    joined = []
    for is_text, run in groupby(parts, lambda part: string_at(part, "text") is not None):
        alike = list(run)
        joined += [alike[0] | {"text": text_of({"parts": alike})}] if is_text else alike
    return joined
