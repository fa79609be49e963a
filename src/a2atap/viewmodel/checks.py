"""What is said about a check, and about a list of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from a2atap.model.checks import Check, Status, count_matches
from a2atap.util.text import elapsed, escape_controls, pluralize
from a2atap.viewmodel.labels import GAP, Label, Line, Tone, escaped

_TONES = {
    Status.PASSED: Tone.GOOD,
    Status.FAILED: Tone.BAD,
    Status.ERROR: Tone.BAD,
    Status.WARNED: Tone.WARNING,
    Status.SKIPPED: Tone.FAINT,
}
_NOT_CHECKED = "not checked"
# What a check's status means when it reports a finding on a document.
_AS_FINDINGS = {
    Status.FAILED: Label("error", Tone.BAD),
    Status.WARNED: Label("warning", Tone.WARNING),
    Status.SKIPPED: Label(_NOT_CHECKED, Tone.ACTIVE),
    Status.PASSED: Label("note", Tone.FAINT),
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
class LineFinding:
    line: int
    status: Label
    rule: str
    message: str
    fix: str


def describe_at_line(check: Check) -> LineFinding:
    """The first line of the check's message says what was found, and the rest how to fix it."""
    message, _, fix = escape_controls(check.message).partition("\n")
    return LineFinding(check.line or 1, _AS_FINDINGS[check.status], check.rule or "", message, fix)


def tally_findings(checks: Sequence[Check]) -> list[Label]:
    """Return labels such as "2 warnings" for the findings on a document."""
    counts = Counter(_AS_FINDINGS[check.status] for check in checks)
    labels = [
        Label(f"{count:,} {each.text}" if each.text == _NOT_CHECKED else pluralize(count, each.text), each.tone)
        for each in _AS_FINDINGS.values()
        if (count := counts[each])
    ]
    if all(check.passed for check in checks):
        labels.insert(0, Label("no errors" if checks else "no findings", Tone.GOOD))
    return labels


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
    is_note = check.status is Status.PASSED and check.severity == "note"
    return CheckView(
        status=_AS_FINDINGS[check.status] if is_note else Label(check.status.value, _TONES[check.status]),
        name=escape_controls(check.name),
        message=escape_controls(check.message),
        duration="" if check.duration is None else elapsed(check.duration),
        place=escape_controls(check.place),
        excerpt=escape_controls(check.excerpt or ""),
        facts=[(heading, escape_controls(text)) for heading, text in facts if text],
        evidence=evidence,
    )
