"""Lint baselines: files of accepted findings, each with a reason and an optional expiry date."""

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

_FILTER_KEYS = ("peer", "side", "contains")
_KEYS = ("rule", "reason", "expires", *_FILTER_KEYS)


@dataclass(frozen=True)
class Entry:
    rule: str
    reason: str
    expires: date | None
    """The last day on which the entry applies."""
    peer: str | None
    side: str | None
    contains: str | None
    line: int

    def covers(self, finding: Finding) -> bool:
        return (
            finding.rule == self.rule
            and self.peer in (None, finding.peer)
            and self.side in (None, finding.side)
            and (self.contains or "") in finding.message
        )


class Baseline:
    def __init__(self, path: Path, today: date) -> None:
        self._path, self._today = path, today
        file = YamlFile(path)
        if isinstance(listed := file.root, dict):
            file.check_keys(listed, ("baseline",))
            listed = listed.get("baseline")
        if not isinstance(listed or [], list):
            raise file.mistake("expected `baseline:`, with a list of entries under it.", file.root, "baseline")
        self._entries = [_read_entry(file, listed, index) for index in range(len(listed or []))]

    def reason_for(self, finding: Finding) -> str | None:
        """Returns the reason for accepting a finding, or None if no unexpired entry covers it."""
        return next((each.reason for each in self._entries if each.covers(finding) and self._is_active(each)), None)

    def upkeep(self, findings: Sequence[Finding]) -> list[Check]:
        """Returns a warning for each entry that has expired or matches no finding."""
        checks = []
        for entry in self._entries:
            if not self._is_active(entry):
                problem = f"this entry expired on {entry.expires}, so its findings are reported again."
            elif not any(map(entry.covers, findings)):
                problem = "this entry is stale: no finding matches it. Remove it."
            else:
                continue
            checks.append(
                Check(f"baseline: {entry.rule}", Status.WARNED, problem, file=str(self._path), line=entry.line)
            )
        return checks

    def _is_active(self, entry: Entry) -> bool:
        return entry.expires is None or self._today <= entry.expires


def _read_entry(file: YamlFile, listed: Any, index: int) -> Entry:
    file.check_keys(entry := file.mapping(listed, index), _KEYS)
    given = {key: file.text(entry, key).strip() or None for key in _KEYS}
    for key in entry:
        if given[key] is None:
            raise file.mistake(f"{key} takes some text.", entry, key)
    if (rule := given["rule"] or "") not in RULES:
        hint = did_you_mean(rule, RULES)
        suggestion = hint if hint.endswith("?") else ""
        raise file.mistake(f"there is no rule {rule or 'named here'}. {suggestion}", entry, "rule")
    if given["reason"] is None:
        raise file.mistake("an entry needs a reason: why is this finding acceptable?", entry)
    side = file.choice(entry, "side", tuple(Side)) or None
    try:
        expires = date.fromisoformat(given["expires"]) if given["expires"] else None
    except ValueError:
        raise file.mistake("expires is a date, such as 2027-03-31.", entry, "expires", in_value=True) from None
    line = listed.lc.item(index)[0] + 1
    return Entry(rule, given["reason"], expires, given["peer"], side, given["contains"], line)
