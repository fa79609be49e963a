"""Rules for a task that failed or never finished, and for which side let it go."""

from collections.abc import Iterator

from a2atap.analysis.records import Transition
from a2atap.lint.context import LintContext
from a2atap.lint.registry import CLIENT, NOTE, PEER, WARNING, LintRule, Problems, on_end, on_finish, on_transition
from a2atap.lint.rules.failure.evidence import cause_in, error_name, error_words, silence
from a2atap.lint.rules.failure.timeouts import is_left_in_silence
from a2atap.lint.rules.task.tasks import RETURNED_EARLY
from a2atap.lint.state import RunLintState, TaskLintState
from a2atap.model.findings import Finding
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import elapsed, pluralize
from a2atap.util.values import text_of

UNFINISHED = LintRule(
    "task/unfinished",
    WARNING,
    CLIENT,
    ("3.2.2", "7.3"),
    "The client stopped following a task that was still submitted or working.",
    "Poll or subscribe until it stops, or cancel it.",
    loses_answer=True,
)
STALLED = LintRule(
    "task/stalled",
    WARNING,
    PEER,
    ("", ""),
    "A task never finished, and its stream had been silent for a second or more, or three polls showed no progress.",
    "Look for a hang or a lost exception in the agent, and end the task as failed when it can't go on. If the work "
    "is only slow, send status updates, and have the client wait longer.",
    loses_answer=True,
)
SILENT = LintRule(
    "stream/silent",
    NOTE,
    PEER,
    ("", ""),
    "A stream was closed after a silence of a second or more, and its task was then followed in another way.",
    "Send status updates or keep-alive comments during long work, or raise the client's read timeout.",
    loses_answer=True,
)
STREAM_ERROR = LintRule(
    "stream/error",
    WARNING,
    PEER,
    ("", ""),
    "The peer raised an error in the middle of a stream.",
    "Catch the exception in the agent, and end the task as failed, with the reason in its status message.",
)
FAILED = LintRule(
    "task/failed",
    NOTE,
    PEER,
    ("4.1.3", "6.3"),
    "A task ended as failed or rejected.",
    "Act on the reason in its status message. If that has none, read the peer's log, and have the agent give one.",
    loses_answer=True,
)

_IDLE_POLLS = 3


@on_transition()
def _failed(ctx: LintContext, transition: Transition) -> Problems:
    if (state := transition.after) in ("failed", "rejected"):
        task_id, remark = transition.task.task_id, transition.remark
        why = f": {shown(remark, 200)}" if remark else ", and gives no reason: it has no status message with text"
        yield FAILED(f"The task {shown(task_id)} ended as {state}{why}", state, cause=cause_in(why, task_id))


@on_end(*op.STREAMS)
def _stream_error(ctx: LintContext) -> Problems:
    is_of_the_client = ctx.error in ("CANCELLED", "DEADLINE_EXCEEDED")
    if ctx.error and ctx.events > 1 and ctx.stream.first_at and not is_of_the_client:
        words, state = error_words(ctx), shown(ctx.stream.state)
        where = f"in the middle of the stream, with its task {state}" if ctx.stream.state else "in the stream"
        cause = cause_in(words, ctx.stream.task_id)
        yield STREAM_ERROR(f"The peer raised {error_name(ctx)} {where}{words}", error_name(ctx), cause=cause)


@on_end(*op.SENDS, op.GET_TASK, op.CANCEL_TASK, op.SUBSCRIBE)
def _followed(ctx: LintContext) -> Problems:
    """Keeps what the latest call about a task shows of who is waiting for whom."""
    if (task := ctx.peer.tasks.get(ctx.call.task_id or "")) is None:
        return
    wait = task.wait
    is_let_down = bool(ctx.call.failure) or RETURNED_EARLY.id in ctx.reported
    wait.is_client_excused = is_let_down or ctx.method == op.CANCEL_TASK
    if is_left_in_silence(ctx):
        who = "the client gave up" if ctx.exchange.ended is EndReason.CLIENT_CLOSED else "the run ended"
        quiet = f"The peer fell silent for {elapsed(silence(ctx))} after {pluralize(ctx.events, 'event')}"
        wait.silences.append((ctx.call, f"{quiet}, with the task {shown(task.id)} {task.state}, until {who}"))
    elif ctx.method == op.GET_TASK and (event := ctx.last_event) and event.kind == "task":
        progress = hash((event.state, event.text, text_of(event.agent_message)))
        if progress != wait.progress:
            wait.progress, wait.idle_polls, wait.idle_since = progress, 0, ctx.exchange.at
        wait.idle_polls += 1
    yield from ()


@on_finish()
def _unfinished_tasks(run: RunLintState) -> Iterator[Finding]:
    for peer in run.peers.values():
        for task in peer.tasks.values():
            yield from _verdict(task, run.held_until)


def _verdict(task: TaskLintState, held_until: float) -> Iterator[Finding]:
    wait = task.wait
    is_unfinished = task.state in ("submitted", "working") and not (task.is_rewritten or task.is_accounted_for)
    for call, message in wait.silences:
        rule = STALLED if is_unfinished else SILENT
        yield rule(message, "stream").finding(task.peer, task.version, call=call.id, at=call.exchange.at)
    if not is_unfinished or wait.silences:
        return
    if wait.idle_polls >= _IDLE_POLLS and held_until <= wait.idle_since:
        polls = f"{wait.idle_polls} polls over {elapsed(max(task.at - wait.idle_since, 0))}"
        problem = STALLED(f"The task {shown(task.id)} stayed {task.state}, with no progress in {polls}", "polls")
    elif wait.is_client_excused:
        return
    else:
        problem = UNFINISHED(f"The task {shown(task.id)} was last seen {task.state}")
    yield problem.finding(task.peer, task.version, call=task.call, at=task.at)
