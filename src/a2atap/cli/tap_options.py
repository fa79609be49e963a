"""What the commands that run a tap have in common."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.util.errors import BadInput

if TYPE_CHECKING:
    from a2atap.model.runs import RunConfig
    from a2atap.model.traffic import Peer
    from a2atap.policy.evaluation import Policy
    from a2atap.rewrite.rewriter import Rewriter
    from a2atap.server.config import ListenAddress, ProxyConfig
    from a2atap.server.session import Session


def _check_redacted_paths(rules: list[str] | None) -> list[str] | None:
    """Only here, since a cassette that has a mistaken rule must still open."""
    for path in (rule for rule in rules or () if rule.startswith("$")):
        from a2atap.protocol.jsonpath.checks import checked_path

        checked_path(path)
    return rules


Command = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[-- COMMAND...]",
        help="Run this once the tap is ready, with the proxy variables or $A2ATAP_URL_<NAME> set, and end with it.",
    ),
]
Listen = Annotated[
    list[str] | None,
    typer.Option(
        "--listen",
        metavar="[NAME=][HOST:]PORT",
        help="The first port, or one peer's. 0 picks free ones. [default: 8700, or 0 with a command]",
    ),
]
ReadyFile = Annotated[
    Path | None,
    typer.Option("--ready-file", metavar="FILE", help="Write the tap's URLs here, as JSON, once it listens."),
]
Redact = Annotated[
    list[str] | None,
    typer.Option(
        "--redact",
        metavar="RULE",
        callback=_check_redacted_paths,
        help="Also keep this header, $.path or regex off the disk. Repeatable.",
    ),
]
SecretEnv = Annotated[
    list[str] | None,
    typer.Option("--secret-env", metavar="NAME", help="Also keep this variable's value off the disk. Repeatable."),
]
UpstreamCa = Annotated[
    Path | None, typer.Option("--upstream-ca", metavar="FILE", help="Also trust this authority (PEM) for peers.")
]
ClientCert = Annotated[
    Path | None, typer.Option("--client-cert", metavar="FILE", help="A certificate with its key (PEM), for mTLS.")
]
Insecure = Annotated[bool, typer.Option("--insecure", help="Don't verify peers' certificates.")]
IgnoreHost = Annotated[
    list[str] | None,
    typer.Option("--ignore-host", metavar="HOST", help="As a proxy, tunnel this host without opening it. Repeatable."),
]
ProxyAuth = Annotated[
    str | None,
    typer.Option(
        "--proxy-auth",
        metavar="USER:PASSWORD",
        envvar="A2ATAP_PROXY_AUTH",
        help="As a proxy, ask for these. Required off loopback.",
    ),
]
BrowserHost = Annotated[
    list[str] | None,
    typer.Option(
        "--browser-host", metavar="NAME", help="Let a browser reach a loopback listener by this host name. Repeatable."
    ),
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print no line for each delegation.")]
Tui = Annotated[bool, typer.Option("--tui", help="Watch in the TUI. The command's output goes to a pane.")]
Otlp = Annotated[str | None, typer.Option("--otlp", metavar="URL", help="Send spans to this OTLP/HTTP collector.")]
OtlpText = Annotated[bool, typer.Option("--otlp-text", help="Put prompts and replies in the spans.")]
# For a2atap's own use: the TUI and the pytest plugin steer a tap through its stdin.
Controlled = Annotated[bool, typer.Option("--controlled", hidden=True)]
# And `chaos` learns what became of a replay.
OutcomeFile = Annotated[Path | None, typer.Option("--outcome-file", hidden=True)]
Rewrite = Annotated[
    list[str] | None,
    typer.Option(
        "--rewrite",
        metavar="RULE",
        help="'ACTION [times=N] [after=N] [chance=P] [when CONDITION]'; see `a2atap faults`. Repeatable.",
    ),
]
Rules = Annotated[list[Path] | None, typer.Option("--rules", metavar="FILE", help="Rewrites, in YAML. Repeatable.")]
Acs = Annotated[Path | None, typer.Option("--acs", metavar="FILE", help="Put each handoff to this ACS manifest.")]
AcsEnforce = Annotated[bool, typer.Option("--acs-enforce", help="Block what the manifest denies or escalates.")]
Seed = Annotated[int | None, typer.Option("--seed", metavar="N", help="For rules with a chance.")]


def listen_config(
    setup: "RunConfig", listen: list[str] | None, auth: str | None, ignored: list[str] | None, *, any_port: bool
) -> "tuple[dict[Peer, ListenAddress], ProxyConfig | None]":
    """A listener for each peer, or else the proxy."""
    from a2atap.server.config import assign_addresses, parse_proxy
    from a2atap.util.urls import Origin

    if setup.mode != "proxy":
        if ignored or auth not in (None, os.environ.get("A2ATAP_PROXY_AUTH")):
            flag = "--ignore-host" if ignored else "--proxy-auth"
            raise BadInput(f"{flag} is for the forward proxy, and this tap has a listener for each peer instead.")
        return assign_addresses(setup.peers, listen or (), any_port=any_port), None
    proxy = parse_proxy(listen or (), auth, ignored or (), any_port=any_port)
    for peer in setup.peers:
        if (origin := Origin.of(peer.url)) and proxy.unopened.covers(origin.host, origin.port):
            raise BadInput(f"--ignore-host covers the peer {peer.name}, whose calls would then go unseen.")
    return {}, proxy


def browser_hosts(setup: "RunConfig", names: list[str] | None) -> frozenset[str]:
    from a2atap.server.config import parse_browser_hosts

    if names and setup.mode == "proxy":
        raise BadInput("--browser-host is for listeners, and this tap is a proxy, which leaves the Host header alone.")
    return parse_browser_hosts(names or ())


def rewriter(
    setup: "RunConfig", warn: Callable[[str], None], texts: list[str] | None, files: list[Path] | None, seed: int | None
) -> "Rewriter":
    from a2atap.rewrite.rewriter import Rewriter

    peers = (peer.name for peer in setup.peers)
    finds_peers = (setup.kind, setup.mode) == ("record", "proxy")
    made = Rewriter(peers, cache(warn), seed, redact=setup.redact, secret_env=setup.secret_env, finds_peers=finds_peers)
    made.add(*map(made.reader.parse, texts or ()), *(rule for file in files or () for rule in made.reader.read(file)))
    return made


def policy(
    path: Path | None,
    peers: Collection[str],
    warn: Callable[[str], None],
    *,
    enforces: bool,
    knows_callers: bool = False,
) -> "Policy | None":
    if path is None:
        if enforces:
            raise BadInput("--acs-enforce needs a manifest. Give one with --acs FILE.")
        return None
    from a2atap.policy.evaluation import Policy
    from a2atap.policy.manifest import read_manifest

    manifest = read_manifest(path)
    for remark in (*manifest.remarks, *manifest.misnamed_tools(peers)):
        warn(f"{path}: {remark}")
    for name in () if knows_callers else manifest.rules_on_caller():
        warn(f"{path}: the rule {name} reads snapshot.caller, which is null outside a scenario.")
    return Policy(manifest)


def idle_remarks(made: "Rewriter | None") -> list[str]:
    from a2atap.util.text import one_line

    return [
        f"this rule fired, but changed nothing: {one_line(name, 200)}" for name in (made.idle_rules() if made else ())
    ]


@contextmanager
def sending_spans(
    session: "Session", db: Path, url: str | None, warn: Callable[[str], None], *, with_text: bool
) -> Iterator[None]:
    if url is None:
        if with_text:
            raise BadInput("--otlp-text needs --otlp URL.")
        yield
        return
    from a2atap.export.otlp.live import Collector

    collector = Collector(url, warn, with_text=with_text)
    session.on_start = partial(collector.follow, db)
    yield
    collector.finish()
