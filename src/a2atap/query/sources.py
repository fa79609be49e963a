"""The sources and their fields: the one table behind `query --json`, the language and its docs."""

from dataclasses import dataclass
from enum import Enum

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
    """The set of names that its values come from."""
    null_means_none: bool = False
    """Null is an answer ("there was no error"), rather than the lack of one."""


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    fields: dict[str, Field]
    root: str | None
    """The field that a JSONPath starts from."""
    columns: tuple[str, ...]
    """Those that fit a terminal."""

    @property
    def singular(self) -> str:
        return self.name.removesuffix("s")


def _source(name: str, root: str | None, columns: str, *fields: Field) -> Source:
    return Source(name, {field.name: field for field in (*fields, _RUN)}, root, tuple(columns.split()))


_RUN = Field("run", Type.NUMBER, "The number of its run")
_PEER = Field("peer", Type.TEXT, "The peer's name", "peer")
_TASK_ID = Field("task_id", Type.TEXT, "The peer's id for the task", null_means_none=True)
_CALL = Field("call", Type.TEXT, "The id of the call that brought it")
_BEGAN = Field("at", Type.TIME, "When it began")
_ARRIVED = Field("at", Type.TIME, "When it arrived")
_STATE = Field("state", Type.TEXT, "The last state seen", "state")
_DELEGATION = Field("delegation", Type.TEXT, "The id of the delegation that it is part of", null_means_none=True)
_UNTIL_STOPPED = Field("duration", Type.DURATION, "Until it was seen to end, or to wait for the caller")

CALLS = _source(
    "calls",
    "request",
    "id peer method version binding status error ended duration",
    Field("id", Type.TEXT, "Such as `c12`"),
    _PEER,
    Field("caller", Type.TEXT, "That of its delegation", "peer", True),
    Field("method", Type.TEXT, "The operation, by its 1.0 name. An unknown one keeps its own", "method"),
    Field("version", Type.TEXT, "`1.0`, `0.3` (which covers 0.2) or `0.1`", "version"),
    Field("binding", Type.TEXT, "`jsonrpc`, `rest` or `grpc`", "binding"),
    Field("tenant", Type.TEXT, "The tenant that it names", null_means_none=True),
    Field("status", Type.NUMBER, "The HTTP status of the reply"),
    Field("error", Type.TEXT, "Such as `TaskNotFound`; `HttpError` where no A2A error is named", "error", True),
    Field("ended", Type.TEXT, "`ok`, `open`, `client-closed`, `peer-closed`, `unreachable` or `interrupted`", "ended"),
    _TASK_ID,
    _DELEGATION,
    _BEGAN,
    Field("duration", Type.DURATION, "Until it ended"),
    Field("first_event", Type.DURATION, "Until the first event of its reply"),
    Field("url", Type.TEXT, "Its address at the peer"),
    Field("headers", Type.STRUCTURE, "The request's headers, by lower-case name"),
    Field("text", Type.TEXT, "The text of the message that it sends", null_means_none=True),
    Field("request", Type.STRUCTURE, "The operation's parameters"),
    Field("sent", Type.TEXT, "Its method and URL. `contains` and `matches` search its headers and body too, decoded"),
    Field("response_headers", Type.STRUCTURE, "The reply's headers, by lower-case name"),
    Field("response", Type.STRUCTURE, "The result; for a stream, the list of them"),
    Field("rewritten", Type.TEXT, "The rule that changed the reply", null_means_none=True),
    Field("replayed", Type.BOOLEAN, "Whether a cassette answered"),
)
EVENTS = _source(
    "events",
    "body",
    "id call peer kind state text",
    Field("id", Type.TEXT, "Such as `e40`"),
    _CALL,
    _PEER,
    Field("kind", Type.TEXT, "`task`, `message`, `status`, `artifact`, `error`, `other` or `undecodable`", "kind"),
    _TASK_ID,
    Field("state", Type.TEXT, "The state that it reports", "state", True),
    Field("text", Type.TEXT, "The text of its artifacts, else of its message or error", null_means_none=True),
    _ARRIVED,
    Field("body", Type.STRUCTURE, 'The result, or `{"error": …}`'),
)
DELEGATIONS = _source(
    "delegations",
    "request",
    "id peer text state error turns duration reply",
    Field("id", Type.TEXT, "Such as `d3`"),
    _PEER,
    Field("caller", Type.TEXT, "The peer that made it, where that is known", "peer", True),
    Field("parent", Type.TEXT, "The delegation that caused it, where that is known", null_means_none=True),
    Field("link", Type.TEXT, "The evidence for `parent`", "link", True),
    Field("text", Type.TEXT, "The text of its first message"),
    Field("reply", Type.TEXT, "The assembled artifact text, else the last agent message"),
    _TASK_ID,
    Field("state", Type.TEXT, "The last state of its task. A direct message has none", "state"),
    Field("error", Type.TEXT, "The error that answered its last turn", "error", True),
    Field("turns", Type.NUMBER, "How many messages the caller sent"),
    Field("call", Type.TEXT, "The id of the call that began it"),
    _BEGAN,
    _UNTIL_STOPPED,
    Field("peer_time", Type.DURATION, "Of that, the peer's own work"),
    Field("waiting_time", Type.DURATION, "Of that, the peer's waiting on delegations of its own"),
    Field("lag", Type.DURATION, "Of that, the caller's: noticing the end late, or taking time to answer"),
    Field("request", Type.STRUCTURE, "The parameters of its first send"),
)
TASKS = _source(
    "tasks",
    "body",
    "id peer states polls duration text",
    Field("id", Type.TEXT, "The peer's id for it"),
    _PEER,
    Field("context_id", Type.TEXT, "The peer's id for the conversation"),
    _STATE,
    Field("states", Type.LIST, "Its states in order, with no repeats in a row", "state"),
    Field("text", Type.TEXT, "The assembled artifact text"),
    Field("artifacts", Type.STRUCTURE, "The assembled artifacts"),
    Field("polls", Type.NUMBER, "How many GetTask calls asked for it"),
    _DELEGATION,
    _BEGAN,
    _UNTIL_STOPPED,
    Field("body", Type.STRUCTURE, "The task as last seen, with the assembled artifacts"),
)
TRANSITIONS = _source(
    "transitions",
    None,
    "at peer task_id from to via call",
    _TASK_ID,
    _PEER,
    Field("from", Type.TEXT, "The state before. Null for the first", "state", True),
    Field("to", Type.TEXT, "The state after", "state"),
    Field("via", Type.TEXT, "`send`, `stream`, `poll`, `cancel` or `push`", "via"),
    _CALL,
    _ARRIVED,
)
CARDS = _source(
    "cards",
    "body",
    "call peer name signature",
    _PEER,
    Field("name", Type.TEXT, "The agent's name for itself"),
    Field(
        "signature",
        Type.TEXT,
        "`none`, `unverified`, or `invalid` if it is malformed. `card --jwks` can say `valid`",
        "signature",
    ),
    _CALL,
    Field("at", Type.TIME, "When it was first fetched"),
    Field("body", Type.STRUCTURE, "The card as the peer sent it"),
)

FINDINGS = _source(
    "findings",
    None,
    "call severity rule peer side count message",
    Field("rule", Type.TEXT, "Such as `stream/early-end`", "rule"),
    Field("severity", Type.TEXT, "`error`, `warning` or `note`", "severity"),
    _PEER,
    Field("side", Type.TEXT, "Who is at fault: `client` or `peer`", "side"),
    Field("message", Type.TEXT, "What was seen, the first time"),
    Field("cure", Type.TEXT, "What to do about it"),
    Field("spec", Type.TEXT, "The section of the specification, if there is one", null_means_none=True),
    Field("call", Type.TEXT, "The id of the first call that has it"),
    Field("calls", Type.STRUCTURE, "The ids of the first 100 calls that have it"),
    Field("count", Type.NUMBER, "How often it was seen. Repeats are one row"),
    Field("at", Type.TIME, "When that first call began"),
)

SOURCES = {source.name: source for source in (CALLS, EVENTS, DELEGATIONS, TASKS, TRANSITIONS, CARDS, FINDINGS)}


def source_named(word: str) -> Source:
    plural = word.removesuffix("s") + "s"
    if plural not in SOURCES:
        raise BadInput(f"there is no source called {word}. {did_you_mean(word, SOURCES)}")
    return SOURCES[plural]
