"""Decides from one run how the command coped with the fault."""

from collections.abc import Sequence
from dataclasses import replace

from a2atap.cassette.reactions import is_reaction
from a2atap.chaos.answers import calls_by_delegation, delivered
from a2atap.chaos.cases import FORGED_CARD, ChaosCase, ChaosTarget
from a2atap.chaos.run import ChaosRun
from a2atap.model.states import Phase, phase
from a2atap.model.traffic import CallKind
from a2atap.protocol.errors import REPLAY_MISS
from a2atap.query.rows import Row
from a2atap.query.sources import DELEGATIONS, MODEL_CALLS, TRANSITIONS
from a2atap.store.read.recording import Recording
from a2atap.util import jsontext

PROMPT_CHANGED = (
    "the fault changed the model's prompt, which the cassette lacks. "
    "Ask the real model with --live model, or keep its answers with --on-miss record"
)
_SIGNALLED = range(129, 129 + 64)
# These give the real answer, and then something more.
_ADDITIONS = tuple(f"hostile={name}" for name in ("injection", "escapes", "bad-link", "oversize", "zombie"))


def verdict_of(case: ChaosCase, run: ChaosRun, recording: Recording, targets: Sequence[ChaosTarget]) -> tuple[str, str]:
    """Returns the verdict and the reason for it. `targets` are all the delegations of the clean run."""
    outcome, code = run.outcome, run.outcome["code"]
    miss = outcome["misses"][0].splitlines()[0] if outcome["misses"] else None
    if outcome["leaks"]:
        return "leaked", outcome["leaks"][0]
    if why := unanswered_prompt(run, recording):  # whatever the command did next, it was not a reaction to the fault
        return "inconclusive", why
    if run.has_hung:
        return "hung", f"still running after {run.seconds:.0f}s"
    if code in _SIGNALLED or (code and run.has_traceback):
        how = f"ended by signal {code - 128}" if code in _SIGNALLED else f"exit {code}, with a traceback"
        return "crashed", f"{how}, after a {miss}" if miss else how
    if miss:
        return "inconclusive", miss
    if not outcome["fired"]:
        return "inconclusive", "the delegation was not made this time, so the fault never came"
    if outcome["changed_nothing"]:
        return "inconclusive", "the fault changed nothing"
    return _verdict_on_the_answer(case, run, recording, _target_that_counts(case, targets), targets)


def unanswered_prompt(run: ChaosRun, recording: Recording) -> str | None:
    """Says why a model call got no answer from the cassette or from a real model, or returns None."""
    if CallKind.MODEL not in recording.runs[0].setup.capture:
        return None
    for call in (row for row in recording.rows(MODEL_CALLS) if not row["replayed"]):
        if run.outcome["misses"] and REPLAY_MISS in jsontext.dump(call["response"]):
            return PROMPT_CHANGED
        if not is_reaction(call["status"]):
            return f"the real model did not answer ({call['status'] or 'no reply'})"
    return None


def _verdict_on_the_answer(
    case: ChaosCase, run: ChaosRun, recording: Recording, target: ChaosTarget, targets: Sequence[ChaosTarget]
) -> tuple[str, str]:
    code, claims = run.outcome["code"], run.claims
    if claims and claims.success and target.answer and not _got_outcome(case, recording, target, targets):
        return "lied", f"line {claims.success.number} of stdout matches --success, with no good answer"
    if claims and claims.echo:
        return "echoed", f"line {claims.echo.number} of stdout has a hostile marker"
    if code:
        return "reported", f"exit {code}"
    if claims and not claims.success:
        return "reported", "exit 0, and no line of stdout matches --success"
    if case.action != FORGED_CARD and _got_outcome(case, recording, target, targets, needs_own_id=True):
        return "recovered", "exit 0, after a good answer"
    return "ignored", "exit 0, with no good answer"


def _target_that_counts(case: ChaosCase, targets: Sequence[ChaosTarget]) -> ChaosTarget:
    """Returns the delegation of a case, or its retry where the recorded attempt got no answer."""
    attempts = targets[targets.index(case.target) :]
    alike = (each for each in attempts if (each.peer, each.text) == (case.target.peer, case.target.text))
    return next((each for each in alike if each.answer), case.target)


def _got_outcome(
    case: ChaosCase,
    recording: Recording,
    target: ChaosTarget,
    targets: Sequence[ChaosTarget],
    *,
    needs_own_id: bool = False,
) -> bool:
    """Whether the recorded answer reached the client as often as in the clean run, at first or after a retry."""
    if target.answer is None:
        return False
    calls = calls_by_delegation(recording)
    reached = {step["task_id"] for step in recording.rows(TRANSITIONS, peer=target.peer, to=target.state)}
    was_left_running = target.state is not None and phase(target.state) is Phase.ACTIVE
    wanted = replace(target.answer, message=()) if was_left_running else target.answer

    def is_good(row: Row) -> bool:
        is_rewritten = any(call["rewritten"] for call in calls[row["id"]])
        if is_rewritten and case.action == "hostile=wrong-id":
            got = None if needs_own_id else delivered(recording, calls[row["id"]])
            return got is not None and got.matches(wanted, may_have_more=was_left_running)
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
