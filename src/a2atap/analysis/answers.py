"""Assembles what a peer delivered: artifacts from their chunks, and its last message."""

from bisect import bisect_right
from dataclasses import dataclass, field

from a2atap.model.values import Json, Object, dig, list_at, object_at, string_at, text_of
from a2atap.wire.replies import Event


@dataclass(slots=True)
class _View:
    """An artifact as one call saw it."""

    fields: Object = field(default_factory=dict)
    parts: list[Json] = field(default_factory=list)
    times: list[float] = field(default_factory=list)

    def extend(self, artifact: Object, at: float) -> None:
        self.fields |= {key: value for key, value in artifact.items() if key not in ("parts", "metadata")}
        if metadata := object_at(artifact, "metadata"):
            self.fields["metadata"] = object_at(self.fields, "metadata") | metadata
        self.parts += (parts := list_at(artifact, "parts"))
        self.times += [at] * len(parts)

    def as_of(self, moment: float) -> "_View":
        kept = bisect_right(self.times, moment)
        return _View(dict(self.fields), self.parts[:kept], self.times[:kept])

    def adds_to(self, other: "_View") -> bool:
        """False if `other` has all of these parts, in order, and more."""
        theirs = iter(other.parts)
        return len(self.parts) >= len(other.parts) or not all(part in theirs for part in self.parts)


class Answer:
    """Takes the events of one task, oldest first.

    A stream, a second subscription and a poll can each bring the same chunk. So every call builds its own view of
    an artifact, and the latest view counts unless it only lags behind another.
    """

    def __init__(self) -> None:
        self._views: dict[str, dict[int, _View]] = {}
        self._last_message: Json = None
        self._task: Object = {}

    def add(self, event: Event, at: float, call: int, call_began: float) -> None:
        if event.kind == "task":
            self._task |= event.subject
        elif event.kind != "message":
            seen = {"id": event.task_id, "contextId": event.context_id, "status": dig(event.subject, "status")}
            self._task |= {key: value for key, value in seen.items() if value is not None}
        if event.kind == "artifact" and (artifact := object_at(event.subject, "artifact")):
            appends = dig(event.subject, "append") is True
            self._write(string_at(artifact, "artifactId") or "", artifact, at, call, call_began if appends else None)
        for index, artifact in enumerate(list_at(event.subject, "artifacts")):
            if isinstance(artifact, dict):
                self._write(string_at(artifact, "artifactId") or f"#{index}", artifact, at, call, None)
        for message in (*list_at(event.subject, "history"), event.agent_message):
            if text_of(message) and dig(message, "role") not in ("ROLE_USER", "user"):
                self._last_message = message

    @property
    def artifacts(self) -> list[Object]:
        return [{**view.fields, "parts": view.parts} for view in map(_best, self._views.values())]

    @property
    def task(self) -> Object:
        """As a GetTask would give it now, going by what was seen."""
        return self._task | ({"artifacts": self.artifacts} if self._views else {})

    @property
    def text(self) -> str:
        return "".join(map(text_of, self.artifacts))

    @property
    def reply(self) -> str | None:
        return self.text or text_of(self._last_message) or None

    def _write(self, key: str, artifact: Object, at: float, call: int, appending_since: float | None) -> None:
        views = self._views.setdefault(key, {})
        view = views.pop(call, None)
        if appending_since is None:
            view = _View()
        elif view is None:
            view = _best(views).as_of(appending_since)
        view.extend(artifact, at)
        views[call] = view


def _best(views: dict[int, _View]) -> _View:
    best = _View()
    for view in views.values():
        if view.adds_to(best):
            best = view
    return best
