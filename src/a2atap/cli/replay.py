"""`a2atap replay`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import live
from a2atap.cli.options import DEFAULT_DB, Db, Ignore
from a2atap.model.errors import BadInput, Exit

if TYPE_CHECKING:
    from a2atap.model.cassettes import Cassette


class OnMiss(StrEnum):
    FAIL = "fail"
    FORWARD = "forward"
    RECORD = "record"


def replay(
    path: Annotated[Path, typer.Argument(metavar="CASSETTE", help="From `record --cassette` or `export`.")],
    command: live.Command = None,
    speed: Annotated[
        float, typer.Option(metavar="X", help="1 keeps the recorded gaps, 10 is ten times faster, 0 has no waits.")
    ] = 0,
    ignore: Ignore = None,
    on_miss: Annotated[
        OnMiss, typer.Option(help="Fail; or call the real peer; or call it and add the call to the cassette.")
    ] = OnMiss.FAIL,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail on a call that is made more often than recorded, or never.")
    ] = False,
    listen: live.Listen = None,
    ready_file: live.ReadyFile = None,
    db: Db = DEFAULT_DB,
    redact: live.Redact = None,
    secret_env: live.SecretEnv = None,
    upstream_ca: live.UpstreamCa = None,
    client_cert: live.ClientCert = None,
    insecure: live.Insecure = False,
    quiet: live.Quiet = False,
    controlled: live.Controlled = False,
) -> None:
    """Stand in for the peers of a cassette, offline. Exits 1 if a call matches nothing."""
    from a2atap.cassette.reader import read_cassette
    from a2atap.proxy.config import TapConfig, UpstreamTls, assign_addresses
    from a2atap.replay.replayer import Replayer, replay_setup

    if not 0 <= speed < float("inf"):
        raise BadInput(f"--speed {speed} is not a number from 0 upward.")
    cassette = read_cassette(path)
    setup = replay_setup(cassette, redact or (), secret_env or ())
    replayer = Replayer(cassette, setup, speed=speed, ignore=ignore or (), strict=strict)
    addresses = assign_addresses(setup.peers, listen or (), any_port=bool(command))
    tls = UpstreamTls(upstream_ca, client_cert, insecure)
    config = TapConfig(addresses, tls, False, ready_file, tuple(command or ()), controlled)

    from a2atap.proxy.director import Plan
    from a2atap.proxy.session import Session
    from a2atap.views.live import LiveLog

    log, plan = LiveLog(db, quiet=quiet, replaying=path), Plan(replayer, forwards_misses=on_miss is not OnMiss.FAIL)
    if not cassette.is_whole:
        log.warn(f"{path} is from a run that lost calls.")
    session = Session(config, db, setup, log, plan)
    with session.undisturbed():
        outcome = session.run()
        log.summary(outcome.run, outcome.lost)
        if on_miss is OnMiss.RECORD and plan.forwarded and not outcome.lost:
            log.say(_extend(cassette, path, db, outcome.run))
    for complaint in (complaints := plan.complaints()):
        log.warn(complaint)
    code = Exit.UNAVAILABLE if outcome.lost else Exit.CHECK_FAILED if complaints else Exit.OK
    raise typer.Exit(outcome.command_code or code)


def _extend(cassette: "Cassette", path: Path, db: Path, run: int) -> str:
    from a2atap.cassette.writer import write_cassette
    from a2atap.model.text import count
    from a2atap.store.cassettes import as_cassette
    from a2atap.store.recording import Recording

    with Recording.open(db, run) as recording:
        longer = cassette.extended_by(as_cassette(recording))
    if added := len(longer.exchanges) - len(cassette.exchanges):
        write_cassette(longer, path)
    return f"Added {count(added, 'call')} to {path}."
