"""Binds a parsed expression to a source: checks its names and types, and returns a condition to evaluate."""

import re
from typing import TYPE_CHECKING

from a2atap.protocol.enums import plain_name
from a2atap.protocol.jsonpath.path import JsonPath
from a2atap.protocol.jsonpath.steps import StepKind
from a2atap.query.eval.conditions import EVERYTHING, All, Any, Clause, Condition
from a2atap.query.eval.lengths import LengthClause, length_matcher
from a2atap.query.eval.operators import ORDERINGS, Matcher, header_matcher, matcher
from a2atap.query.eval.paths import FieldPath
from a2atap.query.eval.redacted import Redactions
from a2atap.query.eval.truth import any_of
from a2atap.query.language.literals import LITERALS, LiteralBinder, NotSeen, require
from a2atap.query.language.path_checks import PathChecker, Values
from a2atap.query.language.syntax import (
    Aggregate,
    Comparison,
    Expression,
    Junction,
    Literal,
    Negation,
    QueryError,
    Selection,
    Word,
)
from a2atap.query.sources import CAPTURED_SOURCES, EVENTS, Field, Source, Type, source_named
from a2atap.query.vocabulary import Vocabulary
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean

if TYPE_CHECKING:
    from a2atap.protocol.jsonpath.filters import FilterTest

_EQUALITIES = ("==", "!=", "in", "not in")
_OPERATORS = {
    Type.TEXT: (*_EQUALITIES, "contains", "matches"),
    Type.NUMBER: (*_EQUALITIES, *ORDERINGS),
    Type.DURATION: (*_EQUALITIES, *ORDERINGS),
    Type.TIME: (*_EQUALITIES, *ORDERINGS),
    Type.BOOLEAN: ("==", "!="),
    Type.LIST: ("==", "!=", "contains", "through"),
    Type.STRUCTURE: ("==", "!=", "contains", "matches"),
}
_HAVE_A_LENGTH = (Type.TEXT, Type.LIST, Type.STRUCTURE)


class Binder:
    def __init__(
        self,
        vocabulary: Vocabulary,
        redactions: Redactions,
        values: Values | None = None,
        *,
        doubts_lookalikes: bool = False,
    ) -> None:
        """`values` reads the traffic, and is None if there is none yet.

        With `doubts_lookalikes`, a string that would match but for look-alike characters gives an unknown result. See
        `LookalikeNeedle`.
        """
        self._literals = LiteralBinder(vocabulary, redactions, doubts_lookalikes=doubts_lookalikes)
        self._values = values

    def selection(self, selection: Selection) -> tuple[Source, Condition]:
        try:
            source = source_named(selection.source.text)
        except BadInput as error:
            raise QueryError(str(error), selection.source.position) from None
        where = self.condition(source, selection.where) if selection.where else EVERYTHING
        return source, where

    def condition(
        self, source: Source, expression: Expression, *, has: bool = False, negated: bool = False
    ) -> Condition:
        if isinstance(expression, Negation):
            return self.condition(source, expression.inner, has=has, negated=not negated)
        if isinstance(expression, Junction):
            members = tuple(self.condition(source, each, has=has, negated=negated) for each in expression.members)
            return All(members) if expression.is_and != negated else Any(members)
        bind = self._length_clause if expression.is_length else self._clause
        return bind(source, expression, has=has, negated=negated)

    def aggregated(self, source: Source, aggregate: Aggregate) -> Clause:
        """Returns a clause whose nodes are the values to aggregate, and whose matcher tests the result."""
        comparison, function = aggregate.comparison, aggregate.function.text
        if comparison.is_length:
            return self._length_clause(source, comparison, has=True, negated=False)
        field, path = _operand(source, comparison)
        types = (Type.NUMBER, Type.DURATION, *([Type.TIME] if function in ("min", "max") else []))
        if not path and field.type not in types:
            hint = f" Did you mean {function}(len({field.name}))?" if field.type in _HAVE_A_LENGTH else ""
            problem = f"{function}(...) takes numbers or durations, and {field.name} is a {field.type.value} field."
            raise QueryError(problem + hint, comparison.operand.position)
        _compared_with(comparison, f"{function}({comparison.operand.text})", Type.NUMBER if path else field.type)
        return self._clause(source, comparison, has=True, negated=False)

    def _length_clause(self, source: Source, comparison: Comparison, *, has: bool, negated: bool) -> Clause:
        field, path = _operand(source, comparison)
        operand = comparison.operand
        if not path and field.type not in _HAVE_A_LENGTH:
            problem = f"len(...) takes text, a list or a structure, and {field.name} is a {field.type.value} field."
            raise QueryError(problem, operand.position)
        if field.name == "response" and path and [step.kind for step in path.steps] == [StepKind.WILDCARD]:
            problem = "this could mean a stream's results or their members. For the results, write len(response)."
            raise QueryError(problem, operand.position)
        operator, literal = _compared_with(comparison, f"len({operand.text})", Type.NUMBER)
        value, expected = self._literals.value(None, None, operator, literal)
        field_path = self._path(field, path, PathChecker(source, field, self._values), operand) if path else None
        quantifier = comparison.quantifier.text if comparison.quantifier else None
        return LengthClause(
            f"not {comparison.written.text}" if negated else comparison.written.text,
            f"len({operand.text})",
            field,
            field_path,
            operator,
            value,
            length_matcher(operator, expected),
            negated,
            needs_a_value=has,
            quantifier=quantifier,
            is_universal=quantifier == "all",
            counts_nodes=field_path is not None and field_path.ends_in_several and not quantifier,
        )

    def _clause(self, source: Source, comparison: Comparison, *, has: bool, negated: bool) -> Clause:
        field, path = _operand(source, comparison)
        written = f"not {comparison.written.text}" if negated else comparison.written.text
        operator, literal = comparison.operator, comparison.value
        if operator is None:
            if path or field.type is not Type.BOOLEAN:
                end = comparison.written.position + len(comparison.written.text)
                raise QueryError(f"{comparison.written.text} needs an operator, such as == or exists.", end)
            operator, literal = Word("==", 0), Literal("boolean", True, comparison.operand)
        name, quantifier = operator.text, comparison.quantifier.text if comparison.quantifier else None
        is_universal = quantifier == "all"
        if name.startswith("not ") and name != "not in":
            # `all(x) not OP` means `not any(x) OP`, and `any(x) not OP` means `not all(x) OP`.
            name, negated, is_universal = name.removeprefix("not "), not negated, quantifier == "any"
        if not path and name not in (allowed := (*_OPERATORS[field.type], "exists")):
            raise QueryError(
                f"{field.name} is a {field.type.value} field, so it takes {', '.join(allowed)}.", operator.position
            )
        if name == "contains" and not path and field.type is Type.LIST:
            name = "includes"
        checker = PathChecker(source, field, self._values)
        field_path = self._path(field, path, checker, comparison.operand) if path else None
        value, expected = None, None
        if literal and path:
            value, expected = self._literals.value_at(path.steps, checker, name, literal)
        elif literal:
            value, expected = self._literals.value(field, field.vocabulary, name, literal)
        is_secret_search = name == "contains" and literal is not None and literal.kind == "env" and not is_universal
        return Clause(
            written,
            comparison.operand.text,
            field,
            field_path,
            name,
            value,
            header_matcher(name, expected) if field.name.endswith("headers") and not path else matcher(name, expected),
            negated,
            needs_a_value=has and (path is not None or not field.null_means_none),
            spans_events=is_secret_search and source is EVENTS and field.name in ("text", "body"),
            quantifier=quantifier,
            is_universal=is_universal,
            is_free_form=source in CAPTURED_SOURCES and field.type is Type.STRUCTURE,
        )

    def _path(self, field: Field, path: JsonPath, checker: PathChecker, operand: Word) -> FieldPath:
        if path.mistakes:
            raise QueryError(path.mistakes[0], operand.position)
        all_steps = dict.fromkeys((*(steps for test in path.tests for steps in test.paths), path.steps))
        problems = [problem for steps in all_steps if (problem := checker.problem(steps))]
        if certain := next((problem for problem in problems if problem.is_certain), None):
            raise NotSeen(certain.advice, operand.position)
        matchers = {
            test: self._filter_matcher(test, checker, operand.position) for test in path.tests if test.has_literal
        }
        warnings = tuple(f"{operand.text}: {problem.advice}" for problem in problems)
        advice = checker.wrapper_advice(path.steps)
        return FieldPath(field, path, matchers, warnings, advice and f"{operand.text}: {advice}")

    def _filter_matcher(self, test: "FilterTest", checker: PathChecker, position: int) -> Matcher:
        """Returns the matcher for a comparison inside a JSONPath filter. It behaves as it would outside one."""
        steps = test.paths[0]
        name = "matches" if test.operator == "=~" else str(test.operator)
        if test.is_bare_word and checker.has_traffic:
            outcomes = (test.compare(node, test.value) for node in checker.nodes(steps))
            outcome_if_equal = name != "!="
            if outcome_if_equal not in outcomes:  # no value equals the word, so it isn't meant as a string
                raise NotSeen(test.value.advice, position)
        literal = Literal.of(str(test.value) if name == "matches" else test.value, position)
        matches = matcher(name, self._literals.value_at(steps, checker, name, literal)[1])
        if name != "matches":
            return matches
        return lambda value: any_of(map(matches, (value, plain_name(value) if isinstance(value, str) else None)))


def _operand(source: Source, comparison: Comparison) -> tuple[Field, JsonPath | None]:
    """Returns the field that a comparison reads, and the JSONPath into it, if there is one."""
    operand = comparison.operand
    name = re.split(r"[.\[]", operand.text, maxsplit=1)[0]
    rest = operand.text.removeprefix(name)
    if name == "$":
        if source.root is None:
            raise QueryError(f"{source.name} have no body for a JSONPath to start from.", operand.position)
        name, rest = source.root, f".${rest}"
    if name not in source.fields:
        raise QueryError(f"{source.name} have no field {name}. {did_you_mean(name, source.fields)}", operand.position)
    field = source.fields[name]
    if rest in ("", ".$"):
        if comparison.quantifier is None:
            return field, None
        if field.type is not Type.LIST:
            problem = f"{comparison.quantifier.text}(...) takes a JSONPath or a list, and {name} is a single value."
            raise QueryError(problem, operand.position)
        rest = "[*]"
    if field.type not in (Type.STRUCTURE, Type.LIST):
        raise QueryError(f"{name} is a {field.type.value} field, with nothing inside it.", operand.position)
    try:
        return field, JsonPath("$" + rest.removeprefix(".$"))
    except BadInput as error:
        raise QueryError(str(error), operand.position) from None


def _compared_with(comparison: Comparison, subject: str, type_: Type) -> tuple[str, Literal]:
    """Returns the operator and the value of a comparison with a computed quantity, such as a length or a sum."""
    operator, literal, written = comparison.operator, comparison.value, comparison.written
    if operator is None or literal is None or operator.text not in _OPERATORS[type_]:
        position = operator.position if operator else written.position + len(written.text)
        raise QueryError(f"{subject} is a {type_.value}, so it takes {', '.join(_OPERATORS[type_])}.", position)
    kinds, description = LITERALS[type_]
    for item in literal.value if literal.kind == "list" and operator.text.endswith("in") else [literal]:
        require(item, kinds, f"{subject} takes {description}")
    return operator.text, literal
