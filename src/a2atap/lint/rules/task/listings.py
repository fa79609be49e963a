"""Rules for historyLength, and for the order, paging and filters of ListTasks."""

from itertools import pairwise

from a2atap.analysis.task_queries import whole_number
from a2atap.analysis.timeline import read_stamp
from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import ERROR, PEER, WARNING, LintRule, Problems, on_event
from a2atap.lint.rules.wire.shapes import MAX_PAGE_SIZE
from a2atap.model.states import read_state
from a2atap.protocol import operations as op
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import pluralize
from a2atap.util.values import get_in, list_at, string_at

HISTORY = LintRule(
    "task/history-length",
    ERROR,
    PEER,
    ("3.2.4", "7.3.1"),
    "A task has more history than historyLength allows. The requirement is in the spec's .proto file.",
    "Keep only the last N messages, and none for 0. In Python, history[-0:] is the whole list.",
    WARNING,
)
ORDER = LintRule(
    "task/list-order",
    ERROR,
    PEER,
    ("3.1.4", ""),
    "ListTasks is not in the order of the tasks' status timestamps, newest first.",
    "Sort by status.timestamp, descending.",
)
PAGING = LintRule(
    "task/list-paging",
    ERROR,
    PEER,
    ("3.1.4", ""),
    "A page of tasks is larger than was asked for or than the spec allows, or its nextPageToken returns the same page.",
    "Give at most pageSize tasks, or 50 if there is none, and an empty nextPageToken on the last page.",
)
FILTER = LintRule(
    "task/list-filter",
    ERROR,
    PEER,
    ("3.1.4", ""),
    "ListTasks gives a task that its filter excludes, or artifacts that were not asked for.",
    "Apply contextId, status and statusTimestampAfter, and leave artifacts out unless includeArtifacts is true.",
)

_DEFAULT_PAGE_SIZE = 50


@on_event(*op.SENDS, op.GET_TASK, op.LIST_TASKS)
def _history(ctx: LintContext, received: EventContext) -> Problems:
    options = get_in(ctx.params, "configuration") if ctx.method in op.SENDS else ctx.params
    limit = whole_number(options, "historyLength")
    if limit is None or (limit == 0 and ctx.version != "1.0"):  # 0.3 does not say what 0 means
        return
    longest = max(
        len(list_at(task, "history")) for task in (received.event.subject, *list_at(received.event.body, "tasks"))
    )
    if longest > limit:
        yield HISTORY(f"{ctx.method} has historyLength {limit}, and got {pluralize(longest, 'message')}", ctx.method)


@on_event(op.LIST_TASKS)
def _page(ctx: LintContext, received: EventContext) -> Problems:
    tasks, params = list_at(received.event.body, "tasks"), ctx.params
    if ctx.version != "1.0":
        return
    stamped = [(at, text) for task in tasks if (at := read_stamp(text := string_at(task, "status", "timestamp")))]
    if late := next(((first, then) for first, then in pairwise(stamped) if then[0] > first[0]), None):
        yield ORDER(f"A task of {shown(late[0][1])} comes before one of {shown(late[1][1])}")
    size = whole_number(params, "pageSize")
    if len(tasks) > (limit := min(size or _DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE)):
        asked = f"The pageSize is {size}" if size else "There is no pageSize"
        yield PAGING(f"{asked}, so a page has at most {pluralize(limit, 'task')}, and this has {len(tasks)} tasks")
    after = string_at(params, "statusTimestampAfter")
    if (earliest := read_stamp(after)) and (old := next((text for at, text in stamped if at < earliest), None)):
        yield FILTER(f"statusTimestampAfter is {shown(after)}, and the page has a task of {shown(old)}", "timestamp")
    if (token := string_at(params, "pageToken")) and token == string_at(received.event.body, "nextPageToken"):
        yield PAGING(f"The page {shown(token)} names itself as the next", "token")
    context_id, state = string_at(params, "contextId"), read_state(get_in(params, "status"))
    for task in tasks:
        task_state = read_state(get_in(task, "status", "state"))
        if context_id not in (None, get_in(task, "contextId")) or state not in (None, task_state):
            yield FILTER(f"The task {shown(get_in(task, 'id'))} does not meet {shown(params)}")
            break
    if get_in(params, "includeArtifacts") is not True and any(get_in(task, "artifacts") is not None for task in tasks):
        yield FILTER("The tasks have an artifacts field, and includeArtifacts is not set", "artifacts")
