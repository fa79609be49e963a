"""Makes a peer's ListTasks agree with what the client has been told of each task."""

from collections.abc import Mapping, Sequence
from contextlib import aclosing

from a2atap.analysis import task_queries
from a2atap.model.response_stream import ResponseStream
from a2atap.model.states import read_state
from a2atap.model.traffic import Frame
from a2atap.rewrite.context import RewriteContext
from a2atap.rewrite.editing import PeerEvent
from a2atap.rewrite.overrides.base import TaskOverride
from a2atap.util.values import Json, Object, get_in, list_at, string_at

type Lenses = Mapping[str, Sequence[TaskOverride]]
"""By task id, the one nearest the peer first."""


async def listing(scene: RewriteContext, lenses: Lenses, response_stream: ResponseStream) -> ResponseStream:
    async with aclosing(scene.decoded(response_stream)) as reply:
        async for part, event in reply:
            page = event.body if event and event.kind == "other" else None
            if event and isinstance(part, Frame) and isinstance(page, dict):
                changed = _page(page, lenses, scene.a2a_request.params)
                yield PeerEvent(scene.a2a_request, part, event).edited(changed)
            else:
                yield part


def _page(page: Object, lenses: Lenses, params: Json) -> Object:
    """The peer filters by the real state, so a task that it would leave out is put on the first page."""
    theirs = list_at(page, "tasks")
    by_state = read_state(get_in(params, "status")) is not None
    on_this_page = {string_at(task, "id") for task in theirs}
    placed_by_us = {
        task_id: lens.shown
        for task_id, stack in lenses.items()
        for lens in stack
        if lens.shown and (by_state or not lens.real.task)
    }
    if string_at(params, "pageToken"):
        candidates = [task for task in theirs if string_at(task, "id") not in placed_by_us]
    else:
        candidates = [*(task for task_id, task in placed_by_us.items() if task_id not in on_this_page), *theirs]
    tasks = []
    for task in candidates:
        stack = lenses.get(string_at(task, "id") or "", ())
        for lens in stack:
            task = lens.task(task)
        if not stack or task_queries.is_wanted(task, params):
            tasks.append(task_queries.as_listed(task, params) if stack else task)
    if tasks == theirs:
        return page
    if len(tasks) == len(theirs):
        return page | {"tasks": tasks}
    total = page["totalSize"] if type(page.get("totalSize")) is int else len(theirs)
    return page | {"tasks": tasks, "totalSize": max(total + len(tasks) - len(theirs), len(tasks))}
