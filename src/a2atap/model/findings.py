"""Lint findings and policy decisions: what a rule found wrong or risky in the traffic."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from a2atap.util.text import pluralize
from a2atap.util.values import FieldPath

_CALLS_LISTED = 100


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"

    def reaches(self, threshold: "Severity") -> bool:
        return _RANKS[self] <= _RANKS[threshold]


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


class Side(StrEnum):
    CLIENT = "client"
    PEER = "peer"


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str
    severity: Severity
    side: Side
    peer: str
    message: str
    spec: str
    cure: str
    """How to fix the problem."""
    topic: str = ""
    """What distinguishes this finding from others of the same rule, such as a field's path."""
    call: int | None = None
    at: float = 0
    cause: str = ""
    """What sets it apart within its topic, such as the words of an error. A baseline does not go by it."""
    path: FieldPath = ()
    """For a finding on a card, the field that it is about."""

    @property
    def key(self) -> tuple[str, ...]:
        """The key that repeats of this finding share."""
        return self.rule, self.severity, self.side, self.peer, self.topic, self.cause


@dataclass(slots=True)
class FindingGroup:
    first: Finding
    count: int = 0
    calls: list[int] = field(default_factory=list)


def grouped(findings: Iterable[Finding]) -> list[FindingGroup]:
    groups: dict[tuple[str, ...], FindingGroup] = {}
    for finding in findings:
        group = groups.setdefault(finding.key, FindingGroup(finding))
        group.count += 1
        if finding.call and len(group.calls) < _CALLS_LISTED and finding.call not in group.calls:
            group.calls.append(finding.call)
    return list(groups.values())


def count_matches(severities: Iterable[str]) -> str:
    """Returns the number of findings of each severity, as in "1 error, 2 warnings"."""
    numbers = Counter(severities)
    return ", ".join(pluralize(numbers[each], each) for each in Severity if numbers[each])


@dataclass(frozen=True, slots=True)
class PolicyDecision:
    """A policy's verdict on one call, at one intervention point."""

    point: str
    decision: str
    """One of allow, warn, deny and escalate."""
    rule: str
    reason: str
    is_enforced: bool = False

    @property
    def blocks(self) -> bool:
        return self.decision in ("deny", "escalate")

    def __str__(self) -> str:
        verdict = f"{self.point}: {self.decision}, by {self.rule}"
        return f"{verdict}: {self.reason}" if self.reason else verdict
