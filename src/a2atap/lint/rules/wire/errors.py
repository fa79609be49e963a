"""Rules for the shape of errors in every binding."""

import re

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import ERROR, PEER, WARNING, LintRule, Problems, on_event
from a2atap.lint.rules.wire.refusals import SAYS_NO_SUCH_TASK
from a2atap.protocol import operations as op
from a2atap.protocol.errors import DOMAIN, ERRORS, HTTP_ERROR, ErrorKind, error_named, is_a2a_error_info
from a2atap.protocol.schema.validation import shown
from a2atap.util.values import Json, get_in, list_at, string_at

ERROR_SHAPE = LintRule(
    "rpc/error-shape",
    ERROR,
    PEER,
    ("3.3.2", "6.12"),
    "An error lacks its numeric code or its message.",
    'Send {"error": {"code": …, "message": "…"}}.',
)
RESERVED_CODE = LintRule(
    "rpc/reserved-code",
    WARNING,
    PEER,
    ("9.5", "8.2"),
    "An error has a code that JSON-RPC reserves and does not define, or uses an HTTP status as its code.",
    "Use one of A2A's codes, or a code of your own from -32099 to -32010.",
)
DETAILS = LintRule(
    "rpc/error-details",
    ERROR,
    PEER,
    ("3.3.2", ""),
    "An error's details are not a list of objects that each have an @type, or lack the ErrorInfo that names it.",
    "Send a list with a google.rpc.ErrorInfo: under data in JSON-RPC, and under details otherwise.",
)
ERROR_INFO = LintRule(
    "rpc/error-info",
    ERROR,
    PEER,
    ("11.6", ""),
    "In HTTP+JSON or gRPC, the ErrorInfo of an A2A error has the wrong reason or domain, so clients can't name it.",
    f"Set domain to {DOMAIN}, and reason to the error's name in capitals, such as TASK_NOT_FOUND.",
)
RPC_ERROR_INFO = LintRule(
    "rpc/error-info-conflict",
    WARNING,
    PEER,
    ("9.5", ""),
    "In JSON-RPC, where an ErrorInfo is optional, its reason or domain does not agree with the error's code.",
    f"Set domain to {DOMAIN}, and reason to the name of the code's error, such as TASK_NOT_FOUND for -32001.",
)
ERROR_STATUS = LintRule(
    "rpc/error-status",
    ERROR,
    PEER,
    ("5.4", ""),
    "An error's HTTP or gRPC status differs from the spec's mapping, or from the error's own code. "
    "The mappings of 1.0.0 and 1.0.1 are accepted.",
    "Use the status from the spec's table. In HTTP+JSON, error.code is that status too.",
)
ERROR_AS_RESULT = LintRule(
    "rpc/error-as-result",
    ERROR,
    PEER,
    ("3.3.2", "6.11.2"),
    "An error is sent as a result, or with a status of success, so clients think that the call succeeded.",
    "Put it in the envelope's error. In HTTP+JSON, send it with its 4xx or 5xx status.",
)
FAILURE_AS_SUCCESS = LintRule(
    "rpc/failure-as-success",
    WARNING,
    PEER,
    ("", ""),
    "An answer reads like an exception, and its task is not failed.",
    "End the task as failed, with the reason in its status message.",
)

_CODES = {kind.code for kind in ERRORS}
_A2A_ERRORS = {kind.name.lower(): kind for kind in ERRORS if -32099 <= kind.code <= -32001}
_STATUSES_OF_1_0_0: dict[str, int | str] = {
    "TaskNotCancelable": 409,
    "ContentTypeNotSupported": 415,
    "InvalidAgentResponse": 502,
    **dict.fromkeys(("PushNotificationNotSupported", "UnsupportedOperation", "VersionNotSupported"), "UNIMPLEMENTED"),
}
_READS_LIKE_A_CRASH = re.compile(
    r"""\s*(Traceback \(most recent call last\)|\w*(Error|Exception): \S|\{\s*["']error["']\s*:\s*["'{])"""
)


@on_event()
def _error(ctx: LintContext, received: EventContext) -> Problems:
    if received.event.kind != "error" or ctx.method in (op.GET_CARD, op.PUSH):
        return
    error, is_rpc = received.event.body["error"], ctx.binding == "jsonrpc"
    if is_rpc:
        has_envelope = bool(get_in(received.document, "jsonrpc"))
    else:
        has_envelope = ctx.version == "1.0" and isinstance(get_in(received.document, "error"), dict)
    if ctx.binding == "rest" and ctx.status < 300 and not ctx.stream.is_sse:
        yield ERROR_AS_RESULT(f"HTTP {ctx.status} came with the error {shown(error)}")
    if not has_envelope:
        if not is_rpc and ctx.version == "1.0" and received.event.error != HTTP_ERROR:
            yield ERROR_SHAPE(f"The error is not under the key `error`. It is {shown(error)}")
        return
    code = get_in(error, "code")
    if type(code) is not int or not isinstance(get_in(error, "message"), str):
        yield ERROR_SHAPE(f"The error is {shown(error)}")
    elif is_rpc and code not in _CODES and (-32768 <= code < -32099 or code in (400, 404, 500)):
        yield RESERVED_CODE(f"The error has the code {code}", str(code))
    if ctx.version == "1.0":
        yield from _details(get_in(error, "data" if is_rpc else "details"))
    is_unnamed = received.event.error == HTTP_ERROR and SAYS_NO_SUCH_TASK.search(received.event.text or "")
    kind = error_named("TaskNotFound" if is_unnamed else received.event.error or "")
    is_by_status = ctx.binding == "grpc" or ctx.status >= 300 or ctx.stream.is_sse
    if ctx.binding == "rest" and ctx.status >= 400 and type(code) is int and code != ctx.status:
        yield ERROR_STATUS(f"error.code is {code}, and the HTTP status is {ctx.status}", "code")
    if ctx.version == "1.0" and (faults := list(_error_info(ctx, kind, error))):
        yield from faults
    elif not is_rpc and is_by_status and kind and -32099 <= kind.code <= -32001:
        yield from _status_mapping(ctx, kind, error)


def _details(details: Json) -> Problems:
    if details is not None and not (isinstance(details, list) and all(string_at(each, "@type") for each in details)):
        yield DETAILS(f"The error's details are {shown(details)}")


def _error_info(ctx: LintContext, kind: ErrorKind | None, error: Json) -> Problems:
    """Checks the ErrorInfo that is meant to name an A2A error. A vendor's own ErrorInfo is left alone."""
    is_rpc = ctx.binding == "jsonrpc"
    details = list_at(error, "data" if is_rpc else "details")
    infos = [each for each in details if (string_at(each, "@type") or "").endswith("google.rpc.ErrorInfo")]
    ours = [each for each in infos if get_in(each, "domain") == DOMAIN] or list(filter(_spelled_error, infos))
    if not ours:
        return
    info = next(filter(_spelled_error, ours), ours[0])
    spelled = _spelled_error(info)
    if is_rpc:
        meant = kind if kind in _A2A_ERRORS.values() or spelled else None
    elif spelled is None and SAYS_NO_SUCH_TASK.search(string_at(error, "message") or ""):
        meant = error_named("TaskNotFound")
    else:
        meant = spelled
    rule = RPC_ERROR_INFO if is_rpc else ERROR_INFO
    reason, domain = get_in(info, "reason"), get_in(info, "domain")
    if meant and meant.reason and reason != meant.reason:
        which = f"the code {meant.code}" if is_rpc else meant.name
        yield rule(f"The ErrorInfo has the reason {shown(reason)}, and {which} calls for {meant.reason}", "reason")
    elif not (isinstance(reason, str) and re.fullmatch(r"[A-Z][A-Z0-9_]*", reason)):
        yield rule(f"The ErrorInfo has the reason {shown(reason)}, which is not a name in UPPER_SNAKE_CASE", "reason")
    if domain != DOMAIN:
        has = "no domain" if domain is None else f"the domain {shown(domain)}"
        yield rule(f"The ErrorInfo for {shown(reason)} has {has}, and A2A's domain is {DOMAIN}", "domain")


def _spelled_error(info: Json) -> ErrorKind | None:
    """Returns the A2A error that an ErrorInfo's reason names in any spelling, such as TaskNotFoundError."""
    letters = re.sub("[^a-z]", "", (string_at(info, "reason") or "").lower())
    return _A2A_ERRORS.get(letters.removesuffix("error"))


def _status_mapping(ctx: LintContext, kind: ErrorKind, error: Json) -> Problems:
    is_grpc = ctx.binding == "grpc"
    if not any(map(is_a2a_error_info, list_at(error, "details"))):
        if ctx.method in op.BY_NAME:
            yield DETAILS(f"{kind.name} came with no ErrorInfo of {DOMAIN}", "ErrorInfo")
        return
    status, wanted = (get_in(error, "status"), kind.grpc_status) if is_grpc else (ctx.status, kind.http_status)
    if status not in (wanted, _STATUSES_OF_1_0_0.get(kind.name)) and not ctx.stream.is_sse:
        yield ERROR_STATUS(f"{kind.name} came with the status {shown(status)}, and maps to {wanted}", kind.name)


@on_event(*op.SENDS, op.GET_TASK, op.CANCEL_TASK, op.SUBSCRIBE)
def _disguised_error(ctx: LintContext, received: EventContext) -> Problems:
    event, result = received.event, received.result
    if event.kind == "error":
        return
    if get_in(result, "error") or (type(get_in(result, "code")) is int and string_at(result, "message")):
        yield ERROR_AS_RESULT(f"The result of {ctx.method} is {shown(result)}")
    elif event.state == "completed" or event.kind == "message":
        text = event.text or ""
        if _READS_LIKE_A_CRASH.match(text):
            opening = "The task is completed with" if event.state else "The answer is"
            yield FAILURE_AS_SUCCESS(f"{opening} {shown(text[:200])}")
