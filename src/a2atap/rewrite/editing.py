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
        """The same event with another `body`, which is in the normal form."""
        if is_same(body, self.event.body):
            return self.frame
        before, after = (self.style.result(self.a2a_request.method, each) for each in (self.event.body, body))
        result = self._result
        for key in ("tasks", "configs") if isinstance(result, list) else ():  # a listing may be a bare array
            if get_in(before, key) is not None:
                before, after = before[key], get_in(after, key) or []
        return self.with_result(merge(result, before, after))

    def with_result(self, result: Json) -> Frame:
        """The same event with another result, which is written as it is."""
        text = payload_of(self.frame) or b""
        data = jsontext.splice(text.decode("utf-8", "replace"), self._enveloped(result)).encode()
        if self.frame.form is FrameKind.SSE:
            data = sse.with_data(self.frame.data, data)
        return replace(self.frame, data=data)

    def sibling(self, body: Json) -> Frame:
        """A new event in the same reply. It has no SSE id, since the peer could not resume from one of ours."""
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
        """A name that tells this event's kind would be wrong on an event of another kind."""
        lines = [line for line in sse.other_lines(self.frame.data) if line.startswith(b"event:")]
        if event_of(body).kind == self.event.kind:
            return lines
        return [line for line in lines if self.event.kind == "message" or self.event.kind.encode() not in line.lower()]


class ReplyEditor:
    """Follows one reply, and writes the events that a rewrite gives in place of the peer's."""

    def __init__(self, a2a_request: A2ARequest) -> None:
        self._a2a_request = a2a_request
        self._latest_by_kind: dict[str, PeerEvent] = {}

    def follow(self, frame: Frame, event: Event) -> PeerEvent:
        self._latest_by_kind[event.kind] = latest = PeerEvent(self._a2a_request, frame, event)
        return latest

    def replace(self, original: PeerEvent, bodies: Iterable[Json]) -> Iterator[Frame]:
        """The first body of the original's kind is an edit of it, and the others are new events."""
        is_taken = False
        for body in bodies:
            is_edit = self._a2a_request.method not in EVENT_METHODS or event_of(body).kind == original.event.kind
            yield original.edited(body) if is_edit and not is_taken else self.new_event(body)
            is_taken |= is_edit

    def new_event(self, body: Json) -> Frame:
        """It is modelled on an event of its own kind if the peer has sent one, else on the peer's first kind."""
        first = next(iter(self._latest_by_kind.values()))
        return self._latest_by_kind.get(event_of(body).kind, first).sibling(body)


def with_unknown_members(body: Object, event: Event) -> Object:
    """Adds to a send's result, or a stream's event, what the peer put beside the task or update."""
    return {key: value for key, value in event.body.items() if key not in EVENT_KEYS or key in body} | body
