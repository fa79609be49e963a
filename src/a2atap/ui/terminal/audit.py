"""The result of `a2atap lint`: a recording's findings, checked against a baseline and a severity threshold."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.console import Console

from a2atap.lint.baseline import Baseline
from a2atap.model.checks import Check, Status
from a2atap.model.findings import Finding, FindingGroup, Severity
from a2atap.protocol.cards.signatures import Key
from a2atap.query.sources import CALLS, CARDS
from a2atap.store.read.findings import as_row, in_order
from a2atap.store.read.recording import Recording
from a2atap.ui.terminal import style
from a2atap.ui.terminal.findings import as_check, print_findings
from a2atap.util.text import pluralize
from a2atap.util.values import Object


def _apply_baseline(check: Check, why: str | None) -> Check:
    return replace(check, status=Status.SKIPPED, message=f"in the baseline: {why}") if why else check


class Audit:
    def __init__(
        self,
        recording: Recording,
        keys: Sequence[Key],
        baseline: Baseline | None,
        fail_on: Severity,
        *,
        allow_empty: bool,
    ) -> None:
        self._has_baseline = baseline is not None
        self._groups: list[tuple[int, FindingGroup, str | None]] = []
        all_findings: list[Finding] = []
        for run in recording.runs:
            # Apply the baseline before grouping, so that accepting one finding doesn't accept its whole group.
            by_reason: dict[str | None, list[Finding]] = {}
            for finding in recording.findings(run, keys):
                by_reason.setdefault(baseline.reason_for(finding) if baseline else None, []).append(finding)
                all_findings.append(finding)
            self._groups += [(run.number, each, why) for why, found in by_reason.items() for each in in_order(found)]
        calls = recording.count(CALLS)
        problems = [f"{run.flaw}, so it can't pass." for run in recording.runs if run.flaw]
        if not (calls or allow_empty):
            problems.append("the run has no A2A calls. Did they go around the tap? If not, use --allow-empty.")
        self._run_checks = [
            Check("a whole recording, with calls in it", Status.FAILED, problem) for problem in problems
        ]
        if keys and not recording.count(CARDS):
            self._run_checks.append(
                Check("--jwks", Status.FAILED, "no card passed the tap, so --jwks verified nothing.")
            )
        self._run_checks += baseline.upkeep(all_findings) if baseline else []
        found = [_apply_baseline(as_check(each, fail_on), why) for _, each, why in self._groups]
        self.checks = (found + self._run_checks) or [
            Check(f"no findings in {pluralize(calls, 'call')}", Status.PASSED, "")
        ]

    def as_json(self) -> Iterator[Object]:
        for run, group, why in self._groups:
            yield dict(as_row(group, run)) | ({"baseline": why} if self._has_baseline else {})

    def print(self, out: Console) -> None:
        print_findings(out, [group for _, group, why in self._groups if not why])
        if accepted := sum(why is not None for _, _, why in self._groups):
            out.print(style.plain(f"The baseline accepts {accepted:,} more.", style.FAINT))

    def print_run_checks(self, errors: Console) -> None:
        for check in self._run_checks:
            place = f"{check.place}: " if check.place else ""
            errors.print(style.plain(f"a2atap: {place}{check.message}"), soft_wrap=True)
