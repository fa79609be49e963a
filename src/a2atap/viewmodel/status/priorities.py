"""The order in which findings are shown: what broke comes first, and routine notes come last."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from enum import IntEnum
from itertools import batched

from a2atap.lint.catalogue import RULES
from a2atap.model.findings import FindingGroup, Severity
from a2atap.model.states import BAD_STATES
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, DELEGATIONS
from a2atap.store.read.recording import Recording
from a2atap.util.text import pluralize
from a2atap.viewmodel.status.failures import call_failure

_ROWS_PER_QUERY = 5000


class Priority(IntEnum):
    """The order in which findings are shown. Within each, the most severe come first."""

    BROKE = 0
    """A call failed, or an answer was lost."""
    OTHER = 1
    ROUTINE = 2


def priority_of(rule_id: str, severity: str, *, has_failed_call: bool = False) -> Priority:
    rule = RULES.get(rule_id)
    if rule and rule.is_routine and severity == Severity.NOTE:
        return Priority.ROUTINE
    return Priority.BROKE if has_failed_call or (rule and rule.loses_answer) else Priority.OTHER


def failed_calls(recording: Recording, numbers: Iterable[int]) -> set[int]:
    """Return those of the calls that failed, or that belong to a delegation whose task failed."""
    failed = set()
    for batch in batched(set(numbers), _ROWS_PER_QUERY):
        calls = recording.numbered(CALLS, batch)
        delegations = recording.numbered(DELEGATIONS, [call.columns["_delegation"] for call in calls])
        bad = {row["id"] for row in delegations if row["state"] in BAD_STATES}
        failed |= {call.number for call in calls if call_failure(call) or call["delegation"] in bad}
    return failed


def by_priority(groups: Iterable[FindingGroup], failed: Set[int] = frozenset()) -> dict[Priority, list[FindingGroup]]:
    """Sort findings into their priorities. `failed` has the numbers of the calls that failed."""
    found: dict[Priority, list[FindingGroup]] = {priority: [] for priority in Priority}
    for group in sorted(groups, key=lambda each: list(Severity).index(each.first.severity)):
        first = group.first
        found[priority_of(first.rule, first.severity, has_failed_call=not failed.isdisjoint(group.calls))].append(group)
    return found


def rows_by_priority(recording: Recording, findings: Iterable[Row]) -> list[Row]:
    """Return rows of `findings` in the order that `by_priority` gives."""
    calls = [(row, [int(handle[1:]) for handle in row["calls"]]) for row in findings]
    failed = failed_calls(recording, (number for _, numbers in calls for number in numbers))

    def rank(row: Row, numbers: list[int]) -> tuple[Priority, int]:
        priority = priority_of(row["rule"], row["severity"], has_failed_call=not failed.isdisjoint(numbers))
        return priority, list(Severity).index(row["severity"])

    return [row for row, _ in sorted(calls, key=lambda pair: rank(*pair))]


def routine_line(groups: Sequence[FindingGroup]) -> str:
    """Count and name routine notes, as in "4 routine notes (card/no-caching ×3, security/unsigned)"."""
    counts = Counter(group.first.rule for group in groups)
    names = ", ".join(rule if count == 1 else f"{rule} ×{count:,}" for rule, count in counts.items())
    return f"{pluralize(len(groups), 'routine note')} ({names})"
