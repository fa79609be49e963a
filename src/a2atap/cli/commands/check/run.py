"""`a2atap run`."""

import sys
from contextlib import nullcontext, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli import client_options, tap_options
from a2atap.cli.options import DEFAULT_DB, AsJson, Db, Ignore, Reports
from a2atap.ui.terminal.progress import StageProgress

_WIDEST_NAME = 72


def run(
    path: Annotated[
        Path, typer.Argument(metavar="SCENARIO", help="The YAML file that describes the agents and the flow of steps.")
    ],
    acs: tap_options.Acs = None,
    acs_enforce: tap_options.AcsEnforce = False,
    probe_external: Annotated[
        bool, typer.Option("--probe-external", help="Also run the checks of `a2atap probe` on each external agent.")
    ] = False,
    timeout: client_options.Timeout = 30,
    start_timeout: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=0.1, help="Wait this long for an agent's command to start serving its card."
        ),
    ] = 30,
    mcp_delegates: client_options.McpDelegates = None,
    mcp_timeout: client_options.McpTimeout = 60,
    seed: tap_options.Seed = None,
    ignore: Ignore = None,
    db: Db = DEFAULT_DB,
    redact: tap_options.Redact = None,
    secret_env: tap_options.SecretEnv = None,
    upstream_ca: tap_options.UpstreamCa = None,
    client_cert: tap_options.ClientCert = None,
    insecure: tap_options.Insecure = False,
    reports: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Run a scenario: start its agents, then run and check its steps.

    The traffic between the agents is recorded. Exits 1 if a step fails.
    """
    from a2atap.client.delegates.config import read_delegates, with_timeout
    from a2atap.export import reports as writer
    from a2atap.model.checks import Check
    from a2atap.pipeline.options import PipelineOptions
    from a2atap.scenario.runner import ScenarioOptions, ScenarioRunner
    from a2atap.scenario.spec.reader import read_scenario
    from a2atap.scenario.step_runner import names_of
    from a2atap.server.config import UpstreamTls
    from a2atap.ui.terminal import style
    from a2atap.ui.terminal.checks import print_check, print_tally
    from a2atap.ui.terminal.live.log import LiveLog
    from a2atap.util.files import check_target

    writer.check_suffixes(reports or ())
    # With --json, what a user's hook or rewrite prints must stay off stdout.
    redirected = redirect_stdout(sys.stderr) if as_json else nullcontext()
    with redirected, StageProgress("Reading the scenario"):  # and its cassettes
        scenario = read_scenario(path)
    delegates = scenario.mcp_delegates | (read_delegates(mcp_delegates) if mcp_delegates else {})
    scenario = replace(scenario, mcp_delegates=with_timeout(delegates, mcp_timeout))
    report_files = [*scenario.reports, *((each, each.suffix.lower()) for each in reports or ())]
    for report_path, _ in report_files:
        check_target(report_path, unless=db)
    log, out, enforces = LiveLog(db, quiet=True), style.console(), acs_enforce or scenario.enforces
    agents = [agent.id for agent in scenario.agents]
    policy = tap_options.policy(acs or scenario.acs, agents, log.warn, enforces=enforces, knows_callers=True)
    tls = UpstreamTls(upstream_ca, client_cert, insecure)
    lists = tuple(redact or ()), tuple(secret_env or ()), tuple(ignore or ())
    options = ScenarioOptions(db, tls, *lists, seed, timeout, start_timeout, probe_external)
    width = min(max(len(name) for step in scenario.flow for name in names_of(step)), _WIDEST_NAME)
    progress = StageProgress("Running the scenario")

    def show_check(check: Check) -> None:
        if not as_json:
            with progress.paused():
                print_check(out, check, width, with_outcome=True)

    if not as_json:
        out.print(style.plain(scenario.name, "bold"))
    runner = ScenarioRunner(scenario, options, PipelineOptions(policy=policy, enforces=enforces), log, show_check)
    with redirected, progress:
        code = runner.run()
    report = writer.Report("run", str(path), runner.checks)
    with style.ignoring_broken_pipe():
        if as_json:
            print(writer.as_json(report))
        else:
            print_tally(out, runner.checks)
    for report_path, suffix in report_files:
        writer.write_report(report, report_path, suffix)
    raise typer.Exit(code)
