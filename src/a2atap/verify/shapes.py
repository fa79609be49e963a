"""Compares the shape of JSON data: its keys and its types, but not its values."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from a2atap.model.fingerprints import BLANK_MARK, MARK
from a2atap.util.differences import child_path
from a2atap.util.values import Json, Object

ABSENT = "nothing"

_TYPES = {dict: "an object", list: "a list", str: "a string", bool: "a boolean", type(None): "null"}


class Change(NamedTuple):
    """One way in which a live peer differs from its recording."""

    place: str
    recorded: str
    live: str
    is_failure: bool = True
    """False for a change that is worth a warning only."""

    def __str__(self) -> str:
        return f"{self.place}: recorded {self.recorded}, live {self.live}"


def type_of(value: Json) -> str:
    """Whole numbers are no type of their own, since an SDK that uses protobuf writes 2 as 2.0."""
    return _TYPES.get(type(value), "a number")


@dataclass
class Shape:
    """What the recorded values at one place have in common. The items of a list are all at one place."""

    types: set[str] = field(default_factory=set)
    key_sets: dict[frozenset[str], None] = field(default_factory=dict)
    members: dict[str, "Shape"] = field(default_factory=dict)
    items: "Shape | None" = None
    is_redacted: bool = False

    @classmethod
    def of(cls, values: Iterable[Json]) -> Self:
        shape = cls()
        for value in values:
            shape.add(value)
        return shape

    def __str__(self) -> str:
        return " or ".join(sorted(self.types)) or "a redacted value"

    def add(self, value: Json) -> None:
        if value == BLANK_MARK:  # a rule may have hidden a value of any type
            self.is_redacted = True
            return
        self.types.add(type_of(value))
        if isinstance(value, dict):
            keys = [key for key in value if not MARK.search(key)]
            self.key_sets[frozenset(keys)] = None
            for key in keys:
                self.members.setdefault(key, Shape()).add(value[key])
        elif isinstance(value, list):
            for item in value:
                self.items = self.items or Shape()
                self.items.add(item)

    def changes(self, live: Json, path: str) -> Iterator[Change]:
        if isinstance(live, str) and MARK.fullmatch(live):
            if not (self.is_redacted or type_of(live) in self.types):
                yield Change(path, str(self), "a redacted value")
        elif type_of(live) not in self.types:
            if not (self.is_redacted and isinstance(live, str)):
                yield Change(path, str(self), type_of(live), is_failure=not self.is_redacted)
        elif isinstance(live, dict):
            yield from self._object_changes(live, path)
        elif isinstance(live, list):
            yield from self._list_changes(live, path)

    def missing(self, choices: Iterable[frozenset[str]], path: str) -> Iterator[Change]:
        """Reports the smallest of some sets of missing keys."""
        keys = min(choices, key=len)
        return (Change(child_path(path, key), str(self.members[key]), ABSENT) for key in sorted(keys))

    def _object_changes(self, live: Object, path: str) -> Iterator[Change]:
        if frozenset(live) not in self.key_sets:
            yield from self.missing((keys.difference(live) for keys in self.key_sets), path)
        for key, value in live.items():
            if key in self.members:
                yield from self.members[key].changes(value, child_path(path, key))
            elif not MARK.search(key):
                yield Change(child_path(path, key), ABSENT, type_of(value), is_failure=False)

    def _list_changes(self, live: list[Json], path: str) -> Iterator[Change]:
        if self.items and live:
            for index, item in enumerate(live):
                yield from self.items.changes(item, child_path(path, index))
        elif self.items:
            yield Change(path, "a list with items", "an empty list, so no item was compared", is_failure=False)
        elif live:
            yield Change(path, "an empty list", "a list with items, which were not compared", is_failure=False)


def data_changes(recorded: Sequence[Json], live: Sequence[Json], path: str) -> Iterator[Change]:
    """Compares the values of some data parts. Unlike the items of a list, each recorded shape must still be there."""
    shape = Shape.of(recorded)
    for value in live:
        yield from shape.changes(value, path)
    if objects := [value for value in live if isinstance(value, dict)]:
        for keys in shape.key_sets:
            yield from shape.missing((keys.difference(each) for each in objects), path)
    if len(shape.types) > 1:
        yield from (Change(path, gone, ABSENT) for gone in sorted(shape.types - {*map(type_of, live)}))
