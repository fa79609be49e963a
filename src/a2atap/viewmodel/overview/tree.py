"""The tree of delegations, model calls and tool calls. Its rows are also the bars of the waterfall."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import Literal

from a2atap.query.rows import Row
from a2atap.query.sources import DELEGATIONS, MODEL_CALLS, TOOL_CALLS
from a2atap.store.read.recording import Recording
from a2atap.util.text import one_line
from a2atap.viewmodel.captured.summaries import asked, callee_of
from a2atap.viewmodel.captured.tokens import tokens_of
from a2atap.viewmodel.content.passages import request_gist
from a2atap.viewmodel.labels import Label
from a2atap.viewmodel.overview.time_shares import Stretch, stretches
from a2atap.viewmodel.peer_labels import PeerLabels
from a2atap.viewmodel.status.outcomes import captured_outcome, delegation_outcomes, is_in_progress
from a2atap.viewmodel.status.silences import Silence, silences

type TreeRowKind = Literal["delegation", "model", "tool"]

TREE_SOURCES = (DELEGATIONS, MODEL_CALLS, TOOL_CALLS)

_LONGEST_TEXT = 200
_ROWS_PER_QUERY = 5000


@dataclass(frozen=True)
class TreeRow:
    """A piece of work that took time. No field is particular to one kind, so a front end draws all kinds alike."""

    kind: TreeRowKind
    id: str
    parent: str | None
    """The id of the row that caused this one, if known."""
    run: int
    peer: str
    """The peer, the model or the MCP server that was asked."""
    text: str
    """The start of what was asked."""
    outcome: Label
    at: float
    duration: float | None
    """None if it has not ended."""
    tokens: str
    """Such as "40 in, 7 out", or empty if none are known."""
    stretches: tuple[Stretch, ...]
    silence: Silence | None = None
    """How long the peer was silent, if the work hung."""


def tree_rows(recording: Recording, rows: Sequence[Row]) -> list[TreeRow]:
    """Describe the given rows of `TREE_SOURCES`, in the same order. No other row of the tree is read."""
    labels = PeerLabels.of(recording)
    described = {}
    for batch in batched((row for row in rows if row.source is DELEGATIONS), _ROWS_PER_QUERY):
        hung = silences(recording, batch)
        for row, outcome in zip(batch, delegation_outcomes(recording, batch), strict=True):
            described[row.handle] = _delegation_row(recording, row, outcome, labels, hung.get(row.handle))
    return [described.get(row.handle) or _call_row(recording, row) for row in rows]


def _delegation_row(
    recording: Recording, row: Row, outcome: Label, labels: PeerLabels, silence: Silence | None
) -> TreeRow:
    bar = stretches(row, until_now=is_in_progress(recording, row))
    described = _tree_row("delegation", row, labels.short(row["peer"]), request_gist(row["request"]), outcome, bar)
    return replace(described, silence=silence) if silence else described


def _call_row(recording: Recording, row: Row) -> TreeRow:
    kind: TreeRowKind = "model" if row.source is MODEL_CALLS else "tool"
    end = time.time() if is_in_progress(recording, row) else row.ended or row.began
    bar = (Stretch(row.began, end, kind),)
    return _tree_row(kind, row, callee_of(row), asked(recording, row), captured_outcome(recording, row), bar)


def _tree_row(kind: TreeRowKind, row: Row, callee: str, text: str, outcome: Label, bar: tuple[Stretch, ...]) -> TreeRow:
    return TreeRow(
        kind=kind,
        id=row["id"],
        parent=row["parent"],
        run=row["run"],
        peer=one_line(callee),
        text=one_line(text, _LONGEST_TEXT),
        outcome=outcome,
        at=row.began,
        duration=row["duration"],
        tokens=tokens_of(row),
        stretches=bar,
    )
