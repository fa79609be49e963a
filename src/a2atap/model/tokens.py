"""Counts of a model's tokens."""

from collections.abc import Iterable
from typing import NamedTuple


class Tokens(NamedTuple):
    """None means that a count is unknown."""

    input_tokens: int | None = None
    output_tokens: int | None = None

    @classmethod
    def total(cls, parts: Iterable["Tokens"]) -> "Tokens":
        """Adds up one or more counts. A sum is unknown if any of its parts is."""
        return cls(*(None if None in side else sum(side) for side in zip(*parts, strict=True)))

    @classmethod
    def largest(cls, reports: Iterable["Tokens"]) -> "Tokens":
        """Returns the largest known counts among one or more reports of the same work."""
        known = ([count for count in side if count is not None] for side in zip(*reports, strict=True))
        return cls(*(max(side, default=None) for side in known))


class TokenTotals(NamedTuple):
    """The tokens of a whole run. A count is None if nothing in the run reported one."""

    input_tokens: int | None
    output_tokens: int | None
    is_complete: bool
    """False if a model call reported no usage, or a declared usage was left out. The counts are then lower bounds."""
