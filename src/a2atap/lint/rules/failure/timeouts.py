"""Rules for a client that stopped waiting, and for work that it then sent again."""

from a2atap.lint.context import LintContext
from a2atap.lint.registry import CLIENT, NOTE, LintRule, Problem, Problems, on_end, on_request
from a2atap.lint.rules.failure.evidence import duration, silence
from a2atap.lint.state import SentWork
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import one_line
from a2atap.util.values import get_in, list_at, string_at

GAVE_UP = LintRule(
    "http/gave-up",
    NOTE,
    CLIENT,
    ("3.2.2", "7.1.1"),
    "The client closed the connection before it had an answer.",
    "Raise the client's timeout, or find out why the peer is slow. Long work needs a stream, or returnImmediately.",
    loses_answer=True,
)
SENT_AGAIN = LintRule(
    "task/sent-again",
    NOTE,
    CLIENT,
    ("3.3.1", ""),
    "A client sent a message again after it had lost the answer, so the peer may do the work twice.",
    "Get the task's id early, with a stream or returnImmediately, and then poll or subscribe. In a retry, keep the "
    "messageId, so that the peer can tell that it is one.",
    loses_answer=True,
)

SILENT_SECONDS = 1
_CLOSE_NOTICED_SECONDS = 0.25  # the tap may see a retry begin just before it sees the first connection close


def is_left_in_silence(ctx: LintContext) -> bool:
    """Whether the client or the run's end closed a stream in which a running task had gone quiet."""
    stream = ctx.stream
    is_running = bool(stream.first_at) and (phase(stream.state) is Phase.ACTIVE or stream.shows_previous_turn)
    is_left = ctx.exchange.ended in (EndReason.CLIENT_CLOSED, EndReason.INTERRUPTED)
    is_over = stream.closed_by or stream.is_final or ctx.error
    return is_left and is_running and not is_over and silence(ctx) >= SILENT_SECONDS and ctx.has_real_timing


def _has_given_up(ctx: LintContext) -> bool:
    is_partial = ctx.method not in op.STREAMS and ctx.call.is_unreadable
    return ctx.exchange.ended is EndReason.CLIENT_CLOSED and (not ctx.events or is_partial) and ctx.status < 300


@on_end()
def _gave_up(ctx: LintContext) -> Problems:
    if ctx.method != op.PUSH and _has_given_up(ctx):
        sent = "only part of its reply" if ctx.events else "only its headers" if ctx.status else "nothing"
        message = f"The client gave up on {one_line(ctx.method)} after {duration(ctx)}, and closed the connection"
        if ctx.overlaps_a_hold:
            yield GAVE_UP(f"{message}. A breakpoint held a call meanwhile", one_line(ctx.method), cause="a breakpoint")
        else:
            yield GAVE_UP(f"{message}. The peer had been silent, and sent {sent}", one_line(ctx.method), cause=sent)


def _work(ctx: LintContext) -> int:
    """Identifies a message by its content, since many clients give a retry a new messageId."""
    parts = list_at(ctx.params, "message", "parts")
    # Hashing a large file is much quicker than writing it out.
    abridged = [part | {"raw": hash(raw)} if (raw := string_at(part, "raw")) else part for part in parts]
    return hash((ctx.a2a_request.task_id, repr(abridged or get_in(ctx.params, "message", "parts"))))


@on_request(*op.SENDS)
def _sent(ctx: LintContext) -> Problems:
    ctx.work = work = SentWork(_work(ctx), ctx.call)
    earlier, ctx.peer.unanswered[work.key] = ctx.peer.unanswered.get(work.key), work
    if earlier and earlier.loss:
        yield _sent_again(earlier, work)._replace(also_on=earlier.call)
    elif earlier:
        earlier.repeat = work


@on_end(*op.SENDS)
def _answered_or_lost(ctx: LintContext) -> Problems:
    if not (work := ctx.work):
        return
    if _has_given_up(ctx) or is_left_in_silence(ctx):
        work.loss = f"The client gave up on {ctx.method} after {duration(ctx)}"
    elif ctx.status == 504 or (ctx.exchange.ended is EndReason.PEER_CLOSED and not ctx.stream.closed_by):
        work.loss = f"The client lost the answer to {ctx.method} after {duration(ctx)}"
    elif ctx.peer.unanswered.get(work.key) is work:
        del ctx.peer.unanswered[work.key]
    repeat, work.repeat = work.repeat, None
    if work.loss and repeat and repeat.call.exchange.at > (ctx.exchange.ended_at or 0) - _CLOSE_NOTICED_SECONDS:
        yield _sent_again(work, repeat)._replace(also_on=repeat.call)


def _sent_again(first: SentWork, second: SentWork) -> Problem:
    old, new = (string_at(each.call.a2a_request.params, "message", "messageId") for each in (first, second))
    which = "the same messageId" if old == new else "a new messageId"
    text = f" {shown(text, 60)}" if (text := second.call.a2a_request.text) else ""
    message = f"{first.loss}, and sent the message{text} again with {which}, {shown(new)}"
    return SENT_AGAIN(f"{message}. After that retry, the work may run twice", which)
