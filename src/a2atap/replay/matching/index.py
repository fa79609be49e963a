"""Finds the recorded call for a live one, by its key and its conversation."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from a2atap.replay.matching.equal_calls import EqualCalls, Shortlist
from a2atap.replay.matching.misses import Key
from a2atap.replay.tasks.recorded_tasks import RecordedCall
from a2atap.util.values import Json


class Match(NamedTuple):
    take: RecordedCall
    among: EqualCalls
    """The calls that it was chosen from."""


class MatchIndex:
    """One peer's. Each look-up takes the same time however many calls there are."""

    def __init__(self) -> None:
        self._calls: defaultdict[tuple[Key, str | None], EqualCalls] = defaultdict(EqualCalls)
        self._first_turns: defaultdict[Key, EqualCalls] = defaultdict(EqualCalls)
        self._later_turns: defaultdict[Key, EqualCalls] = defaultdict(EqualCalls)
        self._contexts: dict[RecordedCall, str] = {}
        self._served: Counter[tuple[Key, str | None, RecordedCall]] = Counter()
        self._pairings: Counter[str] = Counter()
        """For a recorded context, how many live ones are paired with it."""
        self._cursors: Counter[tuple[Shortlist, str | None]] = Counter()
        """For a shortlist and a live context, how many calls at its start are known to be taken."""
        self.recorded_context: dict[str, str] = {}
        """By the live one."""

    def add(
        self, take: RecordedCall, key: Key, context: str | None, full_content: Json, *, is_first: bool = True
    ) -> None:
        """`is_first` says that no earlier turn of its conversation has to come before it."""
        self._calls[key, context].add(take, full_content)
        if context:
            self._contexts[take] = context
            (self._first_turns if is_first else self._later_turns)[key].add(take, full_content)

    def has(self, key: Key) -> bool:
        return (key, None) in self._calls or key in self._first_turns or key in self._later_turns

    def find(
        self, key: Key, live_context: str | None, full_content: Json, preferred: RecordedCall | None = None
    ) -> Match | None:
        """The next of the nearest in recorded order, and after those the last again. `serve` uses it up."""
        context = self.recorded_context.get(live_context) if live_context else None
        if live_context and not context:
            if (key, live_context) not in self._calls or self._pairings[live_context]:
                return self._in_a_free_conversation(key, full_content)
            context = live_context  # the client uses the same id every time
        if (calls := self._calls.get((key, context))) is None:
            return None
        nearest = calls.nearest(full_content)
        if preferred and preferred in nearest:
            return Match(preferred, calls)
        unserved = self._first_free(nearest, live_context, lambda take: self._served[key, live_context, take])
        return Match(unserved or nearest.takes[-1], calls)

    def serve(self, take: RecordedCall, key: Key, live_context: str | None) -> None:
        self._served[key, live_context, take] += 1
        if live_context and take in self._contexts:
            self.pair(self._contexts[take], live_context)

    def put_back(self, take: RecordedCall, key: Key, live_context: str | None) -> None:
        self._served[key, live_context, take] -= 1
        self._cursors.clear()

    def pair(self, recorded: str, live: str) -> None:
        if live not in self.recorded_context:
            self.recorded_context[live] = recorded
            self._pairings[recorded] += 1

    def unpair(self, live: str) -> None:
        if recorded := self.recorded_context.pop(live, None):
            self._pairings[recorded] -= 1
            self._cursors.clear()

    def _in_a_free_conversation(self, key: Key, full_content: Json) -> Match | None:
        if (calls := self._first_turns.get(key) or self._later_turns.get(key)) is None:
            return None
        nearest = calls.nearest(full_content)
        if take := self._first_free(nearest, None, lambda take: self._pairings[self._contexts[take]]):
            return Match(take, calls)
        # Once all are taken, one may be had again, but only from its start.
        return Match(nearest.takes[-1], calls) if key in self._first_turns else None

    def _first_free(
        self, calls: Shortlist, live_context: str | None, uses: Callable[[RecordedCall], int]
    ) -> RecordedCall | None:
        position = self._cursors[calls, live_context]
        while position < len(calls.takes) and uses(calls.takes[position]):
            position += 1
        self._cursors[calls, live_context] = position
        return calls.takes[position] if position < len(calls.takes) else None
