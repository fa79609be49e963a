"""The task override that changes what a task delivers."""

from collections.abc import Iterable, Iterator

from a2atap.model.states import Phase, phase, read_state
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.encode import builders
from a2atap.rewrite.context import RewriteContext
from a2atap.rewrite.overrides.base import TaskOverride, phase_of
from a2atap.rewrite.overrides.state import without_answer, without_message
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at

_NEW_ARTIFACT = "answer"


class ContentOverride(TaskOverride):
    """Adds parts to the task's answer, or replaces the answer with them.

    The parts go in an artifact if the task completes, and otherwise in its status message.
    """

    def __init__(self, context: RewriteContext, parts: list[Object], *, replacing: bool = False) -> None:
        super().__init__(context)
        self._parts, self._replacing = parts, replacing
        self._is_delivered = False

    def task(self, task: Object) -> Object:
        task = without_answer(task) if self._replacing else task
        if phase_of(task) is Phase.ACTIVE:
            return task
        if not _is_completed(task):
            return self._with_parts_in_status(task)
        *others, last = list_at(task, "artifacts") or [{"artifactId": _NEW_ARTIFACT}]
        return self._without_replaced_message(task) | {"artifacts": [*others, self._with_parts(object_at(last))]}

    def message(self, message: Object) -> Object:
        return {"message": self._with_parts(message)}

    def update(self, event: Event, *, is_first: bool) -> Iterable[Json]:
        if is_first:
            self._is_delivered = False
        if event.kind == "task":
            self._is_delivered |= event.state == "completed"
            return [{"task": self.task(event.subject)}]
        if event.kind == "artifact":
            return [] if self._replacing else [event.body]
        if phase(event.state) is Phase.ACTIVE:
            return [{"statusUpdate": self._without_replaced_message(event.subject)}]
        if event.state != "completed":
            return [{"statusUpdate": self._with_parts_in_status(event.subject)}]
        return self._completion(event)

    def _completion(self, event: Event) -> Iterator[Json]:
        existing = [] if self._replacing else self.real.artifacts
        artifact_id = string_at(existing[-1], "artifactId") if existing else None
        for index, part in enumerate([] if self._is_delivered else self._parts):
            artifact = {"artifactId": artifact_id or _NEW_ARTIFACT, "parts": [part]}
            yield builders.artifact_update(self.ids, artifact, append=bool(artifact_id or index))
        self._is_delivered = True
        yield {"statusUpdate": self._without_replaced_message(event.subject)}

    def _with_parts(self, holder: Object) -> Object:
        kept = [] if self._replacing else list_at(holder, "parts")
        added = self._parts
        # Many clients read only the first text part, so append to the existing text where possible.
        if kept and string_at(kept[-1], "text") and len(added) == 1 and "text" in added[0]:
            kept, added = kept[:-1], [kept[-1] | {"text": kept[-1]["text"] + added[0]["text"]}]
        return holder | {"parts": [*kept, *added]}

    def _with_parts_in_status(self, holder: Object) -> Object:
        message = object_at(holder, "status", "message") or builders.agent_message([], self.ids)
        return holder | {"status": object_at(holder, "status") | {"message": self._with_parts(message)}}

    def _without_replaced_message(self, holder: Object) -> Object:
        return without_message(holder) if self._replacing else holder


def _is_completed(task: Object) -> bool:
    return read_state(get_in(task, "status", "state")) == "completed"
