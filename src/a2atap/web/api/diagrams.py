"""Watch's agent graph and its sequence. No request here waits for a pass over a whole run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from pydantic import Field

from a2atap.store.read.recording import Recording
from a2atap.viewmodel.diagrams.agent_graph import Graph
from a2atap.viewmodel.diagrams.run_diagrams import RunDiagrams, Steps
from a2atap.web.context import WebContext
from a2atap.web.routing import Input, Router

router = Router()

_SECONDS_OF_READING = 0.1
_MOST_RUNS = 4


class OfRun(Input):
    run: int


class OfSlice(OfRun):
    first: int = Field(0, ge=0)
    count: int = Field(100, ge=0, le=1000)


class OfRow(OfRun):
    row: str


class AfterStep(OfRun):
    after: int = Field(-1, ge=-1)


@router.get("diagrams/graph")
def graph(context: WebContext, asked: OfRun) -> Graph:
    with _diagrams(context, asked) as (diagrams, recording):
        return diagrams.graph(recording)


@router.get("diagrams/steps")
def steps(context: WebContext, asked: OfSlice) -> Steps:
    with _diagrams(context, asked) as (diagrams, recording):
        return diagrams.steps(recording, asked.first, asked.count)


@router.get("diagrams/position")
def position(context: WebContext, asked: OfRow) -> int | None:
    with _diagrams(context, asked) as (diagrams, recording):
        return diagrams.index_of(recording, asked.row)


@router.get("diagrams/failure")
def next_failure(context: WebContext, asked: AfterStep) -> int | None:
    with _diagrams(context, asked) as (diagrams, _):
        return diagrams.next_failure(asked.after)


class _ShownRuns:
    """The diagrams of the runs that were shown last. A deleted run's number may be used again, so its start counts."""

    def __init__(self, _: WebContext) -> None:
        self.lock = threading.Lock()
        self.diagrams_of = lru_cache(_MOST_RUNS)(lambda run, began: RunDiagrams(_SECONDS_OF_READING))


@contextmanager
def _diagrams(context: WebContext, asked: OfRun) -> Iterator[tuple[RunDiagrams, Recording]]:
    shown = context.state(_ShownRuns)
    # The snapshot is opened under the lock, so that it is no older than the one before.
    with shown.lock, context.recording(asked.run) as recording:
        yield shown.diagrams_of(asked.run, recording.runs[0].at), recording
