"""Binds a parsed expression to a source: checks its names and types, and returns a condition to evaluate."""

import os
import re
from typing import TYPE_CHECKING

from a2atap.model.states import STATES, proto_name
from a2atap.protocol.enums import ROLES, plain_name
from a2atap.protocol.jsonpath.path import JsonPath
from a2atap.protocol.jsonpath.steps import StepKind, Steps
from a2atap.query.eval.conditions import EVERYTHING, All, Any, Clause, Condition
from a2atap.query.eval.lengths import LengthClause, length_matcher
from a2atap.query.eval.lookalikes import INVISIBLE, LookalikeNeedle, character_name, normalize_lookalikes
from a2atap.query.eval.operators import ORDERINGS, Expected, Matcher, Number, header_matcher, matcher, timestamp
from a2atap.query.eval.paths import FieldPath
from a2atap.query.eval.redacted import Needle, Redactions
from a2atap.query.eval.truth import any_of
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
from a2atap.query.language.typos import closest_match
from a2atap.query.sources import CAPTURED_SOURCES, EVENTS, Field, Source, Type, source_named
from a2atap.query.vocabulary import Vocabulary
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean, encodable, one_line
from a2atap.util.user_regex import UserRegex
from a2atap.util.values import Json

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
_STRINGS = ("string", "env")
_HAVE_A_LENGTH = (Type.TEXT, Type.LIST, Type.STRUCTURE)
_LITERALS = {
    Type.TEXT: (_STRINGS, "a string, in quotes"),
    Type.NUMBER: (("number",), "a number"),
    Type.DURATION: (("duration", "number"), "a duration, such as 2s"),
    Type.TIME: (("string",), 'a time, such as "2026-01-05T10:00:00Z"'),
    Type.BOOLEAN: (("boolean",), "true or false"),
    Type.LIST: (("list",), "a [list]"),
    Type.STRUCTURE: (("list",), "contains, or a JSONPath into it"),
}


class UnknownPeer(QueryError):
    """The expression names a peer that the run doesn't know. It may be a real peer that had no traffic."""


class NotSeen(QueryError):
    """A name or path is not in this traffic, but could be valid for other traffic."""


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
        self._vocabulary = vocabulary
        self._redactions = redactions
        self._values = values
        self._detect_lookalikes = doubts_lookalikes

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
        value, expected = self._value(None, None, operator, literal)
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
            value, expected = self._value_at(path.steps, checker, name, literal)
        elif literal:
            value, expected = self._value(field, field.vocabulary, name, literal)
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
        matches = matcher(name, self._value_at(steps, checker, name, literal)[1])
        if name != "matches":
            return matches
        return lambda value: any_of(map(matches, (value, plain_name(value) if isinstance(value, str) else None)))

    def _value_at(self, steps: Steps, checker: PathChecker, operator: str, literal: Literal) -> tuple[Json, Expected]:
        """Like `_value`, for a comparison with a JSONPath.

        A name that is not a valid state or role is accepted if the traffic shows that the path leads to user data.
        """
        if operator == "==" and literal.kind == "null" and checker.is_never_null(steps):
            problem = "A2A leaves out a field that has no value, so this is never null. Write `not PATH exists`."
            raise NotSeen(problem, literal.written.position)
        as_written = self._value(None, None, operator, literal)
        try:
            value, expected = self._value(None, checker.vocabulary(steps), operator, literal)
        except NotSeen:
            if any(_may_be_user_data(node, operator, literal, as_written[1]) for node in checker.nodes(steps)):
                return as_written
            raise
        # A `state` key may be user data, so keep the spelling. A2A's own states match in any spelling.
        if steps and steps[-1].keys == ("state",):
            return value, as_written[1]
        return value, expected

    def _value(self, field: Field | None, kind: str | None, operator: str, literal: Literal) -> tuple[Json, Expected]:
        """Returns a comparison's right-hand side twice: as plain JSON, and in the form that `matcher` takes.

        `field` is None for a JSONPath. `kind` is the vocabulary that the value must come from, if any.
        """
        if operator in ("in", "not in", "through"):
            _require(literal, ("list",), f"{operator} takes a [list]")
            if not literal.value:
                raise QueryError("an empty list makes this always or never true.", literal.written.position)
            return self._list_value(None if operator == "through" else field, kind, literal)
        if operator in ("contains", "matches"):
            return self._pattern(field, kind, operator, literal)
        if operator in ORDERINGS:
            _require(literal, (*_STRINGS, "number", "duration"), f"{operator} takes a number, a duration or a string")
        return self._single_value(None if operator == "includes" else field, kind, literal)

    def _list_value(self, field: Field | None, kind: str | None, items: Literal) -> tuple[Json, Expected]:
        pairs = [self._single_value(field, kind, item) for item in items.value]
        return [value for value, _ in pairs], [expected for _, expected in pairs]

    def _single_value(self, field: Field | None, kind: str | None, literal: Literal) -> tuple[Json, Expected]:
        if literal.kind == "null":
            return None, None
        if kind == "error" and literal.kind == "number":
            literal = Literal("string", str(literal.value), literal.written)
        if field:
            kinds, description = _LITERALS[field.type]
            _require(literal, kinds, f"{field.name} takes {description}")
        if literal.kind == "list":
            return self._list_value(None, kind, literal)
        if kind:
            _require(literal, _STRINGS, f"a {kind} is a string, in quotes")
        if literal.kind not in _STRINGS:
            return literal.value, literal.value
        if field and field.type is Type.TIME:
            seconds = _parse_time(literal)
            return seconds, seconds
        if field and field.name == "agent":
            self._check_agent(literal)
        text = self._name(kind, literal) if kind else _text(literal)
        return text, self._needle(text, literal)

    def _pattern(self, field: Field | None, kind: str | None, operator: str, literal: Literal) -> tuple[Json, Expected]:
        if operator == "contains" and literal.kind == "number" and not (field and field.type is Type.TEXT):
            return literal.value, Number(literal.value, Needle(str(literal.value), self._redactions))
        _require(literal, _STRINGS, f"{operator} takes a string, in quotes")
        text, position = _text(literal), literal.written.position
        if not text:
            raise QueryError("everything has the empty string in it.", position)
        try:
            pattern = UserRegex(text) if operator == "matches" else None
        except ValueError as error:
            detail = f": {error}" if literal.kind == "string" else ""
            raise QueryError(f"{literal.written.text} is not a valid regex{detail}.", position) from None
        needle = self._needle(text, literal)
        if kind:
            names = self._vocabulary.names(kind)
            spellings = (
                names if field else [*names, *map(proto_name, names), *(f"ROLE_{each.upper()}" for each in names)]
            )
            if all((needle.matches(pattern, each) if pattern else text in each) is False for each in spellings):
                hint = did_you_mean(text if literal.kind == "string" else "", names)
                raise NotSeen(f"no {kind} {operator} {literal.written.text}. {hint}", position)
        return text, needle

    def _needle(self, text: str, literal: Literal) -> Needle:
        # A string that has a \u escape, or only punctuation, is taken to mean exactly those characters.
        is_exact = (
            literal.kind == "env" or "\\u" in literal.written.text or not re.search(r"\w", normalize_lookalikes(text))
        )
        if is_exact or not (self._detect_lookalikes or INVISIBLE.search(text)):
            return Needle(text, self._redactions, from_env=literal.kind == "env")
        return LookalikeNeedle(text, self._redactions)

    def _check_agent(self, literal: Literal) -> None:
        """Refuses a misspelt name. Any other may be that of an agent which got no calls, and so showed no card."""
        text, agents = _text(literal), self._vocabulary.names("agent")
        if not agents or text in agents:
            return
        if text in self._vocabulary.seen("peer"):
            hint = f"That is a peer's name: write peer == {literal.written.text}."
        elif text not in self._vocabulary.names("peer") and (meant := closest_match(text, agents, cutoff=0.8)):
            hint = f"Did you mean {jsontext.dump(one_line(meant, 200))}?"
        else:
            return
        raise UnknownPeer(f"no card has the name {literal.written.text}. {hint}", literal.written.position)

    def _name(self, kind: str, literal: Literal) -> str:
        if name := self._vocabulary.canonical(kind, _text(literal)):
            return name
        hint = did_you_mean(literal.value, self._vocabulary.names(kind)) if literal.kind == "string" else ""
        if kind == "peer" and (agent := closest_match(_text(literal), self._vocabulary.names("agent"))):
            name = jsontext.dump(one_line(agent, 200))
            hint = f"{name} is the name on a card: write agent == {name}. {hint}"
        error_type = UnknownPeer if kind == "peer" else NotSeen
        raise error_type(f"there is no {kind} {literal.written.text}. {hint}".strip(), literal.written.position)


def _may_be_user_data(node: Json, operator: str, literal: Literal, expected: Expected) -> bool:
    """Whether this node suggests that a literal which is not a state or role refers to user data."""
    if literal.kind != "string" or not isinstance(node, str) or node.startswith(("TASK_STATE_", "ROLE_")):
        return False
    is_typo = closest_match(literal.value, (*STATES, *ROLES)) is not None
    return node not in STATES and (
        not is_typo or matcher("==" if operator == "!=" else operator, expected)(node) is True
    )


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
    kinds, description = _LITERALS[type_]
    for item in literal.value if literal.kind == "list" and operator.text.endswith("in") else [literal]:
        _require(item, kinds, f"{subject} takes {description}")
    return operator.text, literal


def _require(literal: Literal, kinds: tuple[str, ...], rule: str) -> None:
    if literal.kind not in kinds:
        raise QueryError(f"{rule}, not {literal.written.text}.", literal.written.position)


def _text(literal: Literal) -> str:
    if literal.kind == "string":
        return str(literal.value)
    # A secret pasted into CI settings often ends in a newline, and would then never be found.
    if value := os.environ.get(encodable(literal.value), "").strip():
        if invisible := INVISIBLE.match(value) or INVISIBLE.match(value[-1]):
            problem = f"the environment variable {literal.value} begins or ends with {character_name(invisible[0])}."
            raise QueryError(f"{problem} Set it again without that.", literal.written.position)
        return value
    meant = closest_match(literal.value, os.environ.keys() - {literal.value})
    hint = f" Did you mean {meant}?" if meant else ""
    raise QueryError(f"the environment variable {literal.value} is unset or empty.{hint}", literal.written.position)


def _parse_time(literal: Literal) -> float:
    try:
        return timestamp(literal.value)
    except (ValueError, OverflowError):
        raise QueryError(f"{literal.written.text} is not an ISO 8601 time.", literal.written.position) from None
