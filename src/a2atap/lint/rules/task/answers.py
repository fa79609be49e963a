"""Rules for whether a completed task, or a direct message, gives the client an answer where it will look for one."""

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import NOTE, PEER, WARNING, LintRule, Problems, on_event
from a2atap.lint.rules.task import artifacts  # noqa: F401 (its checks must see each event before these do)
from a2atap.lint.rules.task.turns import TASK_METHODS, content_of, has_content, latest_replies
from a2atap.lint.state import TaskLintState
from a2atap.model.states import Phase, phase
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.schema.validation import shown
from a2atap.util.values import get_in, list_at, object_at

NO_ARTIFACT = LintRule(
    "task/no-artifact",
    WARNING,
    PEER,
    ("3.7", "6.7"),
    "A task completed with text in its status messages, but no artifact. Many clients then show nothing.",
    "Send the result as an artifact. Status messages are for progress, and may be lost.",
    loses_answer=True,
)
EMPTY_ANSWER = LintRule(
    "task/empty-answer",
    NOTE,
    PEER,
    ("3.7", "6.7"),
    "A task completed with nothing in its artifacts, or a direct message is empty. The client has no answer to show.",
    "Add the result as an artifact before completing. If there is no result, fail the task with a message that says "
    "why.",
    loses_answer=True,
)


@on_event(*op.SENDS)
def _direct_message(ctx: LintContext, received: EventContext) -> Problems:
    message = received.event.subject
    if received.event.kind == "message" and not ctx.events and not has_content(message):
        yield EMPTY_ANSWER(
            f"The reply is an empty message, so the client has no answer. Its parts are "
            f"{shown(list_at(message, 'parts'))}{_elsewhere(received.event)}",
            "message",
        )


@on_event(*TASK_METHODS, op.PUSH)
def _completion(ctx: LintContext, received: EventContext) -> Problems:
    event, task = received.event, received.task
    if task is None or event.kind == "artifact" or task.is_rewritten or received.is_stale or task.answer.is_judged:
        return
    answer, message, state = task.answer, event.agent_message, event.state
    answer.has_content = answer.has_content or any(map(has_content, list_at(event.subject, "artifacts")))
    is_from_agent = get_in(message, "role") != "ROLE_USER"
    if not answer.has_content and phase(state) is not Phase.INTERRUPTED and is_from_agent and has_content(message):
        answer.progress = f"{shown(content_of(message))}, in the state {state}"
    has_seen_all = event.kind == "task" or ctx.is_new_task or ctx.stream.has_seen_all_artifacts
    if state != "completed" or not has_seen_all:
        return
    if answer.has_content or (ctx.version == "0.1" and task.artifacts):
        answer.is_judged = True
    else:
        answer.is_judged = ctx.method != op.PUSH  # a push may only tell the client to fetch the task
        yield from _no_answer(ctx, event, task)


def _no_answer(ctx: LintContext, event: Event, task: TaskLintState) -> Problems:
    completed, progress = f"The task {shown(task.id)} completed", task.answer.progress
    if ids := [get_in(each, "artifactId") for each in list_at(event.subject, "artifacts")] or [*task.artifacts]:
        elsewhere = f". A status message has {progress}" if progress else _elsewhere(event)
        yield EMPTY_ANSWER(f"{completed} with no answer: its artifacts, {shown(ids[:5])}, are empty{elsewhere}")
    elif progress and ctx.method != op.PUSH:
        yield NO_ARTIFACT(f"{completed} with no artifact, and only status messages. The last is {progress}")
    else:
        elsewhere = f". A status message has {progress}" if progress else _elsewhere(event)
        yield EMPTY_ANSWER(f"{completed} empty, with no artifact, so the client has no answer{elsewhere}")


def _elsewhere(event: Event) -> str:
    """Says where else the answer may be, as a sentence to add to a finding."""
    if replies := [*filter(has_content, latest_replies(list_at(event.subject, "history")))]:
        return f". Only its history has the agent's message {shown(content_of(replies[-1]))}"
    holders = (event.subject, *list_at(event.subject, "artifacts"), event.agent_message)
    if metadata := next(filter(None, (object_at(each, "metadata") for each in holders)), None):
        return f". There is only metadata: {shown(metadata, 120)}"
    return ""
