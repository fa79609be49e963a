"""What the Watch page says about a run as a whole. The counts, totals and findings read all of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from a2atap.model.findings import Finding, FindingGroup
from a2atap.model.runs import Run
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, CAPTURED_SOURCES, DELEGATIONS, FINDINGS, HTTP_CALLS
from a2atap.store.read.findings import as_row, in_order
from a2atap.store.read.recording import Recording
from a2atap.util.text import one_line, pluralize
from a2atap.viewmodel.captured.phrases import is_optional_mcp_request
from a2atap.viewmodel.captured.summaries import captured_counts
from a2atap.viewmodel.captured.tokens import total_tokens
from a2atap.viewmodel.overview.filters import conditions_of
from a2atap.viewmodel.overview.runs import date_and_time
from a2atap.viewmodel.peer_labels import PeerLabels
from a2atap.viewmodel.status.failures import LastCall, call_failure, captured_failure, delegation_failure, note_call
from a2atap.viewmodel.status.findings import FindingList, list_findings
from a2atap.viewmodel.status.priorities import failed_calls


@dataclass(frozen=True)
class RunEntry:
    """A run as the run switcher lists it."""

    number: int
    kind: str
    began: str
    status: str
    is_live: bool
    flaw: str | None

    @classmethod
    def of(cls, run: Run) -> "RunEntry":
        return cls(run.number, one_line(run.setup.kind), date_and_time(run.at), run.status, run.is_live, run.flaw)


@dataclass(frozen=True)
class Totals:
    tokens: str | None
    """None while they are being counted."""
    failures: list[str]
    """The ids of what failed, in time order. A delegation that failed stands for its calls."""


@dataclass(frozen=True)
class RunFindings:
    groups: Sequence[FindingGroup]
    failed: set[int]
    """The numbers of those of their calls that failed."""
    by_call: Mapping[int | None, Sequence[Finding]]
    """Every finding of each call. A group lists only its first calls."""


def run_counts(recording: Recording) -> list[str]:
    """Return phrases such as "12 calls" and "2 model calls"."""
    counts = [pluralize(recording.count(source), source.singular) for source in (CALLS, DELEGATIONS)]
    return counts + captured_counts(recording)


def run_totals(recording: Recording) -> Totals:
    *_, whole = totals_in_stages(recording)
    return whole


def totals_in_stages(recording: Recording) -> Iterator[Totals]:
    """Yield the totals without the tokens, which take much longer to count, and then with them."""
    failures = [handle for _, handle in sorted((row.began, row.handle) for row in _failed_rows(recording))]
    yield Totals(None, failures)
    yield Totals(total_tokens(recording.token_totals()), failures)


def _failed_rows(recording: Recording) -> Iterator[Row]:
    last_calls: dict[int, LastCall] = {}
    calls = []
    for call in recording.rows(CALLS):
        note_call(last_calls, call)
        if call_failure(call):
            calls.append(call)
    delegations = set()
    for row in recording.rows(DELEGATIONS):
        last_call = last_calls.get(row.number)
        if delegation_failure(row, last_call.failure if last_call else None):
            delegations.add(row["id"])
            yield row
    yield from (call for call in calls if call["delegation"] not in delegations)
    for source in CAPTURED_SOURCES:
        for call in filter(captured_failure, recording.rows(source)):
            if source is not HTTP_CALLS or not is_optional_mcp_request(recording.exchange(call)):
                yield call


def run_findings(recording: Recording) -> RunFindings:
    findings, by_call = list(recording.findings(recording.runs[0])), defaultdict(list)
    for finding in findings:
        by_call[finding.call].append(finding)
    return RunFindings(in_order(findings), failed_calls(recording, filter(None, by_call)), by_call)


def matching_findings(recording: Recording, found: RunFindings, text: str = "") -> FindingList:
    """Return the findings that pass a filter."""
    condition = conditions_of(recording, [FINDINGS], text)[FINDINGS]
    run, agents = recording.runs[0].number, recording.agent_names()
    groups = [each for each in found.groups if condition.truth(as_row(each, run, agents.get(each.first.peer))) is True]
    return list_findings(groups, PeerLabels.of(recording), found.failed)
