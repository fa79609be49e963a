"""A run as a whole: its totals, and an outline that has a few lines for each row of the tree."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from a2atap.model.runs import Run
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, DELEGATIONS, TASKS
from a2atap.store.read.recording import Recording
from a2atap.util.text import elapsed, iso_time, one_line, pluralize
from a2atap.util.values import Object
from a2atap.viewmodel.labels import (
    GAP,
    Label,
    Line,
    Tone,
    escaped,
    field_line,
    field_lines,
    joined,
    quoted,
    states_line,
)
from a2atap.viewmodel.related import grouped_by
from a2atap.viewmodel.tree import TreeRow, tree_rows

_TEXT_WIDTH = 100


@dataclass(frozen=True)
class OutlineEntry:
    lines: tuple[Line, ...]
    id: str | None = None
    parent: str | None = None


@dataclass(frozen=True)
class Outline:
    title: str
    summary: str
    entries: tuple[OutlineEntry, ...]
    """The tree's rows, parents first, and then the tasks and calls that belong to no delegation."""


def date_and_time(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))


def describe_run(recording: Recording, run: Run) -> Object:
    """Return a run as `runs --json` and `show --json` print it."""
    return {
        "run": run.number,
        "kind": run.setup.kind,
        "at": iso_time(run.at),
        "duration": run.ended_at and round(run.ended_at - run.at, 3),
        "status": run.status,
        "peers": recording.peer_names(run),
        "calls": recording.count(CALLS, run=run.number),
        "delegations": recording.count(DELEGATIONS, run=run.number),
        "lost": run.lost,
    }


def outline(recording: Recording, run: Run) -> Outline:
    calls, delegations, tasks = (list(recording.rows(each, run=run.number)) for each in (CALLS, DELEGATIONS, TASKS))
    calls_by_delegation = grouped_by(calls, "delegation")
    states = {(task["peer"], task["id"]): task["states"] for task in tasks}
    entries = [
        _entry(row, each, states.get((each["peer"], each["task_id"]), []), calls_by_delegation[row.id,])
        for row, each in zip(tree_rows(recording, delegations), delegations, strict=True)
    ]
    for task in tasks:
        if task["delegation"] is None:
            entries.append(OutlineEntry((joined([(Label("task"),), *field_lines(task, "id", "peer", "states")]),)))
    for (peer,), other_calls in grouped_by(calls_by_delegation[None,], "peer").items():
        entries.append(OutlineEntry(((escaped(peer, Tone.STRONG), GAP, *_calls_line(other_calls)),)))
    summary = [run.setup.kind, date_and_time(run.at), pluralize(len(calls), "call")]
    summary.append(pluralize(len(delegations), "delegation"))
    if run.status != "finished":
        summary.append(run.status)
    return Outline(f"Run {run.number}", " · ".join(summary), tuple(entries))


def _entry(row: TreeRow, delegation: Row, states: Sequence[str], calls: Sequence[Row]) -> OutlineEntry:
    asked = Label(quoted(delegation["text"], _TEXT_WIDTH))
    progress = [states_line(states)]
    if progress[0][-1:] != (row.outcome,):
        progress.append((row.outcome,))
    if delegation["error"] and row.outcome not in (error := field_line(delegation, "error")):
        progress.append(error)
    if row.duration is not None:
        progress.append((Label(elapsed(row.duration)),))
    if delegation["turns"] > 1:
        progress.append((Label(f"{delegation['turns']} turns"),))
    lines = [(Label(row.id, Tone.ID), GAP, Label(row.peer, Tone.STRONG), GAP, asked), joined(progress)]
    if delegation["reply"]:
        lines.append((Label(f"← {quoted(delegation['reply'], _TEXT_WIDTH)}"),))
    return OutlineEntry((*lines, _calls_line(calls)), row.id, row.parent)


def _calls_line(calls: Sequence[Row]) -> Line:
    """List calls on one line. Consecutive similar calls, such as polls, are shown once with a count."""
    pieces = []
    for (method, error, ended, rule), same in groupby(calls, itemgetter("method", "error", "ended", "rewritten")):
        first, *more = same
        piece = [Label(first["id"], Tone.ID), Label(f" {one_line(method)}", Tone.FAINT)]
        if more:
            piece.append(Label(f" ×{len(more) + 1}", Tone.FAINT))
        if rule:
            piece.append(Label(f" [{one_line(rule, 40)}]", Tone.WARNING))
        if ending := " ".join(filter(None, (error, None if ended == "ok" else ended))):
            piece.append(Label(f" {one_line(ending)}", Tone.BAD))
        pieces.append(tuple(piece))
    return joined(pieces, Label(", ", Tone.FAINT))
