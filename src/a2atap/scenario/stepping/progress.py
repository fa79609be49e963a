"""The messages between the page's server and a scenario's process, and what a step did according to the recording."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum

from a2atap.protocol import operations as op
from a2atap.query.sources import CALLS
from a2atap.scenario.runner import ScenarioOptions
from a2atap.scenario.stepping.sources import Source
from a2atap.store.read.recording import Recording
from a2atap.util.text import escape_controls
from a2atap.viewmodel.checks import CheckView
from a2atap.viewmodel.labels import Label

_VERDICTS = ("allow", "warn", "escalate", "deny")


class State(StrEnum):
    STARTING = "starting"
    PAUSED = "paused"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    STOPPED = "stopped"


ENDED = (State.PASSED, State.FAILED, State.STOPPED)


@dataclass(frozen=True)
class Launch:
    source: Source
    enforces: bool
    options: ScenarioOptions


@dataclass(frozen=True)
class StepCall:
    id: str
    caller: str | None
    peer: str
    verdict: str | None
    """The strictest of the policy's decisions on the call."""
    reasons: list[str]


@dataclass
class StepResult:
    checks: list[CheckView] = field(default_factory=list)
    calls: list[StepCall] = field(default_factory=list)
    """The calls that began during the step, including those that agents made to each other."""


@dataclass
class Progress:
    state: State = State.STARTING
    run: int | None = None
    steps: list[StepResult] = field(default_factory=list)
    """One for each step that has begun."""
    checks: list[CheckView] = field(default_factory=list)
    """Those on the whole run."""
    tally: list[Label] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    reason: str = ""
    """Why the run could not start, or was stopped."""


def calls_after(recording: Recording, number: int) -> tuple[list[StepCall], int]:
    """Returns the calls with a higher number, other than those for cards, and the highest number so far."""
    rows = recording.numbered(CALLS, [each for each, _, _ in recording.numbers(CALLS, after=number)])
    decisions = defaultdict(list)
    for finding in recording.findings(recording.runs[0]) if rows else ():
        if finding.rule.startswith("policy/"):
            decisions[finding.call].append((finding.rule.removeprefix("policy/"), escape_controls(finding.message)))
    calls = [
        StepCall(
            row["id"],
            row["caller"] and escape_controls(row["caller"]),
            row["peer"],
            max((verdict for verdict, _ in decisions[row.number]), key=_VERDICTS.index, default=None),
            [reason for _, reason in decisions[row.number]],
        )
        for row in rows
        if row["method"] not in op.CARDS
    ]
    return calls, max((row.number for row in rows), default=number)
