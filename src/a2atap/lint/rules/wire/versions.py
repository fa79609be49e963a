"""Rules that compare the A2A version that a card declares, a request asks for, and a body is written in."""

import re

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.registry import CLIENT, EITHER, ERROR, PEER, WARNING, LintRule, Problems, on_card, on_event, on_request
from a2atap.lint.rules.wire.refusals import WRONG_ERROR
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import known_version, major_minor
from a2atap.protocol.decode.requests import requested_version
from a2atap.protocol.schema.validation import shown
from a2atap.util.values import list_at, string_at

MISSING_HEADER = LintRule(
    "version/missing-header",
    ERROR,
    CLIENT,
    ("3.6.1", ""),
    "A 1.0 call has no A2A-Version, so a peer must read it as 0.3. The usual answer is -32009 or -32601.",
    "Send `A2A-Version: 1.0` with every request, and check that no gateway strips it.",
)
MISMATCH = LintRule(
    "version/mismatch",
    ERROR,
    CLIENT,
    ("3.6.1", ""),
    "A request asks for one version and is written in another.",
    "Make A2A-Version agree with the method names and the body.",
)
UNDECLARED = LintRule(
    "version/undeclared",
    WARNING,
    CLIENT,
    ("8.3.2", "5.5"),
    "A call is in a version that the peer's card does not declare.",
    "Speak a version from the card, or have the peer turn on its compatibility layer and declare it.",
)
REFUSED = LintRule(
    "version/refused",
    WARNING,
    CLIENT,
    ("3.6.2", ""),
    "The peer does not support the version that was asked for.",
    "Read the peer's card, and ask for a version that it declares.",
)
UNSERVED = LintRule(
    "version/declared-unserved",
    ERROR,
    PEER,
    ("3.6.2", "11.1.2"),
    "A peer refuses a version that its card declares, or does not know that version's core methods.",
    "Correct the card's protocolVersion, or upgrade the server to match it.",
)
UNSUPPORTED_SERVED = LintRule(
    "version/unsupported-served",
    ERROR,
    PEER,
    ("3.6.2", ""),
    "A peer serves a request for a version that it does not have.",
    "Compare both the major and the minor number, and answer VersionNotSupported (-32009).",
)
UNDECLARED_SERVED = LintRule(
    "version/undeclared-served",
    ERROR,
    PEER,
    ("3.6.2", ""),
    "A peer serves a version that its card does not declare. It is a warning for 0.3, which the official Python SDK "
    "can serve undeclared, and if the card was not asked for in 1.0, since each version may get a card of its own.",
    "Add an interface with that protocolVersion to the card, or refuse it.",
    WARNING,
)
MALFORMED = LintRule(
    "version/malformed",
    ERROR,
    EITHER,
    ("3.6", "5.5"),
    "A version is not Major.Minor.",
    "Write it as Major.Minor, such as 1.0.",
    WARNING,
)
PATCH = LintRule(
    "version/patch-number",
    WARNING,
    EITHER,
    ("3.6", ""),
    "A version has a patch number. The JavaScript SDK refuses A2A-Version: 1.0.0.",
    "Write only Major.Minor.",
)
UNSTATED = LintRule(
    "version/unstated",
    WARNING,
    PEER,
    ("", "5.5"),
    "A card in the old layout has no protocolVersion, as before 0.2.5.",
    "Set protocolVersion.",
)
OLD_LAYOUT = LintRule(
    "version/old-layout",
    ERROR,
    PEER,
    ("4.4.1", ""),
    "A card declares 1.0 in the layout of 0.3.",
    "List the endpoints under supportedInterfaces, each with its protocolVersion.",
)
OBSOLETE = LintRule(
    "version/obsolete",
    WARNING,
    CLIENT,
    ("", "7"),
    "A call has a method name of 0.1, which no current SDK serves. Most other rules skip such calls.",
    "Use SendMessage, or message/send on 0.3.",
)

_WELL_FORMED = re.compile(r"[0-9]+\.[0-9]+(\.[0-9]+[\w.+-]*)?")
_CORE = (op.SEND, op.GET_TASK, op.CANCEL_TASK)


def _declared_versions(ctx: LintContext) -> list[str]:
    """Returns the versions that the card declares for the call's binding, or for all bindings if it lacks that one."""
    offered = ctx.interfaces
    own = [each for each in offered if each.dialect and each.dialect.binding == ctx.binding] or offered
    return list(dict.fromkeys(known_version(each.version or "0.3") or major_minor(each.version or "") for each in own))


def _version_format(version: str, holder: str) -> Problems:
    if not (match := _WELL_FORMED.fullmatch(version)):
        yield MALFORMED(f"{holder} is {shown(version)}")
    elif match[1]:
        yield PATCH(f"{holder} is {shown(version)}")


@on_request(*op.BY_NAME)
def _requested_version(ctx: LintContext) -> Problems:
    requested, spoken, declared = requested_version(ctx.exchange.request), ctx.version, _declared_versions(ctx)
    if spoken == "0.1":
        yield OBSOLETE(f"The client called {shown(string_at(ctx.document, 'method'))}")
        return
    if requested not in ("", "1.0", "0.3"):
        yield from _version_format(requested, "A2A-Version")
    meant = known_version(requested or "0.3")
    if meant == spoken and (not declared or spoken in declared):
        return
    if meant is None:
        if major_minor(requested) not in declared:
            why = f"it asks for the version {shown(requested)}"
            if declared:
                why += f", and the card declares {shown(declared)}"
            ctx.expect_error(why, "VersionNotSupported", if_served=UNSUPPORTED_SERVED, if_other=WRONG_ERROR)
        return
    why = f"the card declares only {shown(declared)}"
    is_own_card = ctx.agent and ctx.agent.fetch and known_version(ctx.agent.fetch.requested or "0.3") == spoken
    rule = UNDECLARED_SERVED if meant == spoken else None
    ctx.expect_error(why, if_served=rule, if_other=None, at_most=ERROR if is_own_card else WARNING)
    if meant == spoken:
        yield UNDECLARED(f"The client speaks {spoken}, and the card declares {shown(declared)}", spoken)
    elif requested:
        yield MISMATCH(f"{ctx.method} says A2A-Version: {shown(requested)}, and is written in {spoken}")
    else:
        yield MISSING_HEADER(f"{ctx.method} is written in 1.0 and has no A2A-Version, which means 0.3")


@on_event(*op.BY_NAME)
def _refused(ctx: LintContext, received: EventContext) -> Problems:
    error = received.event.error
    if error != "VersionNotSupported" and not (error == "MethodNotFound" and ctx.method in _CORE):
        return
    requested, declared = requested_version(ctx.exchange.request), _declared_versions(ctx)
    if known_version(requested or "0.3") not in (ctx.version, None):
        return  # the finding on the request already names the cause
    if known_version(requested or "0.3") in declared:
        asked = f"A2A-Version: {shown(requested)}" if requested else "no A2A-Version"
        yield UNSERVED(f"The card declares {ctx.version}, and {ctx.method} with {asked} got {error}", ctx.version)
    elif not declared:
        yield REFUSED(f"{ctx.method} in the version {shown(requested or '0.3')} got {error}")


@on_card()
def _card_versions(card: FetchedCard) -> Problems:
    for index, entry in enumerate(list_at(card.body, "supportedInterfaces")):
        if version := string_at(entry, "protocolVersion"):
            for problem in _version_format(version, "An interface's protocolVersion"):
                yield problem.at("supportedInterfaces", index, "protocolVersion")
    if card.version == "0.3":
        if (version := string_at(card.body, "protocolVersion")) is None:
            yield UNSTATED("The card has url, and no protocolVersion").at("url")
        elif not _WELL_FORMED.fullmatch(version):
            yield MALFORMED(f"The card's protocolVersion is {shown(version)}").at("protocolVersion")
        elif not version.startswith("0."):
            yield OLD_LAYOUT(f"The card says protocolVersion {shown(version)}, and has url for supportedInterfaces").at(
                "url"
            )
