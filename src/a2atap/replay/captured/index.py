"""Finds recorded calls by their text, apart from invented ids. The time doesn't depend on how many there are."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from a2atap.replay.captured.id_pairs import IdPairs, Template


class Usable(Protocol):
    uses: int


class IndexMatch[Call](NamedTuple):
    call: Call
    pairs: dict[str, str]
    """The live id for each invented one in the call."""
    key: bytes


@dataclass
class _Queue[Call]:
    entries: list[tuple[Call, Template]] = field(default_factory=list)
    first_unused: int = 0


class TemplateIndex[Call: Usable]:
    def __init__(self, ids: IdPairs) -> None:
        self._ids = ids
        self._queues: defaultdict[tuple[bytes, str | None], _Queue[Call]] = defaultdict(_Queue)
        """The calls with one key: all of them under None, and again under each of their ids."""

    def add(self, call: Call, text: str) -> None:
        template = self._ids.recorded_template(text)
        for id_ in (None, *set(template.ids)):
            self._queues[template.key, id_].entries.append((call, template))

    def find(self, text: str) -> IndexMatch[Call] | None:
        """Returns the first unused call that fits, or else the last used one. It changes no pairs and no `uses`."""
        live = self._ids.live_template(text)
        known = {None, *map(self._ids.recorded_id, live.ids)}
        queues = (self._queues.get((live.key, id_)) or _Queue() for id_ in known)
        queue = min(queues, key=lambda each: len(each.entries))
        while queue.first_unused < len(queue.entries) and queue.entries[queue.first_unused][0].uses:
            queue.first_unused += 1
        for position in range(queue.first_unused, len(queue.entries)):
            call, recorded = queue.entries[position]
            if not call.uses and (pairs := self._ids.new_pairs(recorded, live)) is not None:
                return IndexMatch(call, pairs, live.key)
        for call, recorded in reversed(queue.entries):
            if call.uses and (pairs := self._ids.new_pairs(recorded, live, is_repeat=True)) is not None:
                return IndexMatch(call, pairs, live.key)
        return None
