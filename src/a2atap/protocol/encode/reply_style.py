"""How one peer writes its results, where that differs from the specification.

A client that works with such a peer may be unable to read the standard shape, so a rewrite has to write the peer's.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

from a2atap.model.states import STATES, proto_name, read_state
from a2atap.protocol import operations as op
from a2atap.protocol.decode.casing import camel_cased, snake_cased
from a2atap.protocol.decode.upgrade import EVENT_KEYS, EVENT_KINDS, reshape
from a2atap.protocol.encode.downgrade import Downgrade
from a2atap.util.values import Json, Object, get_in, list_at, string_at

EVENT_METHODS = (*op.SENDS, op.SUBSCRIBE, op.PUSH)
SNAPSHOT_METHODS = (op.GET_TASK, op.CANCEL_TASK)

_JSONRPC_1_0, _JSONRPC_0_3 = op.Dialect("jsonrpc", "1.0"), op.Dialect("jsonrpc", "0.3")
_CONTAINERS = ("status", "message", "history", "artifact", "artifacts", "parts", "content")
_PART_KINDS = ("text", "file", "data")
_PART_TAGS = ("kind", "type")

type _Spelling = dict[str, Json]
"""How each value of an enum is written, by its plain name."""


def _spellings(names: list[str], proto: Callable[[str], str]) -> list[_Spelling]:
    """Returns an enum's three spellings: proto names, plain names and numbers. `names` are in the proto's order."""
    numbers = {name: number for number, name in enumerate(names, start=1)}
    return [{name: proto(name) for name in names}, {name: name for name in names}, numbers]


_ENUMS = {
    "state": _spellings(list(STATES), proto_name),
    "role": _spellings(["user", "agent"], lambda name: f"ROLE_{name.upper()}"),
}


@dataclass(frozen=True)
class ReplyStyle:
    method: str
    """The method of the reply that showed this style."""
    dialect: op.Dialect
    """The dialect that the result is written in, which may not be the request's."""
    is_wrapped: bool
    """Whether the task or event is under a key that names its kind."""
    is_snake_case: bool
    has_kind: bool
    part_tags: tuple[str, ...] | None
    """The keys that name a part's kind. None if the reply had no part."""
    enums: dict[str, _Spelling]

    @classmethod
    def of(cls, method: str, requested: op.Dialect, result: Json) -> Self:
        """Infers a peer's style from one result, exactly as the peer wrote it."""
        camel = camel_cased(result)
        key = _event_key(camel)
        subject = camel[key] if key else camel
        if method == op.LIST_TASKS:
            subject = next(iter(result if isinstance(result, list) else list_at(camel, "tasks")), {})
        objects = list(_protocol_objects(subject))
        parts = [part for each in objects for part in list_at(each, "parts") if isinstance(part, dict)]
        enums = {name: spelling for name in _ENUMS if (spelling := _spelling_in(objects, name))}
        return cls(
            method,
            _dialect_of(subject, enums, requested),
            is_wrapped=key is not None,
            is_snake_case=camel is not result or camel_cased(subject) is not subject,
            has_kind=string_at(subject, "kind") is not None,
            part_tags=tuple(tag for tag in _PART_TAGS if parts[0].get(tag) in _PART_KINDS) if parts else None,
            enums=enums,
        )

    def result(self, method: str, body: Json) -> Json:
        """Converts a result from the normal form to this style."""
        written = self._result(method, body)
        return snake_cased(written) if self.is_snake_case else written

    def _result(self, method: str, body: Json) -> Json:
        downgrade = Downgrade(self.dialect)
        if method in EVENT_METHODS and (key := _event_key(body)):
            event = downgrade.result(method, {key: body[key]})
            is_wrapped = self.dialect.version == "1.0" or self.dialect.is_old_proto
            subject = self._restyled(event[key] if is_wrapped else event)
            if self.method in EVENT_METHODS:
                is_wrapped = self.is_wrapped
            return body | {key: subject} if is_wrapped else subject
        result = downgrade.result(method, body)
        if method in SNAPSHOT_METHODS:
            is_wrapped = self.is_wrapped and self.method in SNAPSHOT_METHODS
            return {"task": self._restyled(result)} if is_wrapped else self._restyled(result)
        if method == op.LIST_TASKS and list_at(result, "tasks"):
            return result | {"tasks": self._restyled(result["tasks"])}
        return result

    def _restyled(self, value: Json, key: str = "") -> Json:
        if isinstance(value, list):
            return [self._restyled(item, key) for item in value]
        if not isinstance(value, dict):
            return value
        if key in ("parts", "content"):
            return self._part(value)
        written = {name: self._restyled(each, name) if name in _CONTAINERS else each for name, each in value.items()}
        for name, spelling in self.enums.items():
            if (plain := _plain_name(name, written.get(name))) and _spelling_in([written], name) is not spelling:
                written[name] = spelling[plain]
        if not self.has_kind and string_at(written, "kind") in EVENT_KINDS:
            del written["kind"]
        return written

    def _part(self, part: Object) -> Object:
        kind = next((part[tag] for tag in _PART_TAGS if part.get(tag) in _PART_KINDS), None)
        if self.part_tags is None or kind is None:
            return part
        return dict.fromkeys(self.part_tags, kind) | reshape(part, drop=_PART_TAGS)


def _event_key(result: Json) -> str | None:
    if get_in(result, "status") is not None:  # a bare task or update may have members of any name
        return None
    return next((key for key in EVENT_KEYS if isinstance(get_in(result, key), dict)), None)


def _protocol_objects(value: Json) -> Iterator[Object]:
    """A task or an event, and the objects inside it. Metadata and data are the user's, and are left out."""
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, dict):
            yield each
            for name in _CONTAINERS:
                yield from _protocol_objects(each.get(name))


def _plain_name(enum: str, written: Json) -> str | None:
    if enum == "state":
        return state if (state := read_state(written)) in STATES else None
    return next((name for spelling in _ENUMS[enum] for name, each in spelling.items() if each == written), None)


def _spelling_in(objects: list[Object], enum: str) -> _Spelling | None:
    proto_names, plain_names, numbers = _ENUMS[enum]
    for written in (each.get(enum) for each in objects):
        if plain := _plain_name(enum, written):
            if written == plain:
                return plain_names
            return numbers if isinstance(written, int) else proto_names
    return None


def _dialect_of(subject: Json, enums: dict[str, _Spelling], requested: op.Dialect) -> op.Dialect:
    asks_for_proto_json = requested.version == "1.0" or requested.is_old_proto
    if string_at(subject, "kind"):
        return _JSONRPC_0_3 if asks_for_proto_json or requested.version == "0.1" else requested
    has_proto_names = any(spelling is _ENUMS[name][0] for name, spelling in enums.items())
    if has_proto_names and not asks_for_proto_json and get_in(subject, "final") is None:
        return _JSONRPC_1_0
    return requested
