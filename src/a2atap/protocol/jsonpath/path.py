"""Selects, sets and deletes by JSONPath. jsonpath-ng does the selecting, and the edits are made here."""

from contextlib import suppress
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from a2atap.util.errors import BadInput
from a2atap.util.values import Json

if TYPE_CHECKING:
    from a2atap.protocol.jsonpath.filters import Compare


class JsonPath:
    def __init__(self, source: str) -> None:
        """Raises BadInput only if `source` can't be parsed, so that a stored rule with a mistake still loads."""
        from a2atap.protocol.jsonpath.parser import ParsedPath

        parsed = ParsedPath(source)
        self.source, self.steps = source, parsed.steps
        self.tree: Any = parsed.tree
        self.tests = parsed.tests
        """The tests in all of the path's filters."""
        self.mistakes = parsed.mistakes
        """Messages about parts of the path that can't mean what their author intended, whatever the data."""
        self.last_key = _last_step(getattr(self.tree, "right", None))

    def select(self, value: Json, compare: "Compare | None" = None, *, undecided: bool = False) -> list[Json]:
        """Returns the selected values. Filters use `compare` if given, and an undecidable test gives `undecided`."""
        return [match.value for match in self._find(value, compare=compare, undecided=undecided)]

    def select_members(self, value: Json) -> list[tuple[str | int, Json]]:
        """Returns the key or index, and the value, of each match. For redaction's sake, undecidable tests pass."""
        return [(_last_step(match.path), match.value) for match in self._find(value, undecided=True)]

    def select_last_key(self, value: Json, compare: "Compare | None" = None, *, undecided: bool = False) -> list[Json]:
        """Like `select`, but with None for each object that lacks the path's last key."""
        if not self._ends_in_a_key:
            return self.select(value, compare, undecided=undecided)
        holders = (match.value for match in self._find(value, self.tree.left, compare, undecided))
        return [holder.get(self.last_key) for holder in holders if isinstance(holder, dict)]

    def assign(self, value: Json, new: Json) -> Json:
        """Sets the selected nodes, in place. A last key that is missing is added wherever its parent is there."""
        if self._ends_in_a_key:
            places = [(match.value, self.last_key) for match in self._find(value, self.tree.left)]
        elif any(match.context is None for match in self._find(value)):
            return deepcopy(new)
        else:
            places = [(match.context.value, _last_step(match.path)) for match in self._find(value)]
        for holder, key in places:
            with suppress(TypeError, LookupError):
                holder[key] = deepcopy(new)
        return value

    def delete(self, value: Json) -> Json:
        """Takes the selected nodes out of `value`, in place, and returns what is left."""
        matches = self._find(value)
        if any(match.context is None for match in matches):
            return None
        gone = object()
        holders = [match.context.value for match in matches if match.context]
        for holder, match in zip(holders, matches, strict=True):
            with suppress(TypeError, LookupError):  # a computed node, such as a length, is in no holder
                holder[_last_step(match.path)] = gone
        for holder in holders:
            if isinstance(holder, list):
                holder[:] = [member for member in holder if member is not gone]
            elif isinstance(holder, dict):
                for key in [key for key, member in holder.items() if member is gone]:
                    del holder[key]
        return value

    @property
    def _ends_in_a_key(self) -> bool:
        from jsonpath_ng.jsonpath import Child, Fields

        return isinstance(self.tree, Child) and isinstance(key := self.tree.right, Fields) and len(key.fields) == 1

    def _find(
        self, value: Json, part: Any = None, compare: "Compare | None" = None, undecided: bool = False
    ) -> list[Any]:
        from a2atap.protocol.jsonpath.filters import comparing

        try:
            with comparing(compare, undecided=undecided):
                return list((part or self.tree).find(value))
        except Exception as error:
            # The library accepts some filters that it then can't run. Its message might quote traffic.
            raise BadInput(
                f"the JSONPath {self.source} has a filter that can't be run ({type(error).__name__})."
            ) from None

    def __str__(self) -> str:
        return self.source


def _last_step(path: object) -> str | int:
    steps: tuple[str | int, ...] = getattr(path, "fields", None) or getattr(path, "indices", None) or ("",)
    return steps[0]
