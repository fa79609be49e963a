"""Baselines: files of accepted findings and failed probe checks, each with a reason and an optional expiry date."""

import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from textwrap import indent
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from a2atap.lint.catalogue import RULES
from a2atap.model.checks import Check, Status
from a2atap.model.findings import Finding, Side
from a2atap.util.files import read_text, write_atomically
from a2atap.util.text import did_you_mean
from a2atap.util.userfiles.yamlfile import YamlFile

_COMMANDS = ("lint", "card", "probe")
_EXACT_KEYS = ("command", "check", "topic", "peer", "side")
_KEYS = ("rule", *_EXACT_KEYS, "contains", "reason", "owner", "expires")


class Violation(NamedTuple):
    """What an entry can accept: a finding, or, with no rule, a failure that a probe's check saw by itself."""

    rule: str | None
    peer: str
    message: str
    side: str = Side.PEER
    topic: str = ""
    check: str | None = None
    """The name of the probe's check in which it came up."""

    @classmethod
    def of(cls, finding: Finding, check: str | None = None) -> "Violation":
        return cls(finding.rule, finding.peer, finding.message, finding.side, finding.topic.strip(), check)


@dataclass(frozen=True)
class Entry:
    rule: str | None
    filters: dict[str, str]
    """The values that the command and the violation must have, by key."""
    contains: str
    reason: str
    expires: date | None
    """The last day on which the entry applies."""
    line: int

    def covers(self, violation: Violation, command: str) -> bool:
        facts = violation._asdict() | {"command": command}
        return (
            violation.rule == self.rule
            and all(facts[key] == value for key, value in self.filters.items())
            and self.contains in violation.message
        )

    def is_for(self, command: str) -> bool:
        return self.filters.get("command", "probe" if "check" in self.filters else command) == command


class Baseline:
    """A baseline as one run of one command uses it. With no path, it accepts nothing."""

    def __init__(self, path: Path | None, today: date, command: str = "lint") -> None:
        self.path, self._today, self._command = path, today, command
        self._listed: Any = None
        self._entries: list[Entry] = []
        self._matched: set[int] = set()
        self._failing: list[Violation] = []
        if path:
            file = YamlFile(path)
            self._listed = listed = _listed_entries(file)
            self._entries = [_read_entry(file, listed, index) for index in range(len(listed))]

    def judge(self, violation: Violation, *, fails: bool) -> str | None:
        """Returns the reason for accepting a violation, or None if no unexpired entry covers it.

        `fails` says whether it would fail the command. Those that would are remembered for `write`.
        """
        covering = self._covering(violation)
        self._matched.update(map(id, covering))
        if fails:
            self._failing.append(violation)
        return next((each.reason for each in covering if self._is_active(each)), None)

    def upkeep(self, was_checked: Callable[[Entry], bool] = lambda entry: True) -> list[Check]:
        """Returns a warning for each entry that has expired, or that `was_checked` in this run and matched nothing."""
        checks = []
        for entry in (each for each in self._entries if each.is_for(self._command)):
            if not self._is_active(entry):
                problem = f"this entry expired on {entry.expires}, so its findings are reported again."
            elif id(entry) not in self._matched and was_checked(entry):
                problem = "this entry is stale: no finding matches it. Remove it."
            else:
                continue
            name = f"baseline: {entry.rule or entry.filters['check']}"
            checks.append(Check(name, Status.WARNED, problem, file=str(self.path), line=entry.line))
        return checks

    def write(self, target: "Baseline", path: Path, *, by_peer: bool) -> int:
        """Writes `target` to `path`, with an entry added for each failing violation that it lacks. Returns how many.

        An expired entry counts as there, so that only a person can renew it.
        """
        lacking = (each for each in self._failing if not target._covering(each))
        added = _without_repeats(self._entry_for(each, by_peer=by_peer) for each in lacking)
        write_atomically(path, [target._text_with(added)], make_folder=True)
        return len(added)

    def _text_with(self, added: list[dict[str, str]]) -> str:
        """Returns the file's text with more entries. A list in block style is appended to, which keeps comments."""
        if not (self.path and self._listed) or self._listed.fa.flow_style():
            return "baseline:\n" + _as_yaml([*(self._listed or ()), *added], 2)
        return f"{read_text(self.path).rstrip()}\n{_as_yaml(added, self._listed.lc.col)}"

    def _entry_for(self, violation: Violation, *, by_peer: bool) -> dict[str, str]:
        entry = {
            "command": self._command,
            "check": violation.check,
            "rule": violation.rule,
            "topic": violation.topic,
            "peer": violation.peer if by_peer else None,
            "side": str(violation.side) if self._command == "lint" else None,
            "reason": f"Already there on {self._today}, and not yet reviewed.",
        }
        return {key: value for key, value in entry.items() if value}

    def _covering(self, violation: Violation) -> list[Entry]:
        return [each for each in self._entries if each.covers(violation, self._command)]

    def _is_active(self, entry: Entry) -> bool:
        return entry.expires is None or self._today <= entry.expires


def _as_yaml(entries: list[dict[str, str]], column: int) -> str:
    YAML().dump(entries, text := io.StringIO())
    return indent(text.getvalue(), " " * column) if entries else ""


def _without_repeats(entries: Iterable[dict[str, str]]) -> list[dict[str, str]]:
    return list({tuple(each.items()): each for each in entries}.values())


def _listed_entries(file: YamlFile) -> Any:
    if isinstance(listed := file.root, dict):
        if "accepted" in listed:
            problem = "this is a2a-testbed's baseline, and a2atap's checks are not its contracts."
            raise file.mistake(f"{problem} Make a new file with --write-baseline FILE.", listed, "accepted")
        file.check_keys(listed, ("baseline",))
        listed = listed.get("baseline")
    if not isinstance(listed or [], list):
        raise file.mistake("expected `baseline:`, with a list of entries under it.", file.root, "baseline")
    return listed or []


def _read_entry(file: YamlFile, listed: Any, index: int) -> Entry:
    file.check_keys(entry := file.mapping(listed, index), _KEYS)
    given = {key: file.text(entry, key).strip() for key in _KEYS}
    for key in entry:
        if not given[key]:
            raise file.mistake(f"{key} takes some text.", entry, key)
    if not ((rule := given["rule"]) or given["check"]):
        raise file.mistake("an entry needs a rule, or the name of a probe's check.", entry)
    if rule and rule not in RULES:
        hint = did_you_mean(rule, RULES)
        raise file.mistake(f"there is no rule {rule}. {hint if hint.endswith('?') else ''}", entry, "rule")
    if not given["reason"]:
        raise file.mistake("an entry needs a reason: why is this finding acceptable?", entry)
    file.choice(entry, "side", tuple(Side))
    file.choice(entry, "command", _COMMANDS)
    try:
        expires = date.fromisoformat(given["expires"]) if given["expires"] else None
    except ValueError:
        raise file.mistake("expires is a date, such as 2027-03-31.", entry, "expires", in_value=True) from None
    filters = {key: given[key] for key in _EXACT_KEYS if given[key]}
    return Entry(rule or None, filters, given["contains"], given["reason"], expires, listed.lc.item(index)[0] + 1)
