"""Three-valued logic: true, false, or unknown when the recording can't answer."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Unknown:
    reason: str
    is_mistake: bool = False
    """True if the expression must change to get an answer. The check is then an error rather than a failure."""


type TriState = bool | Unknown


def negate(truth: TriState) -> TriState:
    return truth if isinstance(truth, Unknown) else not truth


def any_of(truths: Iterable[TriState]) -> TriState:
    return _combine(True, truths)


def all_of(truths: Iterable[TriState]) -> TriState:
    return _combine(False, truths)


def _combine(decisive: bool, truths: Iterable[TriState]) -> TriState:
    result: TriState = not decisive
    for truth in truths:
        if truth is decisive:
            return decisive
        if isinstance(truth, Unknown):
            result = truth
    return result
