"""What a delegation delivered, in a form that is the same from one run to the next."""

from dataclasses import dataclass

from a2atap.analysis.task_result import TaskResult
from a2atap.model.fingerprints import is_distinctive
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event, event_of
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS
from a2atap.redaction.blanking import blank
from a2atap.store.read.recording import Recording
from a2atap.util import jsontext
from a2atap.util.values import Json, Object, get_in, list_at, string_at

_CONTENT = ("text", "data", "url", "raw")
_ID = "<id>"

type Parts = tuple[tuple[str, str], ...]
"""The kind and the content of each part. Adjacent text parts are joined."""


@dataclass(frozen=True)
class Delivered:
    artifacts: Parts
    message: Parts
    """The parts of the agent's last message."""

    def matches(self, wanted: "Delivered", *, may_have_more: bool = False) -> bool:
        """Whether this is the `wanted` answer. Compares the artifacts, or the message if `wanted` has no artifacts."""
        ours, theirs = (self.artifacts, wanted.artifacts) if wanted.artifacts else (self.message, wanted.message)
        if may_have_more:
            return _begins_with(ours, theirs)
        return ours == theirs and bool(self.artifacts) == bool(wanted.artifacts)


def delivered(recording: Recording, calls: list[Row]) -> Delivered | None:
    """Returns what the calls of one delegation delivered, or None if they got neither a task nor a message."""
    answer, last_message, is_answered, ids = TaskResult(), None, False, set[Json]()
    for number, call in enumerate(calls):
        ids |= {string_at(call["request"], "message", key) for key in ("messageId", "contextId", "taskId")}
        for row in recording.events_of(call):
            is_bare_task = row["kind"] == "task" and call["method"] in (op.GET_TASK, op.CANCEL_TASK)
            event = Event("task", row["body"], row["body"]) if is_bare_task else event_of(row["body"])
            if event.subject is None:
                continue
            is_answered = True
            answer.add(event, number, number, number)
            ids |= {event.task_id, event.context_id}
            for message in (*list_at(event.subject, "history"), event.agent_message):
                if list_at(message, "parts") and get_in(message, "role") != "ROLE_USER":
                    last_message = message
    known = sorted(filter(None, ids), key=len, reverse=True)
    return Delivered(_parts(answer.artifacts, known), _parts([last_message], known)) if is_answered else None


def calls_by_delegation(recording: Recording) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    for call in recording.rows(CALLS):
        found.setdefault(call["delegation"], []).append(call)
    return found


def _parts(holders: list[Json], ids: list[str]) -> Parts:
    joined: list[tuple[str, list[str]]] = []
    for part in (part for holder in holders for part in list_at(holder, "parts") if isinstance(part, dict)):
        kind, content = _content(part, ids)
        if kind == "text" and joined and joined[-1][0] == "text":
            joined[-1][1].append(content)
        elif content:
            joined.append((kind, [content]))
    return tuple((kind, _without_ids("".join(pieces), ids)) for kind, pieces in joined)


def _content(part: Object, ids: list[str]) -> tuple[str, str]:
    kind = next((key for key in _CONTENT if key in part), "text")
    value = part.get(kind, "")
    return kind, value if isinstance(value, str) and kind != "data" else jsontext.dump(_normalized(value, ids))


def _normalized(value: Json, ids: list[str], key: str = "") -> Json:
    if isinstance(value, dict):
        return {name: _normalized(value[name], ids, name) for name in sorted(value)}
    if isinstance(value, list):
        return [_normalized(member, ids, key) for member in value]
    return _ID if key.lower().endswith(("id", "ids")) and value in ids else value


def _without_ids(text: str, ids: list[str]) -> str:
    """Masks ids and redacted values. A replay puts live ids wherever an answer quoted the recorded ones."""
    for each in ids:
        text = text.replace(each, _ID) if is_distinctive(each) else text
    return blank(text)


def _begins_with(whole: Parts, start: Parts) -> bool:
    if not start or len(whole) < len(start):
        return not start
    *before, (kind, content) = start
    its_kind, its_content = whole[len(before)]
    is_last_there = its_content.startswith(content) if kind == "text" else its_content == content
    return list(whole[: len(before)]) == before and its_kind == kind and is_last_there
