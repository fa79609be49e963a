"""The rule for a peer that refuses a request for a field which it should have ignored."""

import re

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import PEER, WARNING, LintRule, Problems, on_event
from a2atap.protocol import operations as op
from a2atap.protocol.schema.objects import V1_0
from a2atap.protocol.schema.validation import FROM_PROTOBUF, Fault, shown
from a2atap.util import jsontext
from a2atap.util.values import get_in

STRICT = LintRule(
    "rpc/unknown-field-refused",
    WARNING,
    PEER,
    ("5.7", ""),
    "A request's only fault is an unknown field, and the peer's error names it. Strict protobuf parsers do this.",
    "Have the peer ignore unknown fields, as with ignore_unknown_fields. A client can put its data under metadata.",
)


@on_event(*op.BY_NAME)
def _refused(ctx: LintContext, received: EventContext) -> Problems:
    if ctx.version != "1.0" or received.event.kind != "error" or ctx.events or ctx.expected_errors:
        return
    params = get_in(ctx.document, "params") if ctx.binding == "jsonrpc" else ctx.params
    flaws = FROM_PROTOBUF.flaws(V1_0.params[ctx.method], params, "params")
    if any(flaw.fault is not Fault.UNKNOWN for flaw in flaws):
        return
    error = jsontext.dump(received.event.body)
    for flaw in flaws:
        # A parser quotes the name. Unquoted, it may be any word of the message.
        if re.search(rf"""(\\"|['`]){re.escape(flaw.path.rpartition(".")[2])}(\\"|['`])""", error):
            yield STRICT(
                f"{ctx.method} was refused for {flaw.path}, with {shown(received.event.text, 120)}", flaw.topic
            )
