"""Rules for the contents of an agent card: its fields, URLs, bindings and security requirements."""

import re
from collections import Counter
from collections.abc import Iterator
from urllib.parse import urlsplit

from a2atap.lint.fetched_card import FetchedCard
from a2atap.lint.registry import ERROR, NOTE, PEER, WARNING, LintRule, Problems, on_card
from a2atap.lint.rules.wire.shapes import LEFTOVER, RULE_FOR
from a2atap.model.traffic import header
from a2atap.protocol.cards.fields import BINDINGS, Interface
from a2atap.protocol.schema.validation import AS_JSON, Fault, Flaw, shown
from a2atap.util.urls import Origin, split_login
from a2atap.util.values import FieldPath, Json, get_in, list_at, object_at, string_at

REQUIRED = LintRule(
    "card/required",
    ERROR,
    PEER,
    ("4.4.1", "5.5"),
    "A card lacks a required field.",
    "Set the field. A protobuf serialiser drops empty strings and lists, so give it a value.",
)
EMPTY = LintRule(
    "card/empty-list",
    WARNING,
    PEER,
    ("5.7", ""),
    "A required list in a card is empty. The spec forbids that, though one of its own examples does it.",
    "Give it at least one entry.",
)
NO_TRANSPORT = LintRule(
    "card/no-transport",
    WARNING,
    PEER,
    ("", "5.6.1"),
    "A 0.3 card has no preferredTransport. The spec's text requires it, though its schema has a default.",
    "Set preferredTransport to the binding that `url` speaks.",
)
MIXED_LAYOUT = LintRule(
    "card/mixed-layout",
    NOTE,
    PEER,
    ("4.4.1", ""),
    "A card has both 0.3 and 1.0 fields. The official SDKs serve such cards to support both versions.",
    "No change is needed unless a strict client rejects it. If one does, serve a separate card for each A2A-Version.",
    is_routine=True,
)
SDK_SCHEME = LintRule(
    "card/internal-scheme",
    WARNING,
    PEER,
    ("4.5.1", ""),
    "A security scheme is in the JavaScript SDK's in-memory form, which the Python SDK reads as empty.",
    "Serve the card through AgentCard.toJSON().",
)
BAD_URL = LintRule(
    "card/bad-url",
    ERROR,
    PEER,
    ("4.4.6", "5.6.1"),
    "A URL in a card is relative, or does not parse.",
    "Write it in full, with its scheme and host.",
)
BIND_ADDRESS = LintRule(
    "card/bind-address",
    ERROR,
    PEER,
    ("8.3.1", "5.6.1"),
    "A card tells clients to call the address that its server binds, such as 0.0.0.0.",
    "Put the agent's public address in the card, and configure the listening address separately.",
)
LOOPBACK = LintRule(
    "card/loopback-url",
    ERROR,
    PEER,
    ("8.3.1", "5.6.1"),
    "A card that is served from another machine tells clients to call localhost.",
    "Put the agent's public URL in the card. Behind a proxy or in a container, it has to be configured.",
)
PLAIN_HTTP = LintRule(
    "card/plain-http",
    WARNING,
    PEER,
    ("7.1", "4.1"),
    "An interface that is not on localhost has no TLS, which production requires.",
    "Use https. Behind a proxy that ends TLS, build the URL from the public address.",
)
UNKNOWN_BINDING = LintRule(
    "card/unknown-binding",
    WARNING,
    PEER,
    ("5.8", "5.5.5"),
    "An interface's binding is neither a core one nor a URI, so clients will skip it.",
    "Write JSONRPC, HTTP+JSON or GRPC, in capitals.",
)
DUPLICATE_ID = LintRule(
    "card/duplicate-id",
    WARNING,
    PEER,
    ("4.4.5", "5.5.4"),
    "Two skills have the same id, or two extensions have the same URI.",
    "Make each id or URI unique.",
)
REPEATED = LintRule(
    "card/repeated-value",
    NOTE,
    PEER,
    ("", ""),
    "A card lists a mode or an interface twice.",
    "Remove one.",
    is_routine=True,
)
UNDEFINED_SCHEME = LintRule(
    "card/undefined-scheme",
    WARNING,
    PEER,
    ("", ""),
    "A security requirement names a scheme that the card does not define.",
    "Add it to securitySchemes, or correct the name.",
)

_NEEDED_IN_BOTH_LAYOUTS = (".security", ".securityRequirements", ".supportsAuthenticatedExtendedCard")


@on_card()
def _fields(card: FetchedCard) -> Problems:
    is_mixed = "url" in card.body and "supportedInterfaces" in card.body
    if is_mixed:
        yield MIXED_LAYOUT("The card has both url and supportedInterfaces").at("url")
    elif card.version == "0.3" and "preferredTransport" not in card.body:
        version = string_at(card.body, "protocolVersion") or ""
        if version.startswith("0.3"):
            yield NO_TRANSPORT(f"The card says protocolVersion {shown(version)}, and has no preferredTransport").at(
                "url"
            )
    for name, scheme in object_at(card.body, "securitySchemes").items():
        if get_in(scheme, "scheme", "$case"):
            yield SDK_SCHEME(f"The scheme {shown(name)} is {shown(scheme)}", name).at("securitySchemes", name)
    for flaw in _flaws(card, is_mixed=is_mixed):
        if is_mixed and flaw.fault in (Fault.UNKNOWN, Fault.LEFTOVER):
            continue
        if flaw.fault is Fault.MISSING:
            rule = REQUIRED
        elif flaw.fault is Fault.EMPTY:
            rule = REQUIRED if "Interfaces" in flaw.path else EMPTY
        else:
            rule = RULE_FOR[flaw.fault]
        yield rule(str(flaw), flaw.topic).at(*re.findall(r"[^.\[\]]+", flaw.path)[1:])
    if is_mixed:
        yield from _in_one_layout(card)


def _in_one_layout(card: FetchedCard) -> Problems:
    """Reports what a card that is served to both versions tells only one of them."""
    if card.headers is None or "a2a-version" in header(card.headers, "vary").lower():
        return  # each version may get a card of its own, as from the JavaScript SDK
    for validator in AS_JSON.values():
        for flaw in validator.flaws("AgentCard", card.body, "card"):
            if flaw.fault is Fault.LEFTOVER and flaw.path.endswith(_NEEDED_IN_BOTH_LAYOUTS):
                yield LEFTOVER(str(flaw), flaw.topic)


def _flaws(card: FetchedCard, *, is_mixed: bool) -> Iterator[Flaw]:
    """Yields the card's schema violations. A card that mixes both layouts may write its security schemes in either."""
    schemes = card.body.get("securitySchemes")
    rest = card.body | ({"securitySchemes": None} if isinstance(schemes, dict) else {})
    yield from AS_JSON[card.version].flaws("AgentCard", rest, "card")
    for name, scheme in object_at(schemes).items():
        version = "0.3" if is_mixed and get_in(scheme, "type") else card.version
        if not get_in(scheme, "scheme", "$case"):
            yield from AS_JSON[version].flaws("{SecurityScheme}", {name: scheme}, "card.securitySchemes")


@on_card()
def _urls(card: FetchedCard) -> Problems:
    card_origin = Origin.of(card.url or "")
    for interface in {each.url: each for each in card.interfaces}.values():
        url, origin = shown(interface.url, 120), interface.origin
        path = (*interface.path, "url")
        if origin is None:
            if interface.binding.upper() in BINDINGS or not _is_absolute(interface.url):
                yield BAD_URL(f"The {shown(interface.binding)} interface is at {url}", interface.url).at(*path)
        elif origin.is_wildcard:
            yield BIND_ADDRESS(f"The card tells clients to call {url}", origin.host).at(*path)
        elif origin.is_local and card_origin and not card_origin.is_local:
            yield LOOPBACK(f"The card came from {card_origin}, and tells clients to call {url}", origin.host)
        elif origin.scheme == "http" and not origin.is_local:
            secure = (
                f", though the card came from {card_origin}" if card_origin and card_origin.scheme == "https" else ""
            )
            yield PLAIN_HTTP(f"The card tells clients to call {url}{secure}", origin.host).at(*path)
    for keys in (("provider", "url"), ("documentationUrl",), ("iconUrl",)):
        if (link := string_at(card.body, *keys)) and not _is_absolute(link) and not link.startswith("data:"):
            yield BAD_URL(f"card.{'.'.join(keys)} is {shown(link)}", keys[0]).at(*keys)


def _is_absolute(url: str) -> bool:
    try:
        parts = urlsplit(split_login(url)[1])
    except ValueError:
        return False
    return bool(parts.scheme and parts.netloc)


@on_card()
def _bindings(card: FetchedCard) -> Problems:
    for binding, interface in {each.binding: each for each in card.interfaces}.items():
        if binding not in BINDINGS and ":" not in binding:
            key = next(key for key, value in interface.holder.items() if value == binding)
            yield UNKNOWN_BINDING(f"An interface has the binding {shown(binding)}", binding).at(*interface.path, key)


@on_card()
def _duplicates(card: FetchedCard) -> Problems:
    for path, key in ((("skills",), "id"), (("capabilities", "extensions"), "uri")):
        for value, times, last in _repeats([string_at(each, key) for each in list_at(card.body, *path)]):
            yield DUPLICATE_ID(f"{times} {path[-1]} have the {key} {shown(value)}", value).at(*path, last, key)
    for key in ("defaultInputModes", "defaultOutputModes"):
        for value, times, last in _repeats(list_at(card.body, key)):
            yield REPEATED(f"{key} has {shown(value)} {times} times", key).at(key, last)
    listed = [each for each in card.interfaces if each.holder in list_at(card.body, "supportedInterfaces")[:100]]
    for value, times, last in _repeats([_describe(each) for each in listed]):
        yield REPEATED(f"supportedInterfaces has {shown(value)} {times} times", "supportedInterfaces").at(
            *listed[last].path
        )


def _describe(interface: Interface) -> str:
    return " ".join(filter(None, (interface.binding, interface.version, interface.url, interface.tenant)))


def _repeats(values: list[Json]) -> list[tuple[str, int, int]]:
    """Returns each repeated string, with how often it occurs and the index at which it last does."""
    counts = Counter(each for each in values if isinstance(each, str))
    last = {each: index for index, each in enumerate(values) if isinstance(each, str)}
    return [(value, times, last[value]) for value, times in counts.items() if times > 1]


@on_card()
def _security_requirements(card: FetchedCard) -> Problems:
    defined = object_at(card.normal, "securitySchemes")
    holders: list[tuple[FieldPath, Json, Json]] = [((), card.normal, card.body)]
    skills = zip(list_at(card.normal, "skills"), list_at(card.body, "skills"), strict=True)
    holders += [(("skills", index), *both) for index, both in enumerate(skills)]
    for path, holder, written in holders:
        key = "securityRequirements" if list_at(written, "securityRequirements") else "security"
        for index, requirement in enumerate(list_at(holder, "securityRequirements")):
            for name in object_at(requirement, "schemes"):
                if name not in defined:
                    message = f"{shown(name)} is required, and the card defines {shown([*defined])}"
                    yield UNDEFINED_SCHEME(message, name).at(*path, key, index, "schemes", name)
