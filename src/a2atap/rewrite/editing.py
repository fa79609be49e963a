"""Writes a rewrite's changes into the peer's own frames, so that everything else stays as the peer sent it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from a2atap.http import sse
from a2atap.http.framing import payload_of
from a2atap.model.traffic import Frame, FrameKind
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event, event_of
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.decode.upgrade import EVENT_KEYS, Upgrade
from a2atap.protocol.encode.reply_style import EVENT_METHODS, SNAPSHOT_METHODS, ReplyStyle
from a2atap.util import jsontext
from a2atap.util.json_merge import is_same, merge
from a2atap.util.values import Json, Object, get_in, object_at, string_at

_LEGACY = op.Dialect("jsonrpc", "0.3")


def line_ending(frame: Frame) -> bytes:
    return b"\r\n" if b"\r\n" in frame.data else b"\n"


def with_subject(a2a_request: A2ARequest, event: Event) -> Event:
    """Finds the task or update in a reply that wraps it where it should not, or lacks a wrapper that it needs."""
    method = a2a_request.method
    if method in SNAPSHOT_METHODS and get_in(event.body, "status") is None and object_at(event.body, "task"):
        task = Upgrade(a2a_request.dialect).result(method, event.body["task"])
        return replace(event, body=task, subject=task)
    if method in EVENT_METHODS and event.kind == "other":
        found = event_of(Upgrade(_LEGACY).result(method, event.body))
        return replace(found, document=event.document) if found.subject is not None else event
    return event


@dataclass(frozen=True)
class PeerEvent:
    """One event of a reply, or a push, as it came from the peer."""

    a2a_request: A2ARequest
    frame: Frame
    event: Event

    @cached_property
    def style(self) -> ReplyStyle:
        return ReplyStyle.of(self.a2a_request.method, self.a2a_request.dialect, self._result)

    def edited(self, body: Json) -> Frame:
        """Returns this event's frame with a new `body`, given in the normal (A2A 1.0) form."""
        if is_same(body, self.event.body):
            return self.frame
        before, after = (self.style.result(self.a2a_request.method, each) for each in (self.event.body, body))
        result = self._result
        if isinstance(result, list):  # a listing may be a bare array
            for key in ("tasks", "configs"):
                if get_in(before, key) is not None:
                    before, after = before[key], get_in(after, key) or []
        return self.with_result(merge(result, before, after))

    def with_result(self, result: Json) -> Frame:
        """Returns this event's frame with a new result, which is written without conversion."""
        text = payload_of(self.frame) or b""
        data = jsontext.splice(text.decode("utf-8", "replace"), self._enveloped(result)).encode()
        if self.frame.form is FrameKind.SSE:
            data = sse.with_data(self.frame.data, data)
        return replace(self.frame, data=data)

    def sibling(self, body: Json) -> Frame:
        """Returns a new event styled like this one. It has no SSE id, since the peer could not resume from ours."""
        data = jsontext.dump(self._enveloped(self.style.result(self.a2a_request.method, body))).encode()
        if self.frame.form is FrameKind.SSE:
            data = line_ending(self.frame).join([*self._name_lines(body), b"data: " + data, b"", b""])
        return replace(self.frame, data=data)

    @property
    def _document(self) -> Json:
        return self.a2a_request.document if self.a2a_request.method == op.PUSH else self.event.document

    @property
    def _has_envelope(self) -> bool:
        if self.a2a_request.method == op.PUSH:
            return string_at(self._document, "jsonrpc") is not None
        return self.a2a_request.dialect.binding == "jsonrpc" and self.a2a_request.method != op.BATCH

    @property
    def _result(self) -> Json:
        return get_in(self._document, "result") if self._has_envelope else self._document

    def _enveloped(self, result: Json) -> Json:
        return self._document | {"result": result} if self._has_envelope else result

    def _name_lines(self, body: Json) -> list[bytes]:
        """Returns the SSE `event:` lines to copy to a new event, except any that would name the wrong kind."""
        lines = [line for line in sse.other_lines(self.frame.data) if line.startswith(b"event:")]
        if event_of(body).kind == self.event.kind:
            return lines
        return [line for line in lines if self.event.kind == "message" or self.event.kind.encode() not in line.lower()]


class ReplyEditor:
    """Encodes the events that a rewrite sends in place of the peer's, within one reply."""

    def __init__(self, a2a_request: A2ARequest) -> None:
        self._a2a_request = a2a_request
        self._latest_by_kind: dict[str, PeerEvent] = {}

    def follow(self, frame: Frame, event: Event) -> PeerEvent:
        self._latest_by_kind[event.kind] = latest = PeerEvent(self._a2a_request, frame, event)
        return latest

    def replace(self, original: PeerEvent, bodies: Iterable[Json]) -> Iterator[Frame]:
        """Yields a frame for each body. The first body of the original's kind edits it; the rest are new events."""
        has_edited = False
        for body in bodies:
            is_edit = self._a2a_request.method not in EVENT_METHODS or event_of(body).kind == original.event.kind
            if is_edit and not has_edited:
                has_edited = True
                yield original.edited(body)
            else:
                yield self.new_event(body)

    def new_event(self, body: Json) -> Frame:
        """Encodes a new event, styled like the peer's latest of that kind, or else of the first kind it sent."""
        first = next(iter(self._latest_by_kind.values()))
        return self._latest_by_kind.get(event_of(body).kind, first).sibling(body)


def with_unknown_members(body: Object, event: Event) -> Object:
    """Adds to `body` the non-standard members that the peer put beside the task or update in `event`."""
    return {key: value for key, value in event.body.items() if key not in EVENT_KEYS or key in body} | body
