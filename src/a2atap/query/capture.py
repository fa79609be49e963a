"""Tells whether a source can be complete. Model, tool and HTTP calls are stored only in a run that captured them."""

from collections.abc import Iterable

from a2atap.model.runs import Run
from a2atap.model.traffic import CallKind
from a2atap.query.sources import Source


def not_captured(source: Source, runs: Iterable[Run]) -> str | None:
    """Returns a message if any of the runs left this source's calls out."""
    lacking = [run.number for run in runs if source.kind not in (CallKind.A2A, *run.setup.capture)]
    if not lacking:
        return None
    which = f"run {lacking[0]}" + (f" and {len(lacking) - 1:,} more" if lacking[1:] else "")
    return f"{which} did not capture {source.name}. Record with `a2atap record --capture {source.kind}`."
