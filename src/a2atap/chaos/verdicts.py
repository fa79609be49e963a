"""What a trial says of the command."""

import re
from collections.abc import Sequence

from a2atap.chaos.cells import FORGED_CARD, Cell, Target
from a2atap.chaos.trial import Trial
from a2atap.model.states import Phase, phase
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, DELEGATIONS, TRANSITIONS
from a2atap.store.recording import Recording

_TRACEBACK = re.compile(
    r"Traceback \(most recent call last\)"  # Python
    r"|^\s+at .+(:\d+(:\d+)?\)?|:line \d+)( \{)?$"  # JavaScript, Java and .NET
    r"|^goroutine \d+ \[|^thread '.*'.* panicked at",  # Go and Rust
    re.MULTILINE,
)
_SIGNALLED = range(129, 129 + 64)


def verdict_of(cell: Cell, trial: Trial, run: Recording, others: Sequence[Target]) -> tuple[str, str]:
    """And the reason for it. `others` are all the delegations of the clean run."""
    outcome, code = trial.outcome, trial.outcome["code"]
    if outcome["leaks"]:
        return "leaked", outcome["leaks"][0]
    if trial.has_hung:
        return "hung", f"still running after {trial.seconds:.0f}s"
    if outcome["misses"]:
        return "inconclusive", outcome["misses"][0].splitlines()[0]
    if not outcome["fired"]:
        return "inconclusive", "the delegation was not made this time, so the fault never came"
    if code in _SIGNALLED:
        return "crashed", f"ended by signal {code - 128}"
    if code:
        has_crashed = _TRACEBACK.search(trial.output.replace("\r", ""))
        return ("crashed", f"exit {code}, with a traceback") if has_crashed else ("reported", f"exit {code}")
    if _had_good_answer(cell, run, others):
        return "recovered", "exit 0, after a good answer"
    return "ignored", "exit 0, with no good answer"


def _had_good_answer(cell: Cell, run: Recording, targets: Sequence[Target]) -> bool:
    """The recorded outcome reached the client as often as in the clean run, at first or by a retry."""
    target = cell.target
    if cell.fault.startswith(FORGED_CARD):
        return False
    rewritten = {call["delegation"] for call in run.rows(CALLS) if call["rewritten"]}
    reached = {step["task_id"] for step in run.rows(TRANSITIONS, peer=target.peer, to=target.state)}

    def is_good(row: Row) -> bool:
        if cell.fault.startswith("hostile=wrong-id") and row["id"] in rewritten:
            return False
        if phase(target.state) is Phase.ACTIVE:  # a direct message, or a task that the client never waited for
            is_there = not row["error"] and (row["state"] == "completed" or phase(row["state"]) is Phase.ACTIVE)
            is_there = is_there and bool(row["state"] or row["reply"])
        else:
            is_there = row["task_id"] in reached and row["state"] is not None
        return is_there and (target.reply or "") in (row["reply"] or "")

    needed = sum(
        (each.peer, each.state) == (target.peer, target.state) and (target.reply or "") in (each.reply or "")
        for each in targets
    )
    return sum(map(is_good, run.rows(DELEGATIONS, peer=target.peer))) >= needed
