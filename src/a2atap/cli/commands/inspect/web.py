"""`a2atap web`."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli import tap_options
from a2atap.cli.options import DEFAULT_DB, CassetteOption, Db, open_recording
from a2atap.ui.terminal.progress import StageProgress
from a2atap.util.process.startup import end_startup


def web(
    scenarios: Annotated[
        list[Path] | None,
        typer.Argument(metavar="SCENARIO", help="Scenario files to offer in the page, besides the bundled ones."),
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="[HOST:]PORT", help="Serve the page on this port. [default: a free one]")
    ] = None,
    no_open: tap_options.NoOpen = False,
    ready_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the page's link to this JSON file once it is listening.")
    ] = None,
    db: Db = DEFAULT_DB,
    run: Annotated[
        int | None, typer.Option(metavar="N", help="Show the run with this number first. [default: the latest]")
    ] = None,
    cassette: CassetteOption = None,
    browser_host: tap_options.BrowserHost = None,
    redact: tap_options.Redact = None,
    secret_env: tap_options.SecretEnv = None,
    upstream_ca: tap_options.UpstreamCa = None,
    client_cert: tap_options.ClientCert = None,
    insecure: tap_options.Insecure = False,
) -> None:
    """Browse a recording in a web page that updates live.

    The page can also chat with an agent, check a card, probe an agent and run scenarios. Its link has a token that
    is new at each start, and whoever has the link can do all of that.
    """
    from a2atap.scenario.stepping.sources import Trusted
    from a2atap.server.addresses import clear_ready_file, write_ready_file
    from a2atap.server.config import UpstreamTls, WebConfig, parse_browser_hosts, parse_web_address
    from a2atap.web.context import WebContext
    from a2atap.web.server import WebServer

    def announce(link: str) -> None:
        print(f"The page is at {link}\nPress Ctrl-C to stop.", file=sys.stderr)
        write_ready_file(ready_file, {"web": link})

    clear_ready_file(ready_file, db)
    for path in scenarios or ():
        Trusted(path).read()
    config = WebConfig(
        db,
        parse_web_address(listen, "--listen", lambda warning: print(f"a2atap: {warning}", file=sys.stderr)),
        tap_options.opens_browser(no_open),
        tuple(parse_browser_hosts(browser_host or ())),
        UpstreamTls(upstream_ca, client_cert, insecure),
        tuple(redact or ()),
        tuple(secret_env or ()),
        run=run,
        scenarios=tuple(scenarios or ()),
    )
    with tempfile.TemporaryDirectory() as scratch:
        if cassette or run is not None or db.exists():  # a file that can't be read is reported here, not in the page
            with StageProgress("Reading"):
                recording = open_recording(db, "all" if run is None else str(run), cassette)
            with recording:
                if cassette:
                    config = replace(config, db=Path(scratch, "cassette.db"), title=cassette.name)
                    recording.copy_to(config.db)
        end_startup()
        WebServer(WebContext(config), "--listen").run(announce)
