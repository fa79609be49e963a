"""What a rewrite makes of a push."""

from contextlib import aclosing
from dataclasses import replace

from a2atap.model.beats import Head, flowing
from a2atap.model.traffic import Ended, Form, Frame
from a2atap.model.values import Object
from a2atap.rewrite.lens import Lens
from a2atap.rewrite.scene import Filter, Scene
from a2atap.wire import shorthand
from a2atap.wire.replies import Event, pushed_event
from a2atap.wire.requests import decode_request


class Pushed:
    """Remembers what each webhook was told of a rewritten task, so that its pushes agree with its replies."""

    def __init__(self) -> None:
        self._told: dict[tuple[str, str, str | None], Object] = {}

    def as_shown(self, scene: Scene, lenses: list[Lens]) -> bytes | None:
        """The body for the webhook. None if, seen through the lenses, there is no news."""
        event = pushed_event(scene.invocation)
        if event.subject is None or event.kind == "message":
            return scene.request.body
        for lens in lenses:
            task = lens.pushed(event)
            event = Event("task", {"task": task}, task)
        key = scene.peer, scene.request.url, scene.invocation.task_id
        before, self._told[key] = self._told.get(key), task
        updates = list(shorthand.updates_between(before or {}, task))
        if before and not updates:
            return None
        is_one_update = before and len(updates) == 1 and scene.invocation.dialect.version == "1.0"
        return scene.encoder.event(updates[0] if is_one_update else event.body).data


async def filtered(scene: Scene, change: Filter, body: bytes) -> bytes | None:
    """None if the push is lost."""
    # A push's event is read from its request, and a lens may have changed that.
    request = replace(scene.request, body=body)
    scene = replace(scene, request=request, invocation=decode_request(request))
    async with aclosing(change(scene, flowing([Head(200, ()), Frame(0, body, Form.PUSHED), Ended.OK]))) as changed:
        beats = [beat async for beat in changed]
    return b"".join(beat.data for beat in beats if isinstance(beat, Frame)) if beats[-1] is Ended.OK else None
