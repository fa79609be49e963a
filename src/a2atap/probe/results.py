"""Turns what one check of the probe saw into its result, under a threshold and a baseline."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from a2atap.lint.baseline import Baseline, Violation
from a2atap.model.checks import Check, Status
from a2atap.model.findings import Finding, Severity, Side, grouped

_MAX_SHOWN = 10
_OWN_SEVERITIES = {Status.FAILED: Severity.ERROR, Status.WARNED: Severity.WARNING}


@dataclass
class Attempt:
    """One run of a check."""

    status: Status = Status.PASSED
    """The check's own verdict, without the lint findings on its calls."""
    message: str | None = None
    findings: list[Finding] = field(default_factory=list)
    """The findings on what the agent said."""
    silences: list[Finding] = field(default_factory=list)
    """The findings which only say that a call got no answer."""
    lacks_an_answer: bool = False
    is_fatal: bool = False
    """True if the agent or its interface can't be tested any further."""
    retries: int = 0


class _Line(NamedTuple):
    severity: Severity
    text: str
    reason: str | None
    """Why the baseline accepts it, if it does."""


@dataclass(frozen=True)
class ResultJudge:
    peer: str
    mask: Callable[[str], str]
    baseline: Baseline
    fail_on: Severity

    def result(self, name: str, attempt: Attempt) -> Check:
        """Combines the check's own verdict with its findings. A baseline can't accept the lack of an answer."""
        is_excusable = not (attempt.lacks_an_answer or attempt.is_fatal)
        message, own = self.mask(attempt.message or ""), []
        if severity := _OWN_SEVERITIES.get(attempt.status):
            violation = Violation(None, self.peer, message, check=name)
            own.append(_Line(severity, message, self._reason(violation, severity) if is_excusable else None))
        faults = self._lines(name, attempt.findings, is_excusable=True)
        lines = own + faults + self._lines(name, attempt.silences, is_excusable=False)
        standing = [each for each in lines if not each.reason]
        reasons = "; ".join(dict.fromkeys(each.reason for each in lines if each.reason))
        if standing:
            status = Status.FAILED if any(map(self._fails, standing)) else Status.WARNED
        else:
            status = Status.SKIPPED if reasons else attempt.status
        lines.sort(key=lambda each: bool(each.reason))
        texts = [message] if attempt.status is Status.SKIPPED else []
        texts += [f"in the baseline: {why}\n{text}" if why else text for _, text, why in lines[: _MAX_SHOWN + len(own)]]
        notes = [message] if attempt.status is Status.PASSED else []
        notes += [f"it was run {attempt.retries + 1} times, since a call got no answer"] if attempt.retries else []
        is_only_unanswered = attempt.lacks_an_answer and not (attempt.is_fatal or any(map(self._fails, faults)))
        return Check(
            name,
            status,
            "\n".join(texts),
            note="; ".join(filter(None, notes)) or None,
            baseline=None if standing else reasons or None,
            unanswered=is_only_unanswered,
        )

    def _lines(self, name: str, findings: list[Finding], *, is_excusable: bool) -> list[_Line]:
        """The probe misbehaves on purpose, so only the peer's faults count."""
        by_reason: dict[str | None, list[Finding]] = {}
        for each in findings:
            if each.side is Side.PEER:
                masked = replace(each, message=self.mask(each.message), topic=self.mask(each.topic))
                reason = self._reason(Violation.of(masked, name), each.severity) if is_excusable else None
                if each.severity is not Severity.NOTE:
                    by_reason.setdefault(reason, []).append(masked)
        lines = [
            _Line(group.first.severity, _describe(group.first), reason)
            for reason, found in by_reason.items()
            for group in grouped(found)
        ]
        return sorted(lines, key=lambda each: each.severity is not Severity.ERROR)

    def _reason(self, violation: Violation, severity: Severity) -> str | None:
        return self.baseline.judge(violation, fails=severity.reaches(self.fail_on))

    def _fails(self, line: _Line) -> bool:
        return not line.reason and line.severity.reaches(self.fail_on)


def _describe(finding: Finding) -> str:
    line = f"{finding.rule}: {finding.message}"
    return f"{line} ({finding.spec})" if finding.spec else line
