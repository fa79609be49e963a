"""Where each delegation and call goes in a trace. The ids are derived, so the same run always gets the same ones."""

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

_REMEMBERED = 20_000


class SpanPosition(NamedTuple):
    trace: str
    span: str
    parent: str | None


class TraceLayout:
    def __init__(self) -> None:
        self._places: OrderedDict[int, SpanPosition] = OrderedDict()

    def of_calls(self, recording: Recording, calls: Sequence[Row]) -> list[SpanPosition]:
        """Inside its delegation's span, or by itself if it is part of none."""
        outer = self.of_delegations(recording, [number for call in calls if (number := call.columns["_delegation"])])
        return [
            _inside(outer[number], recording, call)
            if (number := call.columns["_delegation"])
            else _outermost(recording, call, call)
            for call in calls
        ]

    def of_delegations(self, recording: Recording, numbers: Sequence[int]) -> dict[int, SpanPosition]:
        places: dict[int, SpanPosition] = {}
        unplaced: dict[int, Row] = {}
        wanted = set(numbers)
        while wanted:
            places |= {number: self._places[number] for number in wanted if number in self._places}
            unknown = list(wanted - places.keys())
            rows = recording.numbered(DELEGATIONS, unknown) if unknown else []
            unplaced |= {row.number: row for row in rows}
            wanted = {row.columns["_parent"] for row in rows if row["parent"]} - unplaced.keys()
        sends = [row.columns["_call"] for row in unplaced.values() if not row["parent"]]
        first_calls = {call["id"]: call for call in recording.numbered(CALLS, sends)} if sends else {}
        for number, row in sorted(unplaced.items()):  # a parent is older than its children
            places[number] = self._places[number] = (
                _inside(places[row.columns["_parent"]], recording, row)
                if row["parent"]
                else _outermost(recording, row, first_calls[row["call"]])
            )
        while len(self._places) > _REMEMBERED:
            self._places.popitem(last=False)
        return places


def _inside(outer: SpanPosition, recording: Recording, row: Row) -> SpanPosition:
    return SpanPosition(outer.trace, _digest(recording, row)[:16], outer.span)


def _outermost(recording: Recording, row: Row, call: Row) -> SpanPosition:
    """It joins the trace that its caller names, which is how the spans of several taps come together."""
    own, carried = _digest(recording, row), trace_context(tuple(call["headers"].items()), call["request"])
    if carried is None:
        return SpanPosition(own[-32:], own[:16], None)
    if carried.carrier == "traceparent":
        return SpanPosition(carried.trace, own[:16], carried.span)
    digits = carried.trace.lower().replace("-", "")
    if not re.fullmatch(r"(?!0+$)[0-9a-f]{32}", digits):
        digits = sha256(encodable(carried.trace).encode()).hexdigest()[:32]
    return SpanPosition(digits, own[:16], None)


def _digest(recording: Recording, row: Row) -> str:
    began = next(run.at for run in recording.runs if run.number == row["run"])
    return sha256(f"{began} {row.began} {row['id']}".encode()).hexdigest()
