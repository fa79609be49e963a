"""The syntax tree that the parser builds. Names and types are not checked yet."""

import json
import re
from dataclasses import dataclass
from types import NoneType

from rich.cells import cell_len

from a2atap.util.errors import BadInput
from a2atap.util.text import escape_controls
from a2atap.util.values import Json


class QueryError(BadInput):
    """An error at a known position in an expression."""

    def __init__(self, problem: str, position: int) -> None:
        super().__init__(problem)
        self.problem, self.position = problem, position

    def pointed_at(self, text: str) -> str:
        """Returns the expression with a caret under the position of the error."""
        line = re.sub(r"\s", " ", text)
        return f"{escape_controls(line)}\n{' ' * cell_len(escape_controls(line[: self.position]))}^"


@dataclass(frozen=True)
class Word:
    text: str
    position: int


@dataclass(frozen=True)
class Literal:
    kind: str
    """string, number, duration, boolean, null, list, or env."""
    value: Json
    """For a list, its literals. For env, the variable's name."""
    written: Word

    @classmethod
    def of(cls, value: str | float | bool | None, position: int) -> "Literal":
        """Makes a literal from a value that the JSONPath parser has read."""
        kind = "string" if isinstance(value, str) else {bool: "boolean", NoneType: "null"}.get(type(value), "number")
        return cls(kind, value, Word(json.dumps(value, ensure_ascii=False), position))


@dataclass(frozen=True)
class Comparison:
    quantifier: Word | None
    """The `any` or `all` around the operand."""
    operand: Word
    is_length: bool
    """Whether `len(...)` is around the operand."""
    operator: Word | None
    """None for a boolean field that is used without an operator."""
    value: Literal | None
    written: Word


@dataclass(frozen=True)
class Negation:
    inner: "Expression"


@dataclass(frozen=True)
class Junction:
    is_and: bool
    members: tuple["Expression", ...]


type Expression = Comparison | Negation | Junction


@dataclass(frozen=True)
class Selection:
    source: Word
    where: Expression | None


@dataclass(frozen=True)
class Count:
    least: int
    most: int | None
    rows: Selection


@dataclass(frozen=True)
class Every:
    rows: Selection
    has: Expression


@dataclass(frozen=True)
class Before:
    first: Selection
    then: Selection


@dataclass(frozen=True)
class Aggregate:
    function: Word
    comparison: Comparison
    """What must hold for the function's result. Its operand is the function's argument."""
    rows: Selection

    @property
    def limit(self) -> str:
        """The right-hand side, as it was written."""
        return self.comparison.value.written.text if self.comparison.value else ""


type Assertion = Count | Every | Before | Aggregate


def selections_of(assertion: Assertion) -> tuple[Selection, ...]:
    return (assertion.first, assertion.then) if isinstance(assertion, Before) else (assertion.rows,)
