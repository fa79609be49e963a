"""YAML or JSON that a user wrote, with errors that give the line and the column."""

import math
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from a2atap.model.errors import BadInput
from a2atap.model.files import read_text
from a2atap.model.limits import JSON_DEPTH, YAML_NODES
from a2atap.model.text import did_you_mean
from a2atap.model.values import Json

_NO_BREAK = "a no-break space stands where YAML needs a plain one. Type that space again."
_COMMENT = "// begins no comment here. Use #, or remove it."
# What pasting leaves behind. The parser's own words for these name no cause, and often a later line.
_SLIPS = {
    re.compile(r" *(```)"): "this is a Markdown fence. Remove it, and the one at the end.",
    re.compile(r" *(\t)[ \t]*\S"): "YAML is indented with spaces, and this is a tab.",
    re.compile(r""" *(?:- *)?(?:[\w"']+:)?(\xa0)"""): _NO_BREAK,
    re.compile(r" *(//)"): _COMMENT,
}


class _Constructor(RoundTripConstructor):
    """JSON has no dates, so a timestamp stays the text that it was."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", lambda constructor, node: node.value)


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._nodes = 0
        yaml = YAML()  # the round-trip loader knows positions, and builds no objects from tags
        yaml.Constructor = _Constructor
        text = read_text(path)
        # JSON may be indented with tabs, which YAML forbids. It can't have one inside a string.
        text = text.replace("\t", " ") if text.lstrip()[:1] in ("{", "[") else text
        try:
            self.root: Any = yaml.load(text)
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            if slip := _slip_in(text, up_to_line=mark.line + 1 if mark else 0):
                raise BadInput(f"{path}:{slip}") from None
            place = f":{mark.line + 1}:{mark.column + 1}" if mark else ""
            raise BadInput(f"{path}{place}: {getattr(error, 'problem', None) or str(error).splitlines()[0]}.") from None
        except (RecursionError, ValueError):
            raise BadInput(f"{path} is nested too deeply, or has a number that is too large.") from None

    def mistake(self, problem: str, holder: Any = None, key: Any = None, *, in_value: bool = False) -> BadInput:
        """At a key of a mapping or at its value, or at an item of a list, or else where the holder begins."""
        line = column = 0
        if places := getattr(holder, "lc", None):
            line, column = places.line, places.col
            if place := (places.data or {}).get(key):
                line, column = place[-2:] if in_value else place[:2]
        return BadInput(f"{self.path}:{line + 1}:{column + 1}: {problem}")

    def check_keys(self, mapping: Any, allowed: Collection[str]) -> None:
        self._refuse_slips(mapping)
        for key in mapping:
            if key not in allowed:
                raise self.mistake(f"unknown key {key}. {did_you_mean(str(key), allowed)}", mapping, key)

    def as_json(self, value: Any, depth: int = 0) -> Json:
        """With aliases expanded, within limits."""
        self._nodes += 1
        if self._nodes > YAML_NODES or depth > JSON_DEPTH:
            raise BadInput(f"{self.path} expands to more than {YAML_NODES:,} values, or {JSON_DEPTH} levels.")
        if isinstance(value, dict):
            self._refuse_slips(value)
            return {str(key): self.as_json(member, depth + 1) for key, member in value.items()}
        if isinstance(value, list):
            return [self.as_json(member, depth + 1) for member in value]
        if isinstance(value, bool | ScalarBoolean):
            return bool(value)
        for kind in (str, int, float):
            if isinstance(value, kind) and (not isinstance(value, float) or math.isfinite(value)):
                return kind(value)
        if value is not None:
            raise BadInput(f"{self.path} has a tag or a value that JSON can't hold.")
        return None

    def _refuse_slips(self, mapping: Any) -> None:
        """Some do parse, as part of a key that nobody meant."""
        for key in (each for each in mapping if isinstance(each, str)):
            if key.startswith(("\xa0", "// ")) or ":\xa0" in key:
                raise self.mistake(_COMMENT if key.startswith("// ") else _NO_BREAK, mapping, key)


def _slip_in(text: str, up_to_line: int) -> str | None:
    """LINE:COLUMN: PROBLEM, of the last one before the parser gave up."""
    for number, line in reversed(list(enumerate(text.split("\n")[:up_to_line], start=1))):
        for pattern, problem in _SLIPS.items():
            if found := pattern.match(line):
                return f"{number}:{found.start(1) + 1}: {problem}"
    return None
