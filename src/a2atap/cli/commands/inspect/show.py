"""`a2atap show`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli.options import DEFAULT_DB, AsJson, CassetteOption, Db, RunOption, open_recording
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput

if TYPE_CHECKING:
    from a2atap.store.read.recording import Recording


def show(
    handle: Annotated[
        str | None,
        typer.Argument(
            metavar="ID",
            help="The call (c12), event (e40), delegation (d3), model, tool or HTTP call (m4, t4, h4), "
            "or task id to show in full.",
        ),
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Show the HTTP messages as they crossed the wire.")] = False,
    page: Annotated[
        int | None,
        typer.Option("--page", metavar="N", min=1, help="Show this page of the tree. A long run shows page 1."),
    ] = None,
    whole: Annotated[bool, typer.Option("--all", help="Show the whole tree of a long run.")] = False,
    db: Db = DEFAULT_DB,
    run: RunOption = None,
    cassette: CassetteOption = None,
    as_json: AsJson = False,
) -> None:
    """Show a run as a tree, or one call, event or task in full."""
    from a2atap.ui.terminal import style

    if raw and (handle is None or as_json):
        fix = "Leave out --json." if handle else "Give it an ID, as in `a2atap show c1 --raw`."
        raise BadInput(f"--raw shows the HTTP messages behind one ID, as text.\n{fix}")
    if page and (handle is not None or as_json or whole or run == "all"):
        raise BadInput(
            "--page shows a part of one run's tree.\nIt can't be used with an ID, --json, --all or --run all."
        )
    out = style.console()
    # Ids such as c12 are unique in a recording, so every run is searched for them.
    runs = run or (None if handle is None else "all")
    with StageProgress("Reading") as progress, open_recording(db, runs, cassette) as recording:
        if as_json:
            text = _as_json(recording, handle)
            progress.stop()
            print(text)
        elif handle is None:
            from a2atap.ui.terminal.overview import run_view

            views = [
                run_view(
                    recording,
                    each,
                    out.width,
                    page,
                    is_whole=whole,
                    lint=_lint_command(db, each.number if run else None, cassette),
                )
                for each in recording.runs
            ]
            with out.capture() as drawn:  # laying out a long tree is slow too
                for view in views:
                    out.print(view)
            progress.stop()
            with style.ignoring_broken_pipe():
                print(drawn.get(), end="")
        else:
            from a2atap.ui.terminal.detail import print_detail
            from a2atap.viewmodel.related import find

            for row in progress.until_first_of(find(recording, handle)):
                print_detail(out, recording, row, raw=raw)


def _lint_command(db: Path, run: int | None, cassette: Path | None) -> str:
    """Return the command that lints the run being shown."""
    if cassette:
        return shlex.join(["a2atap", "lint", "--cassette", str(cassette)])
    flags = [*(["--db", str(db)] if db != DEFAULT_DB else []), *(["--run", str(run)] if run else [])]
    return shlex.join(["a2atap", "lint", *flags])


def _as_json(recording: "Recording", handle: str | None) -> str:
    from a2atap.ui.terminal.documents import json_text
    from a2atap.viewmodel.overview.runs import describe_run
    from a2atap.viewmodel.overview.tree import TREE_SOURCES
    from a2atap.viewmodel.related import find

    if handle is not None:
        return json_text(dict(find(recording, handle)[-1]), indent=2)
    described = [
        describe_run(recording, each) | {"tokens": recording.token_totals(each)._asdict()} for each in recording.runs
    ]
    tree = {source.name: [*map(dict, recording.rows(source))] for source in TREE_SOURCES}
    return json_text({"runs": described, **tree}, indent=2)
