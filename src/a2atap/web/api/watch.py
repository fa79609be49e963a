"""The Watch page's runs, lists and summary. No request here waits for a pass over a whole run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from a2atap.query.language.syntax import QueryError
from a2atap.query.sources import FINDINGS
from a2atap.store.read.recording import Recording
from a2atap.util.text import escape_controls
from a2atap.util.userfiles.pasted import without_variables
from a2atap.util.values import Object
from a2atap.viewmodel.overview.filters import conditions_of, matching_rows
from a2atap.viewmodel.overview.row_index import LIST_SOURCES, RowIndex, key_and_parent
from a2atap.viewmodel.overview.slices import LEGEND, list_slice, position_of
from a2atap.viewmodel.overview.summary import (
    RunEntry,
    RunFindings,
    matching_findings,
    run_counts,
    run_findings,
    totals_in_stages,
)
from a2atap.viewmodel.related import find
from a2atap.web.background import BackgroundPasses, Progress
from a2atap.web.context import WebContext
from a2atap.web.routing import Input, OfRun, Router
from a2atap.web.run_cache import RunCache

router = Router()

_FIRST_ROWS, _LATER_ROWS = 200, 20_000
"""How many rows of each source a request adds to a list's index."""
_MOST_INDEXES = 8

type FilterText = Annotated[str, Field(max_length=4000)]


class Since(Input):
    version: str = ""


class OfRow(Input):
    row: str


class OfFilter(OfRun):
    view: Literal["tree", "calls", "tasks", "findings"]
    q: FilterText = ""


class OfList(OfRun):
    view: Literal["tree", "calls", "tasks"]
    q: FilterText = ""


class OfSlice(OfList):
    first: int = Field(0, ge=0)
    count: int = Field(100, ge=0, le=1000)


class OfPosition(OfList):
    row: str


class OfFindings(OfRun):
    q: FilterText = ""


@dataclass(frozen=True)
class Changes:
    version: str
    runs: list[RunEntry]


@dataclass(frozen=True)
class FilterError:
    message: str
    position: int


@router.get("watch/changes")
def changes(context: WebContext, since: Since) -> Changes | None:
    """Returns None if nothing has changed, which it knows without opening the recording."""
    if (version := context.file.version()) == since.version:
        return None
    if not context.config.db.exists():
        return Changes(version, [])
    with context.recording("all") as recording:
        return Changes(version, [RunEntry.of(run) for run in recording.runs])


@router.get("watch/run")
def run_of_row(context: WebContext, asked: OfRow) -> int:
    with context.recording("all") as recording:
        return int(find(recording, asked.row)[-1]["run"])


@router.get("watch/filter")
def filter_error(context: WebContext, asked: OfFilter) -> FilterError | None:
    with context.recording(asked.run) as recording, without_variables():
        try:
            conditions_of(recording, LIST_SOURCES.get(asked.view, [FINDINGS]), asked.q)
        except QueryError as error:
            return FilterError(escape_controls(error.problem), error.position)
    return None


@router.get("watch/rows")
def rows(context: WebContext, asked: OfSlice) -> Object:
    with _listed(context, asked) as (recording, progress):
        found = list_slice(recording, asked.view, progress.value or RowIndex(), asked.first, asked.count)
    return vars(found) | {"legend": LEGEND, "is_working": progress.is_working, "is_behind": progress.is_behind}


@router.get("watch/position")
def position(context: WebContext, asked: OfPosition) -> Progress[object]:
    with _listed(context, asked) as (recording, progress):
        found = position_of(recording, progress.value or RowIndex(), asked.row)
    return Progress(found, progress.is_working, progress.is_behind)


@router.get("watch/findings")
def findings(context: WebContext, asked: OfFindings) -> Progress[object]:
    with context.recording(asked.run) as recording, without_variables():
        progress = findings_so_far(context, recording)
        found = progress.value and matching_findings(recording, progress.value, asked.q)
    return Progress(found, progress.is_working, progress.is_behind)


def findings_so_far(context: WebContext, recording: Recording) -> Progress[RunFindings]:
    return context.state(BackgroundPasses).progress(recording, "findings", lambda each: [run_findings(each)])


@router.get("watch/summary")
def summary(context: WebContext, asked: OfRun) -> Object:
    passes = context.state(BackgroundPasses)
    with context.recording(asked.run) as recording:
        counts = passes.progress(recording, "counts", lambda each: [run_counts(each)])
        totals = passes.progress(recording, "totals", totals_in_stages)
    return {"counts": counts.value or [], "totals": totals.value, "is_behind": counts.is_behind or totals.is_behind}


def _whole_lists(context: WebContext) -> RunCache[RowIndex]:
    """The indexes of the unfiltered lists that were shown last. Each request adds some rows to one."""
    return RunCache(context, RowIndex, _MOST_INDEXES)


@contextmanager
def _listed(context: WebContext, asked: OfList) -> Iterator[tuple[Recording, Progress[RowIndex]]]:
    if asked.q:
        with context.recording(asked.run) as recording:
            name = asked.view, asked.q
            yield (
                recording,
                context.state(BackgroundPasses).progress(recording, name, lambda each: _matches(each, asked)),
            )
        return
    with context.state(_whole_lists).open(asked.run, asked.view) as (index, recording):
        is_whole = index.catch_up(recording, LIST_SOURCES[asked.view], _LATER_ROWS if index.keys else _FIRST_ROWS)
        yield recording, Progress(index, is_working=not is_whole, is_behind=not is_whole)


def _matches(recording: Recording, asked: OfList) -> Iterator[RowIndex]:
    """Yields the matches so far each time that their number has doubled, and then all of them."""
    with without_variables():
        matching = matching_rows(recording, LIST_SOURCES[asked.view], asked.q)
    found = []
    for row in matching:
        found.append(key_and_parent(row))
        if len(found).bit_count() == 1:
            yield RowIndex(found)
    yield RowIndex(found)
