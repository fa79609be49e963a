"""`a2atap verify`."""

import re
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import client_options, tap_options
from a2atap.cli.options import DEFAULT_DB, AsJson, Db, Reports
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput, Exit

if TYPE_CHECKING:
    from a2atap.client.a2a_client import A2AClient
    from a2atap.verify.plan import Plan
    from a2atap.verify.runner import PlayedRun


def verify(
    cassette: Annotated[Path, typer.Argument(metavar="CASSETTE", help="The cassette whose conversations are sent.")],
    peers: Annotated[
        list[str] | None,
        typer.Option(
            "--peer",
            metavar="NAME[=URL]",
            help="Verify this peer. NAME is its name in the cassette or on its card. "
            "Without a URL, its recorded address is used. Repeatable.",
        ),
    ] = None,
    trials: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="Send each conversation N times.")] = 1,
    pass_rate: Annotated[
        str, typer.Option(metavar="N|N%", help="The share of each conversation's trials that must pass, as 0.8 or 80%.")
    ] = "1",
    assertion_files: Annotated[
        list[Path] | None,
        typer.Option("--assert", metavar="FILE", help="Check the assertions in this file on each trial. Repeatable."),
    ] = None,
    header: Annotated[
        list[str] | None,
        typer.Option(
            "--header",
            "-H",
            metavar="'[PEER=]NAME: VALUE'",
            help="Send this HTTP header. With several peers, a credential must start with PEER= to say who gets it, "
            "or with *= to go to all of them. Repeatable.",
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be sent, and call no peer.")] = False,
    allow_unverified: Annotated[
        bool,
        typer.Option("--allow-unverified", help="Skip a conversation that can't be sent, and don't exit 2 for it."),
    ] = False,
    allow_host: client_options.AllowHost = None,
    timeout: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=0.1, max=86400, help="Give up on a turn and its polls after this long."),
    ] = 300,
    redact: tap_options.Redact = None,
    secret_env: tap_options.SecretEnv = None,
    upstream_ca: tap_options.UpstreamCa = None,
    client_cert: tap_options.ClientCert = None,
    insecure: tap_options.Insecure = False,
    db: Db = DEFAULT_DB,
    reports: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Check that live agents still behave as a cassette says.

    Sends the recorded conversations to the peers that you name, which will act on them. Compares the outcomes, the
    order of the questions, the kinds of part, the shape of data, and the cards. Exits 1 if one of those differs.
    """
    from a2atap.cassette.reader import read_cassette
    from a2atap.export import reports as writer
    from a2atap.model.checks import Check, Status, exit_code
    from a2atap.query.eval.assertions import read_assertions
    from a2atap.store.read.recording import Recording
    from a2atap.ui.terminal import style
    from a2atap.ui.terminal.checks import print_check, print_tally
    from a2atap.verify.plan import Options, Plan
    from a2atap.verify.verdicts import Judge

    writer.check_suffixes(reports or ())
    if dry_run and reports:
        raise BadInput("--dry-run verifies nothing, so it writes no report.\nLeave out -o.")
    options = Options(
        peers=peers or (),
        headers=header or (),
        allowed=client_options.allowed_hosts(allow_host),
        trials=trials,
        pass_rate=_parse_rate(pass_rate),
        assertions=[each for file in assertion_files or () for each in read_assertions(file)],
        allow_unverified=allow_unverified,
        redact=redact or (),
        secret_env=secret_env or (),
    )
    with StageProgress("Reading the cassette"):
        plan = Plan(read_cassette(cassette), options)
    errors = style.console(stderr=True)
    for line in plan.announcement():
        errors.print(style.plain(line, style.WARNING), soft_wrap=True)
    checks, is_unreachable = list(plan.left_out()), False
    if dry_run:
        checks[:0] = [Check(each.name, Status.SKIPPED, "not sent in a dry run") for each in plan.to_send]
    elif plan.to_send:
        run = client_options.run_with_client(
            lambda client: _play(plan, client, db), timeout, upstream_ca, client_cert, insecure
        )
        with StageProgress("Comparing"), Recording.open(db, run.number) as recording:
            checks[:0], is_unreachable = Judge(plan, run, recording).checks(), bool(run.unreachable)
        errors.print(style.plain(f"The calls are run {run.number} in {db}.", style.FAINT), soft_wrap=True)
    report = writer.Report("verify", str(cassette), checks)
    with style.ignoring_broken_pipe():
        if as_json:
            print(writer.as_json(report))
        else:
            for check in checks:
                print_check(style.console(), check, with_outcome=True)
            print_tally(style.console(), checks)
    writer.write_reports(report, reports or ())
    raise typer.Exit(Exit.UNAVAILABLE if is_unreachable else exit_code(checks))


async def _play(plan: "Plan", client: "A2AClient", db: Path) -> "PlayedRun":
    from a2atap.verify.runner import play

    total = len(plan.to_send) * plan.options.trials
    with StageProgress("Fetching the cards") as progress:
        return await play(plan, client, db, lambda done, name: progress.update(name, done, total))


def _parse_rate(word: str) -> Fraction:
    match = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(%?)", word.strip())
    if match is None or (rate := Fraction(match[1]) / (100 if match[2] else 1)) > 1:
        raise BadInput(f"--pass-rate {word} is neither a number from 0 to 1 nor a percentage, such as 0.8 or 80%.")
    return rate
