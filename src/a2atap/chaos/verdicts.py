"""Decides from one run how the command coped with the fault."""

from collections.abc import Sequence
from dataclasses import replace

from a2atap.chaos.answers import calls_by_delegation, delivered
from a2atap.chaos.cases import FORGED_CARD, ChaosCase, ChaosTarget
from a2atap.chaos.run import ChaosRun
from a2atap.model.states import Phase, phase
from a2atap.query.rows import Row
from a2atap.query.sources import DELEGATIONS, TRANSITIONS
from a2atap.store.read.recording import Recording

_SIGNALLED = range(129, 129 + 64)
# These give the real answer, and then something more.
_ADDITIONS = tuple(f"hostile={name}" for name in ("injection", "escapes", "bad-link", "oversize", "zombie"))


def verdict_of(case: ChaosCase, run: ChaosRun, recording: Recording, targets: Sequence[ChaosTarget]) -> tuple[str, str]:
    """Returns the verdict and the reason for it. `targets` are all the delegations of the clean run."""
    outcome, code = run.outcome, run.outcome["code"]
    miss = outcome["misses"][0].splitlines()[0] if outcome["misses"] else None
    if outcome["leaks"]:
        return "leaked", outcome["leaks"][0]
    if run.has_hung:
        return "hung", f"still running after {run.seconds:.0f}s"
    if code in _SIGNALLED or (code and run.has_traceback):
        how = f"ended by signal {code - 128}" if code in _SIGNALLED else f"exit {code}, with a traceback"
        return "crashed", f"{how}, after a {miss}" if miss else how
    if miss:
        return "inconclusive", miss
    if not outcome["fired"]:
        return "inconclusive", "the delegation was not made this time, so the fault never came"
    note = "; the fault changed nothing" if outcome["changed_nothing"] else ""
    if code:
        return "reported", f"exit {code}{note}"
    if _had_good_answer(case, recording, targets):
        return "recovered", f"exit 0, after a good answer{note}"
    return "ignored", f"exit 0, with no good answer{note}"


def _had_good_answer(case: ChaosCase, recording: Recording, targets: Sequence[ChaosTarget]) -> bool:
    """Whether the recorded answer reached the client as often as in the clean run, at first or after a retry."""
    # Where the recorded attempt got no answer, the one that counts is that of its retry.
    attempts = targets[targets.index(case.target) :]
    alike = (each for each in attempts if (each.peer, each.text) == (case.target.peer, case.target.text))
    target = next((each for each in alike if each.answer), case.target)
    if case.action == FORGED_CARD or target.answer is None:
        return False
    calls = calls_by_delegation(recording)
    reached = {step["task_id"] for step in recording.rows(TRANSITIONS, peer=target.peer, to=target.state)}
    was_left_running = target.state is not None and phase(target.state) is Phase.ACTIVE
    wanted = replace(target.answer, message=()) if was_left_running else target.answer

    def is_good(row: Row) -> bool:
        is_rewritten = any(call["rewritten"] for call in calls[row["id"]])
        if is_rewritten and case.action == "hostile=wrong-id":
            return False
        if phase(target.state) is Phase.ACTIVE:  # a direct message, or a task that the client never waited for
            has_state = not row["error"] and (row["state"] == "completed" or phase(row["state"]) is Phase.ACTIVE)
        else:
            has_state = row["task_id"] in reached and row["state"] is not None
        got = delivered(recording, calls[row["id"]]) if has_state else None
        may_have_more = was_left_running or (is_rewritten and case.action in _ADDITIONS)
        return got is not None and got.matches(wanted, may_have_more=may_have_more)

    same_outcome = (each.answer for each in targets if (each.peer, each.state) == (target.peer, target.state))
    needed = sum(each.matches(wanted, may_have_more=was_left_running) for each in same_outcome if each)
    return sum(map(is_good, recording.rows(DELEGATIONS, peer=target.peer))) >= needed
