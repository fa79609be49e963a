"""True, false, or not to be known from the recording."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Doubt:
    reason: str
    is_mistake: bool = False
    """The question is at fault, rather than the traffic."""


type Truth = bool | Doubt


def negate(truth: Truth) -> Truth:
    return truth if isinstance(truth, Doubt) else not truth


def any_of(truths: Iterable[Truth]) -> Truth:
    return _first(True, truths)


def all_of(truths: Iterable[Truth]) -> Truth:
    return _first(False, truths)


def _first(decisive: bool, truths: Iterable[Truth]) -> Truth:
    result: Truth = not decisive
    for truth in truths:
        if truth is decisive:
            return decisive
        if isinstance(truth, Doubt):
            result = truth
    return result
