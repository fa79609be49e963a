"""Finds the line on which a field is written, in a JSON or YAML document that has been read without error."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from a2atap.util.values import FieldPath

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^\s\ufeff,:"{}\[\]]+|[{}\[\]\n]')


@dataclass
class FieldLines:
    """A value's line, which is that of its key if it has one, and the same for each of its members."""

    line: int = 1
    members: dict[str, "FieldLines"] = field(default_factory=dict)
    column: int | None = None
    """It is known only for JSON."""

    def line_of(self, path: FieldPath) -> int:
        return self.at(path).line

    def at(self, path: FieldPath) -> "FieldLines":
        """Returns the place of a field, or of its nearest parent if it is missing. A dotted key may be in pieces."""
        found, pieces = self, []
        for step in path:
            pieces.append(str(step))
            if member := found.members.get(".".join(pieces)):
                found, pieces = member, []
        return found

    @classmethod
    def of_json(cls, text: str) -> "FieldLines":
        """Of a repeated key, the last counts, as it does for the parser."""
        document, line, line_start = cls(), 1, 0
        parents = [(document, "[")]
        named: FieldLines | None = None  # the member whose key has just been read
        for match in _JSON_TOKEN.finditer(text):
            token, here = match[0], cls(line, column=match.start() - line_start + 1)
            parent, bracket = parents[-1]
            if token == "\n":
                line, line_start = line + 1, match.end()
            elif token in ("}", "]"):
                parents.pop()
            elif bracket == "{" and named is None:
                named = parent.members[json.loads(token)] = here
            else:
                member, named = named or parent.members.setdefault(str(len(parent.members)), here), None
                if token in ("{", "["):
                    parents.append((member, token))
        return document.members["0"]

    @classmethod
    def of_yaml(cls, value: Any, line: int = 1) -> "FieldLines":
        """`value` is what `load_yaml` returned."""
        positions = (value.lc.data or {}) if isinstance(value, dict | list) and hasattr(value, "lc") else {}
        return cls(line, {str(key): cls.of_yaml(value[key], place[0] + 1) for key, place in positions.items()})
