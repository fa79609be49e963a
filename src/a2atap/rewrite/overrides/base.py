"""A lens changes what is said about one task, and stays on it, so that later calls agree with the first."""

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
from a2atap.rewrite.context import Decoded, RewriteContext
from a2atap.rewrite.editing import PeerEvent, ReplyEditor, with_subject, with_unknown_members
from a2atap.util.values import Json, Object, get_in, object_at, string_at

TASK_METHODS = (*op.SENDS, op.GET_TASK, op.CANCEL_TASK, op.SUBSCRIBE)
_HEARTBEAT_SECONDS = 1


def phase_of(task: Json) -> Phase:
    return phase(read_state(get_in(task, "status", "state")))


class TaskOverride:
    """As it stands, it changes nothing."""

    is_lifted = False
    """The task is the peer's again."""
    shown: Object | None = None
    """What the client takes the task to be, where that doesn't depend on the peer."""

    def __init__(self, scene: RewriteContext) -> None:
        self.real = TaskResult()
        """What the peer has really said."""
        context = string_at(scene.a2a_request.params, "message", "contextId")
        self.ids: Object = {
            "id": scene.a2a_request.task_id or str(uuid.uuid4()),
            "contextId": context or str(uuid.uuid4()),
        }
        """The task's, or made-up ones until the peer has named it."""
        self.tenant = scene.a2a_request.tenant
        self._calls = 0
        self._samples: dict[op.Dialect, PeerEvent] = {}
        """The first event of the peer's latest reply in each dialect."""
        self._drain_task: asyncio.Task[None] | None = None

    def in_the_peers_style(self, scene: RewriteContext) -> RewriteContext:
        sample = self._samples.get(scene.a2a_request.dialect)
        return replace(scene, style=sample.style) if sample else scene

    def with_ids(self, task: Object) -> Object:
        """Ids are made up only for a task that the peer has not named."""
        return task if "id" in task else self.ids | task

    def task_ids(self) -> list[str]:
        """Those by which the client may ask about the task."""
        return [self.ids["id"]]

    def concerns(self, a2a_request: A2ARequest) -> bool:
        """Of a call that names one of them."""
        return a2a_request.method in (*TASK_METHODS, op.PUSH)

    def may_be_lifted(self) -> bool:
        """If so, the client may yet need the peer's real outcome."""
        return False

    def awaited_by(self, scene: RewriteContext) -> asyncio.Task[None] | None:
        """The rest of the peer's stream, if a later call can't be answered without it."""
        a2a_request, rest = scene.a2a_request, self._drain_task
        waits = a2a_request.method in op.SENDS and not get_in(a2a_request.params, "configuration", "returnImmediately")
        return rest if rest and not rest.done() and waits and self.may_be_lifted() else None

    def task(self, task: Object) -> Object:
        """A snapshot that is the whole of a reply."""
        return task

    def result(self, task: Object) -> Object:
        """The same, where it answers a send."""
        return {"task": self.task(task)}

    def message(self, message: Object) -> Object:
        """A direct answer. Returns a send's result."""
        return {"message": message}

    def update(self, event: Event, *, is_first: bool) -> Iterable[Json]:
        """What a stream gets for one of the peer's events."""
        return [event.body]

    def pushed(self, event: Event) -> Object:
        """The task as a poll would show it, now that the peer has pushed this."""
        self._calls += 1
        self._note(event, self._calls, lambda _: None)
        return self.task(self.with_ids(self.real.task))

    def ends_stream(self, event: Event | None) -> Iterable[Json] | None:
        """The last events, if the stream is to stop here. `event` is None when the peer's has ended."""
        return None

    def answer(self, scene: RewriteContext) -> Response | None:
        """To a later call about the task, if the peer is not to be asked."""
        return None

    def keeps_stream_open(self) -> Object | None:
        """The task to go on reporting for ever."""
        return None

    async def over(
        self, scene: RewriteContext, response_stream: ResponseStream, on_task: Callable[[str], None] = lambda _: None
    ) -> ResponseStream:
        """Errors, and whatever doesn't decode, pass as they are."""
        self._calls += 1
        call, is_first, is_stream = self._calls, True, False
        editor = ReplyEditor(scene.a2a_request)
        last: Iterable[Frame] | None = None
        async with AsyncExitStack() as cleanup:
            reply = await cleanup.enter_async_context(aclosing(scene.decoded(response_stream)))
            async for part, as_decoded in reply:
                event = as_decoded and with_subject(scene.a2a_request, as_decoded)
                if isinstance(part, Frame) and event and event.subject is not None:
                    self._note(event, call, on_task)
                    original = editor.follow(part, event)
                    if is_first:
                        self._samples[scene.a2a_request.dialect] = original
                    is_stream = (
                        scene.encoder.streams and part.form is not FrameKind.BODY
                    )  # a peer may answer in one piece
                    if is_stream and (ending := self.ends_stream(event)) is not None:
                        last = editor.replace(original, (with_unknown_members(body, event) for body in ending))
                        if self.may_be_lifted() and _has_more_to_come(scene, event):
                            cleanup.pop_all()
                            self._drain_task = asyncio.create_task(self._drain(call, reply))
                        break
                    bodies = self._bodies(scene, event, is_stream=is_stream, is_first=is_first)
                    for frame in editor.replace(original, bodies):
                        yield frame
                    is_first = False
                elif part is EndReason.OK and is_stream:
                    last = map(editor.new_event, self.ends_stream(None) or ())
                else:
                    yield part
        if last is not None:
            async with aclosing(self.closing(last, editor.new_event)) as rest:
                async for part in rest:
                    yield part

    async def closing(self, last: Iterable[Frame], encode: Callable[[Json], Frame]) -> ResponseStream:
        for frame in last:
            yield frame
        while task := self.keeps_stream_open():
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            yield encode(builders.status_update(self.keeps_stream_open() or self.task(task)))
        yield EndReason.OK

    async def _drain(self, call: int, rest: Decoded) -> None:
        """The client's stream is over, and the peer's is not."""
        async with aclosing(rest):
            async for _, event in rest:
                if event and event.subject is not None:
                    self.real.add(event, call, call, call)
                    if phase(event.state) is not Phase.ACTIVE:
                        return

    def _note(self, event: Event, call: int, on_task: Callable[[str], None]) -> None:
        self.real.add(event, call, call, call)
        named = {"id": event.task_id if event.kind != "message" else None, "contextId": event.context_id}
        self.ids |= {key: value for key, value in named.items() if value}
        for task_id in self.task_ids():
            on_task(task_id)

    def _bodies(self, scene: RewriteContext, event: Event, *, is_stream: bool, is_first: bool) -> Iterable[Json]:
        if scene.a2a_request.method in SNAPSHOT_METHODS:
            return [self.task(event.subject)]
        if event.kind == "message":
            bodies: Iterable[Json] = [self.message(event.subject)]
        elif is_stream:
            bodies = self.update(event, is_first=is_first)
        else:
            bodies = [self.result(event.subject) if event.kind == "task" else event.body]
        return (with_unknown_members(body, event) for body in bodies)


def _has_more_to_come(scene: RewriteContext, first: Event) -> bool:
    # A follow-up's stream may open with the task still waiting for input.
    is_follow_up = scene.a2a_request.method in op.SENDS and scene.a2a_request.task_id is not None
    reopens = is_follow_up and first.kind == "task" and phase(first.state) is Phase.INTERRUPTED
    return reopens or (first.kind != "message" and phase(first.state) is Phase.ACTIVE)


def in_state(task: Object, state: str, says: str | None = None) -> Object:
    """As `shorthand.in_state`, but members that the peer added to the status stay."""
    kept = {key: value for key, value in object_at(task, "status").items() if key != "message"}
    return task | {"status": kept | builders.in_state(task, state, says)["status"]}


def whole_task(scene: RewriteContext, task: Object) -> list[ResponsePart]:
    """A reply that says all there is to say of a task, for any call about one."""
    if scene.encoder.streams:
        return scene.encoder.reply({"task": task}, builders.status_update(task))
    return scene.encoder.reply({"task": task} if scene.a2a_request.method in op.SENDS else task)
