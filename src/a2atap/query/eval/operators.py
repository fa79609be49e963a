"""The comparison operators, as functions that test one value."""

import operator
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

from a2atap.model.fingerprints import MARK
from a2atap.protocol.enums import same_enum
from a2atap.query.eval.redacted import Needle
from a2atap.query.eval.search import numbers_in, strings_in
from a2atap.query.eval.texts import texts_in
from a2atap.query.eval.truth import TriState, Unknown, all_of, any_of, negate
from a2atap.util.user_regex import UserRegex
from a2atap.util.values import Json

type Matcher = Callable[[Json], TriState]
type Expected = Needle | Number | list[Expected] | float | bool | None

ORDERINGS: dict[str, Callable[[Json, Json], Json]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NUMERAL = re.compile(r"\s*-?[0-9]{1,40}(\.[0-9]+)?\s*")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_REDACTED = Unknown("the value was redacted", is_mistake=True)


@dataclass(frozen=True)
class Number:
    """A number to search for in a structure. `digits` finds it if it was redacted."""

    value: float
    digits: Needle


def matcher(name: str, expected: Expected) -> Matcher:
    match name, expected:
        case "exists", _:
            return lambda value: value is not None
        case "==", _:
            return lambda value: _equals(value, expected)
        case "!=", _:
            return lambda value: negate(_equals(value, expected))
        case "in", list(choices):
            return lambda value: any_of(_equals(value, choice) for choice in choices)
        case "not in", list(choices):
            return lambda value: all_of(negate(_equals(value, choice)) for choice in choices)
        case "includes", _:
            return lambda value: any_of(_equals(item, expected) for item in value or ())
        case "through", list(steps):
            return lambda value: _goes_through(value, steps)
        case "contains", Needle() as needle:
            return lambda value: any_of(map(needle.is_in, texts_in(value, needle.value)))
        case "contains", Number() as number:
            return lambda value: _has_number(value, number)
        case "matches", Needle() as needle:
            pattern = UserRegex(needle.value)
            return lambda value: any_of(needle.matches(pattern, text) for text in texts_in(value, needle.value))
    bound = expected.value if isinstance(expected, Needle) else expected
    return lambda value: _in_order(value, ORDERINGS[name], bound)


def header_matcher(name: str, expected: Expected) -> Matcher:
    """Like `matcher`, for a whole set of headers. Header names match in any case."""
    matches = matcher(name, expected)
    if not isinstance(expected, Needle):
        return matches
    pattern = UserRegex(f"(?i){expected.value if name == 'matches' else re.escape(expected.value)}")

    def in_names(headers: Json) -> TriState:
        return any_of(expected.matches(pattern, each) for each in headers) if isinstance(headers, dict) else False

    return lambda headers: any_of(test(headers) for test in (matches, in_names))


def _is_number(value: Json) -> bool:
    return type(value) in (int, float)


def _mismatch(value: Json, expected: str) -> Unknown:
    kinds = {str: "a string", bool: "a boolean", dict: "an object", list: "a list"}
    return Unknown(f"it has {kinds.get(type(value), 'a number')} where the assertion has {expected}", is_mistake=True)


def _equals(value: Json, expected: Expected) -> TriState:
    if isinstance(value, list) and not isinstance(expected, list | None):
        has_it = any(_equals(item, expected) is not False for item in value)
        return _mismatch(value, "one of its items. Put [*] after the path") if has_it else False
    if isinstance(expected, Needle):
        if isinstance(value, str):
            return same_enum(value, expected.value) or expected.equals(value)
        looks_equal = _is_number(value) and _NUMERAL.fullmatch(expected.value) and float(expected.value) == value
        looks_equal = looks_equal or (isinstance(value, bool) and expected.value == str(value).lower())
        return _mismatch(value, "a string") if looks_equal else False
    if isinstance(expected, list):
        return isinstance(value, list) and len(value) == len(expected) and all_of(map(_equals, value, expected))
    if not _is_number(expected):
        is_spelt_out = expected is not None and isinstance(value, str) and value.lower() == str(expected).lower()
        return _mismatch(value, "a boolean") if is_spelt_out else value is expected
    if isinstance(value, str) and (
        value.startswith("[redacted") or (_NUMERAL.fullmatch(value) and float(value) == expected)
    ):
        return _mismatch(value, "a number")
    return _is_number(value) and value == expected


def _in_order(value: Json, compare: Callable[[Json, Json], Json], bound: Json) -> TriState:
    if value is None:
        return False
    if isinstance(value, str) and MARK.search(value):
        return _REDACTED
    if isinstance(bound, str):
        return bool(compare(*_comparable(value, bound))) if isinstance(value, str) else _mismatch(value, "a string")
    return bool(compare(value, bound)) if _is_number(value) else _mismatch(value, "a number")


def _comparable(*texts: str) -> list[Json]:
    """Converts numerals and dates for ordering. As text, "1000" would precede "200" and time zones would be ignored."""
    if all(map(_NUMERAL.fullmatch, texts)):
        return [*map(Decimal, texts)]
    if all(map(_DATE.match, texts)):
        with suppress(ValueError, OverflowError):
            return [*map(timestamp, texts)]
    return [*texts]


def timestamp(text: str) -> float:
    """Converts an ISO 8601 time to seconds since the epoch. A time with no zone is taken as UTC."""
    time = datetime.fromisoformat(text)
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def _has_number(value: Json, expected: Number) -> TriState:
    if expected.value in numbers_in(value):
        return True
    in_text = re.compile(rf"(?<![\w.:-]){re.escape(expected.digits.value)}(?![\w-]|[.:][0-9])")
    texts = [*strings_in(value)]
    if any(map(in_text.search, texts)):
        return _mismatch("", "a number")
    return any_of(map(expected.digits.equals, filter(MARK.fullmatch, texts)))


def _goes_through(value: Json, steps: list[Expected]) -> TriState:
    if not isinstance(value, list):
        return False if value is None else _mismatch(value, "a list")
    reached: list[TriState] = [True, *[False] * len(steps)]  # whether the items so far have the first n steps in them
    for item in value:
        for n in reversed(range(len(steps))):
            if reached[n] is not False and reached[n + 1] is not True:
                reached[n + 1] = any_of((reached[n + 1], all_of((reached[n], _equals(item, steps[n])))))
    return reached[-1]
