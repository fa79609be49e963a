"""`a2atap runs`."""

import sys
from typing import Annotated

import typer

from a2atap.cli.options import DEFAULT_DB, AsJson, CassetteOption, Db, open_recording
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput


def runs(
    delete: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Permanently delete the run with this number. Repeatable.")
    ] = None,
    db: Db = DEFAULT_DB,
    cassette: CassetteOption = None,
    as_json: AsJson = False,
) -> None:
    """List the runs in a recording, or delete some."""
    from a2atap.store.runs import delete_runs
    from a2atap.ui.terminal import documents, style, tables
    from a2atap.viewmodel.overview.lists import run_table
    from a2atap.viewmodel.overview.runs import describe_run

    if delete and cassette:
        raise BadInput("--delete is for recordings. To delete a cassette, remove its file.")
    if delete:
        with StageProgress("Deleting"):
            delete_runs(db, numbers := sorted(set(delete)))
        print(f"Deleted run {', '.join(map(str, numbers))} from {db}.", file=sys.stderr)
    with StageProgress("Reading") as progress, open_recording(db, "all", cassette) as recording:
        if as_json:
            described = [describe_run(recording, each) for each in recording.runs]
            progress.stop()
            documents.print_json_array(described)
        else:
            listed = run_table(recording)
            progress.stop()
            tables.print_table(style.console(), listed.headings, tables.styled_rows(listed))
