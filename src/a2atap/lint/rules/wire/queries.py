"""Rules for how HTTP+JSON carries the parameters of a GET or a DELETE."""

import re
from urllib.parse import parse_qsl

from a2atap.lint.context import LintContext
from a2atap.lint.registry import CLIENT, ERROR, LintRule, Problems, on_request
from a2atap.model.fingerprints import MARK
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.schema.objects import V1_0
from a2atap.protocol.schema.validation import shown

QUERY = LintRule(
    "http/bad-query",
    ERROR,
    CLIENT,
    ("11.5", ""),
    "A GET or a DELETE has a parameter in its body, in snake_case, or with a character that is not URL-encoded.",
    "Put parameters in the query, in camelCase, and build it with a URL library.",
)

_NOT_ENCODED = re.compile(r"[^\w.~!$&'()*+,;=:@/?%-]|%(?![0-9A-Fa-f]{2})", re.ASCII)


@on_request(*op.BY_NAME)
def _query(ctx: LintContext) -> Problems:
    request = ctx.exchange.request
    if ctx.a2a_request.dialect != ("rest", "1.0") or request.verb not in ("GET", "DELETE"):
        return
    fields = V1_0.objects.get(V1_0.params[ctx.method], {})
    query = MARK.sub("", path_and_query(request.url)[1])
    sent = dict(parse_qsl(query))
    for pair in query.split("&"):
        name, _, value = pair.partition("=")
        camel = re.sub("_([a-z])", lambda match: match[1].upper(), name)
        if camel not in fields:
            continue  # a key, or a gateway's parameter
        if name != camel and name not in ctx.params:  # shape/casing reports a name that decoding left as it was
            yield QUERY(f"In the query of {ctx.method}, {shown(name)} must be written {camel}", camel)
        if match := _NOT_ENCODED.search(value):
            yield QUERY(f"In the query of {ctx.method}, {camel} has a bare {shown(match[0])}", f"{camel} encoding")
    in_path = ("id", "taskId", "tenant")
    body = ctx.document if request.body and isinstance(ctx.document, dict) else {}
    if only_in_body := [name for name in body if name in fields and name not in (*sent, *in_path)]:
        yield QUERY(f"{ctx.method} is a {request.verb}, and has {shown(only_in_body)} only in its body", "body")
