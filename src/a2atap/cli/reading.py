"""The commands that look at a recording: `show`, `query` and `runs`."""

import sys
from typing import Annotated

import typer

from a2atap.cli.options import DEFAULT_DB, AsJson, CassetteOption, Db, RunOption, open_recording, warn_of_flaws
from a2atap.model.errors import BadInput
from a2atap.model.text import inert


def show(
    handle: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="A call (c12), event (e40) or delegation (d3), or a task's id."),
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Show the HTTP messages as they crossed the wire.")] = False,
    db: Db = DEFAULT_DB,
    run: RunOption = None,
    cassette: CassetteOption = None,
    as_json: AsJson = False,
) -> None:
    """Show a run as a tree, or one thing in it in full."""
    from a2atap.query.sources import DELEGATIONS
    from a2atap.views import detail, documents, overview, style

    if raw and (handle is None or as_json):
        raise BadInput("--raw shows the calls of one thing, as text.\nGive it an ID, and leave out --json.")
    out = style.console()
    # Our ids are unique in a recording, so they need no --run.
    with open_recording(db, run or (None if handle is None else "all"), cassette) as recording:
        if handle is None and as_json:
            described = [overview.describe_run(recording, each) for each in recording.runs]
            delegations = [dict(row) for row in recording.rows(DELEGATIONS)]
            print(documents.json_text({"runs": described, "delegations": delegations}, indent=2))
        elif handle is None:
            for each in recording.runs:
                overview.print_run(out, recording, each)
        elif as_json:
            print(documents.json_text(dict(detail.find(recording, handle)[-1]), indent=2))
        else:
            view = detail.Detail(lambda line: out.print(line, soft_wrap=True), recording)
            for row in detail.find(recording, handle):
                (view.show_raw if raw else view.show)(row)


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
    from a2atap.query.discretion import Discretion
    from a2atap.query.selecting import Query
    from a2atap.views import documents, style, tables

    mask = Discretion(words)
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
        print(f"a2atap: {inert(mask(found.doubt.reason))}", file=sys.stderr)


def runs(
    delete: Annotated[list[int] | None, typer.Option(metavar="N", help="Delete this run for good. Repeatable.")] = None,
    db: Db = DEFAULT_DB,
    cassette: CassetteOption = None,
    as_json: AsJson = False,
) -> None:
    """List the runs in a recording, or delete some."""
    from a2atap.store.runs import delete_runs
    from a2atap.views import documents, overview, style

    if delete and cassette:
        raise BadInput("--delete is for recordings. To be rid of a cassette, remove its file.")
    if delete:
        delete_runs(db, numbers := sorted(set(delete)))
        print(f"Deleted run {', '.join(map(str, numbers))} from {db}.", file=sys.stderr)
    with open_recording(db, "all", cassette) as recording:
        if as_json:
            documents.print_json_array(overview.describe_run(recording, each) for each in recording.runs)
        else:
            overview.print_runs(style.console(), recording)
