"""The outcome of judging something. Every command that judges reports in these terms."""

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
    """What `a2atap show` takes."""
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
    """Why a pass may deserve a second look."""
    excerpt: str | None = None
    """The check as written, with a caret under a mistake."""
    file: str | None = None
    line: int | None = None
    column: int | None = None
    rule: str | None = None
    severity: str | None = None
    """With `rule`, for a check that stands for a finding."""
    duration: float | None = None
    warnings: tuple[str, ...] = ()
    """Signs that the check does not ask what its author meant. They change no status."""

    @property
    def passed(self) -> bool:
        """True also of a warning or a skip, which fail nothing."""
        return self.status not in (Status.FAILED, Status.ERROR)

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part) if self.file else ""

    @property
    def explanation(self) -> str:
        lines = [self.message, *([self.excerpt] if self.excerpt else [])]
        for each in self.evidence:
            lines += [f"{each.id}  {each.summary}", *(f"    {finding}" for finding in each.findings)]
        return "\n".join([*lines, *(f"warning: {warning}" for warning in self.warnings)])


def exit_code(checks: Sequence[Check]) -> Exit:
    statuses = {check.status for check in checks}
    return Exit.BAD_INPUT if Status.ERROR in statuses else Exit.CHECK_FAILED if Status.FAILED in statuses else Exit.OK


def count_matches(checks: Sequence[Check]) -> str:
    numbers = {status: sum(check.status is status for check in checks) for status in Status}
    return ", ".join(
        f"{number} {'in error' if status is Status.ERROR else status}" for status, number in numbers.items() if number
    )
