"""The result of a check. Every command that passes or fails something reports it with these types."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from a2atap.util.errors import Exit


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    """The check itself is wrong, or asks what the recording can't tell."""
    WARNED = "warned"
    SKIPPED = "skipped"


class CheckWarning(UserWarning):
    """A check passed, but may not ask what its author meant."""


@dataclass(frozen=True)
class Evidence:
    id: str
    """An id that can be passed to `a2atap show`."""
    summary: str
    findings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    message: str
    expected: str | None = None
    actual: str | None = None
    evidence: tuple[Evidence, ...] = ()
    note: str | None = None
    """A reason to look again at a check that passed."""
    excerpt: str | None = None
    """The check as written, with a caret under a mistake."""
    file: str | None = None
    line: int | None = None
    column: int | None = None
    rule: str | None = None
    severity: str | None = None
    """Set together with `rule` when the check reports a finding."""
    duration: float | None = None
    warnings: tuple[str, ...] = ()
    """Signs that the check does not ask what its author meant. They don't affect the status."""
    baseline: str | None = None
    """The reason with which a baseline accepts what the check found. The check then counts as skipped."""
    unanswered: bool = False
    """True if all that is wrong is that a call got no answer, from an agent that answers others."""

    @property
    def passed(self) -> bool:
        """True unless the check failed or is in error, so also for a warning or a skip."""
        return self.status not in (Status.FAILED, Status.ERROR)

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part) if self.file else ""

    @property
    def explanation(self) -> str:
        lines = [self.message]
        if self.excerpt:
            lines.append(self.excerpt)
        for each in self.evidence:
            lines += [f"{each.id}  {each.summary}", *(f"    {finding}" for finding in each.findings)]
        return "\n".join([*lines, *(f"warning: {warning}" for warning in self.warnings)])


def exit_code(checks: Sequence[Check]) -> Exit:
    statuses = {check.status for check in checks}
    if Status.ERROR in statuses:
        return Exit.BAD_INPUT
    return Exit.CHECK_FAILED if Status.FAILED in statuses else Exit.OK


def count_matches(checks: Sequence[Check]) -> str:
    """Returns the number of checks with each status, as in "3 passed, 1 failed"."""
    numbers = {status: sum(check.status is status for check in checks) for status in Status}
    return ", ".join(
        f"{number} {'in error' if status is Status.ERROR else status}" for status, number in numbers.items() if number
    )
