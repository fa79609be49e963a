"""The base class of task overrides, and helpers for building their replies."""

import asyncio
import uuid
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace

from a2atap.analysis.task_result import TaskResult
from a2atap.model.response_stream import Response, ResponsePart, ResponseStream
from a2atap.model.states import Phase, phase, read_state
from a2atap.model.traffic import EndReason, Frame, FrameKind
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.encode import builders
from a2atap.protocol.encode.reply_style import SNAPSHOT_METHODS
from a2atap.rewrite.context import DecodedStream, RewriteContext
from a2atap.rewrite.editing import PeerEvent, ReplyEditor, with_subject, with_unknown_members
from a2atap.util.values import Json, Object, get_in, object_at, string_at

TASK_METHODS = (*op.SENDS, op.GET_TASK, op.CANCEL_TASK, op.SUBSCRIBE)
_HEARTBEAT_SECONDS = 1


def phase_of(task: Json) -> Phase:
    return phase(read_state(get_in(task, "status", "state")))


class TaskOverride:
    """Changes what the client is told about one task, on every call about that task.

    `apply` runs a reply through the hooks that subclasses define: `task`, `result` and `message` for a reply in one
    piece, and `update`, `final_events` and `heartbeat_snapshot` for a stream. `answer` can reply without the peer. The
    defaults change nothing.
    """

    is_released = False
    """True once the override has ended, and the peer's replies pass unchanged."""
    shown: Object | None = None
    """The task as the client was shown it, if that doesn't depend on what the peer says next."""

    def __init__(self, context: RewriteContext) -> None:
        self.real = TaskResult()
        """The task as the peer reported it."""
        context_id = string_at(context.a2a_request.params, "message", "contextId")
        self.ids: Object = {
            "id": context.a2a_request.task_id or str(uuid.uuid4()),
            "contextId": context_id or str(uuid.uuid4()),
        }
        """The task's id and context id. They are made up until the peer gives the real ones."""
        self.tenant = context.a2a_request.tenant
        self._calls = 0
        self._samples: dict[op.Dialect, PeerEvent] = {}
        """The first event of the peer's latest reply in each dialect."""
        self._drain_task: asyncio.Task[None] | None = None

    def with_peer_style(self, context: RewriteContext) -> RewriteContext:
        sample = self._samples.get(context.a2a_request.dialect)
        return replace(context, style=sample.style) if sample else context

    def with_ids(self, task: Object) -> Object:
        """Returns the task, with this override's ids if it has no id of its own."""
        return task if "id" in task else self.ids | task

    def task_ids(self) -> list[str]:
        """Returns the ids under which the client may ask about the task."""
        return [self.ids["id"]]

    def applies_to(self, a2a_request: A2ARequest) -> bool:
        """Whether the override applies to a call that names one of its `task_ids`."""
        return a2a_request.method in (*TASK_METHODS, op.PUSH)

    def may_be_released(self) -> bool:
        """Whether the override may end later, in which case the client will need the peer's real result."""
        return False

    def pending_drain(self, context: RewriteContext) -> asyncio.Task[None] | None:
        """Returns the asyncio task that is reading the rest of the peer's stream, if this call must wait for it."""
        request, drain = context.a2a_request, self._drain_task
        is_blocking = request.method in op.SENDS and not get_in(request.params, "configuration", "returnImmediately")
        return drain if drain and not drain.done() and is_blocking and self.may_be_released() else None

    def task(self, task: Object) -> Object:
        """Returns the task to show in place of a snapshot from the peer."""
        return task

    def result(self, task: Object) -> Object:
        """Returns the result of a send that the peer answered with a task."""
        return {"task": self.task(task)}

    def message(self, message: Object) -> Object:
        """Returns the result of a send that the peer answered with a message."""
        return {"message": message}

    def update(self, event: Event, *, is_first: bool) -> Iterable[Json]:
        """Returns the events to stream in place of one of the peer's."""
        return [event.body]

    def pushed(self, event: Event) -> Object:
        """Records a pushed event, and returns the task as a poll would show it."""
        self._calls += 1
        self._observe(event, self._calls, lambda _: None)
        return self.task(self.with_ids(self.real.task))

    def final_events(self, event: Event | None) -> Iterable[Json] | None:
        """Returns the events that close the stream here, or None to go on. `event` is None at the peer's end."""
        return None

    def answer(self, context: RewriteContext) -> Response | None:
        """Returns the response to a later call about the task, or None to call the peer."""
        return None

    def heartbeat_snapshot(self) -> Object | None:
        """Returns the task to keep reporting after the final events, or None to close the stream."""
        return None

    async def apply(
        self, context: RewriteContext, stream: ResponseStream, on_task: Callable[[str], None] = lambda _: None
    ) -> ResponseStream:
        """Rewrites one reply. Errors and frames that don't decode pass unchanged.

        `on_task` is called with each of the `task_ids` whenever the peer reports on the task.
        """
        self._calls += 1
        call, is_first, is_stream = self._calls, True, False
        editor = ReplyEditor(context.a2a_request)
        last: Iterable[Frame] | None = None
        async with AsyncExitStack() as cleanup:
            reply = await cleanup.enter_async_context(aclosing(context.decoded(stream)))
            async for part, as_decoded in reply:
                event = as_decoded and with_subject(context.a2a_request, as_decoded)
                if isinstance(part, Frame) and event and event.subject is not None:
                    self._observe(event, call, on_task)
                    original = editor.follow(part, event)
                    if is_first:
                        self._samples[context.a2a_request.dialect] = original
                    # A peer may answer a streaming call with a single body.
                    is_stream = context.encoder.streams and part.form is not FrameKind.BODY
                    if is_stream and (ending := self.final_events(event)) is not None:
                        last = editor.replace(original, (with_unknown_members(body, event) for body in ending))
                        if self.may_be_released() and _has_more_to_come(context, event):
                            cleanup.pop_all()
                            self._drain_task = asyncio.create_task(self._drain(call, reply))
                        break
                    bodies = self._bodies(context, event, is_stream=is_stream, is_first=is_first)
                    for frame in editor.replace(original, bodies):
                        yield frame
                    is_first = False
                elif part is EndReason.OK and is_stream:
                    last = map(editor.new_event, self.final_events(None) or ())
                else:
                    yield part
        if last is not None:
            async with aclosing(self.finish_stream(last, editor.new_event)) as rest:
                async for part in rest:
                    yield part

    async def finish_stream(self, last: Iterable[Frame], encode: Callable[[Json], Frame]) -> ResponseStream:
        """Yields the `last` frames, then status updates while there is a `heartbeat_snapshot`, then the end."""
        for frame in last:
            yield frame
        while task := self.heartbeat_snapshot():
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            yield encode(builders.status_update(self.heartbeat_snapshot() or self.task(task)))
        yield EndReason.OK

    async def _drain(self, call: int, rest: DecodedStream) -> None:
        """Reads the rest of the peer's stream after the client's has closed, to learn the real result."""
        async with aclosing(rest):
            async for _, event in rest:
                if event and event.subject is not None:
                    self.real.add(event, call, call, call)
                    if phase(event.state) is not Phase.ACTIVE:
                        return

    def _observe(self, event: Event, call: int, on_task: Callable[[str], None]) -> None:
        self.real.add(event, call, call, call)
        named = {"id": event.task_id if event.kind != "message" else None, "contextId": event.context_id}
        self.ids |= {key: value for key, value in named.items() if value}
        for task_id in self.task_ids():
            on_task(task_id)

    def _bodies(self, context: RewriteContext, event: Event, *, is_stream: bool, is_first: bool) -> Iterable[Json]:
        if context.a2a_request.method in SNAPSHOT_METHODS:
            return [self.task(event.subject)]
        if event.kind == "message":
            bodies: Iterable[Json] = [self.message(event.subject)]
        elif is_stream:
            bodies = self.update(event, is_first=is_first)
        else:
            bodies = [self.result(event.subject) if event.kind == "task" else event.body]
        return (with_unknown_members(body, event) for body in bodies)


def _has_more_to_come(context: RewriteContext, first: Event) -> bool:
    # A follow-up's stream may open with the task still waiting for input.
    is_follow_up = context.a2a_request.method in op.SENDS and context.a2a_request.task_id is not None
    reopens = is_follow_up and first.kind == "task" and phase(first.state) is Phase.INTERRUPTED
    return reopens or (first.kind != "message" and phase(first.state) is Phase.ACTIVE)


def in_state(task: Object, state: str, status_text: str | None = None) -> Object:
    """Like `builders.in_state`, but keeps the members that the peer added to the status."""
    kept = {key: value for key, value in object_at(task, "status").items() if key != "message"}
    return task | {"status": kept | builders.in_state(task, state, status_text)["status"]}


def task_reply(context: RewriteContext, task: Object) -> list[ResponsePart]:
    """Returns a complete reply that reports `task`, in the form that the call's method expects."""
    if context.encoder.streams:
        return context.encoder.reply({"task": task}, builders.status_update(task))
    return context.encoder.reply({"task": task} if context.a2a_request.method in op.SENDS else task)
