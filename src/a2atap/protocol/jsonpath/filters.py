"""The tests inside a JSONPath's filters. The caller says how values compare, and a test may stay undecided."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from jsonpath_ng.ext.filter import Expression
from jsonpath_ng.jsonpath import Child, DatumInContext, Fields, JSONPath, This

from a2atap.protocol.enums import same_enum
from a2atap.protocol.jsonpath.steps import StepKind, Steps
from a2atap.util.user_regex import UserRegex
from a2atap.util.values import Json

type Compare = Callable[["FilterTest", Json, Json], bool | None]
"""Whether a test holds for its left and right values, or None if that can't be decided."""

_NUMERAL = re.compile(r"\s*-?[0-9]+(\.[0-9]+)?\s*")
_LENGTH = Fields("length")
# The library calls `find` with nothing but the data, so the settings are passed in a context variable.
_settings: ContextVar[tuple[Compare, bool]] = ContextVar("filter settings")


class BareWord(str):
    """A value without quotes. jsonpath-ng takes it for a string, whatever was meant."""

    @property
    def advice(self) -> str:
        return f'{self} is a bare word. Write "{self}" for the string, @.{self} for a field, or the number itself.'


@contextmanager
def comparing(compare: Compare | None, *, undecided: bool) -> Iterator[None]:
    """Makes filters use `compare`, or else RFC 9535's rules. A test that can't be decided gives `undecided`."""
    token = _settings.set((compare or FilterTest.compare, undecided))
    try:
        yield
    finally:
        _settings.reset(token)


class FilterTest(Expression):
    """One comparison, or one test of existence."""

    __hash__ = object.__hash__

    def __init__(self, parsed: Expression, paths: list[Steps]) -> None:
        super().__init__(parsed.target, "==" if parsed.op == "=" else parsed.op, parsed.value)
        self.operator = self.op
        self.paths = paths
        """The steps from the root to the test's left side, and to its right side if that is a path too."""
        self._length_target: JSONPath | None = None
        if isinstance(self.target, Child) and self.target.right == _LENGTH and isinstance(self.target.left, Child):
            self._length_target = self.target.left
        self.regex, self.regex_error = None, ""
        if self.op == "=~":
            try:
                self.regex = UserRegex(str(self.value))
            except ValueError as error:
                self.regex_error = str(error)

    @property
    def has_literal(self) -> bool:
        return self.op not in (None, "!") and not isinstance(self.value, JSONPath)

    @property
    def is_bare_word(self) -> bool:
        return isinstance(self.value, BareWord)

    @property
    def asks_for_a_length(self) -> bool:
        """Whether it looks like JavaScript's `@.items.length`, which JSONPath does not have."""
        return self._length_target is not None

    @property
    def names_a_field(self) -> bool:
        """Whether the left side names a field. A lone `@` doesn't: it stands for values of every type."""
        return bool(self.paths[0]) and self.paths[0][-1].kind not in (StepKind.FILTER, StepKind.WILDCARD)

    def find(self, datum: Any) -> list[DatumInContext]:
        datum = DatumInContext.wrap(datum)
        return [datum] if self._holds(datum) else []

    def _holds(self, datum: DatumInContext) -> bool:
        compare, undecided = _settings.get()
        if self.op == "!":
            with comparing(compare, undecided=not undecided):
                return not self.target.find(datum)
        lefts = [match.value for match in self.target.find(datum)]
        if self.op is None:
            return bool(lefts)
        rights = [self.value] if self.has_literal else [match.value for match in self.value.find(datum)]
        if not (lefts and rights):
            return undecided if self._has_no_length(datum) else bool(super().find(datum))
        outcomes = (compare(self, left, right) for left in lefts for right in rights)
        return any(undecided if outcome is None else outcome for outcome in outcomes)

    def _has_no_length(self, datum: DatumInContext) -> bool:
        holders = self._length_target.find(datum) if self._length_target else ()
        return any(isinstance(match.value, list | str) for match in holders)

    def compare(self, left: Json, right: Json) -> bool | None:
        """Compares as RFC 9535 does, except that a state or role may have any spelling, and "5" against 5 is None."""
        if self.op == "=~":
            return self._search(left)
        if self.op in ("==", "!=") and isinstance(left, str) and isinstance(right, str) and same_enum(left, right):
            return self.op == "=="
        for number, text in ((left, right), (right, left)):
            is_numeral = type(number) in (int, float) and isinstance(text, str) and _NUMERAL.fullmatch(text)
            if is_numeral and (self.op not in ("==", "!=") or float(text) == number):
                return None
        return bool(Expression(This(), self.op, right).find(left))

    def _search(self, value: Json) -> bool | None:
        if type(value) not in (str, int, float):
            return False
        try:
            return self.regex.search(str(value)) if self.regex else None
        except TimeoutError:
            return None
