"""Lenses that decide how a task ends."""

from collections.abc import Iterable
from contextlib import aclosing

from a2atap.model.response_stream import Response, ResponseStream
from a2atap.model.states import Phase, phase
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.encode import builders
from a2atap.protocol.errors import TASK_NOT_CANCELABLE, UNSUPPORTED_OPERATION
from a2atap.rewrite.context import RewriteContext
from a2atap.rewrite.overrides.base import TaskOverride, in_state, phase_of, whole_task
from a2atap.util.values import Json, Object, get_in, list_at, object_at


def without_message(holder: Object) -> Object:
    """Of a task or a status update. Some peers give their answer there, whole or bit by bit."""
    status = {key: value for key, value in object_at(holder, "status").items() if key != "message"}
    return holder | {"status": status} if "status" in holder else holder


def without_answer(task: Object) -> Object:
    """With nothing that the peer delivered."""
    kept = {key: value for key, value in without_message(task).items() if key != "artifacts"}
    asked = [message for message in list_at(task, "history") if get_in(message, "role") == "ROLE_USER"]
    return kept | ({"history": asked} if "history" in task else {})


class CachedOverride(TaskOverride):
    """Once the client has been shown a task, later calls about it are answered here."""

    def may_be_lifted(self) -> bool:
        return phase_of(self.shown) is Phase.INTERRUPTED

    def answer(self, scene: RewriteContext) -> Response | None:
        method = scene.a2a_request.method
        if self.shown is None:
            return None
        if phase_of(self.shown) is Phase.TERMINAL:
            if method == op.CANCEL_TASK:
                return scene.encoder.error(TASK_NOT_CANCELABLE, "The task has ended already.")
            if method in op.SENDS:
                return scene.encoder.error(UNSUPPORTED_OPERATION, "The task has ended, and takes no more messages.")
        elif method == op.CANCEL_TASK:
            self.shown = in_state(self.shown, "canceled")
        elif method in op.SENDS:
            return self.follow_up(scene)
        return self.tell(scene, self.shown)

    def follow_up(self, scene: RewriteContext) -> Response | None:
        """The question was ours. With it answered, the client gets what the peer really did."""
        self.is_lifted, real = True, self.real.task
        if not real:
            reply = in_state(self.ids, "completed", self.real.reply)
            self.is_lifted, self.shown = False, reply
            return whole_task(scene, reply)
        return None if phase_of(real) is Phase.INTERRUPTED else whole_task(scene, real)

    def tell(self, scene: RewriteContext, task: Object) -> Response:
        return whole_task(scene, task)


class StateOverride(CachedOverride):
    """The task comes to a given state, with nothing delivered."""

    def __init__(self, scene: RewriteContext, state: str, says: str | None = None, *, for_ever: bool = False) -> None:
        super().__init__(scene)
        self._state, self._says, self._for_ever = state, says, for_ever
        self._has_begun = False

    def task(self, task: Object) -> Object:
        self.shown = self.shown or in_state(without_answer(self.with_ids(task)), self._state, self._says)
        return self.shown

    def message(self, message: Object) -> Object:
        return {"task": self.task({})}

    def update(self, event: Event, *, is_first: bool) -> Iterable[Json]:
        if event.kind == "artifact":
            return []
        self._has_begun = True
        if event.kind == "task":
            return [{"task": without_answer(event.subject)}]
        return [{"statusUpdate": without_message(event.subject)}]

    def ends_stream(self, event: Event | None) -> Iterable[Json] | None:
        """At the peer's first event, which names the task. Only a task that is to stay active follows the peer's."""
        is_under_way = event is not None and event.kind != "message" and phase(event.state) is Phase.ACTIVE
        if is_under_way and phase(self._state) is Phase.ACTIVE:
            return None
        real = self.real.task
        task = self.task(real)
        opening = without_answer(real) if is_under_way and "status" in real else in_state(task, "working")
        update = builders.status_update(task)
        if event and event.kind == "status":
            update = {"statusUpdate": event.subject | {"status": task["status"]}}
        return [*([] if self._has_begun else [{"task": opening}]), update]

    def may_be_lifted(self) -> bool:
        return not self._for_ever and super().may_be_lifted()

    def keeps_stream_open(self) -> Object | None:
        return self.shown if phase_of(self.shown) is Phase.ACTIVE else None

    def follow_up(self, scene: RewriteContext) -> Response | None:
        if not self._for_ever or self.shown is None:
            return super().follow_up(scene)
        self.shown = in_state(self.shown, self._state, self._says)
        return self.tell(scene, self.shown)

    def tell(self, scene: RewriteContext, task: Object) -> Response:
        return (
            self._for_ever_streaming(scene, task)
            if scene.encoder.streams and self.keeps_stream_open()
            else whole_task(scene, task)
        )

    async def _for_ever_streaming(self, scene: RewriteContext, task: Object) -> ResponseStream:
        yield scene.encoder.head()
        encode = scene.encoder.event
        async with aclosing(self.closing([encode({"task": task})], encode)) as response_stream:
            async for part in response_stream:
                yield part
