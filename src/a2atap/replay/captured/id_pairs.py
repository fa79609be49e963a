"""The pairs of recorded and live ids that all calls of a replay share."""

import hashlib
import re
from collections.abc import Callable, Container, Hashable, Sequence
from typing import NamedTuple

from a2atap.replay.captured.invented_ids import ID, RecordedIds, looks_random


class Template(NamedTuple):
    """A text, taken apart into the ids that may be paired and the rest."""

    key: bytes
    """A digest of the rest."""
    ids: tuple[str, ...]


class IdPairs:
    def __init__(self, recorded: RecordedIds) -> None:
        self._cassette = recorded
        self._recorded: dict[str, str] = {}
        """The recorded id for each live one."""
        self._live: dict[str, str] = {}
        """The latest live id for each recorded one."""
        self._paired_by: dict[str, Hashable] = {}
        self.has_changes = False
        """Whether any live id differs from its recorded one."""

    def recorded_template(self, text: str) -> Template:
        def kept(id_: str) -> str | None:
            if id_ in self._cassette.invented:
                return None
            self._cassette.data.add(id_)  # it may be new, if a mask or decoding has made it
            return id_

        return _template(text, kept)

    def live_template(self, text: str) -> Template:
        def kept(id_: str) -> str | None:
            recorded = self._recorded.get(id_, id_)
            return recorded if recorded in self._cassette.data else None

        return _template(text, kept)

    def recorded_id(self, live: str) -> str | None:
        """Returns the recorded id that a live one stands for, or None if it is new."""
        return self._recorded.get(live) or (live if live in self._cassette else None)

    def new_pairs(self, recorded: Template, live: Template, *, is_repeat: bool = False) -> dict[str, str] | None:
        """Returns the live id for each recorded one that would make two templates equal, or None if none would."""
        pairs: dict[str, str] = {}
        for old, new in zip(recorded.ids, live.ids, strict=True):
            if new == old and old in self._live:
                continue  # a reply has quoted it in a form that could not be rewritten
            known = self.recorded_id(new)
            is_free = old not in self._live or (is_repeat and self._paired_by.get(old) == recorded.key)
            if pairs.setdefault(old, new) != new or not (known == old if known else is_free):
                return None
        return pairs if len(set(pairs.values())) == len(pairs) else None

    def add(self, pairs: dict[str, str], made_by: Hashable = None) -> None:
        for recorded, live in pairs.items():
            self._paired_by.setdefault(recorded, made_by)
            self._live[recorded], self._recorded[live] = live, recorded
            self.has_changes |= live != recorded

    def pair_if_free(self, recorded_text: str, live_text: str) -> None:
        """Pairs the invented ids in something that didn't count in a match, such as a header or a masked stretch."""
        for old, new in side_by_side(recorded_text, live_text):
            if old in self._cassette.invented and old not in self._live and self.recorded_id(new) in (None, old):
                self.add({old: new})

    def follow(self, recorded_id: str, live_id: str) -> None:
        """Takes over a pair from the replay of A2A, which has rules of its own for conversations and tasks."""
        for old, new in side_by_side(recorded_id, live_id):
            if looks_random(old) and (old != new or old not in self._live):
                self.add({old: new})

    def recorded_context(self, live: str) -> str | None:
        """Returns the recorded conversation that an earlier call, which quoted this `contextId`, has paired it with."""
        is_paired = any(self._paired_by.get(self._recorded.get(id_, "")) for id_ in ID.findall(live))
        return self.to_recorded(live) if is_paired else None

    def to_live(self, text: str, keep: Container[str] = ()) -> str:
        return _renamed(text, self._live, keep) if self.has_changes else text

    def to_recorded(self, text: str, keep: Container[str] = ()) -> str:
        return _renamed(text, self._recorded, keep) if self.has_changes else text

    def is_free(self, recorded: str) -> bool:
        return recorded in self._cassette.invented and recorded not in self._live


def _renamed(text: str, names: dict[str, str], keep: Container[str]) -> str:
    return ID.sub(lambda found: found[0] if found[0] in keep else names.get(found[0], found[0]), text)


def _template(text: str, kept: Callable[[str], str | None]) -> Template:
    ids = []

    def replace(found: re.Match[str]) -> str:
        if (literal := kept(found[0])) is not None:
            return literal
        ids.append(found[0])
        return "\0"  # the text of JSON never has one

    rest = ID.sub(replace, text)
    return Template(hashlib.sha256(rest.encode(errors="surrogatepass")).digest(), tuple(ids))


def side_by_side(one: str, other: str) -> Sequence[tuple[str, str]]:
    """Returns the ids of two texts, position by position, or nothing if they don't have equally many."""
    ours, theirs = ID.findall(one), ID.findall(other)
    return list(zip(ours, theirs, strict=True)) if len(ours) == len(theirs) else ()
