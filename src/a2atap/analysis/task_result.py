"""Assembles what a peer delivered: artifacts from their chunks, and its last message."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from a2atap.protocol.decode.replies import Event
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at, text_of

type _EventSource = int | str
"""Where an event came from: a call's number, or a webhook's URL."""


@dataclass(slots=True)
class _View:
    """An artifact as one call saw it."""

    fields: Object = field(default_factory=dict)
    parts: list[Json] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    call_began: float = 0
    written: float = 0

    def extend(self, artifact: Object, at: float) -> None:
        self.fields |= {key: value for key, value in artifact.items() if key not in ("parts", "metadata")}
        if metadata := object_at(artifact, "metadata"):
            self.fields["metadata"] = object_at(self.fields, "metadata") | metadata
        self.parts += (parts := list_at(artifact, "parts"))
        self.times += [at] * len(parts)
        self.written = at

    def as_of(self, at: float) -> "_View":
        kept = bisect_right(self.times, at)
        return _View(dict(self.fields), self.parts[:kept], self.times[:kept])

    def adds_to(self, other: "_View") -> bool:
        """False if this view only lags: the calls overlapped, and `other` has all these parts, in order, and more."""
        if self.call_began > other.written or len(self.parts) >= len(other.parts):
            return True
        theirs = iter(other.parts)
        return not all(part in theirs for part in self.parts)


class TaskResult:
    """Assembles the result of one task from its events, which must be added oldest first.

    A stream, a second subscription and a poll can each bring the same chunk. So every call builds its own view of an
    artifact, and the latest view counts unless it only lags behind another.
    """

    def __init__(self) -> None:
        self._views: dict[str, dict[_EventSource, _View]] = {}
        self._webhooks: dict[str, float] = {}
        self._last_message: Json = None
        self._task: Object = {}

    @classmethod
    def of_one_call(cls, events: Iterable[Event]) -> Self:
        result = cls()
        for event in events:
            result.add(event, 0, 0, 0)
        return result

    def add(self, event: Event, at: float, call: _EventSource, call_began: float) -> None:
        if event.webhook:  # the pushes to one webhook are one stream
            call, call_began = event.webhook, self._webhooks.setdefault(event.webhook, call_began)
        if event.kind == "task":
            self._task |= event.subject
        elif event.kind != "message":
            seen = {"id": event.task_id, "contextId": event.context_id, "status": get_in(event.subject, "status")}
            self._task |= {key: value for key, value in seen.items() if value is not None}
        if event.kind == "artifact" and (artifact := object_at(event.subject, "artifact")):
            key = string_at(artifact, "artifactId") or ""
            self._view(key, call, call_began, appending=get_in(event.subject, "append") is True).extend(artifact, at)
        if snapshot := [each for each in list_at(event.subject, "artifacts") if isinstance(each, dict)]:
            keys = [string_at(each, "artifactId") or f"#{index}" for index, each in enumerate(snapshot)]
            for gone in self._views.keys() - keys:
                if all(view.written < call_began for view in self._views[gone].values()):
                    del self._views[gone]
            listed: set[str] = set()  # some peers list each chunk as an artifact, or give two artifacts one id
            for key, artifact in zip(keys, snapshot, strict=True):
                self._view(key, call, call_began, appending=key in listed).extend(artifact, at)
                listed.add(key)
        for message in (*list_at(event.subject, "history"), event.agent_message):
            if text_of(message) and get_in(message, "role") not in ("ROLE_USER", "user"):
                self._last_message = message

    @property
    def artifacts(self) -> list[Object]:
        return [{**view.fields, "parts": view.parts} for view in map(_best, self._views.values())]

    @property
    def task(self) -> Object:
        """The task as GetTask would return it, judging by the events so far."""
        return self._task | ({"artifacts": self.artifacts} if self._views else {})

    @property
    def text(self) -> str:
        return "".join(map(text_of, self.artifacts))

    @property
    def reply(self) -> str | None:
        return self.text or text_of(self._last_message) or None

    def _view(self, key: str, call: _EventSource, call_began: float, *, appending: bool) -> _View:
        """Returns the view of an artifact that this call should write to, and makes it the latest."""
        views = self._views.setdefault(key, {})
        own = views.pop(call, None)
        view = (own or _best(views).as_of(call_began)) if appending else _View()
        views[call] = view
        view.call_began = call_began
        return view


def _best(views: dict[_EventSource, _View]) -> _View:
    best = _View()
    for view in views.values():
        if view.adds_to(best):
            best = view
    return best
