"""Finds the warnings and errors that a running tap prints.

Lint costs as much as recording does, and a reader works the findings out again anyway. So a tap lints only when no
call is waiting for it, and only while the traffic is slow enough for a person to follow.
"""

from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import TYPE_CHECKING

from a2atap.analysis.records import Changes, Step
from a2atap.model.findings import Finding, Severity, count_matches

if TYPE_CHECKING:
    from a2atap.lint.live import LiveLinter

BURST_STEPS = 1000
"""How many steps may come at any speed. A step is the start of a call, an event, or the end of a call."""
STEPS_PER_TICK = 4
"""How many more may come for each idle tick of the recorder. That is about 100 a second."""
MAX_UNLINTED_BYTES = 8 * 2**20
"""A waiting call keeps its bodies in memory, so past this size lint doesn't wait for an idle tick."""

_MAX_FINDINGS = 1000


class LiveFindings:
    def __init__(self, show: Callable[[Finding], None], warn: Callable[[str], None]) -> None:
        """`show` is called once for each different warning or error."""
        self._show, self._warn = show, warn
        self._unlinted: list[Step] = []
        self._unlinted_bytes = 0
        self._allowance = BURST_STEPS
        self._severities: dict[tuple[str, ...], Severity] = {}

    @property
    def has_given_up(self) -> bool:
        """Whether the traffic was too fast. Lint doesn't resume, since it would misjudge the tasks that it missed."""
        return self._allowance < 0

    @property
    def counts(self) -> str:
        return count_matches(self._severities.values())

    def add(self, changes: Changes) -> None:
        """Shows a commit's policy decisions at once, and keeps its calls for `catch_up`."""
        if changes.policy_decisions:
            self._report(_policy_findings(changes))
        self._allowance -= len(changes.steps)
        if self.has_given_up:
            return
        self._unlinted += changes.steps
        self._unlinted_bytes += sum(len(call.exchange.request.body) for call in changes.calls)
        self._unlinted_bytes += sum(len(each.frame.data) for each in changes.decoded_frames)
        if self._unlinted_bytes > MAX_UNLINTED_BYTES:
            self._lint_waiting()

    def catch_up(self) -> None:
        """Lints the calls that were added. Call it on each idle tick of the recorder."""
        if not self.has_given_up:
            self._allowance = min(self._allowance + STEPS_PER_TICK, BURST_STEPS)
        self._lint_waiting()

    def finish(self) -> None:
        self._lint_waiting()
        if not self.has_given_up:
            self._report(self._linter.finish())

    def _lint_waiting(self) -> None:
        steps, self._unlinted, self._unlinted_bytes = self._unlinted, [], 0
        if steps:
            self._report(self._linter.follow(steps))

    @cached_property
    def _linter(self) -> "LiveLinter":
        from a2atap.lint.live import LiveLinter  # the rules take a tenth of a tap's start to import

        return LiveLinter(cache(self._warn))

    def _report(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            is_new = finding.severity is not Severity.NOTE and finding.key not in self._severities
            if is_new and len(self._severities) < _MAX_FINDINGS:
                self._severities[finding.key] = finding.severity
                self._show(finding)


def _policy_findings(changes: Changes) -> list[Finding]:
    from a2atap.lint.rules.policy import as_finding

    return [as_finding(each, call.exchange.peer, call.id, call.exchange.at) for call, each in changes.policy_decisions]
