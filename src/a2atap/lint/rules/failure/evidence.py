"""Quotes what a failed call shows: the peer's error, and how long the client waited."""

import re

from a2atap.lint.context import LintContext
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import elapsed, one_line
from a2atap.util.values import get_in

_MARKUP = re.compile(r"<(style|script)\b.*?</\1>|<[^<>]*>", re.I | re.S)
_VARIES = re.compile(r"[0-9a-f-]{8,}|\d+[.:]\d+|\d{4,}", re.I)


def rule_ids(words: str) -> frozenset[str]:
    return frozenset(words.split())


REQUEST_FAULTS = rule_ids(
    """card/capability-ignored card/tenant card/undeclared-binding http/content-encoding http/content-type
    http/double-encoded http/not-json http/unknown-encoding rpc/batch rpc/envelope rpc/extra-member
    rpc/no-id rpc/wrong-binding shape/casing shape/empty-list shape/enum shape/one-of shape/range shape/required
    shape/type task/message-after-end task/wrong-context version/mismatch version/missing-header version/mixed-shapes
    version/undeclared http/bad-query http/not-utf8"""
)
"""The rules for which a peer may rightly refuse a request that breaks them."""


def has_faulty_request(ctx: LintContext) -> bool:
    return bool(ctx.expected_errors) or not REQUEST_FAULTS.isdisjoint(ctx.reported_of_request)


def error_name(ctx: LintContext) -> str:
    """Names the call's error, as in "InternalError", "HTTP 502" or "InternalError (HTTP 500)"."""
    if ctx.error in (None, HTTP_ERROR):
        return f"HTTP {ctx.status}" if ctx.status >= 300 else "an error"
    name = one_line(ctx.error or "")
    name = f"the error {name}" if name.lstrip("-").isdecimal() else name
    return f"{name} (HTTP {ctx.status})" if ctx.status >= 300 else name


def error_words(ctx: LintContext) -> str:
    """Quotes the peer's error after a colon, with any details that it has. Returns "" if the peer said nothing."""
    if ctx.error_event is None:
        return ""
    error, text = ctx.error_event.body["error"], ctx.error_event.text
    if not text:
        return f": {shown(error, 200)}" if error else ""
    if text.lstrip().startswith("<"):
        text = " ".join(_MARKUP.sub(" ", text[:4000]).split())
    details = get_in(error, "data") or get_in(error, "details")
    if isinstance(details, list):  # an ErrorInfo with no metadata only repeats the error's name
        details = [each for each in details if not get_in(each, "reason") or get_in(each, "metadata")]
    return f": {shown(text, 200)}" + (f", with {shown(details, 200)}" if details else "")


def cause_in(words: str, task_id: str | None = None) -> str:
    """Returns the words without the ids and times that differ between repeats of one failure."""
    return _VARIES.sub("#", words.replace(task_id, "#") if task_id and len(task_id) > 1 else words)


def silence(ctx: LintContext) -> float:
    """The seconds from the peer's last event, or else from the request, to the end of the call."""
    since = ctx.last_event_at or ctx.exchange.at
    return max((ctx.exchange.ended_at or since) - since, 0)


def duration(ctx: LintContext) -> str:
    return elapsed(max((ctx.exchange.ended_at or 0) - ctx.exchange.at, 0))
