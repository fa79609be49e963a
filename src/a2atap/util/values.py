"""Reads JSON of unknown shape without raising."""

from collections.abc import Iterator
from typing import Any

# Traffic can hold any shape anywhere, so shapes are checked where they are read.
type Json = Any
type Object = dict[str, Json]
type FieldPath = tuple[str | int, ...]
"""The keys and indices that lead to a field from the top of its document."""


def get_in(value: Json, *keys: str) -> Json:
    """The value under a chain of keys, or None where the chain breaks."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


# These three repeat the loop of `get_in`, since they run a hundred times for each call.
def string_at(value: Json, *keys: str) -> str | None:
    """Like `get_in`, for a string. An empty one counts as absent, as it does in ProtoJSON."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if value and isinstance(value, str) else None


def list_at(value: Json, *keys: str) -> list[Json]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, list) else []


def object_at(value: Json, *keys: str) -> Object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def text_of(holder: Json) -> str:
    """The text parts of a message or an artifact, joined."""
    return "".join([string_at(part, "text") or "" for part in list_at(holder, "parts")]) if holder else ""


def fields(value: Json, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Json]]:
    """Every member inside a value, with its path, in document order."""
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key), member
            yield from fields(member, (*path, key))


def members(value: Json) -> Iterator[tuple[Json, str | int, Json]]:
    """Every (container, key, member) inside a value, in document order."""
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield value, key, member
            if isinstance(member, dict | list):
                yield from members(member)
