"""How a turn ended and what it delivered, in the same form for a recorded turn and a live one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

from a2atap.http.headers import bare_media_type
from a2atap.model.states import Phase, phase, read_state
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.util.text import one_line
from a2atap.util.values import Json, Object, get_in, list_at, string_at, text_of
from a2atap.verify.shapes import ABSENT, Change, data_changes

_TEXT, _DATA = "text", "data"


@dataclass(frozen=True)
class Outcome:
    error: str | None = None
    error_text: str = ""
    state: str | None = None
    status: Json = None
    is_direct: bool = False
    """True if the peer answered with a message, and no task."""
    message: Json = None
    artifacts: list[Object] = field(default_factory=list)
    """The artifacts that this turn added or changed."""

    @classmethod
    def of(
        cls, http_status: int, reply: Sequence[Event], updates: Sequence[Event], task: Object, before: Object
    ) -> Self:
        """`reply` answered the turn's own call, and `updates` are all the events about its task, from any call.

        `task` is the task at the end of the turn, and `before` is the task when it last stopped.
        """
        if failure := next((event for event in reply if event.error), None):
            name = f"HTTP {http_status}" if failure.error == HTTP_ERROR else failure.error
            return cls(name, failure.text or "")
        if http_status >= 300:
            return cls(f"HTTP {http_status}")
        if reply and reply[0].kind == "message" and not any(event.state for event in reply):
            parts = [part for event in reply for part in list_at(event.subject, "parts")]
            return cls(is_direct=True, message={"parts": parts})
        if not any(event.state for event in updates):
            return cls()
        status, earlier = task.get("status"), list_at(before, "artifacts")
        artifacts = [each for each in list_at(task, "artifacts") if each not in earlier]
        message = get_in(status, "message") or (None if artifacts else _last_agent_message(updates))
        return cls(state=read_state(get_in(status, "state")), status=status, message=message, artifacts=artifacts)

    @property
    def is_working(self) -> bool:
        return self.state is not None and phase(self.state) is Phase.ACTIVE

    @property
    def is_question(self) -> bool:
        return phase(self.state) is Phase.INTERRUPTED

    @property
    def name(self) -> str:
        """What must be equal in two outcomes."""
        if self.error:
            return f"the error {self.error}"
        if self.is_working:
            return "a task that is still working"
        return "a direct message" if self.is_direct else self.state or "neither a task nor a message"

    @property
    def text(self) -> str:
        return self.error_text or text_of(self.message) or "".join(map(text_of, self.artifacts))

    def __str__(self) -> str:
        return f'{self.name} ("{one_line(self.text, 80)}")' if self.text else self.name


def _last_agent_message(updates: Sequence[Event]) -> Json:
    """Returns the agent's last word in the turn, for agents that answer only in a task's history or progress."""
    for event in reversed(updates):
        if last := event.agent_message or next(reversed(list_at(event.subject, "history")), None):
            return None if get_in(last, "role") in ("ROLE_USER", "user") else last
    return None


def outcome_changes(recorded: Outcome, live: Outcome) -> Iterator[Change]:
    if recorded.name != live.name:
        yield Change("the outcome", str(recorded), str(live))
    elif not (recorded.is_working or recorded.state == "canceled"):  # how far such a task has got is a matter of timing
        old, new = ([part for each in side.artifacts for part in list_at(each, "parts")] for side in (recorded, live))
        yield from _part_changes(old, new, "the artifacts")
        has_artifacts = bool(old)
        old, new = (list_at(side.message, "parts") for side in (recorded, live))
        if has_artifacts and not recorded.is_question:  # text beside a result is a remark, such as "Done."
            old, new = ([part for part in side if _kind(part) != _TEXT] for side in (old, new))
        yield from _part_changes(old, new, "the message")


def _part_changes(recorded: list[Json], live: list[Json], place: str) -> Iterator[Change]:
    old, new = ({kind for part in side if (kind := _kind(part))} for side in (recorded, live))
    if old != new:
        yield Change(f"the parts of {place}", ", ".join(sorted(old)) or ABSENT, ", ".join(sorted(new)) or ABSENT)
    if _DATA in old & new:
        before, now = ([part["data"] for part in side if _kind(part) == _DATA] for side in (recorded, live))
        for change in data_changes(before, now, "$"):
            yield change._replace(place=f"{change.place} in the data of {place}")


def _kind(part: Json) -> str | None:
    """Returns None for empty text, with which streams often begin or end."""
    if get_in(part, "raw") is not None or get_in(part, "url") is not None:
        media_type = bare_media_type(string_at(part, "mediaType") or "no media type")
        return f"a file ({one_line(media_type, 100)})"
    if isinstance(part, dict) and "data" in part:
        return _DATA
    if isinstance(text := get_in(part, "text"), str):
        return _TEXT if text.strip() else None
    return "a part of no known kind"
