"""Normalises ProtoJSON's integers, which may be 1, 1.0 or "1", and its enums, which may be names or numbers."""

import re
from collections.abc import Callable
from functools import partial

from a2atap.model.states import STATES, UNSPECIFIED, proto_name
from a2atap.util.values import Json

_NUMERAL = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_STATE_NAMES = dict(enumerate((UNSPECIFIED, *map(proto_name, STATES))))
_ROLE_NAMES = dict(enumerate(("ROLE_UNSPECIFIED", "ROLE_USER", "ROLE_AGENT")))


def read_integer(value: Json) -> int | None:
    """The integer that a value stands for, or None."""
    if isinstance(value, str) and _NUMERAL.fullmatch(value):
        value = float(value)
    if isinstance(value, float):
        return int(value) if value.is_integer() else None
    return value if type(value) is int else None


def normalize(body: Json) -> Json:
    """The body with plain integers and named enums in the protocol's own fields. It is copied only where it changes."""
    if not isinstance(body, dict):
        return body
    changed = {key: new for key, old in body.items() if key in _FIELDS and (new := _FIELDS[key](old)) is not old}
    return body | changed if changed else body


def state_name(value: Json) -> Json:
    return _enum_name(_STATE_NAMES, value)


def _enum_name(names: dict[int, str], value: Json) -> Json:
    number = read_integer(value)
    return value if number is None else names.get(number, value)


def _integer(value: Json) -> Json:
    number = read_integer(value)
    return value if number is None else number


def _each(items: Json) -> Json:
    return [normalize(item) for item in items] if isinstance(items, list) else items


_FIELDS: dict[str, Callable[[Json], Json]] = {
    **dict.fromkeys(("historyLength", "pageSize", "totalSize"), _integer),
    **dict.fromkeys(("configuration", "message", "task", "statusUpdate", "status"), normalize),
    **dict.fromkeys(("tasks", "history"), _each),
    "state": state_name,
    "role": partial(_enum_name, _ROLE_NAMES),
}
