"""Whether a peer gave the error that the situation calls for. Other families say what is owed."""

import re

from a2atap.lint.registry import CLIENT, ERROR, PEER, WARNING, LintRule, Problems, on_end, on_event, on_request
from a2atap.lint.state import NO_SUCH_TASK, PROBE_MARK, EventContext, LintContext
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.protocol.schema.validation import shown
from a2atap.util.jsontext import TOO_DEEP
from a2atap.util.text import did_you_mean, one_line

WRONG_ERROR = LintRule(
    "rpc/wrong-error",
    ERROR,
    PEER,
    ("3.3.2", "8.2"),
    "A peer refused a call with another error than the spec gives for that situation.",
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
    WARNING,
    PEER,
    ("5.7", "8.1"),
    "An invalid request was served, or was refused with an error that does not say it was invalid.",
    "Validate the parameters first, and answer InvalidParams (-32602).",
)
UNKNOWN_METHOD = LintRule(
    "rpc/unknown-method",
    WARNING,
    CLIENT,
    ("5.3", "3.5.6"),
    "A client called a method that neither A2A nor the peer has.",
    "Use the method's name in the version that you speak.",
)

_AHEAD_OF_THE_AGENT = (401, 403, 407, 408, 413, 429, 503, 504)
_AHEAD_IN_GRPC = ("UNAUTHENTICATED", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "UNAVAILABLE", "DEADLINE_EXCEEDED")
SAYS_NO_SUCH_TASK = re.compile(r"\btask\b.{0,80}\b(not found|does not exist)|\b(no such|unknown) task\b", re.I)
_ABOUT_NO_TASK = (None, "TaskNotFound", HTTP_ERROR)
_NO_SUCH_METHOD = {"jsonrpc": ("MethodNotFound",), "rest": (), "grpc": ()}


@on_request()
def _situation(watch: LintContext) -> Problems:
    def owes(why: str, *errors: str) -> None:
        watch.owes(why, *errors, if_served=NOT_REFUSED, if_other=WRONG_ERROR)

    if watch.method in (op.PUSH, op.BATCH, op.GET_CARD):
        return
    if watch.exchange.request.truncated or TOO_DEEP in (watch.a2a_request.problem or ""):
        return  # past a limit of ours, which the peer need not share
    if problem := watch.a2a_request.problem:
        owes(f"the request can't be read ({problem})", *_errors_for_unreadable(watch, problem))
    elif watch.method not in op.METHODS:
        has_extensions = watch.header("a2a-extensions") or (watch.card and watch.card.extensions)
        if PROBE_MARK in watch.method:
            owes("there is no such method", *_NO_SUCH_METHOD[watch.binding])
        elif not has_extensions:  # a method of the peer's own may rightly be served, or have its parameters refused
            right = ("MethodNotFound", "InvalidParams", "UnsupportedOperation", "VersionNotSupported")
            errors = right if watch.binding == "jsonrpc" else ()
            watch.owes("A2A has no such method", *errors, if_served=None, if_other=WRONG_ERROR)
    elif (watch.a2a_request.task_id or "").startswith(NO_SUCH_TASK):
        owes("there is no such task", "TaskNotFound")
    yield from ()


def _errors_for_unreadable(watch: LintContext, problem: str) -> tuple[str, ...]:
    if watch.binding != "jsonrpc":
        return ()
    if problem != "no method":
        return ("ParseError",)
    # The official SDKs disagree on a body that is empty, or is a bare number or string.
    return ("InvalidRequest",) if isinstance(watch.document, dict) else ("InvalidRequest", "ParseError")


@on_event()
def _answer(watch: LintContext, heard: EventContext) -> Problems:
    error = heard.event.error
    if watch.events or not (watch.refusals or error):
        return
    if watch.is_served_by(heard):
        for refusal in watch.refusals:
            if refusal.if_served:
                yield refusal.if_served(f"{one_line(watch.method)} was served, though {refusal.why}", watch.method)
    elif error and watch.refusals:
        yield from _refused(watch, error)
    elif (
        error not in _ABOUT_NO_TASK
        and watch.method not in op.PUSH_CONFIGS
        and watch.a2a_request.task_id
        and SAYS_NO_SUCH_TASK.search(heard.event.text or "")
    ):
        said = shown(heard.event.text)
        yield WRONG_ERROR(
            f"{watch.method} got {one_line(error or '')} with {said}, and that calls for TaskNotFound", watch.method
        )
    if error == "MethodNotFound" and watch.method not in op.METHODS:
        hint = did_you_mean(watch.method, op.RPC_METHODS)
        yield UNKNOWN_METHOD(
            f"There is no method {shown(watch.method)}. {hint * hint.endswith('?')}".strip(), watch.method
        )
    elif error == HTTP_ERROR and watch.binding == "rest" and watch.method == op.UNDECODABLE:
        route = f"{watch.exchange.request.verb} {path_and_query(watch.exchange.request.url)[0]}"
        yield UNKNOWN_METHOD(f"HTTP+JSON has no route {shown(route)}", route)


@on_end()
def _bare_status(watch: LintContext) -> Problems:
    if watch.refusals and watch.status >= 400 and not watch.events:
        yield from _refused(watch, HTTP_ERROR)
    elif 200 <= watch.status < 300 and not watch.events and watch.exchange.ended is EndReason.OK:
        is_a_notification = watch.binding == "jsonrpc" and watch.a2a_request.rpc_id is None
        for why, _, rule, _ in () if is_a_notification or watch.method in op.STREAMS else watch.refusals:
            if rule:
                yield rule(f"{one_line(watch.method)} got HTTP {watch.status} and no error, though {why}", watch.method)


def is_ahead_of_the_agent(status: int, error: str | None) -> bool:
    """A gateway, or a check of credentials, may answer before the agent looks at the request."""
    return status in _AHEAD_OF_THE_AGENT or error in _AHEAD_IN_GRPC


def _missed_the_endpoint(watch: LintContext) -> bool:
    """A web server rightly refuses a wrong path, verb or content type before any JSON-RPC is read."""
    is_malformed = bool(watch.a2a_request.problem) or watch.exchange.request.verb != "POST"
    return watch.binding == "jsonrpc" and is_malformed and watch.status in (404, 405, 415)


def _refused(watch: LintContext, error: str) -> Problems:
    """Where several things are wrong with a request, the peer may name any of them."""
    if is_ahead_of_the_agent(watch.status, error) or (error == HTTP_ERROR and _missed_the_endpoint(watch)):
        return
    if all(refusal.errors and error not in refusal.errors for refusal in watch.refusals):
        why, errors, _, rule = watch.refusals[0]
        got = f"HTTP {watch.status} with no A2A error" if error == HTTP_ERROR else one_line(error)
        if rule:
            yield rule(f"{one_line(watch.method)} got {got}; it calls for {errors[0]}, since {why}", watch.method)
