"""What a rewrite makes of a push."""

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
        self._told: dict[tuple[str, str, str | None], Object] = {}
        self._altered: set[tuple[str, str, str | None]] = set()
        """Where that has differed from what the peer said. Until then, pushes pass as they are."""

    def as_shown(self, scene: RewriteContext, lenses: list[TaskOverride]) -> bytes | None:
        """The body for the webhook. None if, seen through the lenses, there is no news."""
        pushed = event = pushed_event(scene.a2a_request)
        if event.subject is None or event.kind == "message":
            return scene.request.body
        for lens in lenses:
            task = lens.pushed(event)
            event = Event("task", {"task": task}, task)
        key = scene.peer, scene.request.url, scene.a2a_request.task_id
        before, self._told[key] = self._told.get(key), task
        updates = list(builders.updates_between(before or {}, task))
        if task != lenses[0].real.task:
            self._altered.add(key)
        if key not in self._altered:
            return scene.request.body
        if before and not updates:
            return None
        original = PeerEvent(scene.a2a_request, Frame(0, scene.request.body, FrameKind.PUSHED), pushed)
        news = event_of(updates[0]) if pushed.kind != "task" and len(updates) == 1 else event
        if news.kind != pushed.kind:
            return original.sibling(with_unknown_members(news.body, pushed)).data
        return original.edited(with_unknown_members(_with_the_peers_members(news, pushed), pushed)).data


def _with_the_peers_members(news: Event, pushed: Event) -> Object:
    """The body of `news`. An update that we work out from snapshots lacks the pushed one's metadata."""
    if news.kind == "task":
        return dict(news.body)
    [key] = news.body
    content = {name: value for name, value in news.subject.items() if name not in ("taskId", "contextId")}
    return {key: reshape(pushed.subject, drop=("append",)) | {"taskId": news.task_id} | content}


async def filtered(scene: RewriteContext, change: ResponseTransform, body: bytes) -> bytes | None:
    """None if the push is lost."""
    # A push's event is read from its request, and a lens may have changed that.
    request = replace(scene.request, body=body)
    scene = replace(scene, request=request, a2a_request=decode_request(request))
    async with aclosing(
        change(scene, as_stream([ResponseHead(200, ()), Frame(0, body, FrameKind.PUSHED), EndReason.OK]))
    ) as changed:
        response_stream = [part async for part in changed]
    return (
        b"".join(part.data for part in response_stream if isinstance(part, Frame))
        if response_stream[-1] is EndReason.OK
        else None
    )
