"""Finds the differences between two JSON values."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile, zip_longest
from operator import eq

from a2atap.util.text import escape_controls
from a2atap.util.values import Json

_ABSENT = object()
_WIDTH = 110
_LEAD = 40


@dataclass(frozen=True)
class Difference:
    path: str
    """The JSONPath of the value that differs."""
    old: Json
    new: Json

    def lines(self) -> list[str]:
        """Returns the path, a - line and a + line. Long values are shown from just before they differ."""
        old, new = ("" if side is _ABSENT else json.dumps(side, ensure_ascii=False) for side in (self.old, self.new))
        start = max(shared_start(old, new) - _LEAD, 0) if max(len(old), len(new)) > _WIDTH else 0
        sides = [f"  {sign} {_excerpt(text, start)}" for sign, text in (("-", old), ("+", new)) if text]
        return [escape_controls(self.path), *sides]

    def as_json(self) -> dict[str, Json]:
        sides = {"old": self.old, "new": self.new}
        return {"path": self.path, **{name: side for name, side in sides.items() if side is not _ABSENT}}


def shared_start(old: str, new: str) -> int:
    """Returns how many characters two texts begin with in common."""
    return sum(takewhile(bool, map(eq, old, new)))


def _excerpt(text: str, start: int) -> str:
    before = "…" if start else ""
    after = "…" if len(text) > start + _WIDTH else ""
    return f"{before}{escape_controls(text[start : start + _WIDTH])}{after}"


def child_path(path: str, key: str | int) -> str:
    """The JSONPath of a member of the value at `path`."""
    if isinstance(key, str) and re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) and key not in ("where", "wherenot"):
        return f"{path}.{key}"
    return f"{path}[{json.dumps(key, ensure_ascii=False)}]"


def differences(old: Json, new: Json, path: str = "$") -> Iterator[Difference]:
    if _should_compare_by_key(old, new, path):
        old, new = (side if side is not _ABSENT else {} for side in (old, new))
        for key in old | new:
            yield from differences(old.get(key, _ABSENT), new.get(key, _ABSENT), child_path(path, key))
    elif isinstance(old, list) and isinstance(new, list):
        for index, pair in enumerate(zip_longest(old, new, fillvalue=_ABSENT)):
            if _ABSENT in pair:
                yield Difference(f"{path}[{index}]", *pair)
            else:
                yield from differences(*pair, f"{path}[{index}]")
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield Difference(path, old, new)


def _should_compare_by_key(old: Json, new: Json, path: str) -> bool:
    """Whether to report two objects key by key, rather than as one difference.

    A reported path should name the least that must be removed from both sides to make them equal.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        return not (path.endswith("]") and old.keys().isdisjoint(new))
    vanishes_when_empty = ".metadata" in path or path.endswith(".configuration")
    return vanishes_when_empty and _ABSENT in (old, new) and any(isinstance(side, dict) and side for side in (old, new))
