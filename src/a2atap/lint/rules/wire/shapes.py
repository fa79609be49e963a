"""Rules that validate requests and replies against the schema, field by field."""

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import CLIENT, EITHER, ERROR, NOTE, WARNING, LintRule, Problems, on_event, on_request
from a2atap.lint.rules.wire.refusals import LAX
from a2atap.model.states import UNSPECIFIED
from a2atap.protocol import operations as op
from a2atap.protocol.decode.casing import camel_cased
from a2atap.protocol.decode.protojson import read_integer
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
    "Set the field. An SDK's own types and helpers set it for you.",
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
    "An object must have exactly one of a set of fields, and has none or several.",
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
    "A client's message has the agent's role, or a peer's answer has the user's role.",
    "Send requests in the user's role and answers in the agent's, even when the client is itself an agent.",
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
    "A body is in the shape of a different A2A version from the one that its call uses.",
    "Answer in the version that was asked for. 1.0 wraps results in task or message, and 0.3 tags them with kind.",
)
LEFTOVER = LintRule(
    "version/leftover-field",
    WARNING,
    EITHER,
    ("5.7", "6"),
    "A body, a card or a header has a field of another version, which a reader ignores or refuses.",
    "Write the field that the finding names, or write both. In 1.0, drop kind and final.",
)

RANGE = LintRule(
    "shape/range",
    ERROR,
    CLIENT,
    ("3.1.4", ""),
    "A request has a number that is out of range: a pageSize that is not from 1 to 100, or a negative historyLength.",
    "Ask for at most 100 tasks, and follow nextPageToken. To set no limit on history, leave historyLength out.",
)

MAX_PAGE_SIZE = 100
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


def result_flaws(dialect: op.Dialect, method: str, received: EventContext, path: str = "result") -> list[Flaw]:
    """Returns a result's schema violations.

    JSON from the 0.3 protobuf is validated after conversion to 1.0, which has the same fields under other names.
    """
    kind = (V1_0 if dialect.version == "1.0" or dialect.is_old_proto else V0_3).results.get(method)
    if kind is None or dialect.version == "0.1":
        return []
    validator = FROM_PROTOBUF if dialect.binding == "grpc" or dialect.is_old_proto else AS_JSON[dialect.version]
    return validator.flaws(kind, received.event.body if dialect.is_old_proto else received.result, path)


def _other_version_shape(dialect: op.Dialect, value: Json) -> str | None:
    """Describes how a task, message or event is in the other version's shape. Returns None if it isn't."""
    if not isinstance(value, dict):
        return None
    is_tagged = isinstance(value.get("kind"), str)
    state = string_at(value, "status", "state") or string_at(value, "role") or ""
    if dialect.version == "1.0" or dialect.is_old_proto:
        if is_tagged and not state.isupper():
            return f'is in the shape of 0.3 JSON-RPC, with "kind": {shown(value["kind"])}'
        return None
    if is_tagged:
        return None
    sign = next((key for key in EVENT_KEYS if isinstance(value.get(key), dict)), state if state.isupper() else None)
    return sign and f"is in the shape of 1.0, with {shown(sign)} and no kind"


@on_request(*op.BY_NAME)
def _request(ctx: LintContext) -> Problems:
    dialect = ctx.a2a_request.dialect
    kind = (V1_0 if ctx.version == "1.0" or dialect.is_old_proto else V0_3).params.get(ctx.method)
    if kind is None or ctx.a2a_request.problem or ctx.version == "0.1":
        return
    if ctx.binding == "jsonrpc":
        validator, params = AS_JSON[ctx.version], ctx.document.get("params") or {}
    else:  # the path and the query have some of the fields
        is_as_sent = ctx.version == "1.0" and ctx.method in op.SENDS and ctx.document is not None
        validator, params = FROM_PROTOBUF, ctx.document if is_as_sent else ctx.params
    if sign := _other_version_shape(dialect, get_in(params, "message")):
        ctx.expect_error("it is in another version's shape", if_served=None, if_other=None)
        yield MIXED(f"The message of a {ctx.version} {ctx.method} {sign}")
        return
    flaws = validator.flaws(kind, params, "params")
    if ctx.method == op.LIST_TASKS and get_in(params, "status") == UNSPECIFIED:  # this means no filter
        flaws = [flaw for flaw in flaws if flaw.fault is not Fault.ENUM]
    if ctx.binding == "rest" and ctx.document is None:  # a query may carry a key, or a gateway's parameters
        flaws = [flaw for flaw in flaws if flaw.fault is not Fault.UNKNOWN]
    if invalid := next((flaw for flaw in flaws if flaw.fault in _INVALID), None):
        ctx.expect_error(str(invalid), "InvalidParams", "InvalidRequest", if_served=LAX, if_other=LAX)
    yield from (RULE_FOR[flaw.fault](f"In {ctx.method}, {flaw}", flaw.topic) for flaw in flaws)
    if ctx.method in op.SENDS and get_in(ctx.params, "message", "role") == "ROLE_AGENT":
        yield WRONG_ROLE("The client's message has the agent's role")


@on_request(*op.SENDS, op.GET_TASK, op.LIST_TASKS)
def _ranges(ctx: LintContext) -> Problems:
    if ctx.version != "1.0":
        return
    options = get_in(ctx.params, "configuration") if ctx.method in op.SENDS else ctx.params
    size, length = (read_integer(get_in(options, key)) for key in ("pageSize", "historyLength"))
    faults = {}
    if ctx.method == op.LIST_TASKS and size is not None and not 1 <= size <= MAX_PAGE_SIZE:
        faults["pageSize"] = f"pageSize is {shown(size)}, and must be from 1 to {MAX_PAGE_SIZE}"
    if length is not None and length < 0:
        faults["historyLength"] = f"historyLength is {shown(length)}, and must not be negative"
    for key, why in faults.items():
        ctx.expect_error(why, "InvalidParams", "InvalidRequest", if_served=LAX, if_other=LAX)
        yield RANGE(f"In {ctx.method}, {why}", key)


@on_event(*V1_0.results.keys() - {op.PUSH})
def _result(ctx: LintContext, received: EventContext) -> Problems:
    if received.event.kind in ("error", "undecodable") or ctx.status >= 300 or ctx.version == "0.1":
        return
    dialect = ctx.a2a_request.dialect
    if sign := _other_version_shape(dialect, next(iter(list_at(received.result, "tasks")), received.result)):
        yield MIXED(f"The result of a {ctx.version} {ctx.method} {sign}")
        return
    needs_its_key = dialect.is_old_proto and ctx.method in (*op.SENDS, op.SUBSCRIBE)  # converting to 1.0 adds it
    if (
        needs_its_key
        and received.event.subject is not None
        and camel_cased(received.result).keys().isdisjoint(EVENT_KEYS)
    ):
        yield ONE_OF(f"In the reply to {ctx.method}, the {received.event.kind} is not wrapped in its key", "result")
    for flaw in result_flaws(dialect, ctx.method, received):
        yield RULE_FOR[flaw.fault](f"In the reply to {ctx.method}, {flaw}", flaw.topic)
    if received.event.kind == "message" and get_in(received.event.subject, "role") == "ROLE_USER":
        yield WRONG_ROLE("The peer answered with a message in the user's role")
