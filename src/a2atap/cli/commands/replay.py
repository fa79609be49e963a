"""`a2atap replay`."""

import gc
import json
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import tap_options
from a2atap.cli.commands.tui import run_under_tui
from a2atap.cli.options import DEFAULT_DB, Db, Ignore
from a2atap.model.fingerprints import BLANK_MARK
from a2atap.util.errors import BadInput, Exit

if TYPE_CHECKING:
    from a2atap.model.cassettes import Cassette
    from a2atap.replay.replayer import Replayer
    from a2atap.server.session import SessionResult
    from a2atap.ui.terminal.live import LiveLog

_RULE_NOT_STORED = "was recorded with a --redact rule that was not stored, since the rule contains a secret."


class OnMiss(StrEnum):
    FAIL = "fail"
    FORWARD = "forward"
    RECORD = "record"


class Mode(StrEnum):
    REVERSE = "reverse"
    FORWARD = "forward"
    PROXY = "proxy"

    @property
    def stored_name(self) -> str:
        """The mode's name in recordings and cassettes, which call a reverse proxy "forward"."""
        return "proxy" if self is Mode.PROXY else "forward"


def replay(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="CASSETTE", help="The cassette to replay, as written by `record --cassette` or `export`."
        ),
    ],
    command: tap_options.Command = None,
    speed: Annotated[
        float,
        typer.Option(
            metavar="X",
            help="Set the playback speed: 1 keeps the recorded timing, 10 is ten times faster, and 0 never waits.",
        ),
    ] = 0,
    ignore: Ignore = None,
    on_miss: Annotated[
        OnMiss,
        typer.Option(
            help="Choose what happens to a call that is not in the cassette: `fail` returns an error, "
            "`forward` calls the real peer, and `record` also adds that call to the cassette."
        ),
    ] = OnMiss.FAIL,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Fail if a recorded call is never made, or is made more often than recorded."),
    ] = False,
    offline: Annotated[
        bool,
        typer.Option(
            "--offline", help="Also refuse traffic that is not A2A, which a forward proxy otherwise passes on."
        ),
    ] = False,
    mode: Annotated[
        Mode | None,
        typer.Option(
            help="Run as a reverse proxy, with a listener for each peer (`reverse`, also spelled `forward`), "
            "or as a forward proxy (`proxy`). [default: as recorded]"
        ),
    ] = None,
    rewrite: tap_options.Rewrite = None,
    rules: tap_options.Rules = None,
    seed: tap_options.Seed = None,
    acs: tap_options.Acs = None,
    acs_enforce: tap_options.AcsEnforce = False,
    tui: tap_options.Tui = False,
    otlp: tap_options.Otlp = None,
    otlp_text: tap_options.OtlpText = False,
    listen: tap_options.Listen = None,
    browser_host: tap_options.BrowserHost = None,
    proxy_auth: tap_options.ProxyAuth = None,
    ignore_host: tap_options.IgnoreHost = None,
    ready_file: tap_options.ReadyFile = None,
    db: Db = DEFAULT_DB,
    redact: tap_options.Redact = None,
    secret_env: tap_options.SecretEnv = None,
    upstream_ca: tap_options.UpstreamCa = None,
    client_cert: tap_options.ClientCert = None,
    insecure: tap_options.Insecure = False,
    quiet: tap_options.Quiet = False,
    controlled: tap_options.Controlled = False,
    outcome_file: tap_options.OutcomeFile = None,
) -> None:
    """Answer your agent's calls from a cassette, without the real peers.

    Exits 1 if a call matches nothing in the cassette.
    """
    if tui:
        run_under_tui(db)
    from a2atap.cassette.reader import read_cassette
    from a2atap.replay.replayer import Replayer, replay_setup
    from a2atap.server.config import TapConfig, UpstreamTls

    if not 0 <= speed < float("inf"):
        raise BadInput(f"--speed {speed} must be a finite number, 0 or more.")
    if offline and on_miss is not OnMiss.FAIL:
        raise BadInput(f"--on-miss {on_miss} calls real peers, and --offline forbids that.")
    cassette = read_cassette(path)
    lacks_a_rule = BLANK_MARK in cassette.setup.redact and not (redact or secret_env)
    if lacks_a_rule and on_miss is OnMiss.RECORD:
        raise BadInput(
            f"{path} {_RULE_NOT_STORED}\nPass that rule again, or the secret would be added to the cassette."
        )
    setup = replay_setup(cassette, redact or (), secret_env or ())
    setup = replace(setup, mode=mode.stored_name) if mode else setup
    replayer = Replayer(cassette, setup, speed=speed, ignore=ignore or (), strict=strict)
    addresses, proxy = tap_options.listen_config(setup, listen, proxy_auth, ignore_host, any_port=bool(command))
    tls = UpstreamTls(upstream_ca, client_cert, insecure)
    hosts = tap_options.browser_hosts(setup, browser_host)
    config = TapConfig(addresses, tls, False, ready_file, tuple(command or ()), controlled, proxy, None, hosts)

    gc.disable()  # to import faster; Session turns it back on
    from a2atap.server.plan import Plan
    from a2atap.server.session import Session
    from a2atap.ui.terminal.live import LiveLog

    log = LiveLog(db, quiet=quiet, replaying=path, is_silent=bool(outcome_file))
    rewriter = (
        tap_options.build_rewriter(setup, log.warn, rewrite, rules, seed) if rewrite or rules or controlled else None
    )
    plan = Plan(
        replayer, rewriter, forwards_misses=on_miss is not OnMiss.FAIL, passes_others=bool(proxy) and not offline
    )
    if lacks_a_rule:
        log.warn(f"{path} {_RULE_NOT_STORED} Pass that rule again if your client still sends the secret.")
    if not cassette.is_whole:
        log.warn(f"{path} is from a run that lost calls.")
    plan.policy = tap_options.policy(acs, [peer.name for peer in setup.peers], log.warn, enforces=acs_enforce)
    plan.enforces = acs_enforce
    session = Session(config, db, setup, log, plan)
    with session.catch_signals(), tap_options.sending_spans(session, db, otlp, log.warn, with_text=otlp_text):
        result = session.run()
        log.summary(result.run, result.lost, is_hurried=result.was_signalled)
        if on_miss is OnMiss.RECORD and plan.forwarded and result.is_whole:
            _extend_cassette(cassette, replayer, db, result, log)
    idle, errors = tap_options.idle_rule_warnings(rewriter), plan.complaints()
    for warning in plan.remarks() + idle + errors:
        log.warn(warning)
    if outcome_file:
        summary = {"code": result.command_code, "changed_nothing": bool(idle), **plan.as_json()}
        outcome_file.write_text(json.dumps(summary), encoding="utf-8")
    if not result.is_whole:
        code = Exit.UNAVAILABLE
    elif errors:
        code = Exit.CHECK_FAILED
    else:
        code = Exit.OK
    raise typer.Exit(result.command_code or code)


def _extend_cassette(
    cassette: "Cassette", replayer: "Replayer", db: Path, result: "SessionResult", log: "LiveLog"
) -> None:
    """Add the calls that went to real peers to the cassette, for --on-miss record."""
    from a2atap.cassette.saving import save_cassette
    from a2atap.store.read.cassettes import as_cassette
    from a2atap.store.read.recording import Recording
    from a2atap.util.text import pluralize

    with Recording.open(db, result.run) as recording:
        this_run = as_cassette(recording)
    extended = cassette.extended_by(
        replace(this_run, exchanges=list(map(replayer.in_recorded_terms, this_run.exchanges)))
    )
    added = len(extended.exchanges) - len(cassette.exchanges)
    if added and (warning := save_cassette(extended, Path(cassette.name), failure=result.failure)):
        log.warn(warning)
    else:
        log.say(f"Added {pluralize(added, 'call')} to {cassette.name}.")
