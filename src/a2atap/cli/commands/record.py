"""`a2atap record`."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import tap_options
from a2atap.cli.commands.tui import run_under_tui
from a2atap.cli.options import DEFAULT_DB, Db
from a2atap.util.errors import BadInput, Exit, TapError

if TYPE_CHECKING:
    from a2atap.server.session import SessionResult
    from a2atap.ui.terminal.live import LiveLog

BARE = "\0"
"""Stands for a --forward with no value. No shell can pass it."""


def with_bare_forwards(words: list[str]) -> list[str]:
    """Typer has no flag whose value is optional."""
    end = words.index("--") if "--" in words else len(words)
    return [
        f"--forward={BARE}" if n < end and word == "--forward" and (n + 1 == end or words[n + 1][:1] == "-") else word
        for n, word in enumerate(words)
    ]


def record(
    command: tap_options.Command = None,
    forward: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]URL",
            help="A peer to stand in front of. Repeatable. With no URL, a2atap is a proxy, and finds the peers.",
        ),
    ] = None,
    name: Annotated[
        list[str] | None, typer.Option(metavar="NAME=URL", help="As a proxy, name the peer at this URL. Repeatable.")
    ] = None,
    cassette: Annotated[
        Path | None, typer.Option(metavar="FILE", help="At the end, also write the run as a cassette, for `replay`.")
    ] = None,
    capture_push: Annotated[
        bool, typer.Option("--capture-push", help="Have push notifications come through the tap too.")
    ] = False,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where a peer on another machine can push to the tap.")
    ] = None,
    push_listen: Annotated[
        str | None, typer.Option(metavar="[HOST:]PORT", help="The port that takes pushes. [default: a free one]")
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
    keep_card: Annotated[
        bool, typer.Option("--keep-card", help="Leave the URLs in agent cards alone, so that signatures hold.")
    ] = False,
    upstream_ca: tap_options.UpstreamCa = None,
    client_cert: tap_options.ClientCert = None,
    insecure: tap_options.Insecure = False,
    quiet: tap_options.Quiet = False,
    controlled: tap_options.Controlled = False,
) -> None:
    """Stand between your agent and its peers, and record what they say."""
    if tui:
        run_under_tui(db)
    from a2atap.model.runs import RunConfig
    from a2atap.server.config import TapConfig, UpstreamTls, parse_peers, parse_push
    from a2atap.util.files import check_target

    urls = [word for word in forward or () if word != BARE]
    if urls and (name or BARE in (forward or ())):
        raise BadInput(
            f"{'--name' if name else 'a bare --forward'} is for the proxy, and --forward URL opens a listener.\n"
            "Use one or the other. A listener's peer is named by --forward NAME=URL."
        )
    if (public_url or push_listen) and not capture_push:
        raise BadInput("--public-url and --push-listen need --capture-push.")
    peers = parse_peers(urls) if urls else parse_peers(name or (), "--name")
    setup = RunConfig(
        "record", tuple(peers), tuple(redact or ()), tuple(secret_env or ()), "forward" if urls else "proxy"
    )
    addresses, proxy = tap_options.listen_config(setup, listen, proxy_auth, ignore_host, any_port=bool(command))
    push = parse_push(peers, push_listen, public_url) if capture_push else None
    tls = UpstreamTls(upstream_ca, client_cert, insecure)
    hosts = tap_options.browser_hosts(setup, browser_host)
    config = TapConfig(addresses, tls, keep_card, ready_file, tuple(command or ()), controlled, proxy, push, hosts)
    if cassette:
        check_target(cassette, unless=db)

    gc.disable()  # until the tap is up: what it imports is no garbage
    from a2atap.server.plan import Plan
    from a2atap.server.session import Session
    from a2atap.ui.terminal.live import LiveLog

    log = LiveLog(db, quiet=quiet)
    plan = Plan(
        rewriter=tap_options.rewriter(setup, log.warn, rewrite, rules, seed) if rewrite or rules or controlled else None
    )
    plan.policy = tap_options.policy(acs, [peer.name for peer in setup.peers], log.warn, enforces=acs_enforce)
    plan.enforces = acs_enforce
    session = Session(config, db, setup, log, plan)
    with session.catch_signals(), tap_options.sending_spans(session, db, otlp, log.warn, with_text=otlp_text):
        outcome = session.run()
        log.summary(outcome.run, outcome.lost, is_hurried=outcome.was_signalled)
        log.explain_silence(outcome.other_requests, keep_card=keep_card)
        uncalled = [f"{peer.name} got no A2A call." for peer in peers if peer.name not in outcome.called_peers]
        for remark in uncalled + plan.remarks() + tap_options.idle_remarks(plan.rewriter):
            log.warn(remark)
        code = Exit.OK if outcome.is_whole else Exit.UNAVAILABLE
        try:
            if cassette:
                _save(db, outcome, cassette, log)
        except TapError as error:
            log.warn(f"{error}\nThe run is safe: write it with `a2atap export --format cassette --run {outcome.run}`.")
            code = error.code
    raise typer.Exit(outcome.command_code or code)


def _save(db: Path, outcome: "SessionResult", path: Path, log: "LiveLog") -> None:
    from a2atap.cassette.saving import save_cassette
    from a2atap.store.read.cassettes import as_cassette
    from a2atap.store.read.recording import Recording

    if not outcome.is_whole:  # and the recording may be gone
        log.warn(f"{path} was {'left as it is' if path.exists() else 'not written'}, since this run is incomplete.")
        return
    with Recording.open(db, outcome.run) as recording:
        warning = save_cassette(as_cassette(recording), path, failure=outcome.failure)
    if warning:
        log.warn(warning)
    else:
        log.say(f"Wrote the cassette {path}.")
