"""Answers ListTasks with the recorded page, corrected where this replay has diverged from the recording."""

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


def modelled(playbacks: Sequence[TaskPlayback], live: A2ARequest) -> Response:
    """Builds a page from the live tasks, for a request that was never recorded."""
    return ReplyEncoder(live).reply(task_queries.listing(_snapshots(playbacks), live.params))


def recorded(
    call: RecordedCall,
    live: A2ARequest,
    tasks: LiveTasks,
    others: Sequence[TaskPlayback],
    speed: float,
    *,
    is_repeat: bool,
) -> Response | Miss:
    """Returns the recorded page, with each entry corrected to agree with its live task.

    `is_repeat` says that the page was served before. Its entries then show their tasks' current states, and a first
    page gains those of `others` that are new or have changed.
    """
    ids = tasks.new_ids()
    page = next((object_at(event.body) for event in call.events if event and not call.error), {})
    before = list_at(page, "tasks")
    entries = [_corrected(entry, call, live, tasks, is_repeat=is_repeat) for entry in before]
    added: list[Json] = []
    if is_repeat and page and not string_at(live.params, "pageToken"):
        listed = {ids.live(TASK, string_at(entry, "id")) for entry in before}
        unlisted = _snapshots([playback for playback in others if playback.task_id not in listed], changed_since=call)
        added = [
            task_queries.as_listed(each, live.params) for each in unlisted if task_queries.is_wanted(each, live.params)
        ]
    if not added and all(entry is old for entry, old in zip(entries, before, strict=True)):
        return ResponseBuilder(call, live, ids, speed).response()
    kept = [ids.apply(entry) if entry is old else entry for entry, old in zip(entries, before, strict=True) if entry]
    total = task_queries.whole_number(page, "totalSize") or len(before)
    now = [*added, *kept]
    return ReplyEncoder(live).reply(page | {"tasks": now, "totalSize": max(total + len(now) - len(before), len(now))})


def _corrected(entry: Json, call: RecordedCall, live: A2ARequest, tasks: LiveTasks, *, is_repeat: bool) -> Json:
    """Returns the same entry if it is still right, an updated one if not, or None if the task doesn't belong."""
    task = tasks.recorded_task(string_at(entry, "id"))
    if task is None:
        return entry
    playback = tasks.get(tasks.new_ids().live(TASK, task.task_id))
    if playback is None or playback.recorded is not task:
        return None if task.opening else entry
    at = call.exchange.ended_at or call.exchange.at
    if not (playback.canceled or playback.was_polled_to_its_end or is_repeat) and task.turn_at(at) == playback.turn:
        playback.advance_to(task.count_updates_by(at) - 1)
        return entry
    playback.catch_up()
    if read_state(get_in(entry, "status", "state")) == playback.state:
        return entry
    snapshot = playback.snapshot()
    return task_queries.as_listed(snapshot, live.params) if task_queries.is_wanted(snapshot, live.params) else None


def _snapshots(playbacks: Sequence[TaskPlayback], changed_since: RecordedCall | None = None) -> list[Object]:
    """Returns the current snapshot of each task, most recently updated first."""
    for playback in playbacks:
        playback.catch_up()
    if changed_since:  # the others are on another page, or the peer left them out
        at = changed_since.exchange.at
        playbacks = [
            each
            for each in playbacks
            if each.task_id != each.recorded.task_id or each.state != each.recorded.state_at(at)
        ]
    return [each.snapshot() for each in sorted(playbacks, key=lambda each: -each.updated)]
