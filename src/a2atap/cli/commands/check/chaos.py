"""`a2atap chaos`."""

import signal
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli import tap_options
from a2atap.cli.isolate_option import Isolate
from a2atap.cli.options import AsJson, Ignore, Reports
from a2atap.cli.settings import has_settings_file, is_from_settings
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput, Exit

_VERDICTS = ("recovered", "reported", "ignored", "crashed", "hung", "inconclusive", "leaked", "lied", "echoed")
_NEED_SUCCESS = ("lied", "echoed")


class OnPromptMiss(StrEnum):
    FAIL = "fail"
    RECORD = "record"


def chaos(
    ctx: typer.Context,
    cassette: Annotated[
        Path,
        typer.Argument(
            metavar="CASSETTE", help="The cassette to replay. The command must pass against it with no faults."
        ),
    ],
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND", help="The command that runs your agent or its tests.")
    ],
    fault: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ACTION",
            help="Inject this fault; `a2atap faults` lists them. Repeatable. [default: about 25 faults]",
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            min=0.1,
            help="Count a run as hung after this long. [default: 10 s more than 3 times the fault-free run]",
        ),
    ] = None,
    success: Annotated[
        str | None,
        typer.Option(
            metavar="REGEX",
            help="The command claims success by printing a line that matches REGEX on stdout. "
            "This enables the verdicts `lied` and `echoed`.",
        ),
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VERDICT,...",
            help="Exit 1 if any run gets one of these verdicts. [default: crashed,hung,leaked,lied]",
        ),
    ] = None,
    assertions: Annotated[
        list[Path] | None,
        typer.Option("--assert", metavar="FILE", help="Check the assertions in this file after every run. Repeatable."),
    ] = None,
    jobs: Annotated[int, typer.Option(metavar="N", min=1, help="Do this many runs in parallel.")] = 1,
    ignore: Ignore = None,
    mask: tap_options.Mask = None,
    live: tap_options.Live = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Refuse the kinds of call that the cassette didn't capture.")
    ] = False,
    isolate: Isolate = False,
    names: tap_options.MovedPeers = None,
    on_miss: Annotated[
        OnPromptMiss,
        typer.Option(
            help="Choose what happens to a prompt that a fault changed: `fail` makes the run inconclusive, "
            "and `record` asks the real model and adds its answer to the cassette."
        ),
    ] = OnPromptMiss.FAIL,
    redact: tap_options.Redact = None,
    secret_env: tap_options.SecretEnv = None,
    reports: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Test how your agent copes when its peers misbehave.

    Replays the cassette and runs the command once for each pair of a delegation and a fault. Each run gets a
    verdict, such as recovered, crashed or lied.
    """
    from rich.text import Text

    from a2atap.cassette.moving import has_peer
    from a2atap.cassette.reader import read_cassette
    from a2atap.chaos import report
    from a2atap.chaos.claims import SuccessPattern
    from a2atap.chaos.runner import ChaosResult, ChaosRunner
    from a2atap.export import reports as writer
    from a2atap.model.traffic import CallKind
    from a2atap.query.eval.assertions import read_assertions
    from a2atap.server.config import parse_peers
    from a2atap.ui.terminal import documents, style
    from a2atap.util.process.process_tree import ending_orphans
    from a2atap.util.text import did_you_mean

    failing = ",".join(fail_on or ["crashed,hung,leaked,lied"]).replace(",", " ").split()
    if unknown := next((word for word in failing if word not in (*_VERDICTS, "none")), None):
        raise BadInput(f"--fail-on {unknown} is not a verdict. {did_you_mean(unknown, _VERDICTS)}")
    if fail_on and success is None and (verdict := next((word for word in failing if word in _NEED_SUCCESS), None)):
        raise BadInput(f"--fail-on {verdict} needs --success REGEX, since no run gets that verdict without it.")
    records = on_miss is OnPromptMiss.RECORD
    if records and offline:
        raise BadInput("--on-miss record calls the real model, and --offline forbids that.")
    writer.check_suffixes(reports or ())
    flags = [f"--ignore={path}" for path in ignore or ()]
    # With --on-miss record, the model is live only for what the cassette lacks, or there would be no miss to keep.
    flags += [f"--live={kind}" for kind in tap_options.call_kinds(live) if not (records and kind is CallKind.MODEL)]
    flags += ["--offline"] if offline else []
    flags += ["--isolate"] if isolate else []
    if names and is_from_settings(ctx, "names"):  # a project names all its peers, and a cassette may have only some
        with StageProgress("Reading the cassette"):
            recorded = read_cassette(cassette)
        names = [each for each in names if has_peer(recorded, parse_peers([each], "--name")[0].name)]
    flags += [f"--name={each}" for each in names or ()]
    flags += ["--no-config"] if has_settings_file() else []  # the settings of `replay` are not meant for these replays
    sources = [each for file in assertions or () for each in read_assertions(file)]
    stderr, progress = style.console(stderr=True), StageProgress("Reading the cassette")

    def print_verdict(result: ChaosResult, done: int, total: int) -> None:
        case = style.plain(f"{result.cell.target.id} {result.cell.fault}  ")
        with progress.paused():
            stderr.print(Text.assemble((f"[{done}/{total}] ", style.FAINT), case, report.verdict_text(result)))

    def print_status(line: str) -> None:
        progress.update("Running the command")
        with progress.paused():
            stderr.print(style.plain(line), soft_wrap=True)

    for name in ("SIGTERM", "SIGHUP"):  # treat these like Ctrl-C, so that running commands are stopped too
        if hasattr(signal, name) and signal.getsignal(number := getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    runner = ChaosRunner(
        cassette,
        command,
        fault or (),
        flags,
        sources,
        timeout,
        jobs,
        redact or (),
        secret_env or (),
        masks=mask or (),
        success=None if success is None else SuccessPattern(success),
        records_reactions=records,
    )
    with progress, ending_orphans():
        results = runner.run(print_status, print_verdict)
    if as_json:
        report.print_bad_cells(stderr, results, failing)
        documents.print_json_array(report.as_json(result, failing) for result in results)
    else:
        report.print_matrix(style.console(), results, failing)
    checks = [report.as_check(result, failing) for result in results]
    writer.write_reports(writer.Report("chaos", str(cassette), checks), reports or ())
    raise typer.Exit(Exit.OK if all(check.passed for check in checks) else Exit.CHECK_FAILED)
