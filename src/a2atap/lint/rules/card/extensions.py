"""Rules for the extensions that a card declares, a client activates and a peer uses."""

from collections.abc import Callable, Iterator

from a2atap.lint.context import EventContext, LintContext
from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.manifests import UnusableManifest, misspelt_keys, params_violations
from a2atap.lint.registry import (
    CLIENT,
    ERROR,
    NOTE,
    PEER,
    WARNING,
    LintRule,
    Problems,
    on_card,
    on_end,
    on_event,
    on_finish,
    on_request,
)
from a2atap.lint.rules.wire.refusals import WRONG_ERROR
from a2atap.lint.rules.wire.shapes import LEFTOVER
from a2atap.lint.state import RunLintState
from a2atap.model.findings import Finding
from a2atap.protocol import operations as op
from a2atap.protocol.cards.fields import extension_paths, extension_payload
from a2atap.protocol.schema.validation import shown
from a2atap.util.values import get_in, list_at, object_at, string_at

BAD_URI = LintRule(
    "extension/bad-uri",
    WARNING,
    PEER,
    ("4.4.4", "5.5.2.1"),
    "An extension has no absolute URI.",
    "Identify it by a URI that you control, and include its version.",
)
NEVER_EMITTED = LintRule(
    "extension/never-emitted",
    NOTE,
    PEER,
    ("", ""),
    "A card declares an extension, and no reply in the run showed it.",
    "No change is needed if it only adds data to the card. Otherwise check that the client activates it.",
)
UNDECLARED = LintRule(
    "extension/undeclared",
    WARNING,
    PEER,
    ("4.6.1", "5.5.2.1"),
    "A reply uses an extension that the card does not declare.",
    "Add it to capabilities.extensions.",
)
NOT_ACTIVATED = LintRule(
    "extension/not-activated",
    ERROR,
    CLIENT,
    ("3.3.4", "5.5.2.1"),
    "A client does not activate an extension that the peer requires.",
    "List its URI in A2A-Extensions, or on 0.3 in X-A2A-Extensions.",
    WARNING,
)
NOT_ENFORCED = LintRule(
    "extension/not-enforced",
    ERROR,
    PEER,
    ("3.3.4", ""),
    "A peer serves a message that does not activate an extension which it requires.",
    "Answer ExtensionSupportRequired (-32008), or do not mark the extension as required.",
)
PARAMS = LintRule(
    "extension/params",
    ERROR,
    PEER,
    ("", ""),
    "An extension's params in a card do not meet the schema in its manifest. `card` and `lint` check this when they "
    "have the manifest, and it is only a note if the value is redacted. "
    "It is an error by the manifest, of which the spec says nothing.",
    "Correct the params.",
)
NO_MANIFEST = LintRule(
    "extension/no-manifest",
    NOTE,
    PEER,
    ("", ""),
    "An extension's params were not checked, for lack of a manifest.",
    "Give --manifest-file or --manifest-dir, or --fetch to `card`. `a2atap manifest generate` writes a manifest.",
    is_routine=True,
)
BAD_MANIFEST = LintRule(
    "extension/bad-manifest",
    WARNING,
    PEER,
    ("", ""),
    "An extension's manifest can't be used, or has a misspelt key, so something was not checked.",
    "Give it manifest_version 1.x, and a JSON Schema with no outside $ref under agent_card_payload_schema.",
)


def _split_uris(value: str) -> list[str]:
    return value.replace(",", " ").split()


@on_card()
def _declared(card: FetchedCard) -> Problems:
    for index, entry in enumerate(list_at(card.body, "capabilities", "extensions")):
        if ":" not in (uri := string_at(entry, "uri") or ""):
            yield BAD_URI(f"An extension has the uri {shown(uri)}", uri).at("capabilities", "extensions", index, "uri")
    paths = extension_paths(card.body)
    for uri, manifest in card.manifests.items():
        path = paths[uri]
        if isinstance(manifest, str):
            yield NO_MANIFEST(f"The params of {shown(uri, 120)} were not checked: {manifest}", uri).at(*path, "uri")
            continue
        for key, flaw in misspelt_keys(manifest):
            message = f"The manifest of {shown(uri, 120)} has a misspelt key. {flaw}"
            yield BAD_MANIFEST(message, f"{uri}{key}", cure="Correct the key.").at(*path, "uri")
        entry = card.extensions[uri]
        place, payload = extension_payload(entry)
        try:
            for violation in params_violations(manifest, payload or entry.get("params") or {}):
                message, severity = f"In {shown(uri, 120)}, {violation}", ERROR if violation.is_certain else NOTE
                yield PARAMS(message, f"{uri}{violation}", at_most=severity).at(*path, *place, *violation.path)
        except UnusableManifest as error:
            yield BAD_MANIFEST(f"The manifest of {shown(uri, 120)} {error}", uri).at(*path, "uri")


def _other_versions_header(version: str, read: Callable[[str], str]) -> Problems:
    new, old = "A2A-Extensions", "X-A2A-Extensions"
    own, other, its_version = (new, old, "0.3") if version == "1.0" else (old, new, "1.0")
    if (uris := read(other.lower())) and not read(own.lower()):
        yield LEFTOVER(
            f"{other} is {shown(uris, 120)}, but that is the header of {its_version}. A {version} reader that ignores "
            f"it takes no extension to be active. {version} has {own}",
            other,
        )


@on_request(*op.BY_NAME)
def _request_header(ctx: LintContext) -> Problems:
    yield from _other_versions_header(ctx.version, ctx.header)


@on_end(*op.BY_NAME)
def _reply_header(ctx: LintContext) -> Problems:
    yield from _other_versions_header(ctx.version, ctx.reply_header)


@on_request(*op.SENDS)
def _required(ctx: LintContext) -> Problems:
    if ctx.card is None:
        return
    for uri, entry in ctx.card.extensions.items():
        active = _split_uris(f"{ctx.header('a2a-extensions')},{ctx.header('x-a2a-extensions')}")
        if entry.get("required") is True and uri not in active:
            yield NOT_ACTIVATED(f"The card requires {shown(uri, 120)}, and the call activates {shown(active)}", uri)
            if ctx.version == "1.0":
                why = f"it does not activate {shown(uri, 120)}"
                ctx.expect_error(why, "ExtensionSupportRequired", if_served=NOT_ENFORCED, if_other=WRONG_ERROR)


@on_event(*op.SENDS, op.GET_TASK, op.SUBSCRIBE, op.PUSH)
def _emitted(ctx: LintContext, received: EventContext) -> Problems:
    agent, subject = ctx.agent, received.event.subject
    if received.event.error == "ExtensionSupportRequired" and not ctx.expected_errors:
        yield NOT_ACTIVATED(f"{ctx.method} got ExtensionSupportRequired: {shown(received.event.text, 120)}")
    if subject is None or agent is None:
        return
    agent.has_answered = True
    message = received.event.agent_message
    own = None if get_in(message, "role") == "ROLE_USER" else message
    holders = [each for each in (subject, own, subject.get("artifact"), *list_at(subject, "artifacts")) if each]
    named = [uri for holder in holders for uri in list_at(holder, "extensions") if isinstance(uri, str)]
    if not ctx.events:
        named += _split_uris(f"{ctx.reply_header('a2a-extensions')},{ctx.reply_header('x-a2a-extensions')}")
    keys = [key for holder in holders for key in object_at(holder, "metadata")]
    for uri in agent.card.extensions:
        # An extension's metadata keys begin with its URI, often without the scheme.
        stem = uri.partition("://")[2].rstrip("/") if "://" in uri else uri
        if uri in named or any(stem in key for key in keys):
            agent.emitted.add(uri)
    for uri in dict.fromkeys([*named, *(key for key in keys if key.startswith(("https://", "http://", "urn:")))]):
        path = uri.partition("#")[0] + "/"
        if not any(path.startswith(declared.rstrip("/") + "/") for declared in agent.card.extensions):
            yield UNDECLARED(f"The reply to {ctx.method} uses {shown(uri, 120)}", uri)


@on_finish()
def _unused(run: RunLintState) -> Iterator[Finding]:
    for name, agent in ((name, agent) for name, peer in run.peers.items() for agent in peer.agents.values()):
        for uri in agent.card.extensions:
            if agent.has_answered and uri not in agent.emitted:
                problem = NEVER_EMITTED(f"No reply showed {shown(uri, 120)}", uri)
                yield problem.finding(name, agent.card.version, call=agent.call, at=agent.at)
