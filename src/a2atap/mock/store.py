"""Keeps a mock's tasks within a limit on their number and size, and lists them."""

import itertools
import re
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

from a2atap.analysis.task_queries import PAGE_SIZE, as_listed, is_wanted
from a2atap.lint.rules.wire.shapes import MAX_PAGE_SIZE
from a2atap.mock.refusal import Refusal
from a2atap.mock.task import MockTask
from a2atap.protocol.schema.validation import shown
from a2atap.util import jsontext
from a2atap.util.text import iso_time
from a2atap.util.values import Json, Object

MAX_TASKS = 10_000
MAX_BYTES = 256 * 2**20
"""Of all the tasks' messages, artifacts and push configs, as JSON."""


@dataclass(slots=True)
class _Entry:
    task: MockTask
    order: int = 0
    """Rises with each change of state of any task. It sorts a listing, and is its page token."""
    size: int = 0


class TaskStore:
    def __init__(self, now: Callable[[], float], on_forget: Callable[[MockTask], None]) -> None:
        self._now, self._on_forget = now, on_forget
        self._open: OrderedDict[str, _Entry] = OrderedDict()
        self._ended: OrderedDict[str, _Entry] = OrderedDict()
        self._changes = itertools.count(1)
        self._latest = 0.0
        self._size = 0

    def create(self, context_id: str | None, tenant: str | None) -> MockTask:
        task = MockTask(self, context_id, tenant)
        self._open[task.id] = _Entry(task)
        return task

    def get(self, task_id: str, tenant: str | None) -> MockTask:
        entry = self._entry(task_id)
        if entry is None or entry.task.tenant != tenant:
            raise Refusal("TaskNotFound", f"There is no task {shown(task_id)}.")
        return entry.task

    def page(self, params: Object, tenant: str | None) -> Object:
        """Returns the result of ListTasks, with the latest change first."""
        size, token = params.get("pageSize", PAGE_SIZE), params.get("pageToken")
        if not 1 <= size <= MAX_PAGE_SIZE:
            raise Refusal("InvalidParams", f"pageSize must be from 1 to {MAX_PAGE_SIZE}.")
        if token and not re.fullmatch(r"[0-9]{1,18}", token):
            raise Refusal("InvalidParams", "pageToken is not one that this agent gave out.")
        entries = (*self._open.values(), *self._ended.values())
        found = [each for each in entries if each.task.tenant == tenant and is_wanted(each.task.summary, params)]
        rest = sorted((each for each in found if not token or each.order < int(token)), key=lambda each: -each.order)
        return {
            "tasks": [as_listed(each.task.snapshot(), params) for each in rest[:size]],
            "nextPageToken": str(rest[size - 1].order) if len(rest) > size else "",
            "pageSize": size,
            "totalSize": len(found),
        }

    def stamp(self, task: MockTask) -> str:
        if entry := self._open.pop(task.id, None):
            entry.order = next(self._changes)
            (self._ended if task.has_ended else self._open)[task.id] = entry
        self._latest = max(self._latest, self._now())  # the system's clock may be set back
        return iso_time(self._latest)[:23] + "Z"

    def charge(self, task: MockTask, content: Json) -> None:
        if entry := self._entry(task.id):
            size = len(jsontext.dump(content))
            entry.size += size
            self._size += size
            while self._size > MAX_BYTES or len(self._open) + len(self._ended) > MAX_TASKS:
                self._forget_oldest()

    def _entry(self, task_id: str) -> _Entry | None:
        return self._open.get(task_id) or self._ended.get(task_id)

    def _forget_oldest(self) -> None:
        _, entry = (self._ended or self._open).popitem(last=False)
        self._size -= entry.size
        entry.task.set_state("failed", "The mock dropped this task, to stay within its limits on memory.")
        self._on_forget(entry.task)
