"""Options of the commands that run a tap, such as `record`, `replay` and `run`."""

import sys
from collections.abc import Callable, Collection
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from a2atap.util.errors import BadInput

if TYPE_CHECKING:
    from a2atap.model.traffic import CallKind
    from a2atap.policy.evaluation import Policy


class CapturedKind(StrEnum):
    MODEL = "model"
    MCP = "mcp"
    HTTP = "http"
    ALL = "all"


MovedPeers = Annotated[
    list[str] | None,
    typer.Option(
        "--name",
        metavar="NAME=URL",
        help="Move a peer to this URL. NAME is the peer's name, or the name on its card. Repeatable.",
    ),
]
SaveCassette = Annotated[
    Path | None,
    typer.Option(
        "--cassette", metavar="FILE", help="When the run ends, also save it as a cassette for `a2atap replay`."
    ),
]


KINDS = "|".join(CapturedKind)


def masks(given: list[str] | None) -> tuple[str, ...]:
    """Check the values of --mask. A bad one would otherwise be found only when the cassette is replayed."""
    if given:
        from a2atap.replay.matching.masks import Masks

        Masks(given)
    return tuple(dict.fromkeys(given or ()))


def call_kinds(given: list[CapturedKind] | None) -> "tuple[CallKind, ...]":
    """Return the kinds that the values of --capture or --live stand for."""
    from a2atap.model.traffic import CallKind

    names = {each.value for each in given or ()}
    return tuple(kind for kind in CallKind if kind is not CallKind.A2A and names & {kind.value, CapturedKind.ALL.value})


def _check_redacted_paths(rules: list[str] | None) -> list[str] | None:
    """Check JSONPath rules here and not in the redactor, so that a cassette with a bad rule still opens."""
    for path in (rule for rule in rules or () if rule.startswith("$")):
        from a2atap.protocol.jsonpath.checks import checked_path

        checked_path(path)
    return rules


Command = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="-- COMMAND",
        help="Run this command once the tap is ready, and stop when it exits. It gets $A2ATAP_URL_<NAME> for each "
        "peer of a reverse proxy, or the proxy variables of a forward proxy.",
    ),
]
Listen = Annotated[
    list[str] | None,
    typer.Option(
        "--listen",
        metavar="[NAME=][HOST:]PORT",
        help="Listen on this port; 0 picks a free one. A reverse proxy gives further peers the next ports, and "
        "NAME=PORT sets the port of one peer. [default: 8700, or 0 with a command]",
    ),
]
Mask = Annotated[
    list[str] | None,
    typer.Option(
        "--mask",
        metavar="uuid|date|time|REGEX",
        help="Ignore UUIDs, dates, times or the matches of REGEX when comparing requests. "
        "The cassette still shows that text. Repeatable.",
    ),
]
Live = Annotated[
    list[CapturedKind] | None,
    typer.Option(
        "--live", metavar=KINDS, help="Send this kind of call to its real server, and replay the rest. Repeatable."
    ),
]
ReadyFile = Annotated[
    Path | None,
    typer.Option("--ready-file", metavar="FILE", help="Write the tap's URLs to this JSON file once it is listening."),
]
Redact = Annotated[
    list[str] | None,
    typer.Option(
        "--redact",
        metavar="RULE",
        callback=_check_redacted_paths,
        help="Also redact this header, JSONPath ($...) or regex from what is stored. Repeatable.",
    ),
]
SecretEnv = Annotated[
    list[str] | None,
    typer.Option(
        "--secret-env", metavar="NAME", help="Also redact the value of this environment variable. Repeatable."
    ),
]
UpstreamCa = Annotated[
    Path | None,
    typer.Option("--upstream-ca", metavar="FILE", help="Also trust this CA certificate (PEM) when calling peers."),
]
ClientCert = Annotated[
    Path | None,
    typer.Option("--client-cert", metavar="FILE", help="Use the certificate and key in this PEM file for mutual TLS."),
]
Insecure = Annotated[bool, typer.Option("--insecure", help="Don't verify peers' TLS certificates.")]
IgnoreHost = Annotated[
    list[str] | None,
    typer.Option(
        "--ignore-host",
        metavar="HOST",
        help="Pass traffic to this host through without decrypting it. Forward proxy only. Repeatable.",
    ),
]
ProxyAuth = Annotated[
    str | None,
    typer.Option(
        "--proxy-auth",
        metavar="USER:PASSWORD",
        envvar="A2ATAP_PROXY_AUTH",
        help="Require this username and password from clients of the forward proxy. "
        "Mandatory unless it listens on localhost.",
    ),
]
BrowserHost = Annotated[
    list[str] | None,
    typer.Option(
        "--browser-host",
        metavar="NAME",
        help="Let browsers use this host name to reach a reverse proxy on localhost, or the web page. Repeatable.",
    ),
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Don't print a line for each delegation and state change.")]
Tui = Annotated[
    bool, typer.Option("--tui", help="Watch the traffic in the terminal UI, with the command's output in a pane.")
]
Web = Annotated[bool, typer.Option("--web", help="Watch the traffic in a web page, and print its link.")]
WebListen = Annotated[
    str | None,
    typer.Option("--web-listen", metavar="[HOST:]PORT", help="Serve the web page on this port. [default: a free one]"),
]
NoOpen = Annotated[bool, typer.Option("--no-open", help="Don't open the web page in a browser.")]
Otlp = Annotated[
    str | None, typer.Option("--otlp", metavar="URL", help="Send OpenTelemetry spans to this OTLP/HTTP collector.")
]
OtlpText = Annotated[
    bool, typer.Option("--otlp-text", help="Include the text of messages and replies in OpenTelemetry spans.")
]
# Internal: the TUI, chaos and the pytest plugin control a child tap through its stdin and stdout.
Controlled = Annotated[bool, typer.Option("--controlled", hidden=True)]
# Internal: the pytest plugin gives a forward proxy a listener for each peer as well, for `a2atap.urls`.
WithListeners = Annotated[bool, typer.Option("--with-listeners", hidden=True)]
# Internal: chaos shows a child tap's output as that of the command, so the tap prints only warnings, and its
# results go to the control channel.
Silent = Annotated[bool, typer.Option("--silent", hidden=True)]
Rewrite = Annotated[
    list[str] | None,
    typer.Option(
        "--rewrite",
        metavar="RULE",
        help="Inject a fault or change a reply. RULE is 'ACTION [times=N] [after=N] [chance=P] [when CONDITION]', "
        "and `a2atap faults` lists the actions. Repeatable.",
    ),
]
Break = Annotated[
    list[str] | None,
    typer.Option(
        "--break",
        metavar="RULE",
        help="Hold calls, to edit them in the web page or the TUI. RULE is '[request|reply] [when CONDITION]'. "
        "By default, it holds both the request and the reply of each message that is sent. Repeatable.",
    ),
]
Rules = Annotated[
    list[Path] | None,
    typer.Option("--rules", metavar="FILE", help="Read rewrite rules from this YAML file. Repeatable."),
]
Acs = Annotated[
    Path | None,
    typer.Option("--acs", metavar="FILE", help="Check each handoff against this Agent Control Specification manifest."),
]
AcsEnforce = Annotated[
    bool, typer.Option("--acs-enforce", help="Block the handoffs that the --acs manifest denies or escalates.")
]
Seed = Annotated[
    int | None,
    typer.Option("--seed", metavar="N", help="Seed the random choices of rewrite rules, to make them repeatable."),
]


def policy(
    path: Path | None,
    peers: Collection[str],
    warn: Callable[[str], None],
    *,
    enforces: bool,
    knows_callers: bool = False,
) -> "Policy | None":
    """Load the --acs manifest, if there is one, and warn of its likely mistakes."""
    if path is None:
        if enforces:
            raise BadInput("--acs-enforce needs a manifest. Give one with --acs FILE.")
        return None
    from a2atap.policy.evaluation import Policy
    from a2atap.policy.manifest import read_manifest

    manifest = read_manifest(path)
    for warning in (*manifest.remarks, *manifest.misnamed_tools(peers)):
        warn(f"{path}: {warning}")
    if not knows_callers:
        for name in manifest.rules_on_caller():
            warn(f"{path}: the rule {name} reads snapshot.caller, which is null outside a scenario.")
    return Policy(manifest)


def opens_browser(no_open: bool) -> bool:
    """A script gets no browser, even without --no-open."""
    return not no_open and sys.stderr.isatty()
