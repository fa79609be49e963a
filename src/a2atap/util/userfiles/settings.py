"""Finds and reads a project's settings: a2atap.toml, or [tool.a2atap] in pyproject.toml."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from a2atap.util.errors import BadInput
from a2atap.util.files import read_text

SHARED_LISTS = ("name", "redact", "secret-env", "capture", "mask", "ignore")
SHARED_KEYS = ("db", *SHARED_LISTS)
"""The keys of the top level. Any other is the table of a command."""

_PYPROJECT, _ITS_TABLE = "pyproject.toml", ("tool", "a2atap")
_OUR_TABLE = re.compile(r"""tool\s*\.\s*["']?a2atap|^\s*\[tool\]""", re.MULTILINE)
_DOTTED_KEY = r"""(?:[\w-]+|"[^"]*"|'[^']*')(?:\s*\.\s*(?:[\w-]+|"[^"]*"|'[^']*'))*"""
_TABLE_LINE = re.compile(rf"\s*\[\[?\s*({_DOTTED_KEY})\s*\]\]?\s*(#.*)?")
_KEY_LINE = re.compile(rf"\s*({_DOTTED_KEY})\s*=")


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    values: dict[str, Any]
    text: str
    prefix: tuple[str, ...] = ()
    """The table of the file that holds `values`."""

    def shared_list(self, key: str) -> list[str]:
        """Returns one of SHARED_LISTS. Raises BadInput if it is not a list of strings."""
        value = self.values.get(key, [])
        if not (isinstance(value, list) and all(isinstance(each, str) for each in value)):
            raise self.mistake(f'{key} takes a list of strings, as in {key} = ["..."].', key)
        return value

    @property
    def project(self) -> Path:
        """The Git repository that the file is in, or else the file's own folder."""
        folder = self.path.parent.resolve()
        return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)

    def mistake(self, problem: str, *keys: str) -> BadInput:
        return BadInput(f"{self.path}:{self._line_of((*self.prefix, *keys))}: {problem}")

    def _line_of(self, keys: tuple[str, ...]) -> int:
        """Returns the line that sets a key, or else the inline table around it. tomllib keeps no positions."""
        table: tuple[str, ...] = ()
        best = 0, 1
        for number, line in enumerate(self.text.split("\n"), start=1):
            if header := _TABLE_LINE.fullmatch(line):
                table = found = _parts(header[1])
            elif assignment := _KEY_LINE.match(line):
                found = (*table, *_parts(assignment[1]))
            else:
                continue
            if (shared := min(len(found), len(keys))) > best[0] and found[:shared] == keys[:shared]:
                best = shared, number
        return best[1]


def _parts(dotted: str) -> tuple[str, ...]:
    return tuple(part.strip().strip("\"'") for part in dotted.split("."))


def find_settings(folder: Path) -> SettingsFile | None:
    """Returns the settings in `folder`, or in the nearest folder above it that has any."""
    for each in (folder := folder.absolute(), *folder.parents):
        if (own := each / "a2atap.toml").is_file():
            return read_settings(own)
        # A pyproject.toml that has nothing for us is not ours to find fault with.
        if _mentions_our_table(shared := each / _PYPROJECT) and (found := _read(shared)).values:
            return found
    return None


def read_settings(path: Path) -> SettingsFile:
    found = _read(path)
    if path.name == _PYPROJECT and not found.values:
        raise BadInput(f"{path} has no [tool.a2atap] table.")
    return found


def _mentions_our_table(path: Path) -> bool:
    try:
        return path.is_file() and _OUR_TABLE.search(read_text(path)) is not None
    except BadInput:
        return False


def _read(path: Path) -> SettingsFile:
    text = read_text(path)
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        line = place[1] if place else len(text.splitlines())
        raise BadInput(f"{path}:{line}: this is not valid TOML: {error}.") from None
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply.") from None
    tools = values.get("tool")
    if path.name != _PYPROJECT and not (isinstance(tools, dict) and "a2atap" in tools and len(values) == 1):
        return SettingsFile(path, values, text)
    ours = tools.get("a2atap", {}) if isinstance(tools, dict) else {}
    found = SettingsFile(path, ours, text, _ITS_TABLE)
    if not isinstance(ours, dict):
        raise found.mistake("tool.a2atap must be a table.")
    return found
