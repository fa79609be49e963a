"""Findings that are known and put up with, each for a reason and perhaps only for a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from a2atap.lint.catalogue import RULES
from a2atap.model.checks import Check, Status
from a2atap.model.findings import Finding, Side
from a2atap.util.text import did_you_mean
from a2atap.util.userfiles.yamlfile import YamlFile

_NARROWING = ("peer", "side", "contains")
_KEYS = ("rule", "reason", "expires", *_NARROWING)


@dataclass(frozen=True)
class Entry:
    rule: str
    reason: str
    expires: date | None
    """The last day on which it holds."""
    peer: str | None
    side: str | None
    contains: str | None
    line: int

    def covers(self, finding: Finding) -> bool:
        is_its = self.peer in (None, finding.peer) and self.side in (None, finding.side)
        return finding.rule == self.rule and is_its and (self.contains or "") in finding.message


class Baseline:
    def __init__(self, path: Path, today: date) -> None:
        self._path, self._today = path, today
        file = YamlFile(path)
        if isinstance(listed := file.root, dict):
            file.check_keys(listed, ("baseline",))
            listed = listed.get("baseline")
        if not isinstance(listed or [], list):
            raise file.mistake("expected `baseline:`, with a list of entries under it.", file.root, "baseline")
        self._entries = [_entry(file, listed, index) for index in range(len(listed or []))]

    def reason_for(self, finding: Finding) -> str | None:
        return next((each.reason for each in self._entries if each.covers(finding) and self._holds(each)), None)

    def upkeep(self, findings: Sequence[Finding]) -> list[Check]:
        """A warning for each entry that should go, or be looked at again."""
        checks = []
        for entry in self._entries:
            if not self._holds(entry):
                problem = f"this entry expired on {entry.expires}, and accepts nothing now."
            elif not any(map(entry.covers, findings)):
                problem = "this entry is stale: no finding matches it. Remove it."
            else:
                continue
            checks.append(
                Check(f"baseline: {entry.rule}", Status.WARNED, problem, file=str(self._path), line=entry.line)
            )
        return checks

    def _holds(self, entry: Entry) -> bool:
        return entry.expires is None or self._today <= entry.expires


def _entry(file: YamlFile, listed: Any, index: int) -> Entry:
    file.check_keys(entry := file.mapping(listed, index), _KEYS)
    given = {key: file.text(entry, key).strip() or None for key in _KEYS}
    for key in (each for each in entry if given[each] is None):
        raise file.mistake(f"{key} takes some text.", entry, key)
    if (rule := given["rule"] or "") not in RULES:
        hint = did_you_mean(rule, RULES)
        raise file.mistake(f"there is no rule {rule or 'named here'}. {hint * hint.endswith('?')}", entry, "rule")
    if given["reason"] is None:
        raise file.mistake("an entry needs a reason: why is this finding acceptable?", entry)
    side = file.choice(entry, "side", tuple(Side)) or None
    try:
        expires = date.fromisoformat(given["expires"]) if given["expires"] else None
    except ValueError:
        raise file.mistake("expires is a date, such as 2027-03-31.", entry, "expires", in_value=True) from None
    line = listed.lc.item(index)[0] + 1
    return Entry(rule, given["reason"], expires, given["peer"], side, given["contains"], line)
