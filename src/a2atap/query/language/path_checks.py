"""Detects JSONPaths that are wrong, as opposed to ones that happen to select nothing.

A path is checked against the fields that A2A defines, and against the recorded traffic.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from a2atap.protocol.jsonpath import shapes
from a2atap.protocol.jsonpath.steps import PathStep, StepKind, Steps, reach
from a2atap.query.eval.paths import WRAPPERS, as_results
from a2atap.query.shapes import PROTOCOL_KEYS, shapes_of
from a2atap.query.sources import CAPTURED_SOURCES, EVENTS, Field, Source
from a2atap.util.values import Json

type Values = Callable[[Source, Field], Iterator[Json]]
"""A function that yields a field's value for each row of a source."""

_WRAPPED_KEYS = (*shapes.TASK, "taskId")


@dataclass(frozen=True)
class PathProblem:
    advice: str
    is_certain: bool = True
    """If false, the path may still be right, and the problem is reported as a warning."""


class PathChecker:
    """Checks the JSONPaths into one field. `values` is None if there is no traffic yet."""

    def __init__(self, source: Source, field: Field, values: Values | None) -> None:
        self._source, self._field, self._values = source, field, values
        self.has_traffic = values is not None

    def problem(self, steps: Steps) -> PathProblem | None:
        """Returns what is or may be wrong with a path. A path that selects something in any row has no problem."""
        problem = None
        try:
            if self._follow(steps) == [shapes.SCALAR] and not self._is_error_prone(steps):
                return None
        except shapes.NoSuchField as error:
            problem = PathProblem(str(error))
        for roots in self._roots():
            if reach(roots, steps):
                return None
            if not (problem and problem.is_certain):
                problem = (
                    _explain_empty_result(roots, self._field.name, steps)
                    or self._wrapper_problem(roots, steps)
                    or problem
                )
        return problem

    def _is_error_prone(self, steps: Steps) -> bool:
        return self._field.name.endswith("headers") or self.wrapper_advice(steps) is not None

    def _wrapper_problem(self, roots: list[Json], steps: Steps) -> PathProblem | None:
        if (advice := self.wrapper_advice(steps)) and reach(roots, (PathStep(StepKind.KEY, WRAPPERS), *steps)):
            return PathProblem(advice, is_certain=False)
        return None

    def wrapper_advice(self, steps: Steps) -> str | None:
        """Returns advice if the path fits a GetTask result but not a send's result, which wraps the task."""
        if self._source in CAPTURED_SOURCES or not (
            steps and (self._field.name == "response" or self._source is EVENTS)
        ):
            return None
        start, inside = ("$[…]", steps[1:]) if steps[0].kind is StepKind.INDEX else ("$", steps)
        if not inside or len(inside[0].keys) != 1 or (key := inside[0].keys[0]) not in _WRAPPED_KEYS:
            return None
        return f"a send or a stream has {key} inside a task, a message or an update. For those, write {start}.*.{key}."

    def vocabulary(self, steps: Steps) -> str | None:
        """Returns `state` or `role` if the path leads to one, and otherwise None."""
        try:
            found = self._follow(steps)
        except shapes.NoSuchField:
            return None
        if found in ([shapes.STATE], [shapes.ROLE]):
            return str(found[0])
        # In a request, a key called `state` is user data.
        is_state = shapes.STATE in found and self._field.name != "request" and bool(steps)
        return "state" if is_state and steps[-1].keys == ("state",) else None

    def is_never_null(self, steps: Steps) -> bool:
        """Whether the path leads to one of the protocol's own fields, and no row has a null there."""
        try:
            return shapes.ANYTHING not in self._follow(steps) and None not in self.nodes(steps)
        except shapes.NoSuchField:
            return False

    def nodes(self, steps: Steps) -> Iterator[Json]:
        """Yields every node that the path could select, in every row."""
        return (node for roots in self._roots() for node in reach(roots, steps))

    def _follow(self, steps: Steps) -> list[shapes.Shape]:
        roots = shapes_of(self._source.name, self._field.name)
        return shapes.follow(roots, self._field.name, steps, refuses_old_fields=self.has_traffic)

    def _roots(self) -> Iterator[list[Json]]:
        for value in self._values(self._source, self._field) if self._values else ():
            yield [as_results(value), *as_results(value)] if self._field.name == "response" else [value]


def _explain_empty_result(nodes: list[Json], parent_name: str, steps: Steps) -> PathProblem | None:
    """Explains why a path selects nothing in user data, if the data shows what was probably meant."""
    parents, previous = nodes, None
    for step in steps:
        if found := reach(nodes, (step,)):
            parents, nodes, previous = nodes, found, step.kind
            parent_name = step.keys[0] if step.keys else parent_name
            continue
        if step.kind is not StepKind.KEY:
            return None
        key, items = step.keys[0], [item for node in nodes if isinstance(node, list) for item in node]
        if previous is StepKind.FILTER and reach(parents, (step,)):
            return PathProblem(shapes.filter_on_an_object(parent_name, key))
        if previous is not StepKind.DESCENDANTS and (reach(items, (step,)) or (items and key.isdigit())):
            return PathProblem(shapes.key_on_a_list(parent_name, key))
        if key in shapes.LENGTH_WORDS and all(isinstance(node, list | str) for node in nodes):
            return PathProblem(shapes.no_length(parent_name, key))
        present = (each for node in nodes if isinstance(node, dict) for each in node if each not in PROTOCOL_KEYS)
        meant = next((each for each in present if _resembles(key, each)), None)
        if not meant:
            return None
        return PathProblem(f"no row has {key} there. Did you mean {meant}?", is_certain=False)
    return None


@lru_cache(4096)
def _resembles(word: str, key: str) -> bool:
    return re.sub("[-_]", "", word).lower() == re.sub("[-_]", "", key).lower() or shapes.is_typo(word, key, 4)
