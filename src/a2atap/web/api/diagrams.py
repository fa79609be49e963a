"""Watch's agent graph and its sequence. No request here waits for a pass over a whole run."""

from pydantic import Field

from a2atap.viewmodel.diagrams.agent_graph import Graph
from a2atap.viewmodel.diagrams.run_diagrams import RunDiagrams, Steps
from a2atap.web.context import WebContext
from a2atap.web.routing import OfRun, Router
from a2atap.web.run_cache import RunCache

router = Router()

_SECONDS_OF_READING = 0.1
_MOST_RUNS = 4


class OfSlice(OfRun):
    first: int = Field(0, ge=0)
    count: int = Field(100, ge=0, le=1000)


class OfRow(OfRun):
    row: str


class AfterStep(OfRun):
    after: int = Field(-1, ge=-1)


@router.get("diagrams/graph")
def graph(context: WebContext, asked: OfRun) -> Graph:
    with context.state(_shown_runs).open(asked.run) as (diagrams, recording):
        return diagrams.graph(recording)


@router.get("diagrams/steps")
def steps(context: WebContext, asked: OfSlice) -> Steps:
    with context.state(_shown_runs).open(asked.run) as (diagrams, recording):
        return diagrams.steps(recording, asked.first, asked.count)


@router.get("diagrams/position")
def position(context: WebContext, asked: OfRow) -> int | None:
    with context.state(_shown_runs).open(asked.run) as (diagrams, recording):
        return diagrams.index_of(recording, asked.row)


@router.get("diagrams/failure")
def next_failure(context: WebContext, asked: AfterStep) -> int | None:
    with context.state(_shown_runs).open(asked.run) as (diagrams, _):
        return diagrams.next_failure(asked.after)


def _shown_runs(context: WebContext) -> RunCache[RunDiagrams]:
    return RunCache(context, lambda: RunDiagrams(_SECONDS_OF_READING), _MOST_RUNS)
