"""Gives a note to every failed call whose failure no other finding explains."""

from a2atap.lint.context import LintContext
from a2atap.lint.registry import CLIENT, EITHER, NOTE, PEER, LintRule, Problem, Problems, on_failure
from a2atap.lint.rules.failure.evidence import (
    REQUEST_FAULTS,
    cause_in,
    duration,
    error_name,
    error_words,
    has_faulty_request,
    rule_ids,
    silence,
)
from a2atap.lint.rules.failure.timeouts import SILENT_SECONDS, is_left_in_silence
from a2atap.model.failures import UNREADABLE
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import elapsed, one_line, pluralize

CALL_FAILED = LintRule(
    "rpc/call-failed",
    NOTE,
    EITHER,
    ("3.3.2", "8"),
    "A call got an error, and the traffic shows no more of its cause than the error says.",
    "Act on the error's message, or look for it in the peer's log.",
)
BROKE_OFF = LintRule(
    "http/broke-off",
    NOTE,
    EITHER,
    ("", ""),
    "A call broke off, or its reply can't be read, and the traffic shows no cause.",
    "Read the log of the side that is named, and of any gateway in between.",
)
UNANSWERED = LintRule(
    "http/unanswered",
    NOTE,
    EITHER,
    ("", ""),
    "A call was still open when the run ended.",
    "If the peer was silent for long, look for a hang in it. Otherwise, let the run go on until its calls have ended.",
)
REWRITTEN = LintRule(
    "tap/rewritten",
    NOTE,
    CLIENT,
    ("", ""),
    "A call failed, and a rewrite or a policy had changed it. The failure says nothing about the peer.",
    "Nothing, if the fault was meant. Otherwise, narrow or remove the rule.",
)
REPLAY_MISS = LintRule(
    "tap/replay-miss",
    NOTE,
    CLIENT,
    ("", ""),
    "A replay refused a call that its cassette does not have.",
    "Record the cassette again, or make the client send what it sent then.",
)


EXPLAIN_AN_ERROR = rule_ids(
    """card/other-url card/capability-unmet http/error-page http/rate-limited push/unacknowledged
    rpc/unknown-method security/denied stream/error task/not-found task/other-caller task/purged
    task/unknown-id task/vanished version/declared-unserved version/refused
    task/auth-reply-refused push/second-delete rpc/unknown-field-refused"""
)
EXPLAIN = {
    EndReason.UNREACHABLE: rule_ids("card/other-url http/unreachable push/unacknowledged"),
    EndReason.PEER_CLOSED: rule_ids("http/cut stream/early-end"),
    EndReason.CLIENT_CLOSED: rule_ids("http/gave-up"),
    EndReason.INTERRUPTED: rule_ids("stream/left-open"),
    UNREADABLE: rule_ids(
        """card/other-url http/content-encoding http/double-encoded http/gave-up http/not-json http/not-kept
        push/shape rpc/empty-reply rpc/envelope"""
    ),
}
"""The rules whose finding says why a call failed in each way. Any other finding on the call may be a coincidence."""

_CURES_BY_ERROR = {
    "TaskNotCancelable": "Take it that the task has ended, and get it to see how.",
    "ContentTypeNotSupported": "Send only the media types that the card lists as input modes, and accept its output's.",
    "ExtensionSupportRequired": "Name each extension that the card requires in A2A-Extensions.",
    "PushNotificationNotSupported": "Poll or subscribe, unless the card declares pushNotifications.",
    "InternalError": "Read the peer's log for the exception.",
    "DEADLINE_EXCEEDED": "Raise the client's deadline. Long work needs a stream, or returnImmediately.",
    "UNAVAILABLE": "Check that the agent is running and is not overloaded. The client can retry after a pause.",
}
_OF_THE_CLIENT = (
    "TaskNotCancelable",
    "ContentTypeNotSupported",
    "ExtensionSupportRequired",
    "CANCELLED",
    "DEADLINE_EXCEEDED",
)
_REFUSALS = (
    "InvalidParams",
    "InvalidRequest",
    "MethodNotFound",
    "ParseError",
    "PushNotificationNotSupported",
    "UnsupportedOperation",
    "VersionNotSupported",
)


@on_failure()
def _unexplained(ctx: LintContext) -> Problems:
    method, failure = one_line(ctx.method), ctx.call.failure or ""
    if ctx.replay_miss:
        yield REPLAY_MISS(f"The cassette has no answer: {shown(ctx.replay_miss, 300)}", method)
    elif (rule := ctx.exchange.rewritten) and not (ctx.error and ctx.error == ctx.call.error):
        message = f"{method} ended as {one_line(failure)}, after the tap had applied {shown(rule, 120)}"
        yield REWRITTEN(message, one_line(rule, 120), cause=f"{method} {failure}")
    elif ctx.call.error:
        is_rightly_refused = _is_refusal(ctx) and not REQUEST_FAULTS.isdisjoint(ctx.reported_of_request)
        if not is_rightly_refused and ctx.reported.isdisjoint(EXPLAIN_AN_ERROR):
            yield _error(ctx)
    elif is_left_in_silence(ctx) and ctx.call.task_id in ctx.peer.tasks and failure == EndReason.INTERRUPTED:
        return  # task/stalled or stream/silent reports this when the run is over
    elif ctx.reported.isdisjoint(EXPLAIN[failure]):
        yield _unanswered(ctx) if failure == EndReason.INTERRUPTED else _broke_off(ctx, failure)


def _is_refusal(ctx: LintContext) -> bool:
    """Whether the error says that the request is at fault, as opposed to a failure of the peer."""
    return ctx.error in _REFUSALS or (ctx.error in (None, HTTP_ERROR) and 400 <= ctx.status < 500)


def _error(ctx: LintContext) -> Problem:
    name, words, task_id = error_name(ctx), error_words(ctx), ctx.a2a_request.task_id
    where = f" at {shown(ctx.exchange.request.url, 120)}" if ctx.method == op.GET_CARD else ""
    about = f" for the task {shown(task_id)}" if task_id else ""
    is_unissued = bool(task_id) and task_id not in ctx.peer.tasks and not ctx.peer.tasks.has_evicted
    if is_unissued:
        about += ", which the peer never issued in this run,"
    is_suspect = has_faulty_request(ctx) or (is_unissued and ctx.method in op.SENDS)
    is_deserved = is_suspect and (_is_refusal(ctx) or ctx.error == "TaskNotFound")
    is_astray = ctx.method == op.GET_CARD and ctx.status == 404 and not ctx.peer.was_asked_at_root
    side = CLIENT if is_deserved or is_astray or ctx.error in _OF_THE_CLIENT else PEER
    return CALL_FAILED(
        f"{one_line(ctx.method)}{where}{about} got {name}{words}",
        f"{one_line(ctx.method)} {name}",
        side,
        cure=_CURES_BY_ERROR.get(ctx.error or "", ""),
        cause=where + cause_in(words, task_id),
    )


def _unanswered(ctx: LintContext) -> Problem:
    method, quiet = one_line(ctx.method), silence(ctx)
    sent = pluralize(ctx.events, "event") if ctx.events else "no answer"
    why = f" ({one_line(ctx.exchange.reason)})" if ctx.exchange.reason else ""
    message = f"{method} was still open, with {sent}, when the run or its recording ended{why}"
    if ctx.method != op.PUSH and not ctx.overlaps_a_hold and (quiet >= SILENT_SECONDS or not ctx.events):
        how_long = f" for {elapsed(quiet)}" if quiet else ""
        return UNANSWERED(f"{message}. The peer had been silent{how_long}", method, PEER)
    return UNANSWERED(message, method, CLIENT)


def _broke_off(ctx: LintContext, failure: str) -> Problem:
    method = one_line(ctx.method)
    if failure == UNREADABLE:
        problem = f": it is {one_line(ctx.last_event.problem)}" if ctx.last_event and ctx.last_event.problem else ""
        return BROKE_OFF(f"A reply or an event of {method} can't be read{problem}", f"{method} {failure}", PEER)
    # In a push, the peer is the one that connects.
    side = CLIENT if (failure == EndReason.CLIENT_CLOSED) != (ctx.method == op.PUSH) else PEER
    reason = f": {one_line(ctx.exchange.reason, 120)}" if ctx.exchange.reason else ""
    after = f"{duration(ctx)} and {ctx.stream.closed_by or pluralize(ctx.events, 'event')}"
    return BROKE_OFF(f"The {side} broke off {method} after {after}{reason}", f"{method} {failure}", side)
