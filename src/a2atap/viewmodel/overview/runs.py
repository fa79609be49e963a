"""A run as a whole: its totals, and an outline that has a few lines for each row of the tree."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from a2atap.model.runs import Run
from a2atap.model.traffic import EndReason
from a2atap.protocol.errors import HTTP_ERROR
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, DELEGATIONS, HTTP_CALLS, MODEL_CALLS, TASKS
from a2atap.store.read.recording import Recording
from a2atap.util.text import elapsed, iso_time, one_line, pluralize
from a2atap.util.values import Object
from a2atap.viewmodel.captured.summaries import asked, captured_counts, in_time_order, server_of, tools_asked_for
from a2atap.viewmodel.captured.tokens import total_tokens
from a2atap.viewmodel.content.delivery import Delivery
from a2atap.viewmodel.labels import (
    GAP,
    Label,
    Line,
    Tone,
    escaped,
    field_line,
    joined,
    quoted,
    states_line,
)
from a2atap.viewmodel.overview.tree import TREE_SOURCES, TreeRow, tree_rows
from a2atap.viewmodel.peer_labels import PeerLabels
from a2atap.viewmodel.related import grouped_by
from a2atap.viewmodel.status.failures import call_failure, captured_failure

_TEXT_WIDTH = 100
_CAUSE_WIDTH = 200
COMMA = Label(", ", Tone.FAINT)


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
    has_trouble: bool
    """Whether a delegation failed or hung."""


class OutlineRows(NamedTuple):
    """The rows that an outline is made of: all of a run's, or those of one page."""

    tree: Sequence[Row]
    tasks: Sequence[Row]
    calls: Sequence[Row]
    http_calls: Iterable[Row]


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
        **{source.name: recording.count(source, run=run.number) for source in CAPTURED_SOURCES},
    }


def outline(recording: Recording, run: Run) -> Outline:
    calls, tasks = (list(recording.rows(each, run=run.number)) for each in (CALLS, TASKS))
    tree = list(in_time_order(recording, TREE_SOURCES, run=run.number))
    rows = OutlineRows(tree, tasks, calls, recording.rows(HTTP_CALLS, run=run.number))
    return outline_of(recording, run, rows, total_tokens(recording.token_totals(run)))


def outline_of(recording: Recording, run: Run, shown: OutlineRows, tokens: str = "") -> Outline:
    rows, tasks, calls, http_calls = shown
    calls_by_delegation = grouped_by(calls, "delegation")
    states = {(task["peer"], task["id"]): task["states"] for task in tasks}
    tree = tree_rows(recording, rows)
    entries = [
        _entry(recording, row, each, states.get((each["peer"], each["task_id"]), []), calls_by_delegation[row.id,])
        if each.source is DELEGATIONS
        else _captured_entry(row, each)
        for row, each in zip(tree, rows, strict=True)
    ]
    labels = PeerLabels.of(recording)
    for task in tasks:
        if task["delegation"] is None:
            peer = (escaped(labels.short(task["peer"]), Tone.STRONG),)
            entries.append(
                OutlineEntry((joined([(Label("task"),), field_line(task, "id"), peer, field_line(task, "states")]),))
            )
    for (peer,), other_calls in grouped_by(calls_by_delegation[None,], "peer").items():
        entries.append(OutlineEntry(((escaped(labels.full(peer), Tone.STRONG), GAP, *_calls_line(other_calls)),)))
    entries += _http_entries(recording, http_calls)
    summary = [run.setup.kind, date_and_time(run.at)]
    summary += [pluralize(recording.count(each, run=run.number), each.singular) for each in (CALLS, DELEGATIONS)]
    summary += captured_counts(recording, run=run.number)
    if tokens:
        summary.append(tokens)
    if run.status != "finished":
        summary.append(run.status)
    has_trouble = any(row.kind == "delegation" and (row.outcome.tone is Tone.BAD or row.silence) for row in tree)
    return Outline(f"Run {run.number}", " · ".join(summary), tuple(entries), has_trouble)


def _entry(
    recording: Recording, row: TreeRow, delegation: Row, states: Sequence[str], calls: Sequence[Row]
) -> OutlineEntry:
    text = Label(quoted(row.text, _TEXT_WIDTH))
    progress = [states_line(states)]
    if progress[0][-1:] != (row.outcome,):
        progress.append((row.outcome,))
    if delegation["error"] and row.outcome not in (error := field_line(delegation, "error")):
        progress.append(error)
    if row.duration is not None:
        progress.append((Label(elapsed(row.duration)),))
    if delegation["turns"] > 1:
        progress.append((Label(f"{delegation['turns']} turns"),))
    if row.tokens:
        progress.append((Label(f"tokens {row.tokens}"),))
    lines = [(Label(row.id, Tone.ID), GAP, Label(row.peer, Tone.STRONG), GAP, text), joined(progress)]
    delivery = Delivery.of(recording, delegation)
    if answer := delivery.answer:
        lines.append((Label(f"← {quoted(answer, _TEXT_WIDTH)}"),))
    if row.silence:
        lines.append((row.silence.sentence,))
    if row.outcome.tone is Tone.BAD and (cause := failure_cause(recording, delivery, calls)):
        lines.append((Label(cause, Tone.BAD),))
    return OutlineEntry((*lines, _calls_line(calls)), row.id, row.parent)


def failure_cause(recording: Recording, delivery: Delivery, calls: Sequence[Row]) -> str | None:
    """Return what the traffic itself says about a failure. Lint knows more, but has to read the whole run."""
    said = delivery.complaint
    if not said and (call := next((each for each in reversed(calls) if call_failure(each)), None)):
        if call["ended"] == EndReason.UNREACHABLE:
            return one_line(recording.exchange(call).reason or "", _CAUSE_WIDTH)
        said = next((event["text"] for event in recording.events_of(call) if event["kind"] == "error"), "")
    return f"the peer said {quoted(said, _CAUSE_WIDTH)}" if said and said != delivery.answer else None


def _captured_entry(row: TreeRow, call: Row) -> OutlineEntry:
    text = (
        quoted(call["text"], _TEXT_WIDTH)
        if call.source is MODEL_CALLS and call["text"]
        else one_line(row.text, _TEXT_WIDTH)
    )
    outcome = [row.outcome]
    if call["error"] and call["error"] not in (row.outcome.text, HTTP_ERROR):
        outcome.append(Label(one_line(call["error"], _TEXT_WIDTH), Tone.BAD))
    if row.duration is not None:
        outcome.append(Label(elapsed(row.duration)))
    if row.tokens:
        outcome.append(Label(f"tokens {row.tokens}"))
    lines = [(Label(row.id, Tone.ID), GAP, Label(row.peer, Tone.STRONG), GAP, Label(text))]
    answer = [quoted(call["reply"], _TEXT_WIDTH)] if call["reply"] and call["reply"] != call["error"] else []
    if tools := tools_asked_for(call):
        answer.append(one_line(tools, _TEXT_WIDTH))
    last = [(Label(f"← {'  '.join(answer)}"),)] if answer else []
    return OutlineEntry((*lines, joined((label,) for label in outcome), *last), row.id, row.parent)


def _http_entries(recording: Recording, http_calls: Iterable[Row]) -> Iterator[OutlineEntry]:
    """Yield a line for the HTTP calls that one delegation, or none, made to one server."""
    groups: defaultdict[tuple[str | None, str], list[tuple[str, str, str | None]]] = defaultdict(list)
    for call in http_calls:
        groups[call["parent"], server_of(call)].append((call["id"], asked(recording, call), captured_failure(call)))
    for (parent, server), calls in groups.items():
        pieces = []
        for (name, failure), same in groupby(calls, itemgetter(1, 2)):
            ending = (Label(f" {failure}", Tone.BAD),) if failure else ()
            pieces.append((*_folded([handle for handle, _, _ in same], name), *ending))
        yield OutlineEntry(((escaped(server, Tone.STRONG), GAP, *joined(pieces, COMMA)),), parent=parent)


def _folded(handles: Sequence[str], name: str) -> Line:
    """Name the first of some similar calls, with their number if there are several."""
    count = (Label(f" ×{len(handles)}", Tone.FAINT),) if len(handles) > 1 else ()
    return Label(handles[0], Tone.ID), Label(f" {one_line(name)}", Tone.FAINT), *count


def _calls_line(calls: Sequence[Row]) -> Line:
    """List calls on one line. Consecutive similar calls, such as polls, are shown once with a count."""
    pieces = []
    for (method, error, ended, rule), same in groupby(calls, itemgetter("method", "error", "ended", "rewritten")):
        piece = [*_folded([call["id"] for call in same], method)]
        if rule:
            piece.append(Label(f" [{one_line(rule, 40)}]", Tone.WARNING))
        if ending := " ".join(filter(None, (error, None if ended == "ok" else ended))):
            piece.append(Label(f" {one_line(ending)}", Tone.BAD))
        pieces.append(tuple(piece))
    return joined(pieces, COMMA)
