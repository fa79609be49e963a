"""Reads a source a batch at a time, for a summary that keeps up with a run which is large or still growing."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from a2atap.query.rows import Row
from a2atap.query.sources import Source
from a2atap.store.read.recording import Recording

BATCH = 500


class Reading[Fact](NamedTuple):
    """What one row adds to a summary."""

    facts: Sequence[Fact]
    is_final: bool = True
    """False if the row may still change, so that it has to be read again."""


class Feed[Fact]:
    """Turns each row into facts once, and again for as long as the row may change. It keeps no connection."""

    def __init__(
        self,
        source: Source,
        fields: Collection[str],
        read: Callable[[Recording, Sequence[Row]], Iterable[Reading[Fact]]],
        **wanted: object,
    ) -> None:
        """`read` is given rows that have only `fields`, and whose columns have the `wanted` values."""
        self._source, self._fields, self._read, self._wanted = source, fields, read, wanted
        self._after = 0
        self._unfinished: dict[int, Sequence[Fact]] = {}
        """The facts of each row that may change. The row that was read longest ago is first."""
        self.is_behind = True

    def advance(self, recording: Recording) -> tuple[list[Fact], list[Fact]]:
        """Reads a batch of new rows and one of unfinished rows. Returns the facts to remove, and those to add."""
        again = set(islice(self._unfinished, BATCH))
        rows = recording.picked(self._source, self._fields, after=self._after, limit=BATCH, **self._wanted)
        has_more = len(rows) == BATCH
        after = rows[-1].number if has_more else recording.last_number(self._source)
        if again:
            rows += recording.picked(self._source, self._fields, after=0, limit=None, _id=again, **self._wanted)
        readings = list(self._read(recording, rows)) if rows else []

        is_live = any(run.is_live for run in recording.runs)
        before = {number: self._unfinished.pop(number) for number in again}
        added: list[Fact] = []
        for row, (facts, is_final) in zip(rows, readings, strict=True):
            if facts == before.get(row.number):
                del before[row.number]
            else:
                added += facts
            if is_live and not is_final:
                self._unfinished[row.number] = facts
        self._after, self.is_behind = after, has_more or (bool(self._unfinished) and not is_live)
        return [fact for facts in before.values() for fact in facts], added
