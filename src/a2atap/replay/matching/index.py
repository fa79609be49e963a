"""Finds the recorded call for a live one, by its key and its conversation."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from a2atap.replay.matching.equal_calls import EqualCalls, Shortlist
from a2atap.replay.matching.misses import Candidate, Key
from a2atap.replay.tasks.recorded_tasks import RecordedCall


class Match(NamedTuple):
    call: RecordedCall
    among: EqualCalls
    """The calls with the same key, from which `call` was chosen."""


class MatchIndex:
    """One peer's recorded calls, by key and context. A look-up takes the same time however many there are."""

    def __init__(self) -> None:
        self._calls: defaultdict[tuple[Key, str | None], EqualCalls] = defaultdict(EqualCalls)
        self._first_turns: defaultdict[Key, EqualCalls] = defaultdict(EqualCalls)
        self._later_turns: defaultdict[Key, EqualCalls] = defaultdict(EqualCalls)
        self._contexts: dict[RecordedCall, str] = {}
        self._served: Counter[tuple[Key, str | None, RecordedCall]] = Counter()
        self._pairings: Counter[str] = Counter()
        """For a recorded context, how many live ones are paired with it."""
        self._cursors: Counter[tuple[Shortlist, str | None]] = Counter()
        """For a shortlist and a live context, how many calls at its start are known to be used."""
        self.recorded_context: dict[str, str] = {}
        """The recorded context id for each live one."""

    def add(self, call: RecordedCall, key: Key, candidate: Candidate, *, is_first: bool = True) -> None:
        """Indexes a call. `is_first` says that no other turn of its conversation has to come before it."""
        context = candidate.context
        self._calls[key, context].add(call, candidate)
        if context:
            self._contexts[call] = context
            (self._first_turns if is_first else self._later_turns)[key].add(call, candidate)

    def has(self, live: Candidate) -> bool:
        """Whether a call matches in any conversation, or in none."""
        groups = self._calls.get((live.key, None)), self._first_turns.get(live.key), self._later_turns.get(live.key)
        return any(calls.best_for(live).calls for calls in groups if calls)

    def find(
        self, key: Key, live: Candidate, preferred: RecordedCall | None = None, *, loosely: bool = False
    ) -> Match | None:
        """Returns the first unused of the nearest calls, the last of them once all are used, or None if none match.

        This doesn't mark the call as used: `serve` does. For `loosely`, see `EqualCalls.best_for`.
        """
        live_context = live.context
        context = self.recorded_context.get(live_context) if live_context else None
        if live_context and not context:
            if (key, live_context) not in self._calls or self._pairings[live_context]:
                return self._find_in_unpaired_context(key, live, loosely=loosely)
            context = live_context  # the client uses the same id every time
        if (calls := self._calls.get((key, context))) is None:
            return None
        if not (nearest := calls.best_for(live, loosely=loosely)).calls:
            return None
        if preferred and preferred in nearest:
            return Match(preferred, calls)
        unserved = self._first_unused(nearest, live_context, lambda call: self._served[key, live_context, call])
        return Match(unserved or nearest.calls[-1], calls)

    def serve(self, call: RecordedCall, key: Key, live_context: str | None) -> None:
        self._served[key, live_context, call] += 1
        if live_context and call in self._contexts:
            self.pair(self._contexts[call], live_context)

    def unserve(self, call: RecordedCall, key: Key, live_context: str | None) -> None:
        self._served[key, live_context, call] -= 1
        self._cursors.clear()

    def pair(self, recorded: str, live: str) -> None:
        if live not in self.recorded_context:
            self.recorded_context[live] = recorded
            self._pairings[recorded] += 1

    def unpair(self, live: str) -> None:
        if recorded := self.recorded_context.pop(live, None):
            self._pairings[recorded] -= 1
            self._cursors.clear()

    def _find_in_unpaired_context(self, key: Key, live: Candidate, *, loosely: bool) -> Match | None:
        """Finds the call for a new live context, preferring a recorded context that has no live one yet."""
        if (calls := self._first_turns.get(key) or self._later_turns.get(key)) is None:
            return None
        if not (nearest := calls.best_for(live, loosely=loosely)).calls:
            return None
        if call := self._first_unused(nearest, None, lambda call: self._pairings[self._contexts[call]]):
            return Match(call, calls)
        # Once all are paired, a conversation can be replayed again, but only from its start.
        return Match(nearest.calls[-1], calls) if key in self._first_turns else None

    def _first_unused(
        self, shortlist: Shortlist, live_context: str | None, uses: Callable[[RecordedCall], int]
    ) -> RecordedCall | None:
        position = self._cursors[shortlist, live_context]
        while position < len(shortlist.calls) and uses(shortlist.calls[position]):
            position += 1
        self._cursors[shortlist, live_context] = position
        return shortlist.calls[position] if position < len(shortlist.calls) else None
