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

type OverridesByTask = Mapping[str, Sequence[TaskOverride]]
"""Each task's overrides, in the order in which they apply to the peer's reply."""


async def override_listing(
    context: RewriteContext, overrides: OverridesByTask, stream: ResponseStream
) -> ResponseStream:
    async with aclosing(context.decoded(stream)) as reply:
        async for part, event in reply:
            page = event.body if event and event.kind == "other" else None
            if event and isinstance(part, Frame) and isinstance(page, dict):
                changed = _override_page(page, overrides, context.a2a_request.params)
                yield PeerEvent(context.a2a_request, part, event).edited(changed)
            else:
                yield part


def _override_page(page: Object, overrides: OverridesByTask, params: Json) -> Object:
    """Applies the overrides to one page of a listing.

    The peer filters by each task's real state, so an overridden task that it might leave out is added to the first
    page.
    """
    peer_tasks = list_at(page, "tasks")
    by_state = read_state(get_in(params, "status")) is not None
    on_this_page = {string_at(task, "id") for task in peer_tasks}
    added = {
        task_id: override.shown
        for task_id, stack in overrides.items()
        for override in stack
        if override.shown and (by_state or not override.real.task)
    }
    if string_at(params, "pageToken"):
        candidates = [task for task in peer_tasks if string_at(task, "id") not in added]
    else:
        candidates = [*(task for task_id, task in added.items() if task_id not in on_this_page), *peer_tasks]
    tasks = []
    for task in candidates:
        stack = overrides.get(string_at(task, "id") or "", ())
        for override in stack:
            task = override.task(task)
        if not stack or task_queries.is_wanted(task, params):
            tasks.append(task_queries.as_listed(task, params) if stack else task)
    if tasks == peer_tasks:
        return page
    if len(tasks) == len(peer_tasks):
        return page | {"tasks": tasks}
    total = page["totalSize"] if type(page.get("totalSize")) is int else len(peer_tasks)
    return page | {"tasks": tasks, "totalSize": max(total + len(tasks) - len(peer_tasks), len(tasks))}
