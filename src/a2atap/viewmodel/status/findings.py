"""What is said about a lint finding."""

from collections.abc import Iterable, Set
from dataclasses import dataclass

from a2atap.model.findings import Finding, FindingGroup, Severity
from a2atap.util.text import escape_controls
from a2atap.viewmodel.labels import SEVERITY_TONES, Label
from a2atap.viewmodel.peer_labels import PeerLabels
from a2atap.viewmodel.status.priorities import Priority, by_priority, routine_line

_CALLS_SHOWN = 3


@dataclass(frozen=True)
class FindingSummary:
    severity: Label
    rule: str
    at_fault: str
    calls: str
    """The ids of the first few calls that have the finding."""
    count: int
    message: str
    fix: str | None
    """None for a note, which asks for no change unless something broke."""


@dataclass(frozen=True)
class FindingList:
    findings: list[FindingSummary]
    """What broke comes first."""
    routine: list[FindingSummary]
    routine_line: str
    """Stands for the routine notes while they are folded."""


def list_findings(groups: Iterable[FindingGroup], labels: PeerLabels, failed: Set[int] = frozenset()) -> FindingList:
    """`failed` has the numbers of the calls that failed."""
    sections = by_priority(groups, failed)
    broke, other, routine = (
        [summarize_finding(group, labels, is_cause=priority is Priority.BROKE) for group in sections[priority]]
        for priority in Priority
    )
    return FindingList(broke + other, routine, routine_line(sections[Priority.ROUTINE]))


def summarize_finding(group: FindingGroup, labels: PeerLabels, *, is_cause: bool = False) -> FindingSummary:
    """`is_cause` says that the finding is about a failed call or a lost answer."""
    first = group.first
    peer = labels.short(first.peer)
    calls = [f"c{number}" for number in group.calls[:_CALLS_SHOWN]]
    if len(group.calls) > _CALLS_SHOWN:
        calls.append("…")
    return FindingSummary(
        severity=Label(first.severity.value, SEVERITY_TONES[first.severity]),
        rule=first.rule,
        at_fault=escape_controls(peer if first.side == "peer" else f"the client of {peer}"),
        calls=", ".join(calls),
        count=group.count,
        message=escape_controls(first.message),
        fix=None if first.severity is Severity.NOTE and not is_cause else escape_controls(fix_of(first)),
    )


def fix_of(finding: Finding) -> str:
    """Return how to fix the finding, followed by the section of the specification if there is one."""
    return f"{finding.cure} ({finding.spec})".strip() if finding.spec else finding.cure
