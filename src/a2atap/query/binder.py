"""Checks an expression's names and types against a source, and makes a condition of it."""

import os
import re
from collections.abc import Callable
from datetime import UTC, datetime

from a2atap.model.errors import BadInput
from a2atap.model.text import did_you_mean, encodable
from a2atap.model.values import Json
from a2atap.query import shapes
from a2atap.query.conditions import EVERYTHING, All, Any, Clause, Condition
from a2atap.query.operators import ORDERINGS, Wanted, matcher
from a2atap.query.redacted import Needle, Redactions
from a2atap.query.sources import EVENTS, Field, Source, Type, source_named
from a2atap.query.syntax import Comparison, Expression, Junction, Literal, Mistake, Negation, Selection, Word
from a2atap.query.vocabulary import Vocabulary
from a2atap.wire.jsonpath import JsonPath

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
_LITERALS = {
    Type.TEXT: (_STRINGS, "a string, in quotes"),
    Type.NUMBER: (("number",), "a number"),
    Type.DURATION: (("duration", "number"), "a duration, such as 2s"),
    Type.TIME: (("string",), 'a time, such as "2026-01-05T10:00:00Z"'),
    Type.BOOLEAN: (("boolean",), "true or false"),
    Type.LIST: (("list",), "a [list]"),
    Type.STRUCTURE: (("list",), "contains, or a JSONPath into it"),
}

type Finds = Callable[[Source, Field, JsonPath], bool]
"""Whether a path selects anything in any row."""


class UnknownPeer(Mistake):
    """It may rightly have had no traffic."""


class NotSeen(Mistake):
    """Other traffic could have this name or path."""


class Binder:
    def __init__(self, vocabulary: Vocabulary, redactions: Redactions, finds: Finds = lambda *_: False) -> None:
        self._vocabulary = vocabulary
        self._redactions = redactions
        self._finds = finds

    def selection(self, selection: Selection) -> tuple[Source, Condition]:
        try:
            source = source_named(selection.source.text)
        except BadInput as error:
            raise Mistake(str(error), selection.source.position) from None
        return source, self.condition(source, selection.where) if selection.where else EVERYTHING

    def condition(
        self, source: Source, expression: Expression, *, has: bool = False, negated: bool = False
    ) -> Condition:
        if isinstance(expression, Negation):
            return self.condition(source, expression.inner, has=has, negated=not negated)
        if isinstance(expression, Junction):
            members = tuple(self.condition(source, each, has=has, negated=negated) for each in expression.members)
            return All(members) if expression.is_and != negated else Any(members)
        return self._clause(source, expression, has=has, negated=negated)

    def _clause(self, source: Source, comparison: Comparison, *, has: bool, negated: bool) -> Clause:
        field, path, kind = self._operand(source, comparison.operand)
        written = f"not {comparison.written.text}" if negated else comparison.written.text
        operator, literal = comparison.operator, comparison.value
        if operator is None:
            if path or field.type is not Type.BOOLEAN:
                end = comparison.operand.position + len(comparison.operand.text)
                raise Mistake(f"{comparison.operand.text} needs an operator, such as == or exists.", end)
            operator, literal = Word("==", 0), Literal("boolean", True, comparison.operand)
        name = operator.text
        if name.startswith("not ") and name != "not in":
            name, negated = name.removeprefix("not "), not negated
        if not path and name not in (allowed := (*_OPERATORS[field.type], "exists")):
            raise Mistake(
                f"{field.name} is a {field.type.value} field, so it takes {', '.join(allowed)}.", operator.position
            )
        if name == "contains" and not path and field.type is Type.LIST:
            name = "includes"
        value, wanted = self._value(None if path else field, kind, name, literal) if literal else (None, None)
        is_secret_search = name == "contains" and literal is not None and literal.kind == "env" and not path
        return Clause(
            written,
            field,
            path,
            name,
            value,
            matcher(name, wanted),
            negated,
            needs_a_value=has and (path is not None or not field.null_means_none),
            spans_events=is_secret_search and source is EVENTS and field.name in ("text", "body"),
        )

    def _operand(self, source: Source, operand: Word) -> tuple[Field, JsonPath | None, str | None]:
        """The field, any path into it, and the vocabulary of what is there."""
        name = re.split(r"[.\[]", operand.text, maxsplit=1)[0]
        rest = operand.text.removeprefix(name)
        if name == "$":
            if source.root is None:
                raise Mistake(f"{source.name} have no body for a JSONPath to start from.", operand.position)
            name, rest = source.root, f".${rest}"
        if name not in source.fields:
            raise Mistake(f"{source.name} have no field {name}. {did_you_mean(name, source.fields)}", operand.position)
        field = source.fields[name]
        if rest in ("", ".$"):
            return field, None, field.vocabulary
        if field.type not in (Type.STRUCTURE, Type.LIST):
            raise Mistake(f"{name} is a {field.type.value} field, with nothing inside it.", operand.position)
        try:
            path = JsonPath("$" + rest.removeprefix(".$"))
        except BadInput as error:
            raise Mistake(str(error), operand.position) from None
        shape, problem = shapes.follow(source.name, name, path)
        if problem and not self._finds(source, field, path):
            raise NotSeen(problem, operand.position)
        return field, path, "state" if shape == shapes.STATE else None

    def _value(self, field: Field | None, kind: str | None, operator: str, literal: Literal) -> tuple[Json, Wanted]:
        """The value that is compared with, plain and as the operators take it. A JSONPath has no `field`."""
        if operator in ("in", "not in", "through"):
            _require(literal, ("list",), f"{operator} takes a [list]")
            if not literal.value:
                raise Mistake("an empty list makes this always or never true.", literal.written.position)
            return self._each(None if operator == "through" else field, kind, literal)
        if operator in ("contains", "matches"):
            return self._pattern(field, kind, operator, literal)
        if operator in ORDERINGS:
            _require(literal, (*_STRINGS, "number", "duration"), f"{operator} takes a number, a duration or a string")
        return self._one(None if operator == "includes" else field, kind, literal)

    def _each(self, field: Field | None, kind: str | None, items: Literal) -> tuple[Json, Wanted]:
        pairs = [self._one(field, kind, item) for item in items.value]
        return [value for value, _ in pairs], [wanted for _, wanted in pairs]

    def _one(self, field: Field | None, kind: str | None, literal: Literal) -> tuple[Json, Wanted]:
        if literal.kind == "null":
            return None, None
        if kind == "error" and literal.kind == "number":
            literal = Literal("string", str(literal.value), literal.written)
        if field:
            kinds, description = _LITERALS[field.type]
            _require(literal, kinds, f"{field.name} takes {description}")
        if literal.kind == "list":
            return self._each(None, kind, literal)
        if kind:
            _require(literal, _STRINGS, f"a {kind} is a string, in quotes")
        if literal.kind not in _STRINGS:
            return literal.value, literal.value
        if field and field.type is Type.TIME:
            return (moment := _moment(literal)), moment
        text = self._name(kind, literal) if kind else _text(literal)
        return text, Needle(text, self._redactions, from_env=literal.kind == "env")

    def _pattern(self, field: Field | None, kind: str | None, operator: str, literal: Literal) -> tuple[Json, Wanted]:
        if operator == "contains" and literal.kind == "number" and not (field and field.type is Type.TEXT):
            return literal.value, literal.value
        _require(literal, _STRINGS, f"{operator} takes a string, in quotes")
        text, where = _text(literal), literal.written.position
        if not text:
            raise Mistake("everything has the empty string in it.", where)
        try:
            pattern = re.compile(text if operator == "matches" else re.escape(text))
        except (re.error, ValueError, OverflowError, RecursionError) as error:
            detail = f": {getattr(error, 'msg', error)}" if literal.kind == "string" else ""
            raise Mistake(f"{literal.written.text} is not a valid regex{detail}.", where) from None
        if field and kind and not any(map(pattern.search, names := self._vocabulary.names(kind))):
            hint = did_you_mean(text if literal.kind == "string" else "", names)
            raise NotSeen(f"no {kind} {operator} {literal.written.text}. {hint}", where)
        return text, Needle(text, self._redactions, from_env=literal.kind == "env")

    def _name(self, kind: str, literal: Literal) -> str:
        if name := self._vocabulary.canonical(kind, _text(literal)):
            return name
        hint = did_you_mean(literal.value, self._vocabulary.names(kind)) if literal.kind == "string" else ""
        mistake = UnknownPeer if kind == "peer" else NotSeen
        raise mistake(f"there is no {kind} {literal.written.text}. {hint}".strip(), literal.written.position)


def _require(literal: Literal, kinds: tuple[str, ...], rule: str) -> None:
    if literal.kind not in kinds:
        raise Mistake(f"{rule}, not {literal.written.text}.", literal.written.position)


def _text(literal: Literal) -> str:
    if literal.kind == "string":
        return str(literal.value)
    # A secret that was pasted into CI often has a newline after it, with which it would never be found.
    if value := os.environ.get(encodable(literal.value), "").strip():
        return value
    hint = did_you_mean(literal.value, os.environ.keys() - {literal.value})
    hint = f" {hint}" if hint.startswith("Did") else ""
    raise Mistake(f"the environment variable {literal.value} is unset or empty.{hint}", literal.written.position)


def _moment(literal: Literal) -> float:
    try:
        moment = datetime.fromisoformat(literal.value)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        raise Mistake(f"{literal.written.text} is not an ISO 8601 time.", literal.written.position) from None
