"""Decides which arrows a sequence has, and in which order, without decoding a body."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from typing import NamedTuple, override

from a2atap.model.states import BAD_STATES
from a2atap.model.traffic import EndReason
from a2atap.protocol import operations as op
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, DELEGATIONS, EVENTS, TRANSITIONS
from a2atap.store.read.feed import Feed, Reading
from a2atap.store.read.recording import Recording
from a2atap.viewmodel.diagrams.summary import Summary, are_drawn, is_over
from a2atap.viewmodel.status.failures import call_failure, captured_failure

ROUTINE_METHODS = (op.GET_TASK, op.PUSH, *op.CARDS)


class Cause(IntEnum):
    """What an arrow shows. Arrows that share a time go in this order."""

    REQUEST = auto()
    MESSAGE = auto()
    TRANSITION = auto()
    ENDING = auto()
    CAPTURED = auto()


class ArrowKey(NamedTuple):
    """Sorts as the arrows do, and is enough to find an arrow's row."""

    at: float
    cause: Cause
    began: float
    """For a captured call, its start, so that its answer goes before the next call's request."""
    source: str
    number: int
    is_answer: bool = False
    is_failure: bool = False


class ArrowOrder(Summary[ArrowKey]):
    """Card fetches, polls with no news and MCP's setup have arrows only if they failed."""

    def __init__(self) -> None:
        super().__init__(
            Feed(CALLS, ("method", "error", "first_event", "_delegation"), _of_calls),
            Feed(EVENTS, ("kind",), _of_messages, kind="message"),
            Feed(TRANSITIONS, ("to",), _of_transitions),
            *(Feed(source, ("id", "error", "status"), _of_captured) for source in CAPTURED_SOURCES),
        )
        self.keys: list[ArrowKey] = []
        self.failures: list[ArrowKey] = []

    def index_at(self, at: float) -> int:
        """Return the index of the first arrow at a time, or after it."""
        return bisect_left(self.keys, at, key=lambda key: key.at)

    def next_failure(self, after: int) -> int | None:
        """Return the index of the first failure after an index, or else of the first of all."""
        if not self.failures:
            return None
        place = bisect_left(self.failures, self.keys[after + 1]) if after + 1 < len(self.keys) else 0
        return bisect_left(self.keys, self.failures[place % len(self.failures)])

    @override
    def _apply(self, removed: list[ArrowKey], added: list[ArrowKey]) -> None:
        _change(self.keys, removed, added)
        _change(self.failures, *([key for key in keys if key.is_failure] for keys in (removed, added)))


def _change(keys: list[ArrowKey], removed: list[ArrowKey], added: list[ArrowKey]) -> None:
    for key in removed:
        del keys[bisect_left(keys, key)]
    if added:
        start, end = bisect_left(keys, min(added)), bisect_left(keys, max(added))
        keys[start:end] = sorted(keys[start:end] + added)


def _key(row: Row, cause: Cause, at: float, *, is_answer: bool = False, is_failure: bool = False) -> ArrowKey:
    began = row.began if cause is Cause.CAPTURED else 0
    return ArrowKey(at, cause, began, row.source.name, row.number, is_answer, is_failure)


def _of_calls(recording: Recording, calls: Sequence[Row]) -> Iterator[Reading[ArrowKey]]:
    left = {call.number: call.columns["_delegation"] for call in calls if call.ending == EndReason.CLIENT_CLOSED}
    found = recording.picked(DELEGATIONS, ("state", "task_id"), _id=set(left.values())) if left else []
    delegations = {row.number: row for row in found}
    for call in calls:
        keys, failure, left_behind = [], call_failure(call), delegations.get(left.get(call.number, 0))
        if failure or call["method"] not in ROUTINE_METHODS:
            keys.append(_key(call, Cause.REQUEST, call.began))
        if failure or (left_behind and left_behind.ended is None):
            keys.append(_key(call, Cause.ENDING, call.ended or call.began, is_failure=bool(failure)))
        yield Reading(keys, call.ending != EndReason.OPEN and (not left_behind or is_over(left_behind)))


def _of_messages(_: Recording, events: Sequence[Row]) -> Iterator[Reading[ArrowKey]]:
    return (Reading([_key(event, Cause.MESSAGE, event.began)]) for event in events)


def _of_transitions(_: Recording, steps: Sequence[Row]) -> Iterator[Reading[ArrowKey]]:
    return (Reading([_key(step, Cause.TRANSITION, step.began, is_failure=step["to"] in BAD_STATES)]) for step in steps)


def _of_captured(recording: Recording, calls: Sequence[Row]) -> Iterator[Reading[ArrowKey]]:
    for call, is_drawn in zip(calls, are_drawn(recording, calls), strict=True):
        keys, failure = [_key(call, Cause.CAPTURED, call.began)], captured_failure(call)
        if failure or call.ended is not None:
            keys.append(_key(call, Cause.CAPTURED, call.ended or call.began, is_answer=True, is_failure=bool(failure)))
        yield Reading(keys if is_drawn else [], call.ended is not None and call.ending != EndReason.OPEN)
