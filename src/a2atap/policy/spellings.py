"""Lets a rule that was written for an earlier A2A version match a snapshot, which is always in the 1.0 shape."""

from collections.abc import Collection
from typing import Literal

from a2atap.model.states import STATES, proto_name
from a2atap.protocol import operations as op
from a2atap.protocol.encode.downgrade import Downgrade
from a2atap.protocol.schema.objects import V0_3
from a2atap.query.vocabulary import Vocabulary
from a2atap.util.values import Json, Object

type Steps = tuple[str, ...]
type NameKind = Literal["method", "state", "role"]

METHOD_HOLDERS = ("tool_call", "request", "input")

NAMES: dict[NameKind, dict[str, str]] = {
    "method": {each.name: each.rpc_03 or each.name for each in op.OPERATIONS},
    "state": {proto_name(state): state for state in STATES},
    "role": {"ROLE_USER": "user", "ROLE_AGENT": "agent"},
}
"""Each 1.0 name, with its 0.3 spelling."""

_VOCABULARY = Vocabulary(())
_TO_0_3 = Downgrade(op.Dialect("jsonrpc", "0.3"))
_PARAMS = (("tool_call", "args"), ("request", "params"), ("input", "params"))
_RESULTS = (("tool_call", "result"), ("response", "result"), ("output",))
_ONLY_IN_0_3 = {"kind", "file", "blocking", "pushNotificationConfig"}
_BARE_RESULT_KEYS = {*V0_3.objects["Task"], *V0_3.objects["Message"]}


def name_kind(path: Steps) -> NameKind | None:
    """Returns whether a path in a snapshot holds a method, a state or a role, or None if it holds none of these."""
    if len(path) == 2 and path[0] in METHOD_HOLDERS and path[1] == "method":
        return "method"
    if "data" in path or "metadata" in path:
        return None
    if path[-2:] == ("status", "state"):
        return "state"
    return "role" if path[-1:] == ("role",) else None


def current_name(kind: NameKind, spelling: str) -> str | None:
    """Returns the 1.0 name for a spelling from any version or binding, or None for an unknown one."""
    if kind == "role":
        return next((name for name, old in NAMES[kind].items() if spelling in (name, old)), None)
    name = _VOCABULARY.canonical(kind, spelling)
    return proto_name(name) if name and kind == "state" else name


def spellings(kind: NameKind, found: str, written: Collection[str]) -> list[str]:
    """Returns the spellings of a name to try a rule on: those of 1.0 and 0.3, and any other that the rule uses.

    Trying them all would let `startswith: tasks/` match a message, which 0.1 sent with tasks/send.
    """
    name = current_name(kind, found) or found
    return [name, NAMES[kind].get(name, name), *(each for each in written if current_name(kind, each) == name)]


def in_0_3_shape(snapshot: Object, path: Steps) -> tuple[Json, Steps] | None:
    """Returns the params or the result in the 0.3 shape and the rest of the path, or None unless only 0.3 has it."""
    for root in (*_PARAMS, *_RESULTS):
        rest = path[len(root) :]
        if path[: len(root)] != root or not rest:
            continue
        call = snapshot["tool_call"]
        if root in _RESULTS and (rest[0] in _BARE_RESULT_KEYS or _ONLY_IN_0_3.intersection(rest)):
            return _TO_0_3.result(op.SEND, call.get("result")), rest
        if root in _PARAMS and call["method"] in op.SENDS and _ONLY_IN_0_3.intersection(rest):
            return _TO_0_3.params(op.SEND, call["args"]), rest
    return None
