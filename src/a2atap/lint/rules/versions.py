"""The version that a card declares, the one that a request asks for, and the one that is spoken."""

import re

from a2atap.lint.registry import CLIENT, EITHER, ERROR, PEER, WARNING, LintRule, Problems, on_card, on_event, on_request
from a2atap.lint.rules.refusals import WRONG_ERROR
from a2atap.lint.state import EventContext, FetchedCard, LintContext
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
    WARNING,
    PEER,
    ("8.3.1", "5.5"),
    "A peer serves a version that its card does not declare.",
    "Add an interface with that protocolVersion to the card, or refuse it.",
)
MALFORMED = LintRule(
    "version/malformed", ERROR, EITHER, ("3.6", "5.5"), "A version is not Major.Minor.", "Write it as in 1.0."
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
    "A call has a method name of 0.1, which no current SDK serves. Most other rules pass over it.",
    "Use SendMessage, or message/send on 0.3.",
)

_WELL_FORMED = re.compile(r"[0-9]+\.[0-9]+(\.[0-9]+[\w.+-]*)?")
_CORE = (op.SEND, op.GET_TASK, op.CANCEL_TASK)


def _declared(watch: LintContext) -> list[str]:
    """For the call's own binding, if the card has that."""
    offered = watch.interfaces
    own = [each for each in offered if each.dialect and each.dialect.binding == watch.binding] or offered
    return list(dict.fromkeys(known_version(each.version or "0.3") or major_minor(each.version or "") for each in own))


def _spelling(version: str, holder: str) -> Problems:
    if not (match := _WELL_FORMED.fullmatch(version)):
        yield MALFORMED(f"{holder} is {shown(version)}")
    elif match[1]:
        yield PATCH(f"{holder} is {shown(version)}")


@on_request(*op.BY_NAME)
def _asked(watch: LintContext) -> Problems:
    requested, spoken, declared = requested_version(watch.exchange.request), watch.version, _declared(watch)
    if spoken == "0.1":
        yield OBSOLETE(f"The client called {shown(string_at(watch.document, 'method'))}")
        return
    if requested not in ("", "1.0", "0.3"):
        yield from _spelling(requested, "A2A-Version")
    meant = known_version(requested or "0.3")
    if meant == spoken and (not declared or spoken in declared):
        return
    if meant is None:
        if major_minor(requested) not in declared:
            why = f"it asks for the version {shown(requested)}" + f", and the card declares {shown(declared)}" * bool(
                declared
            )
            watch.owes(why, "VersionNotSupported", if_served=UNSUPPORTED_SERVED, if_other=WRONG_ERROR)
        return
    why = f"the card declares only {shown(declared)}"
    watch.owes(why, if_served=UNDECLARED_SERVED if meant == spoken else None, if_other=None)
    if meant == spoken:
        yield UNDECLARED(f"The client speaks {spoken}, and the card declares {shown(declared)}", spoken)
    elif requested:
        yield MISMATCH(f"{watch.method} says A2A-Version: {shown(requested)}, and is written in {spoken}")
    else:
        yield MISSING_HEADER(f"{watch.method} is written in 1.0 and has no A2A-Version, which means 0.3")


@on_event(*op.BY_NAME)
def _refused(watch: LintContext, heard: EventContext) -> Problems:
    error = heard.event.error
    if error != "VersionNotSupported" and not (error == "MethodNotFound" and watch.method in _CORE):
        return
    requested, declared = requested_version(watch.exchange.request), _declared(watch)
    if known_version(requested or "0.3") not in (watch.version, None):
        return  # the request's own finding names the cause
    if known_version(requested or "0.3") in declared:
        asked = f"A2A-Version: {shown(requested)}" if requested else "no A2A-Version"
        yield UNSERVED(f"The card declares {watch.version}, and {watch.method} with {asked} got {error}", watch.version)
    elif not declared:
        yield REFUSED(f"{watch.method} in the version {shown(requested or '0.3')} got {error}")


@on_card()
def _in_card(card: FetchedCard) -> Problems:
    for entry in list_at(card.body, "supportedInterfaces"):
        if version := string_at(entry, "protocolVersion"):
            yield from _spelling(version, "An interface's protocolVersion")
    if card.version == "0.3":
        if (version := string_at(card.body, "protocolVersion")) is None:
            yield UNSTATED("The card has url, and no protocolVersion")
        elif not _WELL_FORMED.fullmatch(version):
            yield MALFORMED(f"The card's protocolVersion is {shown(version)}")
        elif not version.startswith("0."):
            yield OLD_LAYOUT(f"The card says protocolVersion {shown(version)}, and has url for supportedInterfaces")
