"""The tables that list runs, calls, tasks, findings and peers. Each describes only the rows that it is given."""

from collections.abc import Iterable

from a2atap.query.rows import Row
from a2atap.query.sources import FINDINGS, HTTP_CALLS
from a2atap.store.read.peer_facts import PeerFacts
from a2atap.store.read.recording import Recording
from a2atap.util.text import elapsed, one_line
from a2atap.viewmodel.blocks import TableBlock
from a2atap.viewmodel.captured.summaries import asked, callee_of, server_of
from a2atap.viewmodel.captured.tokens import tokens_of
from a2atap.viewmodel.labels import GAP, Label, Line, Tone, escaped, field_line, field_lines
from a2atap.viewmodel.overview.runs import date_and_time, describe_run
from a2atap.viewmodel.peer_labels import PeerLabels
from a2atap.viewmodel.status.outcomes import call_outcome, captured_outcome
from a2atap.viewmodel.status.priorities import Priority, priority_of


def run_table(recording: Recording) -> TableBlock:
    rows = []
    for run in recording.runs:
        summary = describe_run(recording, run)
        labels = (
            Label(str(run.number), Tone.ID),
            Label(date_and_time(run.at)),
            escaped(run.setup.kind),
            Label(run.status, Tone.PLAIN if run.status == "finished" else Tone.WARNING),
            Label(f"{summary['calls']:,}"),
            Label(f"{summary['delegations']:,}"),
            escaped(", ".join(summary["peers"])),
        )
        rows.append(tuple((label,) for label in labels))
    return TableBlock(("run", "began", "kind", "status", "calls", "delegations", "peers"), tuple(rows))


def call_table(recording: Recording, calls: Iterable[Row]) -> TableBlock:
    """List A2A calls and HTTP calls."""
    labels = PeerLabels.of(recording)

    def cells(call: Row) -> tuple[Line, ...]:
        if call.source is HTTP_CALLS:
            named = (Label(one_line(server_of(call)), Tone.STRONG),), (Label(one_line(asked(recording, call))),)
            outcome = [captured_outcome(recording, call)]
            return *field_lines(call, "id", "at", "parent"), *named, field_line(call, "duration"), tuple(outcome)
        outcome = [call_outcome(call)]
        if call["rewritten"]:
            outcome.append(Label(f"  [{one_line(call['rewritten'])}]", Tone.WARNING))
        outcome.append(Label(f"  {call['binding']} {call['version']}", Tone.FAINT))
        if call["replayed"]:
            outcome.append(Label("  replayed", Tone.FAINT))
        return (
            *field_lines(call, "id", "at", "delegation"),
            _peer(labels, call),
            *field_lines(call, "method", "duration"),
            tuple(outcome),
        )

    return TableBlock(("id", "at", "for", "peer", "method", "took", "outcome"), tuple(map(cells, calls)))


def captured_table(recording: Recording, calls: Iterable[Row]) -> TableBlock:
    def cells(call: Row) -> tuple[Line, ...]:
        callee, text = Label(one_line(callee_of(call)), Tone.STRONG), Label(one_line(asked(recording, call), 40))
        labels = callee, text, captured_outcome(recording, call), Label(tokens_of(call))
        return *field_lines(call, "id", "at"), *((label,) for label in labels), field_line(call, "duration")

    return TableBlock(("id", "at", "to", "asked", "outcome", "tokens", "duration"), tuple(map(cells, calls)))


def _peer(labels: PeerLabels, row: Row) -> Line:
    return (Label(one_line(labels.short(row["peer"])), Tone.STRONG),)


def task_table(recording: Recording, tasks: Iterable[Row]) -> TableBlock:
    labels = PeerLabels.of(recording)
    rows = tuple(
        (field_line(task, "id"), _peer(labels, task), *field_lines(task, "duration", "polls", "states"))
        for task in tasks
    )
    return TableBlock(("id", "peer", "took", "polls", "states"), rows)


def finding_table(recording: Recording, findings: Iterable[Row]) -> TableBlock:
    """List findings. Routine notes are faint."""
    labels = PeerLabels.of(recording)

    def cells(row: Row) -> tuple[Line, ...]:
        lines = tuple(_peer(labels, row) if name == "peer" else field_line(row, name) for name in FINDINGS.columns)
        if priority_of(row["rule"], row["severity"]) is not Priority.ROUTINE:
            return lines
        return tuple(tuple(Label(label.text, Tone.FAINT) for label in line) for line in lines)

    return TableBlock(tuple(FINDINGS.columns), tuple(map(cells, findings)))


def peer_table(peers: Iterable[PeerFacts]) -> TableBlock:
    def cells(peer: PeerFacts) -> tuple[Line, ...]:
        url = Label(one_line(peer.url), Tone.FAINT)
        return (
            (escaped(peer.name, Tone.STRONG),),
            (Label(f"{peer.calls:,}"),),
            (Label(f"{peer.failed:,}", Tone.BAD if peer.failed else Tone.PLAIN),),
            *((Label("-" if seconds is None else elapsed(seconds)),) for seconds in (peer.median, peer.slowest)),
            (Label(one_line(peer.agent)), GAP, url) if peer.agent else (url,),
        )

    return TableBlock(("peer", "calls", "failed", "median", "slowest", "agent"), tuple(map(cells, peers)))
