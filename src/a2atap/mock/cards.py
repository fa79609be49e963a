"""Builds a mock's card from the user's, or from nothing, and writes it in each version's layout."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from a2atap.protocol.cards.fields import BINDINGS, SCHEME_KEYS, Interface, card_version, interfaces, upgrade_card
from a2atap.protocol.decode.requests import path_and_query
from a2atap.protocol.decode.upgrade import reshape
from a2atap.protocol.operations import Dialect
from a2atap.protocol.schema.validation import AS_JSON, Flaw
from a2atap.util.text import one_line
from a2atap.util.urls import Origin
from a2atap.util.values import Json, Object, get_in, list_at, object_at, string_at

VERSIONS = ("1.0", "0.3")
_PATHS = {"JSONRPC": "/", "HTTP+JSON": "/rest"}
_DEFAULTS = {
    "description": "A mock agent of a2atap's.",
    "version": "1.0.0",
    "capabilities": {"streaming": True, "pushNotifications": True},
    "defaultInputModes": ["text/plain"],
    "defaultOutputModes": ["text/plain"],
    "skills": [{"id": "reply", "name": "Reply", "description": "Answers as it was set up to.", "tags": ["test"]}],
}
_SCHEME_TYPES = {key: name for name, key in SCHEME_KEYS.items()}


@dataclass(frozen=True)
class MockCard:
    body: Object
    """The card in the 1.0 layout."""

    @classmethod
    def of(cls, name: str, given: Object, url: str) -> Self:
        """Returns the user's card with its interfaces moved to `url`, and with defaults for what it leaves out.

        Signatures are dropped, since these changes would invalidate them.
        """
        card = {key: value for key, value in upgrade_card(given).items() if value not in (None, "", [])}
        offered = interfaces(card)
        versions = {each.dialect.version for each in offered if each.dialect}
        served = [_moved(each, url) for each in offered if _can_serve(each)]
        unique = list({tuple(each.values()): each for each in served}.values())
        listed = unique or interfaces_at(url, [each for each in VERSIONS if each in (versions or VERSIONS)])
        return cls({"name": name, **_DEFAULTS, **reshape(card, drop=("signatures",)), "supportedInterfaces": listed})

    @cached_property
    def versions(self) -> list[str]:
        return list(dict.fromkeys(each["protocolVersion"] for each in self.body["supportedInterfaces"]))

    @cached_property
    def tenants(self) -> set[str]:
        return {each.tenant for each in interfaces(self.body) if each.tenant}

    def tenants_for(self, dialect: Dialect) -> list[str | None]:
        """The tenant of each interface in this dialect. None stands for an interface that has none."""
        return [each.tenant for each in interfaces(self.body) if each.dialect == dialect]

    @cached_property
    def extensions(self) -> dict[str, bool]:
        """Whether each extension is required, by its URI."""
        listed = list_at(self.body, "capabilities", "extensions")
        return {uri: each.get("required") is True for each in listed if (uri := string_at(each, "uri"))}

    def declares(self, capability: str) -> bool:
        return get_in(self.body, "capabilities", capability) is True

    def written_for(self, version: str | None) -> Object:
        """Returns the card for a client of `version`. Any but a 1.0 client gets both layouts if both are served."""
        if "1.0" not in self.versions:
            return _downgraded(self.body)
        if version == "1.0" or "0.3" not in self.versions:
            return self.body
        return object_at(_merged(self.body, _downgraded(self.body)))


def interfaces_at(url: str, versions: Iterable[str], preferred: Iterable[str] = ()) -> list[Object]:
    """Returns an interface for each of the versions in each binding, with the `preferred` bindings first."""
    bindings = dict.fromkeys([*(each for each in preferred if each in _PATHS), *_PATHS])
    return [
        {"url": url + _PATHS[binding], "protocolBinding": binding, "protocolVersion": version}
        for version in versions
        for binding in bindings
    ]


def flaws_in(given: Object) -> list[Flaw]:
    """Validates a user's card. One that lists no interface is read as 1.0."""
    version = card_version(given) if "url" in given else "1.0"
    return AS_JSON[version].flaws("AgentCard", given, "card")


def unmet_declarations(given: Object) -> Iterator[str]:
    """Yields a sentence for each thing that a user's card declares, and a mock can't do."""
    card = upgrade_card(given)
    for kind in dict.fromkeys(f"{each.binding} {each.version}" for each in interfaces(card) if not _can_serve(each)):
        yield f"a mock does not speak {one_line(kind)}, so that interface is left out of the card."
    if card.get("signatures"):
        yield "the card's signatures are left out, since its URLs change."
    if card.get("securitySchemes") or card.get("securityRequirements"):
        yield "the card asks for credentials, but a mock checks none: it answers every caller."


def _can_serve(interface: Interface) -> bool:
    return interface.dialect is not None and not interface.is_grpc


def _moved(interface: Interface, url: str) -> Object:
    assert interface.dialect
    binding = next(name for name, short in BINDINGS.items() if short == interface.dialect.binding)
    path = path_and_query(interface.url)[0] if Origin.of(interface.url) else _PATHS[binding]
    tenant = {"tenant": interface.tenant} if interface.tenant else {}
    return {"url": url + path, "protocolBinding": binding, "protocolVersion": interface.dialect.version, **tenant}


def _downgraded(card: Object) -> Object:
    old = [each for each in card["supportedInterfaces"] if each["protocolVersion"] == "0.3"]
    written = reshape(_with_security(card), drop=("supportedInterfaces",)) | {
        "protocolVersion": "0.3.0",
        "url": old[0]["url"],
        "preferredTransport": old[0]["protocolBinding"],
        "additionalInterfaces": [{"url": each["url"], "transport": each["protocolBinding"]} for each in old],
        "capabilities": reshape(card["capabilities"], drop=("extendedAgentCard",)),
        "skills": [{"description": "", "tags": [], **_with_security(skill)} for skill in card["skills"]],
    }
    if card["capabilities"].get("extendedAgentCard"):
        written["supportsAuthenticatedExtendedCard"] = True
    if schemes := object_at(card, "securitySchemes"):
        written["securitySchemes"] = {name: _downgraded_scheme(scheme) for name, scheme in schemes.items()}
    return written


def _with_security(holder: Object) -> Object:
    security = [
        {name: list_at(scopes, "list") for name, scopes in object_at(each, "schemes").items()}
        for each in list_at(holder, "securityRequirements")
    ]
    return reshape(holder, drop=("securityRequirements",)) | ({"security": security} if security else {})


def _downgraded_scheme(scheme: Json) -> Json:
    key = next((key for key in _SCHEME_TYPES if isinstance(get_in(scheme, key), dict)), None)
    return {"type": _SCHEME_TYPES[key], **reshape(scheme[key], {"location": "in"})} if key else scheme


def _merged(new: Json, old: Json) -> Json:
    """Returns both layouts in one, at every depth, as the official Python SDK serves them."""
    if isinstance(new, dict) and isinstance(old, dict):
        return old | {key: _merged(value, old.get(key)) for key, value in new.items()}
    if isinstance(new, list) and isinstance(old, list):
        return [_merged(*pair) for pair in zip(new, old, strict=True)]
    return new
