"""`a2atap assert`."""

from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli.options import DEFAULT_DB, AllowEmpty, AsJson, CassetteOption, Db, Reports, RunOption, open_recording
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput

_UNKNOWN_PEER_FIX = "If that peer was meant to get no calls, declare it with --peer."


def assert_(
    assertions: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ASSERTION",
            help="""The assertions to check, such as 'every delegation has state == "completed"'.""",
        ),
    ] = None,
    files: Annotated[
        list[Path] | None,
        typer.Option(
            "--file",
            metavar="FILE",
            help="Read assertions from this file, one per line. A # starts a comment. Repeatable.",
        ),
    ] = None,
    allow_empty: AllowEmpty = False,
    peers: Annotated[
        list[str] | None,
        typer.Option(
            "--peer", metavar="NAME", help="Let assertions name this peer even though it is not in the run. Repeatable."
        ),
    ] = None,
    reports: Reports = None,
    db: Db = DEFAULT_DB,
    run: RunOption = None,
    cassette: CassetteOption = None,
    as_json: AsJson = False,
) -> None:
    """Check assertions about how your agents behaved in a run.

    Exits 1 if an assertion fails.
    """
    from a2atap.export import reports as writer
    from a2atap.model.checks import exit_code
    from a2atap.query.eval.assertions import AssertionSource, evaluate, read_assertions
    from a2atap.ui.terminal import style
    from a2atap.ui.terminal.checks import print_checks

    if assertions and len(assertions) > 1 and all(len(each.split()) == 1 for each in assertions):
        raise BadInput(
            "each word was taken for an assertion of its own.\n"
            """Put single quotes around the whole assertion, as in 'every delegation has state == "completed"'."""
        )
    writer.check_suffixes(reports or ())
    sources = [
        *map(AssertionSource, assertions or ()),
        *(each for file in files or () for each in read_assertions(file)),
    ]
    with StageProgress("Checking"), open_recording(db, run, cassette) as recording:
        checks = evaluate(recording, sources, allow_empty=allow_empty, peers=peers or (), peer_cure=_UNKNOWN_PEER_FIX)
    report = writer.Report("assert", recording.name, checks)
    with style.ignoring_broken_pipe():
        if as_json:
            print(writer.as_json(report))
        else:
            print_checks(style.console(), style.console(stderr=True), checks)
    writer.write_reports(report, reports or ())
    raise typer.Exit(exit_code(checks))
