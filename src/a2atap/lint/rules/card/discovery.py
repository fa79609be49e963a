"""Rules for agent card discovery, and for whether calls use the interfaces that the card declares."""

from collections.abc import Iterator

from a2atap.lint.context import LintContext
from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.registry import (
    CLIENT,
    EITHER,
    ERROR,
    NOTE,
    PEER,
    WARNING,
    LintRule,
    Problems,
    on_card,
    on_end,
    on_finish,
    on_request,
)
from a2atap.lint.state import FailedFetch, RunLintState
from a2atap.model.findings import Finding
from a2atap.model.traffic import header
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import CARD_PATH, LEGACY_CARD_PATH
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.schema.validation import shown

MISSING = LintRule(
    "card/missing",
    WARNING,
    EITHER,
    ("8.1", "5.1"),
    "A request for a card failed, and the peer served no card in the whole run. "
    "The spec requires a card, but it may be published elsewhere, such as in a registry. "
    "The client is named if it looked only under a path, and never at the root.",
    f"Serve it at {CARD_PATH}, or check the base URL. The JavaScript SDK drops the last segment of one that has no "
    "closing slash.",
)
LEGACY_PATH = LintRule(
    "card/legacy-path",
    WARNING,
    None,
    ("8.2", "5.3"),
    f"A card is served at, or asked for at, {LEGACY_CARD_PATH}, which was its path up to A2A 0.2.",
    f"Use {CARD_PATH}. A server can keep both.",
)
NO_CACHING = LintRule(
    "card/no-caching",
    NOTE,
    PEER,
    ("8.6.1", ""),
    "A card is served without Cache-Control or an ETag, as the official Python SDK does.",
    "Send Cache-Control with a max-age, and an ETag.",
    is_routine=True,
)
UNDECLARED_BINDING = LintRule(
    "card/undeclared-binding",
    ERROR,
    CLIENT,
    ("8.3.2", "5.6.3"),
    "A call uses a binding that the peer's card does not offer.",
    "Pick an interface from the card, or have the peer declare this one.",
)
TENANT = LintRule(
    "card/tenant",
    ERROR,
    CLIENT,
    ("8.3.2", ""),
    "A call does not name the tenant of its interface.",
    "Send the interface's tenant in every request: in params, or for HTTP+JSON in the path.",
)


@on_card()
def _card_response(card: FetchedCard) -> Problems:
    if card.is_fallback and path_and_query(card.url or "")[0].endswith(LEGACY_CARD_PATH):
        yield LEGACY_PATH(f"The card is only at {shown(card.url, 120)}", side=PEER)
    if card.headers is not None and card.version == "1.0":
        missing = [name for name in ("Cache-Control", "ETag") if not header(card.headers, name.lower())]
        if missing:
            yield NO_CACHING(f"The card came without {' or '.join(missing)}")


@on_request(op.GET_CARD)
def _card_request(ctx: LintContext) -> Problems:
    url = ctx.exchange.request.url
    if path_and_query(url)[0].endswith(LEGACY_CARD_PATH) and not (ctx.peer.missing_card or ctx.card):
        yield LEGACY_PATH(f"The client looked for the card at {shown(url, 120)} first")


@on_end(op.GET_CARD)
def _card_refused(ctx: LintContext) -> Problems:
    if ctx.status >= 400:
        url = ctx.exchange.request.url
        ctx.peer.missing_card = FailedFetch(url, ctx.status, ctx.call.id, ctx.exchange.at)
        ctx.peer.was_asked_at_root |= path_and_query(url)[0] in (CARD_PATH, LEGACY_CARD_PATH)
    yield from ()


@on_finish()
def _never_found(run: RunLintState) -> Iterator[Finding]:
    for name, peer in run.peers.items():
        if (fetch := peer.missing_card) and not peer.agents:
            problem = MISSING(f"{shown(fetch.url, 120)} answered HTTP {fetch.status}", side=PEER)
            if fetch.status == 404 and not peer.was_asked_at_root:
                message = f"{problem.message}. The client never asked for {CARD_PATH} at the root of that origin"
                cure = (
                    "Look for the card at the root, and not under the endpoint. "
                    "If the agent is mounted under that path, have it serve its card there."
                )
                problem = MISSING(message, side=CLIENT, cure=cure)
            yield problem.finding(name, "1.0", call=fetch.call, at=fetch.at)


@on_request(*op.BY_NAME)
def _interface(ctx: LintContext) -> Problems:
    offered = [each for each in ctx.interfaces if each.dialect]
    if not offered or (ctx.a2a_request.route and ctx.a2a_request.route.legacy):
        return
    if not any(each.dialect and each.dialect.binding == ctx.binding for each in offered):
        bindings = ", ".join(dict.fromkeys(each.binding for each in offered))
        yield UNDECLARED_BINDING(f"The client speaks {ctx.binding}, and the card offers {bindings}", ctx.binding)
    tenants = [each.tenant for each in offered if each.dialect == ctx.a2a_request.dialect]
    if ctx.version == "1.0" and tenants and ctx.a2a_request.tenant not in tenants and not ctx.a2a_request.problem:
        named, wanted = shown(ctx.a2a_request.tenant), " or ".join(map(shown, tenants))
        yield TENANT(f"{ctx.method} has the tenant {named}, and the card's interface has {wanted}")
