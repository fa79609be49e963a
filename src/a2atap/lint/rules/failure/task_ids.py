"""Rules for a call that names a task which the peer never made."""

from a2atap.analysis.records import Transition
from a2atap.lint.context import LintContext
from a2atap.lint.probe_ids import PROBE_PREFIX
from a2atap.lint.registry import (
    CLIENT,
    ERROR,
    NOTE,
    PEER,
    WARNING,
    LintRule,
    Problems,
    on_end,
    on_request,
    on_transition,
)
from a2atap.lint.rules.failure.evidence import error_name, error_words
from a2atap.lint.rules.wire.refusals import SAYS_NO_SUCH_TASK
from a2atap.protocol import operations as op
from a2atap.protocol.schema.validation import shown
from a2atap.util.values import Json, list_at, string_at

UNKNOWN_ID = LintRule(
    "task/unknown-id",
    ERROR,
    CLIENT,
    ("3.4.2", "6.1"),
    "A call was refused for a task id that the peer never issued. It is a warning for a call other than a "
    "send, which no MUST covers.",
    "Only the peer makes task ids. Leave out taskId to begin a task, and then use the id in that peer's reply.",
    WARNING,
)
NOT_FOUND = LintRule(
    "task/not-found",
    NOTE,
    None,
    ("3.3.2", "8.2"),
    "The peer does not know a task whose beginning is not in the run.",
    "Check where the id came from. If the peer issued it, keep tasks in a store that outlives a restart.",
)

_FROM_THE_PEER = ("in a listing", "in a direct message")


def _remember(ctx: LintContext, value: Json, what: str) -> None:
    if isinstance(value, str) and value not in ctx.peer.other_ids:
        ctx.peer.other_ids[value] = what


@on_request(*op.SENDS)
def _ids_of_the_client(ctx: LintContext) -> Problems:
    _remember(ctx, string_at(ctx.params, "message", "messageId"), "a messageId")
    _remember(ctx, string_at(ctx.params, "message", "contextId"), "a contextId")
    _remember(ctx, ctx.a2a_request.rpc_id, "the JSON-RPC id of a request")
    yield from ()


@on_transition()
def _context_of_a_task(ctx: LintContext, transition: Transition) -> Problems:
    _remember(ctx, transition.task.context_id, "a contextId")
    yield from ()


@on_end(*op.SENDS, op.LIST_TASKS)
def _ids_of_the_peer(ctx: LintContext) -> Problems:
    if (event := ctx.last_event) and event.kind == "message":
        _remember(ctx, event.task_id, "in a direct message")
        _remember(ctx, event.context_id, "a contextId")
        _remember(ctx, string_at(event.subject, "messageId"), "a messageId")
    elif event and ctx.method == op.LIST_TASKS:
        for task in list_at(event.body, "tasks"):
            _remember(ctx, string_at(task, "id"), "in a listing")
    yield from ()


@on_end(*op.BY_NAME)
def _unknown_task(ctx: LintContext) -> Problems:
    if not ctx.error_event or ctx.task or not (task_id := ctx.a2a_request.task_id):
        return
    if not (ctx.error == "TaskNotFound" or SAYS_NO_SUCH_TASK.search(ctx.error_event.text or "")):
        return
    if task_id.startswith(PROBE_PREFIX) or ctx.peer.tasks.has_evicted or task_id in ctx.peer.tasks:
        return
    named = f"{ctx.method} names the {'taskId' if ctx.method in op.SENDS else 'task'} {shown(task_id)}"
    got = f"It got {error_name(ctx)}{error_words(ctx)}"
    what = ctx.peer.other_ids.get(task_id)
    owner = next((name for name, peer in ctx.run.peers.items() if task_id in peer.tasks), None)
    severity = ERROR if ctx.method in op.SENDS else WARNING
    if what in _FROM_THE_PEER:
        cure = "Give out only the ids of tasks that are stored, where every replica can find them."
        yield NOT_FOUND(f"{named}, which the peer gave {what}. {got}", ctx.method, PEER, cure=cure)
    elif owner:
        cure = "Keep a task id for each peer, and do not pass one on. Cite another's task in referenceTaskIds."
        message = f"{named}, which another peer, {shown(owner)}, issued. {got}"
        yield UNKNOWN_ID(message, ctx.method, cure=cure, cause=f"of {owner}", at_most=severity)
    elif what:
        message = f"{named}, which is {what}, and which the peer never issued as a task id. {got}"
        yield UNKNOWN_ID(message, ctx.method, cause=what, at_most=severity)
    elif ctx.method in op.SENDS or ctx.peer.tasks:
        yield UNKNOWN_ID(f"{named}, which the peer never issued in this run. {got}", ctx.method, at_most=severity)
    else:  # the run may have begun after the task did
        yield NOT_FOUND(f"{named}, which the peer never issued in this run. {got}", ctx.method, CLIENT)
