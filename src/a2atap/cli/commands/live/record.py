"""`a2atap record`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.cli import tap_options
from a2atap.cli.commands.inspect.tui import run_under_tui
from a2atap.cli.isolate_option import Isolate
from a2atap.cli.live_tap import TapFlags
from a2atap.cli.option_groups import with_option_groups
from a2atap.cli.reverse_flag import BARE, reverse_flag
from a2atap.cli.settings import is_from_settings
from a2atap.util.errors import BadInput

if TYPE_CHECKING:
    from a2atap.model.traffic import Peer


def _parse_peers(values: list[str], names: list[str]) -> "tuple[list[Peer], str]":
    """Return the peers and the run's mode, from the values of --reverse (or --forward) and of --name."""
    from a2atap.server.config import parse_peers

    if BARE["--reverse"] in values:
        raise BadInput(
            "--reverse needs a URL, as in --reverse flights=http://localhost:9000.\n"
            "Leave the flag out to run a forward proxy, which finds the peers itself."
        )
    urls = [value for value in values if value != BARE["--forward"]]
    if not urls:
        return parse_peers(names, "--name"), "proxy"
    flag = reverse_flag()
    if names or BARE["--forward"] in values:
        raise BadInput(
            f"{'--name' if names else 'a bare --forward'} is for the forward proxy, "
            f"and {flag} URL starts a reverse proxy (a listener for each peer).\n"
            f"Use one or the other. To name a peer of a reverse proxy, write {flag} NAME=URL."
        )
    return parse_peers(urls, flag), "forward"  # what recordings and cassettes call a reverse proxy


@with_option_groups
def record(
    ctx: typer.Context,
    tap: TapFlags,
    reverse: Annotated[
        list[str] | None,
        typer.Option(
            "--reverse",
            "--forward",
            metavar="[NAME=]URL",
            help="Run a reverse proxy, with a listener for the peer at this URL. Repeatable. "
            "The two spellings are the same, except that --forward with no URL runs the forward proxy.",
        ),
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=URL", help="Give a name to the peer at this URL. Forward proxy only. Repeatable."),
    ] = None,
    cassette: tap_options.SaveCassette = None,
    capture: Annotated[
        list[tap_options.CapturedKind] | None,
        typer.Option(
            metavar=tap_options.KINDS,
            help="Also record calls to models, to MCP servers, or any other HTTP calls. Repeatable.",
        ),
    ] = None,
    capture_push: Annotated[
        bool, typer.Option("--capture-push", help="Also record push notifications, by routing them through the tap.")
    ] = False,
    public_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Have remote peers send push notifications to this URL, which must lead to --push-listen.",
        ),
    ] = None,
    push_listen: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="Receive push notifications on this port. [default: a free one]"),
    ] = None,
    keep_card: Annotated[
        bool,
        typer.Option(
            "--keep-card", help="Don't point the URLs in agent cards at the tap, so that card signatures stay valid."
        ),
    ] = False,
    isolate: Isolate = False,
) -> None:
    """Record the A2A traffic between your agent and its peers.

    Put your agent's usual command after --, as in `a2atap record -- python my_agent.py`. a2atap is then a forward
    proxy: your agent reaches it through the proxy variables, such as $HTTPS_PROXY, and it finds the peers itself.

    If your agent ignores those variables, use --reverse URL. a2atap is then a reverse proxy: it opens a listener for
    each peer, and your agent calls that instead of the peer.
    """
    if tap.tui and not tap.controlled:
        run_under_tui(tap.db)
    from a2atap.model.runs import RunConfig
    from a2atap.pipeline.options import PipelineOptions
    from a2atap.server.config import parse_push
    from a2atap.util.files import check_target

    if reverse and name and BARE["--forward"] not in reverse:  # each is for one mode, and a flag beats the file
        if is_from_settings(ctx, "name"):
            name = None
        elif is_from_settings(ctx, "reverse"):
            reverse = None
    peers, mode = _parse_peers(reverse or [], name or [])
    if mode != "proxy" and is_from_settings(ctx, "ignore_host"):
        tap = replace(tap, ignore_host=None)
    if (public_url or push_listen) and not capture_push:
        raise BadInput("--public-url and --push-listen need --capture-push.")
    setup = RunConfig("record", tuple(peers), tuple(tap.redact or ()), tuple(tap.secret_env or ()), mode)
    setup = replace(setup, capture=tap_options.call_kinds(capture), masks=tap_options.masks(tap.mask))
    push = parse_push(peers, push_listen, public_url) if capture_push else None
    if cassette:
        check_target(cassette, unless=tap.db)

    log = tap.log()
    with tap.running(setup, PipelineOptions(keep_card=keep_card, isolates=isolate), log, push) as (ended, results):
        log.explain_silence(results.other_requests, keep_card=keep_card, command_failure=ended.failure)
        uncalled = [f"{peer.name} got no A2A call." for peer in peers if peer.name not in results.called_peers]
        for warning in uncalled + results.warnings() + results.idle_rule_warnings():
            log.warn(warning)
        code = tap.save(ended, cassette, log)
    raise typer.Exit(ended.command_code or code)
