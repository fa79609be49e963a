"""Rules for HTTP: whether a call reached the peer, and whether its request and response could be read."""

from a2atap.http.framing import payload_of
from a2atap.lint.registry import EITHER, ERROR, PEER, WARNING, LintRule, Problems, on_end, on_event, on_request
from a2atap.lint.state import EventContext, LintContext
from a2atap.model.traffic import EndReason, FrameKind
from a2atap.protocol import operations as op
from a2atap.protocol.decode.problems import Malformed, TooDeep
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.protocol.schema.validation import shown
from a2atap.util.limits import BODY_BYTES, JSON_DEPTH
from a2atap.util.text import one_line

NOT_JSON = LintRule(
    "http/not-json",
    ERROR,
    EITHER,
    ("9.1", "3.2.1"),
    "A body or an event is not JSON, or is empty.",
    "Send one whole JSON document. A login page or a web app's index at the agent's URL is a common cause.",
)
NOT_KEPT = LintRule(
    "http/not-kept",
    WARNING,
    EITHER,
    ("", ""),
    f"A body was forwarded, but not fully stored or checked: it is over {BODY_BYTES // 2**20} MiB, nested more than "
    f"{JSON_DEPTH} deep, or in an encoding or protobuf that can't be read.",
    "Send large files by URL. For gRPC, install the `sdk` extra.",
)
CONTENT_TYPE = LintRule(
    "http/content-type",
    ERROR,
    EITHER,
    ("9.1", "3.2"),
    "JSON-RPC, or HTTP+JSON in 0.3, is sent under a content type other than application/json.",
    "Send application/json. Only HTTP+JSON may use application/a2a+json.",
)
MEDIA_TYPE = LintRule(
    "http/media-type",
    WARNING,
    EITHER,
    ("11.1", ""),
    "A card, a push, or HTTP+JSON in 1.0 is sent under a content type that is not JSON's. No MUST covers these.",
    "Send application/a2a+json or application/json.",
)
ERROR_PAGE = LintRule(
    "http/error-page",
    WARNING,
    PEER,
    ("3.3.2", "8"),
    "A call failed with an HTTP status and no A2A error: the answer of a gateway or a web framework.",
    "For 404 and 405, check the URL against the card. For 413, raise the body limit. For 5xx, read the server's log.",
)
UNREACHABLE = LintRule(
    "http/unreachable",
    WARNING,
    PEER,
    ("8.3.1", "5.6.1"),
    "No connection to the peer could be made.",
    "Check that it is running at the address that its card gives.",
)
CUT = LintRule(
    "http/cut",
    WARNING,
    PEER,
    ("", ""),
    "The peer closed the connection before its reply was complete.",
    "Look for a crash in the peer, or for a gateway's timeout. Long work needs a stream, or returnImmediately.",
)


def _content_type_rule(ctx: LintContext) -> LintRule:
    is_required = ctx.method not in (op.GET_CARD, op.PUSH) and (ctx.binding == "jsonrpc" or ctx.version != "1.0")
    return CONTENT_TYPE if is_required else MEDIA_TYPE


def _is_json(content_type: str, ctx: LintContext) -> bool:
    media_type = content_type.partition(";")[0].strip().lower()
    is_plain_http = ctx.binding == "rest" or ctx.method == op.PUSH
    return media_type == "application/json" or (is_plain_http and media_type == "application/a2a+json")


@on_request()
def _request(ctx: LintContext) -> Problems:
    request, problem = ctx.exchange.request, ctx.a2a_request.problem or ""
    if request.truncated or isinstance(problem, TooDeep):
        yield NOT_KEPT(f"The request was not judged: {problem}")
    elif ctx.method == op.PUSH and problem:
        return  # push/shape reports this
    elif isinstance(problem, Malformed):
        yield NOT_JSON(f"The request is {one_line(problem, 100)}. It begins {_excerpt(request.body)}")
    elif request.body and ctx.binding != "grpc" and not _is_json(given := ctx.header("content-type"), ctx):
        ctx.expect_error("its content type is wrong", if_served=None, if_other=None)
        yield _content_type_rule(ctx)(f"The request has the content type {shown(given)}")


@on_event()
def _body(ctx: LintContext, received: EventContext) -> Problems:
    event, frame = received.event, received.frame
    if ctx.method == op.PUSH or ctx.status >= 300:
        return
    if frame.form is FrameKind.TRUNCATED or isinstance(event.problem, TooDeep):
        if len(frame.data) >= BODY_BYTES or ctx.exchange.ended in (EndReason.OK, EndReason.OPEN):
            yield NOT_KEPT(f"The reply to {one_line(ctx.method)} was not judged: {event.problem}")
    elif received.document is None and event.kind == "undecodable":
        excerpt = _excerpt(payload_of(frame) or b"")
        yield NOT_JSON(
            f"The reply to {one_line(ctx.method)} is {one_line(event.problem or '', 100)}. It begins {excerpt}"
        )
    elif ctx.method == op.GET_CARD and not isinstance(received.document, dict):
        yield NOT_JSON(f"The card is not a JSON object. It is {shown(received.document)}")
    elif frame.form is FrameKind.SSE and ctx.method in op.BY_NAME and ctx.method not in op.STREAMS:
        yield NOT_JSON(f"The reply to {ctx.method} is an event stream, which only a streaming call may get")
    elif frame.form is FrameKind.BODY and not _is_json(given := ctx.reply_header("content-type"), ctx):
        yield _content_type_rule(ctx)(f"The reply to {one_line(ctx.method)} has the content type {shown(given)}")


def _excerpt(data: bytes) -> str:
    return shown(data[:400].decode("utf-8", "replace"), 60)


@on_end()
def _ending(ctx: LintContext) -> Problems:
    exchange, status = ctx.exchange, ctx.status
    if ctx.method == op.PUSH:
        return
    if exchange.ended is EndReason.UNREACHABLE:
        yield UNREACHABLE(
            f"{shown(exchange.request.url, 120)} could not be reached: {one_line(exchange.reason or '', 120)}"
        )
    elif exchange.ended is EndReason.PEER_CLOSED and not (ctx.method in op.STREAMS and ctx.events):
        yield CUT(f"The connection closed {'during the' if status else 'with no'} reply to {one_line(ctx.method)}")
    elif status >= 400 and ctx.error in (None, HTTP_ERROR) and not _is_expected_status(ctx):
        content_type = shown(ctx.reply_header("content-type"))
        yield ERROR_PAGE(
            f"{one_line(ctx.method)} at {shown(exchange.request.url, 120)} got HTTP {status}, as {content_type}",
            str(status),
        )
    elif 200 <= status < 300 and exchange.ended is EndReason.OK and not ctx.events and _needs_a_body(ctx):
        yield NOT_JSON(f"The reply to {one_line(ctx.method)} is HTTP {status} with no body", "empty")


def _is_expected_status(ctx: LintContext) -> bool:
    """Whether an HTTP error with no A2A error is normal for this call, or is covered by another rule."""
    is_unknown_route = ctx.binding == "rest" and ctx.method not in op.METHODS
    # The spec gives two HTTP methods for subscribing, so a client may try both.
    tried_other_http_method = ctx.status == 405 and ctx.method == op.SUBSCRIBE
    was_to_be_refused = ctx.status < 500 and any(expected.if_other for expected in ctx.expected_errors)
    return (
        was_to_be_refused
        or ctx.status in (401, 403, 429)
        or ctx.method == op.GET_CARD
        or is_unknown_route
        or tried_other_http_method
    )


def _needs_a_body(ctx: LintContext) -> bool:
    if ctx.binding == "jsonrpc" and ctx.a2a_request.rpc_id is None:
        return False
    return ctx.method in op.METHODS and ctx.method not in (*op.STREAMS, op.DELETE_PUSH_CONFIG)
