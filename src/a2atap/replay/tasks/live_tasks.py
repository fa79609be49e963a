"""The tasks that a replay has started at one peer, by their live ids."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterator

from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.replay.captured.id_pairs import IdPairs
from a2atap.replay.id_map import CONTEXT, TASK, IdMap
from a2atap.replay.tasks.playback import TaskPlayback
from a2atap.replay.tasks.recorded_tasks import CassetteIndex, RecordedCall, RecordedTask
from a2atap.util.values import string_at


class LiveTasks:
    def __init__(
        self, peer: str, cassette: CassetteIndex, speed: float, clock: Callable[[], float], run_ids: IdPairs | None
    ) -> None:
        self._run_ids = run_ids
        self._peer, self._cassette, self._speed, self._clock = peer, cassette, speed, clock
        self._tasks: dict[str, TaskPlayback] = {}
        self._live_ids: dict[tuple[str, str], str] = {}
        self._begun: set[RecordedTask] = set()
        self._fresh_ids: Counter[str | None] = Counter()
        self._released: set[str] = set()
        self.recorded_ids: dict[str, str] = {}
        """The recorded id for each live task or webhook id."""

    def __iter__(self) -> Iterator[TaskPlayback]:
        return iter(self._tasks.values())

    def new_ids(self) -> IdMap:
        return IdMap(self._live_ids, self._run_ids)

    def get(self, task_id: str | None) -> TaskPlayback | None:
        return self._tasks.get(task_id or "")

    def named(self, task_id: str | None) -> TaskPlayback | None:
        """Like `get`, but starts a task that predates the recording when the client first names it."""
        if task_id is None or task_id in self._released:
            return None
        task = self.recorded_task(task_id)
        if task_id not in self._tasks and task and task.opening is None:
            self.begin(task, self.new_ids(), task_id)
        return self._tasks.get(task_id)

    def is_released(self, task_id: str | None) -> bool:
        return task_id in self._released

    def recorded_task(self, recorded_id: str | None) -> RecordedTask | None:
        return self._cassette.recorded_task(self._peer, recorded_id)

    def pair(self, ids: IdMap, call: RecordedCall, live: A2ARequest) -> None:
        """Pairs the ids of a recorded call with those of the live request that matched it."""
        ids.pair_requests(call.a2a_request, live)
        for path in (("id",), ("configuration", "taskPushNotificationConfig", "id")):
            old, new = (string_at(each.params, *path) for each in (call.a2a_request, live))
            if old and new and live.method in (*op.SENDS, op.CREATE_PUSH_CONFIG):
                self.recorded_ids[new] = old

    def open(self, task: RecordedTask, ids: IdMap, live: A2ARequest) -> TaskPlayback:
        """Begins a task for a live request. It has the recorded ids the first time, and fresh ones after that."""
        if task not in self._begun:
            return self.begin(task, ids, live.task_id or task.task_id)
        if live.method in op.SENDS and not string_at(live.params, "message", "contextId"):
            ids.pair(CONTEXT, task.context_id, self._fresh(task.context_id))
        return self.begin(task, ids, live.task_id or self._fresh(task.task_id))

    def _fresh(self, recorded: str | None) -> str:
        """Returns a new id that is the same in every replay, since a recorded prompt may quote it."""
        self._fresh_ids[recorded] += 1
        return str(uuid.uuid5(uuid.NAMESPACE_URL, ascii((self._peer, recorded, self._fresh_ids[recorded]))))

    def begin(self, task: RecordedTask, ids: IdMap, task_id: str | None) -> TaskPlayback:
        self._begun.add(task)
        ids.pair(TASK, task.task_id, task_id)
        ids.pair(CONTEXT, task.context_id, ids.live(CONTEXT, task.context_id))
        playback = TaskPlayback(task, ids, self._speed, self._clock)
        if task_id and task.task_id:
            self._released.discard(task_id)
            self._tasks[task_id], self.recorded_ids[task_id] = playback, task.task_id
        return playback

    def release(self, task_id: str) -> None:
        self._tasks.pop(task_id, None)
        self._released.add(task_id)
