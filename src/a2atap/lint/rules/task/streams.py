"""Rules for streams: the first event, the order of events, SSE framing, buffering and the end."""

from a2atap.analysis.timeline import read_stamp
from a2atap.http.framing import says_event_stream
from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.registry import ERROR, NOTE, PEER, WARNING, LintRule, Problems, on_end, on_event
from a2atap.model.states import STATES, Phase, phase
from a2atap.model.traffic import EndReason, FrameKind
from a2atap.protocol import operations as op
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import elapsed, pluralize
from a2atap.util.values import get_in, string_at

FIRST_EVENT = LintRule(
    "stream/first-event",
    ERROR,
    PEER,
    ("3.1.2", "7.2.1"),
    "A stream opens with an update, before the task that it is about.",
    "Send the Task first.",
    NOTE,
)
FOLLOW_UP = LintRule(
    "stream/follow-up-opening",
    NOTE,
    PEER,
    ("3.1.2", ""),
    "The stream of a follow-up turn opens with an update, as it does from the official Python SDK.",
    "Send the stored Task first, for clients that follow the spec strictly.",
    is_routine=True,
)
EARLY_END = LintRule(
    "stream/early-end",
    ERROR,
    PEER,
    ("3.1.2", ""),
    "A stream ended or broke with no error while its task was still running.",
    "Send a terminal or interrupted status before the agent returns, also when it raises. For a break after a "
    "silence, raise the gateway's idle timeout or send keep-alive comments.",
    WARNING,
    loses_answer=True,
)
FOREIGN = LintRule(
    "stream/foreign-event",
    ERROR,
    PEER,
    ("3.1.2", "7.2.1"),
    "A stream has an event of another task.",
    "Give each event the ids of the stream's own task, and keep a queue for each task.",
)
LATE = LintRule(
    "stream/late-event",
    ERROR,
    PEER,
    ("3.1.2", "7.2.2"),
    "A stream goes on after a terminal state, or after a direct message. A closing snapshot of the Task is fine.",
    "Send artifacts before the final status, and then close.",
    WARNING,
)
STRAY_MESSAGE = LintRule(
    "stream/stray-message",
    ERROR,
    PEER,
    ("3.1.2", ""),
    "A task's stream has a bare Message in it.",
    "Put the message in a status update.",
)
LEFT_OPEN = LintRule(
    "stream/left-open",
    ERROR,
    PEER,
    ("3.1.2", "7.2.2"),
    "A stream was still open five seconds after the event that should have closed it.",
    "Close it at a terminal state, or after a direct message.",
    WARNING,
)
NOT_FINAL = LintRule(
    "stream/not-final",
    WARNING,
    PEER,
    ("", "7.2.2"),
    "A 0.3 stream's terminal status does not have `final: true`, for which clients may wait.",
    "Set `final: true` on the terminal status update.",
)
EARLY_FINAL = LintRule(
    "stream/early-final",
    WARNING,
    PEER,
    ("", "7.2.2"),
    "A 0.3 stream has `final: true` on a state in which the task is still running. Clients stop reading there.",
    "Set `final: true` only on the last status update, when the task has ended or needs input.",
    loses_answer=True,
)
STRAY_APPEND = LintRule(
    "stream/stray-append",
    WARNING,
    PEER,
    ("4.2.2", "7.2.3"),
    "A chunk appends to an artifact that was never begun, or that has had its last chunk. The SDKs drop it, or raise.",
    "Send the first chunk without append, and the same artifactId with each.",
)
CONTENT_TYPE = LintRule(
    "stream/content-type",
    ERROR,
    PEER,
    ("9.4.2", "7"),
    "A stream is not sent as text/event-stream.",
    "Set that content type, and write each event as a `data:` line and a blank one.",
)
UNTERMINATED = LintRule(
    "stream/unterminated-event",
    ERROR,
    PEER,
    ("9.4.2", "3.3.1"),
    "A stream's last event lacks the blank line that ends it, so clients discard it.",
    "End each event with two line breaks.",
    loses_answer=True,
)
BUFFERED = LintRule(
    "stream/buffered",
    WARNING,
    PEER,
    ("3.1.2", ""),
    "A stream's events came all at once, after a wait or with timestamps far apart.",
    "Turn off buffering and compression for this route in each proxy; nginx obeys `X-Accel-Buffering: no`. "
    "Check that the agent does not block its event loop.",
)
LONG_LINE = LintRule(
    "stream/long-line",
    WARNING,
    PEER,
    ("", ""),
    "A stream has a line of over 64 KiB, the default limit of Go's bufio.Scanner and of other line readers.",
    "Send a large artifact in chunks, or by URL.",
)

_LONGEST_LINE = 64 * 2**10
_CLOSING_SECONDS = 5
_BURST_SHARE = 0.05
_WAIT_SECONDS = 1
_LONGEST_BUFFERED_SECONDS = 600  # a longer gap between timestamps suggests that the clock was moved


@on_event(*op.STREAMS)
def _order(ctx: LintContext, received: EventContext) -> Problems:
    event, stream = received.event, ctx.stream
    if event.subject is None or ctx.version == "0.1":
        return
    if not stream.first_at:
        yield from _first_event(ctx, received)
    elif event.task_id and stream.task_id not in (None, event.task_id):
        yield FOREIGN(f"The stream is for the task {shown(stream.task_id)}, and has an event of {shown(event.task_id)}")
        if received.task:
            received.task.is_accounted_for = True
        return
    elif stream.closed_by and not (event.kind == "task" and event.state == stream.state):
        yield LATE(f"After {stream.closed_by}, the stream has an event of the kind {event.kind}")
    elif stream.is_final and event.kind != "task":
        yield LATE(f"After `final: true`, the stream has an event of the kind {event.kind}")
    elif event.kind == "message" and ctx.version == "1.0":
        yield STRAY_MESSAGE(f"The stream of the task {shown(stream.task_id)} has the message {shown(event.text)}")
    stream.has_seen_all_artifacts |= event.kind == "task"
    if event.kind == "artifact" and received.task and event.subject.get("append") is True:
        artifact_id = string_at(event.subject, "artifact", "artifactId") or ""
        if artifact_id in stream.closed_artifacts and ctx.method in op.SENDS and not received.task.is_rewritten:
            yield STRAY_APPEND(f"A chunk appends to {shown(artifact_id)} after its last chunk", "closed")
        elif artifact_id not in received.task.artifacts and stream.has_seen_all_artifacts:
            yield STRAY_APPEND(
                f"A chunk appends to {shown(artifact_id)}, and the task has {shown([*received.task.artifacts][:5])}"
            )
    is_terminal = phase(event.state) is Phase.TERMINAL
    if (
        is_terminal
        and event.kind == "status"
        and ctx.a2a_request.dialect == ("jsonrpc", "0.3")
        and get_in(received.result, "final") is False
    ):
        yield NOT_FINAL(f"The status {event.state} has final: false")
    elif ctx.version == "0.3" and event.state in ("submitted", "working") and _says_final(received):
        yield EARLY_FINAL(f"The status {event.state} has final: true, so the client stops reading before the answer")
    _update_stream(ctx, received, is_terminal=is_terminal)


def _says_final(received: EventContext) -> bool:
    return (get_in(received.result, "final") or get_in(received.result, "statusUpdate", "final")) is True


def _first_event(ctx: LintContext, received: EventContext) -> Problems:
    kind = received.event.kind
    saw_creation = ctx.method in op.SENDS and ctx.task is not None and ctx.task.first_message_id is not None
    ctx.stream.has_seen_all_artifacts = ctx.is_new_task or saw_creation
    if received.task:
        ctx.stream.closed_artifacts = {key for key, is_closed in received.task.artifacts.items() if is_closed}
    if kind == "task" or (kind == "message" and ctx.method != op.SUBSCRIBE):
        return
    if ctx.is_new_task or (ctx.method == op.SUBSCRIBE and ctx.version == "1.0"):
        yield FIRST_EVENT(f"The stream of {ctx.method} opens with an event of the kind {kind}", ctx.method)
    elif ctx.version == "1.0":
        yield FOLLOW_UP(f"The stream opens with an event of the kind {kind}")


def _update_stream(ctx: LintContext, received: EventContext, *, is_terminal: bool) -> None:
    event, stream, at = received.event, ctx.stream, received.frame.at
    if not stream.closed_by and (is_terminal or (event.kind == "message" and not stream.first_at)):
        stream.closed_by = f"the state {event.state}" if is_terminal else "a direct message"
        stream.closed_at = at
    elif not stream.closed_by and ctx.version == "0.3" and get_in(received.result, "final") is True:
        stream.is_final = True
    # The snapshot that opens a follow-up stream has an earlier turn's timestamp, so ignore it.
    is_fresh = event.kind == "status" or ctx.is_new_task
    if is_fresh and (stamp := read_stamp(string_at(event.subject, "status", "timestamp"))):
        stream.timestamps[1:] = [stamp]
    if not stream.first_at and event.kind == "task" and ctx.method in op.SENDS and not ctx.is_new_task:
        stream.shows_previous_turn = phase(event.state) is Phase.INTERRUPTED
    elif event.state:
        stream.shows_previous_turn = False
    if event.kind == "artifact":
        artifact_id = string_at(event.subject, "artifact", "artifactId") or ""
        if event.subject.get("lastChunk") is True:
            stream.closed_artifacts.add(artifact_id)
        else:
            stream.closed_artifacts.discard(artifact_id)
    stream.task_id = stream.task_id or event.task_id
    stream.state = event.state or stream.state
    stream.first_at = stream.first_at or at
    stream.last_at = at


@on_event(*op.STREAMS)
def _framing(ctx: LintContext, received: EventContext) -> Problems:
    data = received.frame.data
    if ctx.binding != "grpc" and ctx.is_served_by(received) and ctx.reply:
        if not says_event_stream(ctx.reply.headers):
            yield CONTENT_TYPE(
                f"The reply to {ctx.method} has the content type {shown(ctx.reply_header('content-type'))}"
            )
        elif received.frame.form is FrameKind.BODY:
            yield CONTENT_TYPE(f"The reply to {ctx.method} says that it is an event stream, and is bare JSON")
    if (
        received.frame.form is FrameKind.SSE
        and len(data) > _LONGEST_LINE
        and (longest := max(map(len, data.splitlines()))) > _LONGEST_LINE
    ):
        yield LONG_LINE(f"An event has a line of {longest:,} bytes")


@on_end(*op.STREAMS)
def _ending(ctx: LintContext) -> Problems:
    stream, exchange = ctx.stream, ctx.exchange
    if not 200 <= ctx.status < 300:
        return
    if stream.is_incomplete and exchange.ended is EndReason.OK:
        yield UNTERMINATED(f"The stream ended in the middle of its event number {ctx.events + 1}")
    if stream.closed_by:
        if (lingered := (exchange.ended_at or 0) - stream.closed_at) > _CLOSING_SECONDS and ctx.has_real_timing:
            yield LEFT_OPEN(f"The stream was still open {elapsed(lingered)} after {stream.closed_by}")
    elif _was_cut_short(ctx):
        if task := ctx.peer.tasks.get(stream.task_id or ""):
            task.is_accounted_for = True
        if exchange.ended is EndReason.OK:
            how = "ended"
        else:
            how = f"broke after {elapsed((exchange.ended_at or 0) - stream.last_at)} of silence,"
        message = f"The stream {how} with {pluralize(ctx.events, 'event')}"
        if stream.state and not stream.shows_previous_turn:
            message += f", and its task {stream.state}"
        yield EARLY_END(message)
    waited = stream.first_at - exchange.at
    spread = stream.timestamps[-1] - stream.timestamps[0] if stream.timestamps else 0
    is_a_burst = stream.last_at - stream.first_at < _BURST_SHARE * max(waited, _WAIT_SECONDS)
    if ctx.events >= 3 and stream.first_at and is_a_burst and ctx.has_real_timing:
        if _WAIT_SECONDS <= spread < _LONGEST_BUFFERED_SECONDS:
            yield BUFFERED(f"{ctx.events} events came at once, and their timestamps span {elapsed(spread)}")
        elif waited >= _WAIT_SECONDS:
            yield BUFFERED(f"{ctx.events} events came at once, after {elapsed(waited)} with none")


def _was_cut_short(ctx: LintContext) -> bool:
    ended, stream = ctx.exchange.ended, ctx.stream
    if ctx.error or (ctx.events and not stream.first_at) or stream.state not in (None, *STATES):
        return False  # other rules report the error, the unreadable event or the unknown state
    has_ended = ended is EndReason.OK or (ended is EndReason.PEER_CLOSED and ctx.events > 0)
    is_in_mid_turn = stream.shows_previous_turn and (ctx.events > 1 or ended is EndReason.PEER_CLOSED)
    return has_ended and (phase(stream.state) is Phase.ACTIVE or is_in_mid_turn)
