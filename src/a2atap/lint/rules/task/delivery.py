"""Rules for whether each stream of a task delivers the task's updates whole and in order."""

from a2atap.analysis.timeline import read_stamp
from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import ERROR, PEER, WARNING, LintRule, Problems, on_event
from a2atap.model.states import Phase, phase
from a2atap.protocol import operations as op
from a2atap.protocol.schema.validation import shown
from a2atap.util.values import string_at

OUT_OF_ORDER = LintRule(
    "stream/out-of-order",
    WARNING,
    PEER,
    ("3.5.2", ""),
    "A status update has an earlier timestamp than the one before it. A clock that was set back also triggers this.",
    "Send a task's events through one queue, and stamp each as it enters the queue.",
)
DIVERGED = LintRule(
    "stream/diverged",
    ERROR,
    PEER,
    ("3.5.2", ""),
    "Two streams followed one task to its end, and got different updates or a different order.",
    "Copy each event to every subscriber. Subscribers that read from one queue take events from each other.",
)


@on_event(*op.STREAMS)
def _updates(ctx: LintContext, received: EventContext) -> Problems:
    event, task, stream = received.event, received.task, ctx.stream
    if ctx.version != "1.0" or event.kind not in ("status", "artifact") or task is None or task.is_rewritten:
        return
    if stream.has_terminal_update or stream.task_id not in (None, event.task_id):
        return  # stream/late-event and stream/foreign-event report these
    if stamp := read_stamp(text := string_at(event.subject, "status", "timestamp")):
        if stream.last_update and stamp < stream.last_update[0]:
            yield OUT_OF_ORDER(f"A status of {shown(text)} came after one of {shown(stream.last_update[1])}")
        stream.last_update = stamp, text
    stream.recent_updates.append(hash((event.kind, event.state, event.text)))
    stream.has_terminal_update = phase(event.state) is Phase.TERMINAL
    if not stream.has_terminal_update or not ctx.has_real_timing:
        return
    # Only streams that were open together are compared: from the end, as far as the shorter one goes.
    other = task.closing_updates if ctx.exchange.at < task.closing_at else ()
    pairs = zip(reversed(other), reversed(stream.recent_updates), strict=False)
    if position := next((number for number, (theirs, ours) in enumerate(pairs, start=1) if theirs != ours), None):
        yield DIVERGED(f"Two streams of the task {shown(task.id)} differ in update {position}, counted from the end")
    task.closing_updates, task.closing_at = tuple(stream.recent_updates), received.frame.at
