"""Implements scripted agents on the official A2A SDK."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from a2a import helpers, types
from a2a.server.agent_execution import AgentExecutor, RequestContext, SimpleRequestContextBuilder
from a2a.server.context import ServerCallContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.utils.errors import A2AError
from google.protobuf.json_format import MessageToDict

from a2atap.client.a2a_client import CallResult
from a2atap.model.states import Phase, phase, proto_name, read_state
from a2atap.protocol.encode.requests import user_message
from a2atap.scenario.clock import Clock
from a2atap.scenario.spec.replies import ScriptedReply
from a2atap.util.text import iso_time
from a2atap.util.values import Object, string_at

type Delegate = Callable[[str, Object], Awaitable[CallResult]]
"""Sends a peer a message, through the tap."""

_STORE_TIMEOUT_SECONDS = 1


class _MessageSignal(SimpleRequestContextBuilder):
    """Signals that a message has arrived for a task.

    The SDK queues a message until its task's current turn is over. The context builder is the only place that sees the
    message before then, so a task that stays `working` waits on this signal to end its turn.
    """

    def __init__(self) -> None:
        super().__init__()
        self.arrived: defaultdict[str | None, asyncio.Event] = defaultdict(asyncio.Event)
        """An event for each task, which is set while a message for it is queued."""
        self._waiting: Counter[str | None] = Counter()

    async def build(self, *arguments: Any, **named: Any) -> RequestContext:
        context = await super().build(*arguments, **named)
        self._waiting[context.task_id] += 1
        self.arrived[context.task_id].set()
        return context

    def dequeue(self, task_id: str) -> None:
        self._waiting[task_id] -= 1
        if not self._waiting[task_id]:
            del self._waiting[task_id], self.arrived[task_id]


class ScriptedExecutor(AgentExecutor):
    def __init__(
        self, name: str, card: types.AgentCard, replies: tuple[ScriptedReply, ...], clock: Clock, delegate: Delegate
    ) -> None:
        self._name, self._replies, self._clock, self._delegate = name, replies, clock, delegate
        self._store = InMemoryTaskStore()
        self._expiries: dict[str, asyncio.Task[None]] = {}
        self._expired: set[str] = set()
        self._message_signal = _MessageSignal()
        self.handler = DefaultRequestHandler(
            agent_executor=self, task_store=self._store, agent_card=card, request_context_builder=self._message_signal
        )

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message and context.task_id
        self._message_signal.dequeue(context.task_id)
        with self._clock.busy(context.message.message_id):
            if context.current_task is None:
                task = helpers.new_task_from_user_message(context.message)
                task.status.timestamp.FromNanoseconds(int(self._clock.now() * 1e9))
                await event_queue.enqueue_event(task)
            fields = _fields(context)
            reply = next((each for each in self._replies if each.matches(fields)), ScriptedReply())
            if expiry := self._expiries.pop(context.task_id, None):
                expiry.cancel()
            if reply.ttl is not None:
                due = self._clock.now() + reply.ttl
                self._expiries[context.task_id] = asyncio.create_task(
                    self._expire(context.task_id, context.call_context, due)
                )
            await self._play_reply(reply, context, _updater(context, event_queue), fields)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        ending = ("failed", "The task expired.") if context.task_id in self._expired else ("canceled", "")
        await self._set_state(_updater(context, event_queue), *ending)

    async def _play_reply(
        self, reply: ScriptedReply, context: RequestContext, task: TaskUpdater, fields: Object
    ) -> None:
        began, state, says = self._clock.now(), reply.state, reply.says
        await self._set_state(task, "working")
        chunks = (fields["text"],) if reply.chunks is None else reply.chunks
        if reply.delegate:
            message = user_message([{"text": fields["text"]}])
            with self._clock.waiting_on(message["messageId"]):
                outcome = await self._delegate(reply.delegate, message)
            if (trouble := outcome.trouble) or outcome.state not in (None, "completed"):
                chunks, state, says = (), "failed", f"{reply.delegate} answered with {trouble or outcome.state}"
            elif reply.chunks is None:
                chunks = (outcome.answer.reply or "",)
        parts = [[types.Part(text=chunk)] for chunk in chunks]
        if reply.chunks is None and not reply.delegate:
            parts = [list(context.message.parts)] if context.message else []
            action = string_at(fields["request"], "message", "metadata", "action")
            says = says or (f"[{self._name}] handled action: {action}" if action else "")  # as in a2a-testbed
        parts += [[helpers.new_data_part(data)] for data in reply.data]
        for number, each in enumerate(parts, start=1):
            await self._clock.sleep_until(began + reply.duration * number / len(parts))
            await task.add_artifact(each, "answer", append=number > 1, last_chunk=number == len(parts))
        await self._clock.sleep_until(began + reply.duration)
        if state == "working":
            await self._clock.wait_for(self._message_signal.arrived[task.task_id])
        else:
            await self._set_state(task, state, says)
            await self._until_stored(task.task_id, context.call_context, state)

    async def _set_state(self, task: TaskUpdater, state: str, says: str = "") -> None:
        message = task.new_agent_message([types.Part(text=says)]) if says else None
        await task.update_status(types.TaskState.Value(proto_name(state)), message, iso_time(self._clock.now()))

    async def _expire(self, task_id: str, call: ServerCallContext, due: float) -> None:
        with self._clock.busy(), suppress(A2AError):
            await self._clock.sleep_until(due)
            if phase(await self._state(task_id, call)) is not Phase.TERMINAL:
                self._expired.add(task_id)
                await self.handler.on_cancel_task(types.CancelTaskRequest(id=task_id), call)

    async def _state(self, task_id: str, call: ServerCallContext) -> str | None:
        task = await self._store.get(task_id, call)
        return read_state(int(task.status.state)) if task else None

    async def _until_stored(self, task_id: str, call: ServerCallContext, state: str) -> None:
        """Waits for the SDK to store a state. It does so just after sending it, and the next step must find it."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_STORE_TIMEOUT_SECONDS):
                while await self._state(task_id, call) != state:
                    await asyncio.sleep(0.001)


def _updater(context: RequestContext, queue: EventQueue) -> TaskUpdater:
    return TaskUpdater(queue, context.task_id or "", context.context_id or "")


def _fields(context: RequestContext) -> Object:
    return {
        "text": context.get_user_input(""),
        "request": {"message": MessageToDict(context.message) if context.message else {}, "metadata": context.metadata},
        "headers": dict(context.call_context.state.get("headers", {})),
        "task_id": context.current_task.id if context.current_task else None,
    }
