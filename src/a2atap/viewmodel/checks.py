"""What is said about a check, and about a list of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from a2atap.model.checks import Check, Status, count_matches
from a2atap.util.text import elapsed, escape_controls
from a2atap.viewmodel.labels import GAP, Label, Line, Tone, escaped

_TONES = {
    Status.PASSED: Tone.GOOD,
    Status.FAILED: Tone.BAD,
    Status.ERROR: Tone.BAD,
    Status.WARNED: Tone.WARNING,
    Status.SKIPPED: Tone.FAINT,
}


@dataclass(frozen=True)
class CheckView:
    status: Label
    name: str
    message: str
    duration: str
    place: str
    excerpt: str
    facts: list[tuple[str, str]]
    """What was expected and what was found, and any note or warning, each after its heading."""
    evidence: list[Line]


@dataclass(frozen=True)
class CheckList:
    checks: list[CheckView]
    tally: list[Label]


def list_checks(checks: Sequence[Check]) -> CheckList:
    return CheckList([describe_check(check) for check in checks], tally(checks))


def tally(checks: Sequence[Check]) -> list[Label]:
    """Return a label such as "3 passed" for each status that some check has."""
    by_status = {status: [check for check in checks if check.status is status] for status in Status}
    return [Label(count_matches(some), _TONES[status]) for status, some in by_status.items() if some]


def describe_check(check: Check) -> CheckView:
    facts = [("expected", check.expected), ("actual", check.actual)] if not check.passed else []
    facts += [("note", check.note), *(("warning", each) for each in check.warnings)]
    evidence: list[Line] = []
    for each in check.evidence:
        evidence.append((escaped(each.id, Tone.ID), GAP, escaped(each.summary)))
        evidence += [(GAP, escaped(finding, Tone.FAINT)) for finding in each.findings]
    return CheckView(
        status=Label(check.status.value, _TONES[check.status]),
        name=escape_controls(check.name),
        message=escape_controls(check.message),
        duration="" if check.duration is None else elapsed(check.duration),
        place=escape_controls(check.place),
        excerpt=escape_controls(check.excerpt or ""),
        facts=[(heading, escape_controls(text)) for heading, text in facts if text],
        evidence=evidence,
    )
