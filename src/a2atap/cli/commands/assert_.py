"""`a2atap assert`."""

from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli.options import DEFAULT_DB, AsJson, CassetteOption, Db, Reports, RunOption, open_recording

_DECLARE = "If it rightly had no traffic, declare it with --peer."


def assert_(
    assertions: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ASSERTION]...", help="""Such as 'every delegation has state == "completed"'."""),
    ] = None,
    files: Annotated[
        list[Path] | None,
        typer.Option("--file", metavar="FILE", help="One assertion a line, with # comments. Repeatable."),
    ] = None,
    allow_empty: Annotated[bool, typer.Option("--allow-empty", help="Let a run without A2A calls pass.")] = False,
    peers: Annotated[
        list[str] | None,
        typer.Option("--peer", metavar="NAME", help="Declare a peer that the run doesn't know. Repeatable."),
    ] = None,
    reports: Reports = None,
    db: Db = DEFAULT_DB,
    run: RunOption = None,
    cassette: CassetteOption = None,
    as_json: AsJson = False,
) -> None:
    """Check how your agents behaved. Exits 1 if an assertion fails."""
    from a2atap.export import reports as writer
    from a2atap.model.checks import exit_code
    from a2atap.query.eval.assertions import AssertionSource, evaluate, read_assertions
    from a2atap.ui.terminal import style
    from a2atap.ui.terminal.checks import print_checks

    writer.check_suffixes(reports or ())
    written = [
        *map(AssertionSource, assertions or ()),
        *(each for file in files or () for each in read_assertions(file)),
    ]
    with open_recording(db, run, cassette) as recording:
        checks = evaluate(recording, written, allow_empty=allow_empty, peers=peers or (), peer_cure=_DECLARE)
    report = writer.Report("assert", recording.name, checks)
    with style.whoever_reads():
        if as_json:
            print(writer.as_json(report))
        else:
            print_checks(style.console(), style.console(stderr=True), checks)
    writer.write_reports(report, reports or ())
    raise typer.Exit(exit_code(checks))
