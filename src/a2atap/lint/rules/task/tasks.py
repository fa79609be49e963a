"""Rules for a task's lifecycle: its ids, its state transitions, and whether the client followed it to the end."""

from collections.abc import Iterator

from a2atap.analysis.records import Transition
from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import (
    CLIENT,
    ERROR,
    PEER,
    WARNING,
    LintRule,
    Problems,
    on_event,
    on_finish,
    on_request,
    on_transition,
)
from a2atap.lint.rules.task.outcomes import AFTER_END
from a2atap.lint.rules.task.turns import TASK_METHODS
from a2atap.lint.rules.wire.refusals import NOT_REFUSED, WRONG_ERROR
from a2atap.lint.state import RunLintState
from a2atap.model.findings import Finding
from a2atap.model.states import STATES, Phase, phase
from a2atap.protocol import operations as op
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import elapsed, one_line
from a2atap.util.values import get_in, string_at

ID_CHANGED = LintRule(
    "task/id-changed",
    ERROR,
    PEER,
    ("3.4.2", "6.1"),
    "A call about one task was answered with another.",
    "Continue the task that the request names, and make a new one only when it names none.",
)
ID_REUSED = LintRule(
    "task/id-reused",
    ERROR,
    PEER,
    ("3.4.2", "6.1"),
    "A message that names no task was given the id of an earlier one.",
    "Generate a new id for each task.",
)
CONTEXT_CHANGED = LintRule(
    "task/context-changed",
    ERROR,
    PEER,
    ("3.4.1", "6.1"),
    "A reply's contextId differs from that of its task or its request.",
    "Keep the contextId that the client sent or the task began with, or refuse the message.",
    WARNING,
)
CONTEXT_LOST = LintRule(
    "task/context-lost",
    WARNING,
    PEER,
    ("3.4.1", "6.1"),
    "A task or a message comes without the contextId that it had, or that the client sent.",
    "Store the contextId with the task, and send it each time.",
)
WRONG_CONTEXT = LintRule(
    "task/wrong-context",
    ERROR,
    CLIENT,
    ("3.4.3", "6.4"),
    "A message names a task, but has a different contextId from that task.",
    "Send the task's own contextId, or leave it out.",
    WARNING,
)
BACKWARDS = LintRule(
    "task/illegal-transition",
    WARNING,
    PEER,
    ("", ""),
    "A task went from working back to submitted.",
    "Send submitted only once, when the task is made.",
)
SENT_AFTER_END = LintRule(
    "task/message-after-end",
    WARNING,
    CLIENT,
    ("3.1.1", "7.1"),
    "A client sent a message to a task that it had seen end.",
    "Leave out the taskId. Keep the contextId, and cite the old task in referenceTaskIds.",
)
LEFT_BEHIND = LintRule(
    "task/left-behind",
    WARNING,
    CLIENT,
    ("3.4.3", "9.4"),
    "A task asked for input, and the next message went without its id, so it began another task.",
    "Send the answer with the task's taskId and contextId.",
)
RETURNED_EARLY = LintRule(
    "task/returned-early",
    ERROR,
    PEER,
    ("3.2.2", "7.1.1"),
    "A blocking send returned while its task was still running.",
    "Unless the client asks otherwise, answer only once the task has ended or needs input. Check that the agent "
    "sets a final state before it returns.",
    WARNING,
    loses_answer=True,
)
WAITED = LintRule(
    "task/waited",
    WARNING,
    PEER,
    ("3.2.2", "7.1.1"),
    "A non-blocking send took over a second, and returned only after its task had stopped. "
    "The spec requires it to return at once, but a slow network looks the same.",
    "Answer as soon as the task is made, and do the work in the background.",
)

_IMMEDIATE_SECONDS = 1


@on_request(*op.SENDS)
def _message(ctx: LintContext) -> Problems:
    context_id, task = string_at(ctx.params, "message", "contextId"), ctx.task
    message_id = string_at(ctx.params, "message", "messageId")
    if task and not ctx.ended_as:
        task.last_message_id = message_id
    elif task and not (message_id and message_id == task.last_message_id):  # a retry may be answered as before
        yield SENT_AFTER_END(f"A message was sent to the task {shown(task.id)}, which is {ctx.ended_as}")
        errors = ("UnsupportedOperation", "TaskNotFound") if ctx.version == "1.0" else ()
        ctx.expect_error(f"the task is {ctx.ended_as}", *errors, if_served=NOT_REFUSED, if_other=WRONG_ERROR)
    if task and not task.is_rewritten and context_id and task.context_id not in (None, context_id):
        why = f"the message has the contextId {shown(context_id)}, and its task {shown(task.context_id)}"
        yield WRONG_CONTEXT(why[0].upper() + why[1:])
        ctx.expect_error(why, if_served=NOT_REFUSED, if_other=None)
    if ctx.is_new_task and ctx.peer.waiting and ctx.version != "0.1":
        waiting = next(
            (each for each in reversed(ctx.peer.waiting.values()) if context_id in (None, each.context_id)), None
        )
        if waiting and message_id and message_id == waiting.first_message_id:
            return
        if waiting and context_id and not waiting.is_rewritten:
            del ctx.peer.waiting[waiting.id]
            waiting.is_accounted_for = True
            yield LEFT_BEHIND(
                f"The task {shown(waiting.id)} needs input, and a message in its context came with no taskId"
            )
        elif waiting:  # the message may be unrelated, so report it only if the task never gets its input
            waiting.was_ignored = True


@on_request(op.CANCEL_TASK, op.SUBSCRIBE)
def _call_on_ended_task(ctx: LintContext) -> Problems:
    why = f"the task is {ctx.ended_as}"
    if ctx.method == op.CANCEL_TASK and ctx.ended_as not in (None, "canceled"):
        ctx.expect_error(why, "TaskNotCancelable", "TaskNotFound", if_served=NOT_REFUSED, if_other=WRONG_ERROR)
    elif ctx.method == op.SUBSCRIBE and ctx.ended_as and ctx.version == "1.0":
        ctx.expect_error(why, "UnsupportedOperation", "TaskNotFound", if_served=NOT_REFUSED, if_other=WRONG_ERROR)
    yield from ()


@on_event(*TASK_METHODS, op.PUSH)
def _ids(ctx: LintContext, received: EventContext) -> Problems:
    event, task, named = received.event, received.task, ctx.a2a_request.task_id
    if event.subject is None or ctx.version == "0.1" or (task and task.is_rewritten):
        return
    if not ctx.events and named and event.task_id not in (None, named):
        yield ID_CHANGED(f"{ctx.method} names the task {shown(named)}, and got {shown(event.task_id)}")
        return
    if task and (inner := string_at(event.subject, "status", "message", "taskId")) not in (None, event.task_id):
        yield ID_CHANGED(f"The status message of the task {shown(task.id)} has the taskId {shown(inner)}", "message")
    if not ctx.events and task and ctx.is_new_task and task.first_message_id and task.id not in ctx.peer.waiting:
        is_retry = task.first_message_id == string_at(ctx.params, "message", "messageId")
        if not is_retry and not ctx.exchange.replayed:
            task.context_id, task.outcome, task.has_ended = None, None, False
            yield ID_REUSED(f"A new message was given the task {shown(task.id)} again")
    expected = (task and task.context_id) or string_at(ctx.params, "message", "contextId")
    if expected and event.context_id not in (None, expected):
        yield CONTEXT_CHANGED(
            f"The contextId was {shown(expected)}, and the reply to {ctx.method} has {shown(event.context_id)}"
        )
    elif expected and event.context_id is None and event.kind in ("task", "message") and ctx.version == "1.0":
        yield CONTEXT_LOST(f"The {event.kind} came without its contextId, {shown(expected)}")


@on_transition()
def _transition(ctx: LintContext, transition: Transition) -> Problems:
    before, after, task_id = transition.before, transition.after, shown(transition.task.task_id)
    if phase(before) is Phase.TERMINAL and not (ctx.is_new_task and not ctx.events):
        if task := ctx.peer.tasks.get(transition.task.task_id):
            task.is_accounted_for = True  # the client saw it end
        is_later_poll = ctx.method == op.GET_TASK and ctx.ended_as and phase(after) is not Phase.TERMINAL
        stale = ": a poll that began afterwards shows an earlier, stale state" if is_later_poll else ""
        yield AFTER_END(f"The task {task_id} was {before}, and then {one_line(after)}{stale}")
    elif (before, after) == ("working", "submitted"):
        yield BACKWARDS(f"The task {task_id} was working, and then submitted")


@on_event(op.SEND)
def _blocking(ctx: LintContext, received: EventContext) -> Problems:
    state, task = received.event.state, received.task
    if task is None or state not in STATES or ctx.version == "0.1":
        return
    took = received.frame.at - ctx.exchange.at
    if get_in(ctx.params, "configuration", "returnImmediately") is True:
        if phase(state) is not Phase.ACTIVE and took > _IMMEDIATE_SECONDS and ctx.has_real_timing:
            yield WAITED(f"The send asked to return at once, but came back {state} after {elapsed(took)}")
    elif phase(state) is Phase.ACTIVE and (ctx.version == "1.0" or _says_blocking(ctx)):
        yield RETURNED_EARLY(f"The send was blocking, but came back with the task {shown(task.id)} {state}")


def _says_blocking(ctx: LintContext) -> bool:
    """Whether a 0.3 request explicitly sets `blocking: true`. 0.3 has no default, and its SDKs disagree."""
    params = get_in(ctx.document, "params") if ctx.binding == "jsonrpc" else ctx.document
    return get_in(params, "configuration", "blocking") is True


@on_finish()
def _tasks_left_behind(run: RunLintState) -> Iterator[Finding]:
    for task in (task for peer in run.peers.values() for task in peer.tasks.values()):
        if task.is_rewritten or task.is_accounted_for:
            continue
        if task.state == "input-required" and task.was_ignored:
            problem = LEFT_BEHIND(f"The task {shown(task.id)} needs input, and a later message came with no taskId")
            yield problem.finding(task.peer, task.version, call=task.call, at=task.at)
