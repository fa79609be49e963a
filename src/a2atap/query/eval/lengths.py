"""Comparisons of `len(...)`: the characters of a text, the items of a list, or the members of an object."""

from dataclasses import dataclass
from typing import override

from a2atap.model.fingerprints import MARK
from a2atap.query.eval.conditions import Clause
from a2atap.query.eval.operators import Expected, Matcher, matcher
from a2atap.query.eval.truth import TriState, Unknown
from a2atap.query.rows import Content
from a2atap.util.values import Json

_NO_LENGTH = Unknown("len(...) takes a string, a list or an object, and it has none of those", is_mistake=True)
_NULL = Unknown("it is null, which has no length. Ask whether it exists")


@dataclass(frozen=True)
class RedactedLength(Unknown):
    """The length of a text with placeholders in it. The real text is at least as long as what is still visible."""

    reason: str = "part of the text was redacted, so its length is not known"
    is_mistake: bool = True
    visible: int = 0


def length_of(value: Json) -> int | Unknown | None:
    if isinstance(value, str) and MARK.search(value):
        return RedactedLength(visible=len(MARK.sub("", value)))
    if isinstance(value, str | list | dict):
        return len(value)
    return None if value is None else _NO_LENGTH


def length_matcher(name: str, expected: Expected) -> Matcher:
    """Like `matcher`, for what `length_of` returns. `expected` is a number or a list of numbers."""
    matches = matcher(name, expected)
    bounds: list[Json] = expected if isinstance(expected, list) else [expected]

    def test(length: int | Unknown | None) -> TriState:
        if length is None:  # some users take a null for empty, and some don't, so it is decided only if both agree
            return _NULL if matches(0) else False
        if isinstance(length, RedactedLength) and length.visible > max(bounds):
            return matches(length.visible)
        return length if isinstance(length, Unknown) else matches(length)

    return test


@dataclass(frozen=True, eq=False)
class LengthClause(Clause):
    """A clause whose nodes are lengths."""

    counts_nodes: bool = False
    """Set for a path that ends in `[*]` or a filter. Its length is the number of nodes that it selects."""

    @override
    def truth_of(self, content: Content) -> TriState:
        if content.gap:
            return Unknown(content.gap)
        if self.path and (unknown := self.path.select(content.value).unknown):
            return unknown
        return self._truth_of_nodes(self.nodes(content), content)

    @override
    def nodes(self, content: Content) -> list[Json]:
        nodes = super().nodes(content)
        if self.path and self.counts_nodes:
            return [len(nodes)] if self.path.reaches_last_step(content.value) else []
        return [*map(length_of, nodes)]
