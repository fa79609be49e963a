"""What is checked over the whole run, once the flow is over."""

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


def over_the_run(scenario: Scenario, db: Path, run: int, *, has_a_policy: bool) -> list[Check]:
    with Recording.open(db, run) as recording:
        checks = _policy_decisions(recording) if has_a_policy else []
        checks += evaluate(recording, scenario.assertions, peers=scenario.names) if scenario.assertions else []
    return checks + [_hook(name, hook, Traffic(db.absolute(), run)) for name, hook in scenario.hooks.items()]


def _policy_decisions(recording: Recording) -> list[Check]:
    """They fail nothing: under enforcement, the step that was blocked has failed already."""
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


def _hook(name: str, hook: Callable[..., Any], traffic: Traffic) -> Check:
    """It fails by an assertion, or by returning False or a complaint."""
    try:
        returned = asyncio.run(result) if iscoroutine(result := hook(traffic)) else result
        complaints = list(returned) if isinstance(returned, Iterable) and not isinstance(returned, str) else [returned]
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # pytest.fail raises one
        where = place_of(error, Path(name.rpartition(":")[0]))
        status = (
            Status.FAILED if isinstance(error, AssertionError) or type(error).__name__ == "Failed" else Status.ERROR
        )
        return Check(f"hook {name}", status, f"{type(error).__name__} at {where}: {error}".removesuffix(": "))
    said = ["it returned False" if each is False else str(each) for each in complaints if _is_bad(each)]
    return Check(f"hook {name}", Status.FAILED if said else Status.PASSED, "\n".join(said))


def _is_bad(returned: object) -> bool:
    """By identity, since a count of 1 equals True."""
    return returned is not None and returned is not True and returned != ""
