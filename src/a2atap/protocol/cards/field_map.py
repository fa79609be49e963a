"""Moves the fields of a JSON object to other paths, as a dialect's `field_map` says.

A pattern is a path in which `[]` stands for every item of a list. A `[]` inside a target lines its items up with those
of a list in the source. One at the end of a target appends.
"""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.limits import TEXT_FILE_BYTES
from a2atap.util.values import FieldPath, Json, Object

EACH = "[]"
_PATTERN = re.compile(r"[^.\[\]]+(?:\.[^.\[\]]+|\[[0-9]{0,2}\]){0,31}")
_GONE = object()


class Move(NamedTuple):
    source: FieldPath
    target: FieldPath | None
    """None for a field that is dropped."""

    @property
    def appends(self) -> bool:
        return self.target is not None and self.target[-1] == EACH


def parse_pattern(text: str) -> FieldPath | None:
    """Parses a path such as `tools[].id` or `urls[0]`. Returns None if it is malformed."""
    if not _PATTERN.fullmatch(text):
        return None
    return tuple(key or (int(index) if index else EACH) for key, index in re.findall(r"([^.\[\]]+)|\[(\d*)\]", text))


def written(path: FieldPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else step if step == EACH else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def find(value: Json, pattern: FieldPath, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Json]]:
    """Yields each field that fits the pattern, with its path."""
    if not pattern:
        yield path, value
        return
    step, keys = pattern[0], range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    for key in keys if step == EACH and isinstance(value, list) else [step] if step in keys else ():
        yield from find(value[key], pattern[1:], (*path, key))


def without(value: Json, taken: Set[FieldPath], path: FieldPath = ()) -> Json:
    """Returns a copy of the value at `path` without the `taken` fields inside it, or the containers that they empty."""

    def rest(member: Json, key: str | int) -> Json:
        if (*path, key) in taken:
            return _GONE
        left = without(member, taken, (*path, key))
        return _GONE if member and not left else left

    if isinstance(value, dict):
        return {key: left for key, member in value.items() if (left := rest(member, key)) is not _GONE}
    if not isinstance(value, list):
        return value
    items = [(member, rest(member, index)) for index, member in enumerate(value)]
    if all(left is _GONE for _, left in items):
        return []
    # An object that is emptied keeps its place, so that the later ones stay in line with their sources.
    return [{} if left is _GONE else left for member, left in items if left is not _GONE or isinstance(member, dict)]


@dataclass
class FieldMover:
    """Copies fields of `source` into `result`, and never replaces a value that is there."""

    source: Object
    result: Object
    moves: Sequence[Move]
    taken: Set[FieldPath]
    """The path of every field that is moved or dropped."""
    moved: dict[Move, int] = field(default_factory=dict)
    conflicts: list[tuple[FieldPath, FieldPath]] = field(default_factory=list)
    """The source and the target of each value whose place was taken."""
    origins: dict[FieldPath, FieldPath] = field(default_factory=dict)
    """Where in the source each new field and list item came from."""
    _size: int = 0
    _appended: set[tuple[FieldPath, str]] = field(default_factory=set)

    def run(self) -> None:
        # A whole object or list has to be in place before anything is put inside it.
        for move in sorted(self.moves, key=lambda each: len(each.target or ())):
            if move.target and any(value is not None for _, value in find(self.source, move.source)):
                self._fill(move, move.target, ())

    def _fill(self, move: Move, target: FieldPath, item: FieldPath) -> None:
        """`item` is the source's list item for the last `[]` that has been given an index in `target`."""
        if EACH in target[:-1]:
            at = target.index(EACH)
            items = find(self.source, _within(item, self._list_behind(move, at)))
            for index, (path, _) in enumerate(items):
                self._holder((*target[:at], index, target[at + 1]))  # an item that lacks the field keeps its place
                self.origins.setdefault((*target[:at], index), path)
                self._fill(move, (*target[:at], index, *target[at + 1 :]), path)
            return
        for path, value in find(self.source, _within(item, move.source)):
            if value is None:
                continue
            copy = without(value, self.taken, path)
            self._size += len(jsontext.dump(copy))  # a value that is given to each item of a list is multiplied
            if self._size > TEXT_FILE_BYTES:
                raise BadInput(f"the converted card would be larger than the limit of {TEXT_FILE_BYTES // 2**20} MiB.")
            if self._append(target[:-1], copy, path) if move.appends else self._put(target, copy, path):
                self.moved[move] = self.moved.get(move, 0) + 1
            else:
                self.conflicts.append((path, target))

    def _list_behind(self, move: Move, at: int) -> FieldPath:
        """Returns the source's list whose items become those of the `[]` at position `at` of the move's target.

        It is the outermost related list from which a field of those items is filled. So `groups[].tools[].id` makes one
        skill of each tool, and a value from further out is given to each of them.
        """
        assert move.target is not None
        own, target_list = _innermost_list(move.source), move.target[: at + 1]
        lists = (
            _innermost_list(other.source)
            for other in self.moves
            if other.target and _innermost_list(other.target) == target_list
        )
        related = [each for each in lists if each and each[: len(own)] == own[: len(each)]]
        own_lists = [own[: index + 1] for index, step in enumerate(own) if step == EACH][: target_list.count(EACH)]
        return min(related, key=len, default=own_lists[-1] if own_lists else ())

    def _holder(self, path: FieldPath) -> Json:
        """Returns the container of the field at `path`, made if need be, or None if another value is in the way."""
        holder: Json = self.result
        for step, following in pairwise(path):
            kind = list if isinstance(following, int) or following == EACH else dict
            if isinstance(step, int):
                holder += [kind() for _ in range(len(holder), step + 1)]
            elif holder.get(step) is None:
                holder[step] = kind()
            if not isinstance(holder := holder[step], kind):
                return None
        return holder

    def _put(self, target: FieldPath, value: Json, origin: FieldPath) -> bool:
        if (holder := self._holder(target)) is None:
            return False
        key = target[-1]
        if isinstance(key, int):
            holder += [None] * (key + 1 - len(holder))
        if (there := holder[key] if isinstance(key, int) else holder.get(key)) is not None:
            return type(there) is type(value) and bool(there == value)
        holder[key], self.origins[target] = value, origin
        return True

    def _append(self, target: FieldPath, value: Json, origin: FieldPath) -> bool:
        if (items := self._holder((*target, 0))) is None:
            return False
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, str):
                if (target, each) in self._appended:
                    continue
                self._appended.add((target, each))
            self.origins[*target, len(items)] = origin
            items.append(each)
        return True


def _innermost_list(pattern: FieldPath) -> FieldPath:
    return pattern[: max((index + 1 for index, step in enumerate(pattern) if step == EACH), default=0)]


def _within(item: FieldPath, pattern: FieldPath) -> FieldPath:
    """Narrows a pattern to one list item, as far as the two share their path."""
    shared = 0
    for step, wanted in zip(item, pattern, strict=False):
        if step != wanted and not (wanted == EACH and isinstance(step, int)):
            break
        shared += 1
    return (*item[:shared], *pattern[shared:])
