"""JSONPath, by jsonpath-ng, which is only ever asked to select."""

import re

from a2atap.model.errors import BadInput
from a2atap.model.values import Json

EACH = "[*]"

_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


class JsonPath:
    def __init__(self, source: str) -> None:
        from jsonpath_ng.exceptions import JSONPathError
        from jsonpath_ng.ext.parser import parse

        # jsonpath-ng reads "\n" as "n" and "\d" as "d", and so would silently match nothing.
        for escaped in _ESCAPE.findall(source):
            if escaped not in "\"'\\":
                raise BadInput(
                    f"the JSONPath {source} has the escape \\{escaped}, which is not supported.\n"
                    "Write the character itself, or double the backslash if it belongs to a regex."
                )
        try:
            self.tree = parse(source)
        except (JSONPathError, re.error) as error:
            raise BadInput(f"{source} is not a valid JSONPath: {error}") from None
        self.source = source

    def select(self, value: Json) -> list[Json]:
        return [match.value for match in self.tree.find(value)]

    def select_members(self, value: Json) -> list[tuple[str | int, Json]]:
        """Each selected node with its key or index in what holds it."""
        return [(_last_step(match.path), match.value) for match in self.tree.find(value)]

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
