"""`a2atap show`."""

from typing import Annotated

import typer

from a2atap.cli.options import DEFAULT_DB, AsJson, CassetteOption, Db, RunOption, open_recording
from a2atap.util.errors import BadInput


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
    db: Db = DEFAULT_DB,
    run: RunOption = None,
    cassette: CassetteOption = None,
    as_json: AsJson = False,
) -> None:
    """Show a run as a tree, or one call, event or task in full."""
    from a2atap.ui.terminal import detail, documents, overview, style
    from a2atap.viewmodel.overview.runs import describe_run
    from a2atap.viewmodel.overview.tree import TREE_SOURCES
    from a2atap.viewmodel.related import find

    if raw and (handle is None or as_json):
        raise BadInput("--raw shows the HTTP messages behind one ID, as text.\nGive it an ID, and leave out --json.")
    out = style.console()
    # Ids such as c12 are unique in a recording, so every run is searched for them.
    with open_recording(db, run or (None if handle is None else "all"), cassette) as recording:
        if handle is None and as_json:
            described = [
                describe_run(recording, each) | {"tokens": recording.token_totals(each)._asdict()}
                for each in recording.runs
            ]
            tree = {source.name: [*map(dict, recording.rows(source))] for source in TREE_SOURCES}
            print(documents.json_text({"runs": described, **tree}, indent=2))
        elif handle is None:
            for each in recording.runs:
                overview.print_run(out, recording, each)
        elif as_json:
            print(documents.json_text(dict(find(recording, handle)[-1]), indent=2))
        else:
            for row in find(recording, handle):
                detail.print_detail(out, recording, row, raw=raw)
