"""Analyses finished exchanges, by feeding them to a `Tracker` in the order in which things happened."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import heappop, heappush
from itertools import accumulate

from a2atap.analysis.captured import CapturedTracker
from a2atap.analysis.records import Call, CapturedCall, Changes, Linked
from a2atap.analysis.tracker import Tracker
from a2atap.model.traffic import GATEWAY_LINK, NO_PARENT, SERVER_LINK, Exchange, ParentLink
from a2atap.protocol import operations as op
from a2atap.protocol.decode.replies import sent_result
from a2atap.protocol.decode.requests import decode_request
from a2atap.protocol.routing.classifier import Endpoints

type _Step = tuple[float, int, int, Exchange]
"""A time, the exchange's number, the step's index (0 for the start, then each frame, then the end), the exchange."""


def analyse(exchanges: Sequence[Exchange], captured: Sequence[Exchange] = ()) -> Changes:
    tracker = Tracker(recall=lambda peer, task_id: None)
    calls: dict[int, Call] = {}
    for number, call in play(tracker, _by_start(exchanges)):
        calls[number] = call
        if call.delegation:
            _restore_link(call.delegation, call.exchange.cause, calls)
    for captured_call in _play_captured(tracker.changes, _by_start(captured)):
        _restore_link(captured_call, captured_call.exchange.cause, calls)
    return tracker.changes


def _by_start(exchanges: Sequence[Exchange]) -> list[tuple[int, Exchange]]:
    return sorted(enumerate(exchanges, start=1), key=lambda pair: pair[1].at)


def play(tracker: Tracker, numbered: Iterable[tuple[int, Exchange]]) -> Iterator[tuple[int, Call]]:
    """Feeds exchanges, sorted by start time, to the tracker. Yields each call with its number as it begins."""
    endpoints: defaultdict[str, Endpoints] = defaultdict(Endpoints)
    calls: dict[int, Call] = {}
    for _, number, step, exchange in _in_order(numbered):
        frames, known = exchange.reply.frames if exchange.reply else [], endpoints[exchange.peer]
        if step == 0:
            calls[number] = tracker.begin(exchange, decode_request(exchange.request, known.tenants))
            if not exchange.request.is_push:
                known.judge(exchange.request, calls[number].a2a_request)
            yield number, calls[number]
        elif step <= len(frames):
            tracker.frame(calls[number], frames[step - 1])
            if calls[number].a2a_request.method in op.CARDS:
                known.learn_card(sent_result(calls[number].a2a_request, frames[step - 1]))
        else:
            tracker.end(calls.pop(number))


def _play_captured(changes: Changes, numbered: Iterable[tuple[int, Exchange]]) -> Iterator[CapturedCall]:
    tracker = CapturedTracker()
    calls: dict[int, CapturedCall] = {}
    at = 0.0
    for at, number, step, exchange in _in_order(numbered):  # noqa: B007 (the last time is used below)
        frames = exchange.reply.frames if exchange.reply else []
        if step == 0:
            calls[number] = tracker.begin(changes, exchange)
            yield calls[number]
        elif step <= len(frames):
            tracker.frame(changes, calls[number], frames[step - 1])
        else:
            tracker.end(changes, calls.pop(number))
    tracker.finish(changes, at)


def _in_order(numbered: Iterable[tuple[int, Exchange]]) -> Iterator[_Step]:
    """Merges the steps of the exchanges by time, holding only overlapping exchanges in memory."""
    pending: list[_Step] = []
    for number, exchange in numbered:
        while pending and pending[0][:2] < (exchange.at, number):
            yield heappop(pending)
        for step, at in enumerate(_times(exchange)):
            heappush(pending, (at, number, step, exchange))
    while pending:
        yield heappop(pending)


def _times(exchange: Exchange) -> Iterator[float]:
    """Returns the times of an exchange's start, frames and end. They never decrease, even if a clock was set back."""
    frame_times = [frame.at for frame in exchange.reply.frames] if exchange.reply else []
    return accumulate([exchange.at, *frame_times, exchange.ended_at or exchange.at], max)


def _restore_link(child: Linked, cause: ParentLink | None, calls: dict[int, Call]) -> None:
    """Sets a parent and a caller from the `ParentLink` that a cassette kept."""
    if cause is None:
        return
    if cause.call == NO_PARENT:
        child.caller = cause.caller
        child.link = cause.link if cause.link in (SERVER_LINK, GATEWAY_LINK) else child.link
    elif (origin := calls.get(cause.call)) and origin.delegation not in (None, child):
        child.parent, child.link, child.caller = origin.delegation, cause.link, cause.caller
