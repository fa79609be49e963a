"""Rules for HTTP: whether the request and the response of a call could be read."""

from contextlib import suppress

from a2atap.http.framing import payload_of
from a2atap.http.headers import bare_media_type
from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import EITHER, ERROR, NOTE, WARNING, LintRule, Problem, Problems, on_end, on_event, on_request
from a2atap.lint.rules.failure.addresses import blame_address
from a2atap.lint.rules.wire.encodings import encoding_fault
from a2atap.model.omissions import Omission, omits
from a2atap.model.traffic import EndReason, FrameKind
from a2atap.protocol import operations as op
from a2atap.protocol.decode.problems import Malformed, TooDeep
from a2atap.protocol.schema.validation import shown
from a2atap.util import jsontext
from a2atap.util.limits import BODY_BYTES, JSON_DEPTH
from a2atap.util.text import one_line
from a2atap.util.values import Json

NOT_JSON = LintRule(
    "http/not-json",
    ERROR,
    EITHER,
    ("9.1", "3.2.1"),
    "A body or an event is not JSON, or is empty.",
    "Send one whole JSON object, as the body or as the data of each event.",
)
NOT_KEPT = LintRule(
    "http/not-kept",
    WARNING,
    EITHER,
    ("", ""),
    f"A body was forwarded, but not fully stored or checked: it is over {BODY_BYTES // 2**20} MiB, nested more than "
    f"{JSON_DEPTH} deep, or a protobuf message that can't be read. It is a note where "
    "an imported HAR file lacks the body.",
    "Send large files by URL, and data that is nested so deeply as a file.",
)
CONTENT_TYPE = LintRule(
    "http/content-type",
    ERROR,
    EITHER,
    ("9.1", "3.2"),
    "JSON is sent under another content type. It is a warning for a card, a push, and HTTP+JSON in 1.0, "
    "which no MUST covers.",
    "Send application/json. Only HTTP+JSON may use application/a2a+json.",
)
DOUBLE_ENCODED = LintRule(
    "http/double-encoded",
    ERROR,
    EITHER,
    ("9.1", "3.2.1"),
    "An object was encoded as JSON twice, and so arrives as a string.",
    "Serialise once. Give the HTTP library or the framework the object itself, and not the text of its JSON.",
)


def _wrong_content_type(ctx: LintContext, message: str) -> Problem:
    is_required = ctx.method not in (op.GET_CARD, op.PUSH) and (ctx.binding == "jsonrpc" or ctx.version != "1.0")
    return CONTENT_TYPE(message, at_most=ERROR if is_required else WARNING)


def _is_json(content_type: str, ctx: LintContext) -> bool:
    media_type = bare_media_type(content_type)
    is_plain_http = ctx.binding == "rest" or ctx.method == op.PUSH
    return media_type == "application/json" or (is_plain_http and media_type == "application/a2a+json")


@on_request()
def _request(ctx: LintContext) -> Problems:
    request, problem = ctx.exchange.request, ctx.a2a_request.problem or ""
    is_unread = request.truncated or isinstance(problem, Malformed) or not request.body
    label = ctx.header("content-encoding") if request.body or request.truncated else ""
    if omits(ctx.exchange, Omission.REQUEST):
        return  # _left_out reports this
    if is_unread and (fault := _encoding_fault(ctx, "The request", label, request.body)):
        yield fault
    elif request.truncated or isinstance(problem, TooDeep):
        yield _not_kept(ctx, "The request", problem)
    elif ctx.method == op.PUSH and problem:
        return  # push/shape reports this
    elif isinstance(problem, Malformed):
        yield double_encoding(ctx.document, "The request's body") or NOT_JSON(
            f"The request is {one_line(problem, 100)}. It begins {_excerpt(request.body)}",
            cure="Send one whole JSON object, written by a JSON library, in UTF-8.",
        )
    elif request.body and ctx.binding != "grpc" and not _is_json(given := ctx.header("content-type"), ctx):
        ctx.expect_error("its content type is wrong", if_served=None, if_other=None)
        yield _wrong_content_type(ctx, f"The request has the content type {shown(given)}")


@on_request()
def _left_out(ctx: LintContext) -> Problems:
    for omission in (Omission.REQUEST, Omission.REPLY):
        if omits(ctx.exchange, omission):
            message = f"{one_line(ctx.method)} was not fully judged: {omission}"
            cure = "Save the HAR file with its content, once every stream has ended, or use `a2atap record`."
            yield NOT_KEPT(message, omission, cure=cure, cause=omission, at_most=NOTE)


@on_event()
def _body(ctx: LintContext, received: EventContext) -> Problems:
    event, frame = received.event, received.frame
    if ctx.method == op.PUSH or ctx.status >= 300:
        return
    if event.kind == "undecodable" and received.document is None:
        yield from _unreadable_reply(ctx, received)
    elif isinstance(text := received.result or received.document, str) and (
        problem := double_encoding(text, f"The reply to {one_line(ctx.method)}")
    ):
        yield problem
    elif ctx.method == op.GET_CARD and not isinstance(received.document, dict):
        yield NOT_JSON(f"The card is not a JSON object. It is {shown(received.document)}")
    elif frame.form is FrameKind.SSE and ctx.method in op.BY_NAME and ctx.method not in op.STREAMS:
        yield NOT_JSON(f"The reply to {ctx.method} is an event stream, which only a streaming call may get")
    elif frame.form is FrameKind.BODY and not _is_json(given := ctx.reply_header("content-type"), ctx):
        yield _wrong_content_type(ctx, f"The reply to {one_line(ctx.method)} has the content type {shown(given)}")


def _unreadable_reply(ctx: LintContext, received: EventContext) -> Problems:
    frame, problem = received.frame, received.event.problem or ""
    what, data = f"The reply to {one_line(ctx.method)}", payload_of(frame) or b""
    is_truncated = frame.form is FrameKind.TRUNCATED
    if is_truncated and 0 < len(data) < BODY_BYTES and ctx.exchange.ended not in (EndReason.OK, EndReason.OPEN):
        return  # the connection closed, which other rules report
    if not ctx.events and (fault := _encoding_fault(ctx, what, ctx.reply_header("content-encoding"), data)):
        yield fault
    elif is_truncated or isinstance(problem, TooDeep):
        yield _not_kept(ctx, what, problem, is_corrupt=not data and bool(ctx.reply_header("content-encoding")))
    elif data.lstrip()[:1] == b"<" and frame.form is FrameKind.BODY:
        url = shown(ctx.exchange.request.url, 120)
        message = f"{what} at {url} is an HTML or XML page, and not JSON. It begins {_excerpt(data)}"
        cure = "Check that a login page or a web app's index does not answer at the agent's URL."
        yield blame_address(ctx, NOT_JSON(message, cure=cure, cause="page"))
    elif data.strip() == b"null":
        yield NOT_JSON(f"{what} is null, and not a JSON object", cause="null")
    elif ctx.method in op.STREAMS and frame.form is FrameKind.BODY and ctx.binding != "grpc":
        label = shown(ctx.reply_header("content-type"))
        message = f"{what} came as {label}, and is neither SSE events nor one JSON object. It begins {_excerpt(data)}"
        cure = "Send text/event-stream, and write each event as a `data:` line and a blank one."
        yield NOT_JSON(message, cure=cure, cause="framing")
    else:
        label = (
            ""
            if _is_json(given := ctx.reply_header("content-type"), ctx) or frame.form is not FrameKind.BODY
            else f", as {shown(given)},"
        )
        yield NOT_JSON(f"{what}{label} is {one_line(problem, 100)}. It begins {_excerpt(data)}")


def _encoding_fault(ctx: LintContext, what: str, label: str, data: bytes) -> Problem | None:
    return None if ctx.binding == "grpc" or len(data) >= BODY_BYTES else encoding_fault(what, label, data)


def _not_kept(ctx: LintContext, what: str, problem: str, *, is_corrupt: bool = False) -> Problem:
    if isinstance(problem, TooDeep):
        why, cure = f"it is nested more than {JSON_DEPTH} deep", "Flatten the data, or send it as a file."
    elif ctx.binding == "grpc":
        why = "its protobuf message is too large, or can't be decoded"
        cure = "Install the `sdk` extra. If it is installed, check that both sides use the proto of one A2A version."
    elif is_corrupt:
        why = "its Content-Encoding became invalid in mid-stream, or inflated past the limit"
        cure = "Turn off compression for event streams."
    else:
        why, cure = f"it is too large to keep, at over {BODY_BYTES // 2**20} MiB", "Send large files by URL."
    return NOT_KEPT(f"{what} was not judged: {why}", cure=cure, cause=why)


def double_encoding(value: Json, what: str) -> Problem | None:
    """Returns the problem if `value` is a string that holds a JSON object."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError):
            jsontext.parse(value)
            return DOUBLE_ENCODED(
                f"{what} was encoded twice, and so is a JSON string and not an object: {shown(value)}"
            )
    return None


def _excerpt(data: bytes) -> str:
    return shown(data[:400].decode("utf-8", "replace"), 60)


@on_end()
def _empty_reply(ctx: LintContext) -> Problems:
    if ctx.events or not (200 <= ctx.status < 300 and ctx.exchange.ended is EndReason.OK and _needs_a_body(ctx)):
        return
    what = f"The reply to {one_line(ctx.method)}"
    label = ctx.reply_header("content-encoding") if ctx.reply_header("content-length").strip("0") else ""
    yield _encoding_fault(ctx, what, label, b"") or NOT_JSON(f"{what} is HTTP {ctx.status} with no body", "empty")


def _needs_a_body(ctx: LintContext) -> bool:
    if ctx.binding == "jsonrpc" and ctx.a2a_request.rpc_id is None:
        return False
    return ctx.method in op.METHODS and ctx.method not in (*op.STREAMS, op.PUSH, op.DELETE_PUSH_CONFIG)
