"""Says which row is at each position of a list, without loading any. It keeps up with a run that grows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from heapq import merge
from itertools import repeat
from typing import NamedTuple

from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, DELEGATIONS, HTTP_CALLS, TASKS, Source
from a2atap.store.read.recording import Recording
from a2atap.viewmodel.overview.order import Order
from a2atap.viewmodel.overview.tree import TREE_SOURCES

LIST_SOURCES: dict[str, tuple[Source, ...]] = {"tree": TREE_SOURCES, "calls": (CALLS, HTTP_CALLS), "tasks": (TASKS,)}


class RowKey(NamedTuple):
    source: Source
    number: int

    @classmethod
    def of(cls, row: Row) -> "RowKey":
        return cls(row.source, row.number)


type KeyAndParent = tuple[RowKey, RowKey | None]


class RowIndex(Order[RowKey]):
    def __init__(self, rows: Iterable[KeyAndParent] = ()) -> None:
        super().__init__(rows)
        self.newest: Counter[Source] = Counter()
        """The number of the last row of each source that `catch_up` has added."""

    def catch_up(self, recording: Recording, sources: Sequence[Source], limit: int | None = None) -> bool:
        """Add the run's new rows in time order, at most `limit` of each source. Return True if none is left."""
        found = {source: recording.numbers(source, after=self.newest[source], limit=limit) for source in sources}
        last_of_cut = {(source, rows[-1][0]) for source, rows in found.items() if len(rows) == limit}
        in_time_order = merge(*(zip(repeat(source), found[source]) for source in sources), key=lambda pair: pair[1][2])
        added = []
        for source, (number, parent, _) in in_time_order:
            self.newest[source] = number
            added.append(_linked(source, number, parent))
            if (source, number) in last_of_cut:  # any later row may have a parent that has not been read
                break
        self.extend(added)
        return not last_of_cut


def key_and_parent(row: Row) -> KeyAndParent:
    return _linked(row.source, row.number, row.columns.get("_parent"))


def _linked(source: Source, number: int, parent: int | None) -> KeyAndParent:
    return RowKey(source, number), RowKey(DELEGATIONS, parent) if parent else None


def load_rows(recording: Recording, keys: Sequence[RowKey]) -> list[Row]:
    """Return the rows that have these keys, in the same order."""
    found = {
        RowKey.of(row): row
        for source in {key.source for key in keys}
        for row in recording.numbered(source, [key.number for key in keys if key.source is source])
    }
    return [found[key] for key in keys if key in found]
