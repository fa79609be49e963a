"""Binds the literal on the right of a comparison: checks its type and its spelling, and prepares it for matching."""

import re

from a2atap.model.states import STATES, proto_name
from a2atap.protocol.enums import ROLES
from a2atap.protocol.jsonpath.steps import Steps
from a2atap.query.eval.lookalikes import INVISIBLE, LookalikeNeedle, character_name, normalize_lookalikes
from a2atap.query.eval.operators import ORDERINGS, Expected, Number, matcher, timestamp
from a2atap.query.eval.redacted import Needle, Redactions
from a2atap.query.language.path_checks import PathChecker
from a2atap.query.language.syntax import (
    Literal,
    QueryError,
)
from a2atap.query.language.typos import closest_match
from a2atap.query.sources import Field, Type
from a2atap.query.vocabulary import Vocabulary
from a2atap.util import jsontext
from a2atap.util.text import did_you_mean, encodable, one_line
from a2atap.util.user_regex import UserRegex
from a2atap.util.userfiles.pasted import not_when_pasted, readable_variables
from a2atap.util.values import Json

_STRINGS = ("string", "env")
LITERALS = {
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


class LiteralBinder:
    def __init__(self, vocabulary: Vocabulary, redactions: Redactions, *, doubts_lookalikes: bool) -> None:
        self._vocabulary = vocabulary
        self._redactions = redactions
        self._detect_lookalikes = doubts_lookalikes

    def value_at(self, steps: Steps, checker: PathChecker, operator: str, literal: Literal) -> tuple[Json, Expected]:
        """Like `value`, for a comparison with a JSONPath.

        A name that is not a valid state or role is accepted if the traffic shows that the path leads to user data.
        """
        if operator == "==" and literal.kind == "null" and checker.is_never_null(steps):
            problem = "A2A leaves out a field that has no value, so this is never null. Write `not PATH exists`."
            raise NotSeen(problem, literal.written.position)
        as_written = self.value(None, None, operator, literal)
        try:
            value, expected = self.value(None, checker.vocabulary(steps), operator, literal)
        except NotSeen:
            if any(_may_be_user_data(node, operator, literal, as_written[1]) for node in checker.nodes(steps)):
                return as_written
            raise
        # A `state` key may be user data, so keep the spelling. A2A's own states match in any spelling.
        if steps and steps[-1].keys == ("state",):
            return value, as_written[1]
        return value, expected

    def value(self, field: Field | None, kind: str | None, operator: str, literal: Literal) -> tuple[Json, Expected]:
        """Returns a comparison's right-hand side twice: as plain JSON, and in the form that `matcher` takes.

        `field` is None for a JSONPath. `kind` is the vocabulary that the value must come from, if any.
        """
        if operator in ("in", "not in", "through"):
            require(literal, ("list",), f"{operator} takes a [list]")
            if not literal.value:
                raise QueryError("an empty list makes this always or never true.", literal.written.position)
            return self._list_value(None if operator == "through" else field, kind, literal)
        if operator in ("contains", "matches"):
            return self._pattern(field, kind, operator, literal)
        if operator in ORDERINGS:
            require(literal, (*_STRINGS, "number", "duration"), f"{operator} takes a number, a duration or a string")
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
            kinds, description = LITERALS[field.type]
            require(literal, kinds, f"{field.name} takes {description}")
        if literal.kind == "list":
            return self._list_value(None, kind, literal)
        if kind:
            require(literal, _STRINGS, f"a {kind} is a string, in quotes")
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
        require(literal, _STRINGS, f"{operator} takes a string, in quotes")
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


def require(literal: Literal, kinds: tuple[str, ...], rule: str) -> None:
    if literal.kind not in kinds:
        raise QueryError(f"{rule}, not {literal.written.text}.", literal.written.position)


def _text(literal: Literal) -> str:
    if literal.kind == "string":
        return str(literal.value)
    if (variables := readable_variables()) is None:
        raise QueryError(str(not_when_pasted("read an environment variable")), literal.written.position)
    # A secret pasted into CI settings often ends in a newline, and would then never be found.
    if value := variables.get(encodable(literal.value), "").strip():
        if invisible := INVISIBLE.match(value) or INVISIBLE.match(value[-1]):
            problem = f"the environment variable {literal.value} begins or ends with {character_name(invisible[0])}."
            raise QueryError(f"{problem} Set it again without that.", literal.written.position)
        return value
    meant = closest_match(literal.value, variables.keys() - {literal.value})
    hint = f" Did you mean {meant}?" if meant else ""
    raise QueryError(f"the environment variable {literal.value} is unset or empty.{hint}", literal.written.position)


def _parse_time(literal: Literal) -> float:
    try:
        return timestamp(literal.value)
    except (ValueError, OverflowError):
        raise QueryError(f"{literal.written.text} is not an ISO 8601 time.", literal.written.position) from None
