"""Which checks a probe runs, on which interfaces and how often, and what fails it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from a2atap.lint.baseline import Baseline
from a2atap.model.findings import Severity
from a2atap.probe import checks
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean

CARD, FIRST_MESSAGE = "card", "send a message"


@dataclass(frozen=True)
class ProbePlan:
    names: tuple[str, ...] = (CARD, *checks.FULL)
    """The chosen checks. The card is fetched and the first message is sent regardless, if others need them."""
    is_narrowed: bool = False
    """True if the user named the checks."""
    version: str | None = None
    retries: int = 0
    fail_on: Severity = Severity.ERROR
    baseline: Baseline = field(default_factory=lambda: Baseline(None, date.today(), "probe"))

    def chosen(self, steps: dict[str, checks.Step]) -> dict[str, checks.Step]:
        return {name: step for name, step in steps.items() if name in (FIRST_MESSAGE, *self.names)}


def choose_checks(only: Sequence[str], skip: Sequence[str], *, quick: bool) -> tuple[str, ...]:
    """Returns the names of the checks to run. Raises BadInput if a name is not a check's, or none is left."""
    known = (CARD, *(checks.QUICK if quick else checks.FULL))
    for flag, names in (("--only", only), ("--skip", skip)):
        for name in names:
            if name not in known:
                hint = "It is not among those of --quick." if name in checks.FULL else did_you_mean(name, known)
                raise BadInput(f"{flag} '{name}' names no check. {hint}")
    if chosen := tuple(name for name in known if name in (only or known) and name not in skip):
        return chosen
    raise BadInput("--skip leaves no check to run.")
