"""Requests and replies, field by field."""

from a2atap.lint.registry import EITHER, ERROR, NOTE, WARNING, LintRule, Problems, on_event, on_request
from a2atap.lint.rules.refusals import LAX
from a2atap.lint.state import EventContext, LintContext
from a2atap.model.states import UNSPECIFIED
from a2atap.protocol import operations as op
from a2atap.protocol.decode.casing import camel_cased
from a2atap.protocol.decode.upgrade import EVENT_KEYS
from a2atap.protocol.schema.objects import V0_3, V1_0
from a2atap.protocol.schema.validation import AS_JSON, FROM_PROTOBUF, Fault, Flaw, shown
from a2atap.util.values import Json, get_in, list_at, string_at

REQUIRED = LintRule(
    "shape/required",
    ERROR,
    EITHER,
    ("5.7", "6"),
    "A required field is missing or empty.",
    "Set it. An SDK's own types and helpers do.",
)
EMPTY = LintRule(
    "shape/empty-list",
    ERROR,
    EITHER,
    ("5.7", "6.4"),
    "A message or an artifact has no parts.",
    "Send at least one. To close an artifact, set lastChunk on its last real chunk.",
    WARNING,
)
CASING = LintRule(
    "shape/casing",
    ERROR,
    EITHER,
    ("5.5", "6"),
    "A field's name is not in camelCase.",
    "With pydantic, dump by_alias. With protobuf, leave preserving_proto_field_name off.",
)
TYPE = LintRule(
    "shape/type",
    ERROR,
    EITHER,
    ("4", "6"),
    "A field has a value of the wrong type.",
    "Send the type that the schema gives it.",
)
ENUM = LintRule(
    "shape/enum",
    ERROR,
    EITHER,
    ("5.5", "6.3"),
    "A state, a role or a kind is not one of this version's names.",
    "1.0 writes TASK_STATE_WORKING and ROLE_USER, never a number; 0.3 JSON-RPC writes working and user.",
)
ONE_OF = LintRule(
    "shape/one-of",
    ERROR,
    EITHER,
    ("4.1.6", "6.5"),
    "An object has none, or several, of the fields of which it must have one.",
    "Give a part one of text, raw, url and data. Wrap a send's result or an event in its one key, such as task.",
)
TIMESTAMP = LintRule(
    "shape/timestamp",
    ERROR,
    EITHER,
    ("5.6.1", "6.2"),
    "A timestamp is not an ISO 8601 date and time.",
    "Write it as in 2026-01-05T10:00:00.000Z.",
)
LOCAL_TIME = LintRule(
    "shape/not-utc",
    ERROR,
    EITHER,
    ("5.6.1", "6.2"),
    "A timestamp has an offset, or no zone. 1.0 allows only Z.",
    "Convert to UTC, and end with Z. Python's isoformat() writes +00:00.",
    WARNING,
)
WRONG_ROLE = LintRule(
    "shape/wrong-role",
    WARNING,
    EITHER,
    ("4.1.5", "6.4"),
    "A client's message has the agent's role, or a peer's answer the user's.",
    "A role tells the direction: an agent that calls another is its user.",
)
UNKNOWN = LintRule(
    "shape/unknown-field",
    NOTE,
    EITHER,
    ("5.7", "6"),
    "An object has a field that the protocol does not define. Readers should ignore it, but strict ones refuse it.",
    "Put your own data under metadata.",
)
MIXED = LintRule(
    "version/mixed-shapes",
    ERROR,
    EITHER,
    ("3.6.2", "6"),
    "A body is in the shape of another version than its call.",
    "Answer in the version that was asked for. 1.0 wraps results in task or message, and 0.3 tags them with kind.",
)
LEFTOVER = LintRule(
    "version/leftover-field",
    WARNING,
    EITHER,
    ("5.7", ""),
    "A 1.0 body has a field of 0.3, which a reader ignores or refuses.",
    "Drop kind and final. `blocking: false` is now `returnImmediately: true`, and a file's fields are on its part.",
)

RULE_FOR = {
    Fault.MISSING: REQUIRED,
    Fault.EMPTY: EMPTY,
    Fault.CASING: CASING,
    Fault.TYPE: TYPE,
    Fault.ENUM: ENUM,
    Fault.ONE_OF: ONE_OF,
    Fault.TIME: TIMESTAMP,
    Fault.ZONE: LOCAL_TIME,
    Fault.LEFTOVER: LEFTOVER,
    Fault.UNKNOWN: UNKNOWN,
}
_INVALID = (Fault.MISSING, Fault.EMPTY, Fault.TYPE, Fault.ONE_OF)


def result_flaws(dialect: op.Dialect, method: str, heard: EventContext, path: str = "result") -> list[Flaw]:
    """The old proto's JSON is judged in the normal form, which has the same fields under other names."""
    kind = (V1_0 if dialect.version == "1.0" or dialect.is_old_proto else V0_3).results.get(method)
    if kind is None or dialect.version == "0.1":
        return []
    validator = FROM_PROTOBUF if dialect.binding == "grpc" or dialect.is_old_proto else AS_JSON[dialect.version]
    return validator.flaws(kind, heard.event.body if dialect.is_old_proto else heard.result, path)


def _foreign_sign(dialect: op.Dialect, value: Json) -> str | None:
    """What shows a task, a message or an event to be wholly of the other version."""
    if not isinstance(value, dict):
        return None
    is_tagged = isinstance(value.get("kind"), str)
    state = string_at(value, "status", "state") or string_at(value, "role") or ""
    if dialect.version == "1.0" or dialect.is_old_proto:
        return (
            f'is in the shape of 0.3 JSON-RPC, with "kind": {shown(value["kind"])}'
            if is_tagged and not state.isupper()
            else None
        )
    if is_tagged:
        return None
    sign = next((key for key in EVENT_KEYS if isinstance(value.get(key), dict)), state if state.isupper() else None)
    return sign and f"is in the shape of 1.0, with {shown(sign)} and no kind"


@on_request(*op.BY_NAME)
def _request(watch: LintContext) -> Problems:
    dialect = watch.a2a_request.dialect
    kind = (V1_0 if watch.version == "1.0" or dialect.is_old_proto else V0_3).params.get(watch.method)
    if kind is None or watch.a2a_request.problem or watch.version == "0.1":
        return
    if watch.binding == "jsonrpc":
        validator, params = AS_JSON[watch.version], watch.document.get("params") or {}
    else:  # the path and the query have some of the fields
        is_as_sent = watch.version == "1.0" and watch.method in op.SENDS and watch.document is not None
        validator, params = FROM_PROTOBUF, watch.document if is_as_sent else watch.params
    if sign := _foreign_sign(dialect, get_in(params, "message")):
        watch.owes("it is in another version's shape", if_served=None, if_other=None)
        yield MIXED(f"The message of a {watch.version} {watch.method} {sign}")
        return
    flaws = validator.flaws(kind, params, "params")
    if watch.method == op.LIST_TASKS and get_in(params, "status") == UNSPECIFIED:  # which filters nothing
        flaws = [flaw for flaw in flaws if flaw.fault is not Fault.ENUM]
    if watch.binding == "rest" and watch.document is None:  # a query may carry a key, or a gateway's parameters
        flaws = [flaw for flaw in flaws if flaw.fault is not Fault.UNKNOWN]
    if invalid := next((flaw for flaw in flaws if flaw.fault in _INVALID), None):
        watch.owes(str(invalid), "InvalidParams", "InvalidRequest", if_served=LAX, if_other=LAX)
    yield from (RULE_FOR[flaw.fault](f"In {watch.method}, {flaw}", flaw.topic) for flaw in flaws)
    if watch.method in op.SENDS and get_in(watch.params, "message", "role") == "ROLE_AGENT":
        yield WRONG_ROLE("The client's message has the agent's role")


@on_event(*V1_0.results.keys() - {op.PUSH})
def _result(watch: LintContext, heard: EventContext) -> Problems:
    if heard.event.kind in ("error", "undecodable") or watch.status >= 300 or watch.version == "0.1":
        return
    dialect = watch.a2a_request.dialect
    if sign := _foreign_sign(dialect, next(iter(list_at(heard.result, "tasks")), heard.result)):
        yield MIXED(f"The result of a {watch.version} {watch.method} {sign}")
        return
    needs_its_key = dialect.is_old_proto and watch.method in (*op.SENDS, op.SUBSCRIBE)  # which the normal form adds
    if needs_its_key and heard.event.subject is not None and camel_cased(heard.result).keys().isdisjoint(EVENT_KEYS):
        yield ONE_OF(f"In the reply to {watch.method}, the {heard.event.kind} is not wrapped in its key", "result")
    for flaw in result_flaws(dialect, watch.method, heard):
        yield RULE_FOR[flaw.fault](f"In the reply to {watch.method}, {flaw}", flaw.topic)
    if heard.event.kind == "message" and get_in(heard.event.subject, "role") == "ROLE_USER":
        yield WRONG_ROLE("The peer answered with a message in the user's role")
