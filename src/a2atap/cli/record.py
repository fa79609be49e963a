"""`a2atap record`."""

from pathlib import Path
from typing import Annotated

import typer

from a2atap.cli import live
from a2atap.cli.options import DEFAULT_DB, Db
from a2atap.cli.tui import run_under_tui
from a2atap.model.errors import BadInput, Exit, TapError


def record(
    command: live.Command = None,
    forward: Annotated[
        list[str] | None, typer.Option(metavar="[NAME=]URL", help="A peer to stand in front of. Repeatable.")
    ] = None,
    cassette: Annotated[
        Path | None, typer.Option(metavar="FILE", help="At the end, also write the run as a cassette, for `replay`.")
    ] = None,
    rewrite: live.Rewrite = None,
    rules: live.Rules = None,
    seed: live.Seed = None,
    tui: live.Tui = False,
    otlp: live.Otlp = None,
    otlp_text: live.OtlpText = False,
    listen: live.Listen = None,
    ready_file: live.ReadyFile = None,
    db: Db = DEFAULT_DB,
    redact: live.Redact = None,
    secret_env: live.SecretEnv = None,
    keep_card: Annotated[
        bool, typer.Option("--keep-card", help="Leave the URLs in agent cards alone, so that signatures hold.")
    ] = False,
    upstream_ca: live.UpstreamCa = None,
    client_cert: live.ClientCert = None,
    insecure: live.Insecure = False,
    quiet: live.Quiet = False,
    controlled: live.Controlled = False,
) -> None:
    """Stand between your agent and its peers, and record what they say."""
    if tui:
        run_under_tui(db)
    from a2atap.model.files import check_target
    from a2atap.model.runs import Setup
    from a2atap.proxy.config import TapConfig, UpstreamTls, assign_addresses, parse_peers

    if not forward:
        raise BadInput("name a peer to record, as in --forward flights=http://localhost:9000.")
    peers = parse_peers(forward)
    addresses = assign_addresses(peers, listen or (), any_port=bool(command))
    tls = UpstreamTls(upstream_ca, client_cert, insecure)
    config = TapConfig(addresses, tls, keep_card, ready_file, tuple(command or ()), controlled)
    setup = Setup("record", tuple(peers), tuple(redact or ()), tuple(secret_env or ()))
    if cassette:
        check_target(cassette, unless=db)

    from a2atap.proxy.plan import Plan
    from a2atap.proxy.session import Session
    from a2atap.views.live import LiveLog

    log = LiveLog(db, quiet=quiet)
    plan = Plan(
        rewriter=live.rewriter(setup, log.warn, rewrite, rules, seed) if rewrite or rules or controlled else None
    )
    session = Session(config, db, setup, log, plan)
    with session.undisturbed(), live.sending_spans(session, db, otlp, log.warn, with_text=otlp_text):
        outcome = session.run()
        log.summary(outcome.run, outcome.lost)
        log.explain_silence(outcome.other_requests, keep_card=keep_card)
        for remark in plan.remarks() + live.idle_remarks(plan.rewriter):
            log.warn(remark)
        code = Exit.UNAVAILABLE if outcome.lost else Exit.OK
        try:
            if cassette:
                log.say(_save(db, outcome.run, cassette, is_worth_it=log.has_calls and not outcome.lost))
        except TapError as error:
            log.warn(f"{error}\nThe run is safe: write it with `a2atap export --format cassette --run {outcome.run}`.")
            code = error.code
    raise typer.Exit(outcome.command_code or code)


def _save(db: Path, run: int, path: Path, *, is_worth_it: bool) -> str:
    from a2atap.cassette.writer import write_cassette
    from a2atap.store.cassettes import as_cassette
    from a2atap.store.recording import Recording

    if path.exists() and not is_worth_it:
        return f"{path} was left as it is, since this run is empty or incomplete."
    with Recording.open(db, run) as recording:
        write_cassette(as_cassette(recording), path)
    return f"Wrote the cassette {path}."
