"""Finds the delegation that caused another. Where the evidence doesn't decide, it links nothing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Protocol

from a2atap.analysis.records import Call, Delegation
from a2atap.model.traffic import Client, Seat
from a2atap.model.urls import Origin
from a2atap.wire.tracing import TraceContext, trace_context

_MOST_AT_WORK = 5000
_MOST_COMPARED = 64


class Processes(Protocol):
    def serves(self, client: Client, server: Origin) -> bool: ...

    def are_one(self, one: Client, other: Client) -> bool: ...


@dataclass(frozen=True, slots=True)
class _Sent:
    """How a delegation's latest turn was sent."""

    context: TraceContext | None
    client: Client | None
    url: str


class Linker:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._at_work: defaultdict[str, dict[Delegation, _Sent]] = defaultdict(dict)
        self._by_trace: dict[str, dict[Delegation, _Sent]] = {}

    def turn(self, call: Call, delegation: Delegation, referenced: Sequence[Delegation]) -> None:
        exchange = call.exchange
        sent = _Sent(
            trace_context(exchange.request.headers, call.invocation.params), exchange.client, exchange.request.url
        )
        if delegation.turns == 1:
            self._link(delegation, sent, referenced)
        self.stopped(delegation)
        (at_work := self._at_work[delegation.peer])[delegation] = sent
        if sent.context:
            self._by_trace.setdefault(sent.context.trace, {})[delegation] = sent
        if len(at_work) > _MOST_AT_WORK:  # tasks that nobody waited for
            self.stopped(next(iter(at_work)))

    def stopped(self, delegation: Delegation) -> None:
        if (sent := self._at_work[delegation.peer].pop(delegation, None)) and sent.context:
            del self._by_trace[sent.context.trace][delegation]
            if not self._by_trace[sent.context.trace]:
                del self._by_trace[sent.context.trace]

    def _link(self, child: Delegation, sent: _Sent, referenced: Sequence[Delegation]) -> None:
        if seat := sent.client and sent.client.seat:
            self._link_seated(child, sent, seat, referenced)
        elif sent.context and (parent := self._by_context(sent, sent.context)):
            child.caused_by(parent, sent.context.carrier)
        elif parent := _only([each for each in referenced if each.ended_at is None] or referenced):
            child.caused_by(parent, "reference")
            # A caller that cites a finished task is most likely the one that asked for it.
            child.caller = parent.peer if parent.ended_at is None else parent.caller
        elif parent := self._by_process(sent):
            child.caused_by(parent, "process")

    def _link_seated(self, child: Delegation, sent: _Sent, seat: Seat, referenced: Sequence[Delegation]) -> None:
        """The caller is known, so the parent can only be one of the delegations that it is at work on."""
        at_work = {} if seat.is_step else self._at_work.get(seat.caller or "", {})
        trace = sent.context and sent.context.trace
        in_trace = [each for each, its in at_work.items() if its.context and its.context.trace == trace]
        if sent.context and (parent := _only(in_trace)):
            child.caused_by(parent, sent.context.carrier)
        elif parent := _only([each for each in referenced if each in at_work]):
            child.caused_by(parent, "reference")
        elif parent := _only(list(at_work)):
            child.caused_by(parent, "process")
        child.caller = seat.caller

    def _by_context(self, sent: _Sent, context: TraceContext) -> Delegation | None:
        in_trace = dict(islice(self._by_trace.get(context.trace, {}).items(), _MOST_COMPARED))
        spans = {each: its.context.span for each, its in in_trace.items() if its.context and its.context.span}
        if named := [each for each, span in spans.items() if span == context.parent_span]:
            return named[0]
        # One trace also holds an orchestrator's parallel calls. They are told by coming from the same process.
        served = [each for each, its in in_trace.items() if self._is_served_by(sent, its)]
        possible = served or [each for each, its in in_trace.items() if not self._has_same_sender(sent, its)]
        if passed_on := [each for each in possible if spans.get(each, "") == context.span]:
            return passed_on[0] if len(served) != 1 else served[0]
        is_chain = all(later.parent is earlier for earlier, later in pairwise(possible))
        return possible[-1] if possible and is_chain else None

    def _by_process(self, sent: _Sent) -> Delegation | None:
        sole = (next(iter(at_work.items())) for at_work in self._at_work.values() if len(at_work) == 1)
        return _only([delegation for delegation, its in sole if self._is_served_by(sent, its)])

    def _is_served_by(self, child: _Sent, parent: _Sent) -> bool:
        server = Origin.of(parent.url)
        return bool(child.client and server and self._processes.serves(child.client, server))

    def _has_same_sender(self, one: _Sent, other: _Sent) -> bool:
        return bool(one.client and other.client and self._processes.are_one(one.client, other.client))


def _only(delegations: Sequence[Delegation]) -> Delegation | None:
    return delegations[0] if len(set(delegations)) == 1 else None
