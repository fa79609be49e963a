"""True, false, or not to be known from the recording."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Unknown:
    reason: str
    is_mistake: bool = False
    """The question is at fault, rather than the traffic."""


type TriState = bool | Unknown


def negate(truth: TriState) -> TriState:
    return truth if isinstance(truth, Unknown) else not truth


def any_of(truths: Iterable[TriState]) -> TriState:
    return _first(True, truths)


def all_of(truths: Iterable[TriState]) -> TriState:
    return _first(False, truths)


def _first(decisive: bool, truths: Iterable[TriState]) -> TriState:
    result: TriState = not decisive
    for truth in truths:
        if truth is decisive:
            return decisive
        if isinstance(truth, Unknown):
            result = truth
    return result
