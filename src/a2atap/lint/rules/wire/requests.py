"""Rules for a JSON-RPC request that is not one call in a plain envelope."""

from a2atap.lint.context import LintContext
from a2atap.lint.registry import CLIENT, WARNING, LintRule, Problems, on_request
from a2atap.lint.rules.wire.envelopes import ENVELOPE
from a2atap.lint.rules.wire.transport import double_encoding
from a2atap.protocol import operations as op
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import pluralize
from a2atap.util.values import string_at

EXTRA_MEMBER = LintRule(
    "rpc/extra-member",
    WARNING,
    CLIENT,
    ("9.3", "6.11.1"),
    "A request has a member that JSON-RPC does not define. Some peers refuse the call, and the rest ignore the member.",
    "Send only jsonrpc, id, method and params at the top. Put your own data in the metadata of params.",
)
BATCH = LintRule(
    "rpc/batch",
    WARNING,
    CLIENT,
    ("9.3", "6.11.1"),
    "A request is a JSON-RPC batch, which A2A does not define and the official SDKs refuse.",
    "Send each call as one object, in a request of its own.",
)

_MEMBERS = frozenset(("jsonrpc", "id", "method", "params"))


@on_request()
def _request_body(ctx: LintContext) -> Problems:
    if ctx.binding != "jsonrpc" or ctx.method == op.PUSH or ctx.a2a_request.problem not in (None, "no method"):
        return
    document = ctx.document
    if isinstance(document, dict):
        if not _MEMBERS.issuperset(document) and ("jsonrpc" in document or "method" in document):
            extra = shown([name for name in document if name not in _MEMBERS], 160)
            yield EXTRA_MEMBER(f"The JSON-RPC envelope has members that don't belong at its top level: {extra}", extra)
        if problem := double_encoding(document.get("params"), "The request's params"):
            yield problem
    elif isinstance(document, list) and any(string_at(each, "method") for each in document):
        yield BATCH(f"The body is an array, a batch of {pluralize(len(document), 'call')}, and not one JSON object")
    elif problem := double_encoding(document, "The request's body"):
        yield problem
    elif ctx.exchange.request.body:
        kind = {str: "a string", list: "an array", type(None): "null", bool: "a boolean"}.get(
            type(document), "a number"
        )
        yield ENVELOPE(f"The request's body is {kind}, and not a JSON-RPC object. It is {shown(document)}", cause=kind)
    elif not ctx.header("content-encoding"):
        yield ENVELOPE(
            f"The {shown(ctx.exchange.request.verb)} has an empty body, and no JSON-RPC object", cause="empty"
        )
