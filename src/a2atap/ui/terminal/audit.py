"""The result of `a2atap lint`: a recording's findings, checked against a baseline and a severity threshold."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from a2atap.lint.baseline import Baseline
from a2atap.lint.manifest_files import ManifestFiles
from a2atap.model.checks import Check, Status
from a2atap.model.findings import FindingGroup, Severity
from a2atap.protocol.cards.signatures import Key
from a2atap.query.sources import CALLS, CARDS
from a2atap.store.read.findings import as_row, in_order
from a2atap.store.read.recording import Recording
from a2atap.ui.terminal.findings import as_check, by_reason, print_accepted, print_findings, print_notices
from a2atap.util.text import pluralize
from a2atap.util.values import Object
from a2atap.viewmodel.peer_labels import PeerLabels
from a2atap.viewmodel.status.priorities import failed_calls


class Audit:
    def __init__(
        self,
        recording: Recording,
        keys: Sequence[Key],
        baseline: Baseline,
        fail_on: Severity,
        *,
        allow_empty: bool,
        manifests: ManifestFiles | None = None,
    ) -> None:
        self._has_baseline = baseline.path is not None
        self._groups: list[tuple[int, FindingGroup, str | None]] = []
        for run in recording.runs:
            judged = by_reason(recording.findings(run, keys, manifests), baseline, fail_on)
            self._groups += [(run.number, each, why) for why, found in judged.items() for each in in_order(found)]
        self._labels = PeerLabels.of(recording)
        self._failed = failed_calls(recording, (call for _, group, _ in self._groups for call in group.calls))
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
        self._run_checks += baseline.upkeep()
        found = [as_check(each, fail_on, reason=why) for _, each, why in self._groups]
        self.checks = (found + self._run_checks) or [
            Check(f"no findings in {pluralize(calls, 'call')}", Status.PASSED, "")
        ]

    def as_json(self) -> Iterator[Object]:
        for run, group, why in self._groups:
            yield dict(as_row(group, run)) | ({"baseline": why} if self._has_baseline else {})

    def print(self, out: Console, *, all_notes: bool) -> None:
        groups = [group for _, group, why in self._groups if not why]
        print_findings(out, groups, labels=self._labels, failed=self._failed, all_notes=all_notes)
        print_accepted(out, sum(why is not None for _, _, why in self._groups))

    def print_run_checks(self, errors: Console) -> None:
        print_notices(errors, self._run_checks)
