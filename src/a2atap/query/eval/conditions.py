"""Conditions whose names and types have been checked. Each evaluates to true, false or unknown for a row."""

from collections.abc import Iterator
from dataclasses import dataclass

from a2atap.protocol.enums import plain_name
from a2atap.query.eval.operators import Matcher
from a2atap.query.eval.paths import FieldPath
from a2atap.query.eval.search import streamed_texts
from a2atap.query.eval.texts import FREE_FORM
from a2atap.query.eval.truth import TriState, Unknown, all_of, any_of, negate
from a2atap.query.rows import PRECEDING_TEXT, Content, Row
from a2atap.query.sources import Field, Type
from a2atap.util.values import Json

_SEARCHES = ("contains", "matches")
_UNFINISHED = Unknown("it was never seen to end")
_NO_USAGE = Unknown("no usage was reported for it")
_NO_EVENT = Unknown("it waited for longer than that, and no event came")


@dataclass(frozen=True, eq=False)
class Clause:
    """One comparison, with any `not` around it folded in."""

    written: str
    operand: str
    field: Field
    path: FieldPath | None
    operator: str
    value: Json
    matcher: Matcher
    negated: bool = False
    needs_a_value: bool = False
    """Set after `has`, where a missing value satisfies no clause, even a negated one."""
    spans_events: bool = False
    """Set for a search for a secret, which may be split over several events of a stream."""
    quantifier: str | None = None
    """`any` or `all`, as it was written."""
    is_universal: bool = False
    """Set if every node must match: for `all(…)`, and for `any(…) not OP`, which becomes `not all(…) OP`."""
    is_free_form: bool = False
    """Set for a structure that is not A2A's, in which every key is the user's own, and so is searched."""

    def truth(self, row: Row) -> TriState:
        content = row.content(self.field.name)
        if (
            self.spans_events
            and self._completes_split_secret(row)
            and (not self.path or row["text"] in self.nodes(content))
        ):
            return not self.negated
        if self.field.name == "first_event" and content.value is None and not self._was_still_waiting(row):
            is_true = self.matcher(None) is not self.negated
            return is_true and (self.asks_about_absence or not self.needs_a_value)
        return self.truth_of(content)

    def truth_of(self, content: Content) -> TriState:
        if content.gap and content.alternatives:
            truth, *rest = (self.truth_of(Content(value)) for value in (content.value, *content.alternatives))
            return truth if all(other == truth for other in rest) else Unknown(content.gap)
        if self.path is None:
            return self._truth_of_nodes([content.value], content)
        selected = self.path.select(content.value, missing_too=self._counts_missing_keys)
        truth = self._truth_of_nodes(selected.nodes, content)
        if selected.unknown is None:
            return truth
        # The result is known only if it is the same whichever of the undecided nodes are selected.
        others = [selected.possible]
        if not selected.nodes:
            others += [[node] for node in selected.possible]
        return truth if all(self._truth_of_nodes(nodes, content) == truth for nodes in others) else selected.unknown

    def _truth_of_nodes(self, nodes: list[Json], content: Content) -> TriState:
        is_search = self.operator in _SEARCHES
        if self.is_universal:
            truth = all_of(self._any_matches([node], content) for node in nodes)
        else:
            truth = self._any_matches(nodes, content)
        # With incomplete content, the result stands only if one node decided it: a match for `any`, a miss for `all`.
        if content.gap and not (truth is (not self.is_universal) and (is_search or self.path)):
            return Unknown(content.gap)
        if not nodes and (self.is_universal or self.quantifier == "all"):
            return False
        is_absent = not nodes if self.path else content.value is None and not (is_search and content.also)
        if is_absent and not self.asks_about_absence:
            if self.needs_a_value:
                return False
            if self.field.type is Type.DURATION:
                return _NO_EVENT if self.field.name == "first_event" else _UNFINISHED
            if self.field.name.endswith("_tokens"):
                return _NO_USAGE
        return negate(truth) if self.negated else truth

    def _any_matches(self, nodes: list[Json], content: Content) -> TriState:
        if self.operator == "exists" and not (self.path and self.path.ends_in_a_filter):
            nodes = [node for node in nodes if node not in ("", [])]
        also = self._also_searched(nodes, content) if self.operator in _SEARCHES else ()
        return any_of(map(self.matcher, (*nodes, *also)))

    def nodes(self, content: Content) -> list[Json]:
        if self.path is None:
            return [content.value]
        return self.path.select(content.value, missing_too=self._counts_missing_keys).nodes

    @property
    def asks_about_absence(self) -> bool:
        return self.operator == "exists" or self.value is None

    @property
    def _counts_missing_keys(self) -> bool:
        """Without this, `all(parts[*].text) exists` would see only the parts that have a text, and never fail."""
        return self.is_universal and self.operator == "exists"

    def _also_searched(self, nodes: list[Json], content: Content) -> tuple[Json, ...]:
        """Returns the values that `contains` and `matches` search in addition to the nodes."""
        if self.is_free_form:
            return *self._free_form_extras(nodes), *(() if self.path else content.also)
        if self.path is None:
            return content.also
        key = self.path.path.last_key
        if any(name in FREE_FORM for step in self.path.path.steps for name in step.keys) and key not in ("text", "raw"):
            return tuple({"data": node} for node in nodes if isinstance(node, dict | list))
        if key in ("state", "role"):
            return tuple(filter(None, (plain_name(node) for node in nodes if isinstance(node, str))))
        # Wrap selected texts and files in parts again, so that the search joins and decodes them.
        return ({"parts": [{key: node} for node in nodes]},) if key in ("text", "raw") and nodes else ()

    def _free_form_extras(self, nodes: list[Json]) -> Iterator[Json]:
        """Yields the structures as user data, and the text of a response that came in several events."""
        yield from ({"data": node} for node in nodes if isinstance(node, dict | list))
        if self.field.name == "response" and nodes:
            yield from streamed_texts(nodes if self.path else nodes[0])
            if self.path and all(isinstance(node, str | None) for node in nodes):
                yield "".join(filter(None, nodes))

    def _was_still_waiting(self, row: Row) -> bool:
        """Whether a call that got no event may have lasted longer than this clause's limit on `first_event`."""
        if self.operator not in (">", ">=") or row.ending == "ok":
            return False
        return row["duration"] is None or self.matcher(row["duration"]) is not False

    def _completes_split_secret(self, row: Row) -> bool:
        """Whether this event's text completes a secret that began in the preceding events."""
        text = row.columns.get("text") or ""
        prefixes = tuple(self.value[:cut] for cut in range(1, len(self.value)) if text.startswith(self.value[cut:]))
        return bool(prefixes and row.content(PRECEDING_TEXT).value.endswith(prefixes))


@dataclass(frozen=True)
class All:
    members: tuple["Condition", ...] = ()

    def truth(self, row: Row) -> TriState:
        return all_of(member.truth(row) for member in self.members)


@dataclass(frozen=True)
class Any:
    members: tuple["Condition", ...]

    def truth(self, row: Row) -> TriState:
        return any_of(member.truth(row) for member in self.members)


@dataclass(frozen=True)
class Not:
    inner: "Condition"

    def truth(self, row: Row) -> TriState:
        return negate(self.inner.truth(row))


type Condition = Clause | All | Any | Not

EVERYTHING = All()


def clauses_of(condition: Condition) -> Iterator[Clause]:
    if isinstance(condition, Clause):
        yield condition
    elif isinstance(condition, Not):
        yield from clauses_of(condition.inner)
    else:
        for member in condition.members:
            yield from clauses_of(member)
