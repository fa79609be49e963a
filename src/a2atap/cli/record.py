"""`a2atap record`."""

from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli.options import DEFAULT_DB, Db
from a2atap.model.errors import BadInput, Exit


def record(
    command: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- COMMAND...]",
            help="Run this once the tap is ready, with $A2ATAP_URL_<NAME> set for each peer, and end with it.",
        ),
    ] = None,
    forward: Annotated[
        list[str] | None, typer.Option(metavar="[NAME=]URL", help="A peer to stand in front of. Repeatable.")
    ] = None,
    listen: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=][HOST:]PORT",
            help="The first port, or one peer's. 0 picks free ones. [default: 8700, or 0 with a command]",
        ),
    ] = None,
    ready_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the tap's URLs here, as JSON, once it listens.")
    ] = None,
    db: Db = DEFAULT_DB,
    redact: Annotated[
        list[str] | None,
        typer.Option(metavar="RULE", help="Also keep this header, $.json.path or regex off the disk. Repeatable."),
    ] = None,
    secret_env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also keep this variable's value off the disk. Repeatable."),
    ] = None,
    keep_card: Annotated[
        bool, typer.Option("--keep-card", help="Leave the URLs in agent cards alone, so that signatures hold.")
    ] = False,
    upstream_ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also trust this authority (PEM) for peers' certificates.")
    ] = None,
    client_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Show peers this certificate, with its key (PEM), for mTLS.")
    ] = None,
    insecure: Annotated[bool, typer.Option("--insecure", help="Don't verify peers' certificates.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print no line for each delegation.")] = False,
) -> None:
    """Stand between your agent and its peers, and record what they say."""
    from a2atap.model.runs import Setup
    from a2atap.proxy.config import TapConfig, UpstreamTls, assign_addresses, parse_peers

    if not forward:
        raise BadInput("name a peer to record, as in --forward flights=http://localhost:9000.")
    peers = parse_peers(forward)
    addresses = assign_addresses(peers, listen or (), any_port=bool(command))
    tls = UpstreamTls(upstream_ca, client_cert, insecure)
    config = TapConfig(addresses, tls, keep_card, ready_file, tuple(command or ()))
    setup = Setup("record", tuple(peers), tuple(redact or ()), tuple(secret_env or ()))

    from a2atap.proxy.session import Session
    from a2atap.views.live import LiveLog

    log = LiveLog(db, quiet=quiet)
    if insecure:
        log.warn("--insecure: peers' certificates are not checked.")
    outcome = Session(config, db, setup, log).run()
    log.summary(outcome.run, outcome.other_requests, outcome.lost, keep_card=keep_card)
    raise typer.Exit(outcome.command_code or (Exit.UNAVAILABLE if outcome.lost else Exit.OK))
