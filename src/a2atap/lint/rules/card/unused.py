"""Rules for a client that fetches a card and never calls, because the card offers nothing that it speaks.

Such a client fails on its own side, so the traffic has only the request for the card. The official 1.x clients send
A2A-Version with that request, and the 0.3 clients send none.
"""

import re
from collections.abc import Iterator

from a2atap.lint.context import LintContext
from a2atap.lint.registry import CLIENT, WARNING, LintRule, Problems, on_end, on_finish, on_request
from a2atap.lint.state import CardFetch, RunLintState
from a2atap.model.findings import Finding
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import BINDINGS, known_version, major_minor
from a2atap.protocol.decode.requests import requested_version
from a2atap.protocol.schema.validation import shown

NO_COMMON_VERSION = LintRule(
    "version/none-in-common",
    WARNING,
    CLIENT,
    ("3.6.1", ""),
    "A client fetched a card that offers no version which the client is seen to speak, and never called the agent.",
    "Upgrade the older side, or turn on the 0.3 compatibility of the 1.x SDK. A 0.3 client needs `url` in the card.",
    loses_answer=True,
)
NO_COMMON_BINDING = LintRule(
    "card/no-common-binding",
    WARNING,
    CLIENT,
    ("8.3.2", "5.6.3"),
    "A client fetched a card that offers no binding which the client is seen to speak, and never called the agent.",
    "Turn on one of the card's bindings in the client, or have the peer offer JSONRPC. If the client does call, "
    "check that its calls pass the tap.",
    loses_answer=True,
)

# The user agents of tools, browsers and health checks, which fetch a card with no intent to call.
_ONLY_LOOKS = re.compile(r"(a2atap|curl|wget|httpie|mozilla|postmanruntime|kube-probe|elb-healthchecker)/", re.I)


@on_end(op.GET_CARD)
def _fetched(ctx: LintContext) -> Problems:
    agent = ctx.peer.agents.get(ctx.exchange.request.url)
    if agent and ctx.status == 200 and not _ONLY_LOOKS.match(ctx.header("user-agent")):
        agent.fetch = CardFetch(agent.card, requested_version(ctx.exchange.request), ctx.call.id, ctx.exchange.at)
    yield from ()


@on_request()
def _called(ctx: LintContext) -> Problems:
    if ctx.method in (op.GET_CARD, op.PUSH):
        return
    if ctx.agent:
        ctx.agent.was_called = True
    else:
        ctx.peer.was_called_without_card = True
    ctx.run.bindings.add(ctx.binding)
    ctx.run.has_compatible_client |= requested_version(ctx.exchange.request) == "0.3"
    yield from ()


@on_finish()
def _never_called(run: RunLintState) -> Iterator[Finding]:
    for name, peer in run.peers.items():
        for agent in peer.agents.values():
            if (fetch := agent.fetch) and not (agent.was_called or peer.was_called_without_card):
                for problem in _obstacle(run, fetch):
                    yield problem.finding(name, fetch.card.version, call=fetch.call, at=fetch.at)


def _obstacle(run: RunLintState, fetch: CardFetch) -> Problems:
    """Reports what in the card kept the client from calling, if anything did."""
    card, spoken = fetch.card, _version(fetch.requested)
    if not card.interfaces:
        return  # card/required reports this
    versions = list(dict.fromkeys(_version(each.version) for each in card.interfaces))
    asked = f"A2A-Version: {shown(fetch.requested)}" if fetch.requested else "no A2A-Version, as a 0.3 client does"
    opening = f"The client fetched the card with {asked}, and never called."
    can_fall_back = "0.3" in versions and run.has_compatible_client
    if spoken == "0.3" and "url" not in card.body:
        yield NO_COMMON_VERSION(
            f"{opening} The card has only the supportedInterfaces of 1.0, with the versions {shown(versions)}, "
            "and lacks the url that a 0.3 client needs"
        )
    elif spoken not in versions and not can_fall_back:
        yield NO_COMMON_VERSION(f"{opening} The card has only interfaces of the versions {shown(versions)}")
    else:
        offered = list(dict.fromkeys(each.binding for each in card.interfaces))
        used = [name for name, binding in BINDINGS.items() if binding in run.bindings]
        if {"JSONRPC", *used}.isdisjoint(map(str.upper, offered)):
            evidence = f"The run's calls use {' and '.join(used)}" if used else "Many clients speak only JSONRPC"
            yield NO_COMMON_BINDING(
                f"The client fetched the card and never called. {evidence}, and the card offers only {shown(offered)}"
            )


def _version(written: str | None) -> str:
    return known_version(written or "0.3") or major_minor(written or "")
