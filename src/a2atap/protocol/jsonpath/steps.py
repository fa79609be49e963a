"""A JSONPath as a list of steps, which is the form in which its names are checked."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from a2atap.util.values import Json, members


class StepKind(Enum):
    KEY = auto()
    INDEX = auto()
    """An index or a slice."""
    WILDCARD = auto()
    FILTER = auto()
    DESCENDANTS = auto()
    OTHER = auto()
    """One of jsonpath-ng's extensions, such as `len`, which could lead anywhere."""


@dataclass(frozen=True)
class PathStep:
    kind: StepKind
    keys: tuple[str, ...] = ()
    """The keys of a KEY step. There are several in `['a','b']`."""


type Steps = tuple[PathStep, ...]


def reach(nodes: list[Json], steps: Steps) -> list[Json]:
    """Returns everything that the steps could select from `nodes`, ignoring indices and filters."""
    for step in steps:
        if step.kind is StepKind.OTHER:
            break
        nodes = [member for node in nodes for member in _members(node, step)]
    return nodes


def _members(node: Json, step: PathStep) -> Iterable[Json]:
    if step.kind is StepKind.DESCENDANTS:
        return (member for _, _, member in members([node]))
    if isinstance(node, list):
        return () if step.kind is StepKind.KEY else node
    if isinstance(node, dict) and step.kind is not StepKind.INDEX:
        return [node[key] for key in step.keys or node if key in node]
    return ()
