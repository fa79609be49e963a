"""Decodes the frames of a reply into events."""

from dataclasses import dataclass, field, replace

from a2atap.http.framing import payload_of
from a2atap.model.states import read_state
from a2atap.model.traffic import Frame, FrameKind
from a2atap.protocol import operations as op
from a2atap.protocol.decode.problems import problem_of
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.decode.upgrade import EVENT_KEYS, Upgrade
from a2atap.protocol.errors import HTTP_ERROR, name_error
from a2atap.util import jsontext
from a2atap.util.values import Json, get_in, list_at, string_at, text_of

KINDS = ("task", "message", "status", "artifact", "error", "other", "undecodable")
_KIND_BY_KEY = dict(zip(EVENT_KEYS, KINDS, strict=False))


@dataclass(slots=True)
class Event:
    """A unary reply, or one event of a stream, in the normal form."""

    kind: str
    body: Json = None
    """The result; for an error, {"error": …}."""
    subject: Json = None
    """The task, message or update in the body."""
    error: str | None = None
    problem: str | None = None
    """Why the bytes could not be read."""
    webhook: str | None = None
    """The URL that it was pushed to, if it is a push notification."""
    document: Json = field(default=None, compare=False, repr=False)
    """The JSON as it was on the wire, if it came from a frame."""
    task_id: str | None = field(init=False)
    state: str | None = field(init=False)

    def __post_init__(self) -> None:
        self.task_id = string_at(self.subject, "id" if self.kind == "task" else "taskId")
        self.state = read_state(get_in(self.subject, "status", "state"))

    @property
    def context_id(self) -> str | None:
        return string_at(self.subject, "contextId")

    @property
    def agent_message(self) -> Json:
        return self.subject if self.kind == "message" else get_in(self.subject, "status", "message")

    @property
    def text(self) -> str | None:
        if self.kind == "error":
            return string_at(self.body, "error", "message") or string_at(self.body, "error")
        artifacts = (
            [get_in(self.subject, "artifact")] if self.kind == "artifact" else list_at(self.subject, "artifacts")
        )
        return "".join(map(text_of, artifacts)) or text_of(self.agent_message) or None


def decode_event(request: A2ARequest, status: int, frame: Frame) -> Event | None:
    """Decodes a frame, and never raises. Returns None for a frame that is not an event, such as a comment."""
    if request.method == op.PUSH:
        return pushed_event(request) if frame.form is FrameKind.PUSHED else None
    payload = payload_of(frame)
    if payload is None:
        return None
    if frame.form is FrameKind.TRUNCATED:
        return Event("undecodable", problem="cut short, too large to keep, or in an unreadable encoding")
    try:
        document = jsontext.parse(payload)
    except ValueError as error:
        if status >= 400:
            return Event("error", {"error": payload.decode("utf-8", "replace")}, error=HTTP_ERROR)
        return Event("other" if status >= 300 else "undecodable", problem=problem_of(error))
    event = event_in(request, status, document)
    event.document = document
    return event


def pushed_event(request: A2ARequest) -> Event:
    if request.problem:
        return Event("undecodable", problem=request.problem)
    return replace(event_of(request.params), webhook=request.webhook)


def sent_result(request: A2ARequest, frame: Frame) -> Json:
    """The result in a frame, in the peer's own dialect. None if there is none."""
    try:
        return result_in(request, jsontext.parse(payload_of(frame) or b""))
    except ValueError:
        return None


def result_in(request: A2ARequest, document: Json) -> Json:
    """The result as the peer wrote it, without the JSON-RPC envelope."""
    enveloped = request.dialect.binding == "jsonrpc" and request.method not in (op.BATCH, op.PUSH)
    return get_in(document, "result") if enveloped else document


def event_in(request: A2ARequest, status: int, document: Json) -> Event:
    """Like `decode_event`, for JSON that has already been parsed."""
    method, dialect = request.method, request.dialect
    error = get_in(document, "error")
    if error is None and (status >= 400 or (dialect.is_old_proto and _is_bare_error(document))):
        error = document if document is not None else {}
    if error is not None:
        return Event("error", {"error": error}, error=name_error(error, status, method, dialect))
    body = Upgrade(dialect).result(method, result_in(request, document))
    if body is None:
        if isinstance(document, dict) and "result" in document:
            return Event("other")
        return Event("undecodable", document, problem="neither a result nor an error")
    if method in (op.GET_TASK, op.CANCEL_TASK) and isinstance(body, dict):
        return Event("task", body, body)
    return event_of(body)


def event_of(body: Json) -> Event:
    """Makes an event of a result that is in the normal form."""
    if isinstance(body, dict):
        for key, kind in _KIND_BY_KEY.items():
            if key in body and isinstance(body[key], dict):
                return Event(kind, body, body[key])
    return Event("other", body)


def _is_bare_error(document: Json) -> bool:
    """Whether this is a bare {code, message}: the JavaScript SDK's 0.3 REST error, which streams have too."""
    return type(get_in(document, "code")) is int and string_at(document, "message") is not None
