"""`a2atap query`."""

import sys
from typing import Annotated

import typer

from a2atap.cli.options import DEFAULT_DB, AsJson, CassetteOption, Db, RunOption, open_recording, warn_of_flaws
from a2atap.util.errors import BadInput
from a2atap.util.text import escape_controls


def query(
    words: Annotated[
        list[str],
        typer.Argument(metavar="'SOURCE [where CONDITION]'", help="""Such as 'tasks where state == "failed"'."""),
    ],
    db: Db = DEFAULT_DB,
    run: RunOption = None,
    cassette: CassetteOption = None,
    as_json: AsJson = False,
) -> None:
    """List calls, events, delegations, tasks, transitions, cards or findings."""
    from a2atap.query.eval.env_masker import EnvMasker
    from a2atap.query.select import Query
    from a2atap.ui.terminal import documents, style, tables

    mask = EnvMasker(words)
    with open_recording(db, run, cassette) as recording:
        found = Query(recording, " ".join(words))
        rows = (row.masked(mask) for row in found)
        if as_json:
            documents.print_json_array(map(dict, rows))
        elif not tables.print_rows(style.console(), found.source, rows):
            print(f"No {found.source.name}.", file=sys.stderr)
        warn_of_flaws(recording)
    if found.doubt and found.doubt.is_mistake:
        raise BadInput(mask(found.doubt.reason))
    if found.doubt:
        print(f"a2atap: {escape_controls(mask(found.doubt.reason))}", file=sys.stderr)
