"""Reads a scenario that was pasted into the web page. It may have scripted agents only, and reaches nothing else.

A key is refused unless it is listed here, so one that is added to the format stays closed until it is known to be
harmless. Values are covered further down: a pasted `YamlFile` has no folder in which to find a rewrite's file, and
expressions are read with no environment.
"""

import json
from collections.abc import Collection
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from a2atap.scenario.spec import agents, reader
from a2atap.util.errors import BadInput
from a2atap.util.userfiles.pasted import not_when_pasted, without_variables
from a2atap.util.userfiles.yamlfile import YamlFile

MAX_CHARACTERS = 200_000
_MAX_ENTRIES = {"agents": 20, "flow": 200, "rewrites": 100, "assert": 100}

_KEYS = ("name", "description", "mode", "agents", "flow", "rewrites", "assert", "acs_enforce")
_AGENT_KEYS = ("id", "card", "runtime", "role", "description", "replies", "scripts")
_RUNTIMES = ("", "scripted", "python_inproc")


def pasted_file(name: str, text: str) -> YamlFile:
    """Loads pasted YAML, whose errors begin with `name`. The limit on its size also holds with its aliases expanded."""
    if len(text) <= MAX_CHARACTERS:
        file = YamlFile(Path(name), text)
        if len(json.dumps(file.root, default=str, ensure_ascii=False, skipkeys=True)) <= 2 * MAX_CHARACTERS:
            return file
    raise BadInput(f"{name}:1:1: {not_when_pasted(f'be longer than {MAX_CHARACTERS:,} characters')}")


def read_pasted_scenario(file: YamlFile) -> reader.Scenario:
    root = file.mapping(None, None, "a scenario")
    _allow_only(file, root, _KEYS, reader.KEYS)
    for key, most in _MAX_ENTRIES.items():
        if len(file.sequence(root, key)) > most:
            raise _refusal(file, root, key, f"have more than {most} entries under `{key}`")
    entries = file.sequence(root, "agents")
    for index in range(len(entries)):
        _check_agent(file, file.mapping(entries, index, "an entry of agents"))
    with without_variables():
        scenario = reader.scenario_in(file)
    _refuse_circles(file, scenario)
    return scenario


def _check_agent(file: YamlFile, entry: Any) -> None:
    _allow_only(file, entry, _AGENT_KEYS, agents.KEYS)
    if file.text(entry, "runtime").strip() not in _RUNTIMES:
        raise _refusal(file, entry, "runtime", "have any agents but scripted ones")


def _allow_only(file: YamlFile, mapping: Any, allowed: Collection[str], known: Collection[str]) -> None:
    for key in mapping:
        if key in known and key not in allowed:
            raise _refusal(file, mapping, key, f"have `{key}`, which could reach a program, a file or another address")
    file.check_keys(mapping, allowed)


def _refuse_circles(file: YamlFile, scenario: reader.Scenario) -> None:
    """Agents that pass a message around in a circle would open connections until none were left."""
    delegates = {agent.id: agent.delegates for agent in scenario.agents}
    try:
        TopologicalSorter(delegates).prepare()
    except CycleError as error:
        circle = error.args[1][::-1]
        entry = file.root["agents"][list(delegates).index(circle[0])]
        raise _refusal(file, entry, "replies", f"delegate in a circle ({' → '.join(circle)})") from None


def _refusal(file: YamlFile, holder: Any, key: str, what: str) -> BadInput:
    return file.mistake(str(not_when_pasted(what)), holder, key)
