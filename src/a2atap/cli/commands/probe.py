"""`a2atap probe`."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import client_options, tap_options
from a2atap.cli.options import AsJson, Reports
from a2atap.util.errors import BadInput

if TYPE_CHECKING:
    from a2atap.client.a2a_client import A2AClient
    from a2atap.model.checks import Check

NAME_WIDTH = 48


def probe(
    url: client_options.Url,
    quick: Annotated[bool, typer.Option("--quick", help="At most four requests.")] = False,
    header: client_options.Header = None,
    text: Annotated[str | None, typer.Option("--text", metavar="TEXT", help="The message to send.")] = None,
    slow_text: Annotated[
        str | None, typer.Option(metavar="TEXT", help="One that takes a while, to subscribe to and cancel.")
    ] = None,
    push_url: Annotated[str | None, typer.Option(metavar="URL", help="Where the agent may push to.")] = None,
    push_listen: Annotated[
        str | None, typer.Option(metavar="[HOST:]PORT", help="The port that --push-url leads to.")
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
    """Call an agent, and let the lint rules judge its answers. Exits 1 if a check fails."""
    from a2atap.client.a2a_client import parse_headers
    from a2atap.client.discovery import AgentAddress
    from a2atap.client.recorded_client import RecordedClient
    from a2atap.export import reports as writer
    from a2atap.model.checks import exit_code
    from a2atap.probe.context import FIXED_TEXT, Settings
    from a2atap.probe.runner import ProbeRunner
    from a2atap.server.config import parse_push
    from a2atap.ui.terminal import style
    from a2atap.ui.terminal.checks import print_check, print_tally
    from a2atap.util.urls import Origin

    writer.check_suffixes(reports or ())
    if quick and (push_url or push_listen or slow_text):
        raise BadInput("--push-url, --push-listen and --slow-text are for the full sweep, not for --quick.")
    if push_url and Origin.of(push_url) is None:
        raise BadInput("--push-url takes an http or https URL.")
    address, allowed = AgentAddress.parse(url, parse_headers(header or ())), client_options.allowed_hosts(allow_host)
    settings = Settings(text or FIXED_TEXT, slow_text or text or FIXED_TEXT, push_url, hears_push_url=bool(push_listen))
    push_address, out = parse_push((), push_listen, None).address, style.console()

    def tell(check: "Check") -> None:
        if not as_json:
            print_check(out, check, NAME_WIDTH)

    async def sweep(caller: "A2AClient") -> writer.Report:
        with closing(RecordedClient("probe", address, caller, db)) as visit:
            made = ProbeRunner(visit, settings, allowed, tell)
            return writer.Report(
                "probe", visit.mask(address.url), await (made.quick() if quick else made.full(push_address))
            )

    report = client_options.with_caller(sweep, timeout, upstream_ca, client_cert, insecure)
    with style.whoever_reads():
        if as_json:
            print(writer.as_json(report))
        else:
            print_tally(out, report.checks)
    writer.write_reports(report, reports or ())
    raise typer.Exit(exit_code(report.checks))
