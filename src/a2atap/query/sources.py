"""The sources and their fields. `query --json`, the language and the manual all use these definitions."""

from dataclasses import dataclass
from enum import Enum

from a2atap.model.traffic import CallKind
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean


class Type(Enum):
    TEXT = "text"
    NUMBER = "number"
    DURATION = "duration"
    TIME = "time"
    BOOLEAN = "boolean"
    LIST = "list"
    STRUCTURE = "structure"


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    meaning: str
    vocabulary: str | None = None
    """The kind of name that its values must be, such as `peer` or `state`. See `Vocabulary`."""
    null_means_none: bool = False
    """True if null is a real value ("there was no error"), and false if it means that the value is missing."""


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    fields: dict[str, Field]
    root: str | None
    """The field that a JSONPath starts from."""
    columns: tuple[str, ...]
    """The fields that the terminal table shows."""
    kind: CallKind = CallKind.A2A
    """The kind of call that a run must have stored for the source to have all its rows."""

    @property
    def singular(self) -> str:
        return self.name.removesuffix("s")


def _source(name: str, root: str | None, columns: str, *fields: Field, kind: CallKind = CallKind.A2A) -> Source:
    return Source(name, {field.name: field for field in (*fields, _RUN)}, root, tuple(columns.split()), kind)


_RUN = Field("run", Type.NUMBER, "The number of the run")
_PEER = Field("peer", Type.TEXT, "The peer's name", "peer")
_AGENT = Field("agent", Type.TEXT, "The `name` on the peer's card. Null if the run has no card of the peer")
_TASK_ID = Field("task_id", Type.TEXT, "The peer's id for the task", null_means_none=True)
_CALL = Field("call", Type.TEXT, "The id of the call in which it was seen")
_BEGAN = Field("at", Type.TIME, "The start time")
_ARRIVED = Field("at", Type.TIME, "The time of arrival")
_STATE = Field("state", Type.TEXT, "The last state seen", "state")
_DELEGATION = Field("delegation", Type.TEXT, "The id of the delegation that it belongs to", null_means_none=True)
_TASK_DURATION = Field("duration", Type.DURATION, "The time until it was seen to finish or to wait for the caller")

CALLS = _source(
    "calls",
    "request",
    "id peer method version binding status error ended duration",
    Field("id", Type.TEXT, "The call's id, such as `c12`"),
    _PEER,
    _AGENT,
    Field("caller", Type.TEXT, "The `caller` of the call's delegation", "peer", null_means_none=True),
    Field("method", Type.TEXT, "The operation's 1.0 name. An unknown method is kept as sent", "method"),
    Field("version", Type.TEXT, "`1.0`, `0.3` (which covers 0.2) or `0.1`", "version"),
    Field("binding", Type.TEXT, "`jsonrpc`, `rest` or `grpc`", "binding"),
    Field("tenant", Type.TEXT, "The tenant named in the request", null_means_none=True),
    Field("status", Type.NUMBER, "The HTTP status of the reply"),
    Field(
        "error",
        Type.TEXT,
        "The A2A error, such as `TaskNotFound`, or `HttpError` for a failure that names none",
        "error",
        null_means_none=True,
    ),
    Field("ended", Type.TEXT, "`ok`, `open`, `client-closed`, `peer-closed`, `unreachable` or `interrupted`", "ended"),
    _TASK_ID,
    _DELEGATION,
    _BEGAN,
    Field("duration", Type.DURATION, "The time from the request to the end of the call"),
    Field("first_event", Type.DURATION, "The time from the request to the first event of the reply"),
    Field("url", Type.TEXT, "The URL of the request, at the peer"),
    Field("headers", Type.STRUCTURE, "The request's headers, by lower-case name"),
    Field("text", Type.TEXT, "The text of the message in the request", null_means_none=True),
    Field("request", Type.STRUCTURE, "The operation's parameters"),
    Field(
        "sent",
        Type.TEXT,
        "The request's HTTP method and URL. `contains` and `matches` also search its decoded headers and body",
    ),
    Field("response_headers", Type.STRUCTURE, "The reply's headers, by lower-case name"),
    Field("response", Type.STRUCTURE, "The operation's result, or a list of results for a stream"),
    Field("rewritten", Type.TEXT, "The rewrite rule that changed the reply", null_means_none=True),
    Field("replayed", Type.BOOLEAN, "Whether the reply came from a cassette"),
)
EVENTS = _source(
    "events",
    "body",
    "id call peer kind state text",
    Field("id", Type.TEXT, "The event's id, such as `e40`"),
    _CALL,
    _PEER,
    _AGENT,
    Field("kind", Type.TEXT, "`task`, `message`, `status`, `artifact`, `error`, `other` or `undecodable`", "kind"),
    _TASK_ID,
    Field("state", Type.TEXT, "The task state that the event reports", "state", null_means_none=True),
    Field(
        "text", Type.TEXT, "The text of the event's artifacts, or else of its message or error", null_means_none=True
    ),
    _ARRIVED,
    Field("body", Type.STRUCTURE, 'The result, or `{"error": …}`'),
)
DELEGATIONS = _source(
    "delegations",
    "request",
    "id peer text state error turns duration reply",
    Field("id", Type.TEXT, "The delegation's id, such as `d3`"),
    _PEER,
    _AGENT,
    Field("caller", Type.TEXT, "The peer that made the delegation, if known", "peer", null_means_none=True),
    Field("parent", Type.TEXT, "The delegation that caused this one, if known", null_means_none=True),
    Field(
        "link",
        Type.TEXT,
        "How `parent` was found: `traceparent`, `a2a.trace`, `reference` or `process`",
        "link",
        null_means_none=True,
    ),
    Field("depth", Type.NUMBER, "0 for a delegation with no `parent`, 1 for its children, and so on"),
    Field("text", Type.TEXT, "The text of the first message"),
    Field("reply", Type.TEXT, "The assembled artifact text, or else the last agent message"),
    _TASK_ID,
    Field("state", Type.TEXT, "The task's last state. Null if the peer replied with a message and no task", "state"),
    Field("error", Type.TEXT, "The error in the reply to the last turn", "error", null_means_none=True),
    Field("turns", Type.NUMBER, "How many messages the caller sent"),
    Field("call", Type.TEXT, "The id of the call that started the delegation"),
    _BEGAN,
    _TASK_DURATION,
    Field("peer_time", Type.DURATION, "The part of `duration` that the peer spent on its own work"),
    Field("waiting_time", Type.DURATION, "The part of `duration` that the peer spent waiting for its own delegations"),
    Field("lag", Type.DURATION, "The part of `duration` that the caller took to notice the end or to answer"),
    Field("input_tokens", Type.NUMBER, "The tokens that the peer sent to models, without those of its own delegations"),
    Field("output_tokens", Type.NUMBER, "The tokens that models generated for the peer, counted in the same way"),
    Field("request", Type.STRUCTURE, "The parameters of the first send"),
)
TASKS = _source(
    "tasks",
    "body",
    "id peer states polls duration text",
    Field("id", Type.TEXT, "The peer's id for the task"),
    _PEER,
    _AGENT,
    Field("context_id", Type.TEXT, "The peer's id for the conversation"),
    _STATE,
    Field("states", Type.LIST, "The task's states in order, without consecutive repeats", "state"),
    Field("text", Type.TEXT, "The assembled artifact text"),
    Field("artifacts", Type.STRUCTURE, "The assembled artifacts"),
    Field("polls", Type.NUMBER, "The number of GetTask calls for the task"),
    _DELEGATION,
    _BEGAN,
    _TASK_DURATION,
    Field("body", Type.STRUCTURE, "The task as last seen, with the assembled artifacts"),
)
TRANSITIONS = _source(
    "transitions",
    None,
    "at peer task_id from to via call",
    _TASK_ID,
    _PEER,
    _AGENT,
    Field("from", Type.TEXT, "The previous state. Null for a task's first transition", "state", null_means_none=True),
    Field("to", Type.TEXT, "The new state", "state"),
    Field("via", Type.TEXT, "`send`, `stream`, `poll`, `cancel` or `push`", "via"),
    _CALL,
    _ARRIVED,
)
CARDS = _source(
    "cards",
    "body",
    "call peer name signature",
    _PEER,
    _AGENT,
    Field("name", Type.TEXT, "The agent's name, as the card gives it"),
    Field(
        "signature",
        Type.TEXT,
        "`none`, `unverified`, or `invalid` if the signature is malformed. Only `card --jwks` reports `valid`",
        "signature",
    ),
    _CALL,
    Field("at", Type.TIME, "When the card was first fetched"),
    Field("body", Type.STRUCTURE, "The card as the peer sent it"),
)

FINDINGS = _source(
    "findings",
    None,
    "call severity rule peer side count message",
    Field("rule", Type.TEXT, "The rule's id, such as `stream/early-end`", "rule"),
    Field("severity", Type.TEXT, "`error`, `warning` or `note`", "severity"),
    _PEER,
    _AGENT,
    Field("side", Type.TEXT, "Who is at fault: `client` or `peer`", "side"),
    Field("message", Type.TEXT, "A description of the first occurrence"),
    Field("cure", Type.TEXT, "How to fix the problem"),
    Field("spec", Type.TEXT, "The section of the specification, if there is one", null_means_none=True),
    Field("call", Type.TEXT, "The id of the first call with this finding"),
    Field("calls", Type.STRUCTURE, "The ids of the first 100 calls with this finding"),
    Field("count", Type.NUMBER, "The number of occurrences, which share one row"),
    Field("at", Type.TIME, "When the first call with this finding began"),
)

_CAPTURED_FIELDS = (
    Field("caller", Type.TEXT, "The peer that made the call, if known", "peer", null_means_none=True),
    Field("parent", Type.TEXT, "The delegation that caused the call, if known", null_means_none=True),
    Field("url", Type.TEXT, "The URL of the request, at the server"),
    Field("status", Type.NUMBER, "The HTTP status of the reply"),
    Field(
        "error",
        Type.TEXT,
        "The error in the reply, `HttpError` for a failure that names none, or how the call broke off, "
        "such as `unreachable`",
        null_means_none=True,
    ),
    _BEGAN,
    Field("duration", Type.DURATION, "The time from the request to the end of the reply"),
    Field("headers", Type.STRUCTURE, "The request's headers, by lower-case name"),
    Field("request", Type.STRUCTURE, "The request's body: its JSON, or else its text"),
    Field("response", Type.STRUCTURE, "The reply's body in the same form, or a list of events for a stream"),
    Field("replayed", Type.BOOLEAN, "Whether the reply came from a cassette"),
)
MODEL_CALLS = _source(
    "model_calls",
    "request",
    "id caller model text reply input_tokens output_tokens error duration",
    Field("id", Type.TEXT, "The call's id, such as `m4`"),
    Field(
        "provider",
        Type.TEXT,
        "Whose API the call uses, such as `openai` for any server that is compatible with it",
        "provider",
    ),
    Field("model", Type.TEXT, "The model that the request names"),
    Field("text", Type.TEXT, "The text of the last user or tool message"),
    Field("reply", Type.TEXT, "The text that the model answered with"),
    Field("tools", Type.LIST, "The names of the tools that the model asked for"),
    Field("input_tokens", Type.NUMBER, "The tokens in the prompt, as the reply reports them"),
    Field("output_tokens", Type.NUMBER, "The tokens that the model generated, as the reply reports them"),
    Field("first_event", Type.DURATION, "The time from the request to the first event of the reply"),
    *_CAPTURED_FIELDS,
    kind=CallKind.MODEL,
)
TOOL_CALLS = _source(
    "tool_calls",
    "request",
    "id caller server tool arguments reply error duration",
    Field("id", Type.TEXT, "The call's id, such as `t4`"),
    Field("server", Type.TEXT, "The name of the MCP server's listener, or else its host and port"),
    Field("tool", Type.TEXT, "The tool's name"),
    Field("arguments", Type.STRUCTURE, "The tool's arguments"),
    Field("reply", Type.TEXT, "The text of the tool's result"),
    *_CAPTURED_FIELDS,
    kind=CallKind.MCP,
)
HTTP_CALLS = _source(
    "http_calls",
    "request",
    "id caller method url status error duration",
    Field("id", Type.TEXT, "The call's id, such as `h4`"),
    Field("method", Type.TEXT, "The HTTP method"),
    Field("host", Type.TEXT, "The host in the URL, without the port"),
    *_CAPTURED_FIELDS,
    kind=CallKind.HTTP,
)

CAPTURED_SOURCES = (MODEL_CALLS, TOOL_CALLS, HTTP_CALLS)
SOURCES = {
    source.name: source
    for source in (CALLS, EVENTS, DELEGATIONS, TASKS, TRANSITIONS, CARDS, FINDINGS, *CAPTURED_SOURCES)
}


def source_named(word: str) -> Source:
    plural = word.removesuffix("s") + "s"
    if plural not in SOURCES:
        raise BadInput(f"there is no source called {word}. {did_you_mean(word, SOURCES)}")
    return SOURCES[plural]
