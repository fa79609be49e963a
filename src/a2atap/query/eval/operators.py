"""What each operator asks of one value."""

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
type Wanted = Needle | Number | list[Wanted] | float | bool | None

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
    """A number to look for in a structure. If it was redacted, only its digits can be found."""

    value: float
    digits: Needle


def matcher(name: str, wanted: Wanted) -> Matcher:
    match name, wanted:
        case "exists", _:
            return lambda value: value is not None
        case "==", _:
            return lambda value: _equals(value, wanted)
        case "!=", _:
            return lambda value: negate(_equals(value, wanted))
        case "in", list(choices):
            return lambda value: any_of(_equals(value, choice) for choice in choices)
        case "not in", list(choices):
            return lambda value: all_of(negate(_equals(value, choice)) for choice in choices)
        case "includes", _:
            return lambda value: any_of(_equals(item, wanted) for item in value or ())
        case "through", list(steps):
            return lambda value: _goes_through(value, steps)
        case "contains", Needle() as needle:
            return lambda value: any_of(map(needle.is_in, texts_in(value, needle.value)))
        case "contains", Number() as number:
            return lambda value: _has_number(value, number)
        case "matches", Needle() as needle:
            pattern = UserRegex(needle.value)
            return lambda value: any_of(needle.matches(pattern, text) for text in texts_in(value, needle.value))
    bound = wanted.value if isinstance(wanted, Needle) else wanted
    return lambda value: _in_order(value, ORDERINGS[name], bound)


def header_matcher(name: str, wanted: Wanted) -> Matcher:
    """For all of a message's headers. Their names are stored in lower case, and are found in any."""
    matches = matcher(name, wanted)
    if not isinstance(wanted, Needle):
        return matches
    pattern = UserRegex(f"(?i){wanted.value if name == 'matches' else re.escape(wanted.value)}")

    def in_names(headers: Json) -> TriState:
        return any_of(wanted.matches(pattern, each) for each in headers) if isinstance(headers, dict) else False

    return lambda headers: any_of(test(headers) for test in (matches, in_names))


def _is_number(value: Json) -> bool:
    return type(value) in (int, float)


def _mismatch(value: Json, wanted: str) -> Unknown:
    kinds = {str: "a string", bool: "a boolean", dict: "an object", list: "a list"}
    return Unknown(f"it has {kinds.get(type(value), 'a number')} where the assertion has {wanted}", is_mistake=True)


def _equals(value: Json, wanted: Wanted) -> TriState:
    if isinstance(value, list) and not isinstance(wanted, list | None):
        has_it = any(_equals(item, wanted) is not False for item in value)
        return _mismatch(value, "one of its items. Put [*] after the path") if has_it else False
    if isinstance(wanted, Needle):
        if isinstance(value, str):
            return same_enum(value, wanted.value) or wanted.equals(value)
        looks_equal = _is_number(value) and _NUMERAL.fullmatch(wanted.value) and float(wanted.value) == value
        looks_equal = looks_equal or (isinstance(value, bool) and wanted.value == str(value).lower())
        return _mismatch(value, "a string") if looks_equal else False
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all_of(map(_equals, value, wanted))
    if not _is_number(wanted):
        is_spelt_out = wanted is not None and isinstance(value, str) and value.lower() == str(wanted).lower()
        return _mismatch(value, "a boolean") if is_spelt_out else value is wanted
    if isinstance(value, str) and (
        value.startswith("[redacted") or (_NUMERAL.fullmatch(value) and float(value) == wanted)
    ):
        return _mismatch(value, "a number")
    return _is_number(value) and value == wanted


def _in_order(value: Json, compare: Callable[[Json, Json], Json], bound: Json) -> TriState:
    if value is None:
        return False
    if isinstance(value, str) and MARK.search(value):
        return _REDACTED
    if isinstance(bound, str):
        return bool(compare(*_comparable(value, bound))) if isinstance(value, str) else _mismatch(value, "a string")
    return bool(compare(value, bound)) if _is_number(value) else _mismatch(value, "a number")


def _comparable(*texts: str) -> list[Json]:
    """As text, "1000" would come before "200", and a time would be judged without its zone."""
    if all(map(_NUMERAL.fullmatch, texts)):
        return [*map(Decimal, texts)]
    if all(map(_DATE.match, texts)):
        with suppress(ValueError, OverflowError):
            return [*map(timestamp, texts)]
    return [*texts]


def timestamp(text: str) -> float:
    """Of an ISO 8601 time, which is in UTC unless it says otherwise."""
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _has_number(value: Json, wanted: Number) -> TriState:
    if wanted.value in numbers_in(value):
        return True
    in_words = re.compile(rf"(?<![\w.:-]){re.escape(wanted.digits.value)}(?![\w-]|[.:][0-9])")
    texts = [*strings_in(value)]
    if any(map(in_words.search, texts)):
        return _mismatch("", "a number")
    return any_of(map(wanted.digits.equals, filter(MARK.fullmatch, texts)))


def _goes_through(value: Json, steps: list[Wanted]) -> TriState:
    if not isinstance(value, list):
        return False if value is None else _mismatch(value, "a list")
    reached: list[TriState] = [True, *[False] * len(steps)]  # whether the items so far have the first n steps in them
    for item in value:
        for n in reversed(range(len(steps))):
            if reached[n] is not False and reached[n + 1] is not True:
                reached[n + 1] = any_of((reached[n + 1], all_of((reached[n], _equals(item, steps[n])))))
    return reached[-1]
