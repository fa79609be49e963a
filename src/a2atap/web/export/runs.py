"""What the server would answer about each run as a whole: its summary, findings, graph and lists."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import PurePath

from a2atap.store.read.preloaded import PreloadedRun
from a2atap.store.read.recording import Recording
from a2atap.util.text import escape_controls
from a2atap.util.values import Object
from a2atap.viewmodel.diagrams.run_diagrams import RunDiagrams, Steps
from a2atap.viewmodel.overview.row_index import LIST_SOURCES, RowIndex
from a2atap.viewmodel.overview.slices import LEGEND, Slice, list_slice
from a2atap.viewmodel.overview.summary import RunEntry, matching_findings, run_counts, run_findings, run_totals
from a2atap.viewmodel.serialize import to_json
from a2atap.web.export.blocks import Blocks
from a2atap.web.export.details import Advance, DetailWriter

_SLICE_ROWS = 1000


def add_recording(blocks: Blocks, recording: Recording, advance: Advance) -> None:
    """Adds every answer, and last of all, in a block of its own, the table of contents."""
    details = DetailWriter(blocks, advance)
    # The latest run goes first, so that it has its details if not all of them fit.
    runs = {run.number: _add_run(blocks, details, PreloadedRun(recording, run)) for run in reversed(recording.runs)}
    contents = {
        "title": escape_controls(PurePath(recording.name).name),
        "entries": [replace(RunEntry.of(run), is_live=False) for run in recording.runs],
        "legend": LEGEND,
        "runs": runs,
    }
    blocks.end_block()
    blocks.add(to_json(contents))


def _add_run(blocks: Blocks, details: DetailWriter, recording: PreloadedRun) -> Object:
    diagrams, findings, totals = RunDiagrams(), run_findings(recording), run_totals(recording)
    graph = diagrams.graph(recording)
    lists = {"steps": _add_list(blocks, partial(diagrams.steps, recording))}
    for name, sources in LIST_SOURCES.items():
        (index := RowIndex()).catch_up(recording, sources)
        lists[name] = _add_list(blocks, partial(list_slice, recording, name, index))
    blocks.end_block()
    subjects = details.add_run(recording, findings, {*totals.failures}, [node.name for node in graph.nodes])
    blocks.end_block()
    return {
        "lists": lists,
        "summary": blocks.add(to_json({"counts": run_counts(recording), "totals": totals})),
        "graph": blocks.add(to_json(graph)),
        "findings": blocks.add(to_json(matching_findings(recording, findings))),
        "subjects": blocks.add(to_json(list(subjects.items()))),
    }


def _add_list(blocks: Blocks, slice_at: Callable[[int, int], Slice | Steps]) -> Object:
    first = slice_at(0, _SLICE_ROWS)
    others = (slice_at(start, _SLICE_ROWS) for start in range(_SLICE_ROWS, first.total, _SLICE_ROWS))
    return {"size": _SLICE_ROWS, "slices": [blocks.add(to_json(first)), *map(blocks.add, map(to_json, others))]}
