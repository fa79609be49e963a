"""Task overrides that decide how a task ends."""

from collections.abc import Iterable
from contextlib import aclosing

from a2atap.model.response_stream import Response, ResponseStream
from a2atap.model.states import Phase, phase
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.encode import builders
from a2atap.protocol.errors import TASK_NOT_CANCELABLE, UNSUPPORTED_OPERATION
from a2atap.rewrite.context import RewriteContext
from a2atap.rewrite.overrides.base import TaskOverride, in_state, phase_of, task_reply
from a2atap.util.values import Json, Object, get_in, list_at, object_at


def without_message(holder: Object) -> Object:
    """Returns a task or a status update without its status message, where some peers put their answer."""
    status = {key: value for key, value in object_at(holder, "status").items() if key != "message"}
    return holder | {"status": status} if "status" in holder else holder


def without_answer(task: Object) -> Object:
    """Returns the task without the peer's artifacts, status message or messages in the history."""
    kept = {key: value for key, value in without_message(task).items() if key != "artifacts"}
    from_client = [message for message in list_at(task, "history") if get_in(message, "role") == "ROLE_USER"]
    return kept | ({"history": from_client} if "history" in task else {})


class CachedOverride(TaskOverride):
    """An override that answers later calls about the task itself, once the client has been shown the task."""

    def may_be_released(self) -> bool:
        return phase_of(self.shown) is Phase.INTERRUPTED

    def answer(self, context: RewriteContext) -> Response | None:
        method = context.a2a_request.method
        if self.shown is None:
            return None
        if phase_of(self.shown) is Phase.TERMINAL:
            if method == op.CANCEL_TASK:
                return context.encoder.error(TASK_NOT_CANCELABLE, "The task has ended already.")
            if method in op.SENDS:
                return context.encoder.error(UNSUPPORTED_OPERATION, "The task has ended, and takes no more messages.")
        elif method == op.CANCEL_TASK:
            self.shown = in_state(self.shown, "canceled")
        elif method in op.SENDS:
            return self.follow_up(context)
        return self.reply_with(context, self.shown)

    def follow_up(self, context: RewriteContext) -> Response | None:
        """Handles the client's answer to an injected question, by releasing the task.

        Returns the peer's real result, or None to forward the message if the peer is waiting for input too.
        """
        self.is_released, real = True, self.real.task
        if not real:
            reply = in_state(self.ids, "completed", self.real.reply)
            self.is_released, self.shown = False, reply
            return task_reply(context, reply)
        return None if phase_of(real) is Phase.INTERRUPTED else task_reply(context, real)

    def reply_with(self, context: RewriteContext, task: Object) -> Response:
        return task_reply(context, task)


class StateOverride(CachedOverride):
    """Forces the task into a given state, with nothing delivered."""

    def __init__(
        self, context: RewriteContext, state: str, status_text: str | None = None, *, forever: bool = False
    ) -> None:
        super().__init__(context)
        self._state, self._status_text, self._forever = state, status_text, forever
        self._has_begun = False

    def task(self, task: Object) -> Object:
        self.shown = self.shown or in_state(without_answer(self.with_ids(task)), self._state, self._status_text)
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

    def final_events(self, event: Event | None) -> Iterable[Json] | None:
        """Closes the stream at the peer's first event, which gives the task's id.

        If the forced state is an active one, the stream follows the peer's for as long as the real task is active.
        """
        is_under_way = event is not None and event.kind != "message" and phase(event.state) is Phase.ACTIVE
        if is_under_way and phase(self._state) is Phase.ACTIVE:
            return None
        real = self.real.task
        task = self.task(real)
        opening = without_answer(real) if is_under_way and "status" in real else in_state(task, "working")
        update = builders.status_update(task)
        if event and event.kind == "status":
            update = {"statusUpdate": event.subject | {"status": task["status"]}}
        return [update] if self._has_begun else [{"task": opening}, update]

    def may_be_released(self) -> bool:
        return not self._forever and super().may_be_released()

    def heartbeat_snapshot(self) -> Object | None:
        return self.shown if phase_of(self.shown) is Phase.ACTIVE else None

    def follow_up(self, context: RewriteContext) -> Response | None:
        if not self._forever or self.shown is None:
            return super().follow_up(context)
        self.shown = in_state(self.shown, self._state, self._status_text)
        return self.reply_with(context, self.shown)

    def reply_with(self, context: RewriteContext, task: Object) -> Response:
        if context.encoder.streams and self.heartbeat_snapshot():
            return self._stream_forever(context, task)
        return task_reply(context, task)

    async def _stream_forever(self, context: RewriteContext, task: Object) -> ResponseStream:
        yield context.encoder.head()
        encode = context.encoder.event
        async with aclosing(self.finish_stream([encode({"task": task})], encode)) as stream:
            async for part in stream:
                yield part
