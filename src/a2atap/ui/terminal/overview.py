"""Prints a run's delegations as a tree, and the list of runs."""

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from a2atap.model.runs import Run
from a2atap.store.read.recording import Recording
from a2atap.ui.terminal import style
from a2atap.ui.terminal.tables import print_table, styled_rows
from a2atap.viewmodel.overview.lists import run_table
from a2atap.viewmodel.overview.runs import outline


def print_runs(out: Console, recording: Recording) -> None:
    runs = run_table(recording)
    print_table(out, runs.headings, styled_rows(runs))


def print_run(out: Console, recording: Recording, run: Run) -> None:
    model = outline(recording, run)
    tree = Tree(Text.assemble((model.title, "bold"), (f"  {model.summary}", style.FAINT)), guide_style="dim")
    branches: dict[str | None, Tree] = {}
    for entry in model.entries:
        branch = branches.get(entry.parent, tree).add(Text("\n").join(map(style.styled, entry.lines)))
        if entry.id:
            branches[entry.id] = branch
    out.print(tree)
    if model.has_trouble:
        out.print(Text("`a2atap lint` on this run says more about what went wrong.", style.FAINT))
