"""The checks on a scenario's whole run, after its last step: policy decisions, assertions and hooks."""

import asyncio
from collections.abc import Callable, Iterable
from inspect import iscoroutine
from pathlib import Path
from typing import Any

from a2atap.api import Traffic
from a2atap.model.checks import Check, Status
from a2atap.model.findings import Severity
from a2atap.query.eval.assertions import evaluate
from a2atap.query.sources import FINDINGS
from a2atap.scenario.spec.reader import Scenario
from a2atap.store.read.recording import Recording
from a2atap.util.text import pluralize
from a2atap.util.user_modules import place_of


def run_checks(scenario: Scenario, db: Path, run: int, *, has_a_policy: bool) -> list[Check]:
    with Recording.open(db, run) as recording:
        checks = _policy_decisions(recording) if has_a_policy else []
        if scenario.assertions:
            checks += evaluate(recording, scenario.assertions, peers=scenario.names)
    return checks + [_run_hook(name, hook, Traffic(db.absolute(), run)) for name, hook in scenario.hooks.items()]


def _policy_decisions(recording: Recording) -> list[Check]:
    """Reports policy decisions as passes or warnings. If the policy is enforced, a blocked step has already failed."""
    return [
        Check(
            f"{row['rule']}: {row['peer']}",
            Status.PASSED if row["severity"] == Severity.NOTE else Status.WARNED,
            f"{row['message']} ({pluralize(row['count'], 'time')}, first in {row['call']})",
            rule=row["rule"],
            severity=Severity.NOTE if row["severity"] == Severity.NOTE else Severity.WARNING,
        )
        for row in recording.rows(FINDINGS)
        if row["rule"].startswith("policy/")
    ]


def _run_hook(name: str, hook: Callable[..., Any], traffic: Traffic) -> Check:
    """Runs a user's hook. A hook fails by raising an assertion error, or by returning False or failure messages."""
    try:
        returned = asyncio.run(result) if iscoroutine(result := hook(traffic)) else result
        values = list(returned) if isinstance(returned, Iterable) and not isinstance(returned, str) else [returned]
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # pytest.fail raises a BaseException
        where = place_of(error, Path(name.rpartition(":")[0]))
        status = (
            Status.FAILED if isinstance(error, AssertionError) or type(error).__name__ == "Failed" else Status.ERROR
        )
        return Check(f"hook {name}", status, f"{type(error).__name__} at {where}: {error}".removesuffix(": "))
    failures = ["it returned False" if each is False else str(each) for each in values if _is_failure(each)]
    return Check(f"hook {name}", Status.FAILED if failures else Status.PASSED, "\n".join(failures))


def _is_failure(returned: object) -> bool:
    """Whether a hook's return value means failure. It compares with `is`, since a count of 1 equals True."""
    return returned is not None and returned is not True and returned != ""
