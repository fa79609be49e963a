"""Warnings for conditions that hold, but perhaps not in the way that their author meant."""

from dataclasses import replace

from a2atap.query.eval.conditions import All, Any, Clause, Condition, clauses_of
from a2atap.query.eval.lookalikes import LookalikeUnknown
from a2atap.query.eval.operators import ORDERINGS
from a2atap.query.rows import Row

# A limit or a ban is rarely meant for just one node.
_LIMITS = (*ORDERINGS, "!=", "not in")


def is_bare_limit(clause: Clause) -> bool:
    """Whether a clause puts a limit on a JSONPath without saying any(...) or all(...)."""
    return bool(clause.path) and not clause.quantifier and not clause.negated and clause.operator in _LIMITS


def with_all(condition: Condition) -> Condition:
    """The condition as it would be with all(...) around each bare path that has a limit."""
    if isinstance(condition, All | Any):
        return replace(condition, members=tuple(map(with_all, condition.members)))
    if isinstance(condition, Clause) and is_bare_limit(condition):
        return replace(condition, is_universal=True)
    return condition


def wrapper_warnings(condition: Condition) -> tuple[str, ...]:
    paths = (clause.path for clause in clauses_of(condition) if clause.path and not clause.negated)
    return tuple(path.wrapper_warning for path in paths if path.wrapper_warning)


def in_wrappers(condition: Condition) -> Condition:
    """The condition as it would be if each path that starts at a task's own key were written for a send's result."""
    if isinstance(condition, All | Any):
        return replace(condition, members=tuple(map(in_wrappers, condition.members)))
    if isinstance(condition, Clause) and condition.path and wrapper_warnings(condition):
        return replace(condition, path=replace(condition.path, enters_wrappers=True))
    return condition


def partly_met(has: Condition, row: Row) -> str | None:
    """Returns a warning if the row meets the condition only because a bare path needs just one node to match."""
    if with_all(has).truth(row) is True:
        return None
    for clause in filter(is_bare_limit, clauses_of(has)):
        nodes = clause.nodes(row.content(clause.field.name))
        if 0 < (passing := sum(clause.matcher(node) is True for node in nodes)) < len(nodes):
            return (
                f"{clause.written} holds for only {passing:,} of {len(nodes):,} nodes{_location(row)}. "
                f"To require it of each, write all({clause.operand}). If one is enough, write any(...)."
            )
    return None


def near_miss(cautious: Condition, row: Row) -> str | None:
    """Returns a warning if the result depends on look-alike characters. `cautious` must be bound to detect them."""
    if isinstance(cautious.truth(row), LookalikeUnknown):
        for clause in clauses_of(cautious):
            if isinstance(truth := clause.truth(row), LookalikeUnknown):
                return f"{clause.written}{_location(row)}: {truth.reason}."
    return None


def _location(row: Row) -> str:
    return f" in {row.handle}" if row.handle else ""
