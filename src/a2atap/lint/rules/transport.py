"""HTTP: whether a call arrived, and whether what came back could be read."""

from a2atap.http.framing import payload_of
from a2atap.lint.registry import EITHER, ERROR, PEER, WARNING, LintRule, Problems, on_end, on_event, on_request
from a2atap.lint.state import EventContext, LintContext
from a2atap.model.traffic import EndReason, FrameKind
from a2atap.protocol import operations as op
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.protocol.schema.validation import shown
from a2atap.util.jsontext import TOO_DEEP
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
    f"A body passed, but was not stored whole or not judged: it is over {BODY_BYTES // 2**20} MiB, nested more than "
    f"{JSON_DEPTH} deep, or in an encoding or protobuf that can't be read.",
    "Send large files by URL. For gRPC, install the `sdk` extra.",
)
CONTENT_TYPE = LintRule(
    "http/content-type",
    WARNING,
    EITHER,
    ("9.1", "3.2.1"),
    "JSON is sent under another content type.",
    "Send application/json. Only HTTP+JSON may use application/a2a+json.",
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
    ("3.3.2", "8"),
    "The peer closed the connection before its reply was whole.",
    "Look for a crash in the peer, or for a gateway's timeout. Long work needs a stream, or returnImmediately.",
)


def _is_json(content_type: str, watch: LintContext) -> bool:
    media_type = content_type.partition(";")[0].strip().lower()
    is_plain_http = watch.binding == "rest" or watch.method == op.PUSH
    return media_type == "application/json" or (is_plain_http and media_type == "application/a2a+json")


@on_request()
def _request(watch: LintContext) -> Problems:
    request, problem = watch.exchange.request, watch.a2a_request.problem or ""
    if request.truncated or TOO_DEEP in problem:
        yield NOT_KEPT(f"The request was not judged: {problem}")
    elif watch.method == op.PUSH and problem:
        return  # which has a rule of its own
    elif problem.startswith("not "):
        yield NOT_JSON(f"The request is {one_line(problem, 100)}. It begins {_opening(request.body)}")
    elif request.body and watch.binding != "grpc" and not _is_json(given := watch.header("content-type"), watch):
        watch.owes("its content type is wrong", if_served=None, if_other=None)
        yield CONTENT_TYPE(f"The request has the content type {shown(given)}")


@on_event()
def _body(watch: LintContext, heard: EventContext) -> Problems:
    event, frame = heard.event, heard.frame
    if watch.method == op.PUSH or watch.status >= 300:
        return
    if frame.form is FrameKind.TRUNCATED or TOO_DEEP in (event.problem or ""):
        if len(frame.data) >= BODY_BYTES or watch.exchange.ended in (EndReason.OK, EndReason.OPEN):
            yield NOT_KEPT(f"The reply to {one_line(watch.method)} was not judged: {event.problem}")
    elif heard.document is None and event.kind == "undecodable":
        opening = _opening(payload_of(frame) or b"")
        yield NOT_JSON(
            f"The reply to {one_line(watch.method)} is {one_line(event.problem or '', 100)}. It begins {opening}"
        )
    elif watch.method == op.GET_CARD and not isinstance(heard.document, dict):
        yield NOT_JSON(f"The card is not a JSON object. It is {shown(heard.document)}")
    elif frame.form is FrameKind.SSE and watch.method in op.BY_NAME and watch.method not in op.STREAMS:
        yield NOT_JSON(f"The reply to {watch.method} is an event stream, which only a streaming call may get")
    elif frame.form is FrameKind.BODY and not _is_json(given := watch.reply_header("content-type"), watch):
        yield CONTENT_TYPE(f"The reply to {one_line(watch.method)} has the content type {shown(given)}")


def _opening(data: bytes) -> str:
    return shown(data[:400].decode("utf-8", "replace"), 60)


@on_end()
def _ending(watch: LintContext) -> Problems:
    exchange, status = watch.exchange, watch.status
    if watch.method == op.PUSH:
        return
    if exchange.ended is EndReason.UNREACHABLE:
        yield UNREACHABLE(
            f"{shown(exchange.request.url, 120)} could not be reached: {one_line(exchange.reason or '', 120)}"
        )
    elif exchange.ended is EndReason.PEER_CLOSED and not (watch.method in op.STREAMS and watch.events):
        yield CUT(f"The connection closed {'during the' if status else 'with no'} reply to {one_line(watch.method)}")
    elif status >= 400 and watch.error in (None, HTTP_ERROR) and not _is_ordinary(watch):
        content_type = shown(watch.reply_header("content-type"))
        yield ERROR_PAGE(
            f"{one_line(watch.method)} at {shown(exchange.request.url, 120)} got HTTP {status}, as {content_type}",
            str(status),
        )
    elif 200 <= status < 300 and exchange.ended is EndReason.OK and not watch.events and _needs_a_body(watch):
        yield NOT_JSON(f"The reply to {one_line(watch.method)} is HTTP {status} with no body", "empty")


def _is_ordinary(watch: LintContext) -> bool:
    """The spec gives subscribing two verbs, so a client may try both."""
    is_unknown_route = watch.binding == "rest" and watch.method not in op.METHODS
    tried_a_verb = watch.status == 405 and watch.method == op.SUBSCRIBE
    was_to_be_refused = watch.status < 500 and any(refusal.if_other for refusal in watch.refusals)
    return (
        was_to_be_refused
        or watch.status in (401, 403, 429)
        or watch.method == op.GET_CARD
        or is_unknown_route
        or tried_a_verb
    )


def _needs_a_body(watch: LintContext) -> bool:
    if watch.binding == "jsonrpc" and watch.a2a_request.rpc_id is None:
        return False
    return watch.method in op.METHODS and watch.method not in (*op.STREAMS, op.DELETE_PUSH_CONFIG)
