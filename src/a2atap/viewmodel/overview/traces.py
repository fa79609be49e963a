"""Gives each delegation and call its trace and span ids. They are hashes, so a run always gets the same ones."""

import re
from collections import OrderedDict
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from a2atap.http.trace_context import trace_context
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, DELEGATIONS
from a2atap.store.read.recording import Recording
from a2atap.util.text import encodable

_CACHE_SIZE = 20_000


class SpanPosition(NamedTuple):
    trace: str
    span: str
    parent: str | None


class TraceLayout:
    def __init__(self) -> None:
        self._positions: OrderedDict[int, SpanPosition] = OrderedDict()

    def of_calls(self, recording: Recording, calls: Sequence[Row]) -> list[SpanPosition]:
        """Return each call's position: inside the delegation that it is part of or was caused by, or at the top."""
        numbers = [call.columns["_delegation" if call.source is CALLS else "_parent"] for call in calls]
        outer = self.of_delegations(recording, [*filter(None, numbers)])
        return [
            _child_position(outer[number], recording, call) if number else _root_position(recording, call, call)
            for call, number in zip(calls, numbers, strict=True)
        ]

    def of_delegations(self, recording: Recording, numbers: Sequence[int]) -> dict[int, SpanPosition]:
        positions: dict[int, SpanPosition] = {}
        unplaced: dict[int, Row] = {}
        wanted = set(numbers)
        while wanted:
            positions |= {number: self._positions[number] for number in wanted if number in self._positions}
            unknown = list(wanted - positions.keys())
            rows = recording.numbered(DELEGATIONS, unknown) if unknown else []
            unplaced |= {row.number: row for row in rows}
            wanted = {row.columns["_parent"] for row in rows if row["parent"]} - unplaced.keys()
        sends = [row.columns["_call"] for row in unplaced.values() if not row["parent"]]
        first_calls = {call["id"]: call for call in recording.numbered(CALLS, sends)} if sends else {}
        for number, row in sorted(unplaced.items()):  # a parent is older than its children
            positions[number] = self._positions[number] = (
                _child_position(positions[row.columns["_parent"]], recording, row)
                if row["parent"]
                else _root_position(recording, row, first_calls[row["call"]])
            )
        while len(self._positions) > _CACHE_SIZE:
            self._positions.popitem(last=False)
        return positions


def _child_position(outer: SpanPosition, recording: Recording, row: Row) -> SpanPosition:
    return SpanPosition(outer.trace, _digest(recording, row)[:16], outer.span)


def _root_position(recording: Recording, row: Row, call: Row) -> SpanPosition:
    """Position a top-level span. It joins the trace that the request names, which links the spans of several taps."""
    params = call["request"] if call.source is CALLS else None
    digest, context = _digest(recording, row), trace_context(tuple(call["headers"].items()), params)
    if context is None:
        return SpanPosition(digest[-32:], digest[:16], None)
    if context.carrier == "traceparent":
        return SpanPosition(context.trace, digest[:16], context.span)
    digits = context.trace.lower().replace("-", "")
    if not re.fullmatch(r"(?!0+$)[0-9a-f]{32}", digits):
        digits = sha256(encodable(context.trace).encode()).hexdigest()[:32]
    return SpanPosition(digits, digest[:16], None)


def _digest(recording: Recording, row: Row) -> str:
    began = next(run.at for run in recording.runs if run.number == row["run"])
    return sha256(f"{began} {row.began} {row['id']}".encode()).hexdigest()
