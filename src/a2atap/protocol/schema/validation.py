"""Validates a JSON value against one of the protocol's schemas."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from a2atap.model.fingerprints import MARK
from a2atap.protocol.decode.protojson import read_integer
from a2atap.protocol.schema.objects import V0_3, V1_0, Schema
from a2atap.protocol.schema.renames import IN_0_3, IN_1_0
from a2atap.util import jsontext
from a2atap.util.base64 import from_base64
from a2atap.util.text import did_you_mean, one_line
from a2atap.util.values import Json, Object, get_in

_MAX_FLAWS = 20
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d:?\d\d)?", re.ASCII)
_SCALARS = {"string": (str, "a string"), "bool": (bool, "true or false"), "object": (dict, "an object")}
_TAGS_OF_0_3 = ("kind", "final")


class Fault(Enum):
    MISSING = auto()
    EMPTY = auto()
    CASING = auto()
    TYPE = auto()
    ENUM = auto()
    ONE_OF = auto()
    TIME = auto()
    ZONE = auto()
    LEFTOVER = auto()
    UNKNOWN = auto()


class Flaw(NamedTuple):
    fault: Fault
    path: str
    says: str
    """The rest of a sentence that begins with the path, such as `is missing`."""

    def __str__(self) -> str:
        return f"{self.path} {self.says}"

    @property
    def topic(self) -> str:
        """The last two names in the path, without indices, so that repeats of one flaw can be grouped."""
        return ".".join(re.sub(r"\[[0-9]+\]", "", self.path).split(".")[-2:])


def shown(value: Json, width: int = 80) -> str:
    return one_line(jsontext.dump(value), width)


class Validator:
    def __init__(self, schema: Schema, *, omits_defaults: bool = False) -> None:
        """`omits_defaults` is for JSON that was made from protobuf, which can't tell empty from absent."""
        self._schema = schema
        self._version, self._renames = ("0.3", IN_0_3) if schema is V0_3 else ("1.0", IN_1_0)
        self._omits_defaults = omits_defaults
        self._required = {
            name: [(key, member.presence) for key, member in members.items() if member.presence in ("!", "*")]
            for name, members in schema.objects.items()
        }

    def flaws(self, kind: str, value: Json, path: str) -> list[Flaw]:
        return _prefixed(path, self._check(kind, value))

    def _check(self, kind: str, value: Json) -> Sequence[Flaw]:
        """Returns flaws with relative paths. Callers prefix them, so that no path is built for a valid value."""
        if kind in self._schema.objects:
            return self._object(kind, value) if isinstance(value, dict) else _wrong_type(value, "an object")
        if kind in _SCALARS:
            return () if isinstance(value, _SCALARS[kind][0]) else _wrong_type(value, _SCALARS[kind][1])
        if kind[0] == "[":
            return self._each(kind, enumerate(value)) if isinstance(value, list) else _wrong_type(value, "a list")
        if kind[0] == "{":
            return self._each(kind, value.items()) if isinstance(value, dict) else _wrong_type(value, "an object")
        if kind in self._schema.enums:
            return _enum(value, self._schema.enums[kind])
        if kind in self._schema.unions:
            return self._union(kind, value) if isinstance(value, dict) else _wrong_type(value, "an object")
        if kind == "time":
            return self._time(value)
        if kind == "int":
            return _wrong_type(value, "a whole number") if read_integer(value) is None else ()
        if kind == "base64" and (not isinstance(value, str) or (from_base64(value) is None and not MARK.search(value))):
            return _wrong_type(value, "base64")
        return ()

    def _each(self, kind: str, members: Iterable[tuple[str | int, Json]]) -> list[Flaw]:
        found: list[Flaw] = []
        for key, member in members:
            if flaws := self._check(kind[1:-1], member):
                found += _prefixed(f"[{key}]" if isinstance(key, int) else f".{one_line(key, 40)}", flaws)
                if len(found) >= _MAX_FLAWS:
                    break
        return found

    def _union(self, name: str, value: Object) -> Sequence[Flaw]:
        tag, choices = self._schema.unions[name]
        if value.get(tag) is None:
            says = f"is missing. It is one of {', '.join(choices)}"
            if name == "Part" and "type" in value:
                says += f'. The part has "type": {shown(value["type"])}, as in 0.1'
            elif name != "Part" and [type(each) for each in value.values()] == [dict]:
                says += f". The content is wrapped in the member {shown(next(iter(value)))}"
            return [Flaw(Fault.MISSING, f".{tag}", says)]
        if flaws := _enum(value[tag], tuple(choices)):
            return _prefixed(f".{tag}", flaws)
        return self._check(choices[value[tag]], value) if value[tag] in choices else ()  # else it was redacted

    def _object(self, name: str, value: Object) -> list[Flaw]:
        members, found = self._schema.objects[name], []
        for key, member in value.items():
            if key in members:
                if member is not None and (flaws := self._check(members[key].type, member)):
                    found += _prefixed(f".{key}", flaws)
            elif len(found) < _MAX_FLAWS:
                found += self._unknown_field(name, key, value)
        if found:  # a field in the wrong case is not missing as well
            spellings = self._spellings(name)
            value = {spellings.get(_folded(key), key): member for key, member in value.items()} | value
        for key, presence in self._required[name]:
            if not (member := value.get(key)):
                found += self._missing_field(key, member, may_be_empty=presence == "*")
        if choices := self._schema.one_ofs.get(name):
            given = [key for key in choices if value.get(key) is not None or (key == "data" and key in value)]
            if len(given) != 1:
                has = " and ".join(given) or "none"
                found.append(Flaw(Fault.ONE_OF, "", f"must have exactly one of {', '.join(choices)}, and has {has}"))
        return found

    def _missing_field(self, key: str, member: Json, *, may_be_empty: bool) -> Iterator[Flaw]:
        if member is None and not (may_be_empty and (self._omits_defaults or key == "scopes")):
            yield Flaw(Fault.MISSING, f".{key}", "is missing")
        elif member in ("", []) and not may_be_empty:
            yield Flaw(Fault.MISSING if member == "" else Fault.EMPTY, f".{key}", "is empty")

    def _unknown_field(self, name: str, key: str, holder: Object) -> Iterator[Flaw]:
        path = f".{one_line(key, 40)}"
        if meant := self._spellings(name).get(_folded(key)):
            yield Flaw(Fault.CASING, path, f"must be written {meant}")
        elif says := self._loss(name, key, holder):
            yield Flaw(Fault.LEFTOVER, path, says)
        elif key in _TAGS_OF_0_3 and self._schema is not V0_3:
            yield Flaw(Fault.LEFTOVER, path, "is a field of 0.3, and 1.0 has none by that name")
        elif not key.startswith("@"):
            yield Flaw(Fault.UNKNOWN, path, f"is not a field of {name}")

    def _loss(self, name: str, key: str, holder: Object) -> str | None:
        """Says what is lost by a field of another version. Nothing is if it is empty, or its replacement is there."""
        rename = self._renames.get((name, key))
        is_set = holder[key] or (key == "blocking" and holder[key] is False)
        if not (rename and is_set) or get_in(holder, *rename.replacement.split(".")) not in (None, []):
            return None
        return (
            f"is {shown(holder[key], 60)}, but that is a field of {rename.version}. A {self._version} reader that "
            f"ignores it {rename.loss}. {self._version} has {rename.replacement}"
        )

    def _spellings(self, name: str) -> dict[str, str]:
        return _by_folded(tuple(self._schema.objects[name]))

    def _time(self, value: Json) -> Sequence[Flaw]:
        try:
            zone = datetime.fromisoformat(value) and _TIME.fullmatch(value)
        except (TypeError, ValueError):
            zone = None
        if not zone:
            return [Flaw(Fault.TIME, "", f"is {shown(value)}, which is no ISO 8601 date and time")]
        if zone[1] == "Z" or (self._schema is V0_3 and zone[1] == "+00:00"):
            return ()
        return [Flaw(Fault.ZONE, "", f"is {shown(value)}, and must be in UTC, ending in Z")]


AS_JSON = {"1.0": Validator(V1_0), "0.3": Validator(V0_3)}
FROM_PROTOBUF = Validator(V1_0, omits_defaults=True)


def _folded(key: str) -> str:
    return key.replace("_", "").replace("-", "").lower()


@cache
def _by_folded(keys: tuple[str, ...]) -> dict[str, str]:
    return {_folded(key): key for key in keys}


def _prefixed(path: str, flaws: Sequence[Flaw]) -> list[Flaw]:
    return [flaw._replace(path=path + flaw.path) for flaw in flaws]


def _wrong_type(value: Json, wanted: str) -> Sequence[Flaw]:
    is_redacted = isinstance(value, str) and MARK.fullmatch(value)
    return () if is_redacted else [Flaw(Fault.TYPE, "", f"is {shown(value)}, and must be {wanted}")]


def _enum(value: Json, names: tuple[str, ...]) -> Sequence[Flaw]:
    if value in names or (isinstance(value, str) and MARK.search(value)):
        return ()
    core = re.sub("^(taskstate|role)", "", _folded(str(value)[:40])).replace("cancelled", "canceled")
    meant = next((name for name in names if core and _folded(name).endswith(core)), None)
    hint = f"Write {meant}" if meant else did_you_mean("", names).removesuffix(".")
    return [Flaw(Fault.ENUM, "", f"is {shown(value)}, which this version does not have. {hint}")]
