"""The pane's list of calls and their events, with the gap before each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from a2atap.query.rows import Row
from a2atap.query.sources import CAPTURED_SOURCES
from a2atap.store.read.recording import EventOutline, Recording
from a2atap.util.text import one_line
from a2atap.viewmodel.captured.frames import frame_words
from a2atap.viewmodel.labels import Label, Line, Tone, field_lines, joined, state_label
from a2atap.viewmodel.pane.summary import calls_of
from a2atap.viewmodel.related import RelatedRows

_TEXT_WIDTH = 200
_SHORTEST_LONG_GAP = 0.25
_ALWAYS_LONG_GAP = 5.0
_TIMES_THE_USUAL = 4


class EventRow(NamedTuple):
    key: str
    is_call: bool
    gap: float | None
    """The seconds since the call's previous event, or since it began. For a call, since the one before it began."""
    is_long_gap: bool
    line: Line


@dataclass(frozen=True)
class EventPage:
    total: int
    rows: list[EventRow]
    longest: int | None
    """The index of the row after the longest gap, if that gap is long."""


def event_page(related: RelatedRows, row: Row, first: int, count: int) -> EventPage:
    steps = list(_steps(related.recording, calls_of(related, row)))
    gaps = [gap for gap, step in steps if gap is not None and not isinstance(step, Row)]
    long_gap = min(max(_TIMES_THE_USUAL * median(gaps or [0]), _SHORTEST_LONG_GAP), _ALWAYS_LONG_GAP)
    rows = [
        EventRow(step.handle, True, gap, False, _call_line(step))
        if isinstance(step, Row)
        else EventRow(step.id or f"frame {index}", False, gap, (gap or 0) >= long_gap, _event_line(step))
        for index, (gap, step) in enumerate(steps[first : first + count], first)
    ]
    longest = max(gaps, default=0)
    at_longest = (index for index, (gap, step) in enumerate(steps) if gap == longest and not isinstance(step, Row))
    return EventPage(len(steps), rows, next(at_longest) if longest >= long_gap else None)


def _steps(recording: Recording, calls: Sequence[Row]) -> Iterator[tuple[float | None, Row | EventOutline]]:
    for earlier, call in pairwise([*calls[:1], *calls]):
        yield None if call is earlier else round(call.began - earlier.began, 4), call
        before = call.began
        for event in _frames(recording, call) if call.source in CAPTURED_SOURCES else recording.event_outlines(call):
            yield round(event.at - before, 4), event
            before = event.at


def _frames(recording: Recording, call: Row) -> Iterator[EventOutline]:
    return (EventOutline("", at, kind, None, text) for at, kind, text in frame_words(recording.exchange(call)))


def _call_line(call: Row) -> Line:
    fields = ("id", "at") if call.source in CAPTURED_SOURCES else ("id", "method", "at", "ended")
    return joined(field_lines(call, *fields))


def _event_line(event: EventOutline) -> Line:
    labels = (
        Label(event.id, Tone.ID),
        Label(one_line(event.kind), Tone.BAD if event.kind in ("error", "undecodable") else Tone.FAINT),
        state_label(event.state) if event.state else Label(""),
        Label(one_line(event.text or "", _TEXT_WIDTH)),
    )
    return joined((label,) for label in labels if label.text)
