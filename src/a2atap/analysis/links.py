"""Finds the caller and the parent of each delegation and captured call. Without evidence, they stay unknown."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Protocol

from a2atap.analysis.records import Call, CapturedCall, Delegation, Linked
from a2atap.http.trace_context import TraceContext, trace_context
from a2atap.model.traffic import GATEWAY_LINK, NO_PEER, SERVER_LINK, CallerIdentity, CallKind, ClientConnection, Peer
from a2atap.protocol.models.registry import decode_model_request
from a2atap.util.urls import Origin

_MAX_ACTIVE = 5000
_MAX_COMPARED = 64


class ProcessLookup(Protocol):
    def distance(self, client: ClientConnection, server: Origin) -> int | None: ...

    def started_the_tap(self, server: Origin) -> bool: ...

    def pid_of(self, client: ClientConnection) -> int | None: ...

    def is_same_process(self, one: ClientConnection, other: ClientConnection) -> bool: ...


@dataclass(frozen=True, slots=True)
class _Sent:
    """How a delegation's latest turn was sent."""

    context: TraceContext | None
    client: ClientConnection | None
    url: str


class Linker:
    """Links delegations by trace context, by `referenceTaskIds`, or by which local process made the call."""

    def __init__(self, processes: ProcessLookup, peers: Iterable[Peer] = ()) -> None:
        self._processes = processes
        self._last_sent = {peer.name: _Sent(None, None, peer.url) for peer in peers}
        self._abandoned: set[str] = set()
        """Peers that may still be working on a call that its caller gave up on."""
        self._client_pid: int | None = None
        """The last process to delegate while every peer was idle, which is taken to be the top-level client."""
        self._active: defaultdict[str, dict[Delegation, _Sent]] = defaultdict(dict)
        self._by_trace: dict[str, dict[Delegation, _Sent]] = {}
        self._answering: dict[str, dict[CapturedCall, _Sent]] = {}
        """The open calls to each model or MCP server."""

    def turn(self, call: Call, delegation: Delegation, referenced: Sequence[Delegation]) -> None:
        """Notes a message sent in a delegation, and links the delegation if this is its first."""
        exchange = call.exchange
        sent = _Sent(
            trace_context(exchange.request.headers, call.a2a_request.params), exchange.client, exchange.request.url
        )
        if delegation.turns == 1:
            self._link(delegation, delegation.peer, sent, referenced)
        self.stopped(delegation)
        self._last_sent[delegation.peer] = sent
        (active := self._active[delegation.peer])[delegation] = sent
        if sent.context:
            self._by_trace.setdefault(sent.context.trace, {})[delegation] = sent
        if len(active) > _MAX_ACTIVE:  # tasks that nobody waited for
            self.stopped(next(iter(active)))

    def link_captured(self, call: CapturedCall) -> None:
        exchange = call.exchange
        sent = _Sent(trace_context(exchange.request.headers, None), exchange.client, exchange.request.url)
        if server := self._calling_server(exchange.peer, sent):
            served = list(islice(self._answering[server], _MAX_COMPARED))
            is_gateway = (prompt := _prompt(call)) is not None and prompt in map(_prompt, served)
            call.parent = _only({each.parent for each in served})
            call.caller, call.link = server, GATEWAY_LINK if is_gateway else SERVER_LINK
        else:
            self._link(call, None, sent, ())
        if exchange.kind is not CallKind.HTTP:
            self._answering.setdefault(exchange.peer, {})[call] = sent

    def captured_ended(self, call: CapturedCall) -> None:
        calls = self._answering.get(call.exchange.peer, {})
        if calls.pop(call, None) and not calls:
            del self._answering[call.exchange.peer]

    def _calling_server(self, callee: str, sent: _Sent) -> str | None:
        """Returns the model or MCP server that made a call while it answered one, if its process is nothing else."""
        for server, calls in islice(self._answering.items(), _MAX_COMPARED):
            asked = next(iter(calls.values()))
            if server != callee and self._distance(sent, asked) == 0 and not self._has_same_sender(sent, asked):
                is_a_peer = any(self._distance(sent, last) == 0 for last in self._last_sent.values())
                return None if is_a_peer else server
        return None

    def stopped(self, delegation: Delegation) -> None:
        if (sent := self._active[delegation.peer].pop(delegation, None)) and sent.context:
            del self._by_trace[sent.context.trace][delegation]
            if not self._by_trace[sent.context.trace]:
                del self._by_trace[sent.context.trace]

    def abandoned(self, delegation: Delegation) -> None:
        """Notes that the caller disconnected before the peer replied, so the end of the peer's work won't be seen."""
        self._abandoned.add(delegation.peer)

    def _link(self, child: Linked, callee: str | None, sent: _Sent, referenced: Sequence[Delegation]) -> None:
        """`callee` is the peer that was called, or None for a captured call."""
        if identity := sent.client and sent.client.identity:
            self._link_known_caller(child, sent, identity, referenced)
        elif sent.context and (parent := self._by_context(sent, sent.context)):
            child.caused_by(parent, sent.context.carrier)
        else:
            self._link_untraced(child, callee, sent, referenced)

    def _link_untraced(self, child: Linked, callee: str | None, sent: _Sent, referenced: Sequence[Delegation]) -> None:
        busy = self._abandoned.union(peer for peer, active in self._active.items() if active)
        caller = self._caller_by_process(callee, sent, busy)
        if parent := _only([each for each in referenced if each.ended_at is None] or referenced):
            child.caused_by(parent, "reference")
            # A caller that cites a finished task is most likely the one that asked for it.
            likely = parent.peer if parent.ended_at is None else parent.caller
            if caller is None and busy <= {likely}:
                caller = likely
        elif caller and caller not in self._abandoned and (parent := _only(self._active[caller])):
            child.caused_by(parent, "process")
        child.caller = NO_PEER if caller is None and not busy else caller

    def _link_known_caller(
        self, child: Linked, sent: _Sent, identity: CallerIdentity, referenced: Sequence[Delegation]
    ) -> None:
        """Links a delegation whose caller is known. Its parent can only be one that the caller is working on."""
        active = {} if identity.is_step else self._active.get(identity.caller or "", {})
        trace = sent.context and sent.context.trace
        in_trace = [each for each, other in active.items() if other.context and other.context.trace == trace]
        if sent.context and (parent := _only(in_trace)):
            child.caused_by(parent, sent.context.carrier)
        elif parent := _only([each for each in referenced if each in active]):
            child.caused_by(parent, "reference")
        elif parent := _only(active):
            child.caused_by(parent, "process")
        child.caller = identity.caller or NO_PEER

    def _by_context(self, sent: _Sent, context: TraceContext) -> Delegation | None:
        """Returns the parent that a trace context points to among the active delegations, or None."""
        in_trace = dict(islice(self._by_trace.get(context.trace, {}).items(), _MAX_COMPARED))
        spans = {each: other.context.span for each, other in in_trace.items() if other.context and other.context.span}
        if named := [each for each, span in spans.items() if span == context.parent_span]:
            return named[0]
        # A trace also holds an orchestrator's parallel calls. Those are siblings, and come from the same process.
        served = [each for each, other in in_trace.items() if self._is_served_by(sent, other)]
        possible = served or [each for each, other in in_trace.items() if not self._has_same_sender(sent, other)]
        if passed_on := [each for each in possible if spans.get(each, "") == context.span]:
            return passed_on[0] if len(served) != 1 else served[0]
        is_chain = all(later.parent is earlier for earlier, later in pairwise(possible))
        return possible[-1] if possible and is_chain else None

    def _caller_by_process(self, callee: str | None, sent: _Sent, busy: set[str]) -> str | None:
        """Returns the peer whose process made the call, NO_PEER if the client's did, and otherwise None.

        A process that listens for no peer need not be the client: a peer may be behind a gateway, or use workers.
        """
        # The look-up is slow. While there is only one peer, and it is idle, one known client is enough.
        is_needless = self._client_pid and not busy and self._last_sent.keys() == {callee}
        if callee is None and not self._last_sent:
            return None
        if is_needless or sent.client is None or (pid := self._processes.pid_of(sent.client)) is None:
            return None
        hosted = self._hosted_peers(sent)
        if pid == self._client_pid and hosted & busy and (callee is None or hosted & busy == {callee}):
            return None  # a test's process may be both the peer and its client
        if hosted & busy:
            return _only(hosted & busy)
        if (peer := _only(hosted)) and peer != callee and not self._shares_a_process_with_its_client(peer):
            return peer
        if callee and not busy:  # a peer that is not known yet may call its model, or start an MCP session
            self._client_pid = pid
        return NO_PEER if pid == self._client_pid else None

    def _hosted_peers(self, sent: _Sent) -> set[str]:
        """Returns the peers served by the sender's process, or else by its nearest ancestor that serves any."""
        distances = {peer: self._distance(sent, last) for peer, last in self._last_sent.items()}
        nearest = min((distance for distance in distances.values() if distance is not None), default=-1)
        return {peer for peer, distance in distances.items() if distance == nearest}

    def _shares_a_process_with_its_client(self, peer: str) -> bool:
        last = self._last_sent[peer]
        server = Origin.of(last.url)
        return self._is_served_by(last, last) or bool(server and self._processes.started_the_tap(server))

    def _is_served_by(self, child: _Sent, parent: _Sent) -> bool:
        return self._distance(child, parent) is not None

    def _distance(self, child: _Sent, parent: _Sent) -> int | None:
        server = Origin.of(parent.url)
        return self._processes.distance(child.client, server) if child.client and server else None

    def _has_same_sender(self, one: _Sent, other: _Sent) -> bool:
        return bool(one.client and other.client and self._processes.is_same_process(one.client, other.client))


def _prompt(call: CapturedCall) -> str | None:
    """Returns what a gateway keeps of a model call, even if it translates the call for another provider."""
    return decode_model_request(call.exchange.request).text or "" if call.exchange.kind is CallKind.MODEL else None


def _only[T](found: Collection[T]) -> T | None:
    return next(iter(found)) if len(found) == 1 else None
