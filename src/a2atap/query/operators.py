"""What each operator asks of one value."""

import operator
import re
from collections.abc import Callable

from a2atap.model.states import read_state
from a2atap.model.values import Json
from a2atap.query.redacted import Needle
from a2atap.query.search import numbers_in, strings_in
from a2atap.query.truth import Doubt, Truth, all_of, any_of, negate

type Matcher = Callable[[Json], Truth]
type Wanted = Needle | list[Wanted] | float | bool | None

ORDERINGS: dict[str, Callable[[Json, Json], Json]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_DIGITS = re.compile(r"[1-9][0-9]{0,40}")
_NUMERAL = re.compile(r"\s*-?[0-9]{1,40}(\.[0-9]+)?\s*")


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
            return lambda value: needle.is_in(value) if isinstance(value, str) else _holds(value, needle)
        case "contains", _:
            return lambda value: _has_number(value, wanted)
        case "matches", Needle() as needle:
            pattern = re.compile(needle.value)
            return lambda value: any_of(needle.matches(pattern, text) for text in strings_in(value))
    bound = wanted.value if isinstance(wanted, Needle) else wanted
    return lambda value: _in_order(value, ORDERINGS[name], bound)


def _is_number(value: Json) -> bool:
    return type(value) in (int, float)


def _mismatch(value: Json, wanted: str) -> Doubt:
    kinds = {str: "a string", bool: "a boolean", dict: "an object", list: "a list"}
    return Doubt(f"it has {kinds.get(type(value), 'a number')} where the assertion has {wanted}", is_mistake=True)


def _equals(value: Json, wanted: Wanted) -> Truth:
    if isinstance(wanted, Needle):
        if isinstance(value, str):
            return _same_enum(value, wanted.value) or wanted.equals(value)
        looks_equal = _is_number(value) and _NUMERAL.fullmatch(wanted.value) and float(wanted.value) == value
        looks_equal = looks_equal or (isinstance(value, bool) and wanted.value == str(value).lower())
        return _mismatch(value, "a string") if looks_equal else False
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all_of(map(_equals, value, wanted))
    if not _is_number(wanted):
        return value is wanted
    if isinstance(value, str) and (
        value.startswith("[redacted") or (_NUMERAL.fullmatch(value) and float(value) == wanted)
    ):
        return _mismatch(value, "a number")
    return _is_number(value) and value == wanted


def _same_enum(value: str, wanted: str) -> bool:
    """Bodies have the 1.0 spelling, and an assertion may have any."""
    if value.startswith("TASK_STATE_"):
        return read_state(value) == read_state(wanted)
    return value.startswith("ROLE_") and value == f"ROLE_{wanted.upper()}"


def _in_order(value: Json, compare: Callable[[Json, Json], Json], bound: Json) -> Truth:
    if value is None:
        return False
    if isinstance(bound, str):
        return bool(compare(value, bound)) if isinstance(value, str) else _mismatch(value, "a string")
    return bool(compare(value, bound)) if _is_number(value) else _mismatch(value, "a number")


def _holds(value: Json, needle: Needle) -> Truth:
    found = any_of(map(needle.is_in, strings_in(value)))
    # A card number may well be sent as a number.
    return (_DIGITS.fullmatch(needle.value) is not None and int(needle.value) in numbers_in(value)) or found


def _has_number(value: Json, wanted: Wanted) -> Truth:
    if any(number == wanted for number in numbers_in(value)):
        return True
    in_words = re.compile(rf"(?<![\w.:-]){re.escape(str(wanted))}(?![\w-]|[.:][0-9])")
    return _mismatch("", "a number") if any(map(in_words.search, strings_in(value))) else False


def _goes_through(value: Json, steps: list[Wanted]) -> Truth:
    if not isinstance(value, list):
        return False if value is None else _mismatch(value, "a list")
    reached: list[Truth] = [True, *[False] * len(steps)]  # whether the items so far have the first n steps in them
    for item in value:
        for n in reversed(range(len(steps))):
            if reached[n] is not False and reached[n + 1] is not True:
                reached[n + 1] = any_of((reached[n + 1], all_of((reached[n], _equals(item, steps[n])))))
    return reached[-1]
