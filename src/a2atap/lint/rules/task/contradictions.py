"""Rules for a peer that contradicts what it has said of a task, as replicas do that don't share a store."""

from collections import Counter

from a2atap.analysis.records import Transition
from a2atap.analysis.task_queries import whole_number
from a2atap.lint.answer_state import Caller
from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import CLIENT, NOTE, PEER, WARNING, LintRule, Problems, on_end, on_event, on_transition
from a2atap.lint.rules.credentials import caller_credentials
from a2atap.lint.rules.task.turns import TASK_METHODS
from a2atap.lint.rules.wire.refusals import SAYS_NO_SUCH_TASK
from a2atap.lint.state import TaskLintState
from a2atap.model.states import Phase, phase, read_state
from a2atap.protocol import operations as op
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import elapsed, one_line, pluralize
from a2atap.util.values import get_in, list_at, string_at

VANISHED = LintRule(
    "task/vanished",
    WARNING,
    PEER,
    ("3.1.3", "7.3"),
    "A task that is live, or that has only just ended, is not found, or is missing from a listing.",
    "Keep tasks in a store that all replicas and workers share, and that outlives a restart. Save a task before "
    "giving out its id.",
)
PURGED = LintRule(
    "task/purged",
    NOTE,
    PEER,
    ("3.3.2", "8.2"),
    "A task that had stopped is no longer found. A peer may purge such a task.",
    "Keep tasks for as long as clients may ask for them. A client should save the result when it gets it.",
)
OTHER_CALLER = LintRule(
    "task/other-caller",
    NOTE,
    CLIENT,
    ("13.1", "8.2"),
    "A task is not found by a call with other credentials, another tenant or another agent than it began with.",
    "Send the same identity and tenant, to the same agent, in every call about a task.",
)
STALE = LintRule(
    "task/stale-state",
    WARNING,
    PEER,
    ("3.1.3", "7.3"),
    "A poll or a listing began after the peer had reported a state, and shows an earlier one.",
    "Save each state before sending it, and read from the store that was written to, not from a cache or a replica.",
)
REPEATED_HISTORY = LintRule(
    "task/repeated-history",
    NOTE,
    PEER,
    ("3.7", "6.1"),
    "A task's history has one message twice, so a model that is given the history reads it twice.",
    "Add a message to the history in one place only, and give each new message its own messageId.",
)

_JUST_ENDED_SECONDS = 60
_DEFAULT_PAGE_SIZE = 50
_READS = (op.GET_TASK, op.LIST_TASKS, op.SUBSCRIBE)
# For the other calls on push configs, TaskNotFound may mean that there is no such config.
_NEED_THE_TASK = (*TASK_METHODS, op.CREATE_PUSH_CONFIG, op.LIST_PUSH_CONFIGS)
_PLAIN_LISTING = {"contextId", "status", "pageSize", "historyLength", "includeArtifacts", "tenant"}


def _caller(ctx: LintContext) -> Caller:
    agent = ctx.card.url if ctx.card and len(ctx.peer.agents) > 1 else None
    return Caller(caller_credentials(ctx), string_at(ctx.params, "tenant") or None, agent)


def _difference(now: Caller, then: Caller | None) -> str | None:
    """Says how a caller differs from the one to whom the task was first shown, if it does."""
    if then and now.tenant != then.tenant:
        return f"the tenant {shown(now.tenant)}, and the task began with {shown(then.tenant)}"
    if then and now.credentials != then.credentials:
        return "other credentials than the task began with" if now.credentials else "no credentials"
    if then and then.agent and now.agent != then.agent:
        return f"the agent of {shown(now.agent, 120)}, and the task began with that of {shown(then.agent, 120)}"
    return None


@on_event(*_NEED_THE_TASK)
def _found(ctx: LintContext, received: EventContext) -> Problems:
    if ctx.events:
        return
    event = received.event
    if received.task and received.task.caller is None:
        received.task.caller = _caller(ctx)
    if event.error == HTTP_ERROR and (ctx.binding, ctx.method, ctx.status) == ("rest", op.GET_TASK, 404):
        yield from _not_found(ctx, "HTTP 404")
    elif event.error in ("TaskNotFound", "NOT_FOUND") or (event.error and SAYS_NO_SUCH_TASK.search(event.text or "")):
        yield from _not_found(ctx, one_line(event.error or ""))


@on_end(op.GET_TASK)
def _bare_404(ctx: LintContext) -> Problems:
    if ctx.binding == "rest" and ctx.status == 404 and not ctx.events:
        yield from _not_found(ctx, "HTTP 404")


def _not_found(ctx: LintContext, error: str) -> Problems:
    task = ctx.task
    if task is None or task.state is None or task.is_rewritten:
        return
    lost = f"The task {shown(task.id)} was not found by {ctx.method} ({error})"
    state, age = one_line(task.state), max(ctx.exchange.at - task.state_since, 0)
    if difference := _difference(_caller(ctx), task.caller):
        yield OTHER_CALLER(f"{lost}. That call has {difference}")
    elif phase(state) is Phase.TERMINAL:
        if ctx.method == op.GET_TASK and age < _JUST_ENDED_SECONDS and ctx.has_real_timing:
            yield VANISHED(f"{lost}, only {elapsed(age)} after it was {state}. Another replica may have answered")
        else:
            yield PURGED(f"{lost}. It was {state} {elapsed(age)} earlier, and may have been purged")
    elif (ctx.method, ctx.version, phase(state)) == (op.SUBSCRIBE, "0.3", Phase.INTERRUPTED):
        yield PURGED(f"{lost}. It is {state}, and a 0.3 server may have closed its queue of events")
    else:
        task.is_accounted_for = True
        yield VANISHED(
            f"{lost}, though the peer had reported it as {state}. Another replica may have answered, or the peer "
            "has restarted"
        )


@on_transition()
def _went_back(ctx: LintContext, transition: Transition) -> Problems:
    """Catches an earlier state that the tracker took for news, because it had no older timestamp."""
    task = ctx.peer.tasks.get(transition.task.task_id)
    if task is None:
        return
    is_unanswered = transition.before == "input-required" and not task.answer.is_turn_open
    if is_unanswered and transition.after in ("submitted", "working") and _is_later_read(ctx, task):
        task.is_accounted_for = True
        yield from _stale(ctx, task, transition.after)
    task.state_since = transition.at


@on_event(op.GET_TASK, op.SUBSCRIBE)
def _stale_snapshot(ctx: LintContext, received: EventContext) -> Problems:
    task, state = received.task, received.event.state
    is_reported_elsewhere = ctx.ended_as and ctx.method == op.GET_TASK
    if task and state and received.is_stale and not is_reported_elsewhere and _is_later_read(ctx, task):
        yield from _stale(ctx, task, state)


def _is_later_read(ctx: LintContext, task: TaskLintState) -> bool:
    """Whether this is the snapshot of a read that began after the task's state was known, and so lost no race."""
    is_snapshot = ctx.method in _READS and not ctx.events
    return is_snapshot and task.state_since < ctx.exchange.at and ctx.has_real_timing and not task.is_rewritten


def _stale(ctx: LintContext, task: TaskLintState, state: str) -> Problems:
    yield STALE(
        f"{ctx.method} began {elapsed(ctx.exchange.at - task.state_since)} after the task {shown(task.id)} was "
        f"{one_line(task.state or '')}, and shows the earlier, stale state {one_line(state)}",
        ctx.method,
    )


@on_event(op.LIST_TASKS)
def _listing(ctx: LintContext, received: EventContext) -> Problems:
    body, params = received.event.body, ctx.params
    if not ctx.is_served_by(received) or not isinstance(params, dict):
        return
    listed = {string_at(each, "id"): read_state(get_in(each, "status", "state")) for each in list_at(body, "tasks")}
    for task_id, state in listed.items():
        task = ctx.peer.tasks.get(task_id or "")
        if task and state and state != task.state and _is_later_read(ctx, task):
            yield from _stale(ctx, task, state)
    is_full = len(listed) >= min(filter(None, (whole_number(params, "pageSize"), _DEFAULT_PAGE_SIZE)))
    if is_full or string_at(body, "nextPageToken") or any(params[key] for key in params.keys() - _PLAIN_LISTING):
        return
    caller, context_id, wanted = _caller(ctx), string_at(params, "contextId"), read_state(params.get("status"))
    for task in ctx.peer.tasks.values():
        is_kept = phase(task.state) is not Phase.TERMINAL or ctx.exchange.at - task.state_since < _JUST_ENDED_SECONDS
        # A task that is running may have moved on unseen, out of the state that the listing asks for.
        has_state = wanted is None or (wanted == task.state and phase(wanted) is not Phase.ACTIVE)
        is_wanted = has_state and context_id in (None, task.context_id) and task.caller == caller
        if task.state and task.id not in listed and is_wanted and is_kept and _is_later_read(ctx, task):
            yield VANISHED(
                f"The task {shown(task.id)} is {one_line(task.state)}, and is missing from ListTasks, which gave "
                f"{pluralize(len(listed), 'task')} and no next page",
                "listing",
            )
            return


@on_event(*TASK_METHODS, op.PUSH)
def _history(ctx: LintContext, received: EventContext) -> Problems:
    event = received.event
    if event.kind == "task" and len(history := list_at(event.subject, "history")) > 1:
        counts = Counter(filter(None, (string_at(each, "messageId") for each in history)))
        for message_id, count in counts.most_common(1):
            if count > 1:
                yield REPEATED_HISTORY(
                    f"The history of the task {shown(event.task_id)} repeats the messageId {shown(message_id)}: "
                    f"it is there {count} times"
                )
