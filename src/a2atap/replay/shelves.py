"""Finds the recorded call for a live one, by its key and its conversation."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from a2atap.replay.script import Take

type Key = tuple[str, str, str]
"""The method, the endpoint and the content."""


@dataclass
class _Shelf:
    """Calls with one key that name a conversation."""

    takes: list[tuple[Take, str]] = field(default_factory=list)
    taken: int = 0
    """The conversations of those before this are all spoken for."""
    last_opener: str | None = None


class Shelves:
    """One peer's. Each look-up takes the same time however many calls there are."""

    def __init__(self) -> None:
        self._takes: defaultdict[tuple[Key, str | None], list[Take]] = defaultdict(list)
        self._in_conversations: defaultdict[Key, _Shelf] = defaultdict(_Shelf)
        self._opened: set[str] = set()
        self._served: Counter[tuple[Key, str | None]] = Counter()
        self._spoken_for: set[str] = set()
        self.recorded_context: dict[str, str] = {}
        """By the live one."""

    def add(self, take: Take, key: Key, context: str | None) -> None:
        self._takes[key, context].append(take)
        if context:
            self._in_conversations[key].takes.append((take, context))
            if context not in self._opened:
                self._in_conversations[key].last_opener = context
        self._opened.update(filter(None, (context, take.story.context_id if take.story else None)))

    def pair(self, recorded: str, live: str) -> None:
        self.recorded_context.setdefault(live, recorded)
        self._spoken_for.add(recorded)

    def has(self, key: Key) -> bool:
        return (key, None) in self._takes or key in self._in_conversations

    def take(self, key: Key, live_context: str | None) -> Take | None:
        """The next in recorded order, and after those the last again."""
        context = live_context and (self.recorded_context.get(live_context) or self._free_context(key, live_context))
        if (live_context and not context) or (key, context) not in self._takes:
            return None
        if context and live_context:
            self.pair(context, live_context)
        takes, position = self._takes[key, context], self._served[key, live_context]
        self._served[key, live_context] += 1
        return takes[min(position, len(takes) - 1)]

    def _free_context(self, key: Key, live: str) -> str | None:
        if (key, live) in self._takes and live not in self._spoken_for:
            return live  # the client uses the same id every time
        shelf = self._in_conversations.get(key)
        if shelf is None:
            return None
        while shelf.taken < len(shelf.takes) and shelf.takes[shelf.taken][1] in self._spoken_for:
            shelf.taken += 1
        # Once all are spoken for, one may be had again, but only from its start.
        return shelf.takes[shelf.taken][1] if shelf.taken < len(shelf.takes) else shelf.last_opener
