"""`a2atap query`."""

import sys
from typing import Annotated

import typer

from a2atap.cli.options import DEFAULT_DB, AsJson, CassetteOption, Db, RunOption, open_recording, warn_if_incomplete
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput
from a2atap.util.text import escape_controls


def query(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="'SOURCE [where CONDITION]'", help="""The rows to list, such as 'tasks where state == "failed"'."""
        ),
    ],
    db: Db = DEFAULT_DB,
    run: RunOption = None,
    cassette: CassetteOption = None,
    as_json: AsJson = False,
) -> None:
    """List the calls, tasks or other rows that meet a condition.

    SOURCE is calls, events, delegations, tasks, transitions, cards, findings, model_calls, tool_calls or http_calls.
    """
    from a2atap.query.eval.env_masker import EnvMasker
    from a2atap.query.select import Query
    from a2atap.ui.terminal import documents, style, tables

    mask = EnvMasker(words)
    with StageProgress("Searching") as progress, open_recording(db, run, cassette) as recording:
        selection = Query(recording, " ".join(words))
        rows = (row.masked(mask) for row in selection)
        if as_json:
            documents.print_json_array(progress.until_first_of(map(dict, rows)))
        elif not tables.print_rows(style.console(), selection.source, progress.until_end_of(rows)):
            print(f"No {selection.source.name} found.", file=sys.stderr)
        warn_if_incomplete(recording)
    if selection.not_captured:
        print(f"a2atap: {selection.not_captured}", file=sys.stderr)
    if selection.doubt and selection.doubt.is_mistake:
        raise BadInput(mask(selection.doubt.reason))
    if selection.doubt:
        print(f"a2atap: {escape_controls(mask(selection.doubt.reason))}", file=sys.stderr)
