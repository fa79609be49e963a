"""The texts that `contains` and `matches` search in a structure: its strings, numbers and user-defined data."""

import json
from collections.abc import Iterator

from a2atap.query.eval.search import strings_in
from a2atap.query.shapes import PROTOCOL_KEYS
from a2atap.util.values import Json, members

FREE_FORM = ("data", "metadata")


def texts_in(value: Json, search: str) -> Iterator[str]:
    yield from strings_in(value)
    if isinstance(value, str):
        return
    for _, key, member in members([value]):
        if isinstance(member, bool):
            if key not in PROTOCOL_KEYS:
                yield json.dumps(member)
        elif isinstance(member, int | float):
            yield _numeral(member)
        elif key in FREE_FORM:  # here a key such as `token` is user data, although A2A has it too
            yield from (inner for _, inner, _ in members(member) if isinstance(inner, str) and inner in PROTOCOL_KEYS)
    if '":' in search:  # the search string looks like JSON
        yield from (json.dumps(value, ensure_ascii=False, separators=each) for each in ((",", ":"), (", ", ": ")))


def _numeral(number: float) -> str:
    """Formats a number as a user would type it. Protobuf turns integers into floats, which may print as 1e+16."""
    return str(int(number)) if isinstance(number, float) and number.is_integer() and abs(number) < 1e21 else str(number)
