"""Applies a JSONPath to a field. Its filters compare as the rest of the language does, so they can be unknown."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from a2atap.model.fingerprints import MARK
from a2atap.protocol.jsonpath.path import JsonPath
from a2atap.protocol.jsonpath.steps import StepKind, reach
from a2atap.query.eval.operators import Matcher
from a2atap.query.eval.truth import TriState, Unknown
from a2atap.query.sources import Field
from a2atap.util.values import Json, get_in

if TYPE_CHECKING:
    from a2atap.protocol.jsonpath.filters import FilterTest

WRAPPERS = ("task", "message", "statusUpdate", "artifactUpdate")
"""The keys that wrap a send's result. Each result has one of them, with the content inside."""
_ENDS_IN_A_SLICE = re.compile(r"\[[-\d\s]*[:,][-\d\s:,]*\]$")
_REDACTED = Unknown("a filter compares text that was redacted", is_mistake=True)
_MISMATCH = Unknown("a filter compares a string with a number", is_mistake=True)
_NO_LENGTH = Unknown("a list or a string has no field length. Write .`len`", is_mistake=True)


@dataclass(frozen=True)
class Selected:
    nodes: list[Json]
    possible: list[Json]
    """`nodes`, and also the nodes for which a filter's result is unknown."""
    unknown: Unknown | None = None


@dataclass(frozen=True, eq=False)
class FieldPath:
    field: Field
    path: JsonPath
    matchers: Mapping["FilterTest", Matcher]
    """The matcher for each filter test that compares with a literal."""
    warnings: tuple[str, ...] = ()
    wrapper_warning: str | None = None
    """Set if the path starts at a key of a task, which a send's result has only inside a wrapper."""
    enters_wrappers: bool = False

    def select(self, value: Json, *, missing_too: bool = False) -> Selected:
        """With `missing_too`, an object that lacks the path's last key gives a None node."""
        unknowns: list[Unknown] = []

        def compare(test: "FilterTest", left: Json, right: Json) -> bool | None:
            truth = self._compare(test, left, right)
            if isinstance(truth, Unknown):
                unknowns.append(truth)
                return None
            return truth

        select = self.path.select_last_key if missing_too else self.path.select
        roots = self._roots(value)
        nodes = [node for root in roots for node in select(root, compare)]
        if not (unknowns or any(test.asks_for_a_length for test in self.path.tests)):
            return Selected(nodes, nodes)
        possible = [node for root in roots for node in select(root, compare, undecided=True)]
        return Selected(nodes, possible, unknowns[0] if unknowns else _NO_LENGTH)

    @property
    def ends_in_a_filter(self) -> bool:
        return bool(self.path.steps) and self.path.steps[-1].kind is StepKind.FILTER

    @property
    def ends_in_several(self) -> bool:
        """Whether the last step is a wildcard, a slice or a filter."""
        last = self.path.steps[-1].kind if self.path.steps else None
        return last in (StepKind.WILDCARD, StepKind.FILTER) or bool(_ENDS_IN_A_SLICE.search(self.path.source))

    def reaches_last_step(self, value: Json) -> bool:
        """Whether there is a list or an object for the last step to select from."""
        return any(isinstance(node, list | dict) for node in reach(self._roots(value), self.path.steps[:-1]))

    def _compare(self, test: "FilterTest", left: Json, right: Json) -> TriState:
        if test.has_literal:
            # A bare `@` visits values of every type, and only those of the literal's type are compared.
            is_comparable = test.names_a_field or isinstance(left, str) == isinstance(right, str) or _is_redacted(left)
            if is_comparable and (test.names_a_field or not isinstance(left, dict | list | bool)):
                return self.matchers[test](left)
        elif _is_redacted(left) or _is_redacted(right):
            return _REDACTED
        outcome = test.compare(left, right)
        return _MISMATCH if outcome is None else outcome

    def _roots(self, value: Json) -> list[Json]:
        """Returns the values that the path starts from.

        A response is a list of results, with one item if it was not streamed. A path may start at the list or at each
        result.
        """
        if value is None:
            return []
        if self.enters_wrappers:
            value = [*map(_unwrapped, value)] if isinstance(value, list) else _unwrapped(value)
        if self.field.name != "response" or not self.path.steps:
            return [value]
        results = as_results(value)
        match self.path.steps[0].kind:
            case StepKind.KEY:
                return results
            case StepKind.INDEX | StepKind.DESCENDANTS:
                return [results]
            case StepKind.OTHER:
                return [value]
        # A wildcard or a filter can go over the results or over their members. The keys that follow tell which.
        if keys := self._second_keys:
            return [results] if any(_could_have(result, keys) for result in results) else results
        return [results, *results]

    @cached_property
    def _second_keys(self) -> set[str]:
        """The keys that the first step's filter tests, or that follow its wildcard."""
        paths, first = [self.path.steps], self.path.steps[0]
        if first.kind is StepKind.FILTER:
            paths = [steps for test in self.path.tests for steps in test.paths if steps[:1] == (first,)]
        return {key for steps in paths if len(steps) > 1 for key in steps[1].keys}

    def __str__(self) -> str:
        return str(self.path)


def as_results(response: Json) -> list[Json]:
    return response if isinstance(response, list) else [response]


def _unwrapped(result: Json) -> Json:
    return next((inner for key in WRAPPERS if (inner := get_in(result, key))), result)


def _could_have(result: Json, keys: set[str]) -> bool:
    """Whether these keys refer to the result itself, rather than to its members."""
    own = result.keys() if isinstance(result, dict) else set()
    return bool(keys & own or (keys.intersection(WRAPPERS) and own & {*WRAPPERS}))


def _is_redacted(value: Json) -> bool:
    return isinstance(value, str) and MARK.search(value) is not None
