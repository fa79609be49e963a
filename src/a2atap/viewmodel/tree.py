"""The tree of delegations. Its rows are also the bars of the waterfall."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Literal

from a2atap.query.rows import Row
from a2atap.store.read.recording import Recording
from a2atap.util.text import one_line
from a2atap.viewmodel.labels import Label
from a2atap.viewmodel.outcomes import delegation_outcomes, is_in_progress
from a2atap.viewmodel.time_shares import Stretch, stretches

_LONGEST_TEXT = 200
_ROWS_PER_QUERY = 5000


@dataclass(frozen=True)
class TreeRow:
    """A piece of work that took time. No field is particular to one kind, so a front end draws all kinds alike."""

    kind: Literal["delegation"]
    id: str
    parent: str | None
    """The id of the row that caused this one, if known."""
    run: int
    peer: str
    text: str
    """The start of what was asked."""
    outcome: Label
    at: float
    duration: float | None
    """None if it has not ended."""
    stretches: tuple[Stretch, ...]


def tree_rows(recording: Recording, delegations: Sequence[Row]) -> list[TreeRow]:
    """Describe the given delegations, in the same order. No other delegation is read."""
    return [
        TreeRow(
            kind="delegation",
            id=row["id"],
            parent=row["parent"],
            run=row["run"],
            peer=one_line(row["peer"]),
            text=one_line(row["text"] or "", _LONGEST_TEXT),
            outcome=outcome,
            at=row.began,
            duration=row["duration"],
            stretches=stretches(row, until_now=is_in_progress(recording, row)),
        )
        for batch in batched(delegations, _ROWS_PER_QUERY)
        for row, outcome in zip(batch, delegation_outcomes(recording, batch), strict=True)
    ]
