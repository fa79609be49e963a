"""Who called whom in a run: how often, how often it failed, and what is in progress."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, override

from a2atap.model.traffic import EndReason
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, DELEGATIONS, MODEL_CALLS
from a2atap.store.read.feed import Feed, Reading
from a2atap.store.read.recording import Recording
from a2atap.util.text import one_line, pluralize
from a2atap.viewmodel.captured.phrases import NOUNS
from a2atap.viewmodel.captured.summaries import callee_of, server_of
from a2atap.viewmodel.captured.tokens import token_counts
from a2atap.viewmodel.diagrams.arrow_order import ROUTINE_METHODS
from a2atap.viewmodel.diagrams.summary import CallerNames, Summary, are_drawn, callers_of, is_over
from a2atap.viewmodel.labels import Tone
from a2atap.viewmodel.peer_labels import PeerLabels
from a2atap.viewmodel.status.failures import call_failure, captured_failure, delegation_failure
from a2atap.viewmodel.status.outcomes import deciding_calls, is_in_progress

type NodeKind = Literal["client", "agent", "model", "tool"]

MOST_NODES = 60
_DELEGATION, _CALL, _ROUTINE = "delegation", "other call", "routine call"
_A2A_NOUNS = (_DELEGATION, _CALL, _ROUTINE)
_CAPTURED_FIELDS = ("caller", "_peer", "model", "error", "status", "input_tokens", "output_tokens")


@dataclass(frozen=True)
class Node:
    name: str
    """What a row's `agent:NAME` and an arrow call it."""
    label: str
    note: str
    title: str
    kind: NodeKind
    active: bool


@dataclass(frozen=True)
class Edge:
    caller: str
    callee: str
    label: str
    title: str
    tone: Tone
    active: bool
    dashed: bool
    """Whether it has only A2A calls that began no delegation."""


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]
    """In the order in which they first took part."""
    edges: tuple[Edge, ...]
    left_out: int
    """How many nodes there are past MOST_NODES."""
    is_complete: bool


class _Route(NamedTuple):
    caller: str | None
    is_caller_unknown: bool
    callee: str
    server: str
    noun: str


class _Use(NamedTuple):
    route: _Route
    at: float
    counts: dict[str, int]


class AgentGraph(Summary[_Use]):
    def __init__(self) -> None:
        super().__init__(
            Feed(DELEGATIONS, ("id", "caller", "_peer", "state", "error", "task_id"), _of_delegations),
            Feed(CALLS, ("caller", "_peer", "method", "error", "first_event"), _of_other_calls, _delegation=None),
            *(Feed(source, ("id", *_CAPTURED_FIELDS), _of_captured) for source in CAPTURED_SOURCES),
        )
        self._counts: defaultdict[_Route, Counter[str]] = defaultdict(Counter)
        self._first_used: dict[_Route, float] = {}

    @property
    def began(self) -> float | None:
        """The time of the first call."""
        return min(self._first_used.values(), default=None)

    def names(self, recording: Recording) -> CallerNames:
        declared = {peer.name for run in recording.runs for peer in run.setup.peers}
        return CallerNames(recording, declared | {route.server for route in self._counts if route.noun in _A2A_NOUNS})

    def graph(self, recording: Recording) -> Graph:
        names, labels = self.names(recording), PeerLabels.of(recording)
        kinds: dict[str, NodeKind] = {}
        pairs: defaultdict[tuple[str, str], defaultdict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        received: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for route in sorted(self._counts, key=self._first_used.__getitem__):
            if not (counts := self._counts[route])["all"]:
                continue
            caller = names.named(route.caller, route.is_caller_unknown)
            callee = names.served_by(route.callee, route.server)
            kinds.setdefault(caller, "client" if route.caller is None else "agent")
            if route.noun in _A2A_NOUNS:
                kinds[callee] = "agent"
            else:
                kinds.setdefault(callee, "model" if route.noun == NOUNS[MODEL_CALLS.kind] else "tool")
            pairs[caller, callee][route.noun].update(counts)
            received[callee].update(counts)

        # A card fetch says little, so it is drawn only to a peer that nothing else leads to.
        reached = {callee for (_, callee), uses in pairs.items() if set(uses) != {_ROUTINE}}
        drawn = {pair: uses for pair, uses in pairs.items() if set(uses) != {_ROUTINE} or pair[1] not in reached}
        taking_part = {name for pair in drawn for name in pair}
        shown = [name for name in kinds if name in taking_part][:MOST_NODES]
        nodes = (_node(name, kinds[name], received[name], labels) for name in shown)
        edges = (_edge(*pair, uses, labels) for pair, uses in drawn.items() if all(name in shown for name in pair))
        return Graph(tuple(nodes), tuple(edges), len(taking_part) - len(shown), self.is_complete)

    @override
    def _apply(self, removed: list[_Use], added: list[_Use]) -> None:
        for sign, uses in ((-1, removed), (1, added)):
            for route, at, counts in uses:
                totals = self._counts[route]
                for name, count in counts.items():
                    totals[name] += sign * count
                self._first_used.setdefault(route, at)


def _node(name: str, kind: NodeKind, received: Counter[str], labels: PeerLabels) -> Node:
    tokens = token_counts(received["input_tokens"] or None, received["output_tokens"] or None)
    title = one_line(labels.full(name), 200) + (tokens and f": tokens {tokens}")
    return Node(name, one_line(labels.short(name), 200), tokens, title, kind, received["active"] > 0)


def _edge(caller: str, callee: str, uses: dict[str, Counter[str]], labels: PeerLabels) -> Edge:
    """The label counts the delegations and the captured calls, or else the other calls. The title counts them all."""
    main = [counts for noun, counts in uses.items() if noun not in (_CALL, _ROUTINE)]
    total = sum(main or [uses.get(_CALL) or uses[_ROUTINE]], Counter[str]())
    count, failed = total["all"], total["failed"]
    label = f"{count:,}" if main else pluralize(count, "call")
    if failed:
        label = f"{failed:,} failed" if failed == count else f"{failed:,} of {count:,} failed"
    if total["active"]:
        label += f" · {total['active']:,} open"
    parties = " → ".join(one_line(labels.short(name), 200) for name in (caller, callee))
    title = f"{parties}: {'; '.join(_phrase(noun, counts) for noun, counts in uses.items())}"
    tone = Tone.PLAIN if not failed else Tone.BAD if failed == count else Tone.WARNING
    return Edge(caller, callee, label, title, tone, total["active"] > 0, dashed=not main)


def _phrase(noun: str, counts: Counter[str]) -> str:
    details = [f"{counts[name]:,} {word}" for name, word in (("failed", "failed"), ("active", "open")) if counts[name]]
    return ", ".join([pluralize(counts["all"], noun), *details])


def _use(recording: Recording, row: Row, caller: tuple[str | None, bool], noun: str, failure: str | None) -> _Use:
    counts = {"all": 1, "failed": bool(failure), "active": not failure and is_in_progress(recording, row)}
    counts |= {name: row[name] or 0 for name in ("input_tokens", "output_tokens") if row.source is MODEL_CALLS}
    return _Use(_Route(*caller, callee_of(row), server_of(row), noun), row.began, counts)


def _of_delegations(recording: Recording, rows: Sequence[Row]) -> Iterator[Reading[_Use]]:
    last_calls = deciding_calls(recording, rows)
    for row, caller in zip(rows, callers_of(recording, rows), strict=True):
        last_call = last_calls.get(row["id"])
        failure = delegation_failure(row, call_failure(last_call) if last_call else None)
        yield Reading([_use(recording, row, caller, _DELEGATION, failure)], is_over(row))


def _of_other_calls(recording: Recording, calls: Sequence[Row]) -> Iterator[Reading[_Use]]:
    for call, caller in zip(calls, callers_of(recording, calls), strict=True):
        failure = call_failure(call)
        noun = _ROUTINE if call["method"] in ROUTINE_METHODS and not failure else _CALL
        yield Reading([_use(recording, call, caller, noun, failure)], call.ending != EndReason.OPEN)


def _of_captured(recording: Recording, calls: Sequence[Row]) -> Iterator[Reading[_Use]]:
    for call, caller, is_drawn in zip(calls, callers_of(recording, calls), are_drawn(recording, calls), strict=True):
        uses = [_use(recording, call, caller, NOUNS[call.source.kind], captured_failure(call))] if is_drawn else []
        yield Reading(uses, call.ended is not None and call.ending != EndReason.OPEN)
