"""Tells a JSONPath that is wrong from one that merely finds nothing, by the protocol's fields and by the traffic."""

from collections.abc import Callable, Iterator

from a2atap.model.values import Json
from a2atap.query.paths import as_results
from a2atap.query.shapes import shapes_of
from a2atap.query.sources import Field, Source
from a2atap.wire import shapes
from a2atap.wire.jsonpath_steps import Kind, Steps, reach

type Values = Callable[[Source, Field], Iterator[Json]]
"""A field's value in each row."""


class PathChecker:
    """For the paths into one field. Without `values`, the traffic is yet to come."""

    def __init__(self, source: Source, field: Field, values: Values | None) -> None:
        self._source, self._field, self._values = source, field, values
        self.has_traffic = values is not None

    def problem(self, steps: Steps) -> str | None:
        """What is wrong with a path. Nothing is if it leads to something in any row."""
        try:
            if shapes.ANYTHING not in self._follow(steps):
                return None
            problem = None
        except shapes.NoSuchField as error:
            problem = str(error)
        for roots in self._roots():
            if reach(roots, steps):
                return None
            problem = problem or _misfit(roots, self._field.name, steps)
        return problem

    def vocabulary(self, steps: Steps) -> str | None:
        """`state` or `role`, if that is what the path leads to."""
        try:
            found = self._follow(steps)
        except shapes.NoSuchField:
            return None
        if found in ([shapes.STATE], [shapes.ROLE]):
            return str(found[0])
        # In a request, a key called state is the user's own.
        is_state = shapes.STATE in found and self._field.name != "request" and bool(steps)
        return "state" if is_state and steps[-1].keys == ("state",) else None

    def is_never_null(self, steps: Steps) -> bool:
        """Whether the path leads to one of the protocol's own fields, and no row has a null there."""
        try:
            return shapes.ANYTHING not in self._follow(steps) and None not in self.nodes(steps)
        except shapes.NoSuchField:
            return False

    def nodes(self, steps: Steps) -> Iterator[Json]:
        """All that the path could select, in all rows."""
        return (node for roots in self._roots() for node in reach(roots, steps))

    def _follow(self, steps: Steps) -> list[shapes.Shape]:
        roots = shapes_of(self._source.name, self._field.name)
        return shapes.follow(roots, self._field.name, steps, refuses_old_fields=self.has_traffic)

    def _roots(self) -> Iterator[list[Json]]:
        for value in self._values(self._source, self._field) if self._values else ():
            yield [as_results(value), *as_results(value)] if self._field.name == "response" else [value]


def _misfit(nodes: list[Json], holder: str, steps: Steps) -> str | None:
    """Why a path finds nothing in the user's own data, where that shows what was meant."""
    holders, previous = nodes, None
    for step in steps:
        if found := reach(nodes, (step,)):
            holders, nodes, previous = nodes, found, step.kind
            holder = step.keys[0] if step.keys else holder
            continue
        if step.kind is not Kind.KEY or previous is Kind.DESCENDANTS:
            return None
        key, items = step.keys[0], [item for node in nodes if isinstance(node, list) for item in node]
        if previous is Kind.FILTER and reach(holders, (step,)):
            return shapes.filter_on_an_object(holder, key)
        if reach(items, (step,)) or (items and key.isdigit()):
            return shapes.key_on_a_list(holder, key)
        if key in shapes.LENGTH_WORDS and all(isinstance(node, list | str) for node in nodes):
            return shapes.no_length(holder, key)
        return None
    return None
