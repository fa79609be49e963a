"""A stretch of rows from one of the web page's lists, and the place that a selected row has in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, DELEGATIONS, EVENTS, TASKS
from a2atap.store.read.recording import Recording
from a2atap.util.text import clock
from a2atap.viewmodel.labels import Line
from a2atap.viewmodel.overview.lists import call_table, task_table
from a2atap.viewmodel.overview.row_index import RowIndex, RowKey, load_rows
from a2atap.viewmodel.overview.time_shares import CALL_LABELS, CAUSE_LABELS
from a2atap.viewmodel.overview.tree import TreeRow, tree_rows
from a2atap.viewmodel.related import RelatedRows, find, unique_id

LEGEND = tuple((CAUSE_LABELS | CALL_LABELS).items())
"""What each cause of a stretch in the waterfall is called."""


@dataclass(frozen=True)
class NestedRow(TreeRow):
    depth: int = 0
    root_at: float = 0
    """When the outermost row that it is under began."""
    clock: str = ""
    """The time of day at which it began."""


@dataclass(frozen=True)
class TableRow:
    id: str
    cells: tuple[Line, ...]


@dataclass(frozen=True)
class Slice:
    total: int
    rows: Sequence[NestedRow | TableRow]
    headings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Position:
    """Where a list has the selected row, or the row that it belongs to."""

    id: str
    index: int
    at: float | None
    """The time of the selected row, if it is not the one in the list."""


def list_slice(recording: Recording, name: str, index: RowIndex, first: int, count: int) -> Slice:
    """Describe some rows of one of `LIST_SOURCES`."""
    rows = load_rows(recording, index.keys[first : first + count])
    if name == "tree":
        return Slice(len(index.keys), _nested(recording, index, rows))
    table = (call_table if name == "calls" else task_table)(recording, rows)
    described = [TableRow(unique_id(row), cells) for row, cells in zip(rows, table.rows, strict=True)]
    return Slice(len(index.keys), described, table.headings)


def _nested(recording: Recording, index: RowIndex, rows: Sequence[Row]) -> list[NestedRow]:
    keys = [RowKey.of(row) for row in rows]
    above = load_rows(recording, list({index.root(key) for key in keys}.difference(keys)))
    began = {RowKey.of(row): row.began for row in (*rows, *above)}
    return [
        NestedRow(**vars(row), depth=index.depth(key), root_at=began[index.root(key)], clock=clock(row.at))
        for key, row in zip(keys, tree_rows(recording, rows), strict=True)
    ]


def position_of(recording: Recording, index: RowIndex, handle: str) -> Position | None:
    """Return None if the list has neither the row nor one that it belongs to. Raises BadInput if it doesn't exist."""
    found = find(recording, handle)  # a task may have the same id as a captured call
    for selected in sorted(found, key=lambda row: RowKey.of(row) not in index):
        for row in _stand_ins(recording, selected):
            if (key := RowKey.of(row)) in index:
                return Position(unique_id(row), index.position(key), None if row is selected else selected.began)
    return None


def _stand_ins(recording: Recording, row: Row) -> Iterator[Row]:
    """Yield the row, and then its call, its delegation and its task."""
    yield row
    related = RelatedRows(recording)
    if row.source in (EVENTS, DELEGATIONS):
        yield from recording.numbered(CALLS, [row.columns["_call"]])
    owner = row.columns.get("_delegation") or row.columns.get("_parent")
    delegations = [row] if row.source is DELEGATIONS else recording.numbered(DELEGATIONS, [owner] if owner else [])
    for delegation in delegations:
        yield delegation
        if row.source is TASKS:
            yield from recording.numbered(CALLS, [delegation.columns["_call"]])
        elif task := related.task(delegation):
            yield task
