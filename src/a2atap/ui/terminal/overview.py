"""Prints a run's delegations as a tree, and the list of runs."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from a2atap.model.runs import Run
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, DELEGATIONS, TASKS
from a2atap.store.read.recording import Recording
from a2atap.ui.terminal import style
from a2atap.ui.terminal.tables import cell, cells, print_table
from a2atap.util.text import elapsed, iso_time, one_line, pluralize
from a2atap.util.values import Object

_TEXT_WIDTH = 100


def date_and_time(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))


def describe_run(recording: Recording, run: Run) -> Object:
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


def print_runs(out: Console, recording: Recording) -> None:
    lines = []
    for run in recording.runs:
        summary = describe_run(recording, run)
        lines.append(
            [
                Text(str(run.number), style.ID),
                Text(date_and_time(run.at)),
                style.plain(run.setup.kind),
                Text(run.status, "" if run.status == "finished" else style.WARNING),
                Text(f"{summary['calls']:,}"),
                Text(f"{summary['delegations']:,}"),
                style.plain(", ".join(summary["peers"])),
            ]
        )
    print_table(out, ("run", "began", "kind", "status", "calls", "delegations", "peers"), lines)


def print_run(out: Console, recording: Recording, run: Run) -> None:
    calls = _group(recording.rows(CALLS, run=run.number), "delegation")
    delegations = list(recording.rows(DELEGATIONS, run=run.number))
    tasks = list(recording.rows(TASKS, run=run.number))
    states = {(task["peer"], task["id"]): task["states"] for task in tasks}
    summary = [run.setup.kind, date_and_time(run.at), pluralize(sum(map(len, calls.values())), "call")]
    summary.append(pluralize(len(delegations), "delegation"))
    if run.status != "finished":
        summary.append(run.status)
    tree = Tree(
        Text.assemble((f"Run {run.number}", "bold"), ("  " + " · ".join(summary), style.FAINT)), guide_style="dim"
    )
    branches: dict[str | None, Tree] = {}
    for delegation in delegations:
        timeline = states.get((delegation["peer"], delegation["task_id"]), [])
        label = _delegation_label(delegation, timeline, calls[delegation["id"]])
        branches[delegation["id"]] = branches.get(delegation["parent"], tree).add(label)
    for task in tasks:
        if task["delegation"] is None:
            tree.add(Text("  ").join([Text("task"), *cells(task, "id", "peer", "states")]))
    for peer, other_calls in _group(calls[None], "peer").items():
        tree.add(Text.assemble(style.plain(peer, style.PEER), "  ", _calls_line(other_calls)))
    out.print(tree)


def _group(rows: Iterable[Row], field: str) -> defaultdict[str | None, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[field]].append(row)
    return groups


def _delegation_label(delegation: Row, states: Sequence[str], calls: Sequence[Row]) -> Text:
    heading = [*cells(delegation, "id", "peer"), Text(style.quoted(delegation["text"], _TEXT_WIDTH))]
    progress = [Text(" → ", style.FAINT).join(map(style.state_text, states))] if states else []
    if delegation["error"]:
        progress.append(cell(delegation, "error"))
    if not progress:
        progress = [Text("answered directly", style.GOOD) if delegation["reply"] else Text("no answer", style.BAD)]
    if delegation["duration"] is not None:
        progress.append(Text(elapsed(delegation["duration"])))
    if delegation["turns"] > 1:
        progress.append(Text(f"{delegation['turns']} turns"))
    lines = [Text("  ").join(heading), Text("  ").join(progress)]
    if delegation["reply"]:
        lines.append(Text(f"← {style.quoted(delegation['reply'], _TEXT_WIDTH)}"))
    return Text("\n").join([*lines, _calls_line(calls)])


def _calls_line(calls: Sequence[Row]) -> Text:
    """List calls on one line. Consecutive similar calls, such as polls, are shown once with a count."""
    pieces = []
    compared_fields = "method", "error", "ended", "rewritten"
    for (method, error, ended, rule), same in groupby(calls, itemgetter(*compared_fields)):
        first, *more = same
        piece = Text.assemble(cell(first, "id"), (f" {one_line(method)}", style.FAINT))
        piece.append(f" ×{len(more) + 1}" if more else "", style.FAINT)
        piece.append(f" [{one_line(rule, 40)}]" if rule else "", style.WARNING)
        failure = " ".join(filter(None, (error, None if ended == "ok" else ended)))
        pieces.append(piece.append(f" {one_line(failure)}" if failure else "", style.BAD))
    return Text(", ", style.FAINT).join(pieces)
