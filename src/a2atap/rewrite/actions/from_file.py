"""The `custom=FILE` action for a reply that the user wrote, which is sent with the live ids filled in."""

import uuid
from collections.abc import Iterable

from a2atap.analysis.task_result import TaskResult
from a2atap.protocol.decode.replies import Event, event_of
from a2atap.protocol.decode.upgrade import EVENT_KEYS
from a2atap.protocol.encode import builders
from a2atap.rewrite.context import RewriteContext
from a2atap.rewrite.overrides.state import CachedOverride
from a2atap.util import jsontext
from a2atap.util.userfiles.yamlfile import YamlFile
from a2atap.util.values import Json, Object, get_in, object_at


def load_reply(file: YamlFile) -> list[Object]:
    """Reads one event or a list of events. A bare task or message, or a pasted JSON-RPC reply, is accepted too."""
    root = file.root.get("result", file.root) if isinstance(file.root, dict) else file.root
    events = []
    for index, event in enumerate(root if isinstance(root, list) and root else [root]):
        if not isinstance(event, dict):
            raise file.mistake(f"a reply is one of {', '.join(EVENT_KEYS)}, or a list of such.", root, index)
        if "status" in event or "parts" in event:
            event = {"task" if "status" in event else "message": event}
        file.check_keys(event, (*EVENT_KEYS, "set", "delete"))
        if len(event) != 1 or not isinstance(get_in(event, next(iter(event))), dict):
            raise file.mistake("an event has one key, with an object in the A2A 1.0 shape under it.", event)
        events.append(file.as_json(event))
    return events


class FromFile(CachedOverride):
    def __init__(self, context: RewriteContext, events: list[Object]) -> None:
        super().__init__(context)
        self._events = events
        self._message_id = get_in(context.a2a_request.params, "message", "messageId")

    def task(self, task: Object) -> Object:
        return self.shown or self._build_reply()[1]

    def message(self, message: Object) -> Object:
        events, task = self._build_reply()
        return events[-1] if "message" in events[-1] else {"task": task}

    def result(self, task: Object) -> Object:
        return self.message(task)

    def final_events(self, event: Event | None) -> Iterable[Json] | None:
        events, task = self._build_reply()
        if len(events) == 1 and "task" in events[0]:  # a 0.3 stream is closed by a status update
            return [*events, builders.status_update(task)]
        return events

    def _build_reply(self) -> tuple[list[Object], Object]:
        """Returns the file's events and the task that they add up to, which later calls will be shown."""
        events, result = [self._with_live_ids(event) for event in self._events], TaskResult()
        for event in events:
            result.add(event_of(event), 0, 0, 0)
        self.shown = (
            builders.in_state(self.ids, "completed", result.reply)
            if "message" in events[-1]
            else self.ids | result.task
        )
        return events, self.shown

    def _with_live_ids(self, event: Object) -> Object:
        ids = {"taskId": self.ids["id"], "contextId": self.ids["contextId"]}
        text = jsontext.dump(event)
        for name, value in (ids | {"messageId": self._message_id or ""}).items():
            text = text.replace(f"{{{{{name}}}}}", jsontext.dump(str(value))[1:-1])
        [(key, subject)] = jsontext.parse(text).items()
        message = {"messageId": str(uuid.uuid4()), "role": "ROLE_AGENT", "contextId": ids["contextId"]}
        if status_message := object_at(subject, "status", "message"):
            subject["status"]["message"] = message | ids | status_message
        defaults = {"task": self.ids, "message": message}.get(key, ids)
        return {key: defaults | subject}
