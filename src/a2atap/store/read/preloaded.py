"""A run that is read once and then kept in memory, for an export that describes every row several times over."""

import sqlite3
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from operator import attrgetter
from typing import override

from a2atap.model.runs import Run
from a2atap.model.traffic import Frame, FrameKind, Request
from a2atap.protocol.decode.replies import Event
from a2atap.query.rows import Row
from a2atap.query.sources import CAPTURED_SOURCES, EVENTS, FINDINGS, Source
from a2atap.store.read.lazy_fields import DecodedEvent, Decoder
from a2atap.store.read.recording import Recording

LARGEST_FILE_KEPT = 64_000_000
"""The bodies of a larger file are decoded each time that they are read, since they might not fit in memory."""

_FILE_SIZE = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
_WITH_FRAME = "SELECT exchange FROM frames WHERE form = ? AND exchange IN (SELECT id FROM calls WHERE run = ?)"


class PreloadedRun(Recording):
    """Answers as `Recording` does, with one query for each source. A row is one object, and so loads each field once.

    It shares the snapshot of the recording that it was made from, so it needs no closing and can't be refreshed.
    """

    def __init__(self, recording: Recording, run: Run) -> None:
        vars(self).update(vars(recording.of_run(run)))
        if self._db.execute(_FILE_SIZE).fetchone()[0] <= LARGEST_FILE_KEPT:
            self._decoder = _PreloadedDecoder(self._db, run)
        self._all: dict[Source, list[Row]] = {}
        self._indexes: dict[tuple[Source, *tuple[str, ...]], dict[tuple[object, ...], list[Row]]] = {}

    @override
    def rows(self, source: Source, **equal: object) -> Iterator[Row]:
        if source is FINDINGS:
            return super().rows(source, **equal)
        return iter(self._index(source, *equal).get(tuple(equal.values()), ()) if equal else self._rows_of(source))

    @override
    def numbered(self, source: Source, numbers: Sequence[int]) -> list[Row]:
        index = self._index(source, "_id")
        return [row for number in numbers for row in index.get((number,), ())]

    @override
    def picked(
        self, source: Source, only: Collection[str] = (), *, after: int = 0, limit: int | None = None, **wanted: object
    ) -> list[Row]:
        if not wanted:
            start = bisect_right(rows := self._rows_of(source), after, key=attrgetter("number"))
            return rows[start : start + limit if limit else None]
        if after or limit:
            return super().picked(source, only, after=after, limit=limit, **wanted)
        first, *others = ((name, value if isinstance(value, set) else {value}) for name, value in wanted.items())
        rows = self._with_any(source, *first)
        for name, values in others:
            rows = [row for row in rows if _stored(row, name) in values]
        return rows

    @override
    def of_delegations(self, source: Source, numbers: Sequence[int], *, since: int) -> Iterator[Row]:
        return iter(self._with_any(source, "_parent" if source in CAPTURED_SOURCES else "_delegation", {*numbers}))

    @override
    def events_of(self, call: Row, **equal: object) -> Iterator[Row]:
        return self.rows(EVENTS, _call=call.number, **equal)

    def _rows_of(self, source: Source) -> list[Row]:
        if source not in self._all:
            self._all[source] = list(super().rows(source))
        return self._all[source]

    def _index(self, source: Source, *names: str) -> dict[tuple[object, ...], list[Row]]:
        if (index := self._indexes.get((source, *names))) is None:
            index = self._indexes[source, *names] = defaultdict(list)
            for row in self._rows_of(source):
                index[tuple([_stored(row, name) for name in names])].append(row)
        return index

    def _with_any(self, source: Source, name: str, values: Iterable[object]) -> list[Row]:
        index = self._index(source, name)
        rows = [row for value in values if value is not None for row in index.get((value,), ())]
        return sorted(rows, key=attrgetter("number"))


def _stored(row: Row, name: str) -> object:
    """Returns the value that SQL would compare. A row sets it aside under another name if it is uncertain."""
    return row.columns[name if name in row.columns else f"_{name}"]


class _PreloadedDecoder(Decoder):
    """Decodes all of a run's requests and events at the start. It reads an exchange, and counts tokens, only once."""

    def __init__(self, db: sqlite3.Connection, run: Run) -> None:
        super().__init__(db)
        self.exchange = cache(self.exchange)
        self.request = cache(self._request)
        self.is_changed = cache(self.is_changed)  # type: ignore[method-assign]
        self.token_counter.of_delegation = cache(self.token_counter.of_delegation)  # type: ignore[method-assign]
        self._with_unfinished = {call for (call,) in db.execute(_WITH_FRAME, (FrameKind.UNFINISHED, run.number))}
        # A step takes less time in a loop of its own than in turn with the others.
        calls = [call for (call,) in db.execute("SELECT id FROM calls WHERE run = ?", (run.number,))]
        for load in (self.exchange, self.request):
            for call in calls:
                load(call)
        self._by_number: dict[int, DecodedEvent] = {}
        self._by_call: defaultdict[int, list[DecodedEvent]] = defaultdict(list)
        for event, frame, row in self.events("events.run = ?", run.number):
            self._by_number[row["id"]] = event, frame, row
            self._by_call[row["call"]].append((event, frame, row))

    @override
    def unfinished(self, call: int, after: int | None = None) -> list[str]:
        return super().unfinished(call, after) if call in self._with_unfinished else []

    @override
    def events_of(self, call: int) -> Iterator[DecodedEvent]:
        return iter(self._by_call[call])

    @override
    def event(self, number: int) -> DecodedEvent:
        return self._by_number[number]

    @override
    def _load_request(self, call: int) -> Request:
        return self.exchange(call).request

    @override
    def _decode(self, row: sqlite3.Row) -> tuple[Event | None, Frame]:
        return found[:2] if (found := self._by_number.get(row["id"])) else super()._decode(row)
