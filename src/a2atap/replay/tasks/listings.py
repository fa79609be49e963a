"""Answers ListTasks: with the recorded page, corrected only where this replay went another way than the recording."""

from collections.abc import Sequence

from a2atap.analysis import task_queries
from a2atap.model.response_stream import Response
from a2atap.model.states import read_state
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.encode.replies import ReplyEncoder
from a2atap.replay.id_map import TASK
from a2atap.replay.matching.misses import Miss
from a2atap.replay.response import ResponseBuilder
from a2atap.replay.tasks.live_tasks import LiveTasks
from a2atap.replay.tasks.playback import TaskPlayback
from a2atap.replay.tasks.recorded_tasks import RecordedCall
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at


def modelled(tasks: Sequence[TaskPlayback], live: A2ARequest) -> Response:
    """For a request that was never recorded."""
    return ReplyEncoder(live).reply(task_queries.listing(_snapshots(tasks), live.params))


def recorded(
    take: RecordedCall,
    live: A2ARequest,
    tasks: LiveTasks,
    others: Sequence[TaskPlayback],
    speed: float,
    *,
    is_repeat: bool,
) -> Response | Miss:
    """A page that is asked for more often than was recorded follows its tasks. `others` may then be added to it."""
    ids = tasks.new_ids()
    page = next((object_at(event.body) for event in take.events if event and not take.error), {})
    before = list_at(page, "tasks")
    entries = [_corrected(entry, take, live, tasks, is_repeat=is_repeat) for entry in before]
    added: list[Json] = []
    if is_repeat and page and not string_at(live.params, "pageToken"):
        listed = {ids.live(TASK, string_at(entry, "id")) for entry in before}
        unlisted = _snapshots([task for task in others if task.task_id not in listed], changed_since=take)
        added = [
            task_queries.as_listed(task, live.params) for task in unlisted if task_queries.is_wanted(task, live.params)
        ]
    if not added and all(entry is old for entry, old in zip(entries, before, strict=True)):
        return ResponseBuilder(take, live, ids, speed).response()
    kept = [ids.apply(entry) if entry is old else entry for entry, old in zip(entries, before, strict=True) if entry]
    total = task_queries.whole_number(page, "totalSize") or len(before)
    now = [*added, *kept]
    return ReplyEncoder(live).reply(page | {"tasks": now, "totalSize": max(total + len(now) - len(before), len(now))})


def _corrected(entry: Json, take: RecordedCall, live: A2ARequest, tasks: LiveTasks, *, is_repeat: bool) -> Json:
    """The entry itself if it stands, and None if its task does not belong on the page in this replay."""
    story = tasks.story_of(string_at(entry, "id"))
    if story is None:
        return entry
    task = tasks.get(tasks.new_ids().live(TASK, story.task_id))
    if task is None or task.story is not story:
        return None if story.opening else entry
    at = take.exchange.ended_at or take.exchange.at
    if not (task.canceled or task.was_polled_to_its_end or is_repeat) and story.act_at(at) == task.act:
        task.reach(story.moments_by(at) - 1)
        return entry
    task.catch_up()
    if read_state(get_in(entry, "status", "state")) == task.state:
        return entry
    snapshot = task.snapshot()
    return task_queries.as_listed(snapshot, live.params) if task_queries.is_wanted(snapshot, live.params) else None


def _snapshots(tasks: Sequence[TaskPlayback], changed_since: RecordedCall | None = None) -> list[Object]:
    """Newest first."""
    for task in tasks:
        task.catch_up()
    if changed_since:  # the others are on another page, or the peer left them out
        at = changed_since.exchange.at
        tasks = [task for task in tasks if task.task_id != task.story.task_id or task.state != task.story.state_at(at)]
    return [task.snapshot() for task in sorted(tasks, key=lambda task: -task.updated)]
