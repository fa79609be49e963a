"""Rules for the version in an extension's URI, and for the header in which a client asks for extensions."""

import re

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.registry import CLIENT, ERROR, NOTE, PEER, LintRule, Problems, on_card, on_event, on_request
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import extension_paths
from a2atap.protocol.schema.validation import shown

UNVERSIONED = LintRule(
    "extension/unversioned",
    NOTE,
    PEER,
    ("4.6.3", ""),
    "An extension's URI has no version in it.",
    "End the URI with one, such as /v1, and change it when the extension changes in a way that breaks clients.",
    is_routine=True,
)
FALLBACK = LintRule(
    "extension/version-fallback",
    ERROR,
    PEER,
    ("4.6.3", ""),
    "A client asked for one version of an extension, and the peer activated an earlier one.",
    "Ignore a version that you do not have. If the extension is required, answer ExtensionSupportRequired.",
)
REPEATED_HEADER = LintRule(
    "extension/repeated-header",
    NOTE,
    CLIENT,
    ("9.2", ""),
    "A request has several A2A-Extensions headers, of which some servers read only one.",
    "Send one header, with commas between the URIs.",
)

_VERSIONED = re.compile(r"(.*[/:]v?)([0-9]{1,9}(?:\.[0-9]{1,9})*)/?")
_SCHEME_AND_HOST = re.compile(r"[^:]*:(//[^/]*)?")


@on_card()
def _unversioned(card: FetchedCard) -> Problems:
    for uri, path in extension_paths(card.body).items() if card.version == "1.0" else ():
        start = _SCHEME_AND_HOST.match(uri)
        if start and not re.search("[0-9]", uri[start.end() :].replace("a2a", "")):
            yield UNVERSIONED(f"An extension has the uri {shown(uri, 120)}", uri).at(*path, "uri")


@on_request(*op.BY_NAME)
def _repeated_header(ctx: LintContext) -> Problems:
    values = [value for name, value in ctx.exchange.request.headers if name.lower() == "a2a-extensions"]
    if len(values) > 1 and ctx.version == "1.0":
        yield REPEATED_HEADER(f"{ctx.method} has {len(values)} A2A-Extensions headers: {shown(values, 120)}")


def _versions(listed: str) -> dict[str, tuple[str, list[int]]]:
    """Maps each URI in a header that ends in a version to what comes before the version, and its numbers."""
    matches = filter(None, map(_VERSIONED.fullmatch, listed.replace(",", " ").split()[:100]))
    return {match[0]: (match[1], [*map(int, match[2].split("."))]) for match in matches}


@on_event(*op.BY_NAME)
def _fallback(ctx: LintContext, received: EventContext) -> Problems:
    if ctx.version != "1.0" or not ctx.is_served_by(received) or ctx.exchange.replayed:
        return
    asked = _versions(ctx.header("a2a-extensions"))
    activated = _versions(ctx.reply_header("a2a-extensions")) if asked else {}
    for uri, (name, version) in activated.items():
        later = [each for each, (other, wanted) in asked.items() if other == name and wanted > version]
        if later and uri not in asked and activated.keys().isdisjoint(later):
            yield FALLBACK(
                f"The client asked for {shown(later[0], 120)}, and the peer activated {shown(uri, 120)}", uri
            )
