"""Reads and validates a scenario file, so that mistakes are reported before anything is started."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from a2atap.client.delegates.config import Delegates, delegates_at
from a2atap.query.eval.assertions import AssertionSource, check_ahead
from a2atap.rewrite.parser import RuleParser
from a2atap.rewrite.rules import RewriteRule
from a2atap.scenario.spec.agents import Agent, read_agent
from a2atap.scenario.spec.steps import Step, StepReader, read_rewrite
from a2atap.server.config import url_variable
from a2atap.util.user_modules import load_object
from a2atap.util.userfiles.yamlfile import YamlFile

KEYS = (
    "name",
    "description",
    "mode",
    "agents",
    "flow",
    "rewrites",
    "assert",
    "hooks",
    "acs",
    "acs_enforce",
    "reports",
    "mcp_delegates",
)
_REPORT_FORMATS = {"json": ".json", "markdown": ".md", "svg-badge": ".svg", "junit": ".xml", "sarif": ".sarif"}


@dataclass(frozen=True)
class Scenario:
    path: Path
    name: str
    description: str
    agents: list[Agent]
    names: list[str]
    """The ids of the agents, and of any callers that are not agents."""
    flow: list[Step]
    rewrites: list[RewriteRule]
    assertions: list[AssertionSource]
    hooks: dict[str, Callable[..., Any]]
    acs: Path | None
    enforces: bool
    reports: list[tuple[Path, str]]
    """The reports to write, as (path, the file suffix that selects the format)."""
    mcp_delegates: Delegates


def read_scenario(path: Path) -> Scenario:
    return scenario_in(YamlFile(path))


def scenario_in(file: YamlFile) -> Scenario:
    path = file.path
    root = file.mapping(None, None, "a scenario")
    file.check_keys(root, KEYS)
    file.choice(root, "mode", ("sim", "realistic"))  # accepted for a2a-testbed's files, but it changes nothing
    entries, flow = (_entries(file, root, key) for key in ("agents", "flow"))
    ids = _ids(file, entries)
    agents = [read_agent(file, entry, ids) for entry in entries]
    names = list(dict.fromkeys([*ids, *filter(None, (file.text(step, "from").strip() for step in flow))]))
    rules, rewrites = RuleParser(names), file.sequence(root, "rewrites")
    steps = StepReader(file, agents, names, rules)
    with file.at(root, "acs"):
        acs = file.find(name) if (name := file.text(root, "acs")) else None
    with file.at(root, "hooks"):
        hooks = {each: load_object(each, path.parent) for each in file.texts(root, "hooks")}
    return Scenario(
        path,
        file.text(root, "name") or path.stem,
        str(root.get("description") or ""),
        agents,
        names,
        [steps.read(flow, index) for index in range(len(flow))],
        [read_rewrite(file, rewrites, index, rules) for index in range(len(rewrites))],
        _assertions(file, file.sequence(root, "assert"), names),
        hooks,
        acs,
        file.flag(root, "acs_enforce"),
        [_report(file, entry) for entry in _entries(file, root, "reports", required=False)],
        delegates_at(file, root, "mcp_delegates"),
    )


def _entries(file: YamlFile, root: Any, key: str, *, required: bool = True) -> Any:
    if not (listed := file.sequence(root, key)) and required:
        raise file.mistake(f"a scenario needs `{key}`, with at least one entry.", root, key)
    for index in range(len(listed)):
        file.mapping(listed, index, f"an entry of {key}")
    return listed


def _ids(file: YamlFile, entries: Any) -> list[str]:
    by_variable: dict[str, str] = {}
    for entry in entries:
        name = file.text(entry, "id")
        if not re.fullmatch(r"\S(.*\S)?", name) or not name.isprintable():
            raise file.mistake("an agent needs an id, on one line.", entry, "id")
        if twin := by_variable.get(url_variable(name)):
            raise file.mistake(f"the ids {twin} and {name} can't be told apart.", entry, "id")
        by_variable[url_variable(name)] = name
    return list(by_variable.values())


def _assertions(file: YamlFile, listed: Any, names: list[str]) -> list[AssertionSource]:
    found = []
    for index in range(len(listed)):
        with file.at(listed, index):
            check_ahead(text := file.text(listed, index), names)
        found.append(AssertionSource(text, str(file.path), listed.lc.item(index)[0] + 1))
    return found


def _report(file: YamlFile, entry: Any) -> tuple[Path, str]:
    file.check_keys(entry, ("format", "path"))
    suffix = _REPORT_FORMATS[file.choice(entry, "format", _REPORT_FORMATS, required=True)]
    return file.path.parent / file.text(entry, "path", required=True), suffix
