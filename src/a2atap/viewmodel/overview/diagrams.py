"""A whole recording as a page shows it: its agents, its waterfall and its sequence, and a detail for each item."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from heapq import merge
from itertools import chain
from pathlib import PurePath

from a2atap.query.sources import CALLS, CAPTURED_SOURCES, CARDS, DELEGATIONS
from a2atap.store.read.recording import Recording
from a2atap.util.text import escape_controls, one_line, pluralize
from a2atap.viewmodel.blocks import Block
from a2atap.viewmodel.captured.summaries import captured_counts, in_time_order
from a2atap.viewmodel.captured.tokens import total_tokens
from a2atap.viewmodel.detail.details import (
    Detail,
    caller_detail,
    captured_section,
    content_of,
    detail_of,
    peer_content,
    peer_detail,
    server_detail,
)
from a2atap.viewmodel.diagrams.arrows import Arrow, ArrowKind, arrows
from a2atap.viewmodel.diagrams.summary import CallerNames
from a2atap.viewmodel.overview.time_shares import CALL_LABELS, CAUSE_LABELS, Stretch
from a2atap.viewmodel.overview.tree import TREE_SOURCES, TreeRow, tree_rows
from a2atap.viewmodel.peer_labels import PeerLabels
from a2atap.viewmodel.related import PreloadedRows, grouped_by


@dataclass(frozen=True)
class WaterfallBar:
    caller: int
    peer: int
    row: TreeRow


@dataclass(frozen=True)
class SequenceStep:
    at: float
    run: int
    sender: int
    receiver: int
    label: str
    kind: ArrowKind
    detail: str
    """The id of the event or the call that the step shows."""
    delegation: str | None


@dataclass(frozen=True)
class Diagrams:
    """An agent is referred to by its index, so that no name is ever a key. Times start at a run's first call."""

    title: str
    summary: str
    many_runs: bool
    agents: tuple[str, ...]
    legend: tuple[tuple[str, str], ...]
    """Each cause that a stretch of a bar can have, and its label."""
    bars: tuple[WaterfallBar, ...]
    arrows: tuple[SequenceStep, ...]


@dataclass(frozen=True)
class DetailEntry:
    id: str
    """A row's id, or `a` followed by an agent's index."""
    handle: str | None
    """The id that `a2atap show` takes to print the content, if there is one."""
    detail: Detail


class DiagramBuilder:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._calls, self._delegations = list(recording.rows(CALLS)), list(recording.rows(DELEGATIONS))
        self._captured = list(in_time_order(recording, CAPTURED_SOURCES))
        self._arrows = arrows(recording)
        self._callers, self._labels = CallerNames(recording), PeerLabels.of(recording)
        names = [name for arrow in self._arrows for name in (arrow.sender, arrow.receiver)]
        names += [name for call in self._calls for name in (self._callers.client, call["peer"])]
        names += [name for call in self._captured for name in (self._callers.of(call), self._callers.callee(call))]
        self._agents = {name: index for index, name in enumerate(dict.fromkeys(names))}
        latest_first = sorted((*self._calls, *self._captured), key=lambda call: -call.began)
        self._starts = {call["run"]: call.began for call in latest_first}

    def diagrams(self) -> Diagrams:
        runs = self._recording.runs
        summary = [
            f"run {runs[0].number}" if len(runs) == 1 else pluralize(len(runs), "run"),
            *dict.fromkeys(run.status for run in runs if run.status != "finished"),
            pluralize(len(self._delegations), "delegation"),
            pluralize(len(self._calls), "call"),
            *captured_counts(self._recording),
            total_tokens(self._recording.token_totals()),
        ]
        calls = (call for call in self._captured if call.source in TREE_SOURCES)
        rows = list(merge(self._delegations, calls, key=lambda row: row.began))
        tree = tree_rows(self._recording, rows)
        kinds = {row.kind for row in tree}
        bars = (
            WaterfallBar(
                self._agents[self._callers.of(each)], self._agents[self._callers.callee(each)], self._from_start(row)
            )
            for each, row in zip(rows, tree, strict=True)
        )
        return Diagrams(
            title=escape_controls(PurePath(self._recording.name).name),
            summary=" · ".join(filter(None, summary)),
            many_runs=len(runs) > 1,
            agents=tuple(one_line(self._labels.short(name)) for name in self._agents),
            legend=(*CAUSE_LABELS.items(), *(entry for entry in CALL_LABELS.items() if entry[0] in kinds)),
            bars=tuple(bars),
            arrows=tuple(map(self._step, self._arrows)),
        )

    def details(self) -> Iterator[tuple[DetailEntry, Iterator[Block]]]:
        """Yield the detail and content of everything that the diagrams lead to, the most important first."""
        related = PreloadedRows(self._recording)
        yield from self._agent_details(related)
        drawn = {arrow.event for arrow in self._arrows}
        events = [event for call in self._calls for event in related.events(call) if event["id"] in drawn]
        for row in (*self._delegations, *self._calls, *events, *self._captured):
            entry = DetailEntry(row["id"], row["id"], detail_of(related, row))
            yield entry, content_of(related, row, with_original=False)

    def _agent_details(self, related: PreloadedRows) -> Iterator[tuple[DetailEntry, Iterator[Block]]]:
        cards = {row["peer"]: row for row in self._recording.rows(CARDS)}
        sent = Counter(map(self._callers.of, self._delegations))
        received = Counter(row["peer"] for row in self._delegations)
        other_calls = grouped_by((call for call in self._calls if not call["delegation"]), "peer")
        peers = {call["peer"] for call in self._calls}
        served = defaultdict(list)
        for call in self._captured:
            served[self._callers.callee(call)].append(call)
        meanings = {
            self._callers.client: "whoever made the calls that came from no peer",
            self._callers.unknown: "the client or a peer that was at work: the tap could not tell which",
        }
        for name, index in self._agents.items():
            card = cards.get(name)
            if name in meanings:
                detail = caller_detail(name, meanings[name], sent[name])
            elif served[name] and name not in peers:
                detail = server_detail(name, served[name])
            else:
                detail = peer_detail(self._labels.full(name), card, received[name])
            yield (
                DetailEntry(f"a{index}", card.handle if card else None, detail),
                chain(peer_content(card, other_calls[name,]), captured_section(related, served[name])),
            )

    def _offset(self, run: int, at: float) -> float:
        return round(at - self._starts[run], 6)

    def _from_start(self, row: TreeRow) -> TreeRow:
        stretches = (
            Stretch(self._offset(row.run, start), self._offset(row.run, end), cause)
            for start, end, cause in row.stretches
        )
        return replace(row, at=self._offset(row.run, row.at), stretches=tuple(stretches))

    def _step(self, arrow: Arrow) -> SequenceStep:
        return SequenceStep(
            at=self._offset(arrow.run, arrow.at),
            run=arrow.run,
            sender=self._agents[arrow.sender],
            receiver=self._agents[arrow.receiver],
            label=arrow.label,
            kind=arrow.kind,
            detail=arrow.event or arrow.call,
            delegation=arrow.delegation,
        )
