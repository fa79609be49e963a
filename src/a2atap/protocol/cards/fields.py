"""Reads agent cards in the 1.0 layout, the 0.3 layout, or a mix of the two."""

from dataclasses import dataclass

from a2atap.protocol.operations import Dialect
from a2atap.util.urls import Origin
from a2atap.util.values import FieldPath, Json, Object, get_in, list_at, object_at, string_at

BINDINGS = {"JSONRPC": "jsonrpc", "HTTP+JSON": "rest", "GRPC": "grpc"}
CARD_PATH = "/.well-known/agent-card.json"
LEGACY_CARD_PATH = "/.well-known/agent.json"

# Some servers write the proto's own field names, which ProtoJSON readers accept.
_INTERFACE_LISTS = ("supportedInterfaces", "supported_interfaces", "additionalInterfaces", "additional_interfaces")
_BINDING_KEYS = ("protocolBinding", "protocol_binding", "transport", "preferredTransport", "preferred_transport")
SCHEME_KEYS = {
    "apiKey": "apiKeySecurityScheme",
    "http": "httpAuthSecurityScheme",
    "oauth2": "oauth2SecurityScheme",
    "openIdConnect": "openIdConnectSecurityScheme",
    "mutualTLS": "mtlsSecurityScheme",
}
_ONLY_IN_0_3 = (
    "url",
    "preferredTransport",
    "additionalInterfaces",
    "protocolVersion",
    "supportsAuthenticatedExtendedCard",
)


@dataclass(frozen=True, slots=True)
class Interface:
    holder: Object
    """The object in the card whose `url` this is."""
    url: str
    binding: str
    tenant: str | None
    version: str | None
    """The protocol version, as the card spells it."""
    path: FieldPath = ()
    """Where `holder` is in the card."""

    @property
    def dialect(self) -> Dialect | None:
        """The interface's dialect. None for a binding or a version that a2atap doesn't speak."""
        binding, version = BINDINGS.get(self.binding.upper()), known_version(self.version or "0.3")
        return Dialect(binding, version) if binding and version else None

    @property
    def is_grpc(self) -> bool:
        return self.binding.upper() == "GRPC"

    @property
    def origin(self) -> Origin | None:
        return Origin.of_grpc(self.url) if self.is_grpc else Origin.of(self.url)


def interfaces(card: Json) -> list[Interface]:
    """Returns every interface that a card lists, and its top-level `url`."""
    holders: list[tuple[str, FieldPath, Json]] = [("", (), card)]
    holders += [
        (key, (key, index), entry) for key in _INTERFACE_LISTS for index, entry in enumerate(list_at(card, key))
    ]
    return [
        Interface(
            holder,
            url,
            _binding(holder),
            string_at(holder, "tenant"),
            (_version(holder) or "1.0") if key.startswith("supported") else _version(card),
            path,
        )
        for key, path, holder in holders
        if (url := string_at(holder, "url"))
    ]


def extension_paths(card: Json) -> dict[str, FieldPath]:
    """Returns where in the card each extension is declared, by its URI."""
    listed = enumerate(list_at(card, "capabilities", "extensions"))
    return {uri: ("capabilities", "extensions", index) for index, each in listed if (uri := string_at(each, "uri"))}


def extension_payload(entry: Object) -> tuple[FieldPath, Object | None]:
    """Returns the place and the content of a declared extension's payload.

    The specification has only `params`. Cards for a2a-testbed may use `payload`, or the entry's own keys.
    """
    for key in ("params", "payload"):
        if isinstance(entry.get(key), dict):
            return (key,), entry[key]
    others = {key: value for key, value in entry.items() if key not in ("uri", "description", "required", "params")}
    return ((), others) if others else (("params",), None)


def known_version(version: str) -> str | None:
    """The dialect that a version of the protocol is read as. The patch number doesn't count."""
    return {"1.0": "1.0", "0.3": "0.3", "0.2": "0.3"}.get(major_minor(version))


def major_minor(version: str) -> str:
    return ".".join(version.strip().split(".")[:2])


def _version(holder: Object) -> str | None:
    return string_at(holder, "protocolVersion") or string_at(holder, "protocol_version")


def _binding(holder: Object) -> str:
    return next((name for key in _BINDING_KEYS if (name := string_at(holder, key))), "JSONRPC")


def plain_scheme(scheme: Json) -> Json:
    """Unwraps a security scheme that the JavaScript SDK wrote as {"scheme": {"$case": KEY, "value": …}}."""
    case = string_at(scheme, "scheme", "$case")
    return {case: get_in(scheme, "scheme", "value")} if case else scheme


def api_key_names(card: Json) -> list[str]:
    """The headers, query parameters and cookies in which a card asks for an API key."""
    schemes = [*object_at(card, "securitySchemes").values(), *object_at(card, "security_schemes").values()]
    layouts = (
        ("name",),
        ("apiKeySecurityScheme", "name"),
        ("api_key_security_scheme", "name"),
        ("scheme", "value", "name"),  # the JavaScript SDK's in-memory form
    )
    return [name for scheme in schemes for layout in layouts if (name := string_at(scheme, *layout))]


def card_version(card: Json) -> str:
    return "1.0" if get_in(card, "supportedInterfaces") is not None else "0.3"


def upgrade_card(card: Json) -> Json:
    """The card in the 1.0 layout."""
    if not isinstance(card, dict):
        return card
    upgraded = _with_requirements({key: value for key, value in card.items() if key not in _ONLY_IN_0_3})
    if card_version(card) == "0.3" and (found := interfaces(card)):
        version = major_minor(string_at(card, "protocolVersion") or "0.3")
        upgraded["supportedInterfaces"] = [
            {"url": url, "protocolBinding": binding, "protocolVersion": version}
            for url, binding in dict.fromkeys((interface.url, interface.binding) for interface in found)
        ]
    if card.get("supportsAuthenticatedExtendedCard") is True:
        upgraded["capabilities"] = {**object_at(card, "capabilities"), "extendedAgentCard": True}
    if schemes := object_at(card, "securitySchemes"):
        upgraded["securitySchemes"] = {name: _upgrade_scheme(scheme) for name, scheme in schemes.items()}
    if skills := list_at(card, "skills"):
        upgraded["skills"] = [_with_requirements(skill) for skill in skills]
    return upgraded


def _with_requirements(holder: Json) -> Json:
    security = list_at(holder, "security")
    if not security or not all(isinstance(entry, dict) for entry in security):
        return holder
    requirements = [{"schemes": {name: {"list": scopes} for name, scopes in entry.items()}} for entry in security]
    return {"securityRequirements": requirements, **{key: value for key, value in holder.items() if key != "security"}}


def _upgrade_scheme(scheme: Json) -> Json:
    key = SCHEME_KEYS.get(string_at(scheme, "type") or "")
    if key is None:
        return scheme
    if key in scheme:
        return {key: scheme[key]}
    return {key: {"location" if name == "in" else name: value for name, value in scheme.items() if name != "type"}}
