"""Rules for a call that failed as one to a wrong address would. Whoever chose the address is at fault."""

from a2atap.lint.context import LintContext
from a2atap.lint.registry import CLIENT, WARNING, LintRule, Problem, Problems, on_end
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import Interface
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.routes import find_route
from a2atap.protocol.schema.validation import shown
from a2atap.util.urls import Origin

OTHER_URL = LintRule(
    "card/other-url",
    WARNING,
    CLIENT,
    ("8.3.2", "5.6.3"),
    "A call failed at a URL that the peer's card does not give.",
    "Call the URL of the card's interface exactly as it is written, with any closing slash.",
)
WRONG_BINDING = LintRule(
    "rpc/wrong-binding",
    WARNING,
    CLIENT,
    ("8.3.2", "5.6.3"),
    "A JSON-RPC request failed at a route of HTTP+JSON.",
    "Send JSON-RPC to the URL of a JSONRPC interface. An HTTP+JSON route takes the params alone, with no envelope.",
)

_CORRECT_THE_CARD = "Put the URL at which the agent serves this binding in the card, as its clients must reach it."


def blame_address(ctx: LintContext, problem: Problem) -> Problem:
    """Returns the problem with who chose the call's URL, if a card shows that. `problem` must quote the URL."""
    offered = _offered(ctx)
    if not offered or ctx.method in (op.GET_CARD, op.PUSH):
        return problem
    has_worked = ctx.exchange.request.url in ctx.peer.served_urls
    if not any(_is_at(ctx, each) for each in offered):
        if has_worked:
            return problem
        urls = " or ".join([*dict.fromkeys(shown(each.url, 120) for each in offered)][:2])
        message = f"{problem.message}. The card does not give that URL, but {urls}"
        return OTHER_URL(message, cause=ctx.exchange.request.url)
    if has_worked:
        return problem._replace(message=f"{problem.message}. The card gave that URL, and it had answered before")
    if problem.side is CLIENT:
        return problem
    route = ", which is a route of HTTP+JSON, for JSON-RPC" if _is_rpc_at_a_rest_route(ctx) else ""
    return problem._replace(
        message=f"{problem.message}. The card gave that URL{route}",
        cure=f"{_CORRECT_THE_CARD} {problem.cure}".strip(),
        cause=f"{problem.cause} {ctx.exchange.request.url}",
    )


def _offered(ctx: LintContext) -> list[Interface]:
    """The interfaces of the call's binding, from all the cards of its peer."""
    listed = (each for agent in ctx.peer.agents.values() for each in agent.interfaces.values())
    return [each for each in listed if each.dialect and each.dialect.binding == ctx.binding]


def _is_at(ctx: LintContext, interface: Interface) -> bool:
    url, request = ctx.exchange.request.url, ctx.a2a_request
    given, called = interface.origin, Origin.of(url)
    if given and called and not given.is_wildcard:
        is_same_host = given.host == called.host or (given.is_local and called.is_local)
        if not is_same_host or given.port != called.port:
            return False
    path = path_and_query(interface.url)[0]
    if ctx.binding == "jsonrpc":
        return (path or "/") == (path_and_query(url)[0] or "/")
    return request.route is None or path.rstrip("/") in (request.route.base, request.base_path)


def _is_rpc_at_a_rest_route(ctx: LintContext) -> bool:
    request = ctx.exchange.request
    route = find_route(request.verb, path_and_query(request.url)[0]) if ctx.binding == "jsonrpc" else None
    return route is not None and not route.is_generic and route.method in op.BY_NAME


@on_end(*op.BY_NAME)
def _endpoint(ctx: LintContext) -> Problems:
    url = ctx.exchange.request.url
    if not ctx.call.failure:
        if 200 <= ctx.status < 300 and url not in ctx.peer.served_urls:
            ctx.peer.served_urls[url] = None
    elif _is_rpc_at_a_rest_route(ctx) and not (
        url in ctx.peer.served_urls or any(_is_at(ctx, each) for each in _offered(ctx))
    ):
        path = shown(path_and_query(url)[0], 120)
        yield WRONG_BINDING(f"{ctx.method} was sent in a JSON-RPC envelope to {path}, a REST route of HTTP+JSON")
