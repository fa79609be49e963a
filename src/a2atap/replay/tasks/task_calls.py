"""Answers a poll, a cancel or a subscription: as it was recorded, or else from the model of the task."""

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


def answer(task: TaskPlayback, live: A2ARequest, speed: float) -> Response | Miss:
    if live.method == op.GET_TASK:
        return _poll(task, live, speed)
    return _cancel(task, live, speed) if live.method == op.CANCEL_TASK else _subscribe(task, live, speed)


def _poll(task: TaskPlayback, live: A2ARequest, speed: float) -> Response | Miss:
    poll = task.poll()
    if poll and task.moment and not task.moment.event:  # it failed
        return ResponseBuilder(poll, live, task.ids, speed).response()
    length = task_queries.whole_number(live.params, "historyLength")
    if task.moment and not task.canceled and (recorded := task.moment.polls_by_length.get(length)):
        return ResponseBuilder(recorded, live, task.ids, speed).response()
    return ReplyEncoder(live).reply(task_queries.as_asked(task.snapshot(), live.params))


def _cancel(task: TaskPlayback, live: A2ARequest, speed: float) -> Response | Miss:
    if not task.canceled and (recorded := next(filter(_is_cancel, task.next_triggers()), None)):
        task.begin_act_of(recorded)
        return ResponseBuilder(recorded, live, task.ids, speed, task).response()
    last = task.story.acts[task.act].trigger
    if last and _is_cancel(last) and (last.is_refused or not task.is_finished):  # refused, or still under way
        return ResponseBuilder(last, live, task.ids, speed, task).response()
    if task.is_finished:
        return ReplyEncoder(live).error(TASK_NOT_CANCELABLE, f"The task is {task.state} already.")
    task.cancel()
    return ReplyEncoder(live).reply(task.canceled)


def _is_cancel(take: RecordedCall) -> bool:
    return take.a2a_request.method == op.CANCEL_TASK


def _subscribe(task: TaskPlayback, live: A2ARequest, speed: float) -> Response | Miss:
    story = task.story
    recorded = [] if task.canceled else story.acts[task.act].subscriptions
    after_the_end = [take for take in recorded if _came_too_late(take, story)]
    # Without waits, a send's own stream is over at once. A subscription that ran beside it is still served.
    for take in after_the_end if task.was_polled_to_its_end else recorded:
        if take not in task.subscriptions_served:
            task.subscriptions_served.add(take)
            return ResponseBuilder(take, live, task.ids, speed, task).response()
    if not task.is_finished:
        return subscription(task, live, speed)
    if after_the_end:
        return ResponseBuilder(after_the_end[-1], live, task.ids, speed, task).response()
    return ReplyEncoder(live).error(UNSUPPORTED_OPERATION, f"The task is {task.state}, and has nothing more to stream.")


def _came_too_late(take: RecordedCall, story: RecordedTask) -> bool:
    is_finished = phase(story.state_at(take.exchange.at)) is Phase.TERMINAL
    return is_finished or take.error == UNSUPPORTED_OPERATION.name
