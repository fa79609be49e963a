"""`a2atap probe`."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import client_options, tap_options
from a2atap.cli.baseline_options import BaselineFlags, FailOn, Threshold
from a2atap.cli.option_groups import with_option_groups
from a2atap.cli.options import AsJson, Reports
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.errors import BadInput

if TYPE_CHECKING:
    from a2atap.client.a2a_client import A2AClient
    from a2atap.model.checks import Check

_NAME_WIDTH = 48


@with_option_groups
def probe(
    baselines: BaselineFlags,
    url: client_options.Url,
    quick: Annotated[
        bool, typer.Option("--quick", help="Run only the basic checks, which make at most four requests.")
    ] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="CHECK", help="Run only the check of this name, such as 'list tasks'. Repeatable."),
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="CHECK", help="Leave out the check of this name. Repeatable.")
    ] = None,
    protocol: Annotated[
        client_options.Protocol | None, typer.Option(help="Test only the interfaces of this version of A2A.")
    ] = None,
    fail_on: FailOn = Threshold.ERROR,
    retries: client_options.Retries = 0,
    header: client_options.Header = None,
    text: Annotated[
        str | None, typer.Option("--text", metavar="TEXT", help="The text of the test message to send.")
    ] = None,
    slow_text: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help="A message that starts a long-running task, used to test subscribe and cancel."
        ),
    ] = None,
    push_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Ask the agent to send push notifications to this URL.")
    ] = None,
    push_listen: Annotated[
        str | None,
        typer.Option(
            metavar="[HOST:]PORT", help="Receive push notifications on this port, which --push-url must lead to."
        ),
    ] = None,
    allow_host: client_options.AllowHost = None,
    timeout: client_options.Timeout = 30,
    upstream_ca: tap_options.UpstreamCa = None,
    client_cert: tap_options.ClientCert = None,
    insecure: tap_options.Insecure = False,
    db: client_options.OptionalDb = None,
    reports: Reports = None,
    as_json: AsJson = False,
) -> None:
    """Test a live agent for conformance to the A2A protocol.

    Sends the agent a series of requests and lints its replies. Exits 1 if a check fails.
    """
    from a2atap.client.discovery import AgentAddress
    from a2atap.client.recorded_client import RecordedClient
    from a2atap.export import reports as writer
    from a2atap.model.checks import exit_code
    from a2atap.model.findings import Severity
    from a2atap.probe.context import FIXED_TEXT, Settings
    from a2atap.probe.plan import ProbePlan, choose_checks
    from a2atap.probe.runner import ProbeRunner, Progress
    from a2atap.server.config import parse_push
    from a2atap.ui.terminal import style
    from a2atap.ui.terminal.checks import print_check, print_tally
    from a2atap.ui.terminal.findings import print_notices
    from a2atap.util.urls import Origin

    writer.check_suffixes(reports or ())
    if quick and (push_url or push_listen or slow_text):
        raise BadInput("--push-url, --push-listen and --slow-text are for the full sweep, not for --quick.")
    if push_url and Origin.of(push_url) is None:
        raise BadInput("--push-url takes an http or https URL.")
    names, accepted = choose_checks(only or (), skip or (), quick=quick), baselines.read("probe")
    plan = ProbePlan(names, bool(only), protocol, retries, Severity(fail_on), accepted)
    address = AgentAddress.parse(url, client_options.given_headers(header))
    allowed = client_options.allowed_hosts(allow_host)
    settings = Settings(text or FIXED_TEXT, slow_text or text or FIXED_TEXT, push_url, hears_push_url=bool(push_listen))
    push_address, out = parse_push((), push_listen, None).address, style.console()
    progress = StageProgress("Probing")

    def show_check(check: "Check") -> None:
        if not as_json:
            with progress.paused():
                print_check(out, check, _NAME_WIDTH)

    def show_progress(now: Progress) -> None:
        progress.update(now.running, now.done, now.total or 0)

    async def run_checks(client: "A2AClient") -> writer.Report:
        with progress, closing(RecordedClient("probe", address, client, db)) as recorded:
            runner = ProbeRunner(recorded, settings, allowed, show_check, plan, show_progress)
            name = recorded.mask(address.url)
            checks = await (runner.quick() if quick else runner.full(push_address))
            progress.stop()
            is_whole = runner.was_thorough and not (quick or only or skip or protocol)
            upkeep = accepted.upkeep(lambda entry: is_whole)
            print_notices(style.console(stderr=True), upkeep)
            return writer.Report("probe", name, checks + upkeep)

    report = client_options.run_with_client(run_checks, timeout, upstream_ca, client_cert, insecure)
    with style.ignoring_broken_pipe():
        if as_json:
            print(writer.as_json(report))
        else:
            print_tally(out, report.checks)
    writer.write_reports(report, reports or ())
    baselines.write(accepted, "probe")
    raise typer.Exit(exit_code(report.checks))
