"""What `contains` and `matches` search in a structure: its strings, and whatever else a reader of it would see."""

import json
from collections.abc import Iterator

from a2atap.query.eval.search import strings_in
from a2atap.query.shapes import PROTOCOL_KEYS
from a2atap.util.values import Json, members

FREE_FORM = ("data", "metadata")


def texts_in(value: Json, wanted: str) -> Iterator[str]:
    yield from strings_in(value)
    if isinstance(value, str):
        return
    for _, key, member in members([value]):
        if isinstance(member, bool):
            yield from () if key in PROTOCOL_KEYS else (json.dumps(member),)
        elif isinstance(member, int | float):
            yield _numeral(member)
        elif key in FREE_FORM:  # where a key such as `token` is the user's own
            yield from (inner for _, inner, _ in members(member) if isinstance(inner, str) and inner in PROTOCOL_KEYS)
    if '":' in wanted:  # it is written as JSON
        yield from (json.dumps(value, ensure_ascii=False, separators=each) for each in ((",", ":"), (", ", ": ")))


def _numeral(number: float) -> str:
    """Protobuf makes a float of every number, and Python would print a long one with an exponent."""
    return str(int(number)) if isinstance(number, float) and number.is_integer() and abs(number) < 1e21 else str(number)
