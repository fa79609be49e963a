"""Cuts the outline of a long run into pages, and loads only the rows of one."""

from dataclasses import dataclass, replace
from math import ceil

from a2atap.query.sources import CALLS, CAPTURED_SOURCES, DELEGATIONS, HTTP_CALLS, TASKS
from a2atap.store.read.recording import Recording
from a2atap.util.errors import BadInput
from a2atap.util.text import pluralize
from a2atap.viewmodel.labels import GAP, Label, Tone
from a2atap.viewmodel.overview.row_index import RowIndex, RowKey, load_rows
from a2atap.viewmodel.overview.runs import Outline, OutlineEntry, OutlineRows, outline_of
from a2atap.viewmodel.overview.tree import TREE_SOURCES

LONG_RUN_CALLS = 1000
PAGE_ROWS = 100


@dataclass(frozen=True)
class OutlinePage:
    outline: Outline
    number: int
    pages: int


def is_long(recording: Recording) -> bool:
    return sum(map(recording.count, (CALLS, *CAPTURED_SOURCES))) > LONG_RUN_CALLS


def outline_page(recording: Recording, number: int) -> OutlinePage:
    """Return a page of the one run that `recording` has. The first is page 1."""
    [run], keys = recording.runs, _keys_in_order(recording)
    pages = max(ceil(len(keys) / PAGE_ROWS), 1)
    if number > pages:
        raise BadInput(f"there is no page {number}: run {run.number} has {pluralize(pages, 'page')}.")
    outline = outline_of(recording, run, _load(recording, keys[(number - 1) * PAGE_ROWS : number * PAGE_ROWS]))
    on_page = {None, *(entry.id for entry in outline.entries)}
    entries = (entry if entry.parent in on_page else _naming_its_parent(entry) for entry in outline.entries)
    return OutlinePage(replace(outline, entries=tuple(entries)), number, pages)


def _keys_in_order(recording: Recording) -> list[RowKey]:
    """Return the rows of the tree, and then the tasks and calls that belong to no delegation."""
    tree = RowIndex()
    tree.catch_up(recording, TREE_SOURCES)
    others = (
        *recording.picked(TASKS, ["id"], _delegation=None),
        *recording.picked(CALLS, ["id"], _delegation=None),
        *recording.picked(HTTP_CALLS, ["id"], _parent=None),
    )
    return [*tree.keys, *map(RowKey.of, others)]


def _load(recording: Recording, keys: list[RowKey]) -> OutlineRows:
    rows = load_rows(recording, keys)
    tasks, calls, http_calls = ([row for row in rows if row.source is source] for source in (TASKS, CALLS, HTTP_CALLS))
    if delegations := [row for row in rows if row.source is DELEGATIONS]:
        numbers, since = [row.number for row in delegations], min(row.columns["_call"] for row in delegations)
        tasks += recording.numbered(TASKS, list(dict.fromkeys(row.columns["_task"] for row in delegations)))
        calls += recording.of_delegations(CALLS, numbers, since=since)
        http_calls += recording.of_delegations(HTTP_CALLS, numbers, since=since)
    return OutlineRows([row for row in rows if row.source in TREE_SOURCES], tasks, calls, http_calls)


def _naming_its_parent(entry: OutlineEntry) -> OutlineEntry:
    first, *others = entry.lines
    return replace(entry, lines=((*first, GAP, Label(f"under {entry.parent}", Tone.FAINT)), *others))
