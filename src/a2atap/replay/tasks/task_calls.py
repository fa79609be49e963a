"""Answers a poll, a cancel or a subscription with a recorded reply if one fits, or else from the playback."""

from a2atap.analysis import task_queries
from a2atap.model.response_stream import Response
from a2atap.model.states import Phase, phase
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import A2ARequest
from a2atap.protocol.encode.replies import ReplyEncoder
from a2atap.protocol.errors import TASK_NOT_CANCELABLE, UNSUPPORTED_OPERATION
from a2atap.replay.matching.misses import Miss
from a2atap.replay.response import ResponseBuilder, subscription
from a2atap.replay.tasks.playback import TaskPlayback
from a2atap.replay.tasks.recorded_tasks import RecordedCall, RecordedTask

METHODS = (op.GET_TASK, op.CANCEL_TASK, op.SUBSCRIBE)


def answer(playback: TaskPlayback, live: A2ARequest, speed: float) -> Response | Miss:
    if live.method == op.GET_TASK:
        return _poll(playback, live, speed)
    return _cancel(playback, live, speed) if live.method == op.CANCEL_TASK else _subscribe(playback, live, speed)


def _poll(playback: TaskPlayback, live: A2ARequest, speed: float) -> Response | Miss:
    poll = playback.poll()
    update = playback.last_update
    if poll and update and not update.event:  # a poll that failed in the recording
        return ResponseBuilder(poll, live, playback.ids, speed).response()
    length = task_queries.whole_number(live.params, "historyLength")
    if update and not playback.canceled and (recorded := update.polls_by_length.get(length)):
        return ResponseBuilder(recorded, live, playback.ids, speed).response()
    return ReplyEncoder(live).reply(task_queries.as_asked(playback.snapshot(), live.params))


def _cancel(playback: TaskPlayback, live: A2ARequest, speed: float) -> Response | Miss:
    if not playback.canceled and (recorded := next(filter(_is_cancel, playback.next_triggers()), None)):
        playback.begin_turn_of(recorded)
        return ResponseBuilder(recorded, live, playback.ids, speed, playback).response()
    last = playback.recorded.turns[playback.turn].trigger
    if last and _is_cancel(last) and (last.is_refused or not playback.is_finished):  # refused, or still under way
        return ResponseBuilder(last, live, playback.ids, speed, playback).response()
    if playback.is_finished:
        return ReplyEncoder(live).error(TASK_NOT_CANCELABLE, f"The task is {playback.state} already.")
    playback.cancel()
    return ReplyEncoder(live).reply(playback.canceled)


def _is_cancel(call: RecordedCall) -> bool:
    return call.a2a_request.method == op.CANCEL_TASK


def _subscribe(playback: TaskPlayback, live: A2ARequest, speed: float) -> Response | Miss:
    task = playback.recorded
    recorded = [] if playback.canceled else task.turns[playback.turn].subscriptions
    after_the_end = [call for call in recorded if _came_too_late(call, task)]
    # At speed 0 a send's stream ends at once. A subscription that was recorded alongside it is still served.
    for call in after_the_end if playback.was_polled_to_its_end else recorded:
        if call not in playback.subscriptions_served:
            playback.subscriptions_served.add(call)
            return ResponseBuilder(call, live, playback.ids, speed, playback).response()
    if not playback.is_finished:
        return subscription(playback, live, speed)
    if after_the_end:
        return ResponseBuilder(after_the_end[-1], live, playback.ids, speed, playback).response()
    message = f"The task is {playback.state}, and has nothing more to stream."
    return ReplyEncoder(live).error(UNSUPPORTED_OPERATION, message)


def _came_too_late(call: RecordedCall, task: RecordedTask) -> bool:
    is_finished = phase(task.state_at(call.exchange.at)) is Phase.TERMINAL
    return is_finished or call.error == UNSUPPORTED_OPERATION.name
