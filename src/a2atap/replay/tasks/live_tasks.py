"""The tasks that a replay has begun at one peer, by the ids that the live client knows them by."""

import uuid
from collections.abc import Callable, Iterator

from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.replay.id_map import CONTEXT, TASK, IdMap
from a2atap.replay.tasks.playback import TaskPlayback
from a2atap.replay.tasks.recorded_tasks import CassetteIndex, RecordedCall, RecordedTask
from a2atap.util.values import string_at


class LiveTasks:
    def __init__(self, peer: str, script: CassetteIndex, speed: float, clock: Callable[[], float]) -> None:
        self._peer, self._script, self._speed, self._clock = peer, script, speed, clock
        self._tasks: dict[str, TaskPlayback] = {}
        self._live_ids: dict[tuple[str, str], str] = {}
        self._begun: set[RecordedTask] = set()
        self._disowned: set[str] = set()
        self.recorded_ids: dict[str, str] = {}
        """For the live id of a task or a webhook, the recorded one."""

    def __iter__(self) -> Iterator[TaskPlayback]:
        return iter(self._tasks.values())

    def new_ids(self) -> IdMap:
        return IdMap(self._live_ids)

    def get(self, task_id: str | None) -> TaskPlayback | None:
        return self._tasks.get(task_id or "")

    def named(self, task_id: str | None) -> TaskPlayback | None:
        """As `get`, but a task that was there before the recording began is begun when it is first named."""
        if task_id is None or task_id in self._disowned:
            return None
        story = self.story_of(task_id)
        if task_id not in self._tasks and story and story.opening is None:
            self.begin(story, self.new_ids(), task_id)
        return self._tasks.get(task_id)

    def is_disowned(self, task_id: str | None) -> bool:
        return task_id in self._disowned

    def story_of(self, recorded_id: str | None) -> RecordedTask | None:
        return self._script.story_of(self._peer, recorded_id)

    def pair(self, ids: IdMap, take: RecordedCall, live: A2ARequest) -> None:
        ids.pair_requests(take.a2a_request, live)
        for path in (("id",), ("configuration", "taskPushNotificationConfig", "id")):
            old, new = (string_at(each.params, *path) for each in (take.a2a_request, live))
            if old and new and live.method in (*op.SENDS, op.CREATE_PUSH_CONFIG):
                self.recorded_ids[new] = old

    def open(self, story: RecordedTask, ids: IdMap, live: A2ARequest) -> TaskPlayback:
        """Begins a task for a live request. It has the recorded ids the first time, and fresh ones after that."""
        if story not in self._begun:
            return self.begin(story, ids, live.task_id or story.task_id)
        if live.method in op.SENDS and not string_at(live.params, "message", "contextId"):
            ids.pair(CONTEXT, story.context_id, str(uuid.uuid4()))
        return self.begin(story, ids, live.task_id or str(uuid.uuid4()))

    def begin(self, story: RecordedTask, ids: IdMap, task_id: str | None) -> TaskPlayback:
        self._begun.add(story)
        ids.pair(TASK, story.task_id, task_id)
        ids.pair(CONTEXT, story.context_id, ids.live(CONTEXT, story.context_id))
        task = TaskPlayback(story, ids, self._speed, self._clock)
        if task_id and story.task_id:
            self._disowned.discard(task_id)
            self._tasks[task_id], self.recorded_ids[task_id] = task, story.task_id
        return task

    def disown(self, task_id: str) -> None:
        self._tasks.pop(task_id, None)
        self._disowned.add(task_id)
