"""JSONPath, by jsonpath-ng, which is only ever asked to select."""

import re
from contextlib import suppress
from copy import deepcopy
from typing import Any

from a2atap.model.errors import BadInput
from a2atap.model.values import Json

EACH = "[*]"

_LONGEST = 1000  # the library recurses once for each step
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


class JsonPath:
    def __init__(self, source: str) -> None:
        from jsonpath_ng.ext.parser import parse

        if len(source) > _LONGEST:
            raise BadInput(f"the JSONPath {source[:40]}… is longer than the limit of {_LONGEST:,} characters.")
        # jsonpath-ng reads "\n" as "n" and "\d" as "d", and so would silently match nothing.
        for escaped in _ESCAPE.findall(source):
            if escaped not in "\"'\\":
                raise BadInput(
                    f"the JSONPath {source} has the escape \\{escaped}, which is not supported.\n"
                    "Write the character itself, or double the backslash if it belongs to a regex."
                )
        try:
            self.tree = parse(source)
        except Exception as error:  # not only its own: a number or a regex in the path raises what it likes
            raise BadInput(f"{source} is not a valid JSONPath: {error}") from None
        self.source = source
        self.first_step = next(iter(self.steps()), None)
        self.last_key = _last_step(getattr(self.tree, "right", None))

    def select(self, value: Json) -> list[Json]:
        return [match.value for match in self._find(value)]

    def select_members(self, value: Json) -> list[tuple[str | int, Json]]:
        """Each selected node with its key or index in what holds it."""
        return [(_last_step(match.path), match.value) for match in self._find(value)]

    def assign(self, value: Json, new: Json) -> Json:
        """Sets the selected nodes, in place. A last key that is missing is added wherever its parent is there."""
        from jsonpath_ng.jsonpath import Child, Fields

        if isinstance(self.tree, Child) and isinstance(self.tree.right, Fields):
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

    def _find(self, value: Json, part: Any = None) -> list[Any]:
        try:
            return (part or self.tree).find(value)
        except Exception as error:
            # The library accepts some filters that it then can't run. Its own words might quote traffic.
            raise BadInput(
                f"the JSONPath {self.source} has a filter that can't be run ({type(error).__name__})."
            ) from None

    def steps(self) -> list[str | None]:
        """From the root: a key, EACH for a step into a list, or None where it could lead anywhere."""
        from jsonpath_ng.ext.filter import Filter
        from jsonpath_ng.jsonpath import Child, Fields, Index, Root, Slice, Wildcard

        def flatten(node: object) -> list[str | None]:
            if isinstance(node, Child):
                return flatten(node.left) + flatten(node.right)
            if isinstance(node, Fields) and len(node.fields) == 1:
                return [node.fields[0]]
            if isinstance(node, Index | Slice | Wildcard | Filter):
                return [EACH]
            return [] if isinstance(node, Root) else [*flatten(getattr(node, "left", Root())), None]

        return flatten(self.tree)

    def __str__(self) -> str:
        return self.source


def _last_step(path: object) -> str | int:
    steps: tuple[str | int, ...] = getattr(path, "fields", None) or getattr(path, "indices", None) or ("",)
    return steps[0]
