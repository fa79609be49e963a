"""Computes `sum`, `min`, `max` and `mean`. A result is given only if every value behind it is known."""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal, localcontext
from heapq import nlargest, nsmallest

from a2atap.model.fingerprints import MARK
from a2atap.query.eval.conditions import Clause
from a2atap.query.eval.evidence import listed
from a2atap.query.eval.truth import Unknown
from a2atap.query.rows import Row
from a2atap.query.sources import Type
from a2atap.util.text import elapsed, iso_time
from a2atap.util.values import Json

_DIGITS = 100
_KEPT_ROWS = 5
_FUNCTIONS: dict[str, Callable[[Sequence[Decimal]], Decimal]] = {
    "sum": lambda numbers: sum(numbers, Decimal()),
    "min": min,
    "max": max,
    "mean": lambda numbers: sum(numbers, Decimal()) / len(numbers),
}


class Tally:
    """Aggregates a clause's operand over rows. Of the rows themselves, it keeps only a few, to show as evidence."""

    def __init__(self, function: str, clause: Clause) -> None:
        self._function, self._clause = function, clause
        self._numbers: list[float] = []
        self._highest: list[tuple[Row, list[float]]] = []
        self._lowest: list[tuple[Row, list[float]]] = []
        self._problems: list[tuple[Row, Unknown]] = []
        self.rows = self.uncounted = 0

    def add(self, row: Row) -> None:
        self.rows += 1
        numbers = _numbers_of(self._clause, row)
        if isinstance(numbers, Unknown):
            self.uncounted += 1
            self._problems = nlargest(_KEPT_ROWS, [*self._problems, (row, numbers)], lambda each: each[1].is_mistake)
            return
        self._numbers += numbers
        self._highest = nlargest(_KEPT_ROWS, [*self._highest, (row, numbers)], lambda each: max(each[1]))
        self._lowest = nsmallest(_KEPT_ROWS, [*self._lowest, (row, numbers)], lambda each: min(each[1]))

    def result(self) -> float:
        """Works in decimal, so that the sum of 0.1 and 0.2 equals 0.3."""
        with localcontext(prec=_DIGITS):
            result = _FUNCTIONS[self._function]([Decimal(str(number)) for number in self._numbers])
        return int(result) if result == result.to_integral_value() else float(result)

    @property
    def has_a_mistake(self) -> bool:
        return any(problem.is_mistake for _, problem in self._problems)

    def reasons(self) -> list[tuple[Row, str]]:
        """Returns some of the rows that could not be counted, each with the reason."""
        return [(row, problem.reason) for row, problem in self._problems]

    def extremes(self) -> list[tuple[Row, str]]:
        """Returns the rows that did most to make the result miss its limit, each with its values."""
        is_too_low = self._function in ("sum", "mean") and self._clause.operator in (">", ">=")
        wants_lowest = self._function == "min" or is_too_low
        return [
            (row, f"{self._clause.operand} is {listed([*map(self.shown, sorted(numbers, reverse=not wants_lowest))])}")
            for row, numbers in (self._lowest if wants_lowest else self._highest)
        ]

    def shown(self, number: float) -> str:
        if self._clause.field.type is Type.TIME:
            return str(iso_time(number))
        return elapsed(number) if self._clause.field.type is Type.DURATION else str(number)


def _numbers_of(clause: Clause, row: Row) -> list[float] | Unknown:
    """Returns the numbers that the clause's operand has in a row, or why the row can't be counted."""
    content = row.content(clause.field.name)
    if content.gap:
        return Unknown(f"{clause.operand} is not known: {content.gap}")
    if clause.path and (unknown := clause.path.select(content.value).unknown):
        return unknown
    if not (nodes := clause.nodes(content)):
        return Unknown(f"{clause.operand} selects nothing")
    problems = [problem for node in nodes if (problem := _problem(clause.operand, node))]
    return max(problems, key=lambda problem: problem.is_mistake) if problems else nodes


def _problem(operand: str, node: Json) -> Unknown | None:
    if isinstance(node, Unknown):
        return node
    if node is None:
        return Unknown(f"{operand} is null")
    if type(node) is int or (type(node) is float and math.isfinite(node)):
        return None
    if isinstance(node, str) and MARK.search(node):
        return Unknown(f"{operand} was redacted", is_mistake=True)
    kinds = {str: "a string", bool: "a boolean", dict: "an object", list: "a list. Put [*] after the path"}
    return Unknown(f"{operand} is not a number, but {kinds.get(type(node), node)}", is_mistake=True)
