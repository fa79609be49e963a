"""The behaviour that follows scripted replies, for `mock --replies` and for the scripted agents of scenarios."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from a2atap.mock.behaviour import DirectMessage, Received
from a2atap.mock.clock import Clock
from a2atap.mock.refusal import Refusal
from a2atap.mock.replies import ScriptedReply
from a2atap.mock.task import MockTask, Work
from a2atap.model.traffic import by_name
from a2atap.protocol.encode.requests import user_message
from a2atap.util.values import Json, Object, string_at


class DelegateAnswer(NamedTuple):
    text: str
    trouble: str | None
    """The error or the state that came instead of a completed task."""


type Delegate = Callable[[str, Object], Awaitable[DelegateAnswer]]
"""Sends a message to the agent of that name."""


class ScriptedBehaviour:
    """Takes the first reply that suits a message, and echoes if none does."""

    def __init__(
        self, name: str, replies: tuple[ScriptedReply, ...], clock: Clock, delegate: Delegate | None = None
    ) -> None:
        self._name, self._replies, self._clock, self._delegate = name, replies, clock, delegate

    def respond(self, received: Received) -> Work | DirectMessage:
        fields: Object = {
            "text": received.text,
            "request": {"metadata": {}} | received.params,
            "headers": by_name(received.headers),
            "task_id": received.task_id,
        }
        reply = next((each for each in self._replies if each.matches(fields)), ScriptedReply())
        if reply.error:
            raise Refusal(reply.error, reply.says or "The mock's replies give this error.")
        if reply.message and not received.task_id:  # a task's stream can't have a bare message
            return DirectMessage([{"text": reply.message}, *reply.parts])
        return partial(self._take_turn, reply, received)

    async def _take_turn(self, reply: ScriptedReply, received: Received, task: MockTask) -> None:
        with self._clock.busy(received.message["messageId"]):
            began = self._clock.now()
            if reply.ttl is not None:
                task.start_timer(self._expire(task, began + reply.ttl))
            if reply.delegate:
                reply = await self._delegated(reply, received)
            says, chunks = self._content(reply, received)
            for number, parts in enumerate(chunks, start=1):
                await self._clock.sleep_until(began + reply.duration * number / len(chunks))
                task.add_chunk(parts, append=number > 1, is_last=number == len(chunks))
            await self._clock.sleep_until(began + reply.duration)
            if reply.state != "working" or says:
                task.set_state(reply.state, says)
            if reply.state == "working":
                await self._clock.wait_for(task.message_waiting)

    async def _delegated(self, reply: ScriptedReply, received: Received) -> ScriptedReply:
        """Returns the reply with the delegate's answer in it."""
        assert self._delegate
        message = user_message([{"text": received.text}])
        with self._clock.waiting_on(message["messageId"]):
            text, trouble = await self._delegate(reply.delegate, message)
        if trouble:
            return replace(reply, chunks=(), state="failed", says=f"{reply.delegate} answered with {trouble}")
        return replace(reply, chunks=(text,)) if reply.chunks is None else reply

    def _content(self, reply: ScriptedReply, received: Received) -> tuple[str, list[list[Json]]]:
        """Returns the status message, and the parts of each chunk of the artifact."""
        if reply.chunks is not None:
            return reply.says, [*([{"text": chunk}] for chunk in reply.chunks), *([part] for part in reply.parts)]
        action = string_at(received.message, "metadata", "action")
        handled = f"[{self._name}] handled action: {action}" if action else ""  # as in a2a-testbed
        return reply.says or handled, [received.message["parts"]]

    async def _expire(self, task: MockTask, due: float) -> None:
        with self._clock.busy():
            await self._clock.sleep_until(due)
            task.set_state("failed", "The task expired.")
