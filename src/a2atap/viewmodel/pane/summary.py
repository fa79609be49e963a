"""The top of the detail pane."""

from dataclasses import dataclass
from typing import NamedTuple

from a2atap.model.states import Phase, phase
from a2atap.model.traffic import EndReason
from a2atap.query.rows import Row
from a2atap.query.sources import CALLS, DELEGATIONS, EVENTS, TASKS
from a2atap.util.text import one_line
from a2atap.viewmodel.detail.details import Detail, detail_of
from a2atap.viewmodel.related import RelatedRows

_CALLS_LISTED = 500


class CallChoice(NamedTuple):
    id: str
    method: str
    is_rewritten: bool


@dataclass(frozen=True)
class Summary:
    kind: str
    """The singular name of the row's source, or "agent"."""
    run: int
    detail: Detail
    is_open: bool
    """Whether more may still be recorded about it."""
    calls: tuple[CallChoice, ...] = ()
    """The first of the calls whose traffic the pane offers."""
    url: str | None = None
    """Where a peer can be called."""


def summary_of(related: RelatedRows, row: Row) -> Summary:
    calls = calls_of(related, row)
    may_go_on = row.source in (DELEGATIONS, TASKS) and row["task_id" if row.source is DELEGATIONS else "id"]
    is_unfinished = any(call.ending == EndReason.OPEN for call in calls) or (
        may_go_on and phase(row["state"]) is not Phase.TERMINAL
    )
    is_live = any(run.is_live for run in related.recording.runs if run.number == row["run"])
    return Summary(
        kind=row.source.singular,
        run=row["run"],
        detail=detail_of(related, row),
        is_open=bool(is_live and is_unfinished and row.source is not EVENTS),
        calls=tuple(_choice(related, call) for call in calls[:_CALLS_LISTED]),
    )


def calls_of(related: RelatedRows, row: Row) -> list[Row]:
    return [row] if row.source is CALLS else list(related.calls(row))


def _choice(related: RelatedRows, call: Row) -> CallChoice:
    method = one_line(call["method"]) if call.source is CALLS else ""
    return CallChoice(call.handle, method, related.recording.is_changed(call))
