"""The Runs page: the list of runs, a comparison of two, and a run as a cassette."""

from dataclasses import dataclass

from a2atap.cassette.writer import cassette_lines
from a2atap.store.read.cassettes import as_cassette
from a2atap.viewmodel.blocks import TableBlock
from a2atap.viewmodel.comparison import Comparison, compare_runs
from a2atap.viewmodel.overview.lists import run_table
from a2atap.web.context import WebContext
from a2atap.web.routing import Input, OfRun, Router

router = Router()


class TwoRuns(Input):
    old: int
    new: int


@dataclass(frozen=True)
class CassetteFile:
    name: str
    text: str
    warning: str | None


@router.get("runs")
def runs(context: WebContext) -> TableBlock:
    if not context.config.db.exists():
        return TableBlock((), ())
    with context.recording("all") as recording:
        return run_table(recording)


@router.get("runs/comparison")
def comparison(context: WebContext, asked: TwoRuns) -> Comparison:
    with context.recording(asked.old) as old, context.recording(asked.new) as new:
        return compare_runs(old, new)


@router.get("runs/cassette")
def cassette(context: WebContext, asked: OfRun) -> CassetteFile:
    with context.recording(asked.run) as recording:
        saved = as_cassette(recording)
        text = "".join(cassette_lines(saved))
        return CassetteFile(f"run-{asked.run}.jsonl", text, recording.runs[0].warning or saved.warning)
