"""Typed access to a YAML or JSON file that a user wrote, with errors that give the line and the column."""

import io
import math
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarbool import ScalarBoolean

from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean, seconds_in
from a2atap.util.userfiles.pasted import not_when_pasted
from a2atap.util.userfiles.yamlload import COMMENT, NO_BREAK, load_yaml
from a2atap.util.values import Json

_BOOLEANS = {**dict.fromkeys(("true", "yes", "on"), True), **dict.fromkeys(("false", "no", "off"), False)}


class _PositionedError(BadInput):
    """An error whose message already starts with a position in the file at `path`."""

    def __init__(self, message: str, path: Path) -> None:
        super().__init__(message)
        self.path = path


class YamlFile:
    """A loaded file. Its getters take a `holder`, which is a mapping or a list in it, and a key or an index."""

    def __init__(self, path: Path, pasted: str | None = None) -> None:
        """With `pasted` text, no file is read, and `path` is only the name that errors begin with."""
        self.path = path
        self.folder = path.parent if pasted is None else None
        """Where the files that it names are. None for pasted text, which can't name any."""
        self.root = load_yaml(path, pasted)

    def mistake(self, problem: str, holder: Any = None, key: Any = None, *, in_value: bool = False) -> BadInput:
        """Returns an error that points at `key` in `holder`, at its value with `in_value`, or else at `holder`."""
        line = column = 0
        if positions := getattr(holder, "lc", None):
            line, column = positions.line, positions.col
            if position := (positions.data or {}).get(key):
                line, column = position[-2:] if in_value else position[:2]
        return _PositionedError(f"{self.path}:{line + 1}:{column + 1}: {problem}", self.path)

    def check_keys(self, mapping: Any, allowed: Collection[str]) -> None:
        self._refuse_typos(mapping)
        for key in mapping:
            if key not in allowed:
                raise self.mistake(f"unknown key {key}. {did_you_mean(str(key), allowed)}", mapping, key)

    @contextmanager
    def at(self, holder: Any, key: Any) -> Iterator[None]:
        """Adds the position of `holder[key]` to any BadInput that the block raises."""
        try:
            yield
        except BadInput as error:
            if isinstance(error, _PositionedError) and error.path == self.path:
                raise
            excerpt = f"\n{error.pointed_at(str(holder[key]))}" if hasattr(error, "pointed_at") else ""
            raise self.mistake(f"{error}{excerpt}", holder, key, in_value=True) from None

    def mapping(self, holder: Any, key: Any, what: str = "") -> Any:
        """Returns a mapping, which is empty if the key is absent. With no holder, returns the whole file."""
        value = self.root if holder is None else _member(holder, key)
        if isinstance(value, dict) or (value is None and isinstance(holder, dict)):
            return value if value is not None else {}
        name = what or (key if isinstance(key, str) else "this entry")
        raise self.mistake(f"{name} must be a mapping of keys to values.", holder, key)

    def sequence(self, holder: Any, key: Any) -> Any:
        if not isinstance(value := _member(holder, key), list | None):
            raise self.mistake(f"{key} must be a list, with a - before each entry.", holder, key)
        return value or []

    def text(self, holder: Any, key: Any, *, required: bool = False) -> str:
        """Returns a scalar as text, which is empty if the key is absent. A number keeps its spelling."""
        value = _member(holder, key)
        if isinstance(value, dict | list):
            raise self.mistake(
                f"{key if isinstance(key, str) else 'this'} must be text. If it has a colon or a brace, quote it.",
                holder,
                key,
            )
        if required and value in (None, ""):
            raise self.mistake(f"{key} is missing.", holder, key)
        if isinstance(value, int | float):
            return _as_written(value)
        return "" if value is None else str(value)

    def texts(self, holder: Any, key: Any) -> list[str]:
        """Returns a list of strings, from either one string or a list."""
        if isinstance(value := _member(holder, key), list):
            return [self.text(value, index) for index in range(len(value))]
        return [] if value is None else [self.text(holder, key)]

    def choice(self, holder: Any, key: Any, choices: Collection[str], *, required: bool = False) -> str:
        if (value := self.text(holder, key, required=required).strip()) and value not in choices:
            raise self.mistake(f"{key} can't be {value}. {did_you_mean(value, choices)}", holder, key, in_value=True)
        return value

    def flag(self, holder: Any, key: str, *, default: bool = False) -> bool:
        """Returns a boolean. YAML 1.1's yes, no, on and off count too, since other tools read the same files."""
        word = self.text(holder, key).lower()
        if word and word not in _BOOLEANS:
            raise self.mistake(f"{key} is true or false.", holder, key, in_value=True)
        return _BOOLEANS.get(word, default)

    def seconds(self, holder: Any, key: str) -> float | None:
        if not (written := self.text(holder, key)):
            return None
        pieces = [seconds_in(each) for each in re.split(r"(?<=[a-z]) *(?=[0-9])", written.strip())]
        if None in pieces:
            problem = f"{key} is a duration with its unit, such as 250ms, 90s, 1h30m or 7d."
            raise self.mistake(problem, holder, key, in_value=True)
        return sum(each or 0 for each in pieces)

    def number(self, holder: Any, key: str) -> float | None:
        if not (written := self.text(holder, key)):
            return None
        if not re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", written):
            raise self.mistake(f"{key} is a number from 0 upward.", holder, key, in_value=True)
        return float(written)

    def find(self, name: str) -> Path:
        """Resolves a path that this file names: relative to the file, or else to the current folder."""
        if self.folder is None:
            raise not_when_pasted("name a file")
        name = os.path.expanduser(name)  # noqa: PTH111 (which, unlike Path's, leaves an unknown ~user alone)
        for path in (self.folder / name, Path(name)):
            if os.path.exists(path):  # noqa: PTH110
                return path
        raise BadInput(f"there is no {self.folder / name}.")

    def as_json(self, value: Any) -> Json:
        if isinstance(value, dict):
            self._refuse_typos(value)
            return {str(key): self.as_json(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self.as_json(member) for member in value]
        if isinstance(value, bool | ScalarBoolean):
            return bool(value)
        for kind in (str, int, float):
            if isinstance(value, kind) and (not isinstance(value, float) or math.isfinite(value)):
                return kind(value)
        if value is not None:
            raise BadInput(f"{self.path} has a tag or a value that JSON can't hold.")
        return None

    def _refuse_typos(self, mapping: Any) -> None:
        """Refuses a no-break space or a

        comment that YAML has accepted as part of a key.
        """
        for key in (each for each in mapping if isinstance(each, str)):
            if key.startswith(("\xa0", "// ")) or ":\xa0" in key:
                raise self.mistake(COMMENT if key.startswith("// ") else NO_BREAK, mapping, key)


def _member(holder: Any, key: Any) -> Any:
    return holder[key] if isinstance(holder, list) else holder.get(key)


def _as_written(number: Any) -> str:
    """Returns a number as the file spells it, so that 1.10 and 007 keep their zeros."""
    YAML().dump(number, written := io.StringIO())
    return written.getvalue().partition("\n")[0].rpartition(" ")[2]
