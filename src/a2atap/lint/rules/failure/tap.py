"""Notes on what the tap hides from a peer, so that a fault which shows only without the tap can still be found."""

from a2atap.http import hop_by_hop
from a2atap.lint.context import LintContext
from a2atap.lint.registry import CLIENT, EITHER, NOTE, LintRule, Problems, on_request
from a2atap.protocol import operations as op
from a2atap.protocol.schema.validation import shown
from a2atap.util.text import one_line

UPGRADE = LintRule(
    "tap/upgrade-removed",
    NOTE,
    EITHER,
    ("", ""),
    "A request offers a protocol upgrade, which the tap removes. Some servers drop the body of such a request.",
    "Have the client use HTTP/1.1 alone. In Java, set HttpClient.Version.HTTP_1_1.",
)
EXPECT = LintRule(
    "tap/expect-answered",
    NOTE,
    CLIENT,
    ("", ""),
    "A request has Expect: 100-continue, which the tap answers. Some servers refuse it, or keep the client waiting.",
    "If the call fails or is slow without the tap, have the client leave out the Expect header.",
)
HOP_BY_HOP = LintRule(
    "tap/header-removed",
    NOTE,
    EITHER,
    ("", ""),
    "A request names a header in Connection, so the tap removes that header, as any proxy would.",
    "Do not name a header in Connection if the peer needs it.",
)

_WATCHED = frozenset(("upgrade", "expect", "connection"))
_OF_THE_CONNECTION = frozenset(("upgrade", "http2-settings", "te", "keep-alive"))


@on_request()
def _request_headers(ctx: LintContext) -> Problems:
    headers = ctx.exchange.request.headers
    if _WATCHED.isdisjoint([name.lower() for name, _ in headers]):
        return
    if ctx.method != op.PUSH and (expect := ctx.header("expect")).lower() == "100-continue":
        yield EXPECT(f"The client sent Expect: {expect}. The tap answered that, and the peer did not see it")
    if not hop_by_hop.has_any(headers):
        return
    sender = "peer" if ctx.method == op.PUSH else "client"
    kept = hop_by_hop.strip_request(headers, allow_upgrade=ctx.exchange.request.verb == "GET")
    removed = {name.lower() for name, _ in headers} - {name.lower() for name, _ in kept} - {"connection"}
    if "upgrade" in removed:
        offer = f"The {sender} offered Upgrade: {one_line(ctx.header('upgrade'))}"
        yield UPGRADE(f"{offer}, which the tap removed. Without the tap, some servers drop the body")
    if names := sorted(removed - _OF_THE_CONNECTION):
        yield HOP_BY_HOP(f"The {sender} named {shown(names)} in Connection, so the tap did not pass that on")
