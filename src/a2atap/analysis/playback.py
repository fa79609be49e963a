"""Analyses finished exchanges as if they were happening."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

from a2atap.analysis.records import Call, Changes
from a2atap.analysis.tracker import Tracker
from a2atap.model.traffic import Exchange
from a2atap.wire import operations as op
from a2atap.wire.endpoints import Endpoints
from a2atap.wire.replies import sent_result
from a2atap.wire.requests import decode_request


def analyse(exchanges: Sequence[Exchange]) -> Changes:
    tracker = Tracker(recall=lambda peer, task_id: None)
    endpoints: defaultdict[str, Endpoints] = defaultdict(Endpoints)
    calls: dict[int, Call] = {}
    steps = sorted(
        (at, index, step) for index, exchange in enumerate(exchanges) for step, at in enumerate(_times(exchange))
    )
    for _, index, step in steps:
        exchange = exchanges[index]
        frames, known = exchange.reply.frames if exchange.reply else [], endpoints[exchange.peer]
        if step == 0:
            calls[index] = tracker.begin(exchange, decode_request(exchange.request, known.tenants))
            _restore_link(calls[index], calls)
            if not exchange.request.is_push:
                known.judge(exchange.request, calls[index].invocation)
        elif step <= len(frames):
            tracker.frame(calls[index], frames[step - 1])
            if calls[index].invocation.method in op.CARDS:
                known.learn_card(sent_result(calls[index].invocation, frames[step - 1]))
        else:
            tracker.end(calls[index])
    return tracker.changes


def _times(exchange: Exchange) -> Iterator[float]:
    """Of its beginning, its frames and its end. They keep that order even if a clock was set back."""
    arrivals = [frame.at for frame in exchange.reply.frames] if exchange.reply else []
    return accumulate([exchange.at, *arrivals, exchange.ended_at or exchange.at], max)


def _restore_link(call: Call, calls: dict[int, Call]) -> None:
    cause, child = call.exchange.cause, call.delegation
    if cause and child and (origin := calls.get(cause.call - 1)) and origin.delegation not in (None, child):
        child.parent, child.link, child.caller = origin.delegation, cause.link, cause.caller
