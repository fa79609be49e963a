"""JSON text: strict parsing, safe writing, and edits that leave the other bytes alone."""

import json
import math
import re
from collections.abc import Callable, Iterator
from typing import NoReturn

from a2atap.util.limits import JSON_DEPTH
from a2atap.util.values import Json

# The closing quote is optional so that a cut-off string matches once, rather than failing from every quote in it.
_STRING = r'"(?:[^"\\]++|\\.?)*+"?'
_STRINGS = re.compile(_STRING, re.DOTALL)
_SCALARS = re.compile(rf"{_STRING}|-?\d[\d.eE+-]*|true|false|null", re.DOTALL)
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_LONG_TEXT = 2**16
_BOM = "\ufeff"


class NestingError(ValueError):
    """The JSON may be valid, but it is nested past the limit."""


def _refuse(literal: str) -> NoReturn:
    raise ValueError(f"{literal[:20]} is not a JSON number")


def _finite(literal: str) -> float:
    return number if math.isfinite(number := float(literal)) else _refuse(literal)


_DECODER = json.JSONDecoder(parse_constant=_refuse, parse_float=_finite)
_LENIENT_DECODER = json.JSONDecoder(strict=False)
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def parse(source: str | bytes, depth: int = JSON_DEPTH) -> Json:
    """Parses JSON. Raises only ValueError, for invalid JSON, a number that isn't finite, or nesting past `depth`."""
    text = source.decode("utf-8", "replace") if isinstance(source, bytes) else source
    try:
        value = _DECODER.decode(text.removeprefix(_BOM))
        # In a long text, such as one with a file, counting the brackets would take longer than following them.
        has_few_brackets = len(text) < _LONG_TEXT and text.count("{") + text.count("[") <= depth
        if has_few_brackets or not _deeper_than(depth, value):
            return value
    except RecursionError:
        pass
    raise NestingError(f"nested more than {depth} deep")


def _deeper_than(limit: int, value: Json) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limit):
        level = [
            member
            for container in level
            for member in (container.values() if isinstance(container, dict) else container)
            if isinstance(member, dict | list)
        ]
    return bool(level)


def dump(value: Json, indent: int | None = None) -> str:
    """Returns JSON text that keeps non-ASCII characters but escapes lone surrogates, so UTF-8 can encode it."""
    text = json.dumps(value, ensure_ascii=False, indent=indent) if indent else _COMPACT.encode(value)
    return text if text.isascii() else _SURROGATE.sub(lambda match: rf"\u{ord(match[0]):04x}", text)


def splice(text: str, edited: Json) -> str:
    """Writes `edited`, a changed copy of the JSON in `text`, touching only the scalars that differ.

    If the structure changed too, the whole document is written again.
    """
    wanted = _scalars(edited)

    def replace(match: re.Match[str]) -> str:
        new, old = next(wanted, None), _scalar(match[0])
        return match[0] if old == new and type(old) is type(new) else dump(new)

    spliced = _SCALARS.sub(replace, text)
    try:
        faithful = parse(spliced) == edited
    except ValueError:
        faithful = False
    return spliced if faithful else dump(edited)


def _scalar(literal: str) -> Json:
    """Decodes one scalar. Most are strings without an escape, which need no parser."""
    is_plain = len(literal) > 1 and literal[0] == literal[-1] == '"' and "\\" not in literal
    return literal[1:-1] if is_plain else _LENIENT_DECODER.decode(literal)


def _scalars(value: Json) -> Iterator[Json]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield key
            yield from _scalars(member)
    elif isinstance(value, list):
        for member in value:
            yield from _scalars(member)
    else:
        yield value


def map_strings(text: str, change: Callable[[str], str]) -> str:
    """Applies `change` to the decoded value of each string literal. The text need not be valid JSON."""

    def replace(match: re.Match[str]) -> str:
        for missing_quote in ("", '"'):
            try:
                old = _scalar(match[0] + missing_quote)
            except ValueError:
                continue
            new = change(old)
            return match[0] if new == old else dump(new).removesuffix(missing_quote)
        return match[0]

    return _STRINGS.sub(replace, text)


def map_strings_in_bytes(data: bytes, change: Callable[[str], str]) -> bytes:
    return map_strings(data.decode("utf-8", "surrogateescape"), change).encode("utf-8", "surrogateescape")
