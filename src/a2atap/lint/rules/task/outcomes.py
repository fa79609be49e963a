"""Rules for how a task stops: what it has to show, and whether that stays as it was."""

import json
import re
from zlib import crc32

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import (
    ERROR,
    PEER,
    WARNING,
    LintRule,
    Problems,
    on_event,
)
from a2atap.lint.rules.task.turns import TASK_METHODS
from a2atap.model.states import Phase, phase
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import Event
from a2atap.protocol.routing.webhooks import webhook_in
from a2atap.protocol.schema.validation import shown
from a2atap.util.base64 import from_base64
from a2atap.util.text import one_line
from a2atap.util.values import Json, get_in, list_at, string_at

AFTER_END = LintRule(
    "task/changed-after-end",
    ERROR,
    PEER,
    ("3.1.1", "6.1"),
    "A task changed its state or its artifacts after it had ended.",
    "Treat completed, failed, canceled and rejected as final. Further work is a new task in the same context.",
)
NO_QUESTION = LintRule(
    "task/no-question",
    WARNING,
    PEER,
    ("7.6.1", "4.5"),
    "A task needs authorization, and has no status message that explains what is needed. "
    "The spec requires one, unless the two sides have agreed on the details elsewhere.",
    "Explain it in the status message.",
)


@on_event(*TASK_METHODS)
def _task_result(ctx: LintContext, received: EventContext) -> Problems:
    event, task = received.event, received.task
    if task is None or task.is_rewritten:
        return
    if received.is_stale:  # the timestamp is old, but a poll that began after the task ended can't have lost a race
        if ctx.method == op.GET_TASK and ctx.ended_as and task is ctx.task and ctx.has_real_timing:
            yield AFTER_END(
                f"The task {shown(task.id)} was {ctx.ended_as}, and then {one_line(event.state or '')}: "
                "a poll that began afterwards shows an earlier, stale state"
            )
        return
    task.is_accounted_for |= ctx.method in op.SENDS and webhook_in(ctx.a2a_request) is not None
    state = event.state
    _update_checksums(ctx, event)
    if state == "auth-required" and not event.agent_message:
        yield NO_QUESTION(f"The task {shown(task.id)} is auth-required, with no message")
    if event.kind == "artifact" and ctx.ended_as:
        yield AFTER_END(f"The task {shown(task.id)} was {ctx.ended_as}, and then got an artifact", "artifacts")
    if phase(state) is not Phase.TERMINAL:
        return
    artifacts, has_just_ended = list_at(event.subject, "artifacts"), not task.has_ended
    outcome = ctx.stream.contents if ctx.method != op.CANCEL_TASK or artifacts else None
    if ctx.ended_as and artifacts and task.outcome not in (None, outcome):
        yield AFTER_END(f"The task {shown(task.id)} was {ctx.ended_as}, and now has {shown(artifacts)}", "artifacts")
    if has_just_ended or (ctx.ended_as and artifacts):
        task.has_ended, task.outcome = True, outcome and dict(outcome)


def _update_checksums(ctx: LintContext, event: Event) -> None:
    """Updates the checksums of a call's artifacts, provided that the call has shown them from their beginning."""
    stream = ctx.stream
    if event.kind == "task" or (ctx.is_new_task and not ctx.events):
        stream.contents = {}
    if stream.contents is None:
        return
    is_chunk = event.kind == "artifact"
    for artifact in [event.subject.get("artifact")] if is_chunk else list_at(event.subject, "artifacts"):
        key = string_at(artifact, "artifactId") or ""
        checksum = 0 if is_chunk and event.subject.get("append") is not True else stream.contents.get(key, 0)
        for part in list_at(artifact, "parts"):
            content = string_at(part, "text") or string_at(part, "url") or _canonical(get_in(part, "data"))
            raw = string_at(part, "raw")
            checksum = crc32((raw and from_base64(raw)) or content.encode("utf-8", "surrogatepass"), checksum)
        stream.contents[key] = checksum


def _canonical(data: Json) -> str:
    """Serialises a data part for comparison, allowing for protobuf, which reorders keys and writes 3 as 3.0."""
    return "" if data is None else re.sub(r"\.0\b", "", json.dumps(data, sort_keys=True))
