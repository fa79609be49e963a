"""Rules for the JSON-RPC envelope."""

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import CLIENT, EITHER, ERROR, NOTE, PEER, WARNING, LintRule, Problems, on_event, on_request
from a2atap.lint.rules.wire.refusals import LAX
from a2atap.protocol import operations as op
from a2atap.protocol.schema.validation import shown
from a2atap.util.values import get_in, string_at

ENVELOPE = LintRule(
    "rpc/envelope",
    ERROR,
    EITHER,
    ("9.3", "6.11"),
    "A message is not well-formed JSON-RPC 2.0.",
    'Send "jsonrpc": "2.0". A reply, and each event of a stream, has the id and exactly one of result and error.',
)
NO_ID = LintRule(
    "rpc/no-id",
    WARNING,
    CLIENT,
    ("9.3", "6.11.1"),
    "A request has no id, which makes it a notification that need not be answered.",
    "Give each request an id.",
)
ID_ECHO = LintRule(
    "rpc/id-mismatch",
    ERROR,
    PEER,
    ("9.1", "6.11.2"),
    "A reply does not have the id of its request.",
    "Return the request's id unchanged, with the same type, in the reply and in every event.",
)
EMPTY_DELETE = LintRule(
    "rpc/empty-reply",
    NOTE,
    PEER,
    ("9.1", "6.11.2"),
    "The reply to a delete has neither result nor error, which is what the official Python 0.3 SDK sends.",
    'Send "result": null.',
    is_routine=True,
)


@on_request()
def _request_envelope(ctx: LintContext) -> Problems:
    if ctx.binding != "jsonrpc" or ctx.method == op.PUSH or not isinstance(document := ctx.document, dict):
        return
    if "jsonrpc" not in document and "method" not in document:
        ctx.expect_error("it has no envelope", if_served=None, if_other=None)
        like = ", as HTTP+JSON (REST) would send it" if isinstance(document.get("message"), dict) else ""
        message = f"The request has no JSON-RPC envelope, with jsonrpc and method. It is {shown(document)}{like}"
        cure = 'Send {"jsonrpc": "2.0", "id": …, "method": …, "params": …}, and check that no gateway unwraps it.'
        yield ENVELOPE(message, cure=cure, cause="no envelope")
        return
    if document.get("jsonrpc") != "2.0" or not string_at(document, "method"):
        ctx.expect_error("its envelope is wrong", if_served=None, if_other=None)
        yield ENVELOPE(
            f"The request has jsonrpc {shown(document.get('jsonrpc'))} and method {shown(document.get('method'))}"
        )
    if isinstance(rpc_id := document.get("id"), dict | list | bool):
        ctx.expect_error(f"its id is {shown(rpc_id)}", if_served=LAX, if_other=None)
        yield ENVELOPE(f"The request has the id {shown(rpc_id)}, and an id must be a string or a number", "id")
    elif rpc_id is None:
        yield NO_ID(f"{shown(document.get('method'))} was sent with no id")


@on_event()
def _reply_envelope(ctx: LintContext, received: EventContext) -> Problems:
    document = received.document
    if ctx.binding != "jsonrpc" or ctx.method in (op.PUSH, op.BATCH) or document is None:
        return
    if ctx.status >= 300 and get_in(document, "jsonrpc") is None:
        return  # a web framework's error page, which http/error-page reports
    if get_in(document, "jsonrpc") != "2.0":
        yield ENVELOPE(f'The reply has no "jsonrpc": "2.0". It is {shown(document)}', "jsonrpc")
        return
    if "result" in document and document.get("error") is not None and document["result"] is not None:
        yield ENVELOPE("The reply has both result and error", "both")
    elif "result" in document and "error" in document:
        null, other = ("error", "result") if document["error"] is None else ("result", "error")
        yield ENVELOPE(f'The reply has "{null}": null beside its {other}, and must have only one of the two', "both")
    elif "result" not in document and document.get("error") is None:
        rule = EMPTY_DELETE if ctx.method == op.DELETE_PUSH_CONFIG else ENVELOPE
        yield rule(f"The reply to {shown(ctx.method)} has neither result nor error", "neither")
    sent, echoed = ctx.a2a_request.rpc_id, document.get("id")
    may_be_null = echoed is None and received.event.error in ("ParseError", "InvalidRequest")
    is_same = sent == echoed and isinstance(sent, bool) == isinstance(echoed, bool)
    if not (is_same or may_be_null or ctx.a2a_request.problem):
        yield ID_ECHO(
            f"The request has the id {shown(sent)}, and its reply {shown(echoed) if 'id' in document else 'none'}"
        )
