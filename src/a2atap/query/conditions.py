"""Conditions whose names and types have been checked, and their truth for a row."""

from collections.abc import Iterator
from dataclasses import dataclass

from a2atap.model.values import Json
from a2atap.query.operators import Matcher
from a2atap.query.rows import RUN_UP, Content, Row
from a2atap.query.sources import Field, Type
from a2atap.query.truth import Doubt, Truth, all_of, any_of, negate
from a2atap.wire.jsonpath import EACH, JsonPath

_SEARCHES = ("contains", "matches")
_UNFINISHED = Doubt("it was never seen to end")


def select(field: Field, path: JsonPath, value: Json) -> list[Json]:
    """A path that is written for one result goes into each of a stream's."""
    is_each = field.name == "response" and isinstance(value, list) and path.first_step not in (EACH, None)
    return [node for root in (value if is_each else [value]) if root is not None for node in path.select(root)]


@dataclass(frozen=True, eq=False)
class Clause:
    """One comparison, with any `not` around it folded in."""

    written: str
    field: Field
    path: JsonPath | None
    operator: str
    value: Json
    matcher: Matcher
    negated: bool = False
    needs_a_value: bool = False
    """After `has`, what isn't there satisfies nothing, not even a negation."""
    spans_events: bool = False
    """It looks for a secret, which a stream may have split."""

    def truth(self, row: Row) -> Truth:
        content = row.content(self.field.name)
        if self.spans_events and self._is_completed_by(row):
            return not self.negated
        return self.truth_of(content)

    def truth_of(self, content: Content) -> Truth:
        nodes = self.nodes(content)
        is_search = self.operator in _SEARCHES
        truth = any_of(map(self.matcher, (*nodes, *self._also_searched(nodes, content)) if is_search else nodes))
        # What was found stays found whatever else there was. Anything more needs the whole.
        if content.gap and not (truth is True and (is_search or self.path)):
            return Doubt(content.gap)
        is_absent = not nodes if self.path else content.value is None and not (is_search and content.also)
        if is_absent and not self.asks_about_absence:
            if self.needs_a_value:
                return False
            if self.field.type is Type.DURATION and self.field.name != "first_event":
                return _UNFINISHED
        return negate(truth) if self.negated else truth

    def nodes(self, content: Content) -> list[Json]:
        if self.path:
            return select(self.field, self.path, content.value)
        is_empty = self.operator == "exists" and content.value in ("", [])
        return [None if is_empty else content.value]

    @property
    def asks_about_absence(self) -> bool:
        return self.operator == "exists" or self.value is None

    def _also_searched(self, nodes: list[Json], content: Content) -> tuple[Json, ...]:
        if self.path is None:
            return content.also
        # What a path takes out of parts is put back into some, to be joined and decoded as they would be.
        key = self.path.last_key
        return ({"parts": [{key: node} for node in nodes]},) if key in ("text", "raw", "state") and nodes else ()

    def _is_completed_by(self, row: Row) -> bool:
        text = row.columns.get("text") or ""
        beginnings = tuple(self.value[:cut] for cut in range(1, len(self.value)) if text.startswith(self.value[cut:]))
        return bool(beginnings and row.content(RUN_UP).value.endswith(beginnings))


@dataclass(frozen=True)
class All:
    members: tuple["Condition", ...] = ()

    def truth(self, row: Row) -> Truth:
        return all_of(member.truth(row) for member in self.members)


@dataclass(frozen=True)
class Any:
    members: tuple["Condition", ...]

    def truth(self, row: Row) -> Truth:
        return any_of(member.truth(row) for member in self.members)


@dataclass(frozen=True)
class Not:
    inner: "Condition"

    def truth(self, row: Row) -> Truth:
        return negate(self.inner.truth(row))


type Condition = Clause | All | Any | Not

EVERYTHING = All()


def clauses_of(condition: Condition) -> Iterator[Clause]:
    if isinstance(condition, Clause):
        yield condition
    else:
        for member in (condition.inner,) if isinstance(condition, Not) else condition.members:
            yield from clauses_of(member)
