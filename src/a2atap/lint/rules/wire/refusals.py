"""Rules for whether a peer refused a bad request, and with the right error.

Checks in any module call `LintContext.expect_error` when they see a request that must be refused. The checks here
compare those expectations with the response.
"""

import re

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.probe_ids import NO_SUCH_TASK, PROBE_PREFIX
from a2atap.lint.registry import CLIENT, ERROR, PEER, WARNING, LintRule, Problems, on_end, on_event, on_request
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.decode.problems import TooDeep
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import did_you_mean, one_line

WRONG_ERROR = LintRule(
    "rpc/wrong-error",
    ERROR,
    PEER,
    ("3.3.2", "8.2"),
    "A peer refused a call with a different error from the one that the spec requires.",
    "Raise the SDK's own error type for it. A plain exception becomes InternalError.",
    WARNING,
)
NOT_REFUSED = LintRule(
    "rpc/not-refused",
    ERROR,
    PEER,
    ("3.3.2", "8.2"),
    "A peer served a call that it must refuse, such as a message to a task that has ended.",
    "Check the task and its state before acting, and answer with the error.",
    WARNING,
)
LAX = LintRule(
    "rpc/lax-validation",
    ERROR,
    PEER,
    ("3.3.2", "10.2"),
    "An invalid request was served, or was refused with an error that does not say it was invalid. "
    "In 0.3 it is a warning, since the error codes are a SHOULD and the official Python SDK fills in missing fields.",
    "Validate the parameters first, and answer InvalidParams (-32602).",
    WARNING,
)
UNKNOWN_METHOD = LintRule(
    "rpc/unknown-method",
    WARNING,
    CLIENT,
    ("5.3", "3.5.6"),
    "A client called a method that neither A2A nor the peer has.",
    "Use the method name from the A2A version that the client speaks.",
)

_GATEWAY_STATUSES = (401, 403, 407, 408, 413, 429, 503, 504)
_GATEWAY_GRPC_CODES = ("UNAUTHENTICATED", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "UNAVAILABLE", "DEADLINE_EXCEEDED")
SAYS_NO_SUCH_TASK = re.compile(r"\btask\b.{0,80}\b(not found|does not exist)|\b(no such|unknown) task\b", re.I)
_ABOUT_NO_TASK = (None, "TaskNotFound", HTTP_ERROR)
_NO_SUCH_METHOD = {"jsonrpc": ("MethodNotFound",), "rest": (), "grpc": ()}


@on_request()
def _invalid_request(ctx: LintContext) -> Problems:
    def expect_error(why: str, *errors: str) -> None:
        ctx.expect_error(why, *errors, if_served=NOT_REFUSED, if_other=WRONG_ERROR)

    if ctx.method in (op.PUSH, op.BATCH, op.GET_CARD):
        return
    if ctx.exchange.request.truncated or isinstance(ctx.a2a_request.problem, TooDeep):
        return  # the request exceeds a limit of a2atap's, which the peer need not share
    if problem := ctx.a2a_request.problem:
        expect_error(f"the request can't be read ({problem})", *_errors_for_unreadable(ctx, problem))
    elif ctx.method not in op.METHODS:
        has_extensions = ctx.header("a2a-extensions") or (ctx.card and ctx.card.extensions)
        if PROBE_PREFIX in ctx.method:
            expect_error("there is no such method", *_NO_SUCH_METHOD[ctx.binding])
        elif not has_extensions:  # the peer may serve a custom method, or reject its parameters
            acceptable = ("MethodNotFound", "InvalidParams", "UnsupportedOperation", "VersionNotSupported")
            errors = acceptable if ctx.binding == "jsonrpc" else ()
            ctx.expect_error("A2A has no such method", *errors, if_served=None, if_other=WRONG_ERROR)
    elif (ctx.a2a_request.task_id or "").startswith(NO_SUCH_TASK):
        expect_error("there is no such task", "TaskNotFound")
    yield from ()


def _errors_for_unreadable(ctx: LintContext, problem: str) -> tuple[str, ...]:
    if ctx.binding != "jsonrpc":
        return ()
    if problem != "no method":
        return ("ParseError",)
    # The official SDKs disagree on a body that is empty, or is a bare number or string.
    return ("InvalidRequest",) if isinstance(ctx.document, dict) else ("InvalidRequest", "ParseError")


@on_event()
def _first_event(ctx: LintContext, received: EventContext) -> Problems:
    error = received.event.error
    if ctx.events or not (ctx.expected_errors or error):
        return
    if ctx.is_served_by(received):
        for expected in ctx.expected_errors:
            if expected.if_served:
                message = f"{one_line(ctx.method)} was served, though {expected.why}"
                yield expected.if_served(message, ctx.method, at_most=expected.at_most)
    elif error and ctx.expected_errors:
        yield from _wrong_error(ctx, error)
    elif (
        error not in _ABOUT_NO_TASK
        and ctx.method not in op.PUSH_CONFIGS
        and ctx.a2a_request.task_id
        and SAYS_NO_SUCH_TASK.search(received.event.text or "")
    ):
        text = shown(received.event.text)
        yield WRONG_ERROR(
            f"{ctx.method} got {one_line(error or '')} with {text}, and that calls for TaskNotFound", ctx.method
        )
    if error == "MethodNotFound" and ctx.method not in op.METHODS:
        hint = did_you_mean(ctx.method, op.RPC_METHODS)
        suggestion = f" {hint}" if hint.endswith("?") else ""
        yield UNKNOWN_METHOD(f"There is no method {shown(ctx.method)}.{suggestion}", ctx.method)
    elif error == HTTP_ERROR and ctx.binding == "rest" and ctx.method == op.UNDECODABLE:
        route = f"{ctx.exchange.request.verb} {path_and_query(ctx.exchange.request.url)[0]}"
        yield UNKNOWN_METHOD(f"HTTP+JSON has no route {shown(route)}", route)


@on_end()
def _bare_status(ctx: LintContext) -> Problems:
    if ctx.expected_errors and ctx.status >= 400 and not ctx.events:
        yield from _wrong_error(ctx, HTTP_ERROR)
    elif 200 <= ctx.status < 300 and not ctx.events and ctx.exchange.ended is EndReason.OK:
        is_a_notification = ctx.binding == "jsonrpc" and ctx.a2a_request.rpc_id is None
        if is_a_notification or ctx.method in op.STREAMS:
            return
        for why, _, rule, _, at_most in ctx.expected_errors:
            if rule:
                message = f"{one_line(ctx.method)} got HTTP {ctx.status} and no error, though {why}"
                yield rule(message, ctx.method, at_most=at_most)


def is_gateway_error(status: int, error: str | None) -> bool:
    """Whether a gateway or an authentication layer may have sent this error before the agent saw the request."""
    return status in _GATEWAY_STATUSES or error in _GATEWAY_GRPC_CODES


def _missed_the_endpoint(ctx: LintContext) -> bool:
    """Whether the web server refused a wrong path, HTTP method or content type, before any JSON-RPC was read."""
    is_malformed = bool(ctx.a2a_request.problem) or ctx.exchange.request.verb != "POST"
    return ctx.binding == "jsonrpc" and is_malformed and ctx.status in (404, 405, 415)


def _wrong_error(ctx: LintContext, error: str) -> Problems:
    """Reports an unexpected error. If a request has several faults, the error for any one of them is accepted."""
    if is_gateway_error(ctx.status, error) or (error == HTTP_ERROR and _missed_the_endpoint(ctx)):
        return
    if all(expected.errors and error not in expected.errors for expected in ctx.expected_errors):
        why, errors, _, rule, _ = ctx.expected_errors[0]
        got = f"HTTP {ctx.status} with no A2A error" if error == HTTP_ERROR else one_line(error)
        if rule:
            yield rule(f"{one_line(ctx.method)} got {got}; it calls for {errors[0]}, since {why}", ctx.method)
