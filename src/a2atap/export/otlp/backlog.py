"""Reads a live run's spans in batches, as they become final. The recording is the queue, so memory stays bounded."""

import time
from itertools import islice

from a2atap.export.otlp.spans import BATCH, Span, Spans
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import EndReason
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, DELEGATIONS, Source
from a2atap.store.read.recording import Recording
from a2atap.viewmodel.status.failures import LastCall, note_call

# An abandoned task never ends, so past either limit its span is sent unfinished.
MOST_UNFINISHED = 5000
IDLE_SECONDS = 600


class _CapturedBacklog:
    """Follows one source of captured calls."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._newest = 0
        self._open: list[int] = []
        self.is_behind = False

    def take(self, recording: Recording, *, is_over: bool) -> list[Row]:
        new = [number for number, *_ in recording.numbers(self._source, after=self._newest, limit=BATCH)]
        self._newest, self.is_behind = max(new, default=self._newest), len(new) == BATCH
        calls = recording.numbered(self._source, [*self._open, *new])
        self._open = [] if is_over else [call.number for call in calls if call.ended is None]
        return [call for call in calls if is_over or call.ended is not None]


class Backlog:
    def __init__(self, *, with_text: bool = False) -> None:
        self._spans = Spans(with_text=with_text)
        self._newest_call = self._newest_delegation = 0
        self._open_calls: dict[int, int | None] = {}
        """Maps the number of each open call to the number of its delegation."""
        self._unfinished: dict[int, LastCall] = {}
        self._captured = [_CapturedBacklog(source) for source in CAPTURED_SOURCES]
        self.is_behind = False
        """True if the last batch was full, so that more spans may be waiting."""

    def take(self, recording: Recording, *, is_over: bool = False) -> list[Span]:
        """Return the next batch of final spans. With `is_over`, unfinished calls and delegations count as final."""
        new = [number for number, *_ in recording.numbers(CALLS, after=self._newest_call, limit=BATCH)]
        calls = recording.numbered(CALLS, [*self._open_calls, *new])
        self._newest_call = max(new, default=self._newest_call)
        ended = [call for call in calls if is_over or call["ended"] != EndReason.OPEN]
        self._open_calls = {call.number: call.columns["_delegation"] for call in calls}
        for call in ended:
            del self._open_calls[call.number]
        self._track(calls)
        is_up_to_date = len(new) < BATCH
        delegations = self._final_delegations(recording, ended, is_up_to_date=is_up_to_date, is_over=is_over)
        spans = self._spans.of_calls(recording, ended)
        spans += self._spans.of_delegations(recording, delegations, self._unfinished)
        for row in delegations:
            del self._unfinished[row.number]
        for each in self._captured:
            spans += self._spans.of_captured(recording, each.take(recording, is_over=is_over))
        has_more_captured = any(each.is_behind for each in self._captured)
        self.is_behind = not is_up_to_date or len(delegations) >= BATCH or has_more_captured
        return spans

    def _track(self, calls: list[Row]) -> None:
        """Track the last call of each new or unfinished delegation. One whose span was sent is not tracked again."""
        newest = self._newest_delegation
        for call in calls:
            number = call.columns["_delegation"] or 0
            if number > newest or number in self._unfinished:
                note_call(self._unfinished, call)
                self._newest_delegation = max(self._newest_delegation, number)

    def _final_delegations(
        self, recording: Recording, ended: list[Row], *, is_up_to_date: bool, is_over: bool
    ) -> list[Row]:
        busy = set(self._open_calls.values())
        idle = [number for number in self._unfinished if number not in busy]
        given_up = set(idle[: max(len(idle) - MOST_UNFINISHED, 0)])
        if is_up_to_date:
            cutoff = float("inf") if is_over else time.time() - IDLE_SECONDS
            given_up.update(islice((number for number in idle if self._unfinished[number].at < cutoff), BATCH))
        changed = {call.columns["_delegation"] for call in ended}.intersection(idle)
        rows = recording.numbered(DELEGATIONS, sorted(changed | given_up))
        return [row for row in rows if row.number in given_up or self._has_stopped(row)]

    def _has_stopped(self, delegation: Row) -> bool:
        """Return whether the delegation ended for good, in a call that a batch has covered already.

        The recording may be ahead of the batches.
        """
        if delegation.ended is None or phase(delegation["state"]) is Phase.INTERRUPTED:
            return False
        return delegation.ended <= self._unfinished[delegation.number].at
