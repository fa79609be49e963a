"""The `builtin` policy type of a2a-testbed: a list of rules, of which the first that matches decides."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from a2atap.policy.spellings import NameKind, Steps, in_0_3_shape, name_kind, spellings
from a2atap.util.errors import BadInput
from a2atap.util.values import Json, Object

DECISIONS = ("allow", "warn", "deny", "escalate")
ROOTS = ("intervention_point", "policy_target", "snapshot", "tool", "annotations")
ABSENT = object()

_COMPARISONS: dict[str, Callable[[Json, Json], bool]] = {
    "equals": lambda found, value: found == value,
    "in": lambda found, value: found in (value or ()),
    "contains": lambda found, value: found is not None and value in found,
    "startswith": lambda found, value: isinstance(found, str) and found.startswith(value),
    "endswith": lambda found, value: isinstance(found, str) and found.endswith(value),
}
_NEGATIONS = {"not_equals": "equals", "not_in": "in", "not_contains": "contains"}
OPERATORS = (*_COMPARISONS, *_NEGATIONS, "exists", "absent")


class Unevaluable(Exception):
    """Raised when a policy can't be evaluated. The message says why, and must not quote traffic."""


class Decision(NamedTuple):
    decision: str
    rule: str
    reason: str = ""


def steps_of(path: str) -> Steps:
    """Splits a path such as `$.a.b[0]`, `$snap.a.b` or `a.b.0` into its steps. Raises BadInput for any other form."""
    dotted = re.sub(r"""\[(?:(-?[0-9]+)|["']([^.\]]*)["'])\]""", r".\1\2", re.sub(r"^\$(snap\b)?", "", path.strip()))
    if re.search(r"[\[\]*$]|\.\.", dotted):
        raise BadInput(f"{path} is not a plain path, such as $.tool_call.args or parts.0.text.")
    return tuple(filter(None, dotted.split(".")))


def follow(value: Json, steps: Steps) -> Json:
    """Returns the value at a path, or ABSENT."""
    for step in steps:
        if not isinstance(value, list | dict):
            return ABSENT
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except (LookupError, ValueError):
            return ABSENT
    return value


@dataclass(frozen=True)
class BuiltinRule:
    name: str
    field: str
    steps: Steps
    """The path of `field`, from the root of the policy's input."""
    snapshot_path: Steps
    """The same path from the root of the snapshot, or empty if the field is not in the snapshot."""
    operator: str
    value: Json
    decision: str
    description: str

    @property
    def name_kind(self) -> NameKind | None:
        """Whether the rule compares a method, a state or a role, or None if it compares none of these."""
        return None if self.operator in ("exists", "absent") else name_kind(self.snapshot_path)

    @property
    def texts(self) -> list[str]:
        """The strings in the rule's `value`."""
        values = self.value if isinstance(self.value, list) else [self.value]
        return [each for each in values if isinstance(each, str)]

    def matches(self, facts: Object) -> bool:
        """Whether the rule matches a policy's input. A missing field matches only the `absent` operator."""
        found = follow(facts, self.steps)
        if found is ABSENT and (older := in_0_3_shape(facts["snapshot"], self.snapshot_path)):
            found = follow(*older)
        if found is ABSENT:
            return self.operator == "absent"
        if self.operator in ("exists", "absent"):
            return self.operator == "exists"
        return self.holds_for(found)

    def holds_for(self, found: Json) -> bool:
        """Applies the operator to a value.

        A method, a state or a role passes a comparison if any of its spellings does, and a negated one if none does.
        """
        kind, compare = self.name_kind, _COMPARISONS[_NEGATIONS.get(self.operator, self.operator)]
        candidates = spellings(kind, found, self.texts) if kind and isinstance(found, str) else [found]
        try:
            return any(compare(each, self.value) for each in candidates) != (self.operator in _NEGATIONS)
        except TypeError:
            raise Unevaluable(
                f"the rule {self.name} can't apply {self.operator} to the value of {self.field}"
            ) from None


@dataclass(frozen=True)
class Builtin:
    rules: tuple[BuiltinRule, ...]
    default: str

    async def decide(self, facts: Object) -> Decision:
        for rule in self.rules:
            if rule.matches(facts):
                return Decision(rule.decision, f"the rule {rule.name}", rule.description)
        return Decision(self.default, "default")
