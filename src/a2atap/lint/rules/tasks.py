"""A task over its life: its ids, its states, and whether anyone saw it through."""

import json
import re
from collections.abc import Iterator
from zlib import crc32

from a2atap.analysis.records import Transition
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
from a2atap.lint.rules.refusals import NOT_REFUSED, WRONG_ERROR
from a2atap.lint.state import EventContext, LintContext, RunLintState
from a2atap.model.findings import Finding
from a2atap.model.states import STATES, Phase, phase
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.routing.webhooks import webhook_in
from a2atap.protocol.schema.validation import shown
from a2atap.util.base64 import from_base64
from a2atap.util.text import elapsed, one_line
from a2atap.util.values import Json, get_in, list_at, string_at

ID_CHANGED = LintRule(
    "task/id-changed",
    ERROR,
    PEER,
    ("3.4.2", "6.1"),
    "A call about one task was answered with another.",
    "Go on with the task that the request names, and make a new one only when it names none.",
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
    "A reply has another contextId than its task or its request.",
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
    "A message names a task, and another contextId than that task's.",
    "Send the task's own contextId, or leave it out.",
    WARNING,
)
AFTER_END = LintRule(
    "task/changed-after-end",
    ERROR,
    PEER,
    ("3.1.1", "6.1"),
    "A task changed its state or its artifacts after it had ended.",
    "Treat completed, failed, canceled and rejected as final. Further work is a new task in the same context.",
)
BACKWARDS = LintRule(
    "task/illegal-transition",
    WARNING,
    PEER,
    ("4.1.3", "6.3"),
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
UNFINISHED = LintRule(
    "task/unfinished",
    WARNING,
    CLIENT,
    ("3.2.2", "7.3"),
    "The run ended without anyone having seen a task stop.",
    "Poll or subscribe until it stops, or cancel it.",
)
RETURNED_EARLY = LintRule(
    "task/returned-early",
    ERROR,
    PEER,
    ("3.2.2", "7.1.1"),
    "A send that was to wait came back while its task was still at work.",
    "Unless the client asks otherwise, answer only once the task has ended or needs input. Check that the agent "
    "sets a final state before it returns.",
    WARNING,
)
WAITED = LintRule(
    "task/waited",
    WARNING,
    PEER,
    ("3.2.2", "7.1.1"),
    "A send that was to return at once took over a second, and came back with its task stopped.",
    "Answer as soon as the task is made, and work on in the background.",
)
NO_ARTIFACT = LintRule(
    "task/no-artifact",
    WARNING,
    PEER,
    ("3.7", "6.7"),
    "A task completed with its words in status messages and no artifact. Many clients then show nothing.",
    "Send the result as an artifact. Status messages are for progress, and may be lost.",
)
NO_QUESTION = LintRule(
    "task/no-question",
    WARNING,
    PEER,
    ("7.6.1", "4.5"),
    "A task needs authorization, and has no status message that says which.",
    "Explain it in the status message.",
)

_AT_ONCE_SECONDS = 1
_ABOUT_TASKS = (*op.SENDS, op.GET_TASK, op.CANCEL_TASK, op.SUBSCRIBE)


@on_request(*op.SENDS)
def _message(watch: LintContext) -> Problems:
    context_id, task = string_at(watch.params, "message", "contextId"), watch.task
    message_id = string_at(watch.params, "message", "messageId")
    if task and not watch.ended_as:
        task.last_message = message_id
    elif task and not (message_id and message_id == task.last_message):  # a retry may be answered as before
        yield SENT_AFTER_END(f"A message was sent to the task {shown(task.id)}, which is {watch.ended_as}")
        right = ("UnsupportedOperation", "TaskNotFound") if watch.version == "1.0" else ()
        watch.owes(f"the task is {watch.ended_as}", *right, if_served=NOT_REFUSED, if_other=WRONG_ERROR)
    if task and not task.is_rewritten and context_id and task.context_id not in (None, context_id):
        why = f"the message has the contextId {shown(context_id)}, and its task {shown(task.context_id)}"
        yield WRONG_CONTEXT(why[0].upper() + why[1:])
        watch.owes(why, if_served=NOT_REFUSED, if_other=None)
    if watch.is_new_task and watch.peer.waiting and watch.version != "0.1":
        asking = next(
            (each for each in reversed(watch.peer.waiting.values()) if context_id in (None, each.context_id)), None
        )
        if asking and message_id and message_id == asking.first_message:
            return
        if asking and context_id and not asking.is_rewritten:
            del watch.peer.waiting[asking.id]
            asking.is_accounted_for = True
            yield LEFT_BEHIND(
                f"The task {shown(asking.id)} needs input, and a message in its context came with no taskId"
            )
        elif asking:  # it may be about something else, so this counts only if the task is never answered
            asking.was_passed_over = True


@on_request(op.CANCEL_TASK, op.SUBSCRIBE)
def _too_late(watch: LintContext) -> Problems:
    why = f"the task is {watch.ended_as}"
    if watch.method == op.CANCEL_TASK and watch.ended_as not in (None, "canceled"):
        watch.owes(why, "TaskNotCancelable", "TaskNotFound", if_served=NOT_REFUSED, if_other=WRONG_ERROR)
    elif watch.method == op.SUBSCRIBE and watch.ended_as and watch.version == "1.0":
        watch.owes(why, "UnsupportedOperation", "TaskNotFound", if_served=NOT_REFUSED, if_other=WRONG_ERROR)
    yield from ()


@on_event(*_ABOUT_TASKS, op.PUSH)
def _ids(watch: LintContext, heard: EventContext) -> Problems:
    event, task, named = heard.event, heard.task, watch.a2a_request.task_id
    if event.subject is None or watch.version == "0.1" or (task and task.is_rewritten):
        return
    if not watch.events and named and event.task_id not in (None, named):
        yield ID_CHANGED(f"{watch.method} names the task {shown(named)}, and got {shown(event.task_id)}")
        return
    if task and (inner := string_at(event.subject, "status", "message", "taskId")) not in (None, event.task_id):
        yield ID_CHANGED(f"The status message of the task {shown(task.id)} has the taskId {shown(inner)}", "message")
    if not watch.events and task and watch.is_new_task and task.first_message and task.id not in watch.peer.waiting:
        is_retry = task.first_message == string_at(watch.params, "message", "messageId")
        if not is_retry and not watch.exchange.replayed:
            task.context_id, task.outcome, task.has_ended = None, None, False
            yield ID_REUSED(f"A new message was given the task {shown(task.id)} again")
    expected = (task and task.context_id) or string_at(watch.params, "message", "contextId")
    if expected and event.context_id not in (None, expected):
        yield CONTEXT_CHANGED(
            f"The contextId was {shown(expected)}, and the reply to {watch.method} has {shown(event.context_id)}"
        )
    elif expected and event.context_id is None and event.kind in ("task", "message") and watch.version == "1.0":
        yield CONTEXT_LOST(f"The {event.kind} came without its contextId, {shown(expected)}")


@on_transition()
def _transition(watch: LintContext, transition: Transition) -> Problems:
    before, after, task_id = transition.before, transition.after, shown(transition.task.task_id)
    if phase(before) is Phase.TERMINAL and not (watch.is_new_task and not watch.events):
        yield AFTER_END(f"The task {task_id} was {before}, and then {one_line(after)}")
    elif (before, after) == ("working", "submitted"):
        yield BACKWARDS(f"The task {task_id} was working, and then submitted")


@on_event(*_ABOUT_TASKS)
def _outcome(watch: LintContext, heard: EventContext) -> Problems:
    event, task = heard.event, heard.task
    if task is None or task.is_rewritten:
        return
    if heard.is_stale:  # by its timestamp, but no other call overtook this one
        if watch.method == op.GET_TASK and watch.ended_as and task is watch.task and watch.is_as_it_happened:
            yield AFTER_END(f"The task {shown(task.id)} was {watch.ended_as}, and then {one_line(event.state or '')}")
        return
    task.is_accounted_for |= watch.method in op.SENDS and webhook_in(watch.a2a_request) is not None
    state = event.state
    _digest(watch, event)
    if state == "auth-required" and not event.agent_message:
        yield NO_QUESTION(f"The task {shown(task.id)} is auth-required, with no message")
    if event.kind == "artifact" and watch.ended_as:
        yield AFTER_END(f"The task {shown(task.id)} was {watch.ended_as}, and then got an artifact", "artifacts")
    if phase(state) is not Phase.TERMINAL:
        return
    artifacts, is_news = list_at(event.subject, "artifacts"), not task.has_ended
    outcome = watch.stream.contents if watch.method != op.CANCEL_TASK or artifacts else None
    if watch.ended_as and artifacts and task.outcome not in (None, outcome):
        yield AFTER_END(f"The task {shown(task.id)} was {watch.ended_as}, and now has {shown(artifacts)}", "artifacts")
    if is_news or (watch.ended_as and artifacts):
        task.has_ended, task.outcome = True, outcome and dict(outcome)
    has_seen_all = event.kind == "task" or watch.stream.knows_artifacts
    has_spoken = task.has_spoken or event.agent_message
    if is_news and state == "completed" and has_seen_all and has_spoken and not (artifacts or task.artifacts):
        said = f": {shown(event.text)}" if event.text else ""
        yield NO_ARTIFACT(f"The task {shown(task.id)} completed with no artifact, and only status messages{said}")


def _digest(watch: LintContext, event: Event) -> None:
    """Follows the artifacts as one call tells of them, if it tells of them from their beginning."""
    stream = watch.stream
    if event.kind == "task" or (watch.is_new_task and not watch.events):
        stream.contents = {}
    if stream.contents is None:
        return
    is_chunk = event.kind == "artifact"
    for artifact in [event.subject.get("artifact")] if is_chunk else list_at(event.subject, "artifacts"):
        key = string_at(artifact, "artifactId") or ""
        digest = 0 if is_chunk and event.subject.get("append") is not True else stream.contents.get(key, 0)
        for part in list_at(artifact, "parts"):
            content = string_at(part, "text") or string_at(part, "url") or _canonical(get_in(part, "data"))
            raw = string_at(part, "raw")
            digest = crc32((raw and from_base64(raw)) or content.encode("utf-8", "surrogatepass"), digest)
        stream.contents[key] = digest


def _canonical(data: Json) -> str:
    """Protobuf reorders keys, and writes 3 as 3.0."""
    return "" if data is None else re.sub(r"\.0\b", "", json.dumps(data, sort_keys=True))


@on_event(op.SEND)
def _waiting(watch: LintContext, heard: EventContext) -> Problems:
    state, task = heard.event.state, heard.task
    if task is None or state not in STATES or watch.version == "0.1":
        return
    took = heard.frame.at - watch.exchange.at
    if get_in(watch.params, "configuration", "returnImmediately") is True:
        if phase(state) is not Phase.ACTIVE and took > _AT_ONCE_SECONDS and watch.is_as_it_happened:
            yield WAITED(f"The send was to return at once, and came back {state} after {elapsed(took)}")
    elif phase(state) is Phase.ACTIVE and (watch.version == "1.0" or _says_blocking(watch)):
        yield RETURNED_EARLY(f"The send was to wait, and came back with the task {shown(task.id)} {state}")


def _says_blocking(watch: LintContext) -> bool:
    """0.3 has no default, and its SDKs disagree."""
    params = get_in(watch.document, "params") if watch.binding == "jsonrpc" else watch.document
    return get_in(params, "configuration", "blocking") is True


@on_finish()
def _loose_ends(run: RunLintState) -> Iterator[Finding]:
    for task in (task for peer in run.peers.values() for task in peer.tasks.values()):
        if task.is_rewritten or task.is_accounted_for:
            continue
        if task.state == "input-required" and task.was_passed_over:
            problem = LEFT_BEHIND(f"The task {shown(task.id)} needs input, and a later message came with no taskId")
        elif task.state in ("submitted", "working"):
            problem = UNFINISHED(f"The task {shown(task.id)} was last seen {task.state}")
        else:
            continue
        yield problem.finding(task.peer, task.version, call=task.call, at=task.at)
