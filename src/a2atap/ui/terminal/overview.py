"""Prints a run's delegations as a tree."""

from rich.console import Group
from rich.text import Text
from rich.tree import Tree

from a2atap.model.runs import Run
from a2atap.store.read.recording import Recording
from a2atap.ui.terminal import style
from a2atap.ui.terminal.tables import styled_rows, table
from a2atap.viewmodel.overview.pages import is_long, outline_page
from a2atap.viewmodel.overview.peer_outcomes import peer_outcomes
from a2atap.viewmodel.overview.runs import Outline, outline

_LINT = "a2atap lint"


def run_view(
    recording: Recording, run: Run, width: int, page: int | None = None, *, is_whole: bool = False, lint: str = _LINT
) -> Group:
    """Return the whole tree of a short run, or the first page of a long one, unless the arguments ask for another.

    `lint` is the command to suggest if something went wrong in the run.
    """
    if is_whole or not (page or is_long(recording.of_run(run))):
        return whole_run(recording, run, lint)
    return _page_of_run(recording, run, page or 1, width, lint)


def whole_run(recording: Recording, run: Run, lint: str = _LINT) -> Group:
    model = outline(recording, run)
    return Group(_tree(_title(model), model), *[_lint_hint(lint)] * model.has_trouble)


def _page_of_run(recording: Recording, run: Run, number: int, width: int, lint: str) -> Group:
    """Return a page of the tree. The first page opens with a summary of the whole run."""
    alone = recording.of_run(run)
    page = outline_page(alone, number)
    lines, has_trouble = [_title(page.outline), Text()], page.outline.has_trouble
    if number == 1:
        summary = peer_outcomes(alone)
        lines += [*table(summary.table.headings, styled_rows(summary.table), width), Text()]
        if summary.failures:
            lines += [Text("What failed", "bold"), *map(style.styled, summary.failures), Text()]
            has_trouble = True
    place = f"Page {number:,} of {page.pages:,}"
    which_run = f"--run {run.number} " if len(recording.runs) > 1 else ""
    next_page = f"`{which_run}--page {number + 1}` shows the next page, and " if number < page.pages else ""
    way_on = Text(f"{place}. {next_page}`--all` shows the whole run.", style.FAINT)
    return Group(*lines, _tree(Text(place, "bold"), page.outline), *[_lint_hint(lint)] * has_trouble, way_on)


def _lint_hint(command: str) -> Text:
    return style.plain(f"`{command}` says more about what went wrong.", style.FAINT)


def _title(model: Outline) -> Text:
    return Text.assemble((model.title, "bold"), (f"  {model.summary}", style.FAINT))


def _tree(title: Text, model: Outline) -> Tree:
    tree = Tree(title, guide_style="dim")
    branches: dict[str | None, Tree] = {}
    for entry in model.entries:
        branch = branches.get(entry.parent, tree).add(Text("\n").join(map(style.styled, entry.lines)))
        if entry.id:
            branches[entry.id] = branch
    return tree
