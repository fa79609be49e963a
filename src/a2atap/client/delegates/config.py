"""Reads a delegates file, which says which MCP server judges which extension."""

import os
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from a2atap.util.errors import BadInput
from a2atap.util.userfiles.yamlfile import YamlFile

_KEYS = ("uri", "command", "card_validator_tool", "card_arg_name", "env")


@dataclass(frozen=True)
class Delegate:
    command: tuple[str, ...] = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    card_tool: str
    """The tool that judges a card's payload. Empty if the delegate serves only scenarios."""
    card_argument: str
    seconds: float = 60
    """How long the server has to start and answer."""


type Delegates = dict[str, Delegate]
"""By the URI of their extension."""


def read_delegates(path: Path) -> Delegates:
    file = YamlFile(path)
    if isinstance(file.root, list):
        return _listed(file, file.root)
    root = file.mapping(None, None, "a delegates file")
    file.check_keys(root, ("delegates",))
    return _listed(file, file.sequence(root, "delegates"))


def delegates_at(file: YamlFile, holder: Any, key: str) -> Delegates:
    """Reads the value of a key that holds a delegates file's path, its content, or just its list."""
    if isinstance(value := holder.get(key), dict):
        file.check_keys(value, ("delegates",))
        return _listed(file, file.sequence(value, "delegates"))
    if isinstance(value, list | None):
        return _listed(file, value or [])
    with file.at(holder, key):
        return read_delegates(file.find(file.text(holder, key, required=True)))


def with_timeout(delegates: Delegates, seconds: float) -> Delegates:
    return {uri: replace(each, seconds=seconds) for uri, each in delegates.items()}


def _listed(file: YamlFile, entries: Any) -> Delegates:
    delegates: Delegates = {}
    for index in range(len(entries)):
        entry = file.mapping(entries, index, "a delegate")
        file.check_keys(entry, _KEYS)
        if not (uri := file.text(entry, "uri").strip()):
            raise file.mistake("a delegate needs the uri of its extension.", entry, "uri")
        if uri in delegates:
            raise file.mistake(f"{uri} has a delegate already.", entry, "uri", in_value=True)
        env = file.mapping(entry, "env")
        delegates[uri] = Delegate(
            _command(file, entry),
            {str(name): file.text(env, name) for name in env},
            file.text(entry, "card_validator_tool"),
            file.text(entry, "card_arg_name") or "ref",
        )
    if delegates and not find_spec("mcp_types"):  # it comes with mcp 2, and not with mcp 1
        raise BadInput("MCP delegates need mcp 2.x, which is not installed.\nInstall the extra `a2atap[mcp]`.")
    return delegates


def _command(file: YamlFile, entry: Any) -> tuple[str, ...]:
    try:
        is_split = isinstance(entry.get("command"), list)
        words = file.texts(entry, "command") if is_split else shlex.split(file.text(entry, "command"))
    except ValueError:
        raise file.mistake("the command has an open quote or escape.", entry, "command", in_value=True) from None
    if not words or not words[0]:
        raise file.mistake("a delegate needs the command that starts its server.", entry, "command")
    return tuple(_expanded(word, file.path.parent) for word in words)


def _expanded(word: str, folder: Path) -> str:
    if word == "{python}":
        return sys.executable
    # Links are not resolved, since a virtual environment's python is one.
    is_beside = "/" in word and os.path.exists(folder / word)  # noqa: PTH110 (Path.exists raises on a long name)
    return str((folder / word).absolute()) if is_beside else word
