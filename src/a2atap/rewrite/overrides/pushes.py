"""Applies task overrides and response transforms to push notifications."""

from contextlib import aclosing
from dataclasses import replace

from a2atap.model.response_stream import ResponseHead, as_stream
from a2atap.model.traffic import EndReason, Frame, FrameKind
from a2atap.protocol.decode.replies import Event, event_of, pushed_event
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.decode.upgrade import reshape
from a2atap.protocol.encode import builders
from a2atap.rewrite.context import ResponseTransform, RewriteContext
from a2atap.rewrite.editing import PeerEvent, with_unknown_members
from a2atap.rewrite.overrides.base import TaskOverride
from a2atap.util.values import Object


class PushOverrides:
    """Remembers what each webhook was told of a rewritten task, so that its pushes agree with its replies."""

    def __init__(self) -> None:
        self._last_sent: dict[tuple[str, str, str | None], Object] = {}
        self._altered: set[tuple[str, str, str | None]] = set()
        """The keys of `_last_sent` whose task has differed from the peer's. Other pushes pass unchanged."""

    def apply(self, context: RewriteContext, overrides: list[TaskOverride]) -> bytes | None:
        """Returns the body to send to the webhook, or None if the push would tell it nothing new."""
        pushed = event = pushed_event(context.a2a_request)
        if event.subject is None or event.kind == "message":
            return context.request.body
        for override in overrides:
            task = override.pushed(event)
            event = Event("task", {"task": task}, task)
        key = context.peer, context.request.url, context.a2a_request.task_id
        before, self._last_sent[key] = self._last_sent.get(key), task
        updates = list(builders.updates_between(before or {}, task))
        if task != overrides[0].real.task:
            self._altered.add(key)
        if key not in self._altered:
            return context.request.body
        if before and not updates:
            return None
        original = PeerEvent(context.a2a_request, Frame(0, context.request.body, FrameKind.PUSHED), pushed)
        update = event_of(updates[0]) if pushed.kind != "task" and len(updates) == 1 else event
        if update.kind != pushed.kind:
            return original.sibling(with_unknown_members(update.body, pushed)).data
        return original.edited(with_unknown_members(_with_peer_members(update, pushed), pushed)).data


def _with_peer_members(update: Event, pushed: Event) -> Object:
    """Returns the body of `update`, with the metadata and other members that only the pushed event has."""
    if update.kind == "task":
        return dict(update.body)
    [key] = update.body
    content = {name: value for name, value in update.subject.items() if name not in ("taskId", "contextId")}
    return {key: reshape(pushed.subject, drop=("append",)) | {"taskId": update.task_id} | content}


async def transform_push(context: RewriteContext, change: ResponseTransform, body: bytes) -> bytes | None:
    """Runs a push's body through a response transform. Returns the new body, or None if the push is dropped."""
    # A push's event is decoded from its request, whose body an override may have changed.
    request = replace(context.request, body=body)
    context = replace(context, request=request, a2a_request=decode_request(request))
    as_reply = as_stream([ResponseHead(200, ()), Frame(0, body, FrameKind.PUSHED), EndReason.OK])
    async with aclosing(change(context, as_reply)) as changed:
        parts = [part async for part in changed]
    if parts[-1] is not EndReason.OK:
        return None
    return b"".join(part.data for part in parts if isinstance(part, Frame))
